use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::core::Status;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::order::{Displacements, Drains};
use super::replacements::awaited;
use super::round::{Progress, Round, Rules};
use crate::workloads::budget::Budget;
use crate::workloads::eviction::{Refusal, read_refusal};
use crate::workloads::holds::{Hold, hold};
use crate::workloads::local_data::{of_pod, on_node};
use crate::workloads::successor::{Obstacle, obstacle};
use crate::workloads::{Objects, tolerates_cordon};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// A ready pod of the workload `app`.
fn pod(kind: &str, name: &str, node: &str, more: Value) -> Pod {
    let (api, owner) = match kind {
        "ReplicaSet" => ("apps/v1", "app-1a"),
        "Job" => ("batch/v1", "app"),
        _ => ("apps/v1", "app"),
    };
    let owner =
        json!({"apiVersion": api, "kind": kind, "name": owner, "uid": "owner", "controller": true});
    let mut pod = json!({
        "metadata": {"name": name, "namespace": "n", "uid": name, "labels": {"app": "app", "pod-template-hash": "1a"}, "ownerReferences": [owner]},
        "spec": {"nodeName": node, "containers": [{"name": "c", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    json_patch::merge(&mut pod, &more);
    parse(pod)
}

fn with_deployment(spec: Value) -> Objects {
    let mut deployment = json!({"spec": {"selector": {}, "template": {}}});
    json_patch::merge(&mut deployment["spec"], &spec);
    let mut objects = Objects::default();
    objects.deployments.set("n", "app", Some(parse(deployment)));
    objects
}

fn with_replicas_on(nodes: &[&str]) -> Objects {
    let mut objects = with_deployment(json!({"replicas": nodes.len()}));
    for (index, node) in nodes.iter().enumerate() {
        let name = format!("p{index}");
        objects.pods.set("n", &name, Some(pod("ReplicaSet", &name, node, json!({}))), None);
    }
    objects
}

/// How many pods each drain evicts at once. They begin in this order, and look in the opposite one.
fn evictions(objects: &Objects, nodes: &[&str]) -> Vec<usize> {
    let mut drains = Drains::default();
    let _running = Vec::from_iter(
        nodes.iter().map(|node| drains.begin(node, false, Displacements::new(), objects)),
    );
    let mut counts = Vec::from_iter(nodes.iter().rev().map(|node| {
        let first = Vec::from_iter(objects.pods.on(node).cloned());
        Progress::new(&first).next(node, &Rules::default(), &mut drains, objects, NOW).evict.len()
    }));
    counts.reverse();
    counts
}

#[test]
fn half_of_the_replicas_stay_and_the_earliest_drain_has_the_first_claim() {
    assert_eq!(evictions(&with_replicas_on(&["a", "a"]), &["a"]), [1]);
    assert_eq!(evictions(&with_replicas_on(&["a", "b", "c"]), &["a", "b", "c"]), [1, 0, 0]);
    assert_eq!(evictions(&with_replicas_on(&["a", "a", "b", "b", "c"]), &["a", "b"]), [2, 0]);
    assert_eq!(evictions(&with_replicas_on(&["a", "b", "c", "d"]), &["a", "b", "c"]), [1, 1, 0]);
}

#[test]
fn under_a_budget_only_the_last_replica_is_held_back() {
    let mut objects = with_replicas_on(&["a"; 4]);
    let budget = json!({"spec": {"selector": {}, "maxUnavailable": "100%"}});
    objects.budgets.set("n", "any", Some(Budget::new(budget, true)));
    assert_eq!(evictions(&objects, &["a"]), [3]);
}

#[test]
fn a_webhook_keeps_half_of_its_nodes_and_not_only_of_its_pods() {
    let mut objects = with_replicas_on(&["a", "b", "c", "c"]);
    assert_eq!(evictions(&objects, &["a", "b"]), [1, 1]);
    let service = json!({"metadata": {"name": "hook", "namespace": "n"}, "spec": {"selector": {"app": "app"}}});
    let hook = json!({"name": "h", "failurePolicy": "Fail", "clientConfig": {"service": {"namespace": "n", "name": "hook"}}});
    objects.services.set("n", "hook", Some(parse(service)));
    objects.validating_webhooks.set(
        "",
        "h",
        Some(parse(json!({"metadata": {}, "webhooks": [hook]}))),
    );
    assert_eq!(evictions(&objects, &["a", "b"]), [1, 0]);
}

#[test]
fn a_successor_starts_first_only_where_two_pods_may_overlap() {
    let plain = pod("ReplicaSet", "p", "a", json!({}));
    let strategy = |strategy| obstacle(&plain, &with_deployment(json!({"strategy": strategy})));
    assert_eq!(strategy(json!({"rollingUpdate": {"maxSurge": "1%"}})), None);
    for never in [
        json!({"type": "Recreate"}),
        json!({"rollingUpdate": {"maxSurge": 0}}),
        json!({"rollingUpdate": {"maxSurge": "0%"}}),
    ] {
        assert_eq!(strategy(never), Some(Obstacle::NoOverlap));
    }

    let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]);
    let claiming = pod("ReplicaSet", "p", "a", json!({"spec": {"volumes": volumes}}));
    for (mode, is_shared) in
        [("ReadWriteOnce", false), ("ReadWriteOncePod", false), ("ReadWriteMany", true)]
    {
        let mut objects = with_deployment(json!({}));
        objects.claims.set("n", "c", Some(parse(json!({"spec": {"accessModes": [mode]}}))));
        assert_eq!(obstacle(&claiming, &objects).is_none(), is_shared, "{mode}");
    }

    let under = |rule: &str, amount: Value, server: &str| {
        let mut objects = Objects { server: server.parse().ok(), ..with_deployment(json!({})) };
        objects.budgets.set(
            "n",
            "b",
            Some(Budget::new(json!({"spec": {"selector": {}, rule: amount}}), true)),
        );
        obstacle(&plain, &objects).is_none()
    };
    assert!(
        under("minAvailable", json!(1), "1.17.5") && under("maxUnavailable", json!(1), "1.22.0")
    );
    assert!(!under("maxUnavailable", json!(1), "1.21.9"));
    assert!(
        !under("maxUnavailable", json!(0), "1.34.3")
            && !under("minAvailable", json!("100%"), "1.34.3")
    );
}

#[test]
fn a_job_is_held_once_an_eviction_would_end_it() {
    let held = |spec: Value, failed: u32, evicted: u32| {
        let mut job = json!({"spec": {"template": {}}, "status": {"failed": failed}});
        json_patch::merge(&mut job["spec"], &spec);
        let mut objects = Objects::default();
        objects.jobs.set("n", "app", Some(parse(job)));
        hold(&pod("Job", "p", "a", json!({})), &objects, evicted, NOW) == Some(Hold::NoRetryLeft)
    };
    let on_disruption = |action: &str| json!({"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]});
    assert!(
        held(json!({"backoffLimit": 0}), 0, 0)
            && held(json!({}), 6, 0)
            && held(json!({"backoffLimit": 1}), 0, 1)
    );
    assert!(!held(json!({"backoffLimit": 1}), 0, 0) && !held(json!({}), 5, 0));
    assert!(!held(json!({"backoffLimit": 0, "podFailurePolicy": on_disruption("Ignore")}), 0, 0));
    assert!(held(json!({"podFailurePolicy": on_disruption("FailJob")}), 0, 0));
    assert!(
        held(json!({"backoffLimitPerIndex": 0}), 0, 0)
            && !held(json!({"backoffLimitPerIndex": 1}), 9, 0)
    );
}

#[test]
fn a_mark_with_a_duration_runs_out() {
    let marked = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "1h30m"}}, "status": {"startTime": "1970-01-01T00:00:00Z"}});
    let pod = pod("ReplicaSet", "p", "a", marked);
    let is_held = |minutes| {
        hold(&pod, &Objects::default(), 0, NOW + SignedDuration::from_mins(minutes)).is_some()
    };
    assert!(is_held(89) && !is_held(91));
}

#[test]
fn only_a_toleration_that_fits_the_cordon_counts() {
    let tolerates = |it: Value| {
        tolerates_cordon(&pod("ReplicaSet", "p", "a", json!({"spec": {"tolerations": [it]}})))
    };
    assert!(tolerates(json!({"operator": "Exists"})));
    assert!(tolerates(json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})));
    assert!(!tolerates(json!({"operator": "Exists", "effect": "NoExecute"})));
    assert!(!tolerates(json!({"operator": "Exists", "key": "CriticalAddonsOnly"})));
}

