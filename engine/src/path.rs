//! Where a step is in a run.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::CleanupKind;

/// A step's address, such as `pools[web]/nodes[vm-3]/drain`. The run itself is the empty path, and
/// a cleanup is its step's path followed by `:defer` or `:undo`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StepPath(String);

impl StepPath {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is the run itself.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `other` is this path, or lies inside it.
    pub fn contains(&self, other: &StepPath) -> bool {
        let rest = other.0.strip_prefix(&self.0);
        rest.is_some_and(|rest| {
            self.is_root() || rest.is_empty() || rest.starts_with(['/', '[', ':'])
        })
    }

    /// A step of this block.
    pub fn child(&self, id: &str) -> Self {
        Self(if self.is_root() { id.to_owned() } else { format!("{self}/{id}") })
    }

    /// An item of this loop. Brackets in the key are escaped, so that no key can pose as another path.
    pub fn item(&self, key: &str) -> Self {
        Self(format!("{self}[{}]", key.replace('%', "%25").replace('[', "%5B").replace(']', "%5D")))
    }

    /// Where this step's cleanup of that kind runs.
    pub fn cleanup(&self, kind: impl fmt::Display) -> Self {
        Self(format!("{self}:{kind}"))
    }

    /// Which cleanup this is, if it is one.
    pub fn cleanup_kind(&self) -> Option<CleanupKind> {
        let defer = self.0.ends_with(":defer").then_some(CleanupKind::Defer);
        defer.or(self.0.ends_with(":undo").then_some(CleanupKind::Undo))
    }

    /// This path, and each that it lies in, out to the run itself. A cleanup lies in its step.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |path| {
            let end = match path.0.rfind(['/', ':', ']']) {
                _ if path.is_root() => return None,
                Some(at) if path.0[at..].starts_with(']') => path.0.rfind('['),
                separator => separator,
            };
            Some(Self(path.0[..end.unwrap_or(0)].to_owned()))
        })
    }

    /// Its place in the workflow, which is the same for every item: `pools/nodes/drain`.
    pub fn without_keys(&self) -> String {
        self.0.split(['[', ']']).step_by(2).collect()
    }

    /// The innermost item of a loop that this is, or lies in.
    pub fn enclosing_item(&self) -> Option<Self> {
        Some(Self(self.0[..=self.0.rfind(']')?].to_owned()))
    }

    /// The loop, if this is one of its items.
    pub fn enclosing_loop(&self) -> Option<Self> {
        self.0.strip_suffix(']')?.rsplit_once('[').map(|(looping, _)| Self(looping.to_owned()))
    }
}

impl fmt::Display for StepPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
