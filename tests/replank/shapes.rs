//! Windows, zones, identities, unmanaged disks and data disks, and the generator's own output.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, ForeignVm, GeneratorOutput, Machine, Sample};
use serde_json::{Value, json};

use crate::fixture::{Fixture, OLD, sleep};
use crate::left_out::shared_folder;
use crate::samples::SampleParts;

const NETWORK: &str = "/subscriptions/5b5c41b7-0000-4000-8000-000000000001/resourceGroups/network/providers/Microsoft.Network/virtualNetworks/company";

fn each<T>(fixture: &Fixture, pool: &str, part: impl Fn(Machine) -> T) -> Vec<T> {
    fixture.pool(pool).into_iter().map(part).collect()
}

async fn read_vm(fixture: &Fixture, name: &str) -> Value {
    fixture.azure("GET", &format!("Microsoft.Compute/virtualMachines/{name}"), Value::Null).await
}

#[tokio::test(start_paused = true)]
async fn the_generators_own_output_is_upgraded() {
    let Some(clusters) = shared_folder("clusters", "upgrading the generator's own output") else {
        return;
    };
    for cluster in clusters.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let [before, after] = ["before", "after"].map(|part| {
            let read = |file| {
                serde_json::from_slice(&std::fs::read(cluster.join(part).join(file)).unwrap())
                    .unwrap()
            };
            GeneratorOutput {
                apimodel: read("apimodel.json"),
                template: read("azuredeploy.json"),
                parameters: read("azuredeploy.parameters.json"),
            }
        });
        eprintln!("upgrading {}", cluster.display());
        let own = Sample::from_generated(before, after).unwrap();
        let fixture = Fixture::with("minimal", |sample| *sample = own);
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn windows_successors_are_named_and_tagged_as_the_generator_would() {
    let namesake = ForeignVm {
        name: "2828k8s017".into(),
        tags: [("resourceNameSuffix".into(), "28289".into())].into(),
    };
    let fixture = Fixture::with("windows", |sample| sample.azure_mut().foreign_vms.push(namesake));
    assert_eq!(each(&fixture, "early", |it| it.name), ["28284k8s9020"]);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(each(&fixture, "win", |it| it.name), ["2828k8s012", "2828k8s013"]);
    assert_eq!(each(&fixture, "early", |it| it.name), ["2828k8s021"]);
    let tags = &read_vm(&fixture, "2828k8s021").await["tags"];
    assert_eq!(
        [&tags["poolName"], &tags["resourceNameSuffix"], &tags["orchestrator"]],
        ["early", "28284", "Kubernetes:1.34.3"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_windows_vm_is_restored_and_rebuilt_under_its_early_name() {
    let (fixture, inputs) =
        (Fixture::of("windows"), [("max_surge", "0"), ("pools", "[master, early]")]);
    let outcome =
        fixture.inject(Fault::NodeNeverJoins { vm: "k8s9".into() }).upgrade(&inputs).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["28284k8s9020"]);
    assert_eq!(each(&fixture, "early", |it| (it.ready, it.version)), [(true, Some(OLD.into()))]);
    fixture.twin().clear_faults();
    fixture.assert_stopped(&fixture.upgrade(&inputs).await, Status::Succeeded, &[]);
    assert_eq!(
        each(&fixture, "early", |it| (it.name, it.version)),
        [("28284k8s9020".into(), Some("1.34.3".into()))]
    );
}

#[tokio::test(start_paused = true)]
async fn machines_keep_their_zones_and_a_user_assigned_identity_needs_no_right_to_assign_roles() {
    let fixture = Fixture::with("zones", |sample| sample.azure_mut().may_assign_roles = false);
    let zones = || ["master", "web"].map(|pool| each(&fixture, pool, |it| it.zone.unwrap()));
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(zones(), [["1", "2", "3"]; 2]);
    assert_eq!(
        read_vm(&fixture, &fixture.vm("master-1")).await["identity"]["type"],
        "UserAssigned"
    );
}

/// With a role for `master-0` and `web-0` that the template knows nothing of.
async fn with_extra_roles() -> Fixture {
    let fixture = Fixture::of("system-identity");
    for vm in ["master-0", "web-0"] {
        let principal = read_vm(&fixture, &fixture.vm(vm)).await["identity"]["principalId"].clone();
        let role = json!({"properties": {"principalId": principal, "roleDefinitionId": "/roleDefinitions/network"}});
        fixture
            .azure(
                "PUT",
                &format!("{NETWORK}/providers/Microsoft.Authorization/roleAssignments/of-{vm}"),
                role,
            )
            .await;
    }
    fixture
}

#[tokio::test(start_paused = true)]
async fn a_new_identity_gets_the_roles_of_the_old_one_also_when_that_is_brought_back() {
    let fixture = with_extra_roles().await;
    let roles = || ["master", "web"].map(|pool| each(&fixture, pool, |it| it.roles));
    let before = roles();
    assert_eq!((before[0][0].len(), before[0][1].len()), (2, 1));
    let outcome = fixture.inject(Fault::NodeNeverJoins { vm: "master".into() }).upgrade(&[]).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["master"]);
    assert_eq!((roles(), fixture.version_of("master-0")), (before.clone(), Some(OLD.into())));
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(roles(), before);
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_may_not_assign_roles_is_refused() {
    let fixture =
        Fixture::with("system-identity", |sample| sample.azure_mut().may_assign_roles = false);
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["roleAssignments/write", "User Access Administrator"],
    );
}

#[tokio::test(start_paused = true)]
async fn an_etcd_blob_of_any_name_is_found_again_without_the_journal() {
    let fixture =
        Fixture::with("unmanaged-disks", |sample| sample.azure_mut().azure_named_etcd_disks = true);
    let disks = each(&fixture, "master", |it| it.data_disks);
    fixture
        .crash_when(&[], |fixture| fixture.twin().requests().iter().any(|it| it.method == "DELETE"))
        .await;
    sleep(600).await;
    assert_eq!(fixture.machine("master-0"), None);
    let elsewhere = fixture.elsewhere();
    elsewhere.assert_upgraded(&elsewhere.upgrade(&[]).await).await;
    assert_eq!(
        (each(&fixture, "master", |it| it.data_disks), fixture.twin().snapshots().len()),
        (disks, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_master_is_restored_from_its_os_blob() {
    let fixture = Fixture::of("unmanaged-disks");
    let outcome =
        fixture.inject(Fault::FailDeployment { vm: "master".into(), times: 9 }).upgrade(&[]).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["VMExtensionProvisioningError"]);
    assert_eq!(
        each(&fixture, "master", |it| (it.ready, it.version)),
        vec![(true, Some(OLD.into())); 3]
    );
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn blobs_that_could_not_be_deleted_or_kept_are_refused() {
    use replank::rehearsal::twin::Outcome;
    let fixture = Fixture::of("unmanaged-disks");
    fixture.inject(Fault::Request {
        method: "POST".into(),
        path_contains: "listKeys".into(),
        skip: 0,
        times: 9,
        outcome: Outcome::Status(403),
    });
    fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &["read the key"]);
    fixture.twin().clear_faults();
    fixture.edit_file("after/apimodel.json", |it| {
        it["properties"]["masterProfile"]["storageProfile"] = json!("ManagedDisks")
    });
    fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &["storageProfile"]);
}

#[tokio::test(start_paused = true)]
async fn an_agent_gets_its_data_disks_back_after_a_failed_attempt_and_a_crash() {
    let fixture = Fixture::of("data-disks");
    let disks = || each(&fixture, "store", |it| (it.name, it.data_disks));
    let before = disks();
    assert_eq!(before[0].1.len(), 2);
    fixture.inject(Fault::FailDeployment { vm: "store".into(), times: 1 });
    fixture.crash_when(&[], |fixture| fixture.said("removing the failed attempt")).await;
    let elsewhere = fixture.elsewhere();
    elsewhere.assert_upgraded(&elsewhere.upgrade(&[]).await).await;
    assert_eq!(disks(), before);
    elsewhere.assert_upgraded(&elsewhere.upgrade(&[("force", "true")]).await).await;
    assert_eq!(disks(), before);
}

#[tokio::test(start_paused = true)]
async fn the_volume_of_a_stopped_vm_outlives_it() {
    let fixture = Fixture::of("data-disks");
    let volume = || fixture.azure("GET", "Microsoft.Compute/disks/pv-shop-ledger", Value::Null);
    let before = volume().await;
    let holder = before["managedBy"].as_str().unwrap().rsplit('/').next().unwrap();
    fixture
        .assert_upgraded(&fixture.inject(Fault::PowerOff { vm: holder.into() }).upgrade(&[]).await)
        .await;
    let after = volume().await;
    assert_eq!(
        (&after["properties"]["uniqueId"], &after["tags"]),
        (&before["properties"]["uniqueId"], &json!({}))
    );
}
