//! Resource ids, and names on their way into a URL.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ArmError;

/// The id of an Azure resource. Ids that differ only in case are equal.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ResourceId(String);

impl ResourceId {
    /// The last segment.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or_default()
    }

    /// Whether it is the URL of an unmanaged disk, which is no resource and has no other id.
    pub fn is_blob(&self) -> bool {
        self.0.contains("://")
    }

    /// The id as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The group and the escaped name.
    ///
    /// The type is checked, or an id of another type would address a namesake of this one.
    pub(super) fn locate(&self, provider: &str, kind: &str) -> Result<(Group, String), ArmError> {
        let segments: Vec<&str> = self.0.trim_matches('/').split('/').collect();
        if let [subscriptions, subscription, groups, group, providers, namespace, found, name] =
            segments[..]
            && subscriptions.eq_ignore_ascii_case("subscriptions")
            && groups.eq_ignore_ascii_case("resourceGroups")
            && providers.eq_ignore_ascii_case("providers")
            && namespace.eq_ignore_ascii_case(provider)
            && found.eq_ignore_ascii_case(kind)
        {
            return Ok((Group::new(subscription, group)?, escape("resource name", name)?));
        }
        Err(ArmError::invalid(format!("`{self}` is not the id of one of {provider}/{kind}")))
    }

    fn folded(&self) -> impl Iterator<Item = char> {
        self.0.chars().flat_map(char::to_lowercase)
    }
}

impl From<&str> for ResourceId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.folded().eq(other.folded())
    }
}

impl Eq for ResourceId {}

impl Ord for ResourceId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.folded().cmp(other.folded())
    }
}

impl PartialOrd for ResourceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for ResourceId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.folded().collect::<String>().hash(state);
    }
}

/// A resource group as two escaped URL segments.
pub(crate) struct Group {
    pub subscription: String,
    pub name: String,
}

impl Group {
    pub fn new(subscription: &str, name: &str) -> Result<Self, ArmError> {
        Ok(Self {
            subscription: escape("subscription id", subscription)?,
            name: escape("resource group", name)?,
        })
    }
}

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'(').remove(b')');

/// `name` as exactly one segment of a path.
pub(crate) fn escape(role: &str, name: &str) -> Result<String, ArmError> {
    // No escaping keeps these from addressing the parent.
    if matches!(name.trim(), "" | "." | "..") {
        return Err(ArmError::invalid(format!("{name:?} is not a valid {role}")));
    }
    Ok(utf8_percent_encode(name, ESCAPED).to_string())
}
