//! What is rehearsed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::host::Webhook;
use replank_engine::{Given, Inputs, Pipeline, Problems, Registry, Schedule, Sources};

use crate::{SimulatedCluster, Stubs};

/// Where pipelines and hooks are found.
pub type SharedSources = Arc<dyn Sources + Send + Sync>;

type TimeAllowed = Arc<dyn Fn(Timestamp) -> Option<Duration> + Send + Sync>;

/// A pipeline with its inputs.
#[derive(Clone)]
pub struct Scenario {
    pub(crate) pipeline: Pipeline,
    pub(crate) inputs: Inputs,
    pub(crate) stubs: Arc<Stubs>,
    pub(crate) stop_after: Option<TimeAllowed>,
    pub(crate) resume_within: Option<Duration>,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) webhook: Option<Webhook>,
    sources: SharedSources,
}

impl Scenario {
    /// From a pipeline that has been loaded already.
    pub fn new(pipeline: Pipeline, inputs: Inputs, sources: SharedSources) -> Self {
        Self {
            pipeline,
            inputs,
            stubs: Arc::default(),
            stop_after: None,
            resume_within: None,
            schedule: None,
            webhook: None,
            sources,
        }
    }

    /// Loads a named pipeline or a file. The cluster gives the inputs that it can tell.
    pub fn load(
        name: &str,
        given: BTreeMap<String, String>,
        cluster: &SimulatedCluster,
        sources: SharedSources,
        registry: &Registry,
    ) -> Result<Self, Problems> {
        let mut given = Given::from(given);
        let pipeline = Pipeline::load(name, &given, &*sources, registry)?;
        cluster.give_inputs(&pipeline, &mut given);
        let inputs = pipeline.bind(given)?;
        Ok(Self::new(pipeline, inputs, sources))
    }

    /// Adds a file of hooks.
    pub fn with_hooks(self, file: &str) -> Result<Self, Problems> {
        let pipeline = self.pipeline.with_hooks(file, &Given::default(), &*self.sources)?;
        Ok(Self { pipeline, ..self })
    }

    /// Gives programs and web servers these answers.
    pub fn with_stubs(self, stubs: Stubs) -> Self {
        Self { stubs: Arc::new(stubs), ..self }
    }

    /// As `--stop-after`: a command that is given at some time starts nothing new after the time that `allowed` gives for it.
    pub fn stopping_after(
        self,
        allowed: impl Fn(Timestamp) -> Option<Duration> + Send + Sync + 'static,
    ) -> Self {
        Self { stop_after: Some(Arc::new(allowed)), ..self }
    }

    /// As `--window`. The command is given again each time that it opens.
    pub fn with_schedule(self, schedule: Option<Schedule>) -> Self {
        Self { schedule, ..self }
    }

    /// As a profile's `webhook`. A stub may answer for it, and otherwise it takes every message.
    pub fn with_webhook(self, webhook: Option<Webhook>) -> Self {
        Self { webhook, ..self }
    }

    /// Says for how long after each suspension the command is given again.
    ///
    /// Without it that is 8 days, but 12 hours if a script suspends the run before a machine has been changed.
    pub fn resuming_within(self, limit: Duration) -> Self {
        Self { resume_within: Some(limit), ..self }
    }

    /// The pipeline, with its hooks.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The pipeline's name.
    pub fn name(&self) -> &str {
        self.pipeline.name()
    }
}
