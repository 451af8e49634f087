//! Putting manifests into the cluster from outside its API.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Request;
use super::status::Status;
use crate::Error;
use crate::cluster::manifests::namespace;
use crate::cluster::{Cluster, Key, Kind, MachineState, release_of};
use crate::exchange::Call;
use crate::json::Lookup;

/// What is stored for each UID that a loaded object came with.
type Owners = BTreeMap<String, (Kind, Key)>;

/// A cluster writes these about itself, and the twin does not. To serve only the loaded ones would mislead.
const PASSED_OVER: [&str; 9] = [
    "CertificateSigningRequest",
    "ComponentStatus",
    "CSINode",
    "CSIStorageCapacity",
    "EndpointSlice",
    "Event",
    "IPAddress",
    "ResourceSlice",
    "ServiceCIDR",
];

/// See [`Twin::load`](crate::Twin::load).
pub(crate) fn load(cluster: &mut Cluster, mut objects: Vec<Value>) -> Result<(), Error> {
    let (mut parts, ()) = http::Request::new(()).into_parts();
    parts.uri = http::Uri::from_static("/?fieldManager=kubectl");
    let call = Call::new(parts, Vec::new());
    let servers = cluster.machines.control_plane().filter_map(MachineState::api_server);
    let (_, minor) = servers.map(release_of).min().unwrap_or_default();
    // Owners come before what they own, and no controller runs in between.
    objects.sort_by_key(|object| match object["kind"].text() {
        "Namespace" | "CustomResourceDefinition" | "StorageClass" => 0,
        "ReplicaSet" | "PersistentVolume" => 2,
        "Pod" => 3,
        _ => 1,
    });
    let mut owners = Owners::new();
    let loaded = objects.into_iter().try_for_each(|object| {
        let name = format!("{} {}", object["kind"].text(), Key::of(&object));
        let api_version = object["apiVersion"].text().to_owned();
        let mut request = Request { cluster, call: &call, minor, api_version };
        request.load(object, &mut owners).map_err(|status| status.into_error(&name))
    });
    cluster.learn_operators();
    cluster.run_controllers();
    loaded
}

impl Request<'_> {
    fn load(&mut self, mut object: Value, owners: &mut Owners) -> Result<(), Status> {
        let builtin = Kind::BUILTIN.iter().copied();
        let builtin = builtin.filter(|it| it.versions().iter().any(|it| it.0 == self.api_version));
        let custom =
            self.cluster.custom_kinds().filter(|it| it.1 == self.api_version).map(|it| it.0);
        let kind = builtin.chain(custom).find(|kind| object["kind"] == kind.name());
        let Some(kind) = kind else {
            if PASSED_OVER.contains(&object["kind"].text()) {
                return Ok(());
            }
            return Err(Status::not_modelled(format!(
                "a kind of {:?} whose CustomResourceDefinition is not loaded",
                self.api_version
            )));
        };

        let mut key = Key::of(&object);
        if !kind.is_namespaced() {
            key.namespace.clear();
        } else if key.namespace.is_empty() {
            key.namespace = "default".to_owned();
        } else if self.find(Kind::Namespace, &Key::global(&key.namespace)).is_err() {
            self.cluster.create(Kind::Namespace, namespace(&key.namespace));
        }
        self.follow_claim(&mut object, owners);
        // What keeps it comes first, whatever else owns it.
        if let Some(Value::Array(all)) = object.pointer_mut("/metadata/ownerReferences") {
            all.sort_by_key(|owner| owner["controller"] != true);
        }
        let owner = object["metadata"]["ownerReferences"][0]["uid"].filled();
        let owner = owner.and_then(|uid| owners.get(uid)).cloned();
        if let Some((owner_kind, owner_key)) = &owner {
            self.cluster.adopt(*owner_kind, owner_key, &mut object);
        }
        if let Some(uid) = object["metadata"]["uid"].filled() {
            // A Deployment stands for its ReplicaSets.
            let deployment = owner.filter(|(owner, _)| *owner == Kind::Deployment);
            owners.insert(uid.to_owned(), deployment.unwrap_or((kind, key.clone())));
        }
        object.put(&["metadata", "uid"], Value::Null);
        object.put(&["metadata", "resourceVersion"], Value::Null);
        // No controller of the twin's would ever remove one. A finished pod that has one is held for good anyway.
        if kind != Kind::Pod || !matches!(object["status"]["phase"].text(), "Succeeded" | "Failed")
        {
            object.put(&["metadata", "finalizers"], Value::Null);
        }
        let status = object["status"].clone();

        if self.cluster.store.get(kind, &key).is_some() {
            let object = self.admit_update(kind, &key, object)?;
            self.cluster.store.set(kind, &key, &[], object);
        } else {
            let object = self.admit_new(kind, &key.namespace, object)?;
            key = self.cluster.create(kind, object);
        }
        for field in lasting_status(kind, &status).iter().filter(|it| !status[it].is_null()) {
            self.cluster.store.set(kind, &key, &["status", field], status[field].clone());
        }
        if kind == Kind::Definition {
            self.cluster.establish_definitions();
        }
        Ok(())
    }

    /// A volume is bound to its claim by a UID, and the claim has been given a new one.
    fn follow_claim(&self, volume: &mut Value, owners: &Owners) {
        let claim = volume["spec"]["claimRef"]["uid"].filled().and_then(|uid| owners.get(uid));
        if let Some(claim) = claim.and_then(|(kind, key)| self.cluster.store.get(*kind, key)) {
            volume.put(&["spec", "claimRef", "uid"], claim["metadata"]["uid"].clone());
        }
    }
}

/// The parts of a status that tell of the past, which no controller could work out again.
fn lasting_status(kind: Kind, status: &Value) -> &'static [&'static str] {
    match kind {
        Kind::Pod if matches!(status["phase"].text(), "Succeeded" | "Failed") => &["phase"],
        Kind::Pod => &["startTime"],
        Kind::Job => &["failed", "succeeded"],
        _ => &[],
    }
}
