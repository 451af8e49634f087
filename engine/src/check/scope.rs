//! What an expression may read, and the type of what it finds.

use std::collections::BTreeMap;

use crate::expr::Reference;
use crate::suggestion::suggest;
use crate::value::Type;

/// The innermost scope comes first.
pub(super) enum Scope<'a> {
    Inputs(&'a Type),
    Item { name: &'a str, ty: &'a Type, outer: &'a Scope<'a> },
    Steps { steps: &'a BTreeMap<&'a str, KnownStep>, outer: &'a Scope<'a> },
}

pub(super) struct KnownStep {
    pub outputs: Type,
    /// Why it may be skipped, as a phrase that follows its id.
    pub skippable: Option<&'static str>,
    pub is_absent: bool,
    /// Whether another kind of cluster gives it other outputs.
    pub is_of_the_kind: bool,
}

/// A bad reference. `at` counts the names along it, from 0.
pub(super) struct BadName {
    pub at: usize,
    pub message: String,
    pub help: String,
}

impl Scope<'_> {
    fn chain(&self) -> impl Iterator<Item = &Scope<'_>> {
        std::iter::successors(Some(self), |scope| match scope {
            Scope::Inputs(_) => None,
            Scope::Item { outer, .. } | Scope::Steps { outer, .. } => Some(*outer),
        })
    }

    fn variables(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.chain().filter_map(|scope| match scope {
            Scope::Inputs(ty) => Some(("inputs", *ty)),
            Scope::Item { name, ty, .. } => Some((*name, *ty)),
            Scope::Steps { .. } => None,
        })
    }

    pub fn variable(&self, name: &str) -> Option<&Type> {
        self.variables().find(|(known, _)| *known == name).map(|(_, ty)| ty)
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.variables().map(|(name, _)| name)
    }

    fn blocks(&self) -> impl Iterator<Item = &BTreeMap<&str, KnownStep>> {
        self.chain().filter_map(|scope| match scope {
            Scope::Steps { steps, .. } => Some(*steps),
            _ => None,
        })
    }

    pub fn step(&self, id: &str) -> Option<&KnownStep> {
        self.blocks().find_map(|steps| steps.get(id))
    }

    pub fn step_ids(&self) -> impl Iterator<Item = &str> {
        self.blocks().flat_map(|steps| steps.keys().copied())
    }

    pub fn may_be_skipped(&self, reference: &Reference) -> bool {
        matches!(reference.names()[..], ["steps", id, "outputs", ..] if self.step(id).is_some_and(|step| step.skippable.is_some()))
    }

    pub fn resolve(&self, reference: &Reference) -> Result<Type, BadName> {
        let is_guarded = reference.path.iter().skip(1).take(2).any(|name| name.optional);
        self.resolve_names(&reference.names(), is_guarded)
    }

    /// `is_guarded` says that the path allows for a step that was skipped.
    pub fn resolve_names(&self, names: &[&str], is_guarded: bool) -> Result<Type, BadName> {
        let bad = |at, message: String, help: String| Err(BadName { at, message, help });
        match names[..] {
            [root @ ("steps" | "inputs")] => bad(
                0,
                format!("`{root}` needs a literal name after it"),
                format!("write `{root}.NAME`"),
            ),
            ["steps", id, ref rest @ ..] => match (self.step(id), rest) {
                (None, _) => bad(
                    1,
                    format!("unknown step `{id}`"),
                    advice("steps", id, self.step_ids().collect()),
                ),
                (Some(_), []) => Ok(Type::Any),
                (Some(_), ["status", ..]) => follow(
                    &Type::Choice(["succeeded", "skipped"].map(String::from).into()),
                    names,
                    3,
                ),
                (Some(KnownStep { skippable: Some(why), .. }), ["outputs", name, ..])
                    if !is_guarded =>
                {
                    bad(
                        3,
                        format!("`{id}` {why}, so it may have no outputs"),
                        match id.contains('-') {
                            true => {
                                format!("give a fallback: `steps[\"{id}\"].outputs?.{name} ?? …`")
                            }
                            false => format!("give a fallback: `steps.{id}.outputs?.{name} ?? …`"),
                        },
                    )
                }
                (Some(step), ["outputs", ..]) => follow(&step.outputs, names, 3),
                (Some(_), [other, ..]) => bad(
                    2,
                    format!("a step has no `{other}`"),
                    suggest(other, ["outputs", "status"]),
                ),
            },
            [root, ..] => match self.variable(root) {
                Some(ty) => follow(ty, names, 1),
                None => {
                    let known = self.variable_names().chain(["steps"]);
                    bad(0, format!("unknown variable `{root}`"), suggest(root, known))
                }
            },
            [] => Ok(Type::Any),
        }
    }
}

/// The type at the end of `names`, of which the first `from` have led to `ty`.
pub(super) fn follow(mut ty: &Type, names: &[&str], from: usize) -> Result<Type, BadName> {
    for (at, name) in names.iter().enumerate().skip(from) {
        let so_far = || names[..at].join(".");
        let properties = properties(ty);
        let property = properties.iter().find(|it| it.0 == *name).map(|it| &it.1);
        ty = property.or(ty.entry(name)).ok_or_else(|| {
            let near = suggest(name, properties.iter().map(|it| it.0));
            let help = match ty.required() {
                Type::Record(keys) => {
                    advice(&so_far(), name, keys.iter().map(|it| &*it.name).collect())
                }
                _ if near.starts_with("did you mean") => near,
                other => format!("it is {}", other.with_article()),
            };
            BadName { at, message: format!("`{}` has no `{name}`", so_far()), help }
        })?;
    }
    Ok(ty.clone())
}

/// What can follow a dot, where the value is not a map.
fn properties(ty: &Type) -> &'static [(&'static str, Type)] {
    use Type::{Any, Bool, Int};
    match ty.required() {
        Type::Version => &[("major", Int), ("minor", Int), ("patch", Int)],
        Type::Duration => &[("seconds", Int)],
        Type::List(_) => &[("len", Int), ("is_empty", Bool)],
        Type::String | Type::Path | Type::Choice(_) => {
            &[("len", Int), ("is_empty", Bool), ("bytes", Int), ("chars", Any)]
        }
        Int => &[("is_zero", Bool), ("is_odd", Bool), ("is_even", Bool), ("bits", Any)],
        Type::Float => &[
            ("is_zero", Bool),
            ("is_nan", Bool),
            ("is_finite", Bool),
            ("is_infinite", Bool),
            ("floor", Any),
            ("ceiling", Any),
            ("round", Any),
            ("int", Any),
            ("fraction", Any),
        ],
        _ => &[],
    }
}

fn advice(owner: &str, unknown: &str, known: Vec<&str>) -> String {
    match known
        .iter()
        .find(|name| name.strip_prefix(unknown).is_some_and(|rest| rest.starts_with('-')))
    {
        Some(name) => format!("`-` subtracts: write `{owner}[\"{name}\"]`"),
        None => suggest(unknown, known),
    }
}
