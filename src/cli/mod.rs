//! The command line.

mod connection;
mod rehearse;
mod upgrade;
mod usage;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
pub(crate) use connection::{AuthArg, ConnectionArgs, IdentityArg};
pub(crate) use rehearse::RehearseArgs;
pub(crate) use upgrade::{Shorthands, Tuning, UpgradeArgs};
pub(crate) use usage::without_secrets;

use crate::machine::StopAfter;
use crate::profile::Profile;
use crate::report::Format;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 a step or a cleanup failed, 2 invalid workflow, input or flag, \
3 refused with no machine touched, 4 suspended, 5 another run holds the lock, 130 interrupted.";

/// Upgrades live Kubernetes clusters with workflows that can be rehearsed first.
#[derive(Parser)]
#[command(name = "replank", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Upgrade an aks-engine cluster, or resume its upgrade
    Upgrade(UpgradeArgs),
    /// Run a named pipeline or a workflow file, or resume it
    #[command(disable_help_flag = true)]
    Run {
        /// A name from `replank list`, or a file
        #[arg(required_unless_present = "help")]
        pipeline: Option<String>,
        #[command(flatten)]
        options: RunOptions,
        /// Print help; after a pipeline, list its inputs
        #[arg(short, long)]
        help: bool,
        #[command(flatten)]
        shorthands: Shorthands,
    },
    /// Say what a pipeline would do, running only the steps that read
    Plan {
        /// A name from `replank list`, or a file
        pipeline: String,
        #[command(flatten)]
        inputs: InputArgs,
        #[command(flatten)]
        shorthands: Shorthands,
    },
    /// Run a pipeline on a simulated cluster, touching nothing real
    Rehearse(Box<RehearseArgs>),
    /// Read a cluster into a file that `rehearse --cluster` takes; it holds no secret
    Snapshot {
        /// Write it here, and not to stdout
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
    },
    /// Check workflows and scripts, running nothing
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
    /// Print the JSON Schema of workflow files, for an editor
    Schema,
    /// Approve what a suspended run waits for
    Approve {
        /// The run's number, if several wait
        run: Option<i64>,
        /// The step's path, if the run waits at several
        step: Option<String>,
    },
    /// Show the runs in the journal, or one of them step by step
    Status {
        /// A run's number
        run: Option<i64>,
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
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Everywhere")]
    pub output: Output,
    /// Where the journal is kept [default: replank in the XDG state folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Everywhere")]
    pub state_dir: Option<PathBuf>,
    /// A file with one cluster's connection, inputs and hooks; flags outrank it
    #[arg(long = "profile", global = true, value_name = "FILE", help_heading = "Everywhere")]
    pub profile_file: Option<String>,
    #[arg(skip)]
    pub profile: Profile,
    /// Log every step, not only what an operator needs
    #[arg(short = 'v', long, global = true, help_heading = "Everywhere")]
    pub verbose: bool,
    /// Log every request, without its body or its credential
    #[arg(long, global = true, help_heading = "Everywhere")]
    pub debug: bool,
    #[command(flatten)]
    pub connection: ConnectionArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Output {
    #[default]
    Human,
    Json,
}

#[derive(Args)]
pub(crate) struct InputArgs {
    /// Give the pipeline an input
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub assignments: Vec<String>,
    /// A YAML or JSON file of inputs; a secret in it can be `{ env: NAME }` or `{ file: PATH }`
    #[arg(long = "inputs", value_name = "FILE")]
    pub files: Vec<String>,
    /// A rhai file whose functions are called at the pipeline's hooks
    #[arg(long, value_name = "FILE")]
    pub hooks: Option<String>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum GraphFormat {
    #[default]
    Text,
    Mermaid,
    Dot,
}

#[derive(Args)]
pub(crate) struct RunOptions {
    #[command(flatten)]
    pub inputs: InputArgs,
    /// Start nothing new after a duration (4h), a time of day (05:30) or a timestamp
    #[arg(long, value_name = "TIME")]
    pub stop_after: Option<StopAfter>,
    /// Give up the unfinished run, after paying what it owes, and start a new one
    #[arg(long)]
    pub fresh: bool,
    /// Answer yes to every question, approvals included
    #[arg(short = 'y', long)]
    pub yes: bool,
}
