//! replank upgrades live Kubernetes clusters with YAML workflows that can be rehearsed first.
//!
//! This crate is the command line. To give workflows a step of your own, build a binary around [`App`].

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod cli;
mod commands;
mod connect;
mod exit;
mod logging;
mod machine;
mod migrations;
mod profile;
mod progress;
pub mod rehearsal;
mod report;
mod state;
pub mod steps;
mod workflows;

use std::process::ExitCode;
use std::sync::Arc;

pub use progress::Overview;
pub use replank_engine as engine;
use replank_engine::{Registry, Step};
use replank_kubernetes::{ClusterKind, ClusterSettings};

/// The `replank` program, with its built-in steps and any that are added.
///
/// ```no_run
/// # use replank::engine::{Context, Effect, Step, StepError};
/// # struct Mine;
/// # impl Step for Mine {
/// #     const NAME: &'static str = "acme/mine";
/// #     const EFFECT: Effect = Effect::Reads;
/// #     type Inputs = ();
/// #     type Outputs = ();
/// #     async fn run(&self, _: &Context, (): ()) -> Result<(), StepError> { Ok(()) }
/// # }
/// fn main() -> std::process::ExitCode {
///     replank::App::new().step(Mine).main()
/// }
/// ```
pub struct App {
    registry: Registry,
}

impl App {
    /// The program with the built-in steps.
    pub fn new() -> Self {
        let registry = replank_kubernetes::register(Registry::core())
            .with(rehearsal::Rehearse(simulated_kinds()));
        let registry = kinds().iter().fold(registry, |registry, kind| kind.register(registry));
        Self { registry: migrations::shelf().register(registry) }
    }

    /// Adds a step, in place of any other of its name.
    pub fn step(self, step: impl Step) -> Self {
        Self { registry: self.registry.with(step) }
    }

    /// The steps that its workflows can use.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Runs the command that the process was given.
    pub fn main(self) -> ExitCode {
        commands::main(&self.registry).into()
    }
}

impl Default for App {
    fn default() -> Self {
        Self::new()
    }
}

/// The kinds of cluster that replank knows.
fn kinds() -> Vec<Arc<dyn ClusterKind>> {
    vec![Arc::new(replank_kubeadm::Kubeadm), Arc::new(replank_aks_engine::AksEngine)]
}

fn simulated_kinds() -> rehearsal::Kinds {
    rehearsal::Kinds::new(
        vec![Arc::new(replank_aks_engine::AksEngine), Arc::new(replank_kubeadm::Kubeadm)],
        |_| Arc::new(workflows::Workflows),
    )
}

fn cluster_settings() -> ClusterSettings {
    let mut settings = ClusterSettings::default();
    settings.kinds = kinds();
    settings
}
