//! The flags of `rehearse`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use replank_engine::Version;
use replank_twin::samples;

use super::{InputArgs, Tuning};
use crate::rehearsal::{Depth, PlannedFault};

#[derive(Args)]
pub(crate) struct RehearseArgs {
    /// A name from `replank list`, or a file
    pub pipeline: String,
    /// A built-in sample, a snapshot, a cluster described in YAML, or a folder whose before/ and after/ hold the generator's output
    /// [default: the sample of the pipeline's name, kubeadm for the pipelines that use SSH, or else three-masters]
    #[arg(long, value_name = "SAMPLE|FILE|FOLDER")]
    pub cluster: Option<String>,
    /// Kubernetes manifests that the cluster runs from the start; may be repeated
    #[arg(long, value_name = "FILE")]
    pub load: Vec<String>,
    /// The Kubernetes version to upgrade to [default: that of the templates, or the next minor one]
    #[arg(short = 'k', long, value_name = "VERSION")]
    upgrade_version: Option<Version>,
    /// For a snapshot: the generator's output for that version, in DIR or in DIR/VERSION
    #[arg(long, value_name = "DIR")]
    template_dir: Option<String>,
    /// For a snapshot, with --api-model: the program that makes the templates [default: as for `upgrade`]
    #[arg(long, value_name = "PROGRAM")]
    generator: Option<String>,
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
    tuning: Tuning,
}

impl RehearseArgs {
    pub fn cluster(&self) -> &str {
        let namesake = samples::names().iter().copied().find(|name| *name == self.pipeline);
        let is_over_ssh = |name: &str| ["kubeadm-upgrade", "rolling-reboot"].contains(&name);
        let mut chosen =
            self.inputs.assignments.iter().filter_map(|it| it.strip_prefix("upgrade="));
        let kubeadm = is_over_ssh(&self.pipeline) || chosen.any(is_over_ssh);
        let namesake = namesake.or(kubeadm.then_some(samples::KUBEADM));
        self.cluster.as_deref().or(namesake).unwrap_or(samples::DEFAULT)
    }

    /// The inputs that flags stand for.
    pub fn flags(&self) -> BTreeMap<String, String> {
        let own = [
            ("version", self.upgrade_version.as_ref().map(Version::to_string)),
            ("template_dir", self.template_dir.clone()),
            ("generator", self.generator.clone()),
        ];
        let mut flags = self.tuning.inputs();
        flags.extend(own.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))));
        flags
    }
}
