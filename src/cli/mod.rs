//! The command line.

mod connection;
mod definition;
mod first_reading;
mod fleet;
mod input_flags;
mod inputs;
mod parse;
mod rehearse;
mod test;
mod upgrade;
mod usage;
mod window;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
pub(crate) use connection::ConnectionArgs;
pub(crate) use definition::{connection_flags, documented};
pub(crate) use first_reading::recorded_flags;
pub(crate) use fleet::{FleetArgs, FleetCommand, FleetRehearseArgs, FleetRunArgs};
pub(crate) use input_flags::other_spellings;
pub(crate) use inputs::InputArgs;
pub(crate) use parse::{Unparsed, parse};
pub(crate) use rehearse::RehearseArgs;
use replank_kubernetes::kind::ConnectionFlags;
use secrecy::SecretString;
pub(crate) use test::{TestArgs, TestFormat, is_general_flag, options_of_a_test};
pub(crate) use upgrade::{UPGRADE, UpgradeArgs};
pub(crate) use window::WindowArgs;

use crate::exit::Fatal;
use crate::machine::StopAfter;
use crate::profile::Profile;
use crate::report::Format;

/// The pipeline that the command `route` runs.
pub(crate) const ROUTE: &str = "route";

const EXIT_CODES: &str = "Exit codes: 0 done, 1 a step or a cleanup failed, 2 invalid workflow, input or flag, \
3 refused with no machine touched, 4 suspended, 5 another run holds the lock, 130 interrupted.";

const TEST_EXIT_CODES: &str = "Exit codes: 0 every test passed, 1 one failed, 2 none failed, \
but one has a mistake or none was found. docs/testing-your-own.md has the format.";

const INPUTS_AS_FLAGS: &str = "Each input of the pipeline is a flag too: --drain-timeout 5m is --set drain_timeout=5m. \
After the pipeline's name, --help lists them.";

