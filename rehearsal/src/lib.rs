//! Runs a pipeline on the twin. A rehearsal has its files and its journal in memory, reaches only
//! the twin, and can start no program but `helm`, which only renders charts.
//!
//! A [`Scenario`] is a pipeline with its inputs. [`rehearse`] takes one from start to end, with
//! faults, and a [`Sweep`] does so once for each place where it can go wrong. A [`Rehearsal`] is
//! the cluster and the operator's machine alone, for tests that drive the runs themselves.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod faults;
mod first;
mod fleet;
mod helm;
mod host;
mod kinds;
pub mod outages;
mod pattern;
mod run;
mod scenario;
pub mod snapshot;
mod step;
mod sweep;
pub mod testing;
mod unjudged;
mod yaml;

pub use faults::{FaultOutcome, PlannedFault};
pub use first::Sequel;
pub use fleet::{FleetListener, FleetMember, FleetOutcome, FleetScenario, rehearse_fleet};
pub use helm::{PlannedRelease, RealHelm};
pub use host::Stubs;
pub use kinds::{Invocation, Kinds, SetupError, SimulatedCluster, SimulatedKind, aks_engine};
pub use outages::Outage;
pub use replank_twin as twin;
pub use run::{
    GrantedApproval, Judgement, Rehearsal, RehearsalOutcome, Replaced, Resumption, rehearse,
};
pub use scenario::{Scenario, SharedSources};
pub use step::Rehearse;
pub use sweep::{Depth, Sweep, SweepFailure, SweepReport, sweep};
pub use unjudged::Unjudged;
