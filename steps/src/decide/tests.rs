//! The decisions at their edges. Whole upgrades are tested on the twin, from the root crate.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Node, Pod};
use replank_engine::{Amount, Version};
use serde_json::{Value, json};

use super::apimodel::ApiModel;
use super::batches::{batch_size, into_batches};
use super::budgets::inspect_budgets;
use super::eviction::{Consent, Verdict, judge};
use super::hop::objection_to_upgrade;
use super::inventory::{Inventory, Machine, Survey, take_inventory};
use super::names::Slot;
use super::node::{OwnProperties, release};
use super::plan::{Assignments, Choices, make_plan};
use super::quorum::{Member, objection_to_sparing};
use super::slice::{Build, DataDisks, slice};
use super::surge::{Growth, Surge};
use crate::clients::arm::{Disk, Instance, Nic, Provisioning, ResourceId, Tags, Vm};

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

fn model(pools: Value) -> ApiModel {
    let properties = json!({"OrchestratorProfile": {"orchestratorVersion": "1.33.4"}, "certificateProfile": {"caCertificate": "x"},
        "masterProfile": {"count": 1, "dnsPrefix": "c"}, "agentPoolProfiles": pools});
    ApiModel::from_json(json!({ "properties": properties })).unwrap()
}

fn vms(names: &[&str]) -> Vec<Vm> {
    let vm = |name: &&str| Vm {
        name: name.to_string(),
        vm_id: format!("id-{name}"),
        provisioning: Provisioning::Succeeded,
        ..Vm::default()
    };
    names.iter().map(vm).collect()
}

fn inventory(survey: &Survey, pools: Value) -> Inventory {
    take_inventory(survey, &model(pools), "37431234", &version("1.34.3")).unwrap()
}

#[test]
fn names_match_whole() {
    assert_eq!(Slot::parse("K8S-Web2-123-10"), Some(Slot::new("web2", "123", 10)));
    for name in [
        "k8s-web-123-01",
        "k8s-web-123-+1",
        "k8s-web-123-nic-0",
        "k8s-web-123-vmss",
        "aks-web-123-0",
    ] {
        assert_eq!(Slot::parse(name), None, "{name}");
    }
    let slot = Slot::new("web", "123", 1);
    assert!(
        slot.names_disk("k8s-web-123-1_OsDisk_1_ab")
            && !slot.names_disk("k8s-web-123-10_OsDisk_1_ab")
    );
}

#[test]
fn windows_vms_are_placed_under_both_schemes_and_their_successors_named_under_todays() {
    let survey = Survey {
        vms: vms(&[
            "k8s-master-37431234-0",
            "3743k8s010",
            "3743k8s0211",
            "37431k8s90112",
            "37431k8s9010",
        ]),
        ..Survey::default()
    };
    let cluster = inventory(
        &survey,
        json!([{"name": "web"}, {"name": "a", "osType": "Windows"}, {"name": "b", "osType": "windows"}]),
    );
    let indices = |pool: &str| {
        cluster.pools[pool].machines.iter().map(|machine| machine.index).collect::<Vec<_>>()
    };
    assert_eq!((indices("a"), indices("b")), (vec![0, 0, 12], vec![11]));
    let plan = make_plan(&cluster, &choices(true), &mut Assignments::new()).unwrap();
    let successors =
        |pool: &str| Vec::from_iter(plan.pools[pool].nodes.iter().map(|it| &*it.successor));
    assert_eq!(successors("a"), ["3743k8s011", "3743k8s012", "3743k8s013"]);
    assert_eq!(successors("b"), ["3743k8s020"]);
    assert_eq!(
        make_plan(&cluster, &choices(false), &mut Assignments::new()).unwrap().left_outdated.len(),
        4
    );
}

fn choices(agents: bool) -> Choices {
    Choices {
        max_surge: Amount::Percent(33),
        max_unavailable: Amount::Count(1),
        masters: true,
        canary: true,
        agents,
        selection: Default::default(),
        surge_limits: Default::default(),
        also_replace: BTreeSet::new(),
    }
}

