//! The flags of a maintenance window.

use clap::Args;
use replank_engine::{Schedule, TimeSpan, Window};

use crate::profile::Profile;

/// A backup disturbs nothing and a restore cannot wait, so only `--window` itself holds these.
const AT_ANY_TIME: [&str; 2] = ["etcd-backup", "etcd-restore"];

#[derive(Args, Clone, Default)]
pub(crate) struct WindowArgs {
    /// Change the cluster only at these times, as in "Mon-Fri 22:00-05:00 Europe/Berlin"; the days are optional
    #[arg(long, value_name = "WINDOW")]
    pub window: Option<Window>,
    /// Disregard the window of the profile
    #[arg(long, conflicts_with = "window")]
    pub no_window: bool,
    /// How much of the window has to be left for a node to begin [default: 10m, or 20m for a VM; more once nodes have taken longer]
    #[arg(long, value_name = "DURATION")]
    pub node_time: Option<TimeSpan>,
}

impl WindowArgs {
    /// The flags outrank the profile. `pipeline` is as the command names it.
    pub fn schedule_of(&self, pipeline: &str, profile: &Profile) -> Option<Schedule> {
        let holds = !self.no_window && !AT_ANY_TIME.contains(&pipeline);
        let window = self.window.as_ref().or(profile.window.as_ref().filter(|_| holds))?;
        let node_time = self.node_time.or(profile.node_time).map(|it| it.0);
        Some(Schedule { window: window.clone(), node_time })
    }
}
