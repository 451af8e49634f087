//! Upgrades in which nothing goes wrong.

use replank::engine::{Status, Value as Output};
use replank::rehearsal::twin::{AddonMode, Autoscaler, samples};
use serde_json::{Value, json};

use crate::samples::SampleParts;
use crate::stage::{NEW, OLD, Stage, resize};

#[tokio::test(start_paused = true)]
async fn every_sample_ends_upgraded_with_its_capacity_and_its_etcd_disks() {
    for name in crate::stage::aks_engine_samples() {
        let stage = Stage::of(name);
        let disks = || {
            stage
                .twin()
                .machines()
                .into_iter()
                .filter(|it| it.name.contains("master"))
                .map(|it| it.data_disks)
        };
        let (before, web): (Vec<_>, _) = (disks().collect(), stage.twin().fewest_ready("web"));
        stage.assert_upgraded(&stage.upgrade(&[]).await).await;
        assert_eq!(disks().collect::<Vec<_>>(), before);
        assert_eq!(
            (stage.twin().fewest_ready("master"), stage.twin().fewest_ready("web")),
            (before.len() - 1, web),
            "{name}"
        );
        assert_eq!(stage.twin().vms_made(), stage.rehearsal.replaced().len());
    }
}

#[tokio::test(start_paused = true)]
async fn one_snapshot_stays_and_is_named() {
    let stage = Stage::of("minimal");
    let outputs = stage.upgrade(&[]).await.outputs;
    let [kept] = &stage.twin().snapshots()[..] else { panic!("{:?}", stage.twin().snapshots()) };
    assert!(kept.contains(&stage.vm("master-0")), "it is the one from before any change");
    assert_eq!(outputs.get("etcd_snapshots"), Some(&Output::List(vec![kept.as_str().into()])));

    let stage = Stage::of("minimal");
    stage.assert_upgraded(&stage.upgrade(&[("etcd_snapshot", "false")]).await).await;
    assert_eq!(stage.twin().snapshots(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn surge_is_a_window_led_by_one_node() {
    let stage = Stage::with("minimal", |sample| resize(sample, "web", 7));
    let mut most = 0;
    let watch = async {
        loop {
            let agents: Vec<_> =
                stage.twin().machines().into_iter().filter(|it| it.name.contains("web")).collect();
            assert!(agents.len() <= 8 || stage.machine("web-0").is_none(), "the first goes alone");
            most = most.max(agents.len());
            crate::stage::sleep(20).await;
        }
    };
    tokio::select! {
        outcome = stage.upgrade(&[]) => stage.assert_upgraded(&outcome).await,
        () = watch => {}
    }
    assert_eq!((most, stage.twin().fewest_ready("web")), (10, 7), "33% of 7 is 3");
}

#[tokio::test(start_paused = true)]
async fn without_surge_agents_are_rebuilt_in_place_and_keep_what_is_theirs() {
    for node_survives in [true, false] {
        let stage = Stage::of("three-masters");
        let uid = stage.node("web2-1").await["metadata"]["uid"].clone();
        let cloud_controller = async {
            let old = stage.machine("web2-1").unwrap().vm_id;
            stage.until(|stage| stage.machine("web2-1").is_none_or(|now| now.vm_id != old)).await;
            if !node_survives {
                stage
                    .kube("DELETE", &format!("/api/v1/nodes/{}", stage.vm("web2-1")), Value::Null)
                    .await;
            }
        };
        let (outcome, ()) = tokio::join!(stage.upgrade(&[("max_surge", "0")]), cloud_controller);
        stage.assert_upgraded(&outcome).await;
        assert!(stage.rehearsal.replaced().iter().all(|it| it.by.as_ref() == Some(&it.name)));
        assert_eq!(stage.twin().fewest_ready("web"), 2);
        let node = stage.node("web2-1").await;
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
    let stage = Stage::of("minimal");
    let outcome = stage.upgrade(&[("control_plane_only", "true")]).await;
    assert_eq!(
        outcome.outputs.get("left_outdated"),
        Some(&Output::List(vec![stage.vm("web-0").as_str().into()]))
    );
    assert_eq!(
        (stage.version_of("master-2").unwrap(), stage.version_of("web-0").unwrap()),
        (NEW.into(), OLD.into())
    );
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert_eq!(stage.twin().vms_made(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_rerun_after_success_changes_nothing_and_force_replaces_everything() {
    let stage = Stage::of("minimal");
    stage.upgrade(&[]).await;
    let changes = stage.changes();
    assert_eq!((stage.upgrade(&[]).await.status, stage.changes()), (Status::Succeeded, changes));
    for made in [8, 12] {
        stage.assert_upgraded(&stage.upgrade(&[("force", "true")]).await).await;
        assert_eq!(stage.twin().vms_made(), made);
    }
}

#[tokio::test(start_paused = true)]
async fn the_apimodel_is_saved_with_its_unknown_fields_and_backed_up() {
    let stage = Stage::of("minimal");
    stage.edit_file("before/apimodel.json", |model| {
        model["properties"]["agentPoolProfiles"][0]["costCentre"] = json!(7)
    });
    let before = stage.file("before/apimodel.json");
    stage.upgrade(&[]).await;
    let mut expected = stage.sample.after().apimodel.clone();
    expected["properties"]["agentPoolProfiles"][0]["costCentre"] = json!(7);
    assert_eq!(
        (stage.file("before/apimodel.json"), stage.file("before/apimodel.1.33.4.json")),
        (Some(expected), before)
    );
}

#[tokio::test(start_paused = true)]
async fn an_autoscaler_that_the_addon_manager_revives_removes_no_new_node() {
    let stage = Stage::with("three-masters", |it| {
        it.description.autoscaler = Some(Autoscaler { replicas: 2, mode: AddonMode::Reconcile })
    });
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert_eq!(stage.autoscaler_replicas().await, 2);
    assert!(
        !stage
            .kube("GET", "/api/v1/nodes", Value::Null)
            .await
            .to_string()
            .contains("scale-down-disabled")
    );
}

#[tokio::test(start_paused = true)]
async fn a_cluster_from_before_leases_is_locked_with_a_config_map() {
    let stage = Stage::with("minimal", |sample| {
        *sample = samples::get_at("minimal", "1.13.12", "1.14.8").unwrap()
    });
    assert_eq!((stage.upgrade(&[]).await.status, stage.harm()), (Status::Succeeded, vec![]));
    let lock = stage
        .kube("GET", "/api/v1/namespaces/kube-system/configmaps/replank-lock", Value::Null)
        .await;
    assert_eq!(
        (&lock["data"]["holderIdentity"], stage.version_of("web-1")),
        (&json!(""), Some("1.14.8".into()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_is_seen_alive_on_a_server_without_the_group_of_leases() {
    let stage = Stage::with("minimal", |sample| {
        *sample = samples::get_at("minimal", "1.10.13", "1.11.10").unwrap()
    });
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn f8_a_fixed_property_of_a_shared_resource_is_not_contested() {
    let stage = Stage::of("minimal");
    stage.edit_file("after/azuredeploy.json", |template| {
        let resources = template["resources"].as_array_mut().unwrap().iter_mut();
        let sets = resources.filter(|it| it["type"] == "Microsoft.Compute/availabilitySets");
        let changed = sets.map(|it| it["properties"]["platformFaultDomainCount"] = json!(7));
        assert_eq!(changed.count(), 2);
    });
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}
