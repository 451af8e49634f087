//! The mirror pods of a control-plane node's static pods.

use serde_json::{Value, json};

use crate::cluster::{CONTROL_PLANE, Cluster, Key, Kind, manifests};
use crate::json::Lookup;

impl Cluster {
    /// etcd has one only where it has a manifest. Elsewhere it is a service of the host.
    pub(super) fn publish_mirror_pods(&mut self, name: &str) {
        for component in CONTROL_PLANE.into_iter().chain(["etcd"]) {
            let Some((machine, boot)) = self.machines.get(name).zip(self.kubelet_of(name)) else {
                return;
            };
            let manifest = machine.static_pods.get(component);
            if component == "etcd" && manifest.is_none() {
                return;
            }
            let Some(version) = &boot.api_server_version else { return };
            let Some(node) = self.store.get(Kind::Node, &Key::global(name)) else { return };
            let key = Key::new("kube-system", &format!("{component}-{name}"));
            if self.store.get(Kind::Pod, &key).is_none() {
                let mut pod = manifests::mirror_pod(component, node, version, &boot.boot_id);
                let flags = &self.settings.api_server_flags;
                if self.bootstrapping && component == "kube-apiserver" && !flags.is_empty() {
                    pod["spec"]["containers"][0]["args"] = json!(flags);
                }
                manifest.into_iter().for_each(|manifest| mirror(&mut pod, component, manifest));
                self.create(Kind::Pod, pod);
            }
        }
    }
}

/// Makes the pod show what its manifest says.
fn mirror(pod: &mut Value, component: &str, manifest: &Value) {
    for (name, note) in manifest["metadata"]["annotations"].members() {
        pod.put(&["metadata", "annotations", name], note.clone());
    }
    pod.put(&["spec", "volumes"], manifest["spec"]["volumes"].clone());
    let image = (component == "etcd").then_some("image");
    for key in ["command", "volumeMounts"].into_iter().chain(image) {
        pod["spec"]["containers"][0].put(&[key], manifest["spec"]["containers"][0][key].clone());
    }
}