/// Upgrades live Kubernetes clusters with workflows that can be rehearsed first.
#[derive(Parser)]
#[command(name = "replank", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    /// Whether a program reads a run's events on stdout.
    pub fn gives_events(&self) -> bool {
        use Command::{Fleet, Plan, Rehearse, Route, Run, Upgrade};
        let runs = match &self.command {
            Fleet(command) => !matches!(command, FleetCommand::Status(_)),
            other => {
                matches!(other, Upgrade(_) | Route { .. } | Run { .. } | Plan { .. } | Rehearse(_))
            }
        };
        runs && self.global.output == Output::Json
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Upgrade a cluster, or resume its upgrade
    Upgrade(UpgradeArgs),
    /// Say what has to happen on the way to a version, and in what order; it only reads
    Route {
        /// How to print the route
        #[arg(long, value_enum, default_value_t)]
        format: RouteFormat,
        #[command(flatten)]
        inputs: InputArgs,
    },
    /// Run a named pipeline or a workflow file, or resume it
    #[command(after_help = INPUTS_AS_FLAGS)]
    Run {
        /// A name from `replank list`, or a file
        pipeline: String,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Say what a pipeline would do, running only the steps that read
    #[command(after_help = INPUTS_AS_FLAGS)]
    Plan {
        /// A name from `replank list`, or a file
        pipeline: String,
        #[command(flatten)]
        inputs: InputArgs,
    },
    /// Run a pipeline on a simulated cluster, touching nothing real
    #[command(after_help = INPUTS_AS_FLAGS)]
    Rehearse(Box<RehearseArgs>),
    /// Show, plan, rehearse or run a pipeline on many clusters, stage by stage
    #[command(subcommand)]
    Fleet(FleetCommand),
    /// Run the tests of your gates, workflows and migrations, each as a rehearsal
    #[command(after_help = TEST_EXIT_CODES)]
    Test(TestArgs),
    /// Read a cluster into a file that `rehearse --cluster` takes; it holds no secret
    Snapshot {
        /// Write it here, and not to stdout
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
    },
    /// Check workflows, scripts and files of tests, running nothing
    Check {
        /// Files, or names from `replank list`
        #[arg(required = true, value_name = "FILE")]
        pipelines: Vec<String>,
        #[command(flatten)]
        inputs: InputArgs,
    },
    /// List the named pipelines
    List,
    /// Print a pipeline, or copy it out with its files for editing
    Show {
        /// A name from `replank list`, or a file
        pipeline: String,
        /// Copy it here; no file is overwritten
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
    /// List the steps, or give the inputs and outputs of one
    Steps {
        /// A step, such as kube/drain
        name: Option<String>,
    },
    /// Draw a pipeline's graph
    Graph {
        /// A name from `replank list`, or a file
        pipeline: String,
        /// The notation
        #[arg(long, value_enum, default_value_t)]
        format: GraphFormat,
        /// How many levels of blocks and sub-workflows to draw [default: all]
        #[arg(long, value_name = "N")]
        depth: Option<NonZeroUsize>,
    },
    /// Print the JSON Schema of workflows, tests or migrations, for an editor
    Schema {
        /// The kind of file
        #[arg(value_enum, default_value_t)]
        of: SchemaOf,
    },
    /// Approve what a run waits for, in the journal or through the cluster that the flags name
    Approve {
        /// The run's number, if several wait
        run: Option<i64>,
        /// The step's path, if the run waits at several
        step: Option<String>,
    },
    /// Have the cluster's run finish the nodes under way, and then suspend
    Pause,
    /// Have the cluster's run leave a node as it was, and carry on
    Skip {
        /// Its name, as `kubectl get nodes` shows it
        node: String,
    },
    /// Show the runs in the journal and that of the cluster that the flags name, or one run step by step
    Status {
        /// A run's number
        run: Option<i64>,
        /// Follow the run until it ends
        #[arg(short, long)]
        watch: bool,
    },
    /// Write a run's report, as a page or for CI
    Report {
        /// A run's number [default: the last]
        run: Option<i64>,
        /// The kind of report [default: junit for a file that ends in .xml, or else html]
        #[arg(long, value_enum)]
        format: Option<Format>,
        /// Write it here, and not to stdout
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    Man {
        /// Write replank.1, replank-upgrade.1 and the rest into this folder
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
}

#[derive(Args)]
pub(crate) struct Global {
    /// How to print results; `json` gives one event a line
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "General")]
    pub output: Output,
    /// Where the journal is kept [default: replank in the XDG state folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "General")]
    pub state_dir: Option<PathBuf>,
    /// A file with one cluster's connection, inputs and hooks; flags outrank it
    #[arg(long = "profile", global = true, value_name = "FILE", help_heading = "General")]
    pub profile_file: Option<String>,
    /// The kind of cluster [default: as it is recognised; with no cluster, each]
    #[arg(long, global = true, value_name = "NAME", help_heading = "General")]
    pub kind: Option<String>,
    /// Log every step, not only what an operator needs
    #[arg(short = 'v', long, global = true, help_heading = "General")]
    pub verbose: bool,
    /// Log every request, without its body or its credential
    #[arg(long, global = true, help_heading = "General")]
    pub debug: bool,
    #[command(flatten)]
    pub connection: ConnectionArgs,

    #[arg(skip)]
    pub profile: Profile,
    /// For each kind of cluster to read its own from.
    #[arg(skip)]
    pub connection_flags: ConnectionFlags,
    /// The kinds' connection flags that the command line itself has.
    #[arg(skip)]
    pub kind_flags: Vec<KindFlag>,
    /// The long names of replank's own flags that the command line itself has.
    #[arg(skip)]
    pub own_flags: Vec<String>,
    /// The text of each input that a flag gives.
    #[arg(skip)]
    pub input_flags: BTreeMap<String, String>,
    /// The flags whose value is a secret, as they are written.
    #[arg(skip)]
    pub secret_flags: Vec<String>,
    /// The values of the connection flags among them.
    #[arg(skip)]
    pub secrets: Vec<SecretString>,
}

impl Global {
    /// The same mistake at its line of the profile, if the value of the flag `id` comes from there.
    pub fn locate(&self, id: &str, mistake: Fatal) -> Fatal {
        let is_typed = self.own_flags.contains(&id.replace('_', "-"));
        match (self.profile.setting(id).filter(|_| !is_typed), mistake) {
            (Some(setting), Fatal::Plain { message, help, .. }) => {
                Fatal::Workflow(setting.problem(message, help.unwrap_or_default()).into())
            }
            (_, mistake) => mistake,
        }
    }
}

pub(crate) struct KindFlag {
    pub kind: &'static str,
    pub flag: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Output {
    #[default]
    Human,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum GraphFormat {
    #[default]
    Text,
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum RouteFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum SchemaOf {
    #[default]
    Workflow,
    #[value(alias = "tests")]
    Test,
    Migration,
}

#[derive(Args)]
pub(crate) struct RunOptions {
    #[command(flatten)]
    pub inputs: InputArgs,
    #[command(flatten)]
    pub window: WindowArgs,
    #[command(flatten)]
    pub answers: Answers,
}

/// What a command is to do where its run cannot go on by itself.
#[derive(Args, Default)]
pub(crate) struct Answers {
    /// Stay while the window is closed, and go on when it opens, in place of exiting with 4
    #[arg(long, conflicts_with = "stop_after")]
    pub wait: bool,
    /// Start nothing new after a duration (4h), a time of day (05:30) or a timestamp
    #[arg(long, value_name = "TIME")]
    pub stop_after: Option<StopAfter>,
    /// Give up the unfinished run, after running its pending cleanups, and start a new one
    #[arg(long)]
    pub fresh: bool,
    /// Answer yes to every question, approvals included
    #[arg(short = 'y', long)]
    pub yes: bool,
}
