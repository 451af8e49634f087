//! `replank schema`: what an editor needs to complete a workflow, down to each step's `with`, or a test.

mod test;

use replank_engine::{Field, Given, INPUT_TYPES, Sources, Type};
use serde_json::{Map, Value, json};

use crate::App;
use crate::cli::{Global, SchemaOf, options_of_a_test, other_spellings};
use crate::exit::Exit;
use crate::pipelines::inputs_of_any;
use crate::progress::print;

pub(super) fn schema(of: SchemaOf, global: &Global, app: &App) -> Exit {
    // A pipeline that serves several kinds of cluster takes the inputs of any.
    let named = app.workflows(None).pipelines().into_keys().filter_map(|name| {
        let variants = app.variants(&name, &Given::default(), global.kind.as_deref()).ok()?;
        Some((variants.first()?.description().to_owned(), inputs_of_any(&variants), name))
    });
    let (named, registry) = (Vec::from_iter(named), app.registry());
    let steps =
        registry.declarations().map(|step| (step.name, &*step.description, step.inputs.fields()));
    let named =
        named.iter().map(|(description, inputs, name)| (&**name, &**description, &**inputs));
    let schema = match of {
        SchemaOf::Workflow => workflow(&Vec::from_iter(steps.chain(named))),
        SchemaOf::Migration => replank_kubernetes::addon::schema(),
        SchemaOf::Test => {
            test::file(&options_of_a_test(app), &Vec::from_iter(named), &other_spellings(app))
        }
    };
    print(format!("{schema:#}"));
    Exit::Done
}

/// A name for `uses`, with its description and its inputs.
type Callee<'a> = (&'a str, &'a str, &'a [Field]);

