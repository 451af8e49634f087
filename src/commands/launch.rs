//! From a command to the run that it starts or resumes on a real cluster.

use std::fs::File;
use std::sync::Arc;

use replank_engine::host::Approver;
use replank_engine::{Inputs, Journal, Pipeline, Run};

use super::arguments::Arguments;
use super::resume_command::resume_command;
use crate::App;
use crate::cli::{Global, WindowArgs};
use crate::connect::{Connection, may_belong_to};
use crate::exit::Fatal;
use crate::state::StateDir;

/// While it lasts, no other process on this machine can have the run.
pub(crate) struct Launch {
    pub pipeline: Pipeline,
    pub journal: Journal,
    pub connection: Connection,
    /// The pipeline, as the command names it.
    name: String,
    inputs: Inputs,
    _lock: File,
}

impl Launch {
    pub fn new(
        name: &str,
        arguments: Arguments,
        mut connection: Connection,
        global: &Global,
        app: &App,
    ) -> Result<Self, Fatal> {
        let (pipeline, inputs) = arguments.prepare(name, &mut connection, global, app)?;
        let state = StateDir::locate(global.state_dir.as_deref())?;
        let _lock = state.lock(pipeline.name(), &connection.cluster)?;
        Ok(Self {
            journal: state.journal()?,
            pipeline,
            connection,
            name: name.to_owned(),
            inputs,
            _lock,
        })
    }

    pub fn run(
        &self,
        approver: Arc<dyn Approver>,
        window: &WindowArgs,
        global: &Global,
        app: &App,
    ) -> Result<Run, Fatal> {
        let Self { pipeline, journal, connection, name, inputs, .. } = self;
        let (mut host, cluster, app) = (connection.host(), connection.cluster.clone(), app.clone());
        (host.approver, host.webhook) = (approver, global.profile.webhook()?);
        let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        let command = resume_command(words, pipeline, &global.secret_flags, &connection.implicit);
        Ok(Run::new(pipeline.clone(), inputs.clone(), host, journal.clone())
            .cluster(cluster.clone())
            .claiming(move |run| may_belong_to(&cluster, run, &app))
            .command(command)
            .schedule(window.schedule_of(name, &global.profile)))
    }
}
