//! Data that exists only on one node's own disk.

use std::fmt;
use std::path::Path;

use k8s_openapi::api::core::v1::{
    HostPathVolumeSource, Node, PersistentVolume, PersistentVolumeClaim, Pod, Volume,
};
use kube::ResourceExt;
use replank_engine::Waivers;
use serde::{Deserialize, Serialize};

use super::{Objects, WorkloadId, affinity, eviction, namespace_of, volumes_of};

pub(crate) const CHECK: &str = "local_data";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
/// What a new machine has too, or what no reboot survives.
const SYSTEM_FOLDERS: [&str; 20] = [
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/opt/cni",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/lib",
    "/usr/share/ca-certificates",
    "/usr/src",
    "/var/lib/containerd",
    "/var/lib/kubelet",
    "/var/lib/waagent",
    "/var/log",
    "/var/run",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LocalData {
    /// Whose it is. For a volume that no pod uses, that is its claim.
    pub workload: WorkloadId,
    pub place: Place,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    /// It is lost with its pod.
    EmptyDir(String),
    /// It is lost with the machine, as is a volume.
    HostPath(String),
    Volume {
        name: String,
        claim: String,
    },
}

impl LocalData {
    pub fn is_lost_by_eviction(&self) -> bool {
        matches!(self.place, Place::EmptyDir(_))
    }

    /// A volume is also waived by its claim's name.
    pub fn is_waived(&self, waivers: &Waivers) -> bool {
        waivers.covers(CHECK, &self.workload.object())
            || matches!(&self.place, Place::Volume { claim, .. }
                if waivers.covers(CHECK, &format!("{}/{claim}", self.workload.namespace)))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EmptyDir(name) => write!(f, "the emptyDir `{name}`"),
            Self::HostPath(path) => write!(f, "the node's folder {path}"),
            Self::Volume { name, .. } => write!(f, "the local volume {name}"),
        }
    }
}

/// What a pod that is to be evicted keeps on its node, apart from the volumes of [`on_node`].
///
/// `delete_emptydir_data` decides only when it is given. Then no `emptyDir` counts, or every one does.
pub(crate) fn of_pod(
    pod: &Pod,
    objects: &Objects,
    delete_emptydir_data: Option<bool>,
) -> Vec<LocalData> {
    if eviction::is_finished(pod) || eviction::belongs_to_node(pod) {
        return Vec::new();
    }
    let workload = WorkloadId::of(pod);
    // A Deployment's rollouts discard it anyway, and a pod with a claim keeps what matters there.
    let is_scratch =
        workload.is_deployment() || volumes_of(pod).any(|it| it.persistent_volume_claim.is_some());
    let place = |volume: &Volume| {
        if let Some(empty_dir) = &volume.empty_dir {
            let is_on_disk = empty_dir.medium.as_deref().is_none_or(str::is_empty);
            let is_data = is_on_disk && !is_scratch && !may_be_lost(pod, volume);
            return (delete_emptydir_data.map_or(is_data, |consent| !consent))
                .then(|| Place::EmptyDir(volume.name.clone()));
        }
        let claimed =
            volume.persistent_volume_claim.as_ref().and_then(|_| objects.claim_of(pod, volume));
        // A hostPath volume without an affinity is wherever its pod is.
        let unplaced = claimed
            .and_then(|claim| objects.volume_of(claim)?.spec.as_ref())
            .filter(|it| it.node_affinity.is_none());
        let source = volume.host_path.as_ref().or(unplaced.and_then(|it| it.host_path.as_ref()))?;
        (is_data_folder(source) && is_written(pod, volume) && !may_be_lost(pod, volume))
            .then(|| Place::HostPath(source.path.clone()))
    };
    volumes_of(pod)
        .filter_map(place)
        .map(|place| LocalData { workload: workload.clone(), place })
        .collect()
}

/// The claimed PersistentVolumes that are on this node's own disks, whether or not a pod uses them.
pub(crate) fn on_node(node: &Node, objects: &Objects) -> Vec<LocalData> {
    objects
        .volumes
        .iter()
        .filter(|it| is_on(it, node))
        .filter_map(|it| of_volume(it, objects))
        .collect()
}

/// What is lost with a volume, if it is claimed.
pub(crate) fn of_volume(volume: &PersistentVolume, objects: &Objects) -> Option<LocalData> {
    let claim = volume.spec.as_ref()?.claim_ref.as_ref().filter(|_| !is_being_deleted(volume))?;
    let (namespace, claim) = (claim.namespace.as_deref()?, claim.name.as_deref()?);
    let mut users = objects.pods.in_namespace(namespace).filter_map(|pod| {
        let is_it =
            |it: &PersistentVolumeClaim| it.name_any() == claim && namespace_of(it) == namespace;
        Some((pod, volumes_of(pod).find(|it| objects.claim_of(pod, it).is_some_and(is_it))?))
    });
    let workload = match users.next() {
        Some((pod, used)) if used.ephemeral.is_some() || may_be_lost(pod, used) => return None,
        Some((pod, _)) => WorkloadId::of(pod),
        None => WorkloadId::new(namespace, "PersistentVolumeClaim", claim),
    };
    Some(LocalData {
        workload,
        place: Place::Volume { name: volume.name_any(), claim: claim.to_owned() },
    })
}

/// A CSI driver for local disks shows itself only by tying each volume to one node.
pub(crate) fn is_on(volume: &PersistentVolume, node: &Node) -> bool {
    let Some(spec) = &volume.spec else { return false };
    spec.node_affinity.as_ref().and_then(|it| it.required.as_ref()).is_some_and(|selector| {
        match spec.local.is_some() || spec.host_path.is_some() {
            true => affinity::picks(selector, node),
            false => affinity::is_tied_to(selector, node),
        }
    })
}

fn is_being_deleted(volume: &PersistentVolume) -> bool {
    let policy = volume.spec.as_ref().and_then(|it| it.persistent_volume_reclaim_policy.as_deref());
    let phase = volume.status.as_ref().and_then(|it| it.phase.as_deref());
    policy == Some("Delete") && matches!(phase, Some("Released" | "Failed"))
}

fn may_be_lost(pod: &Pod, volume: &Volume) -> bool {
    let listed = pod.annotations().get(SAFE_VOLUMES).into_iter().flat_map(|names| names.split(','));
    eviction::is_safe_to_evict(pod) || listed.map(str::trim).any(|name| name == volume.name)
}

fn is_data_folder(source: &HostPathVolumeSource) -> bool {
    let path = Path::new(&source.path);
    matches!(source.type_.as_deref(), None | Some("" | "Directory" | "DirectoryOrCreate"))
        && path.parent().is_some()
        && path.extension().is_none_or(|it| it != "sock")
        && !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

fn is_written(pod: &Pod, volume: &Volume) -> bool {
    let containers = pod
        .spec
        .iter()
        .flat_map(|it| it.containers.iter().chain(it.init_containers.iter().flatten()));
    let mut mounts = containers.flat_map(|container| container.volume_mounts.iter().flatten());
    mounts.any(|mount| mount.name == volume.name && mount.read_only != Some(true))
}
