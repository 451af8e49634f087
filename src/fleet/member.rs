//! One cluster of a fleet, as the command line that would name it alone.

use std::ffi::OsString;

use replank_engine::{Given, Problems, Setting, StepError, Window};

use crate::App;
use crate::cli::{Cli, Global, InputArgs, UPGRADE, Unparsed, parse};
use crate::commands::{Arguments, check_upgrade};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};

/// As much as the main thread has, which the limits on nesting were set for.
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(crate) struct Member {
    pub name: String,
    pub profile: Option<String>,
    /// A file, or the name of a sample.
    pub snapshot: Option<String>,
    /// The fleet's and then the cluster's own, which are laid over the profile's.
    pub inputs: Vec<Setting>,
    pub hook_args: Vec<Setting>,
    /// It outranks the profile's, which outranks the fleet's `usual_window`.
    pub window: Option<Window>,
    pub usual_window: Option<Window>,
}

impl Member {
    /// Reads `words`, which are a command and its arguments, with this cluster's profile.
    pub fn command(&self, words: &[&str], app: &App) -> Result<Cli, Fatal> {
        let profile = self.profile.iter().map(|file| format!("--profile={file}"));
        let words = words.iter().map(|word| (*word).to_owned());
        let words = ["replank".to_owned()].into_iter().chain(profile).chain(words);
        let mut cli = parse_command(words.map(OsString::from).collect(), app)?;
        let profile = &mut cli.global.profile;
        profile.name.clone_from(&self.name);
        profile.inputs.extend(self.inputs.clone());
        profile.hook_args.extend(self.hook_args.clone());
        profile.window =
            self.window.clone().or(profile.window.take()).or(self.usual_window.clone());
        Ok(cli)
    }

    /// The flags of a command that reaches the real cluster. `fleet` are those of the fleet's command.
    pub fn global(&self, fleet: &Global, app: &App) -> Result<Global, Fatal> {
        if self.profile.is_none() {
            let help = "give it a `profile`; a `snapshot` is enough only to rehearse";
            return Err(Fatal::invalid("it has no profile", help));
        }
        let global = self.command(&["snapshot"], app)?.global;
        Ok(Global {
            state_dir: fleet.state_dir.clone(),
            verbose: fleet.verbose,
            output: fleet.output,
            ..global
        })
    }

    /// What `replank run PIPELINE` or `replank upgrade` has before it loads the pipeline.
    pub fn open(
        pipeline: &str,
        global: &Global,
        app: &App,
    ) -> Result<(Arguments, Connection), Fatal> {
        let arguments = Arguments::of(&InputArgs::default(), global)?;
        let mut connection = Connection::open(global, app)?;
        if !connection.has_cluster() {
            let help = "give it `kubeconfig`, `context` or `api_model` under `connection`";
            return Err(Fatal::invalid("its profile names no cluster", help));
        }
        if pipeline == UPGRADE {
            check_upgrade(&arguments, &mut connection, global, app)?;
        }
        Ok((arguments, connection))
    }

    /// What a gate sees as `args`.
    pub fn gate_args(global: &Global) -> Result<Given, Fatal> {
        let (mut given, profile) = (Given::default(), &global.profile);
        let mut layers = profile.hook_args.iter();
        layers
            .try_for_each(|it| given.set_hook_args(it, profile.secrets()))
            .map_err(Problems::from)?;
        Ok(given)
    }

    /// The same error, with this cluster's name. A mistake in a file has its place already.
    pub fn blame(&self, fatal: Fatal) -> Fatal {
        match fatal {
            Fatal::Plain { exit, message, help } => {
                Fatal::Plain { exit, message: format!("{}: {message}", self.name), help }
            }
            placed => placed,
        }
    }
}

/// Reads a command that replank has made for one cluster, so that only its profile can be wrong.
pub(super) fn parse_command(words: Vec<OsString>, app: &App) -> Result<Cli, Fatal> {
    parse(words, app).map_err(|unparsed| match unparsed {
        Unparsed::Invalid(fatal, _) => fatal,
        Unparsed::Usage(error) => Fatal::invalid(error.to_string(), "check the profile"),
    })
}

/// A cluster's work blocks and makes runtimes, and must not keep another's lock from being renewed.
pub(crate) async fn on_its_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fatal> + Send + 'static,
) -> Result<T, StepError> {
    let (tell, told) = tokio::sync::oneshot::channel();
    let broke = |why: String| Fatal::new(Exit::Failed, why, "run the same command again");
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let result = match thread.spawn(move || drop(tell.send(work()))) {
        Ok(_) => told.await.unwrap_or_else(|_| Err(broke("its thread panicked".to_owned()))),
        Err(error) => Err(broke(format!("cannot start a thread for it: {error}"))),
    };
    result.map_err(Fatal::into_error)
}
