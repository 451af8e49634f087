//! Declared types, and which values they accept.

use std::fmt;

use super::{Amount, Map, Secret, Value};
use crate::suggestion::suggest;

/// The declared type of an input or an output.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Type {
    /// Any [`Value`], with its own type kept.
    Any,
    /// Anything, handed to the step as plain JSON.
    Json,
    /// `true` or `false`.
    Bool,
    /// A whole number.
    Int,
    /// Any number.
    Float,
    /// Text.
    String,
    /// A file or folder.
    Path,
    /// A length of time.
    Duration,
    /// A version.
    Version,
    /// A count or a percentage.
    Amount,
    /// Text that is never shown or stored.
    Secret,
    /// A named pipeline or a workflow file.
    Workflow,
    /// A rhai script, written out in the workflow.
    Script,
    /// A rhai file next to the workflow. It is read at load, and the step gets its text.
    ScriptFile,
    /// One of these words.
    Choice(Vec<String>),
    /// A list of one type.
    List(Box<Type>),
    /// A map from any key to one type.
    Map(Box<Type>),
    /// A map with known keys.
    Record(Vec<Field>),
    /// The inner type, or nothing.
    Optional(Box<Type>),
}

/// One named input or output.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its key.
    pub name: String,
    /// What it holds.
    pub ty: Type,
    /// Whether it must be given.
    pub required: bool,
    /// What it is when it is not given.
    pub default: Option<Value>,
    /// For the workflow's author.
    pub description: String,
}

impl Field {
    /// What to say where it is missing.
    pub(crate) fn advice(&self) -> String {
        format!("give it {}. {}", self.ty.with_article(), self.description).trim_end().to_owned()
    }

    pub(crate) fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.to_owned(),
            ty,
            required: true,
            default: None,
            description: String::new(),
        }
    }
}

impl Type {
    /// The type without its `Optional`.
    pub fn required(&self) -> &Type {
        match self {
            Self::Optional(inner) => inner.required(),
            other => other,
        }
    }

    /// The known keys, if this is a record.
    pub fn fields(&self) -> &[Field] {
        match self.required() {
            Self::Record(fields) => fields,
            _ => &[],
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.required(), Self::Any | Self::Json)
    }

    /// The type of a list's items.
    pub(crate) fn element(&self) -> &Type {
        match self.required() {
            Self::List(element) => element,
            Self::Json => &Self::Json,
            _ => &Self::Any,
        }
    }

    /// The type under `key`, if there can be anything under it.
    pub(crate) fn entry(&self, key: &str) -> Option<&Type> {
        match self.required() {
            Self::Map(entry) => Some(entry),
            Self::Record(fields) => {
                fields.iter().find(|field| field.name == key).map(|field| &field.ty)
            }
            open @ (Self::Any | Self::Json) => Some(open),
            _ => None,
        }
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(
            self,
            Self::String
                | Self::Path
                | Self::Workflow
                | Self::Script
                | Self::ScriptFile
                | Self::Choice(_)
        )
    }

    /// Reads text that has no type yet: a command-line value, or a scalar in a file.
    pub fn parse(&self, text: &str) -> Result<Value, String> {
        let not_this = || format!("`{text}` is not {}", self.with_article());
        match self.required() {
            Self::Bool => match text.to_lowercase().as_str() {
                "true" => Ok(Value::Bool(true)),
                "false" => Ok(Value::Bool(false)),
                _ => Err(format!("`{text}` is not a bool: write true or false")),
            },
            Self::Int => text.trim().parse().map(Value::Int).map_err(|_| not_this()),
            Self::Float => text.trim().parse().map(Value::Float).map_err(|_| not_this()),
            _ => self.coerce(text.into()),
        }
    }

