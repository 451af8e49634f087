//! A run's inputs.

use std::collections::BTreeMap;

use super::Pipeline;
use crate::redactor::SHORTEST_SECRET;
use crate::suggestion::suggest;
use crate::value::{Field, Map, Secret, Secrets, Type, Value};
use crate::workflow::{Problem, Problems, Reporter, Yaml};

/// Values for every input of a pipeline, of the right types and with the defaults filled in.
#[derive(Debug, Clone)]
pub struct Inputs {
    pub(crate) values: Map,
    pub(crate) secrets: Secrets,
}

impl Pipeline {
    /// Reads inputs from text, as `--set` gives them. A list is `[a, b]` or `a,b`, and a map is `{a: 1}`.
    pub fn bind(&self, given: &BTreeMap<String, String>) -> Result<Inputs, Problems> {
        let declared = || self.inputs().iter().map(|field| &field.name);
        let mut problems: Vec<Problem> =
            (given.keys().filter(|name| declared().all(|known| known != *name)))
                .map(|name| {
                    Problem::unplaced(
                        format!("`{}` has no input `{name}`", self.name()),
                        suggest(name, declared()),
                    )
                })
                .collect();
        let mut inputs = Inputs { values: Map::new(), secrets: Secrets::default() };
        for Field { name, ty, required, default, description } in self.inputs() {
            let value = match given.get(name) {
                Some(text)
                    if *ty.required() == Type::Secret
                        && (1..SHORTEST_SECRET).contains(&text.trim().len()) =>
                {
                    Err(format!(
                        "the secret `{name}` is shorter than {SHORTEST_SECRET} characters, so it could not be masked"
                    ))
                }
                Some(text) if *ty.required() == Type::Secret => {
                    inputs.secrets.insert(name, text.clone());
                    Ok(Value::Secret(Secret::input(name)))
                }
                Some(text) => parse(text, ty)
                    .map_err(|problem| format!("bad value for the input `{name}`: {problem}")),
                None if *required => Err(format!("the input `{name}` is missing")),
                None => Ok(default.clone().unwrap_or_default()),
            };
            match value {
                Ok(value) => drop(inputs.values.insert(name.clone(), value)),
                Err(message) => {
                    let help = format!(
                        "give it {} with `--set {name}=…`. {description}",
                        ty.with_article()
                    );
                    problems.push(Problem::unplaced(message, help.trim_end()));
                }
            }
        }
        Problems::check(problems).map(|()| inputs)
    }
}

fn parse(text: &str, ty: &Type) -> Result<Value, String> {
    let yaml = match ty.required() {
        Type::List(_) if !text.trim_start().starts_with('[') => format!("[{text}]"),
        Type::List(_) | Type::Map(_) => text.to_owned(),
        _ => return ty.parse(text),
    };
    Yaml::parse(&Reporter::new("", yaml))
        .ok_or_else(|| format!("`{text}` is not {}", ty.with_article()))?
        .literal(ty)
}
