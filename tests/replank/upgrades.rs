//! Upgrades in which nothing goes wrong.

use replank::engine::{Status, Value as Output};
use replank::rehearsal::twin::{AddonMode, Autoscaler, samples};
use serde_json::{Value, json};

use crate::fixture::{Fixture, NEW, OLD, resize};
use crate::samples::SampleParts;

#[tokio::test(start_paused = true)]
async fn every_sample_ends_upgraded_with_its_capacity_and_its_etcd_disks() {
    for name in crate::fixture::aks_engine_samples() {
        let fixture = Fixture::of(name);
        let disks = || {
            fixture
                .twin()
                .machines()
                .into_iter()
                .filter(|it| it.name.contains("master"))
                .map(|it| it.data_disks)
        };
        let (before, web): (Vec<_>, _) = (disks().collect(), fixture.twin().fewest_ready("web"));
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        assert_eq!(disks().collect::<Vec<_>>(), before);
        assert_eq!(
            (fixture.twin().fewest_ready("master"), fixture.twin().fewest_ready("web")),
            (before.len() - 1, web),
            "{name}"
        );
        assert_eq!(fixture.twin().vms_made(), fixture.rehearsal.replaced().len());
    }
}

#[tokio::test(start_paused = true)]
async fn one_snapshot_stays_and_is_named() {
    let fixture = Fixture::of("minimal");
    let outputs = fixture.upgrade(&[]).await.outputs;
    let [kept] = &fixture.twin().snapshots()[..] else {
        panic!("{:?}", fixture.twin().snapshots())
    };
    assert!(kept.contains(&fixture.vm("master-0")), "it is the one from before any change");
    assert_eq!(outputs.get("etcd_snapshots"), Some(&Output::List(vec![kept.as_str().into()])));

    let fixture = Fixture::of("minimal");
    fixture.assert_upgraded(&fixture.upgrade(&[("etcd_snapshot", "false")]).await).await;
    assert_eq!(fixture.twin().snapshots(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn surge_is_a_window_led_by_one_node() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 7));
    let mut most = 0;
    let watch = async {
        loop {
            let agents: Vec<_> = fixture
                .twin()
                .machines()
                .into_iter()
                .filter(|it| it.name.contains("web"))
                .collect();
            assert!(
                agents.len() <= 8 || fixture.machine("web-0").is_none(),
                "the first goes alone"
            );
            most = most.max(agents.len());
            crate::fixture::sleep(20).await;
        }
    };
    tokio::select! {
        outcome = fixture.upgrade(&[]) => fixture.assert_upgraded(&outcome).await,
        () = watch => {}
    }
    assert_eq!((most, fixture.twin().fewest_ready("web")), (10, 7), "33% of 7 is 3");
}