#[test]
fn a_successor_gets_an_index_that_nothing_has_and_keeps_it_in_a_later_plan() {
    let mut survey = Survey {
        vms: vms(&[
            "k8s-master-37431234-0",
            "k8s-web-37431234-0",
            "k8s-web-37431234-4",
            "k8s-web2-37431234-6",
        ]),
        nics: vec![Nic { name: "k8s-web-37431234-nic-1".into(), ..Nic::default() }],
        disks: ["k8s-web-37431234-2_OsDisk_1_ab", "k8s-web-37431234-3-datadisk0"]
            .map(|name| Disk { name: name.into(), ..Disk::default() })
            .into(),
        ..Survey::default()
    };
    let mut assignments = Assignments::new();
    let mut successors = |survey: &Survey| {
        let plan = make_plan(
            &inventory(survey, json!([{"name": "web"}, {"name": "web2"}])),
            &choices(true),
            &mut assignments,
        )
        .unwrap();
        plan.pools["web"]
            .nodes
            .iter()
            .map(|node| Slot::parse(&node.successor).unwrap().index)
            .collect::<Vec<_>>()
    };
    assert_eq!(successors(&survey), [5, 6]);
    survey.vms.remove(1);
    assert_eq!(successors(&survey), [6], "not 0, which has just come free");
}

#[test]
fn quorum_counts_every_member_and_only_healthy_unmarked_ones_stay() {
    // `+` is healthy, `-` is down, `m` is marked and `a` has lost only its API server. The first is to go.
    for (states, spared) in [
        ("+", true),
        ("++", false),
        ("+++", true),
        ("++-", false),
        ("-++", true),
        ("++m", false),
        ("-+m", true),
        ("+aa", false),
        ("+a+", true),
        ("++++-", true),
        ("+++--", false),
        ("-+++-", true),
    ] {
        let member = |(index, state): (usize, char)| Member {
            name: index.to_string(),
            etcd: state != '-',
            api_server: !matches!(state, '-' | 'a'),
            marked: state == 'm',
            ..Member::default()
        };
        let members: Vec<Member> = states.chars().enumerate().map(member).collect();
        assert_eq!(objection_to_sparing(&members, "0").is_none(), spared, "{states}");
        assert!(objection_to_sparing(&members, "stranger").is_some());
    }
}

#[test]
fn a_hop_keeps_to_the_skew_policy() {
    for (master, agent, target, allowed) in [
        ("1.33.4", "1.33.4", "1.34.3", true),
        ("1.33.4", "1.33.4", "1.33.10", true),
        ("1.9.11", "1.9.11", "1.10.0", true),
        ("1.33.4", "1.33.4", "1.35.0", false),
        ("1.33.4", "1.33.4", "2.33.4", false),
        ("1.34.3", "1.31.0", "1.34.3", true),
        ("1.33.4", "1.30.0", "1.34.3", false),
        ("1.23.6", "1.21.0", "1.24.3", false),
    ] {
        let machine = |pool: &str, runs| Machine {
            pool: pool.into(),
            version: Some(version(runs)),
            ..Machine::default()
        };
        let objection = objection_to_upgrade(
            &[machine("master", master), machine("web", agent)],
            &version(target),
        );
        assert_eq!(objection.is_none(), allowed, "{master} and {agent} to {target}");
    }
    assert_eq!(release("v1.17.5-azs"), Some(version("1.17.5")));
}

#[test]
fn pods_are_judged_by_kubectls_rules() {
    let judged = |owner: &str, phase: &str, empty_dir: bool, owner_is_gone: bool| {
        let owners = owner.rsplit_once('/').map(|(api, kind)| json!([{"apiVersion": api, "kind": kind, "name": "o", "uid": "u", "controller": true}]));
        let volume = if empty_dir {
            json!({"name": "v", "emptyDir": {}})
        } else {
            json!({"name": "v", "hostPath": {"path": "/"}})
        };
        let pod = json!({"metadata": {"ownerReferences": owners}, "spec": {"containers": [], "volumes": [volume]}, "status": {"phase": phase}});
        judge(&serde_json::from_value::<Pod>(pod).unwrap(), owner_is_gone, Consent::default())
    };
    assert_eq!(judged("apps/v1/ReplicaSet", "Running", false, false), Verdict::Evict);
    assert_eq!(judged("apps/v1/ReplicaSet", "Running", true, false), Verdict::LocalData);
    assert_eq!(judged("extensions/v1beta1/DaemonSet", "Running", true, false), Verdict::Stays);
    assert_eq!(
        judged("apps.kruise.io/v1alpha1/DaemonSet", "Running", false, false),
        Verdict::Evict
    );
    assert_eq!(judged("apps/v1/DaemonSet", "Running", false, true), Verdict::Unmanaged);
    assert_eq!(judged("", "Running", false, false), Verdict::Unmanaged);
    assert_eq!(judged("", "Succeeded", true, false), Verdict::Evict);
}

