//! The forecast on small clusters, and on one of a thousand nodes.

mod cluster;

use serde_json::{Value, json};

use self::cluster::{HOST, TestCluster, ZONE, cpu, merged, mounting, term, typed};
use super::Way::{Rebooted, Rebuilt, RebuiltWithDisks, Replaced};
use super::*;
use crate::workloads::budget::Budget;

const WILL: &str = "Warning [outages] Deployment shop/web: will be down";
const MAY: &str = "Warning [outages] Deployment shop/web: may be down";
const NEVER: &str = "Blocker [budgets] budget shop/web: it ";

#[test]
fn a_singleton_is_down_only_if_its_successor_cannot_start_first() {
    TestCluster::of(2)
        .deployment("web", &[0], json!({}))
        .assert(Rebuilt, &[])
        .assert(Replaced, &[]);
    let world = TestCluster::of(2).recreated("web", &[0]);
    world.assert(Replaced, &[&format!("{WILL} for about 1m, since its strategy")]);
    let named = world.foresee(world.all(Replaced, 1)).1.outages;
    assert_eq!((named.len(), &*named[0].workload.name, named[0].seconds), (1, "web", Some(60)));
    world.assert_in(Group::one_at_a_time([Departure::new("n1", Rebuilt)]), &[]);
    TestCluster::of(2).recreated("web", &[0, 0]).assert(Rebuilt, &[]);
}

#[test]
fn an_outage_for_lack_of_a_node_lasts_as_long_as_the_node_is_away() {
    (TestCluster::of(1).deployment("web", &[0, 0], json!({})))
        .assert(Rebuilt, &[&format!("{WILL} for about 9m, since no other node")])
        .assert(Rebooted, &[&format!("{WILL} for about 4m")])
        .assert(Replaced, &[]);
}

#[test]
fn a_window_that_takes_every_node_may_leave_none_unless_a_canary_leads() {
    let world = TestCluster::of(2).deployment("web", &[0], json!({}));
    world.assert_in(world.all(Rebooted, 2), &[MAY]);
    world.assert_in(Group { canary: true, ..world.all(Rebooted, 2) }, &[]);
    world.assert_in(world.all(Replaced, 2), &[]);
}

#[test]
fn taints_and_an_operators_cordon_close_a_node() {
    let tolerant = json!({"tolerations": [{"key": "gpu", "operator": "Exists"}]});
    let taint = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    for (node, pod, expected) in [
        (&taint, json!({}), &[WILL][..]),
        (&taint, tolerant, &[]),
        (&json!({"unschedulable": true}), json!({}), &[WILL]),
    ] {
        let mut world = TestCluster::of(2).deployment("web", &[0], pod);
        world.nodes[1].spec = Some(typed(node.clone()));
        world.assert(Rebooted, expected);
    }
}

#[test]
fn requests_count_where_the_other_pods_are_and_where_they_may_go() {
    let beside = |count, other| {
        TestCluster::of(count).deployment("web", &[0], cpu("1200m")).owned(
            "apps/v1",
            "StatefulSet",
            "x",
            &[1, 2],
            cpu(other),
        )
    };
    beside(3, "1")
        .assert(
            Rebooted,
            &[&format!(
                "{WILL} for about 4m, since the other nodes that it can run on are short of cpu"
            )],
        )
        .assert(Replaced, &[]);
    beside(3, "700m").assert(Rebooted, &[]);
    beside(4, "1").assert(Rebooted, &[]);
    // Its turn comes last, when the others may be anywhere.
    TestCluster::of(3)
        .deployment("web", &[2], cpu("1200m"))
        .deployment("x", &[0, 1], cpu("900m"))
        .assert(Rebooted, &[MAY]);
}

#[test]
fn host_ports_and_anti_affinity_keep_a_pod_off_the_nodes_of_others() {
    let port =
        json!({"containers": [{"name": "c", "ports": [{"containerPort": 80, "hostPort": 80}]}]});
    let apart = term("podAntiAffinity", "x", HOST);
    for (own, other) in [
        (port.clone(), port),
        (apart, json!({})),
        (json!({}), term("podAntiAffinity", "web", HOST)),
    ] {
        let on = |count| {
            TestCluster::of(count).deployment("web", &[0], own.clone()).deployment(
                "x",
                &[1],
                other.clone(),
            )
        };
        on(2)
            .assert(Rebooted, &[WILL, "Warning [outages] Deployment shop/x: will be down"])
            .assert(Replaced, &[]);
        on(3).assert(Rebooted, &[]);
    }
}

