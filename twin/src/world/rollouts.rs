//! The Deployment controller.
//!
//! Its ReplicaSets are not stored. A Deployment's pods refer to ones that share its UID.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::workloads::{
    Member, Orders, TEMPLATE_HASH, pod_from, replicas_of, share, status_with, template_hash,
};
use super::{Key, Kind, World};
use crate::json::Lookup;

const DEFAULT_DEADLINE_SECONDS: u64 = 600;

/// How far a Deployment has come with its present template.
pub(super) struct Rollout {
    hash: String,
    /// Its pods in all, the new ones and the ready ones, and since when. None once it has finished.
    stage: Option<([usize; 3], Duration)>,
}

impl World {
    pub(super) fn keep_deployments(&mut self) {
        let mut keys = BTreeSet::from_iter(self.stirred(Kind::Deployment));
        let under_way = self.timers.rollouts.iter().filter(|(_, it)| it.stage.is_some());
        keys.extend(under_way.map(|(key, _)| key.clone()));
        keys.iter().for_each(|key| self.keep_deployment(key));
    }

    fn keep_deployment(&mut self, key: &Key) {
        let Some(deployment) = self.store.get(Kind::Deployment, key) else { return };
        let (wanted, hash) = (replicas_of(deployment), template_hash(deployment));
        let pods = self.members_of(deployment);
        let (mut new, mut old): (Vec<_>, Vec<_>) =
            pods.iter().filter(|pod| !pod.terminating).partition(|it| it.has(TEMPLATE_HASH, &hash));
        // Pods are stopped from the end, so those that are not ready go first.
        new.sort_by_key(|pod| !pod.ready);
        old.sort_by_key(|pod| !pod.ready);
        let count_ready = |pods: &[&Member<'_>]| pods.iter().filter(|pod| pod.ready).count();
        let (all, ready) = (new.len() + old.len(), count_ready(&new) + count_ready(&old));

        let (surge, unavailable) = room(deployment);
        let least = wanted.saturating_sub(unavailable);
        let (to_start, to_stop) = if deployment["spec"]["paused"] == true && !old.is_empty() {
            (0, 0)
        } else if deployment["spec"]["strategy"]["type"] == "Recreate" {
            let is_clear = pods.iter().all(|pod| pod.has(TEMPLATE_HASH, &hash));
            (if is_clear { wanted } else { 0 }, old.len())
        } else {
            let spare = (old.len() + count_ready(&new)).saturating_sub(least);
            ((wanted + surge).saturating_sub(all), spare)
        };
        let surplus = new.iter().skip(wanted).chain(old.iter().rev().take(to_stop));
        let stop = surplus.map(|pod| pod.key.clone()).collect();
        let start =
            (new.len()..wanted).take(to_start).map(|_| new_pod(deployment, &hash)).collect();
        let mut status = status_with(
            deployment,
            &[
                ("replicas", all),
                ("updatedReplicas", new.len()),
                ("readyReplicas", ready),
                ("availableReplicas", ready),
                ("unavailableReplicas", all - ready),
            ],
        );

        let deadline = deployment["spec"]["progressDeadlineSeconds"].as_u64();
        let deadline = Duration::from_secs(deadline.unwrap_or(DEFAULT_DEADLINE_SECONDS));
        let counts = [all, new.len(), ready];
        let (progressing, reason) = self.progress(key, hash, counts, wanted, deadline);
        status["conditions"] = json!([
            { "type": "Available", "status": if ready >= least { "True" } else { "False" } },
            { "type": "Progressing", "status": progressing, "reason": reason },
        ]);
        self.carry_out(Kind::Deployment, key, Orders { status, stop, start });
    }

    /// The status and the reason of the condition `Progressing`.
    fn progress(
        &mut self,
        key: &Key,
        hash: String,
        counts: [usize; 3],
        wanted: usize,
        deadline: Duration,
    ) -> (&'static str, &'static str) {
        let fresh = Some((counts, self.clock.now));
        let stage = match self.timers.rollouts.get(key).filter(|it| it.hash == hash) {
            _ if counts == [wanted; 3] => None,
            Some(known) if known.stage.is_none_or(|(before, _)| before == counts) => known.stage,
            _ => fresh,
        };
        self.timers.rollouts.insert(key.clone(), Rollout { hash, stage });
        match stage {
            None => ("True", "NewReplicaSetAvailable"),
            Some((_, since)) if self.clock.passed(since, deadline) => {
                ("False", "ProgressDeadlineExceeded")
            }
            Some(_) => ("True", "ReplicaSetUpdated"),
        }
    }
}

/// How many pods it may have over its replicas, and how many it may lack.
fn room(deployment: &Value) -> (usize, usize) {
    let (strategy, wanted) = (&deployment["spec"]["strategy"], replicas_of(deployment));
    let limit = |field: &str, round: fn(usize, usize) -> usize| {
        share(&strategy["rollingUpdate"][field], wanted, round).unwrap_or(round(wanted * 25, 100))
    };
    match (limit("maxSurge", usize::div_ceil), limit("maxUnavailable", usize::div_euclid)) {
        _ if strategy["type"] == "Recreate" => (0, 0),
        (0, 0) => (0, 1),
        (surge, unavailable) => (surge.min(wanted), unavailable),
    }
}

fn new_pod(deployment: &Value, hash: &str) -> Value {
    let mut pod = pod_from(Kind::ReplicaSet, deployment, &[(TEMPLATE_HASH, hash)]);
    let replica_set = format!("{}-{hash}", deployment["metadata"]["name"].text());
    pod["metadata"]["ownerReferences"][0]["name"] = json!(replica_set);
    pod
}
