//! Pools that are scale sets.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Sample};
use serde_json::{Value, json};

use crate::fixture::{Fixture, NEW, OLD, sleep};
use crate::samples::SampleParts;

const WEB: &str = "k8s-web-22360679-vmss";

fn path(set: &str) -> String {
    format!("Microsoft.Compute/virtualMachineScaleSets/{set}")
}

async fn scale(fixture: &Fixture, set: &str, capacity: usize) {
    fixture.azure("PATCH", &path(set), json!({"sku": {"capacity": capacity}})).await;
    sleep(600).await;
}

fn versions(fixture: &Fixture, pool: &str) -> Vec<String> {
    fixture.pool(pool).into_iter().filter(|it| it.ready).filter_map(|it| it.version).collect()
}

/// Changes the set as it was first deployed, and not the files.
fn as_deployed(sample: &mut Sample) -> &mut Value {
    let resources = sample.azure_mut().generated.template["resources"].as_array_mut().unwrap();
    resources.iter_mut().find(|it| it["tags"]["poolName"] == "web").unwrap()
}

#[tokio::test(start_paused = true)]
async fn instances_are_replaced_although_the_model_and_their_tags_are_new_already() {
    let fixture = Fixture::of("scale-set");
    fixture.upgrade(&[("control_plane_only", "true")]).await;
    let update = "  update: { uses: aks-engine/update-scale-set, with: { templates: TEMPLATES, pool: web } }";
    assert_eq!(fixture.steps(update).await.status, Status::Succeeded);
    let instance =
        fixture.azure("GET", &format!("{}/virtualMachines/0", path(WEB)), Value::Null).await;
    assert_eq!(instance["tags"]["orchestrator"], format!("Kubernetes:{NEW}"));
    assert_eq!(versions(&fixture, "web"), [OLD; 3]);

    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    let changes = fixture.changes();
    assert_eq!(
        (fixture.upgrade(&[]).await.status, fixture.changes()),
        (Status::Succeeded, changes)
    );
    fixture.assert_upgraded(&fixture.upgrade(&[("force", "true")]).await).await;
    assert_eq!(fixture.twin().vms_made(), 8);
    let store =
        fixture.kube("GET", "/api/v1/namespaces/kube-system/configmaps/replank", Value::Null).await;
    assert!(!store.to_string().contains("scale-set."), "{store}");
}

#[tokio::test(start_paused = true)]
async fn a_set_keeps_its_real_size_and_what_was_added_to_it_and_an_empty_one_gets_the_model() {
    let fixture = Fixture::with("scale-set", |sample| {
        sample.description.autoscaler = None;
        let set = as_deployed(sample);
        set["tags"]["cluster-autoscaler-enabled"] = json!("true");
        set["properties"]["platformFaultDomainCount"] = json!(2);
        set["identity"] =
            json!({"type": "UserAssigned", "userAssignedIdentities": {"/identities/pods": {}}});
    });
    scale(&fixture, WEB, 5).await;
    assert_eq!((fixture.upgrade(&[]).await.status, fixture.harm()), (Status::Succeeded, vec![]));
    assert_eq!(versions(&fixture, "web"), [NEW; 5]);
    let set = fixture.azure("GET", &path(WEB), Value::Null).await;
    assert_eq!(
        (&set["sku"]["capacity"], &set["tags"]["cluster-autoscaler-enabled"]),
        (&json!(5), &json!("true"))
    );
    assert_eq!(set["identity"]["userAssignedIdentities"], json!({"/identities/pods": {}}));
    scale(&fixture, "k8s-idle-22360679-vmss", 1).await;
    assert_eq!(versions(&fixture, "idle"), [NEW]);
}

#[tokio::test(start_paused = true)]
async fn a_new_node_has_its_taint_before_it_is_ready() {
    let fixture = Fixture::of("scale-set");
    let taint = json!({"key": "shop.example/dedicated", "effect": "NoSchedule"});
    let node = |name: &str| format!("/api/v1/nodes/{}", name.to_lowercase());
    fixture
        .kube("PATCH", &node(&format!("{WEB}000000")), json!({"spec": {"taints": [taint]}}))
        .await;
    let first = async {
        let new = |fixture: &Fixture| {
            fixture
                .pool("web")
                .into_iter()
                .find(|it| it.ready && it.version.as_deref() == Some(NEW))
        };
        fixture.until(|fixture| new(fixture).is_some()).await;
        fixture.kube("GET", &node(&new(&fixture).unwrap().name), Value::Null).await
    };
    let (outcome, first) = tokio::join!(fixture.upgrade(&[]), first);
    fixture.assert_upgraded(&outcome).await;
    assert_eq!(first["spec"]["taints"], json!([taint]));
    let nodes = fixture.kube("GET", "/api/v1/nodes", Value::Null).await.to_string();
    assert_eq!(
        ["dedicated", "gold", "reports"]
            .map(|it| nodes.matches(&format!("shop.example/{it}")).count()),
        [1; 3]
    );
}