    /// Makes `value` this type. Scalars become text and text becomes a version, a duration or an
    /// amount, but text never becomes a bool or an int: `"false"` must not pass for either answer.
    pub(crate) fn coerce(&self, value: Value) -> Result<Value, String> {
        match (self, value) {
            (Self::Any | Self::Json, value) => Ok(value),
            (Self::Optional(_), Value::Null) => Ok(Value::Null),
            (Self::Optional(inner), value) => inner.coerce(value),
            (Self::Bool, value @ Value::Bool(_))
            | (Self::Int, value @ Value::Int(_))
            | (Self::Float, value @ (Value::Float(_) | Value::Int(_)))
            | (Self::Duration, value @ Value::Duration(_))
            | (Self::Version, value @ Value::Version(_))
            | (Self::Amount, value @ Value::Amount(_))
            | (Self::String | Self::Path | Self::Secret, value @ Value::Secret(_)) => Ok(value),
            (Self::Duration, Value::String(text)) => text.parse().map(Value::Duration),
            (Self::Version, value @ (Value::String(_) | Value::Float(_))) => {
                value.to_string().parse().map(Value::Version)
            }
            (Self::Amount, value @ (Value::String(_) | Value::Int(_))) => {
                value.to_string().parse::<Amount>().map(Value::Amount)
            }
            (Self::Secret, Value::String(text)) => Ok(Value::Secret(Secret::text(text))),
            (Self::Choice(words), Value::String(word)) if !words.contains(&word) => {
                Err(format!("`{word}` is not one of {}", words.join(", ")))
            }
            (wanted, Value::String(text)) if wanted.is_text() => Ok(Value::String(text)),
            (wanted, value) if wanted.is_text() && value.is_scalar() => {
                wanted.coerce(Value::String(value.to_string()))
            }
            (Self::List(element), Value::List(items)) => (items.into_iter().enumerate())
                .map(|(index, item)| {
                    element.coerce(item).map_err(|problem| format!("item {}: {problem}", index + 1))
                })
                .collect::<Result<_, _>>()
                .map(Value::List),
            (Self::Map(entry), Value::Map(map)) => (map.into_iter())
                .map(|(key, item)| {
                    entry
                        .coerce(item)
                        .map_err(|problem| format!("`{key}`: {problem}"))
                        .map(|it| (key, it))
                })
                .collect::<Result<_, _>>()
                .map(Value::Map),
            (Self::Record(fields), Value::Map(map)) => coerce_record(fields, map).map(Value::Map),
            (wanted, value) => {
                Err(format!("expected {}, but got {}", wanted.with_article(), value.kind()))
            }
        }
    }

    pub(crate) fn with_article(&self) -> String {
        let name = self.required().to_string();
        match self.required() {
            Self::Any | Self::Json | Self::Choice(_) => name,
            Self::Int | Self::Amount => format!("an {name}"),
            _ => format!("a {name}"),
        }
    }
}

/// Giving nothing for a field is the same as leaving it out, so an optional input can be passed on.
fn coerce_record(fields: &[Field], mut given: Map) -> Result<Map, String> {
    let mut record = Map::new();
    for field in fields {
        let value = given
            .remove(&field.name)
            .filter(|value| *value != Value::Null)
            .or_else(|| field.default.clone());
        let value = match value {
            Some(value) => {
                field.ty.coerce(value).map_err(|problem| format!("`{}`: {problem}", field.name))?
            }
            None if matches!(field.ty, Type::Optional(_) | Type::Any | Type::Json) => Value::Null,
            None if field.required => return Err(format!("`{}` has no value", field.name)),
            None => continue,
        };
        record.insert(field.name.clone(), value);
    }
    match given.keys().next() {
        Some(key) => Err(format!(
            "unknown key `{key}`; {}",
            suggest(key, fields.iter().map(|field| &field.name))
        )),
        None => Ok(record),
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any | Self::Json => "anything",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "number",
            Self::String => "string",
            Self::Path | Self::ScriptFile => "path",
            Self::Duration => "duration",
            Self::Version => "version",
            Self::Amount => "amount",
            Self::Secret => "secret",
            Self::Workflow => "workflow",
            Self::Script => "script",
            Self::Choice(words) => return write!(f, "one of {}", words.join(", ")),
            Self::List(_) => "list",
            Self::Map(_) | Self::Record(_) => "map",
            Self::Optional(inner) => return inner.fmt(f),
        })
    }
}
