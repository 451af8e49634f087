//! What the operator has waived.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each is `CHECK` for all that a check finds, or `CHECK:OBJECT` for one object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Waivers(Vec<String>);

impl Waivers {
    /// Each waiver's check, and its object if it names one.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|waiver| match waiver.split_once(':') {
            Some((check, object)) => (check, Some(object)),
            None => (waiver.as_str(), None),
        })
    }

    /// Whether this check is waived for this object, such as `shop/web`.
    pub fn covers(&self, check: &str, object: &str) -> bool {
        self.iter().any(|(name, only)| name == check && only.is_none_or(|only| only == object))
    }
}

impl<T: Into<String>> FromIterator<T> for Waivers {
    fn from_iter<I: IntoIterator<Item = T>>(waivers: I) -> Self {
        Self(waivers.into_iter().map(Into::into).collect())
    }
}