#[test]
fn scratch_space_and_the_systems_folders_are_no_data() {
    let is_data = |kind: &str, mut volume: Value, annotations: Value, consent| {
        volume["name"] = json!("v");
        let more = json!({"metadata": {"annotations": annotations}, "spec": {"volumes": [volume]}});
        !of_pod(&pod(kind, "p", "a", more), &Objects::default(), consent).is_empty()
    };
    let (empty_dir, folder) =
        (|| json!({"emptyDir": {"sizeLimit": "1Gi"}}), |path| json!({"hostPath": {"path": path}}));
    assert!(
        is_data("StatefulSet", empty_dir(), json!({}), None)
            && !is_data("ReplicaSet", empty_dir(), json!({}), None)
    );
    assert!(
        is_data("ReplicaSet", empty_dir(), json!({}), Some(false))
            && !is_data("StatefulSet", empty_dir(), json!({}), Some(true))
    );
    assert!(!is_data("StatefulSet", json!({"emptyDir": {"medium": "Memory"}}), json!({}), None));
    assert!(
        is_data("ReplicaSet", folder("/srv/data"), json!({}), Some(true))
            && is_data("ReplicaSet", folder("/etcetera"), json!({}), None)
    );
    assert!(!is_data("DaemonSet", folder("/srv/data"), json!({}), None));
    assert!(!is_data("ReplicaSet", folder("/var/run/docker.sock"), json!({}), None));
    let listing =
        |names| json!({"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": names});
    assert!(
        !is_data("StatefulSet", empty_dir(), listing("w, v"), None)
            && is_data("StatefulSet", empty_dir(), listing("w"), None)
    );
}

