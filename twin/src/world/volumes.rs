//! Attaching a pod's persistent volumes to its node, and detaching them a while after it goes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pods::node_of;
use super::{Key, Kind, World};
use crate::json::Lookup;

const DRIVER: &str = "disk.csi.azure.com";

impl World {
    pub(super) fn attach_volumes(&mut self) {
        let mut wanted = BTreeMap::new();
        for (key, pod) in self.store.all(Kind::Pod) {
            let volumes = pod["spec"]["volumes"].items().iter();
            for claim in volumes.filter_map(|it| it["persistentVolumeClaim"]["claimName"].filled())
            {
                let (volume, node) = (format!("pv-{}-{claim}", key.namespace), node_of(pod));
                if !node.is_empty() {
                    let name = format!("csi-{volume}-{node}");
                    wanted.insert(Key::global(&name), (volume, node.to_owned()));
                }
            }
        }
        for key in self.store.keys(Kind::VolumeAttachment) {
            if wanted.remove(&key).is_some() {
                self.timers.unused.remove(&key);
                continue;
            }
            let since = *self.timers.unused.entry(key.clone()).or_insert(self.clock.now);
            if self.clock.passed(since, self.description.delays.volume_detach) {
                self.remove(Kind::VolumeAttachment, &key);
            }
        }
        for (key, (volume, node)) in wanted {
            let attachment = json!({
                "metadata": { "name": key.name },
                "spec": {
                    "attacher": DRIVER,
                    "nodeName": node,
                    "source": { "persistentVolumeName": volume },
                },
                "status": { "attached": true },
            });
            self.create(Kind::VolumeAttachment, attachment);
        }
        for node in self.store.keys(Kind::Node) {
            let attached = self.volumes_on(&node.name);
            self.store.set(Kind::Node, &node, &["status", "volumesAttached"], attached);
        }
    }

    fn volumes_on(&self, node: &str) -> Value {
        let specs =
            self.store.all(Kind::VolumeAttachment).map(|(_, attachment)| &attachment["spec"]);
        let entry = |spec: &Value| {
            let volume = spec["source"]["persistentVolumeName"].text();
            json!({ "name": format!("kubernetes.io/csi/{DRIVER}^{volume}"), "devicePath": "" })
        };
        let attached: Vec<_> = specs.filter(|spec| spec["nodeName"] == node).map(entry).collect();
        if attached.is_empty() { Value::Null } else { Value::Array(attached) }
    }
}
