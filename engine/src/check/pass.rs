//! `pass` and `outputs_from`: values that go by their names.

use indexmap::IndexMap;

use super::checker::Checker;
use super::scope::{Scope, follow};
use crate::expr::Template;
use crate::suggestion::suggest;
use crate::value::{Field, Type};
use crate::workflow::{Span, Yaml};

/// A value, and the name under which it goes.
#[derive(Clone)]
pub(super) struct Passed {
    pub key: String,
    pub path: Vec<String>,
    pub ty: Type,
    /// Of the entry that gives it.
    pub span: Span,
}

/// What one entry could give.
pub(super) struct Offer {
    text: String,
    span: Span,
    whole: Option<Passed>,
    /// `None` unless it is a record.
    keys: Option<Vec<Passed>>,
    /// Its keys differ by the kind of cluster, so it may give nothing.
    varies: bool,
}

impl Passed {
    pub fn entry(&self) -> (String, Template) {
        (self.key.clone(), Template::Path(self.path.clone()))
    }

    /// The name of the input that it is.
    pub fn input(&self) -> Option<&str> {
        matches!(&self.path[..], [root, _] if root == "inputs").then(|| &*self.path[1])
    }
}

/// The steps that entries name.
pub(super) fn steps_named(entries: &[Yaml]) -> impl Iterator<Item = &str> {
    entries.iter().filter_map(|entry| entry.text()?.strip_prefix("steps.")?.split('.').next())
}

