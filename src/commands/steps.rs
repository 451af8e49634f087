//! `replank steps`.

use replank_engine::{Declaration, Field, Registry, ScriptFunction, Value, suggest_or};
use serde_json::json;

use crate::cli::Output;
use crate::exit::{Exit, Fatal};
use crate::progress::print;

pub(super) fn steps(
    name: Option<&str>,
    output: Output,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    let names = || registry.declarations().map(|step| step.name);
    let chosen = Vec::from_iter(
        registry.declarations().filter(|step| name.is_none_or(|name| name == step.name)),
    );
    if let (Some(name), []) = (name, &chosen[..]) {
        let help = suggest_or(name, names(), "`replank steps` lists the steps");
        return Err(Fatal::invalid(format!("unknown step `{name}`"), help));
    }
    let width = names().map(str::len).max().unwrap_or(0);
    for step in chosen {
        print(match (output, name) {
            (Output::Json, _) => as_json(step).to_string(),
            (Output::Human, Some(_)) => in_full(step),
            (Output::Human, None) => {
                let first = step
                    .description
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .split_inclusive(". ")
                    .next();
                format!(
                    "{:width$}  {:7}  {}",
                    step.name,
                    effect(step),
                    first.unwrap_or_default().trim()
                )
            }
        });
    }
    Ok(Exit::Done)
}

fn effect(step: &Declaration) -> String {
    format!("{:?}", step.effect).to_lowercase()
}

fn function(step: &Declaration) -> Option<String> {
    Some(format!(
        "{}({}, #{{…}})",
        ScriptFunction::name_of(step.name),
        step.function?.parameters.join(", ")
    ))
}

fn as_json(step: &Declaration) -> serde_json::Value {
    let [inputs, outputs] =
        [&step.inputs, &step.outputs].map(|it| Vec::from_iter(it.fields().iter().map(field_json)));
    json!({
        "name": step.name, "description": step.description, "effect": step.effect, "held": step.held,
        "timeout": step.timeout, "in_gates": step.in_gates, "checks": step.checks,
        "inputs": inputs, "outputs": outputs,
    })
}

fn in_full(step: &Declaration) -> String {
    let held = if step.held { ", held" } else { "" };
    let timeout =
        step.timeout.map(|limit| format!(", times out after {limit}")).unwrap_or_default();
    let parts = [
        format!("{} ({}{held}{timeout})", step.name, effect(step)),
        step.description.clone(),
        function(step).map(|call| format!("In a script: {call}")).unwrap_or_default(),
        if step.checks.is_empty() {
            String::new()
        } else {
            format!("Checks: {}", Vec::from_iter(step.checks.iter().copied()).join(", "))
        },
        fields_text("Inputs", step.inputs.fields(), true),
        fields_text("Outputs", step.outputs.fields(), false),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

pub(super) fn field_json(
    Field { name, ty, required, default, description, .. }: &Field,
) -> serde_json::Value {
    let default = default.as_ref().map(Value::to_plain_json);
    json!({"name": name, "type": ty.to_string(), "required": required, "default": default, "description": description})
}

/// Nothing, if there are no fields.
pub(super) fn fields_text(heading: &str, fields: &[Field], are_inputs: bool) -> String {
    let width = fields.iter().map(|field| field.name.len()).max().unwrap_or(0);
    let line = |Field { name, ty, required, default, description, .. }: &Field| {
        let given = match default {
            _ if !are_inputs => String::new(),
            Some(default) => format!(", default {default}"),
            None if *required => ", required".to_owned(),
            None => ", optional".to_owned(),
        };
        format!("\n  {name:width$}  ({ty}{given}) {description}").trim_end().to_owned()
    };
    if fields.is_empty() {
        String::new()
    } else {
        format!("{heading}:{}", fields.iter().map(line).collect::<String>())
    }
}
