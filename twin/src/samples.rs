//! Made-up clusters, each with what an upgrade of it needs.

use crate::azure::samples::{CALICO, CALICO_VERSIONS, THREE_MASTERS, sample_named};
pub use crate::azure::{Layout, PoolLayout};
use crate::description::is_version;
use crate::{Description, GeneratorOutput, Installer, PackageManager, PlainMachine};

/// The sample to use when none is named.
pub const DEFAULT: &str = THREE_MASTERS;
/// The sample that kubeadm runs: `control-plane-0` to `-2`, and `worker-0` to `-2`.
pub const KUBEADM: &str = "kubeadm";
/// The sample with [`Installer::Image`], on which to try a kind of cluster of one's own:
/// `control-plane-0` to `-2`, `worker-0` and `worker-1`.
pub const IMAGE: &str = "image";

const VERSIONS: [&str; 2] = ["1.33.4", "1.34.3"];

/// A cluster, and the upgrade that is in store for it.
#[derive(Debug, Clone)]
pub struct Sample {
    /// The cluster as it runs.
    pub description: Description,
    /// The version of Kubernetes to upgrade to.
    pub target_version: String,
    /// aks-engine's files, unless the machines are plain ones.
    pub templates: Option<SampleTemplates>,
}

/// The generator's output before and after an upgrade.
#[derive(Debug, Clone)]
pub struct SampleTemplates {
    /// The files that the cluster was deployed from.
    pub before: GeneratorOutput,
    /// The same cluster's files at the target version.
    pub after: GeneratorOutput,
}

/// The samples that replank's own pipelines can upgrade.
pub fn names() -> &'static [&'static str] {
    &[
        DEFAULT,
        "one-master",
        "minimal",
        "five-masters",
        "scale-set",
        "zones",
        "windows",
        "unmanaged-disks",
        "system-identity",
        "data-disks",
        KUBEADM,
        CALICO,
    ]
}

/// The sample of that name, or of a size such as `2x30`: up to ten pools of up to a hundred workers.
pub fn get(name: &str) -> Option<Sample> {
    let [before, after] = if name == CALICO { CALICO_VERSIONS } else { VERSIONS };
    get_at(name, before, after)
}

/// The sample of that name, going from one Kubernetes version to another, such as `1.13.11`.
///
/// None if the name is unknown or a version is not three numbers.
pub fn get_at(name: &str, before: &str, after: &str) -> Option<Sample> {
    let versions = (is_version(before) && is_version(after)).then_some([before, after])?;
    match name {
        KUBEADM => Some(on_plain_machines(Installer::Kubeadm(PackageManager::Apt), 3, versions)),
        IMAGE => Some(on_plain_machines(Installer::Image, 2, versions)),
        other => sample_named(other, versions),
    }
}

fn on_plain_machines(installer: Installer, workers: usize, [before, after]: [&str; 2]) -> Sample {
    let control_plane =
        (0..3).map(|it| PlainMachine::control_plane(&format!("control-plane-{it}"), before));
    let workers =
        (0..workers).map(|it| PlainMachine::worker(&format!("worker-{it}"), "worker", before));
    let description = Description::of_machines(control_plane.chain(workers).collect(), installer);
    Sample {
        description: description.with_usual_workloads(),
        target_version: after.to_owned(),
        templates: None,
    }
}
