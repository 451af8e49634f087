//! The messages that a run has queued, and which of them have yet to be sent.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::RunState;
use crate::event::{About, Notification};

#[derive(Debug, Default)]
pub(super) struct Notifications {
    all: IndexMap<String, (Timestamp, Notification)>,
    /// Positions in `all`.
    unsent: BTreeSet<usize>,
}

impl Notifications {
    pub fn queue(&mut self, notification: &Notification, time: Timestamp) {
        let (at, _) = self.all.insert_full(notification.id.clone(), (time, notification.clone()));
        self.unsent.extend(notification.is_posted.then_some(at));
    }

    pub fn set_sent(&mut self, id: &str, is_sent: bool) {
        match self.all.get_index_of(id) {
            Some(at) if is_sent => _ = self.unsent.remove(&at),
            at => self.unsent.extend(at),
        }
    }
}

impl RunState {
    pub(crate) fn has_notification(&self, id: &str) -> bool {
        self.notifications.all.contains_key(id)
    }

    /// Oldest first, each with the time at which it was queued.
    pub(crate) fn unsent_notifications(&self) -> impl Iterator<Item = (Timestamp, &Notification)> {
        let Notifications { all, unsent } = &self.notifications;
        unsent.iter().map(|at| (all[*at].0, &all[*at].1))
    }

    /// The ids of the steps' and scripts' own messages that have been sent, newest first.
    pub fn sent_messages(&self) -> impl Iterator<Item = &str> {
        let Notifications { all, unsent } = &self.notifications;
        let sent = all.values().enumerate().rev().filter(|(at, _)| !unsent.contains(at));
        let own = sent.map(|(_, (_, it))| it).filter(|it| it.about == About::Message);
        own.filter(|it| it.is_posted).map(|it| it.id.as_str())
    }
}
