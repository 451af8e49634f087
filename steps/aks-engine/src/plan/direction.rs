//! Which changes of version Kubernetes and etcd allow.

use replank_engine::Version;
use replank_kubernetes::versions::{Objection, allowed_lag, minors_between, objection_to_hop};

use crate::inventory::Machine;

/// Which way the version may move.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    /// Up, by at most one minor version.
    #[default]
    Up,
    /// The workers down, as far as the control-plane nodes allow.
    AgentsDown,
    /// The control-plane nodes down too, by at most one minor version.
    Down,
    /// Any way.
    Any,
}

impl Direction {
    pub fn objection(self, machines: &[Machine], target: &Version) -> Option<Objection> {
        match self {
            Self::Up => objection_to_upgrade(machines, target),
            Self::AgentsDown => objection_to_rollback(machines, target, false),
            Self::Down => objection_to_rollback(machines, target, true),
            Self::Any => None,
        }
    }
}

fn versions(machines: &[Machine]) -> impl Iterator<Item = (&Machine, &Version)> {
    machines.iter().flat_map(|machine| {
        machine.version.iter().chain(&machine.api_server).map(move |version| (machine, version))
    })
}

pub(crate) fn objection_to_upgrade(machines: &[Machine], target: &Version) -> Option<Objection> {
    versions(machines)
        .find_map(|(it, version)| objection_to_hop(&it.name, it.is_master(), version, target))
}

/// `masters_too` says whether the control-plane nodes go back as well, after the workers.
pub(crate) fn objection_to_rollback(
    machines: &[Machine],
    target: &Version,
    masters_too: bool,
) -> Option<Objection> {
    versions(machines).find_map(|(machine, version)| {
        let (name, behind) = (&machine.name, minors_between(target, version));
        if version < target {
            Some((
                format!("{name} runs {version}, which is older than {target}"),
                "use `replank upgrade`".to_owned(),
            ))
        } else if machine.is_master() && behind > if masters_too { 1 } else { allowed_lag(target) }
        {
            Some((
                format!("{name} runs {version}, which is too far ahead of {target}"),
                "choose a newer version".to_owned(),
            ))
        } else {
            None
        }
    })
}

/// etcd moves one minor at a time, and its data does not move back. No flag lifts this.
pub(crate) fn objection_to_etcd(current: &Version, next: &Version) -> Option<Objection> {
    let change = match minors_between(current, next) {
        ..0 => "is a downgrade",
        0 | 1 => return None,
        2.. => "skips a minor version",
    };
    let help = format!(
        "generate the templates with an `etcdVersion` of {current}, or at most one minor version newer"
    );
    Some((format!("the templates take etcd from {current} to {next}, which {change}"), help))
}
