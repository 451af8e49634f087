//! Persistent volume claims: binding each to a new volume, and deleting that with it.

use serde_json::{Value, json};

use super::pods::{claims_of, is_finished, is_terminating};
use super::volumes::DRIVER;
use super::{Key, Kind, World};
use crate::json::Lookup;

const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";

impl World {
    /// The volume of a claim, once it is bound. A claim that is not stored is taken to have one.
    pub(super) fn volume_of(&self, namespace: &str, claim: &str) -> Option<String> {
        match self.store.get(Kind::Claim, &Key::new(namespace, claim)) {
            Some(claim) => claim["spec"]["volumeName"].filled().map(str::to_owned),
            None => Some(format!("pv-{namespace}-{claim}")),
        }
    }

    pub(super) fn admit_claim(&self, claim: &mut Value) {
        claim.put(&["status"], json!({ "phase": "Pending" }));
        let mut classes = self.store.all(Kind::StorageClass);
        let default = classes.find(|(_, it)| it["metadata"]["annotations"][IS_DEFAULT] == "true");
        if let Some((class, _)) = default.filter(|_| claim["spec"]["storageClassName"].is_null()) {
            claim.put(&["spec", "storageClassName"], json!(class.name));
        }
    }

    pub(super) fn bind_claims(&mut self) {
        // aks-engine installs a default class with the cluster.
        if self.store.changed_at(Kind::StorageClass) == 0 {
            let metadata = json!({ "name": "default", "annotations": { IS_DEFAULT: "true" } });
            self.create(Kind::StorageClass, json!({ "metadata": metadata, "provisioner": DRIVER }));
        }
        let kinds = [Kind::Claim, Kind::StorageClass, Kind::Pod, Kind::VolumeAttachment];
        if self.news("claims", &kinds).is_some() {
            self.store.keys(Kind::Claim).iter().for_each(|key| self.keep_claim(key));
            self.store.keys(Kind::Volume).iter().for_each(|key| self.reclaim(key));
        }
    }

    fn keep_claim(&mut self, key: &Key) {
        let Some(claim) = self.store.get(Kind::Claim, key) else { return };
        let spec = &claim["spec"];
        if is_terminating(claim) {
            let mut pods = self.store.within(Kind::Pod, &key.namespace);
            if !pods.any(|(_, pod)| !is_finished(pod) && claims_of(pod).any(|it| it == key.name)) {
                drop(pods);
                self.remove(Kind::Claim, key);
            }
        } else if spec["volumeName"].is_string() {
            self.store.set(Kind::Claim, key, &["status", "phase"], json!("Bound"));
        } else if let Some(class) =
            self.store.get(Kind::StorageClass, &Key::global(spec["storageClassName"].text()))
        {
            let uid = claim["metadata"]["uid"].text();
            let name = format!("pvc-{uid}");
            let policy = class["reclaimPolicy"].filled().unwrap_or("Delete");
            let volume = json!({
                "metadata": { "name": name },
                "spec": {
                    "accessModes": spec["accessModes"],
                    "capacity": spec["resources"]["requests"],
                    "claimRef": { "namespace": key.namespace, "name": key.name, "uid": uid },
                    "csi": { "driver": DRIVER, "volumeHandle": name },
                    "persistentVolumeReclaimPolicy": policy,
                    "storageClassName": spec["storageClassName"],
                },
                "status": { "phase": "Bound" },
            });
            self.create(Kind::Volume, volume);
            self.store.set(Kind::Claim, key, &["spec", "volumeName"], json!(name));
        }
    }

    /// Once its claim is gone and it is detached, a volume goes with its disk, unless it is retained.
    fn reclaim(&mut self, key: &Key) {
        let Some(volume) = self.store.get(Kind::Volume, key) else { return };
        let (spec, owner) = (&volume["spec"], &volume["spec"]["claimRef"]);
        let claim = Key::new(owner["namespace"].text(), owner["name"].text());
        let claim = self.store.get(Kind::Claim, &claim);
        if owner["uid"].is_null() || claim.is_some_and(|it| it["metadata"]["uid"] == owner["uid"]) {
            return;
        }
        let is_attached = (self.store.all(Kind::VolumeAttachment))
            .any(|(_, it)| it["spec"]["source"]["persistentVolumeName"] == *key.name);
        if is_attached || spec["persistentVolumeReclaimPolicy"] != "Delete" {
            return self.store.set(Kind::Volume, key, &["status", "phase"], json!("Released"));
        }
        self.cloud.disks.remove(&key.name);
        self.timers.files.remove(&key.name);
        self.remove(Kind::Volume, key);
    }
}
