//! The flags of `rehearse`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use replank_engine::{TimeSpan, Version};

use super::{InputArgs, WindowArgs};
use crate::machine::StopAfter;
use crate::rehearsal::{Depth, PlannedFault, PlannedRelease};

const YEARS: std::ops::Range<i16> = 2000..2200;
/// Each hour of it costs a run.
const LONGEST_WAIT: TimeSpan = TimeSpan::minutes(62 * 24 * 60);

#[derive(Args)]
pub(crate) struct RehearseArgs {
    /// A name from `replank list`, or a file
    pub pipeline: String,
    /// A built-in sample, a snapshot, a cluster described in YAML, or a folder whose before/ and after/ hold the generator's output
    /// [default: the sample that has what the pipeline needs, or else three-masters]
    #[arg(long, value_name = "SAMPLE|FILE|FOLDER")]
    pub cluster: Option<String>,
    /// A pipeline to run first on the same cluster, or none [default: upgrade for rollback, and etcd-backup for etcd-restore]
    #[arg(long, value_name = "PIPELINE")]
    pub after: Option<String>,
    /// Kubernetes manifests that the cluster runs from the start; may be repeated
    #[arg(long, value_name = "FILE")]
    pub load: Vec<String>,
    /// A Helm release that the cluster has from the start, as in shop/widget:chart=./charts,version=1.2.0,values=my.yaml; may be repeated
    #[arg(long = "release", value_name = "[NAMESPACE/]NAME:KEY=VALUE,…")]
    pub releases: Vec<PlannedRelease>,
    /// The Kubernetes version to upgrade to, or for rollback an older one to go back to [default: that of the templates, or the next minor one]
    #[arg(short = 'k', long, value_name = "VERSION")]
    upgrade_version: Option<Version>,
    /// Rehearse `upgrade --through-minors`, which takes --via too
    #[arg(long)]
    pub through_minors: bool,
    /// For a snapshot: the generator's output for that version, in DIR or in DIR/VERSION
    #[arg(long, value_name = "DIR")]
    template_dir: Option<String>,
    /// For a snapshot, with --api-model: the program that makes the templates [default: as for `upgrade`]
    #[arg(long, value_name = "PROGRAM")]
    generator: Option<String>,
    /// Decides the simulated cluster's ids, and what a fault leaves open; the same seed gives the same run
    #[arg(long, default_value_t, value_name = "N")]
    pub seed: u64,
    /// Start the simulated clock at this time, such as 2027-01-09T22:00:00Z or 2027-01-09T23:00+01:00
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    pub at: Option<Zoned>,
    /// Start nothing new after a duration (4h), a time of day in the zone of --at (05:30) or a timestamp, and go on the next day
    #[arg(long, value_name = "TIME")]
    pub stop_after: Option<StopAfter>,
    #[command(flatten)]
    pub window: WindowArgs,
    /// For how long a suspended run is tried again; 0s leaves it suspended [default: 8 days, or 12h before any machine has changed]
    #[arg(long, value_name = "DURATION", value_parser = longest_wait)]
    pub resume_within: Option<TimeSpan>,
    /// Make something go wrong, as in never-joins:vm=web or crash:step=drain; may be repeated
    #[arg(long = "fault", value_name = "KIND[:KEY=VALUE,…]")]
    pub faults: Vec<PlannedFault>,
    /// A YAML file of what programs and web servers answer
    #[arg(long, value_name = "FILE")]
    pub stubs: Option<String>,
    /// A YAML file of what hooks see as `ctx.args`, laid over a profile's
    #[arg(long, value_name = "FILE")]
    pub hook_args: Option<String>,
    /// Make up each required secret that is not given, and each that the profile would read
    #[arg(long)]
    pub stand_in_secrets: bool,
    /// Write a report: a page, or JUnit for a file that ends in .xml; may be repeated
    #[arg(long = "report", value_name = "FILE", conflicts_with = "sweep")]
    pub reports: Vec<PathBuf>,
    /// Rehearse again and again, each time with one crash or one failed request, and resume
    #[arg(long, value_enum, num_args = 0..=1, require_equals = true, default_missing_value = "full", value_name = "DEPTH")]
    pub sweep: Option<Depth>,
    #[command(flatten)]
    pub inputs: InputArgs,
    /// The text of a snapshot that has just been taken, in place of the file that `cluster` would name.
    #[arg(skip)]
    pub snapshot: Option<String>,
}

impl RehearseArgs {
    /// The inputs that its own options give.
    pub const INPUTS: [&str; 3] = ["version", "template_dir", "generator"];

    /// The inputs that flags stand for.
    pub fn flags(&self) -> BTreeMap<String, String> {
        let version = self.upgrade_version.as_ref().map(Version::to_string);
        let own = Self::INPUTS.into_iter().zip([
            version,
            self.template_dir.clone(),
            self.generator.clone(),
        ]);
        own.filter_map(|(name, text)| Some((name.to_owned(), text?))).collect()
    }
}

pub(super) fn start_time(text: &str) -> Result<Zoned, String> {
    let example = "such as 2027-01-09T22:00:00Z or 2027-01-09T23:00+01:00";
    let pieces =
        Pieces::parse(text).map_err(|_| format!("give a date, a time and a zone, {example}"))?;
    let time = match (pieces.time_zone_annotation(), pieces.to_numeric_offset()) {
        (Some(_), _) => text.parse(),
        (None, Some(offset)) => {
            text.parse().map(|it: Timestamp| it.to_zoned(TimeZone::fixed(offset)))
        }
        (None, None) => return Err(format!("it has no zone; give a time {example}")),
    };
    match time.map_err(|error| error.to_string())? {
        time if YEARS.contains(&time.year()) => Ok(time),
        _ => Err(format!("give a time in the years {} to {}", YEARS.start, YEARS.end - 1)),
    }
}

fn longest_wait(text: &str) -> Result<TimeSpan, String> {
    Some(text.parse()?)
        .filter(|it| *it <= LONGEST_WAIT)
        .ok_or_else(|| "give at most 62 days".to_owned())
}
