//! Which of many things a rule has to look at now.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::World;

/// What is neither awake nor asleep is at rest, until something wakes it.
pub(super) struct Agenda<K> {
    awake: BTreeSet<K>,
    asleep: BTreeMap<Duration, Vec<K>>,
}

impl<K> Default for Agenda<K> {
    fn default() -> Self {
        Self { awake: BTreeSet::new(), asleep: BTreeMap::new() }
    }
}

impl<K: Ord> Agenda<K> {
    pub fn wake(&mut self, keys: impl IntoIterator<Item = K>) {
        self.awake.extend(keys);
    }
}

impl World {
    /// Applies `rule` to all that is due. What it sets an alarm for sleeps until then. Otherwise it says whether to look again next time.
    pub(super) fn work_through<K: Ord>(
        &mut self,
        agenda: fn(&mut World) -> &mut Agenda<K>,
        rule: impl Fn(&mut World, &K) -> bool,
    ) {
        let now = self.clock.now;
        let Agenda { awake, asleep } = agenda(self);
        awake.extend(asleep.extract_if(..=now, |_, _| true).flat_map(|(_, keys)| keys));
        for key in std::mem::take(awake) {
            self.clock.take_soonest();
            match (rule(self, &key), self.clock.take_soonest()) {
                (_, Some(moment)) => agenda(self).asleep.entry(moment).or_default().push(key),
                (true, None) => agenda(self).wake([key]),
                (false, None) => {}
            }
        }
    }
}
