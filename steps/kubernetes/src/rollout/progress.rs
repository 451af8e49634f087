//! How far a workload has come with its present template.

use serde_json::Value;

pub(crate) const KINDS: [&str; 5] =
    ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Counts {
    pub wanted: u64,
    /// Pods of the present template.
    pub updated: u64,
    pub available: u64,
    /// Pods of any template.
    pub all: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rollout {
    /// Its status is about an earlier spec.
    Unobserved,
    UnderWay(Counts),
    /// It will not go on by itself, for this reason.
    Stuck(&'static str),
    Done(Counts),
}

pub(crate) fn is_on_delete(workload: &Value) -> bool {
    workload["spec"]["updateStrategy"]["type"] == "OnDelete"
}

/// Whether the controller has yet to see the object's present spec.
pub(crate) fn is_behind(object: &Value, observed: &Value) -> bool {
    observed.as_u64() < object["metadata"]["generation"].as_u64()
}

pub(crate) fn rollout_of(kind: &str, workload: &Value) -> Rollout {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    if is_behind(workload, &status["observedGeneration"]) {
        return Rollout::Unobserved;
    }
    let (wanted, fields) = match kind {
        "DaemonSet" => (
            status["desiredNumberScheduled"].as_u64().unwrap_or(0),
            ["updatedNumberScheduled", "numberAvailable", "currentNumberScheduled"],
        ),
        _ => (
            spec["replicas"].as_u64().unwrap_or(1),
            match kind {
                "Deployment" => ["updatedReplicas", "availableReplicas", "replicas"],
                "StatefulSet" => ["updatedReplicas", "readyReplicas", "replicas"],
                _ => ["replicas", "availableReplicas", "replicas"],
            },
        ),
    };
    let [mut updated, available, all] = fields.map(|field| status[field].as_u64().unwrap_or(0));
    // Old controllers stop counting once a StatefulSet's update has ended.
    let has_ended = status["updateRevision"].is_string()
        && status["updateRevision"] == status["currentRevision"];
    if has_ended && status["updatedReplicas"].is_null() {
        updated = status["currentReplicas"].as_u64().unwrap_or(0);
    }
    let counts = Counts { wanted, updated, available, all };
    let held_back = spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
    let is_updated = updated >= wanted.saturating_sub(held_back);
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    if is_updated && available >= wanted && all == wanted {
        Rollout::Done(counts)
    } else if conditions.any(|it| it["reason"] == "ProgressDeadlineExceeded") {
        Rollout::Stuck("it has passed its `progressDeadlineSeconds`")
    } else if spec["paused"] == true && !is_updated {
        Rollout::Stuck("it is paused")
    } else if kind == "StatefulSet" && is_on_delete(workload) && !is_updated && available >= wanted
    {
        Rollout::Stuck("its strategy is `OnDelete`, so its old pods stay until they are deleted")
    } else {
        Rollout::UnderWay(counts)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_current_and_whole_status_is_done() {
        let verdict = |kind, spec: Value, mut status: Value| {
            status.as_object_mut().unwrap().entry("observedGeneration").or_insert(json!(2));
            let workload = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
            format!("{:.5}", format!("{:?}", rollout_of(kind, &workload)))
        };
        let two = || json!({"replicas": 2});
        let counts = |all, updated, ready| json!({"replicas": all, "updatedReplicas": updated, "availableReplicas": ready, "readyReplicas": ready});
        let partition =
            json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}});
        let on_delete = json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}});
        for (kind, spec, status, expected) in [
            ("Deployment", two(), counts(2, 2, 2), "Done("),
            ("Deployment", two(), counts(3, 2, 2), "Under"),
            ("Deployment", two(), counts(2, 2, 1), "Under"),
            ("Deployment", json!({"replicas": 0}), json!({"observedGeneration": 1}), "Unobs"),
            ("Deployment", json!({"replicas": 2, "paused": true}), counts(2, 0, 2), "Stuck"),
            ("DaemonSet", json!({}), json!({"observedGeneration": null}), "Unobs"),
            ("StatefulSet", two(), counts(2, 1, 2), "Under"),
            ("StatefulSet", partition, counts(2, 1, 2), "Done("),
            ("StatefulSet", on_delete, counts(2, 1, 2), "Stuck"),
        ] {
            assert_eq!(verdict(kind, spec, status.clone()), expected, "{kind} {status}");
        }
    }
}
