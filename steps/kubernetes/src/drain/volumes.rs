//! Which volumes have yet to detach from a drained node.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Node, PersistentVolumeSpec, Pod};
use kube::ResourceExt;

use crate::workloads::eviction::is_finished;
use crate::workloads::{Objects, volumes_of};

/// How many are attached that none of the `staying` pods uses, nor one that has come back since.
pub(crate) fn still_attached(node: &Node, staying: &[Pod], objects: &Objects) -> usize {
    let (mut names, mut handles, mut unknown) = (BTreeSet::new(), Vec::new(), 0);
    let mut has_inline_disk = false;
    let come_back = objects
        .pods
        .on(&node.name_any())
        .filter(|pod| objects.comes_back(pod) && pod.metadata.deletion_timestamp.is_none());
    for pod in staying.iter().chain(come_back).filter(|pod| !is_finished(pod)) {
        for volume in volumes_of(pod) {
            has_inline_disk |= volume.azure_disk.is_some();
            handles.extend(volume.azure_disk.iter().map(|disk| disk.disk_uri.to_lowercase()));
            let used = objects.claim_of(pod, volume).and_then(|claim| objects.volume_of(claim));
            let Some(spec) =
                used.filter(|it| names.insert(it.name_any())).and_then(|it| it.spec.as_ref())
            else {
                continue;
            };
            handles.extend(handle(spec).map(|it| it.to_lowercase()));
            unknown += usize::from(attaches_under_another_name(spec));
        }
    }
    let reported = node.status.iter().flat_map(|status| status.volumes_attached.iter().flatten());
    let reported =
        reported.filter(|it| !handles.iter().any(|handle| is_named_by(&it.name, handle)));
    // The Node stops listing a volume when its detaching begins. Its attachment stays until that is done.
    let attachments = objects.attachments.iter().map(|it| &it.data["spec"]).filter(|spec| {
        spec["nodeName"].as_str() == node.metadata.name.as_deref()
            && spec["source"]["persistentVolumeName"]
                .as_str()
                .map_or(!has_inline_disk, |it| !names.contains(it))
    });
    attachments.count().max(reported.count().saturating_sub(unknown))
}

/// A Node lists `kubernetes.io/csi/DRIVER^HANDLE`, or `kubernetes.io/azure-disk/URI`.
fn is_named_by(attached: &str, handle: &str) -> bool {
    attached.to_lowercase().strip_suffix(handle).is_some_and(|rest| rest.ends_with(['^', '/']))
}

fn handle(spec: &PersistentVolumeSpec) -> Option<&String> {
    spec.csi
        .as_ref()
        .map(|it| &it.volume_handle)
        .or(spec.azure_disk.as_ref().map(|it| &it.disk_uri))
}

fn attaches_under_another_name(spec: &PersistentVolumeSpec) -> bool {
    spec.iscsi.is_some()
        || spec.fc.is_some()
        || spec.rbd.is_some()
        || spec.cinder.is_some()
        || spec.vsphere_volume.is_some()
        || spec.gce_persistent_disk.is_some()
        || spec.aws_elastic_block_store.is_some()
}
