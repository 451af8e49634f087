//! Whether Azure can carry the plan out.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Limits};
use serde_json::json;

use super::{found_with, passes, trips};
use crate::fixture::{Fixture, resize, said, sleep};
use crate::samples::SampleParts;

/// On Azure: one master and two agents of two cores each, with a disk each and one for etcd.
fn limited(change: impl FnOnce(&mut Limits)) -> Fixture {
    Fixture::with("one-master", |sample| change(&mut sample.azure_mut().limits))
}

#[tokio::test(start_paused = true)]
async fn validation_covers_every_pool() {
    let fixture = Fixture::of("three-masters");
    fixture.inject(Fault::RejectTemplate { message: "a bad day".into() });
    let findings = found_with(&fixture, "validation", &[]).await;
    for (finding, pool) in findings.iter().zip(["master", "web", "web2"]) {
        assert!(
            finding.starts_with(&format!("blocker [validation] pool {pool}:"))
                && finding.contains("a bad day"),
            "{finding}"
        );
    }
    assert_eq!(findings.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn f27_only_the_missing_image_and_size_are_named() {
    let fixture = Fixture::with("windows", |sample| {
        sample.azure_mut().withdrawn.push("windows-2022".into());
        sample.after_mut().parameters["parameters"]["webVMSize"]["value"] = json!("Standard_A9");
    });
    let images = found_with(&fixture, "images", &[]).await;
    assert!(
        images.len() == 3 && images.iter().all(|it| it.contains("windows-2022")),
        "{images:#?}"
    );
    trips(&fixture, "vm_sizes", "blocker", "pool web:").await;
    assert_eq!(found_with(&fixture, "images", &[("control_plane_only", "true")]).await, [""; 0]);
    assert_eq!(fixture.findings(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn cores_suffice_or_the_shortfall_is_given() {
    let with_quota =
        |cores| Fixture::with("one-master", |sample| sample.azure_mut().core_quota = cores);
    trips(&with_quota(7), "cores", "blocker", "1 short").await;
    passes(&with_quota(8), "cores").await;
}

/// The least that the check accepts is enough for the upgrade, and one less is refused.
#[tokio::test(start_paused = true)]
async fn f26_each_other_quota_is_worked_out_for_the_peak() {
    type Set = fn(&mut Limits, usize);
    let quotas: [(&str, Set, usize); 4] = [
        ("vm_quota", |limits, limit| limits.vms = limit, 4),
        ("vm_quota", |limits, limit| limits.family_cores = limit, 8),
        ("disk_quota", |limits, limit| limits.disks = limit, 6),
        ("nic_quota", |limits, limit| limits.nics = limit, 5),
    ];
    for (check, set, enough) in quotas {
        trips(&limited(|limits| set(limits, enough - 1)), check, "blocker", "1 short").await;
        let fixture = limited(|limits| set(limits, enough));
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn f26_the_subnet_has_room_for_the_surge_and_for_what_lingers() {
    // Eleven addresses, and two go at once beside two old ones that linger.
    let with_agents = |count| {
        Fixture::with("one-master", |sample| {
            resize(sample, "web", count);
            sample.azure_mut().limits.subnet_prefix = 28;
        })
    };
    let fixture = with_agents(7);
    trips(
        &fixture,
        "addresses",
        "blocker",
        "subnet k8s-subnet: it takes 6 more at the peak, and 8 of 11 are used: 3 short",
    )
    .await;
    assert_eq!(found_with(&fixture, "addresses", &[("max_surge", "0")]).await, [""; 0]);
    let fixture = with_agents(6);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_lock_counts_if_it_is_on_what_must_go() {
    let locked = |name: &str| limited(|limits| limits.locked.push(name.to_owned()));
    for name in ["one-master", "k8s-master-27182818-0", "k8s-web-27182818-nic-1"] {
        trips(&locked(name), "locks", "blocker", &format!("CanNotDelete on {name}")).await;
    }
    assert_eq!(
        found_with(&locked("k8s-web-27182818-1"), "locks", &[("control_plane_only", "true")]).await,
        [""; 0]
    );
    for name in ["k8s-web-16180339-0", "k8s-master-31415926-0-etcddisk"] {
        passes(
            &Fixture::with("three-masters", |sample| {
                sample.azure_mut().limits.locked.push(name.into())
            }),
            "locks",
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_credential_may_delete_and_create() {
    let denied = |action: &str| {
        limited(|limits| limits.denied_actions.push(format!("Microsoft.Compute/{action}")))
    };
    for action in ["virtualMachines/delete", "virtualMachines/write", "snapshots/write"] {
        trips(&denied(action), "permissions", "blocker", action).await;
    }
    assert_eq!(
        found_with(&denied("snapshots/write"), "permissions", &[("etcd_snapshot", "false")]).await,
        [""; 0]
    );
    passes(&denied("virtualMachineScaleSets/write"), "permissions").await;
}

/// Otherwise the checks above would be held to nothing.
#[tokio::test(start_paused = true)]
async fn what_a_waived_check_foresaw_does_happen() {
    type Change = fn(&mut Limits);
    let cases: [(&str, Change, &str); 5] = [
        ("vm_quota", |limits| limits.vms = 3, "virtualMachines quota"),
        ("nic_quota", |limits| limits.nics = 3, "NetworkInterfaceCountLimitReached"),
        ("addresses", |limits| limits.subnet_prefix = 29, "SubnetIsFull"),
        ("locks", |limits| limits.locked.push("one-master".into()), "ScopeLocked"),
        (
            "permissions",
            |limits| limits.denied_actions.push("Microsoft.Compute/virtualMachines/delete".into()),
            "AuthorizationFailed",
        ),
    ];
    for (check, change, error) in cases {
        let outcome = limited(change).upgrade(&[("skip_checks", check)]).await;
        assert!(
            outcome.status == Status::Failed && said(&outcome).contains(error),
            "{check}: {}",
            said(&outcome)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn f30_the_nodes_service_principal_can_sign_in() {
    let fixture = Fixture::of("minimal");
    fixture.edit_file("after/azuredeploy.parameters.json", |it| {
        it["parameters"]["servicePrincipalClientSecret"]["value"] = json!("expired-last-week")
    });
    trips(&fixture, "service_principal", "blocker", "is rejected").await;
}

#[tokio::test(start_paused = true)]
async fn f27_an_image_of_the_operators_own_is_looked_for_too() {
    let managed = json!({"name": "hardened", "resourceGroup": "images"});
    let mut gallery = managed.clone();
    gallery["subscriptionId"] = json!("5b5c41b7-0000-4000-8000-000000000001");
    (gallery["gallery"], gallery["version"]) = (json!("shop"), json!("1.2.3"));
    let group = "/subscriptions/5b5c41b7-0000-4000-8000-000000000001/resourceGroups/images";
    for (reference, path) in
        [(managed, "images/hardened"), (gallery, "galleries/shop/images/hardened/versions/1.2.3")]
    {
        let id = format!("{group}/providers/Microsoft.Compute/{path}");
        let with = |withdrawn: &str| {
            Fixture::with("one-master", |sample| {
                sample.azure_mut().withdrawn.push(withdrawn.into());
                sample.after_mut().apimodel["properties"]["masterProfile"]["imageReference"] =
                    reference.clone();
                let mut resources =
                    sample.after_mut().template["resources"].as_array_mut().unwrap().iter_mut();
                let master = resources.find(|it| it["tags"]["poolName"] == "master").unwrap();
                master["properties"]["storageProfile"]["imageReference"] = json!({ "id": id });
            })
        };
        trips(&with("hardened"), "images", "blocker", &id).await;
        passes(&with("another"), "images").await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_history_of_deployments_has_room_for_those_under_way() {
    let fixture = Fixture::with("minimal", |sample| sample.azure_mut().page_size = 500);
    let deploy = async |number: u32| {
        let template = json!({"$schema": fixture.sample.before().template["$schema"], "contentVersion": "1.0.0.0", "resources": []});
        let body =
            json!({"properties": {"mode": "Incremental", "template": template, "parameters": {}}});
        fixture.azure("PUT", &format!("Microsoft.Resources/deployments/old-{number}"), body).await;
        sleep(1).await;
    };
    // The cluster's own is there already.
    for number in 1..797 {
        deploy(number).await;
    }
    passes(&fixture, "deployment_history").await;
    deploy(797).await;
    trips(&fixture, "deployment_history", "blocker", "1 short").await;
}
