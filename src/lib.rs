//! replank upgrades live Kubernetes clusters with YAML workflows that can be rehearsed first.
//!
//! This crate is the command line. To give it a step or a kind of cluster of your own, build a binary around [`App`].

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod cli;
mod commands;
mod connect;
mod exit;
mod fleet;
mod in_place;
mod logging;
mod machine;
mod migrations;
mod pipelines;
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
use replank_kubernetes::ClusterSettings;
use replank_rehearsal::SimulatedKind;
use workflows::Workflows;

type Kind = Arc<dyn SimulatedKind>;

/// The `replank` program, with its built-in steps and kinds of cluster, and any that are added.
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
#[derive(Clone)]
pub struct App {
    registry: Registry,
    /// In the order in which they were added.
    kinds: Vec<Kind>,
    /// The pipelines that it has loaded, where many clusters run the same.
    loaded: Option<pipelines::Loaded>,
}

impl App {
    /// The program with the built-in steps and kinds of cluster.
    pub fn new() -> Self {
        let registry = replank_kubernetes::register(replank_fleet::register(Registry::core()));
        Self { registry: migrations::catalog().register(registry), kinds: Vec::new(), loaded: None }
            .kind(replank_aks_engine::AksEngine)
            .kind(replank_kubeadm::Kubeadm)
    }

    /// Adds a kind of cluster, in place of any other of its name. It is asked before those that were added earlier.
    pub fn kind(mut self, kind: impl SimulatedKind) -> Self {
        self.registry = kind.register(self.registry);
        self.kinds.retain(|other| other.name() != kind.name());
        self.kinds.push(Arc::new(kind));
        let rehearse = rehearsal::Rehearse(self.simulated_kinds());
        self.step(rehearse)
    }

    /// Adds a step, in place of any other of its name.
    pub fn step(self, step: impl Step) -> Self {
        Self { registry: self.registry.with(step), ..self }
    }

    /// The steps that its workflows can use.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Runs the command that the process was given.
    pub fn main(self) -> ExitCode {
        commands::main(&self).into()
    }

    fn kind_named(&self, name: &str) -> Option<Kind> {
        self.kinds.iter().find(|kind| kind.name() == name).cloned()
    }

    fn simulated_kinds(&self) -> rehearsal::Kinds {
        let kinds = self.kinds.clone();
        let workflows = move |kind: &str| Arc::new(Workflows::new(&kinds, Some(kind))) as _;
        rehearsal::Kinds::new(self.kinds.clone(), workflows)
    }

    fn cluster_settings(&self) -> ClusterSettings {
        let mut settings = ClusterSettings::default();
        settings.kinds = self.kinds.iter().rev().map(|kind| kind.clone() as _).collect();
        settings.progress = Some(Overview::progress);
        settings
    }
}

impl Default for App {
    fn default() -> Self {
        Self::new()
    }
}