#[test]
fn replicas_that_keep_apart_stay_up_without_any_spare_node() {
    let world =
        TestCluster::of(3).deployment("web", &[0, 1, 2], term("podAntiAffinity", "web", HOST));
    world.budget("web", 2).assert(Rebuilt, &[]).assert(Replaced, &[]);
    let alone = |zones| {
        TestCluster::in_zones(zones).deployment("web", &[0], term("podAntiAffinity", "web", ZONE))
    };
    alone(&[1, 1]).assert(Replaced, &[&format!("{WILL} for about 1m, since its anti-affinity")]);
    alone(&[1, 1, 2, 2]).assert(Rebuilt, &[]);
}

#[test]
fn affinity_to_a_pod_that_moves_too_may_cost_an_outage() {
    let with = |key| TestCluster::of(3).deployment("web", &[0], term("podAffinity", "x", key));
    with(HOST).deployment("x", &[0], json!({})).assert(Rebooted, &[MAY]);
    with(ZONE).deployment("x", &[0], json!({})).assert(Rebooted, &[]);
    with(HOST)
        .owned("apps/v1", "DaemonSet", "x", &[0, 1, 2], json!({}))
        .daemon_set("x")
        .assert(Rebooted, &[]);
}

#[test]
fn a_hard_spread_counts_the_zone_that_is_down() {
    let spread = json!({"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}}]});
    let over = |zones| {
        TestCluster::in_zones(zones)
            .deployment("web", &[0, 0, 1, 1], spread.clone())
            .budget("web", 3)
    };
    over(&[1, 2]).assert(Rebuilt, &[NEVER]).assert(Replaced, &[]);
    over(&[1, 2, 1, 2]).assert(Rebuilt, &[]);
}

#[test]
fn a_volume_keeps_its_pod_in_its_zone() {
    let user = mounting(json!({"persistentVolumeClaim": {"claimName": "data"}}));
    let over = |zones| {
        TestCluster::in_zones(zones).volume(ZONE, "east-1", json!({})).deployment(
            "web",
            &[0],
            user.clone(),
        )
    };
    over(&[1, 1]).assert(Rebuilt, &[&format!("{WILL} for about 2m")]);
    let world = over(&[1, 2]);
    world.assert(Rebuilt, &[&format!("{WILL} for about 10m")]);
    for (zones, expected) in [
        ("12", "Warning [outages] Deployment shop/web: may lose pods"),
        ("23", "Blocker [outages] Deployment shop/web: will lose pods"),
    ] {
        let mut group = world.all(Replaced, 1);
        group.nodes[0].zones = zones.chars().map(String::from).collect();
        world.assert_in(group, &[expected]);
    }
}

#[test]
fn a_pod_that_is_tied_to_a_name_needs_that_node_rebuilt_under_it() {
    let by_field =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]});
    for spec in [
        json!({"nodeSelector": {HOST: "n1"}}),
        json!({"nodeName": "n1"}),
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [by_field]}}}}),
    ] {
        let world = TestCluster::of(3).deployment("web", &[1], spec.clone()).deployment(
            "x",
            &[0],
            json!({}),
        );
        assert_eq!(Vec::from_iter(tied_nodes(&world.objects, &world.nodes).into_keys()), ["n1"]);
        assert_eq!(
            world.foresee(world.all(Replaced, 1)).0[0].severity,
            replank_engine::Severity::Blocker
        );
        assert!(
            world.foresee(world.all(Rebuilt, 1)).0[0]
                .problem
                .starts_with("will be down for about 9m")
        );
        let idle = TestCluster::of(3).deployment("web", &[], spec);
        assert_eq!(tied_nodes(&idle.objects, &idle.nodes).len(), 1);
    }
}

#[test]
fn a_quota_without_room_keeps_the_successor_from_starting_first() {
    let under =
        |on, hard, used| TestCluster::of(2).deployment("web", on, json!({})).quota(hard, used);
    under(&[0], "2", "1").assert(Replaced, &[]);
    under(&[0], "1", "1").assert(Replaced, &[&format!("{WILL} for about 1m, since the quota q")]);
    under(&[0], "1", "1").budget("web", 1).assert(Replaced, &[WILL, NEVER]);
    under(&[0, 1], "2", "2").assert(Replaced, &[]);
    under(&[0, 1], "0", "2")
        .assert(Replaced, &["Blocker [outages] Deployment shop/web: will lose pods for good"]);
}

