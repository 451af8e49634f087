//! Which machine is replaced by which, and in which batch.

use std::collections::BTreeSet;

use replank_engine::Amount;
use replank_kubernetes::versions::release;
use serde_json::{Value, json};

use super::batches::{batch_size, into_batches};
use super::direction::objection_to_upgrade;
use super::{Assignments, Choices, make_plan};
use crate::azure::{Disk, Instance, Nic, Provisioning, Vm};
use crate::inventory::{Inventory, Machine, Observed, take_inventory};
use crate::names::Slot;
use crate::scale_set::surge::{Growth, Surge};
use crate::testing::{model, version};

fn vms(names: &[&str]) -> Vec<Vm> {
    let vm = |name: &&str| Vm {
        name: name.to_string(),
        vm_id: format!("id-{name}"),
        provisioning: Provisioning::Succeeded,
        ..Vm::default()
    };
    names.iter().map(vm).collect()
}

fn inventory(observed: &Observed, pools: Value) -> Inventory {
    take_inventory(observed, &model(pools), "37431234", &version("1.34.3")).unwrap()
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
        last: Default::default(),
        tied: Default::default(),
    }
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
    let observed = Observed {
        vms: vms(&[
            "k8s-master-37431234-0",
            "3743k8s010",
            "3743k8s0211",
            "37431k8s90112",
            "37431k8s9010",
        ]),
        ..Observed::default()
    };
    let cluster = inventory(
        &observed,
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

#[test]
fn a_successor_gets_an_index_that_nothing_has_and_keeps_it_in_a_later_plan() {
    let mut observed = Observed {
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
        ..Observed::default()
    };
    let mut assignments = Assignments::new();
    let mut successors = |observed: &Observed| {
        let plan = make_plan(
            &inventory(observed, json!([{"name": "web"}, {"name": "web2"}])),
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
    assert_eq!(successors(&observed), [5, 6]);
    observed.vms.remove(1);
    assert_eq!(successors(&observed), [6], "not 0, which has just come free");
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
fn a_scale_set_with_fewer_instances_than_zones_may_leave_a_zone_empty() {
    use crate::inventory::{Pool, ScaleSetState};
    for (now, expected) in
        [("123", ["", "", ""].as_slice()), ("1", &["23"]), ("12", &["123", "123"])]
    {
        let machine = |(index, zone): (u32, char)| Machine {
            name: index.to_string(),
            vm_id: index.to_string(),
            zone: Some(zone.into()),
            ..Machine::default()
        };
        let zones = "123".chars().map(String::from).collect();
        let pool = Pool {
            machines: (0..).zip(now.chars()).map(machine).collect(),
            scale_set: Some(ScaleSetState { name: "set".into(), model_version: None, zones }),
            ..Pool::default()
        };
        let observed = Observed { vms: vms(&["k8s-master-37431234-0"]), ..Observed::default() };
        let cluster = Inventory {
            pools: [("web".to_owned(), pool)].into(),
            ..inventory(&observed, json!([]))
        };
        let plan = make_plan(&cluster, &choices(true), &mut Assignments::new()).unwrap();
        let stages = super::drains::drains(&plan, &cluster, true, true);
        assert_eq!(
            Vec::from_iter(stages[0][0].nodes.iter().map(|it| it.zones.concat())),
            expected,
            "{now}"
        );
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
