//! Well-known storage drivers, which a cluster's objects may name whatever it runs on.

use serde_json::Value;

use crate::json::Lookup;

pub(crate) const AZURE_DISK: &str = "disk.csi.azure.com";
const AZURE_FILE: &str = "file.csi.azure.com";

/// Whether it attaches nothing, even where no CSIDriver says so.
pub(crate) fn serves_files(driver: &str) -> bool {
    [AZURE_FILE, "blob.csi.azure.com", "nfs.csi.k8s.io", "smb.csi.k8s.io"].contains(&driver)
}

/// The driver that serves a storage class's provisioner, which may be an in-tree one.
pub(crate) fn csi_driver_of(provisioner: &str) -> &str {
    match provisioner {
        "kubernetes.io/azure-disk" => AZURE_DISK,
        "kubernetes.io/azure-file" => AZURE_FILE,
        other => other,
    }
}

/// The driver and the handle of a PersistentVolume whose `spec` names a disk in the in-tree way.
pub(crate) fn in_tree_disk(spec: &Value) -> Option<(&'static str, &str)> {
    let disk = &spec["azureDisk"];
    disk.is_object().then(|| (AZURE_DISK, disk["diskURI"].text()))
}
