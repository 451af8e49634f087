//! Which cluster a run belongs to, and so which unfinished run a command resumes. Pure decisions.

use super::RunError;
use crate::{RunState, StepPath, Value};

/// The notes of a run that tie it to its cluster.
pub(super) const CLUSTER_CA: &str = "cluster/ca";
pub(crate) const CLUSTER_UID: &str = "cluster/uid";

/// What tells one cluster from another before it is contacted. A name alone converts into one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterId {
    /// As people see it. Clusters behind one tunnel share it. Hooks see what follows the last `/`.
    pub name: String,
    /// A digest of its certificate authority.
    pub ca: Option<String>,
}

impl<T: Into<String>> From<T> for ClusterId {
    fn from(name: T) -> Self {
        Self { name: name.into(), ca: None }
    }
}

impl RunState {
    /// The cluster that it belongs to.
    pub fn cluster_id(&self) -> ClusterId {
        Recorded::of(self.id, "", self).cluster
    }
}

impl ClusterId {
    /// Differs between the runs of a pipeline that may be unfinished side by side.
    pub(crate) fn journal_key(&self, uid: Option<&str>) -> String {
        let parts = [Some(self.name.as_str()), self.ca.as_deref(), uid];
        parts.map(Option::unwrap_or_default).join("\n").trim_end_matches('\n').to_owned()
    }
}

/// An unfinished run that has no CA on record, as replank 0.1.0 left them.
#[derive(Debug)]
#[non_exhaustive]
pub struct UntiedRun<'a> {
    /// Its cluster's name.
    pub cluster: &'a str,
    /// Its command line.
    pub command: &'a str,
}

/// What the journal says of a run's cluster.
pub(super) struct Recorded {
    pub run: i64,
    pub cluster: ClusterId,
    pub uid: Option<String>,
    command: String,
}

impl Recorded {
    /// Of a run that died before its first event, there is only the key.
    pub fn of(run: i64, key: &str, state: &RunState) -> Self {
        let mut parts = key.split('\n').map(str::to_owned);
        let [name, ca, uid] = [(); 3].map(|()| parts.next().filter(|it| !it.is_empty()));
        let note = |key| state.note(&StepPath::default(), key).map(Value::to_string);
        let name = state.name.as_ref().map(|_| state.cluster.clone()).or(name).unwrap_or_default();
        let cluster = ClusterId { name, ca: note(CLUSTER_CA).or(ca) };
        Self { run, cluster, uid: note(CLUSTER_UID).or(uid), command: state.command.clone() }
    }

    pub fn untied(&self) -> Option<UntiedRun<'_>> {
        let (cluster, command) = (&self.cluster.name, &self.command);
        self.cluster.ca.is_none().then_some(UntiedRun { cluster, command })
    }
}

/// Which of the runs that may be this cluster's is to be resumed, given the UID that it has answered with.
///
/// Without an answer a single run is resumed, since it may be what brings the API back. Its changes ask again.
pub(super) fn choose(runs: &[&Recorded], uid: Option<&str>) -> Result<Option<i64>, RunError> {
    let tied = Vec::from_iter(runs.iter().filter(|it| it.uid.is_some()));
    if uid.is_none() && tied.len() > 1 {
        return Err(RunError::UnknownCluster { runs: tied.iter().map(|it| it.run).collect() });
    }
    let own = tied.into_iter().find(|it| uid.is_none() || it.uid.as_deref() == uid);
    Ok(own.or_else(|| runs.iter().rfind(|it| it.uid.is_none())).map(|it| it.run))
}