#[test]
fn a_volume_is_local_if_it_is_tied_to_the_node_and_not_merely_to_its_zone() {
    let node: Node =
        parse(json!({"metadata": {"name": "a", "labels": {"zone": "1", "lvm.example/node": "a"}}}));
    let is_local = |key: &str, value: &str| {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        let spec = json!({"csi": {"driver": "d", "volumeHandle": "h"}, "claimRef": {"namespace": "n", "name": "c"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
        let mut objects = Objects::default();
        objects.volumes.set("", "v", Some(parse(json!({"metadata": {"name": "v"}, "spec": spec}))));
        !on_node(&node, &objects).is_empty()
    };
    assert!(is_local("lvm.example/node", "a"));
    assert!(!is_local("lvm.example/node", "b") && !is_local("zone", "1"));
}

#[test]
fn admission_may_deny_an_eviction_with_any_code_and_rbac_is_final() {
    let refusal = |code, message| read_refusal(&Status::failure(message, "").with_code(code));
    for (code, message) in [
        (400, "admission webhook \"leader.example\" denied the request: moving"),
        (
            403,
            "pods \"p\" is forbidden: ValidatingAdmissionPolicy 'q' with binding 'q' denied request: moving",
        ),
    ] {
        assert_eq!(refusal(code, message), Refusal::NotYet(message.to_owned()));
    }
    let rbac = "pods \"p\" is forbidden: User \"u\" cannot create resource \"pods/eviction\"";
    assert_eq!(refusal(403, rbac), Refusal::Never);
}

/// An operator's pods `p0`, `p1` and so on.
fn with_instances_on(nodes: &[&str]) -> Objects {
    let mut objects = Objects::default();
    for (index, node) in nodes.iter().enumerate() {
        let name = format!("p{index}");
        objects.pods.set("n", &name, Some(pod("Cluster", &name, node, json!({}))), None);
    }
    objects
}

fn look(node: &str, rules: &Rules, drains: &mut Drains, objects: &Objects) -> Round {
    let first = Vec::from_iter(objects.pods.on(node).cloned());
    Progress::new(&first).next(node, rules, drains, objects, NOW)
}

#[test]
fn a_replica_may_move_while_the_primary_on_an_earlier_node_is_refused() {
    let (objects, mut drains, rules) =
        (with_instances_on(&["a", "b"]), Drains::default(), Rules::default());
    let _running = ["a", "b"].map(|it| drains.begin(it, false, Displacements::new(), &objects));
    let primary = look("a", &rules, &mut drains, &objects).evict.remove(0).pod;
    let mut later = Progress::default();
    assert!(later.next("b", &rules, &mut drains, &objects, NOW).evict.is_empty());

    drains.was_refused("a", &primary);
    let rounds = [0; 2].map(|_| later.next("b", &rules, &mut drains, &objects, NOW).evict.len());
    assert_eq!(rounds, [0, 1]);
    assert!(look("a", &rules, &mut drains, &objects).evict.is_empty());
}

#[test]
fn an_operators_pod_is_no_singleton_while_another_is_starting() {
    let rules = Rules { named: Some(Default::default()), ..Rules::default() };
    let evicts = |objects: &Objects| {
        let mut drains = Drains::default();
        let _running = drains.begin("a", false, Displacements::new(), objects);
        look("a", &rules, &mut drains, objects).evict.len()
    };
    let mut objects = with_instances_on(&["a"]);
    assert_eq!(evicts(&objects), 1);
    let starting = pod("Cluster", "p1", "b", json!({"status": {"conditions": []}}));
    objects.pods.set("n", "p1", Some(starting), None);
    assert_eq!(evicts(&objects), 0);
}

#[test]
fn a_budget_that_an_earlier_drain_may_be_using_costs_a_later_one_no_time() {
    let (objects, mut drains) = (with_replicas_on(&["a", "b", "c", "d"]), Drains::default());
    let _running = ["a", "b"].map(|it| drains.begin(it, false, Displacements::new(), &objects));
    let are_behind = ["a", "b"].map(|node| {
        let first = Vec::from_iter(objects.pods.on(node).cloned());
        let mut progress = Progress::new(&first);
        progress.was_refused(&first[0], "no room".to_owned(), NOW);
        progress.next(node, &Rules::default(), &mut drains, &objects, NOW).waits[0]
            .is_behind_others()
    });
    assert_eq!(are_behind, [false, true]);
}

#[test]
fn the_replacement_of_a_later_drain_does_not_count_for_an_earlier_one() {
    let (mut objects, mut drains) = (with_replicas_on(&["a", "b", "c", "d"]), Drains::default());
    let _running = ["a", "b"].map(|it| drains.begin(it, false, Displacements::new(), &objects));
    let waiting = |objects: &Objects| {
        ["a", "b"].map(|it| awaited(it, &drains.displaced(it), &drains, objects, NOW).count())
    };
    objects.pods.set("n", "p0", None, None);
    assert_eq!(waiting(&objects), [1, 1]);
    objects.pods.set("n", "p1", None, None);
    assert_eq!(waiting(&objects), [1, 1]);
    objects.pods.set("n", "p4", Some(pod("ReplicaSet", "p4", "c", json!({}))), None);
    assert_eq!(waiting(&objects), [1, 1]);
    objects.pods.set("n", "p5", Some(pod("ReplicaSet", "p5", "d", json!({}))), None);
    assert_eq!(waiting(&objects), [0, 0]);
}

#[test]
fn a_later_drain_leaves_an_earlier_one_its_share_of_a_budget() {
    for (allowed, expected) in [(1, [1, 0]), (2, [1, 1]), (3, [1, 2])] {
        let mut objects = with_replicas_on(&["a", "b", "b", "c"]);
        let budget = json!({"spec": {"selector": {}}, "status": {"disruptionsAllowed": allowed}});
        objects.budgets.set("n", "any", Some(Budget::new(budget, true)));
        assert_eq!(evictions(&objects, &["a", "b"]), expected, "{allowed}");
    }
}

#[test]
fn an_ordered_pod_is_left_to_the_node_that_its_predecessor_waits_for() {
    for (policy, expected) in [("OrderedReady", 0), ("Parallel", 1)] {
        let (mut objects, mut drains) = (Objects::default(), Drains::default());
        let set = json!({"spec": {"replicas": 3, "podManagementPolicy": policy, "selector": {}, "template": {}}});
        objects.stateful_sets.set("n", "app", Some(parse(set)));
        for (name, node) in [("app-0", "b"), ("app-1", "a"), ("app-2", "c")] {
            objects.pods.set("n", name, Some(pod("StatefulSet", name, node, json!({}))), None);
        }
        let _running = ["a", "b"].map(|it| drains.begin(it, true, Displacements::new(), &objects));
        let unplaced =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        let pending =
            pod("StatefulSet", "app-0", "", json!({"status": {"conditions": [unplaced]}}));
        objects.pods.set("n", "app-0", Some(pending), None);
        objects.pods.set("n", "app-1", None, None);
        let displaced = drains.displaced("a");
        assert_eq!(awaited("a", &displaced, &drains, &objects, NOW).count(), expected, "{policy}");
    }
}
