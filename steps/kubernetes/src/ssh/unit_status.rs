//! What systemd says of a transient unit.

/// The option that has `systemctl show` print what [`Status::parse`] reads.
pub(crate) const PROPERTIES: &str = "--property=LoadState,ActiveState,SubState,ExecMainCode,ExecMainStatus,InvocationID,Description";

/// The `ExecMainCode` of a process that exited by itself, and was not ended by a signal.
const EXITED: &str = "1";

/// What `systemctl show` says of a unit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    /// Whether it still runs.
    pub state: State,
    /// It picks this run's lines out of the system's journal.
    pub invocation: String,
    /// The unit's description.
    pub description: String,
}

/// Whether a unit still runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It has not ended.
    Running,
    /// With this exit code, or 128 plus the number of a signal.
    Ended(i32),
}

impl Status {
    /// `None` only if systemd says that there is no such unit.
    pub fn parse(shown: &str) -> Result<Option<Self>, String> {
        let property = |name: &str| {
            let value = shown.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            value.ok_or_else(|| format!("has no {name}"))
        };
        if property("LoadState")? == "not-found" {
            return Ok(None);
        }
        let status: i32 =
            property("ExecMainStatus")?.parse().map_err(|_| "has no exit code".to_owned())?;
        let state = match (property("ActiveState")?, property("SubState")?) {
            ("active", "exited") | ("failed", _) if property("ExecMainCode")? != EXITED => {
                State::Ended(status.saturating_add(128))
            }
            ("active", "exited") => State::Ended(status),
            ("failed", _) => State::Ended(status.max(1)),
            _ => State::Running,
        };
        let (invocation, description) = (property("InvocationID")?, property("Description")?);
        Ok(Some(Self { state, invocation: invocation.into(), description: description.into() }))
    }
}

/// systemd would take `$NAME` in a word for a variable.
pub(crate) fn literal(word: &str) -> String {
    word.replace('$', "$$")
}
