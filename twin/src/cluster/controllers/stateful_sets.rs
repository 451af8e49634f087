//! The StatefulSet controller.

use serde_json::{Value, json};

use super::workloads::{
    Member, Orders, REVISION_HASH, pod_from, replicas_of, status_with, template_hash,
};
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

impl Cluster {
    pub fn keep_stateful_sets(&mut self) {
        self.affected(Kind::StatefulSet).iter().for_each(|key| self.keep_ordinals(key));
    }

    /// A pod is made again only once the old one of its name is gone, and by default only once all earlier ones are ready.
    fn keep_ordinals(&mut self, key: &Key) {
        let Some(set) = self.store.get(Kind::StatefulSet, key) else { return };
        let (wanted, pods) = (replicas_of(set), self.members_of(set));
        let revision = format!("{}-{}", key.name, template_hash(set));
        let is_new = |pod: &&Member<'_>| pod.has(REVISION_HASH, &revision);
        let (mut places, mut stop) = (vec![None; wanted], Vec::new());
        for pod in &pods {
            let ordinal = pod.key.name.rsplit('-').next().and_then(|it| it.parse::<usize>().ok());
            match ordinal.and_then(|ordinal| places.get_mut(ordinal)) {
                Some(place) => *place = Some(pod),
                None => stop.push(pod.key.clone()),
            }
        }

        let strategy = &set["spec"]["updateStrategy"];
        if strategy["type"] != "OnDelete" && places.iter().all(|it| it.is_some_and(|it| it.ready)) {
            let partition = strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0) as usize;
            let last_old = places.iter().skip(partition).flatten().rfind(|pod| !is_new(pod));
            stop.extend(last_old.map(|pod| pod.key.clone()));
        }
        let mut claims = Vec::new();
        let first_unready = places.iter().position(|it| !it.is_some_and(|it| it.ready));
        let is_due = |ordinal: usize| {
            set["spec"]["podManagementPolicy"] == "Parallel" || first_unready == Some(ordinal)
        };
        let missing = (0..wanted).filter(|ordinal| places[*ordinal].is_none() && is_due(*ordinal));
        let start = Vec::from_iter(missing.map(|ordinal| {
            let mut pod = pod_from(Kind::StatefulSet, set, &[(REVISION_HASH, &revision)]);
            let name = format!("{}-{ordinal}", key.name);
            pod.put(&["metadata", "name"], json!(name));
            pod.put(&["metadata", "labels", "statefulset.kubernetes.io/pod-name"], json!(name));
            claims.extend(
                set["spec"]["volumeClaimTemplates"]
                    .items()
                    .iter()
                    .map(|it| add_claim(&mut pod, it)),
            );
            pod
        }));

        let ready = pods.iter().filter(|pod| pod.ready).count();
        let updated = pods.iter().filter(|pod| !pod.terminating).filter(is_new).count();
        let mut status = status_with(
            set,
            &[("readyReplicas", ready), ("availableReplicas", ready), ("updatedReplicas", updated)],
        );
        let current = set["status"]["currentRevision"].filled();
        let current = current.filter(|_| [pods.len(), ready, updated] != [wanted; 3]);
        status["replicas"] = json!(pods.len());
        status["currentRevision"] = json!(current.unwrap_or(&revision));
        status["updateRevision"] = json!(revision);
        claims.into_iter().for_each(|claim| self.provide_claim(claim));
        self.carry_out(Kind::StatefulSet, key, Orders { status, stop, start });
    }

    /// A claim whose class is not stored stays unstored too, and so is taken to be bound.
    fn provide_claim(&mut self, claim: Value) {
        let class = claim["spec"]["storageClassName"].filled();
        if class.is_none_or(|it| self.store.get(Kind::StorageClass, &Key::global(it)).is_some())
            && self.store.get(Kind::Claim, &Key::of(&claim)).is_none()
        {
            self.create(Kind::Claim, claim);
        }
    }
}

/// Gives the pod a volume for the template, and returns the claim of that volume.
fn add_claim(pod: &mut Value, template: &Value) -> Value {
    let (key, volume) = (Key::of(pod), template["metadata"]["name"].text());
    let name = format!("{volume}-{}", key.name);
    let own = json!({ "name": volume, "persistentVolumeClaim": { "claimName": name } });
    let others = pod["spec"]["volumes"].items().iter().filter(|it| it["name"] != volume);
    let volumes = Value::from_iter([own].into_iter().chain(others.cloned()));
    pod.put(&["spec", "volumes"], volumes);
    json!({ "metadata": { "name": name, "namespace": key.namespace }, "spec": template["spec"] })
}
