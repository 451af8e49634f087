//! The command line. The flags that aks-engine's `upgrade` has keep its spelling and its units.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use replank_engine::{Amount, TimeSpan, Version};

use crate::machine::StopAfter;
use crate::rehearsal::Depth;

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
    Run {
        /// A name from `replank list`, or a file
        pipeline: String,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Run a pipeline on a simulated cluster, touching nothing real
    Rehearse(RehearseArgs),
    /// Check workflows, running nothing
    Check {
        /// Files, or names from `replank list`
        #[arg(required = true, value_name = "FILE")]
        pipelines: Vec<String>,
    },
    /// List the named pipelines
    List,
    /// Show the runs in the journal, or one of them step by step
    Status {
        /// A run's number
        run: Option<i64>,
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
#[command(next_help_heading = "Connection")]
pub(crate) struct ConnectionArgs {
    /// The apimodel.json that aks-engine wrote for the cluster
    #[arg(short = 'm', long, global = true, value_name = "FILE")]
    pub api_model: Option<PathBuf>,
    /// The cluster's kubeconfig; no other is ever read
    #[arg(short = 'b', long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The cluster's subscription
    #[arg(short = 's', long, global = true, value_name = "UUID")]
    pub subscription_id: Option<String>,
    /// The cluster's resource group
    #[arg(short = 'g', long, global = true, value_name = "NAME")]
    pub resource_group: Option<String>,
    /// The cluster's region, which must be the apimodel's
    #[arg(short = 'l', long, global = true, value_name = "NAME")]
    pub location: Option<String>,
    /// AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud or AzureStackCloud [default: by the apimodel]
    #[arg(long, global = true, value_name = "NAME")]
    pub azure_env: Option<String>,
    /// Who issues tokens [default: by the apimodel]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    pub identity_system: Option<IdentityArg>,
    /// How to sign in
    #[arg(long, global = true, value_parser = ["client_secret"], value_name = "METHOD")]
    pub auth_method: Option<String>,
    /// The service principal to sign in as
    #[arg(long, global = true, value_name = "UUID")]
    pub client_id: Option<String>,
    /// Its secret
    #[arg(
        long,
        global = true,
        env = "REPLANK_CLIENT_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "SECRET"
    )]
    pub client_secret: Option<String>,
    /// PEM certificates to trust for Azure, besides the system's and SSL_CERT_FILE
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// The language of Azure's messages
    #[arg(long, global = true, default_value = "en-us", value_name = "TAG")]
    pub language: String,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(crate) enum IdentityArg {
    AzureAd,
    Adfs,
}

#[derive(Args)]
pub(crate) struct InputArgs {
    /// Give the pipeline an input
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub assignments: Vec<String>,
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
}

#[derive(Args)]
pub(crate) struct UpgradeArgs {
    /// The Kubernetes version to upgrade to
    #[arg(short = 'k', long, value_name = "VERSION")]
    pub upgrade_version: Version,
    /// The generator's output for that version
    #[arg(long, value_name = "DIR")]
    pub template_dir: PathBuf,
    #[command(flatten)]
    pub tuning: Tuning,
    #[command(flatten)]
    pub options: RunOptions,
}

/// Each stands for an input of the `upgrade` pipeline, which has the defaults.
#[derive(Args)]
pub(crate) struct Tuning {
    /// Leave the agents as they are
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    control_plane_only: Option<bool>,
    /// Allow any version, and replace every VM; it lifts no guard
    #[arg(short = 'f', long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    force: Option<bool>,
    /// Extra VMs for each pool, as 2 or 33%; 0 rebuilds agents in place [default: 33%]
    #[arg(long, value_name = "AMOUNT")]
    max_surge: Option<Amount>,
    /// Without surge, agents of a pool that may be down at once [default: 1]
    #[arg(long, value_name = "AMOUNT")]
    max_unavailable: Option<Amount>,
    /// Every fixed pause [default: 30s]
    #[arg(long, value_name = "DURATION")]
    settle: Option<TimeSpan>,
    /// How long a new VM may take to be healthy [default: 20]
    #[arg(long, value_name = "MINUTES", allow_negative_numbers = true, value_parser = minutes)]
    vm_timeout: Option<Minutes>,
    /// How long each drain may take [default: 20]
    #[arg(long, value_name = "MINUTES", allow_negative_numbers = true, value_parser = minutes)]
    cordon_drain_timeout: Option<Minutes>,
    /// Take no snapshots of the etcd disks, for a site that is short of disk quota
    #[arg(long)]
    no_etcd_snapshot: bool,
}

/// `None` is aks-engine's -1: the default.
#[derive(Clone, Copy)]
struct Minutes(Option<TimeSpan>);

fn minutes(text: &str) -> Result<Minutes, String> {
    match (text, text.parse::<u64>()) {
        ("-1", _) => Ok(Minutes(None)),
        (_, Ok(minutes @ 1..)) => Ok(Minutes(Some(TimeSpan::minutes(minutes)))),
        _ => Err("give a whole number of minutes, or -1 for the default".to_owned()),
    }
}

impl Tuning {
    pub fn inputs(&self) -> BTreeMap<String, String> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let inputs = [
            ("control_plane_only", text(self.control_plane_only)),
            ("force", text(self.force)),
            ("max_surge", text(self.max_surge)),
            ("max_unavailable", text(self.max_unavailable)),
            ("settle", text(self.settle)),
            ("vm_timeout", text(self.vm_timeout.and_then(|minutes| minutes.0))),
            ("drain_timeout", text(self.cordon_drain_timeout.and_then(|minutes| minutes.0))),
            ("etcd_snapshot", text(self.no_etcd_snapshot.then_some(false))),
        ];
        inputs.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

#[derive(Args)]
pub(crate) struct RehearseArgs {
    /// A name from `replank list`, or a file
    pub pipeline: String,
    /// A built-in sample, or a folder whose before/ and after/ hold the generator's output
    #[arg(long, value_name = "SAMPLE|FOLDER", default_value = replank_twin::samples::DEFAULT)]
    pub cluster: String,
    /// Decides the simulated cluster's ids; the same seed gives the same run
    #[arg(long, default_value_t, value_name = "N")]
    pub seed: u64,
    /// Rehearse again and again, each time with one crash or one failed request, and resume
    #[arg(long, value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "full", value_name = "DEPTH")]
    pub sweep: Option<Depth>,
    #[command(flatten)]
    pub inputs: InputArgs,
    #[command(flatten)]
    pub tuning: Tuning,
}
