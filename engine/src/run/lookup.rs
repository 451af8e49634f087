//! Looks in the journal for the unfinished run of this command's cluster.

use super::cluster::{CLUSTER_CA, CLUSTER_UID, Recorded, choose};
use super::{Recorder, Run, RunError};
use crate::event::{EventKind, Level};
use crate::{RunState, StepPath};

#[derive(Default)]
pub(super) struct Found {
    pub own: Option<i64>,
    /// What the cluster answered, if it had to be asked.
    pub uid: Option<String>,
    /// The unfinished runs of other clusters under the same name.
    others: Vec<i64>,
}

impl Run {
    pub(super) async fn look_up(&self) -> Result<Found, RunError> {
        let mut runs = Vec::new();
        for (run, key) in self.journal.unfinished(self.pipeline.name())? {
            // The events can be many, and a run that began with a CA has kept its name.
            let cluster = Recorded::of(run, &key, &RunState::default()).cluster;
            if cluster.ca.is_none() || cluster.name == self.cluster.name {
                runs.push(Recorded::of(run, &key, &self.journal.state(run)?));
            }
        }
        let candidates =
            Vec::from_iter(runs.iter().filter(|it| match it.untied().zip(self.claims.as_ref()) {
                Some((untied, claims)) => claims(&untied),
                None if it.cluster.ca.is_none() => it.cluster.name == self.cluster.name,
                None => it.cluster == self.cluster,
            }));
        let uid = match &self.pipeline.registry.guard {
            Some(guard) if candidates.iter().any(|it| it.uid.is_some()) => {
                guard.cluster_uid(&self.host).await
            }
            _ => None,
        };
        let own = choose(&candidates, uid.as_deref())?;
        let is_other = |it: &&Recorded| Some(it.run) != own && it.cluster.name == self.cluster.name;
        Ok(Found { own, uid, others: runs.iter().filter(is_other).map(|it| it.run).collect() })
    }

    /// Notes what is known of the run's cluster, so that no other cluster's command takes the run for its own.
    pub(super) fn tie(&self, recorder: &Recorder, found: &Found) {
        let root = StepPath::default();
        for (key, note) in [(CLUSTER_CA, &self.cluster.ca), (CLUSTER_UID, &found.uid)] {
            let is_new = recorder.read(|state| state.note(&root, key).is_none());
            if let Some(note) = note.as_deref().filter(|_| is_new) {
                let (key, value) = (key.to_owned(), note.into());
                recorder.record(&root, EventKind::Remembered { key, value });
            }
        }
        for run in &found.others {
            let name = &self.cluster.name;
            let message = format!(
                "run {run} is unfinished on another cluster at {name}, and is left as it is"
            );
            recorder.record(&root, EventKind::Log { level: Level::Warning, message });
        }
    }
}
