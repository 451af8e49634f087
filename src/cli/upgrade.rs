//! The flags of `upgrade`. Those that aks-engine has keep its spelling and its units.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use replank_engine::{Amount, TimeSpan, Version};

use super::RunOptions;
use crate::machine::StopAfter;

#[derive(Args)]
#[command(mut_arg("stop_after", |arg| arg.value_parser(one_deadline)))]
pub(crate) struct UpgradeArgs {
    /// The Kubernetes version to upgrade to (required)
    #[arg(short = 'k', long, value_name = "VERSION")]
    pub upgrade_version: Option<Version>,
    /// Go through each minor version on the way, as one run each
    #[arg(long)]
    pub through_minors: bool,
    /// Run the checks and show the plan, changing nothing
    #[arg(long, conflicts_with = "fresh")]
    pub dry_run: bool,
    /// The program that makes the templates [default: aks-engine-azurestack or aks-engine, on the PATH]
    #[arg(long, value_name = "PROGRAM")]
    generator: Option<PathBuf>,
    /// Its output, ready-made: in DIR, or in DIR/VERSION
    #[arg(long, value_name = "DIR")]
    template_dir: Option<PathBuf>,
    /// Move Windows nodes to the generator's own image [default: true]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", value_parser = boolean)]
    upgrade_windows_vhd: Option<bool>,
    #[command(flatten)]
    pub tuning: Tuning,
    #[command(flatten)]
    pub options: RunOptions,
}

impl UpgradeArgs {
    /// The inputs of the `upgrade` pipeline that flags stand for.
    pub fn inputs(&self) -> BTreeMap<String, String> {
        let path = |path: &Option<PathBuf>| text(path.as_deref().map(Path::display));
        let mut inputs = self.tuning.inputs();
        inputs.extend(given([
            ("version", text(self.upgrade_version.as_ref())),
            ("generator", path(&self.generator)),
            ("template_dir", path(&self.template_dir)),
            ("upgrade_windows_vhd", text(self.upgrade_windows_vhd)),
        ]));
        inputs
    }
}

/// For `run` and `plan`, whose pipeline may have inputs of the same names as `upgrade`.
#[derive(Args)]
#[command(next_help_heading = "Inputs, for a pipeline that has them")]
pub(crate) struct Shorthands {
    /// The Kubernetes version to upgrade to
    #[arg(short = 'k', long, value_name = "VERSION")]
    upgrade_version: Option<Version>,
    #[command(flatten)]
    tuning: Tuning,
}

impl Shorthands {
    pub fn inputs(&self) -> BTreeMap<String, String> {
        let mut inputs = self.tuning.inputs();
        inputs.extend(given([("version", text(self.upgrade_version.as_ref()))]));
        inputs
    }
}

/// The runs of `--through-minors` share one night, so its end is fixed at the start.
#[expect(clippy::disallowed_methods, reason = "the flag is about the real clock")]
fn one_deadline(text: &str) -> Result<StopAfter, &'static str> {
    let stop: StopAfter = text.parse()?;
    Ok(jiff::Timestamp::now().checked_add(stop.remaining()).map_or(stop, StopAfter::Instant))
}

/// Each stands for an input of the `upgrade` pipeline, which has the defaults.
#[derive(Args)]
pub(crate) struct Tuning {
    /// Leave the agents as they are
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", value_parser = boolean)]
    control_plane_only: Option<bool>,
    /// Replace only these pools, of which the masters are `master`
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    pools: Vec<String>,
    /// Waive a check by the name in its findings, or for one object, as in local_data:shop/cache
    #[arg(long, value_name = "CHECK[:OBJECT]", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    skip_check: Vec<String>,
    /// Your own addon migrations: a migration's folder, or a folder of them
    #[arg(long, value_name = "DIR")]
    migrations: Option<PathBuf>,
    /// Leave an addon as it is, such as calico
    #[arg(long, value_name = "ADDON", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    skip_migration: Vec<String>,
    /// Do not lead each pool with one node alone
    #[arg(long)]
    no_canary: bool,
    /// Allow any version, and replace every VM; it lifts no guard
    #[arg(short = 'f', long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", value_parser = boolean)]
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
    /// How long each drain may take [default: 20; 60 on Azure Stack Hub]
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

/// What Go's flags take after `=`.
fn boolean(text: &str) -> Result<bool, &'static str> {
    match &*text.to_lowercase() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("give true or false"),
    }
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn list(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| serde_json::json!(names).to_string())
}

fn given<const N: usize>(inputs: [(&str, Option<String>); N]) -> BTreeMap<String, String> {
    inputs.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

impl Tuning {
    pub fn inputs(&self) -> BTreeMap<String, String> {
        given([
            ("control_plane_only", text(self.control_plane_only)),
            ("pools", list(&self.pools)),
            ("skip_checks", list(&self.skip_check)),
            ("migrations", text(self.migrations.as_deref().map(Path::display))),
            ("skip_migrations", list(&self.skip_migration)),
            ("canary", text(self.no_canary.then_some(false))),
            ("force", text(self.force)),
            ("max_surge", text(self.max_surge)),
            ("max_unavailable", text(self.max_unavailable)),
            ("settle", text(self.settle)),
            ("vm_timeout", text(self.vm_timeout.and_then(|minutes| minutes.0))),
            ("drain_timeout", text(self.cordon_drain_timeout.and_then(|minutes| minutes.0))),
            ("etcd_snapshot", text(self.no_etcd_snapshot.then_some(false))),
        ])
    }
}
