//! "Did you mean…?"

const LISTED: usize = 12;

/// The advice for an unknown name: the closest known one, or else what there is.
pub fn suggest<T: AsRef<str>>(unknown: &str, known: impl IntoIterator<Item = T>) -> String {
    let known: Vec<T> = known.into_iter().collect();
    let distance =
        |name: &str| strsim::damerau_levenshtein(&unknown.to_lowercase(), &name.to_lowercase());
    let closest = known.iter().map(AsRef::as_ref).min_by_key(|name| distance(name));
    match closest {
        Some(name) if distance(name) <= (unknown.len() / 3).max(1) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => {
            let names: Vec<String> =
                known.iter().take(LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
            format!(
                "the choices are {}{}",
                names.join(", "),
                if known.len() > LISTED { ", …" } else { "" }
            )
        }
        None => "there are none here".to_owned(),
    }
}
