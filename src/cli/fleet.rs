//! The commands of `fleet`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use jiff::Zoned;

use super::rehearse::start_time;
use super::{Answers, WindowArgs};
use crate::rehearsal::{Depth, PlannedFault};

#[derive(Subcommand)]
pub(crate) enum FleetCommand {
    /// Show each cluster's kind, versions, end of support, run and blockers
    Status(FleetArgs),
    /// Check every cluster and show its plan, changing nothing
    Plan(FleetArgs),
    /// Rehearse the whole fleet on simulated copies of its clusters
    Rehearse(FleetRehearseArgs),
    /// Check every cluster, and then run the pipeline stage by stage, or resume that
    Run(FleetRunArgs),
    /// Run one cluster's pipeline in the pod of its Job
    #[command(hide = true)]
    Job {
        /// The folder under which the pod's volumes are mounted
        root: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct FleetArgs {
    /// The fleet's file; docs/fleets.md has its format
    pub file: String,
    /// Leave these clusters out; * matches anything
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub except: Vec<String>,
}

#[derive(Args)]
pub(crate) struct FleetRunArgs {
    #[command(flatten)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    pub window: WindowArgs,
    #[command(flatten)]
    pub answers: Answers,
    /// Write a report as it ends: a page, or JUnit for a file that ends in .xml; may be repeated
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct FleetRehearseArgs {
    #[command(flatten)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    pub window: WindowArgs,
    /// Start the simulated clock at this time, such as 2027-01-09T22:00:00Z
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    pub at: Option<Zoned>,
    /// Decides the simulated clusters' ids; the same seed gives the same run
    #[arg(long, default_value_t, value_name = "N")]
    pub seed: u64,
    /// A YAML file of what programs and web servers answer, for every cluster and gate
    #[arg(long, value_name = "FILE")]
    pub stubs: Option<String>,
    /// Make up each secret that the profiles would read
    #[arg(long)]
    pub stand_in_secrets: bool,
    /// Kill the fleet or fail a request, as in crash:step=drain; may be repeated
    #[arg(long = "fault", value_name = "KIND[:KEY=VALUE,…]", conflicts_with = "sweep")]
    pub faults: Vec<PlannedFault>,
    /// Rehearse again and again, each time with one crash or one failed request, and resume
    #[arg(long, value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "full", value_name = "DEPTH")]
    pub sweep: Option<Depth>,
    /// Write a report: a page, or JUnit for a file that ends in .xml; may be repeated
    #[arg(long = "report", value_name = "FILE", conflicts_with = "sweep")]
    pub reports: Vec<PathBuf>,
}
