//! Reads a Rust type's declaration, by way of its JSON Schema.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value as Json;

use super::{Field, Type, Value};

/// The type of `T`, and its doc comment.
pub(crate) fn describe<T: JsonSchema>() -> (Type, String) {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    (type_of(&schema), description_of(&schema))
}

fn description_of(schema: &Json) -> String {
    let paragraphs = schema["description"].as_str().unwrap_or_default().split("\n\n");
    paragraphs.map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n")
}

fn type_of(schema: &Json) -> Type {
    if let Some(alternatives) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return union_of(alternatives);
    }
    let names: Vec<&str> = match &schema["type"] {
        Json::Array(names) => names.iter().filter_map(Json::as_str).collect(),
        name => name.as_str().into_iter().collect(),
    };
    let not_null: Vec<&str> = names.iter().copied().filter(|name| *name != "null").collect();
    let ty = match (not_null.as_slice(), schema["format"].as_str()) {
        (_, Some("value")) => Type::Any,
        (["string"], Some("version")) => Type::Version,
        (["string"], Some("duration")) => Type::Duration,
        (["string"], Some("amount")) => Type::Amount,
        (["string"], Some("script")) => Type::Script,
        (["string"], Some("script-file")) => Type::ScriptFile,
        (["string"], _) => words_of(schema).map_or(Type::String, Type::Choice),
        (["boolean"], _) => Type::Bool,
        (["integer"], _) => Type::Int,
        (["number"], _) => Type::Float,
        (["array"], _) => Type::List(Box::new(type_of(&schema["items"]))),
        (["object"], _) => object_of(schema),
        // The unit type: a step without outputs.
        ([], _) if !names.is_empty() => return Type::Record(Vec::new()),
        _ => Type::Json,
    };
    if not_null.len() < names.len() { Type::Optional(Box::new(ty)) } else { ty }
}

fn words_of(schema: &Json) -> Option<Vec<String>> {
    let words = schema["enum"]
        .as_array()
        .map(Vec::as_slice)
        .or(schema.get("const").map(std::slice::from_ref))?;
    Some(words.iter().filter_map(Json::as_str).map(str::to_owned).collect())
}

fn union_of(alternatives: &[Json]) -> Type {
    let present: Vec<&Json> =
        alternatives.iter().filter(|schema| schema["type"] != "null").collect();
    let ty = match present.as_slice() {
        [only] => type_of(only),
        several => (several.iter().map(|schema| words_of(schema)).collect::<Option<Vec<_>>>())
            .map_or(Type::Json, |words| Type::Choice(words.concat())),
    };
    if present.len() < alternatives.len() { Type::Optional(Box::new(ty)) } else { ty }
}

fn object_of(schema: &Json) -> Type {
    match (&schema["properties"], &schema["additionalProperties"]) {
        (Json::Object(properties), _) => {
            let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
            let field = |(name, property): (&String, &Json)| {
                let ty = type_of(property);
                let default = property.get("default").filter(|default| !default.is_null());
                Field {
                    name: name.clone(),
                    required: required.iter().any(|key| key == name),
                    default: default.map(|default| Value::from_json(default.clone(), &ty)),
                    description: description_of(property),
                    ty,
                }
            };
            Type::Record(properties.iter().map(field).collect())
        }
        (_, Json::Null | Json::Bool(false)) => Type::Record(Vec::new()),
        (_, entry) => Type::Map(Box::new(type_of(entry))),
    }
}
