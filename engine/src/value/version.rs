//! Versions, which compare by number: 1.9 is older than 1.30.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// A version such as `1.34.3`, `v1.34.3` or `1.30`. A missing patch compares as 0, and is not printed.
#[derive(Debug, Clone)]
pub struct Version {
    full: semver::Version,
    has_patch: bool,
}

impl Version {
    /// The first number.
    pub fn major(&self) -> u64 {
        self.full.major
    }

    /// The second number.
    pub fn minor(&self) -> u64 {
        self.full.minor
    }

    /// The third number, if one was written.
    pub fn patch(&self) -> Option<u64> {
        self.has_patch.then_some(self.full.patch)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.trim().trim_start_matches(['v', 'V']);
        let parsed = |text: &str, has_patch| {
            semver::Version::parse(text).map(|full| Self { full, has_patch })
        };
        parsed(bare, true)
            .or_else(|_| parsed(&format!("{bare}.0"), false))
            .map_err(|_| format!("`{text}` is not a version, such as 1.34.3"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.has_patch {
            true => write!(f, "{}", self.full),
            false => write!(f, "{}.{}", self.full.major, self.full.minor),
        }
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.full.cmp_precedence(&other.full)
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

super::travels_as_text!(Version, "version");
