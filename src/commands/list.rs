//! `replank list`.

use std::collections::BTreeMap;

use replank_engine::{Field, Pipeline, Registry, Sources, Value};
use serde_json::json;

use crate::cli::Output;
use crate::exit::{Exit, Fatal};
use crate::progress::print;
use crate::workflows::Workflows;

pub(super) fn list(output: Output, registry: &Registry) -> Result<Exit, Fatal> {
    let names: Vec<String> = Workflows.pipelines().into_keys().collect();
    let width = names.iter().map(String::len).max().unwrap_or(0);
    for name in &names {
        let pipeline = Pipeline::load(name, &BTreeMap::new(), &Workflows, registry)?;
        let input = |Field { name, ty, required, default, description, .. }: &Field| {
            let default = default.as_ref().map(Value::to_plain_json);
            json!({"name": name, "type": ty.to_string(), "required": required, "default": default, "description": description})
        };
        let inputs: Vec<_> = pipeline.inputs().iter().map(input).collect();
        match output {
            Output::Human => print(format!("{name:width$}  {}", pipeline.description())),
            Output::Json => print(
                json!({"name": name, "description": pipeline.description(), "inputs": inputs}),
            ),
        }
    }
    Ok(Exit::Done)
}
