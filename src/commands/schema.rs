//! `replank schema`: what an editor needs to complete a workflow, down to each step's `with`.

use replank_engine::{Field, Given, Pipeline, Registry, Sources, Type};
use serde_json::{Map, Value, json};

use crate::exit::Exit;
use crate::progress::print;
use crate::workflows::Workflows;

pub(super) fn schema(registry: &Registry) -> Exit {
    let named = Workflows.pipelines().into_keys();
    let named = Vec::from_iter(named.filter_map(|name| {
        Some((Pipeline::load(&name, Given::default(), &Workflows, registry).ok()?, name))
    }));
    let steps =
        registry.declarations().map(|step| (step.name, &*step.description, step.inputs.fields()));
    let callees = Vec::from_iter(
        steps.chain(named.iter().map(|(it, name)| (&**name, it.description(), it.inputs()))),
    );
    print(format!("{:#}", workflow(&callees)));
    Exit::Done
}

/// A name for `uses`, with its description and its inputs.
type Callee<'a> = (&'a str, &'a str, &'a [Field]);

fn workflow(callees: &[Callee<'_>]) -> Value {
    let names = callees
        .iter()
        .map(|(name, description, _)| json!({"const": name, "description": description}));
    let file = json!({"type": "string", "pattern": r"\.(ya?ml|rhai)$|\$\{\{"});
    let by_name = |(name, _, inputs): &Callee<'_>| {
        let required = inputs.iter().any(|field| field.required).then_some("with");
        json!({
            "if": {"properties": {"uses": {"const": name}}, "required": ["uses"]},
            "then": {"properties": {"with": record(inputs)}, "required": Vec::from_iter(required)},
        })
    };
    let mut schema = keys(
        &["steps"],
        json!({
            "name": {"type": "string"},
            "description": {"type": "string"},
            "inputs": {"type": ["object", "null"], "additionalProperties": input()},
            "steps": {"$ref": "#/definitions/steps"},
            "outputs": {"type": ["object", "null"]},
        }),
    );
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("A replank workflow");
    schema["definitions"] = json!({
        "expression": {"type": "string", "pattern": r"\$\{\{"},
        "steps": {"type": ["object", "null"], "propertyNames": {"pattern": "^[A-Za-z0-9_-]+$"}, "additionalProperties": step()},
        "uses": {"description": "A step, a named pipeline, a workflow file or a rhai file.", "anyOf": Vec::from_iter(names.chain([file]))},
        "call": {"allOf": Vec::from_iter(callees.iter().map(by_name))},
        "cleanup": call(keys(&["uses"], json!({
            "uses": {"$ref": "#/definitions/uses"},
            "with": {"type": ["object", "null"]},
            "timeout": of_type(&Type::Duration),
        }))),
    });
    schema
}

fn input() -> Value {
    keys(
        &["type"],
        json!({
            "type": {"enum": ["string", "int", "bool", "duration", "version", "amount", "path", "secret", "list", "map", "workflow"]},
            "description": {"type": "string"},
            "default": {},
            "optional": {"type": "boolean"},
            "tunable": {"type": "boolean", "description": "It may change when a run resumes."},
        }),
    )
}

fn step() -> Value {
    let count = |description| described(of_type(&Type::Int), description);
    let cleanup = |description| json!({"allOf": [{"$ref": "#/definitions/cleanup"}], "description": description});
    let retry = keys(
        &["attempts"],
        json!({"attempts": count("How many, in all."), "delay": of_type(&Type::Duration)}),
    );
    let mut step = call(keys(
        &[],
        json!({
            "uses": {"$ref": "#/definitions/uses"},
            "with": {"type": ["object", "null"], "description": "The inputs of what it uses."},
            "steps": {"$ref": "#/definitions/steps"},
            "outputs": {"type": ["object", "null"]},
            "needs": {"type": ["array", "string", "null"], "description": "The steps that come first."},
            "if": described(of_type(&Type::Bool), "It is skipped where this is false."),
            "for_each": keys(&["items"], json!({
                "items": of_type(&Type::List(Box::new(Type::Any))),
                "as": {"type": "string", "default": "item"},
                "key": described(of_type(&Type::String), "What identifies an item when a run resumes."),
                "concurrency": count("How many items run at once."),
                "canary": count("How many go first, alone."),
                "tolerate": count("How many may fail before no more start."),
            })),
            "retry": {"anyOf": [retry, of_type(&Type::Int)]},
            "timeout": described(of_type(&Type::Duration), "For each attempt."),
            "defer": cleanup("Runs when the enclosing block ends, however it ends."),
            "undo": cleanup("Runs if the enclosing block fails."),
            "commit": {"type": "boolean", "description": "As this step starts, its block's undos are dropped."},
            "uninterruptible": {"type": "boolean", "description": "Once started, it finishes."},
            "description": {"type": "string"},
        }),
    ));
    step["oneOf"] = json!([{"required": ["uses"]}, {"required": ["steps"]}]);
    step
}

fn keys(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn call(mut schema: Value) -> Value {
    schema["allOf"] = json!([{"$ref": "#/definitions/call"}]);
    schema
}

fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = json!(description);
    schema
}

fn record(fields: &[Field]) -> Value {
    let property = |field: &Field| {
        let mut schema = described(of_type(&field.ty), &field.description);
        field.default.iter().for_each(|default| schema["default"] = default.to_plain_json());
        (field.name.clone(), schema)
    };
    let required =
        Vec::from_iter(fields.iter().filter(|field| field.required).map(|field| &*field.name));
    keys(&required, Value::Object(Map::from_iter(fields.iter().map(property))))
}

/// Any value may be an expression, and a scalar is read as the type that it is given to.
fn of_type(ty: &Type) -> Value {
    let literal = match ty {
        Type::Optional(inner) => return json!({"anyOf": [of_type(inner), {"type": "null"}]}),
        Type::Any | Type::Json => return json!({}),
        Type::Bool => json!({"type": "boolean"}),
        Type::Int => json!({"type": "integer"}),
        Type::Float => json!({"type": "number"}),
        Type::Duration => json!({"type": "string", "pattern": "^[0-9]"}),
        Type::Choice(words) => json!({"enum": words}),
        Type::List(item) => json!({"type": "array", "items": of_type(item)}),
        Type::Map(entry) => json!({"type": "object", "additionalProperties": of_type(entry)}),
        Type::Record(fields) => record(fields),
        _ => return json!({"type": ["string", "number", "boolean"]}),
    };
    json!({"anyOf": [literal, {"$ref": "#/definitions/expression"}]})
}
