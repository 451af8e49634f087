//! The flags of `rehearse`.

use std::path::PathBuf;

use clap::Args;

use super::{InputArgs, Tuning};
use crate::rehearsal::{Depth, PlannedFault};

#[derive(Args)]
pub(crate) struct RehearseArgs {
    /// A name from `replank list`, or a file
    pub pipeline: String,
    /// A built-in sample, or a folder whose before/ and after/ hold the generator's output
    #[arg(long, value_name = "SAMPLE|FOLDER", default_value = replank_twin::samples::DEFAULT)]
    pub cluster: String,
    /// Decides the simulated cluster's ids, and what a fault leaves open; the same seed gives the same run
    #[arg(long, default_value_t, value_name = "N")]
    pub seed: u64,
    /// Make something go wrong, as in never-joins:vm=web or crash:step=drain; may be repeated
    #[arg(long = "fault", value_name = "KIND[:KEY=VALUE,…]", conflicts_with = "sweep")]
    pub faults: Vec<PlannedFault>,
    /// A YAML file of what programs and web servers answer
    #[arg(long, value_name = "FILE")]
    pub stubs: Option<String>,
    /// Write a report: a page, or JUnit for a file that ends in .xml; may be repeated
    #[arg(long = "report", value_name = "FILE", conflicts_with = "sweep")]
    pub reports: Vec<PathBuf>,
    /// Rehearse again and again, each time with one crash or one failed request, and resume
    #[arg(long, value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "full", value_name = "DEPTH")]
    pub sweep: Option<Depth>,
    #[command(flatten)]
    pub inputs: InputArgs,
    #[command(flatten)]
    pub tuning: Tuning,
}