impl Checker<'_> {
    pub fn offers(&self, entries: &[Yaml], scope: &Scope<'_>) -> Vec<Offer> {
        let offer = |entry: &Yaml| {
            let is_path = |text: &&str| !text.contains(['$', ' ', '?', '[', '(']);
            let Some(text) = entry.text().filter(is_path) else {
                let help = "write a plain path, such as `version` or `steps.plan.outputs`";
                self.reporter.report(&entry.span, "this is not the name of a value", help);
                return None;
            };
            self.offer(&Vec::from_iter(text.split('.')), &entry.span, scope)
        };
        entries.iter().take_while(|_| !self.reporter.is_full()).filter_map(offer).collect()
    }

    /// `None` after a mistake, and for a step or a group that the kind lacks.
    pub fn offer(&self, names: &[&str], span: &Span, scope: &Scope<'_>) -> Option<Offer> {
        let (text, is_bare) =
            (names.join("."), names[0] != "steps" && scope.variable(names[0]).is_none());
        let mut path =
            Vec::from_iter(is_bare.then_some("inputs").into_iter().chain(names.iter().copied()));
        let key = match path[..] {
            ["inputs"] | ["steps", _, "outputs"] => None,
            ["inputs", name] if self.signature.groups.get(name).is_some_and(Vec::is_empty) => {
                return None;
            }
            ["inputs", name] if self.signature.groups.contains_key(name) => None,
            _ => path.last().copied(),
        };
        if let ["steps", _] = path[..] {
            path.push("outputs");
        }
        let found = match path[..] {
            ["inputs"] => Ok(Type::Record(self.signature.known().collect())),
            ["steps", id, "outputs", ..] if scope.step(id).is_some_and(|step| step.is_absent) => {
                return None;
            }
            ["steps", id, "outputs", ..] if scope.step(id).is_some() => {
                follow(&scope.step(id)?.outputs, &path, 3)
            }
            _ => scope.resolve_names(&path, true),
        };
        let ty = self.or_report(
            span,
            found.map_err(|mut bad| {
                if is_bare && bad.at == 1 {
                    let inputs = scope.variable("inputs").map(Type::fields).unwrap_or_default();
                    let known = inputs.iter().map(|it| &*it.name).chain(scope.variable_names());
                    bad.help = suggest(names[0], known.chain(["steps"]));
                }
                (bad.message, bad.help)
            }),
        )?;
        // A group's inputs are inputs themselves, so two groups that share one do not disagree.
        let owner = if key.is_none() && path[0] == "inputs" { &path[..1] } else { &path[..] };
        let passed = |key: &str, path: &[&str], ty: &Type| Passed {
            key: key.to_owned(),
            path: path.iter().map(|it| (*it).to_owned()).collect(),
            ty: ty.clone(),
            span: span.clone(),
        };
        let of_key = |it: &Field| passed(&it.name, &[owner, &[&*it.name]].concat(), &it.ty);
        let is_record = matches!(ty.required(), Type::Record(_));
        Some(Offer {
            text,
            span: span.clone(),
            whole: key.map(|key| passed(key, &path, &ty)),
            keys: is_record.then(|| ty.fields().iter().map(of_key).collect()),
            varies: key.is_none()
                && matches!(path[..], ["steps", id, _] if scope.step(id).is_some_and(|it| it.is_of_the_kind)),
        })
    }

    /// What the offers give of the names that are `taken`, leaving out those that `with` gives.
    ///
    /// `callee` is its name, where an offer that gives nothing is a mistake.
    pub fn choose(
        &self,
        offers: &[Offer],
        taken: &[&str],
        in_with: impl Fn(&str) -> bool,
        callee: Option<&str>,
    ) -> Vec<Passed> {
        let is_taken = |it: &&Passed| taken.contains(&&*it.key);
        let (mut by_name, mut by_key) = (Vec::new(), Vec::new());
        for Offer { text, span, whole, keys, varies } in offers {
            let before = by_name.len() + by_key.len();
            match whole.as_ref().filter(is_taken) {
                Some(whole) => by_name.push(whole),
                None => by_key.extend(keys.iter().flatten().filter(is_taken)),
            }
            if let Some(callee) =
                callee.filter(|_| !varies && by_name.len() + by_key.len() == before)
            {
                let help = match (whole, keys) {
                    (Some(whole), None) => suggest(&whole.key, taken),
                    (None, None) => "its keys are not known; give them in `with`".to_owned(),
                    _ => "it has none of the keys that the step takes; remove it".to_owned(),
                };
                self.reporter.report(span, format!("`{text}` gives nothing to `{callee}`"), help);
            }
        }
        let mut chosen =
            self.without_rivals(by_name.into_iter().filter(|it| !in_with(&it.key)), "with");
        by_key.retain(|it| !in_with(&it.key) && chosen.iter().all(|named| named.key != it.key));
        chosen.extend(self.without_rivals(by_key, "with"));
        chosen
    }

    /// Every key of the records, leaving out those that `outputs` gives.
    pub fn outputs_from(&self, offers: &[Offer], is_own: impl Fn(&str) -> bool) -> Vec<Passed> {
        for Offer { text, span, .. } in offers.iter().filter(|it| it.keys.is_none()) {
            let message = format!("the keys of `{text}` are not known");
            self.reporter.report(span, message, "give it a name in `outputs`");
        }
        let keys = offers.iter().flat_map(|it| it.keys.iter().flatten());
        self.without_rivals(keys.filter(|it| !is_own(&it.key)), "outputs")
    }

    fn without_rivals<'p>(
        &self,
        all: impl IntoIterator<Item = &'p Passed>,
        settles: &str,
    ) -> Vec<Passed> {
        let mut chosen = IndexMap::<&str, &Passed>::new();
        for passed @ Passed { key, path, span, .. } in all {
            let first = &chosen.entry(key).or_insert(passed).path;
            if first != path {
                let message =
                    format!("both `{}` and `{}` give `{key}`", first.join("."), path.join("."));
                self.reporter.report(span, message, format!("give `{key}` in `{settles}`"));
            }
        }
        chosen.into_values().cloned().collect()
    }
}

impl Offer {
    /// Its keys, if it is a record.
    pub fn into_keys(self) -> Option<Vec<Passed>> {
        self.keys
    }
}