#[test]
fn one_replica_under_a_budget_of_one_blocks_only_without_a_successor_or_a_place_for_it() {
    TestCluster::of(2).deployment("web", &[0], json!({})).budget("web", 1).assert(Rebuilt, &[]);
    TestCluster::of(1)
        .deployment("web", &[0], json!({}))
        .budget("web", 1)
        .assert(Replaced, &[])
        .assert(Rebuilt, &[WILL, NEVER]);
    TestCluster::of(2).recreated("web", &[0]).budget("web", 1).assert(Replaced, &[WILL, NEVER]);
    TestCluster::of(2)
        .deployment("web", &[0, 1], json!({}))
        .budget("web", 2)
        .assert(Replaced, &[NEVER]);
    for never in
        [json!({"minAvailable": "100%"}), json!({"minAvailable": null, "maxUnavailable": 0})]
    {
        TestCluster::of(2)
            .deployment("web", &[0], json!({}))
            .budget_with("web", 1, json!({"spec": never}))
            .assert(Replaced, &[NEVER]);
    }
}

#[test]
fn replicas_with_nowhere_to_go_block_under_a_budget() {
    let full =
        |needs| TestCluster::of(2).deployment("web", &[0, 0, 1, 1], cpu("1")).budget("web", needs);
    full(3).assert(Rebooted, &[NEVER]).assert(Replaced, &[]);
    full(2).assert(Rebooted, &[]);
}

#[test]
fn a_pod_that_had_to_return_to_an_earlier_node_leaves_no_room_there() {
    let world = TestCluster::of(2).deployment("x", &[0], cpu("1200m")).deployment(
        "web",
        &[1],
        cpu("1200m"),
    );
    world
        .budget("web", 1)
        .assert(Rebooted, &[WILL, "Warning [outages] Deployment shop/x: will", NEVER]);

    let tied = TestCluster::of(3).deployment("x", &[1], json!({"nodeSelector": {HOST: "n1"}}));
    let world = tied.deployment("web", &[1, 1], term("podAffinity", "x", HOST)).budget("web", 1);
    world.assert(Rebooted, &[WILL, "Warning [outages] Deployment shop/x: will", NEVER]);
}

#[test]
fn a_budget_counts_by_its_present_status_and_its_policy_for_unready_pods() {
    let with =
        |more| TestCluster::of(2).deployment("web", &[0, 1], json!({})).budget_with("web", 1, more);
    with(json!({"metadata": {"generation": 2}})).assert(
        Replaced,
        &["Warning [budgets] budget shop/web: its status is about an earlier spec"],
    );
    with(json!({"status": {"currentHealthy": 1}}))
        .assert(Replaced, &["Warning [budgets] budget shop/web: it needs 1 healthy"]);
    for (policy, expected) in
        [("AlwaysAllow", &[][..]), ("IfHealthyBudget", &[NEVER]), ("New", &[NEVER])]
    {
        let mut world = TestCluster::of(2).deployment("web", &[0], json!({}));
        let mut pod = world.objects.pods.get("shop", "web-0").unwrap().clone();
        pod.status = Some(typed(json!({"phase": "Running"})));
        world.objects.pods.set("shop", "web-0", Some(pod), None);
        world
            .budget_with("web", 1, json!({"spec": {"unhealthyPodEvictionPolicy": policy}}))
            .assert(Replaced, expected);
    }
}

#[test]
fn an_operators_budget_warns_and_an_installers_blocks() {
    let owner = json!({"apiVersion": "bases.example/v1", "kind": "Base", "name": "web", "uid": "u", "controller": true});
    let owned = json!({"metadata": {"ownerReferences": [owner]}});
    let operators =
        || TestCluster::of(2).owned("bases.example/v1", "Base", "web", &[0, 1], json!({}));
    let waits = "Warning [budgets] budget shop/web: it holds a pod";
    operators().budget_with("web", 2, owned.clone()).assert(Replaced, &[waits]);
    operators().budget("web", 2).assert(Replaced, &[NEVER]);
    TestCluster::of(2)
        .recreated("web", &[0])
        .budget_with("web", 1, owned)
        .assert(Replaced, &[WILL, NEVER]);

    let mut namesakes = TestCluster::of(2);
    namesakes.pod(
        "web",
        0,
        json!({"labels": {"app": "web"}, "ownerReferences": [owner]}),
        &json!({}),
    );
    namesakes.budget("web", 1).assert(Replaced, &["Warning [outages]", waits]);
}