#[test]
fn a_successor_inherits_an_operators_role_but_no_address_of_the_old_node() {
    let old = json!({"metadata": {
        "labels": {"node-role.kubernetes.io/gpu": "", "node-role.kubernetes.io/agent": "", "topology.kubernetes.io/zone": "1", "team": "old"},
        "annotations": {"projectcalico.org/IPv4Address": "10.0.0.4/16", "replank/cordoned": "true"}},
        "spec": {"unschedulable": true, "taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}});
    let mut new: Node =
        serde_json::from_value(json!({"metadata": {"labels": {"team": "new"}}})).unwrap();
    OwnProperties::of(&serde_json::from_value(old).unwrap()).give_to(&mut new);
    assert_eq!(
        json!(new.metadata),
        json!({"labels": {"node-role.kubernetes.io/gpu": "", "team": "new"}})
    );
    assert_eq!(json!(new.spec), json!({"taints": []}));
}

#[test]
fn saving_keeps_unknown_fields_but_not_what_the_generator_dropped() {
    let old = model(
        json!([{"name": "a", "note": 1}, {"name": "b", "NOTE": 2, "kubeletConfig": {"--gone": "x"}, "VMSize": "old"}]),
    );
    let generated =
        model(json!([{"name": "b", "kubeletConfig": {}, "vmSize": "new"}, {"name": "a"}]));
    let expected = json!([{"name": "b", "kubeletConfig": {}, "vmSize": "new", "NOTE": 2}, {"name": "a", "note": 1}]);
    assert_eq!(old.upgraded_to(&generated)["properties"]["agentPoolProfiles"], expected);
}

#[test]
fn a_slice_holds_one_vm_of_one_pool_and_nothing_shared() {
    let resources = ["web", "web2", "master"].into_iter().flat_map(|pool| {
        let (name, copy) = (format!("[concat(variables('{pool}VMNamePrefix'), copyIndex())]"), json!({"count": "[sub(3, 0)]"}));
        let nic = format!("[concat('Microsoft.Network/networkInterfaces/', variables('{pool}VMNamePrefix'))]");
        let storage = json!({"dataDisks": [{"lun": 0, "createOption": "Empty", "diskSizeGB": 512, "name": "generated"}]});
        [
            json!({"type": "Microsoft.Network/networkInterfaces", "name": name, "copy": copy, "dependsOn": ["[variables('vnetID')]"]}),
            json!({"type": "Microsoft.Compute/virtualMachines", "name": name, "copy": copy, "dependsOn": [nic, "[variables('set')]"],
                "properties": {"storageProfile": storage}}),
            json!({"type": "Microsoft.Network/loadBalancers/inboundNatRules", "name": name, "copy": copy}),
        ]
    });
    let variables = json!({"webOffset": 0, "masterOffset": 0, "masterCount": 3});
    let template =
        json!({"variables": variables, "resources": resources.collect::<Value>(), "outputs": {}});
    let (tags, disk) = (
        Tags::from([("note".into(), "[not code]".into())]),
        ResourceId::from("/disks/named-by-azure"),
    );
    let (none, etcd) = (DataDisks::new(), DataDisks::from([(0, disk)]));
    let build =
        Build { keeps_nic: false, data_disks: &none, beside: None, tags: &tags, restores: None };

    let agent = slice(&template, &Slot::new("web", "1", 7), build).unwrap();
    let [nic, vm] = &agent["resources"].as_array().unwrap()[..] else { panic!("{agent:#}") };
    assert_eq!(
        (&agent["variables"]["webOffset"], &vm["copy"]["count"], agent.get("outputs")),
        (&json!(7), &json!(1), None)
    );
    assert_eq!((&nic["dependsOn"], vm["dependsOn"].as_array().unwrap().len()), (&json!([]), 1));
    assert_eq!(vm["tags"]["note"], "[[not code]");

    assert!(
        slice(&template, &Slot::new("master", "1", 2), build)
            .unwrap_err()
            .contains("needs its etcd disk")
    );
    let master = slice(
        &template,
        &Slot::new("master", "1", 2),
        Build { keeps_nic: true, data_disks: &etcd, ..build },
    )
    .unwrap();
    let [vm] = &master["resources"].as_array().unwrap()[..] else { panic!("{master:#}") };
    let attached = json!([{"createOption": "Attach", "name": "named-by-azure", "managedDisk": {"id": "/disks/named-by-azure"}, "lun": 0}]);
    assert_eq!(
        (&vm["properties"]["storageProfile"]["dataDisks"], &vm["dependsOn"]),
        (&attached, &json!([]))
    );
    assert_eq!(master["variables"]["masterCount"], 3);
}

#[test]
fn a_batch_that_may_be_begun_keeps_its_number_in_a_later_plan() {
    let machines = Vec::from_iter((0..7).map(|index| Machine {
        index,
        pool: "web".into(),
        vm_id: index.to_string(),
        ..Machine::default()
    }));
    let mut assignments = Assignments::new();
    let mut batches = |from: usize, size| {
        let batches =
            into_batches(&Vec::from_iter(&machines[from..]), size, true, &mut assignments);
        Vec::from_iter(
            batches
                .into_iter()
                .map(|(number, batch)| (number, Vec::from_iter(batch.iter().map(|it| it.index)))),
        )
    };
    assert_eq!(batches(0, 3), [(1, vec![0]), (2, vec![1, 2, 3]), (3, vec![4, 5, 6])]);
    assert_eq!(batches(2, 9), [(2, vec![2, 3]), (3, vec![4, 5, 6])]);
    assert_eq!(
        batches(4, 2),
        [(3, vec![4, 5]), (4, vec![6])],
        "a smaller surge takes effect at once"
    );
}

#[test]
fn a_new_instance_succeeds_an_old_one_of_its_zone_even_under_an_id_that_was_used_before() {
    let instance = |id, vm_id: &str, zone: &str| Instance {
        id,
        vm: Vm { vm_id: vm_id.into(), zone: Some(zone.into()), ..Vm::default() },
        computer_name: None,
    };
    let growth = Growth {
        before: ["a", "b", "c", "gone"].map(String::from).into(),
        replaces: vec!["a".into(), "b".into()],
    };
    let mut surge = Surge { growth: Some(growth), ..Surge::default() };
    let mut instances = vec![
        instance(0, "x", "2"),
        instance(1, "a", "1"),
        instance(2, "b", "2"),
        instance(3, "c", "1"),
        instance(9, "y", "3"),
    ];
    surge.pair_up(&instances);
    assert_eq!(json!(surge.successors), json!({"a": "y", "b": "x"}));
    instances.remove(0);
    surge.pair_up(&instances);
    assert_eq!(json!(surge.successors), json!({"a": "y"}));
}

#[test]
fn a_batch_takes_as_many_from_every_zone() {
    let machine = |(index, zone): (u32, char)| Machine {
        index,
        zone: Some(zone.into()),
        vm_id: index.to_string(),
        ..Machine::default()
    };
    let machines = Vec::from_iter((0..).zip("1112223331".chars()).map(machine));
    assert_eq!([0, 1, 4, 7].map(|surge| batch_size(surge, &machines)), [0, 3, 3, 6]);
    let batches = into_batches(&Vec::from_iter(&machines), 3, true, &mut Assignments::new());
    let zones = batches
        .values()
        .map(|batch| String::from_iter(batch.iter().filter_map(|it| it.zone.clone())));
    assert_eq!(Vec::from_iter(zones), ["123", "123", "123", "1"]);
}

#[test]
fn a_budget_counts_by_its_present_status_and_its_policy_for_unready_pods() {
    let findings = |ready: &str, policy: &str, observed: u64, desired: u64| {
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]});
        let pod = json!({"metadata": {"name": "p", "namespace": "n"}, "status": status});
        let budget = json!({
            "metadata": {"name": "b", "namespace": "n", "generation": 2},
            "spec": {"selector": {}, "unhealthyPodEvictionPolicy": policy},
            "status": {"observedGeneration": observed, "expectedPods": 2, "currentHealthy": 2, "desiredHealthy": desired},
        });
        let found = inspect_budgets(&[budget], true, &[&serde_json::from_value(pod).unwrap()]);
        String::from_iter(found.into_iter().map(|it| it.problem))
    };
    assert_eq!(findings("True", "IfHealthyBudget", 2, 1), "");
    assert!(findings("True", "IfHealthyBudget", 1, 1).contains("about an earlier spec"));
    assert_eq!(findings("False", "AlwaysAllow", 2, 2), "");
    for (ready, policy) in [("True", "AlwaysAllow"), ("False", "IfHealthyBudget"), ("False", "New")]
    {
        assert!(findings(ready, policy, 2, 2).contains("can never"), "{ready} {policy}");
    }
}

