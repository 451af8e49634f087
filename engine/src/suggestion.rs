//! Advice for an unknown name: a near word, or else where to look.

/// A longer list is not read.
const LISTED: usize = 12;

pub(crate) const OTHER_STEPS: &str = "`replank steps` lists the steps";
pub(crate) const OTHER_FUNCTIONS: &str =
    "the functions are rhai's own (https://rhai.rs/book/ref) and those in replank's manual";

/// The advice for an unknown name: a known one that is near it, or else what there is.
pub fn suggest<T: AsRef<str>>(unknown: &str, known: impl IntoIterator<Item = T>) -> String {
    advise(unknown, known, None)
}

/// As [`suggest`], where the names may be too many to list. `directions` says where to find them.
pub fn suggest_or<T: AsRef<str>>(
    unknown: &str,
    known: impl IntoIterator<Item = T>,
    directions: &str,
) -> String {
    advise(unknown, known, Some(directions))
}

fn advise<T: AsRef<str>>(
    unknown: &str,
    known: impl IntoIterator<Item = T>,
    directions: Option<&str>,
) -> String {
    let known = Vec::from_iter(known);
    let mut known = Vec::from_iter(known.iter().map(AsRef::as_ref));
    if let Some(name) = nearest(unknown, &known) {
        return format!("did you mean `{name}`?");
    }
    match (known.len(), directions) {
        (0, _) => "there are none here".to_owned(),
        (..=LISTED, _) => format!("the choices are {}", quoted(&known)),
        (_, Some(directions)) => directions.to_owned(),
        (count, None) => {
            known.sort_by_cached_key(|name| edits(unknown, name));
            format!("the choices are {}, and {} more", quoted(&known[..LISTED]), count - LISTED)
        }
    }
}

/// The name that was mistyped, or else the only one that has `unknown` as its last word.
fn nearest<'a>(unknown: &str, known: &[&'a str]) -> Option<&'a str> {
    let names = || known.iter().copied();
    let mistyped = names().filter_map(|name| Some((typos(unknown, name)?, name)));
    let only = |is_one: &dyn Fn(&str) -> bool| {
        let mut found = names().filter(|name| is_one(name));
        found.next().filter(|first| found.all(|other| other == *first))
    };
    let ends_with_it =
        |name: &str| name.strip_suffix(unknown).is_some_and(|start| start.ends_with(['_', '-']));
    (mistyped.min_by_key(|(typos, _)| *typos).map(|(_, name)| name))
        .or_else(|| only(&|name| last_part(name) == last_part(unknown)))
        .or_else(|| only(&ends_with_it))
}

/// How many slips turn `name` into `typed`, unless they make it another word.
fn typos(typed: &str, name: &str) -> Option<usize> {
    // `node-7` is another node than `node-1`.
    let letters = |text: &str| text.replace(|letter: char| letter.is_ascii_digit(), "");
    if typed != name && letters(typed) == letters(name) {
        return None;
    }
    // A family that both have does not make `kube/taint` any nearer to `kube/wait`.
    let allowed = match last_part(typed).chars().count() {
        0..=2 => 0,
        3..=6 => 1,
        _ => 2,
    };
    Some(edits(typed, name)).filter(|edits| *edits <= allowed)
}

fn edits(a: &str, b: &str) -> usize {
    let plain = |text: &str| text.to_lowercase().replace('-', "_");
    strsim::damerau_levenshtein(&plain(a), &plain(b))
}

/// `drain` of `kube/drain`, and `get` of `http::get`.
fn last_part(name: &str) -> &str {
    name.rsplit(['/', ':']).next().unwrap_or(name)
}

fn quoted(names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_is_a_near_word_or_none() {
        let known = "a kube/wait kube/drain core/exec to_lower node-1 missing_ok timeout";
        let known = Vec::from_iter(known.split(' '));
        for (typed, meant) in [
            ("kube/drian", Some("kube/drain")),
            ("kub/drain", Some("kube/drain")),
            ("drain", Some("kube/drain")),
            ("kube/exec", Some("core/exec")),
            ("lower", Some("to_lower")),
            ("Missing-OK", Some("missing_ok")),
            ("tmieuot", Some("timeout")),
            ("ndoe-1", Some("node-1")),
            ("kube/taint", None),
            ("core/echo", None),
            ("node-7", None),
            ("x", None),
        ] {
            assert_eq!(nearest(typed, &known), meant, "{typed}");
        }
    }

    #[test]
    fn too_many_choices_give_way_to_directions_or_are_counted() {
        let nodes = Vec::from_iter((1..=20).map(|number| format!("node-{number}")));
        assert_eq!(suggest_or("web", &nodes, "ask kubectl"), "ask kubectl");
        assert_eq!(suggest_or("web", &nodes[..1], "ask kubectl"), "the choices are `node-1`");
        let advice = suggest("node-200", &nodes);
        assert!(advice.starts_with("the choices are `node-20`, "), "{advice}");
        assert!(advice.ends_with(", and 8 more"), "{advice}");
    }
}