#[test]
fn a_webhook_blocks_only_if_it_has_to_admit_its_own_successor_while_it_is_down() {
    let (blocks, one_node) = (
        "Blocker [webhooks] webhook policy.example",
        "Warning [webhooks] webhook policy.example: it fails closed and only one node",
    );
    TestCluster::of(2).recreated("web", &[0]).webhook("web").assert(Replaced, &[WILL, blocks]);
    TestCluster::of(1)
        .deployment("web", &[0, 0], json!({}))
        .webhook("web")
        .assert(Rebuilt, &[WILL, blocks])
        .assert(Replaced, &[one_node]);
    TestCluster::of(2).deployment("web", &[0, 1], json!({})).webhook("web").assert(Rebuilt, &[]);

    // An outage that only may come is not named, so that no drain risks it.
    let world = TestCluster::of(2).deployment("web", &[0], json!({})).webhook("web");
    let (findings, forecast) = world.foresee(world.all(Rebooted, 2));
    assert_eq!((findings.len(), forecast.outages), (2, vec![]));
}

#[test]
fn data_on_a_nodes_disk_blocks_where_that_disk_goes() {
    let blocks = "Blocker [local_data] StatefulSet shop/web: its data in";
    let writing = |source| {
        TestCluster::of(2).owned("apps/v1", "StatefulSet", "web", &[0, 1], mounting(source))
    };
    writing(json!({"hostPath": {"path": "/srv"}}))
        .assert(Replaced, &[blocks])
        .assert(Rebuilt, &[blocks])
        .assert(RebuiltWithDisks, &[])
        .assert(Rebooted, &[]);
    writing(json!({"emptyDir": {}})).assert(Rebooted, &[blocks]);
    TestCluster::of(2)
        .deployment("web", &[0, 1], mounting(json!({"emptyDir": {}})))
        .assert(Rebuilt, &[]);
    let unused = TestCluster::of(2).volume(HOST, "n1", json!({"local": {"path": "/srv"}}));
    unused
        .assert(Rebuilt, &["Blocker [local_data] PersistentVolumeClaim shop/data"])
        .assert(Rebooted, &[]);
}

#[test]
fn a_pod_without_a_controller_is_lost_unless_a_mark_lets_it_go_or_holds_it() {
    for (mark, expected) in [
        ("", &["Blocker [lost_pods] pod shop/debug"][..]),
        ("true", &[]),
        ("false", &["Warning [do_not_evict] Pod shop/debug"]),
    ] {
        let mut world = TestCluster::of(2);
        world.pod(
            "debug",
            1,
            json!({"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": mark}}),
            &json!({}),
        );
        world.assert(Replaced, expected);
    }
    TestCluster::of(1)
        .owned("apps/v1", "DaemonSet", "gone", &[0], json!({}))
        .assert(Replaced, &["Blocker [lost_pods] pod shop/gone-0"]);
}

#[test]
fn a_job_is_waited_for_once_it_has_no_retry_left() {
    for (retries, expected, last) in [
        (0, &["Warning [do_not_evict] Job shop/sum: the drain waits"][..], 2),
        (1, &["Warning [do_not_evict] Job shop/sum: a drain may wait"], 0),
        (2, &[], 0),
    ] {
        let mut world = TestCluster::of(3).owned(
            "batch/v1",
            "Job",
            "sum",
            &[0, 1],
            json!({"restartPolicy": "Never"}),
        );
        world.objects.jobs.set(
            "shop",
            "sum",
            Some(typed(json!({"spec": {"backoffLimit": retries, "template": {}}}))),
        );
        world.assert(Replaced, expected);
        assert_eq!(nodes_with_holds(&world.objects, Timestamp::UNIX_EPOCH).len(), last);
    }
}

