//! Which checks there are, and which of them a verdict has before it.

use std::collections::BTreeSet;

use super::Session;

/// The checks of the steps that have run in this process.
#[derive(Default)]
pub(super) struct ChecksRun {
    ran: BTreeSet<&'static str>,
    judged: BTreeSet<&'static str>,
}

impl Session {
    /// Those that steps declare, whatever the pipeline, since one profile serves them all; and those that its verdicts list.
    pub fn known_checks(&self) -> BTreeSet<String> {
        let listed = self.pipeline.iter().flat_map(|pipeline| pipeline.checks.iter().cloned());
        self.registry.checks().into_iter().map(str::to_owned).chain(listed).collect()
    }

    pub(super) fn note_checks(&self, checks: &BTreeSet<&'static str>) {
        self.seen().checks.ran.extend(checks);
    }

    /// For a verdict: the declared checks that have not run yet, or that an earlier verdict has judged.
    pub fn checks_judged_elsewhere(&self) -> BTreeSet<&'static str> {
        let ChecksRun { ran, judged } = &mut self.seen().checks;
        let elsewhere = &self.registry.checks() - &(&*ran - judged);
        judged.append(ran);
        elsewhere
    }
}