#[tokio::test(start_paused = true)]
async fn bad_instances_are_removed_and_the_old_ones_keep_serving() {
    let vm = || "vmss".to_owned();
    for (fault, made, words) in [
        (Fault::FailDeployment { vm: vm(), times: 9 }, 4, "VMExtensionProvisioningError"),
        (Fault::NodeNeverJoins { vm: vm() }, 2, "to register"),
        (Fault::BootsOldVersion { vm: vm() }, 2, "it runs 1.33.4"),
    ] {
        let fixture = Fixture::of("scale-set");
        let before = fixture.pool("web");
        fixture.assert_stopped(&fixture.inject(fault).upgrade(&[]).await, Status::Failed, &[words]);
        assert_eq!((fixture.pool("web"), fixture.twin().vms_made()), (before, made));
        fixture.twin().clear_faults();
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopped_instance_and_one_that_has_failed_are_replaced() {
    let fixture = Fixture::with("scale-set", |it| it.description.autoscaler = None);
    fixture
        .inject(Fault::FailDeployment { vm: "vmss".into(), times: 1 })
        .inject(Fault::PowerOff { vm: "vmss000000".into() });
    scale(&fixture, WEB, 4).await;
    assert_eq!((fixture.upgrade(&[]).await.status, fixture.harm()), (Status::Succeeded, vec![]));
    assert_eq!(
        (versions(&fixture, "web"), fixture.pool("web").len()),
        (vec![NEW.to_owned(); 4], 4)
    );
}

#[tokio::test(start_paused = true)]
async fn a_blocked_drain_keeps_both_instances_and_the_next_run_adds_no_third() {
    let fixture = Fixture::of("scale-set");
    let budget = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/ledger";
    fixture.kube("PATCH", budget, json!({"spec": {"maxUnavailable": 0}})).await;
    fixture.assert_stopped(
        &fixture.upgrade(&[("skip_checks", "budgets")]).await,
        Status::Failed,
        &["ledger"],
    );
    assert_eq!(fixture.pool("web").len(), 4);
    fixture.kube("PATCH", budget, json!({"spec": {"maxUnavailable": 1}})).await;
    let elsewhere = fixture.elsewhere();
    elsewhere.assert_upgraded(&elsewhere.upgrade(&[]).await).await;
    assert_eq!(fixture.twin().vms_made(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_set_that_cannot_be_replaced_safely_is_refused() {
    type Change = fn(&mut Value);
    let changes: [(Change, &str); 3] = [
        (|set| set["properties"]["upgradePolicy"]["mode"] = json!("Automatic"), "not Manual"),
        (
            |set| {
                set["properties"]["virtualMachineProfile"]["storageProfile"]["dataDisks"] =
                    json!([{"lun": 0, "createOption": "Empty"}])
            },
            "data disks",
        ),
        (
            |set| {
                (set["name"], set["tags"]["poolName"]) =
                    (json!("k8s-gpu-22360679-vmss"), json!("gpu"))
            },
            "none of the apimodel's pools",
        ),
    ];
    for (change, words) in changes {
        let fixture = Fixture::with("scale-set", |sample| change(as_deployed(sample)));
        fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &[words]);
    }
    let fixture = Fixture::of("scale-set");
    fixture
        .assert_refused_untouched(&fixture.upgrade(&[("max_surge", "0")]).await, &["--max-surge"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_drained_instance_that_is_meant_is_deleted() {
    let fixture = Fixture::of("scale-set");
    let before = fixture.pool("web");
    let delete = |vm_id: &str| {
        format!(
            "  delete: {{ uses: aks-engine/delete-instance, with: {{ templates: TEMPLATES, pool: web, index: 0, vm_id: {vm_id} }} }}"
        )
    };
    fixture.assert_refused_untouched(
        &fixture.steps(&delete(&before[0].vm_id)).await,
        &["is not drained"],
    );
    assert_eq!(fixture.steps(&delete("another")).await.status, Status::Succeeded);
    assert_eq!(fixture.pool("web"), before);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_takes_the_instances_and_the_model_back() {
    let fixture = Fixture::with("scale-set", |it| it.description.autoscaler = None);
    fixture.upgrade(&[]).await;
    let outcome = fixture.run("rollback", &[("version", OLD), ("template_dir", "before")]).await;
    fixture.assert_stopped(&outcome, Status::Succeeded, &[]);
    scale(&fixture, "k8s-idle-22360679-vmss", 1).await;
    assert_eq!(
        (versions(&fixture, "web"), versions(&fixture, "idle")),
        (vec![OLD.to_owned(); 3], vec![OLD.to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn f11_a_script_that_has_displaced_the_generators_is_dropped_only_with_consent() {
    let fixture = Fixture::with("scale-set", |sample| {
        let profile = &mut as_deployed(sample)["properties"]["virtualMachineProfile"];
        profile["extensionProfile"]["extensions"][0]["name"] = json!("harden");
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["[boot_scripts] pool web", "harden"],
    );
    fixture.assert_upgraded(&fixture.upgrade(&[("skip_checks", "boot_scripts")]).await).await;
}