#[test]
fn an_operators_false_exclusion_gives_way_and_comes_back() {
    use super::marks::{EXCLUDED_LABEL, Mark};
    for (own, during) in [("false", "true"), ("", "")] {
        let before: Node =
            serde_json::from_value(json!({"metadata": {"labels": {EXCLUDED_LABEL: own}}})).unwrap();
        let mut node = before.clone();
        Mark::OutOfLoadBalancers.put(&mut node);
        assert_eq!(json!(node)["metadata"]["labels"][EXCLUDED_LABEL], during);
        Mark::OutOfLoadBalancers.remove(&mut node);
        assert_eq!(super::node::patch(&before, &node), None);
    }
}

#[test]
fn a_unit_has_ended_well_only_if_systemd_says_so() {
    use super::unit::{State, Status};
    let state = |active: &str, sub: &str, code: u8, status: u8| {
        let shown = format!(
            "LoadState=loaded\nActiveState={active}\nSubState={sub}\nExecMainCode={code}\nExecMainStatus={status}\nInvocationID=1\nDescription=d"
        );
        Status::parse(&shown).unwrap().unwrap().state
    };
    assert_eq!(state("active", "exited", 1, 0), State::Ended(0));
    assert_eq!(state("active", "running", 0, 0), State::Running);
    assert_eq!(state("failed", "failed", 1, 3), State::Ended(3));
    // systemd counts an end by SIGTERM as clean.
    assert_eq!(state("active", "exited", 2, 15), State::Ended(143));
    assert_eq!(Status::parse("LoadState=not-found"), Ok(None));
    assert!(Status::parse("").is_err());
}

