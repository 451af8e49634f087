//! The `fleet/*` steps of replank, of which `workflows/fleet/` makes a fleet's run.
//!
//! Each item of that run is a run of its own. The steps reach them through the host's [`Fleet`], which is real or rehearsed.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod check;
mod ending;
mod finish_stage;
mod gate;
mod members;
mod places;
mod run;
mod soak;
mod stage;
mod standing;

pub use check::Checked;
pub use ending::{Ending, run_of, run_once};
pub use gate::Gate;
pub use members::{Fleet, Members, Runner};
use replank_engine::Registry;
pub use run::{QUEUED, RUNNING, WORTH_WAITING};
pub use stage::Stage;
pub use standing::{ClusterStanding, Standing, State};

/// The workflow of `replank fleet run`.
pub const WORKFLOW: &str = "replank:fleet/fleet.yaml";
/// Its first part, which is all of `replank fleet plan`.
pub const CHECK_WORKFLOW: &str = "replank:fleet/check.yaml";

/// Adds the steps of this crate.
pub fn register(registry: Registry) -> Registry {
    (registry.with(check::CheckCluster).with(run::RunCluster))
        .with(finish_stage::FinishStage)
        .with(soak::Soak)
        .with(gate::AskGate)
}
