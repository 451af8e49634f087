//! The flags of `upgrade`. Those that aks-engine has keep its spelling and its units.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use replank_engine::{Amount, TimeSpan, Version};

use super::RunOptions;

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