#[test]
fn pods_that_tolerate_the_cordon_are_said_to_come_back() {
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    TestCluster::of(2)
        .deployment("web", &[0], tolerant.clone())
        .assert(Replaced, &[&format!("{MAY} for about 1m, if its pods come back")]);
    let apart = merged(tolerant, &term("podAntiAffinity", "web", HOST));
    TestCluster::of(2)
        .deployment("web", &[0, 1], apart)
        .assert(Replaced, &["Warning [outages] Deployment shop/web: its pods may come back"]);
}

#[test]
fn a_pending_pod_that_would_take_an_emptied_node_is_named() {
    for (size, expected) in [
        ("1", &["Warning [outages] Deployment shop/web: it has a pod that is pending"][..]),
        ("3", &[]),
    ] {
        let mut world =
            TestCluster::of(1).deployment("x", &[0], cpu("2")).deployment("web", &[0], cpu(size));
        let mut pod = world.objects.pods.get("shop", "web-0").unwrap().clone();
        pod.spec.as_mut().unwrap().node_name = None;
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        pod.status = Some(typed(json!({"phase": "Pending", "conditions": [condition]})));
        world.objects.pods.set("shop", "web-0", Some(pod), None);
        world.assert(Replaced, expected);
    }
}

#[test]
fn the_autoscaler_that_the_run_pauses_has_no_outage() {
    TestCluster::of(1)
        .recreated("cluster-autoscaler", &[0])
        .budget("cluster-autoscaler", 1)
        .assert(Rebuilt, &[]);
}

/// 30 pods a node take 60% of its cores. All are in one namespace, with budgets and anti-affinity.
#[test]
fn an_ordinary_cluster_of_a_thousand_nodes_gets_no_finding() {
    let mut world =
        TestCluster::in_zones(&Vec::from_iter([1, 2, 3].into_iter().cycle().take(1000)));
    for at in 0..3000 {
        let (app, on) = (
            format!("app{at}"),
            Vec::from_iter((0..[1, 3, 26][at % 3]).map(|pod| (at * 7 + pod * 37) % 1000)),
        );
        let budget = json!({"metadata": {"name": app, "namespace": "shop"}, "spec": {"selector": {"matchLabels": {"app": app}}, "minAvailable": 1},
            "status": {"observedGeneration": 0, "expectedPods": on.len(), "currentHealthy": on.len(), "desiredHealthy": (on.len() - 1).max(1)}});
        world.objects.budgets.set("shop", &app, Some(Budget::new(budget, true)));
        world =
            world.deployment(&app, &on, merged(cpu("40m"), &term("podAntiAffinity", &app, HOST)));
    }
    assert_eq!(world.objects.pods.iter().count(), 30_000);
    world.assert_in(world.all(Rebuilt, 10), &[]);
}

#[test]
fn pods_from_another_node_of_the_window_may_fill_the_only_successor_that_fits() {
    let tied = merged(cpu("1"), &json!({"nodeSelector": {ZONE: "east-1"}}));
    let with = |others| {
        TestCluster::in_zones(&[1, 2]).deployment("web", &[0], tied.clone()).deployment(
            "api",
            &[1],
            cpu(others),
        )
    };
    let stops = "Warning [outages] Deployment shop/web: pods of other nodes may use up the cpu";
    let (large, small) = (with("1500m"), with("1"));
    large.assert_in(large.all(Replaced, 2), &[stops]);
    large.assert_in(large.all(Replaced, 1), &[]);
    small.assert_in(small.all(Replaced, 2), &[]);
}

#[test]
fn pods_from_another_node_may_fill_the_only_node_without_a_replica() {
    let with = |spec: Value, others| {
        let world = TestCluster::of(2).deployment("db", &[0, 1], merged(cpu("600m"), &spec));
        world.deployment("api", &[0, 1], cpu(others))
    };
    let apart = term("podAntiAffinity", "db", HOST);
    let stops = "Warning [outages] Deployment shop/db: pods of other nodes may use up the cpu";
    let (tight, roomy) = (with(apart.clone(), "800m"), with(apart, "400m"));
    tight.assert_in(tight.all(Replaced, 2), &[stops]);
    tight.assert_in(tight.all(Replaced, 1), &[]);
    roomy.assert_in(roomy.all(Replaced, 2), &[]);
    let together = with(json!({}), "800m");
    together.assert_in(together.all(Replaced, 2), &[]);
}