fn workflow(callees: &[Callee<'_>]) -> Value {
    let names = callees
        .iter()
        .map(|(name, description, _)| json!({"const": name, "description": description}));
    let file = json!({"type": "string", "pattern": r"\.(ya?ml|rhai)$|^kind:|\$\{\{"});
    let by_name = |(name, _, inputs): &Callee<'_>| {
        let required = inputs.iter().any(|field| field.required).then_some("with");
        // `pass` may give what is required.
        let mut with = record(inputs);
        let in_with = json!({"required": with["required"].take()});
        with["required"] = json!([]);
        json!({
            "if": {"properties": {"uses": {"const": name}}, "required": ["uses"]},
            "then": {
                "properties": {"with": with},
                "if": {"required": ["pass"]},
                "else": {"properties": {"with": in_with}, "required": Vec::from_iter(required)},
            },
        })
    };
    let mut schema = keys(
        &[],
        merged(
            body(),
            json!({
                "name": {"type": "string"},
                "description": {"type": "string"},
                "kind": {"type": "string", "description": "The kind of cluster that it is loaded for."},
                "same_as": {"type": "string", "description": "The workflow for which it is another name."},
                "inputs": {"type": ["object", "null"], "additionalProperties": {"anyOf": [input(), group()]}},
            }),
        ),
    );
    // A file of inputs alone is a group.
    schema["anyOf"] = any_key(&["steps", "sequence", "same_as", "inputs"]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("A replank workflow");
    schema["definitions"] = json!({
        "expression": {"type": "string", "pattern": r"\$\{\{"},
        "steps": {"type": ["object", "null"], "propertyNames": {"pattern": "^[A-Za-z0-9_-]+$"}, "additionalProperties": step()},
        "uses": {"description": "A step, a named pipeline, a workflow file or a rhai file.", "anyOf": Vec::from_iter(names.chain([file]))},
        "call": {"allOf": Vec::from_iter(callees.iter().map(by_name))},
        "cleanup": call(&["uses"], json!({"timeout": of_type(&Type::Duration)})),
    });
    schema
}

fn input() -> Value {
    keys(
        &["type"],
        json!({
            "type": {"enum": INPUT_TYPES},
            "one_of": {"type": "array", "items": {"type": "string"}, "minItems": 1, "description": "The only words that a string may be."},
            "of": {"type": "string", "description": "The step or workflow whose outputs it is."},
            "at": {"type": "string", "description": "A part of those outputs, such as `pools[].nodes[]`."},
            "description": {"type": "string"},
            "default": {},
            "optional": {"type": "boolean"},
            "tunable": {"type": "boolean", "description": "It may change when a run resumes."},
        }),
    )
}

fn group() -> Value {
    keys(
        &["group"],
        json!({
            "group": {"type": "string", "description": "A file whose inputs are declared here too."},
            "optional": kind_may_lack(),
            "description": {"type": "string"},
        }),
    )
}

fn kind_may_lack() -> Value {
    json!({"type": "boolean", "description": "A kind of cluster may lack what `kind:NAME` names."})
}

fn names(description: &str) -> Value {
    json!({"type": ["array", "string", "null"], "items": {"type": "string"}, "description": description})
}

/// The keys of a workflow or a block.
fn body() -> Value {
    json!({
        "steps": {"$ref": "#/definitions/steps"},
        "sequence": {"$ref": "#/definitions/steps"},
        "outputs": {"type": ["object", "null"]},
        "outputs_from": names("Records whose keys are outputs too."),
    })
}

fn step() -> Value {
    let count = |description| described(of_type(&Type::Int), description);
    let cleanup = |description| json!({"allOf": [{"$ref": "#/definitions/cleanup"}], "description": description});
    let retry = keys(
        &["attempts"],
        json!({"attempts": count("How many, in all."), "delay": of_type(&Type::Duration)}),
    );
    let mut step = call(
        &[],
        merged(
            body(),
            json!({
                "needs": {"type": ["array", "string", "null"], "description": "The steps that come first."},
                "if": described(of_type(&Type::Bool), "It is skipped where this is false."),
                "for_each": keys(&["items"], json!({
                    "items": of_type(&Type::List(Box::new(Type::Any))),
                    "as": {"type": "string", "default": "item"},
                    "key": described(of_type(&Type::String), "What identifies an item when a run resumes."),
                    "concurrency": count("How many items run at once."),
                    "canary": count("How many go first, alone."),
                    "tolerate": count("How many may fail before no more start."),
                    "skippable": {"type": "boolean", "description": "`replank skip KEY` can leave an item out."},
                })),
                "retry": {"anyOf": [retry, of_type(&Type::Int)]},
                "timeout": described(of_type(&Type::Duration), "For each attempt."),
                "defer": cleanup("Runs when the enclosing block ends, however it ends."),
                "undo": cleanup("Runs if the enclosing block fails."),
                "on_skip": cleanup("Runs for an item that is skipped, after its cleanups."),
                "turn": described(of_type(&Type::Duration), "A pause lets it finish, and it begins only if this much of the window is left."),
                "on_resume": {"const": "repeat", "description": "It runs again from its start when its block resumes."},
                "on_failure": {"const": "plan_again", "description": "If the enclosing block fails from here on, the next run starts that block anew."},
                "commit": {"type": "boolean", "description": "As this step starts, its block's undos are dropped."},
                "uninterruptible": {"type": "boolean", "description": "Once started, it finishes."},
                "description": {"type": "string"},
            }),
        ),
    );
    let work = any_key(&["uses", "steps", "sequence"]);
    let only_a_cleanup = json!({"not": {"anyOf": work}, "anyOf": any_key(&["defer", "undo"])});
    step["anyOf"] = json!([{"oneOf": work}, only_a_cleanup]);
    step
}

fn keys(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn any_key(keys: &[&str]) -> Value {
    keys.iter().map(|key| json!({"required": [key]})).collect()
}

fn merged(a: Value, b: Value) -> Value {
    Value::Object([a, b].iter().filter_map(Value::as_object).flat_map(Map::clone).collect())
}

/// What has `uses`, with its further keys.
fn call(required: &[&str], further: Value) -> Value {
    let own = json!({
        "uses": {"$ref": "#/definitions/uses"},
        "with": {"type": ["object", "null"], "description": "The inputs of what it uses."},
        "pass": names("Inputs, groups and records that are given by their names."),
        "optional": kind_may_lack(),
    });
    let mut schema = keys(required, merged(own, further));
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