#[test]
fn only_files_that_the_kubelet_reads_can_be_strays() {
    let lines = [
        "etcd.yaml:    image: registry.example:5000/etcd:3.5.21-0",
        "etcd.yaml~:    image: \"registry.example/etcd:3.5.16-0@sha256:00\"",
        ".etcd.yaml.swp:    image: etcd:3.5.16-0",
        "old/etcd.yaml:    image: etcd:3.5.16-0",
        "notes.yaml:  # image: etcd:3.5.16-0",
        "kube-vip.yaml:    image: kube-vip:v0.8",
    ];
    let lines = lines.map(|line| format!("/etc/kubernetes/manifests/{line}\n")).concat();
    let images = super::kubeadm::manifest_images(&lines);
    let found = Vec::from_iter(images.iter().map(|it| (it.file, it.tag, it.is_stray())));
    assert_eq!(found, [("etcd.yaml", "3.5.21-0", false), ("etcd.yaml~", "3.5.16-0", true)]);
}

#[test]
fn a_control_plane_pod_is_waited_for_only_while_it_may_be_restarting() {
    let is_restarting = |status: &str, since: &str| {
        let condition = json!({"type": "Ready", "status": status, "lastTransitionTime": format!("2026-01-10T{since}Z")});
        let pod: Pod =
            serde_json::from_value(json!({"status": {"conditions": [condition]}})).unwrap();
        super::leaders::is_restarting(&pod, "2026-01-10T22:00:00Z".parse().unwrap())
    };
    assert!(is_restarting("False", "21:59:30"));
    assert!(!is_restarting("True", "21:59:30") && !is_restarting("False", "21:50:00"));
}

#[test]
fn with_an_external_etcd_one_other_api_server_is_enough() {
    let member = |name: &str, up| Member {
        name: name.into(),
        etcd: up,
        api_server: up,
        external_etcd: true,
        ..Member::default()
    };
    assert_eq!(objection_to_sparing(&[member("a", true), member("b", true)], "a"), None);
    assert!(objection_to_sparing(&[member("a", true), member("b", false)], "a").is_some());
}