#[tokio::test(start_paused = true)]
async fn without_surge_agents_are_rebuilt_in_place_and_keep_what_is_theirs() {
    for node_survives in [true, false] {
        let fixture = Fixture::of("three-masters");
        let uid = fixture.node("web2-1").await["metadata"]["uid"].clone();
        let cloud_controller = async {
            let old = fixture.machine("web2-1").unwrap().vm_id;
            fixture
                .until(|fixture| fixture.machine("web2-1").is_none_or(|now| now.vm_id != old))
                .await;
            if !node_survives {
                fixture
                    .kube("DELETE", &format!("/api/v1/nodes/{}", fixture.vm("web2-1")), Value::Null)
                    .await;
            }
        };
        let (outcome, ()) = tokio::join!(fixture.upgrade(&[("max_surge", "0")]), cloud_controller);
        fixture.assert_upgraded(&outcome).await;
        assert!(fixture.rehearsal.replaced().iter().all(|it| it.by.as_ref() == Some(&it.name)));
        assert_eq!(fixture.twin().fewest_ready("web"), 2);
        let node = fixture.node("web2-1").await;
        assert_eq!(node["metadata"]["uid"] == uid, node_survives);
        assert_eq!(node["metadata"]["labels"]["shop.example/tier"], "reports");
        assert_eq!(
            node["spec"]["taints"],
            json!([{"key": "shop.example/dedicated", "value": "reports", "effect": "NoSchedule"}])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_control_plane_can_go_one_night_and_the_agents_the_next() {
    let fixture = Fixture::of("minimal");
    let outcome = fixture.upgrade(&[("control_plane_only", "true")]).await;
    assert_eq!(
        outcome.outputs.get("left_outdated"),
        Some(&Output::List(vec![fixture.vm("web-0").as_str().into()]))
    );
    assert_eq!(
        (fixture.version_of("master-2").unwrap(), fixture.version_of("web-0").unwrap()),
        (NEW.into(), OLD.into())
    );
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(fixture.twin().vms_made(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_rerun_after_success_changes_nothing_and_force_replaces_everything() {
    let fixture = Fixture::of("minimal");
    fixture.upgrade(&[]).await;
    let changes = fixture.changes();
    assert_eq!(
        (fixture.upgrade(&[]).await.status, fixture.changes()),
        (Status::Succeeded, changes)
    );
    for made in [8, 12] {
        fixture.assert_upgraded(&fixture.upgrade(&[("force", "true")]).await).await;
        assert_eq!(fixture.twin().vms_made(), made);
    }
}

#[tokio::test(start_paused = true)]
async fn the_apimodel_is_saved_with_its_unknown_fields_and_backed_up() {
    let fixture = Fixture::of("minimal");
    fixture.edit_file("before/apimodel.json", |model| {
        model["properties"]["agentPoolProfiles"][0]["costCentre"] = json!(7)
    });
    let before = fixture.file("before/apimodel.json");
    fixture.upgrade(&[]).await;
    let mut expected = fixture.sample.after().apimodel.clone();
    expected["properties"]["agentPoolProfiles"][0]["costCentre"] = json!(7);
    assert_eq!(
        (fixture.file("before/apimodel.json"), fixture.file("before/apimodel.1.33.4.json")),
        (Some(expected), before)
    );
}

#[tokio::test(start_paused = true)]
async fn an_autoscaler_that_the_addon_manager_revives_removes_no_new_node() {
    let fixture = Fixture::with("three-masters", |it| {
        it.description.autoscaler = Some(Autoscaler { replicas: 2, mode: AddonMode::Reconcile })
    });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(fixture.autoscaler_replicas().await, 2);
    assert!(
        !fixture
            .kube("GET", "/api/v1/nodes", Value::Null)
            .await
            .to_string()
            .contains("scale-down-disabled")
    );
}

#[tokio::test(start_paused = true)]
async fn a_cluster_from_before_leases_is_locked_with_a_config_map() {
    let fixture = Fixture::with("minimal", |sample| {
        *sample = samples::get_at("minimal", "1.13.12", "1.14.8").unwrap()
    });
    assert_eq!((fixture.upgrade(&[]).await.status, fixture.harm()), (Status::Succeeded, vec![]));
    let lock = fixture
        .kube("GET", "/api/v1/namespaces/kube-system/configmaps/replank-lock", Value::Null)
        .await;
    assert_eq!(
        (&lock["data"]["holderIdentity"], fixture.version_of("web-1")),
        (&json!(""), Some("1.14.8".into()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_is_seen_alive_on_a_server_without_the_group_of_leases() {
    let fixture = Fixture::with("minimal", |sample| {
        *sample = samples::get_at("minimal", "1.10.13", "1.11.10").unwrap()
    });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn f8_a_fixed_property_of_a_shared_resource_is_not_contested() {
    let fixture = Fixture::of("minimal");
    fixture.edit_file("after/azuredeploy.json", |template| {
        let resources = template["resources"].as_array_mut().unwrap().iter_mut();
        let sets = resources.filter(|it| it["type"] == "Microsoft.Compute/availabilitySets");
        let changed = sets.map(|it| it["properties"]["platformFaultDomainCount"] = json!(7));
        assert_eq!(changed.count(), 2);
    });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}
