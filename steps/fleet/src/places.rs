//! Which cluster of a stage may run. Pure decisions.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::Stage;

/// Where a cluster stands in this process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// It could run, and waits for room under `at_once`.
    Queued,
    Running,
    /// It waits for this time, and leaves its room to another.
    Until(Timestamp),
    Failed,
    /// It has succeeded, or waits for a person.
    Over,
}

#[derive(Debug, Default)]
pub(crate) struct Places(pub BTreeMap<String, Place>);

impl Places {
    /// `None` for a cluster whose step has yet to say.
    fn of<'a>(&'a self, stage: &'a Stage) -> impl Iterator<Item = Option<Place>> {
        stage.clusters.iter().map(|name| self.0.get(name).copied())
    }

    fn count(&self, stage: &Stage, place: Place) -> usize {
        self.of(stage).filter(|it| *it == Some(place)).count()
    }

    pub fn has_failed(&self, stage: &Stage) -> bool {
        self.count(stage, Place::Failed) > stage.tolerate
    }

    /// Those that are listed first go first, so what was begun one night is finished the next.
    pub fn may_start(&self, stage: &Stage, cluster: &str, now: Timestamp) -> bool {
        let is_ready = |place: Option<Place>| match place {
            Some(Place::Until(time)) => time <= now,
            other => other == Some(Place::Queued),
        };
        let before = stage.clusters.iter().take_while(|name| *name != cluster).count();
        !self.of(stage).take(before).any(is_ready)
            && self.of(stage).all(|place| place.is_some())
            && self.count(stage, Place::Running) < stage.at_once
    }

    /// Whether nothing is going to run in the stage before `horizon`.
    pub fn is_idle(&self, stage: &Stage, horizon: Timestamp) -> bool {
        self.of(stage).all(|place| match place {
            Some(Place::Until(time)) => time > horizon,
            other => matches!(other, Some(Place::Failed | Place::Over)),
        })
    }
}
