//! Typed values, which keep their type from one step's output to another's input.

mod amount;
mod fit;
mod json;
mod schema;
mod secret;
mod size;
mod time_span;
mod types;
mod version;

use std::collections::BTreeMap;
use std::fmt;

pub use amount::Amount;
pub(crate) use json::untag;
pub(crate) use schema::describe;
pub use secret::Secret;
pub(crate) use secret::Secrets;
pub(crate) use size::parse_json;
pub use time_span::TimeSpan;
pub use types::{Field, Type};
pub use version::Version;

/// A map of values, sorted by key.
pub type Map = BTreeMap<String, Value>;

/// Anything that a workflow can hold. A step that takes or gives free-form data uses this type.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value: `null` in YAML, `()` in rhai.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A number with a fraction.
    Float(f64),
    /// Text, or a path.
    String(String),
    /// A length of time.
    Duration(TimeSpan),
    /// A version.
    Version(Version),
    /// A count or a percentage.
    Amount(Amount),
    /// Text that cannot be printed.
    Secret(Secret),
    /// A list.
    List(Vec<Value>),
    /// A map.
    Map(Map),
}

impl Value {
    /// The type with its article, for messages: "a string".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a bool",
            Self::Int(_) => "an int",
            Self::Float(_) => "a number",
            Self::String(_) => "a string",
            Self::Duration(_) => "a duration",
            Self::Version(_) => "a version",
            Self::Amount(_) => "an amount",
            Self::Secret(_) => "a secret",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    /// The entry under `key`, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Value> {
        match self {
            Self::Map(map) => map.get(key),
            _ => None,
        }
    }

    /// Whether this is one printable thing: not nothing, a secret or a collection.
    pub(crate) fn is_scalar(&self) -> bool {
        !matches!(self, Self::Null | Self::Secret(_) | Self::List(_) | Self::Map(_))
    }
}

/// Scalars print bare, collections as JSON, and secrets as `***`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_plain_json() {
            serde_json::Value::String(text) => f.write_str(&text),
            other => write!(f, "{other}"),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

/// Makes a type that has `Display` and `FromStr` travel as text, and names its schema's format.
macro_rules! travels_as_text {
    ($type:ty, $format:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                $format.into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "format": $format })
            }
        }
    };
}
use travels_as_text;
