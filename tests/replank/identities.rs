//! What an operator has granted to the system-assigned identity of a VM.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Outcome};
use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::samples::SampleParts;

const ASSIGNMENTS: &str = "Microsoft.Authorization/roleAssignments";
const BLOB_READER: &str = "/roledefinitions/2a2b9908-6ea1-4ae2-8e65-a410df84e7d1";

async fn principal_of(fixture: &Fixture, vm: &str) -> String {
    let path = format!("Microsoft.Compute/virtualMachines/{vm}");
    fixture.azure("GET", &path, Value::Null).await["identity"]["principalId"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_role_with_data_actions_is_carried_over_with_its_condition() {
    let fixture = Fixture::of("system-identity");
    let granted = json!({
        "roleDefinitionId": BLOB_READER,
        "condition": "@Resource[Microsoft.Storage/storageAccounts/blobServices/containers:name] StringEquals 'logs'",
        "conditionVersion": "2.0",
        "description": "for the log shipper",
    });
    for vm in ["master-0", "web-0"] {
        let mut properties = granted.clone();
        properties["principalId"] = json!(principal_of(&fixture, &fixture.vm(vm)).await);
        let path = format!("{ASSIGNMENTS}/of-{vm}?api-version=2022-04-01");
        fixture.azure("PUT", &path, json!({ "properties": properties })).await;
    }
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;

    let mut holders = Vec::new();
    for machine in fixture.twin().machines() {
        let principal = principal_of(&fixture, &machine.name).await;
        let path =
            format!("{ASSIGNMENTS}?api-version=2022-04-01&$filter=principalId+eq+'{principal}'");
        for role in fixture.azure("GET", &path, Value::Null).await["value"].as_array().unwrap() {
            let properties = &role["properties"];
            if properties["roleDefinitionId"] == BLOB_READER {
                assert!(
                    granted.as_object().unwrap().iter().all(|(key, it)| properties[key] == *it)
                );
                assert_eq!(properties["principalType"], "ServicePrincipal");
                holders.extend(machine.pool.clone());
            }
        }
    }
    assert_eq!(holders, ["master", "web"]);
}

async fn with_a_vault_for(vm: &str, goes_by_roles: bool) -> Fixture {
    let fixture = Fixture::of("system-identity");
    let policy = json!({"objectId": principal_of(&fixture, &fixture.vm(vm)).await.to_uppercase()});
    let properties = json!({"accessPolicies": [policy], "enableRbacAuthorization": goes_by_roles});
    fixture
        .azure("PUT", "Microsoft.KeyVault/vaults/shop", json!({ "properties": properties }))
        .await;
    fixture
}

#[tokio::test(start_paused = true)]
async fn an_identity_that_a_key_vaults_access_policy_names_is_a_blocker() {
    let fixture = with_a_vault_for("web-0", false).await;
    let words = ["[key_vaults] key vault shop", &fixture.vm("web-0")];
    fixture.assert_stopped(&fixture.upgrade(&[]).await, Status::Refused, &words);
    assert_eq!(fixture.rehearsal.replaced(), []);
    let out_of_scope = fixture.run("preflight", &[("control_plane_only", "true")]).await;
    assert_eq!(out_of_scope.status, Status::Succeeded);
    let fixture = with_a_vault_for("web-0", true).await;
    assert_eq!(fixture.run("preflight", &[]).await.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_may_not_list_the_subscriptions_vaults_is_told_and_sees_the_groups() {
    let fixture = with_a_vault_for("master-0", false).await;
    let subscription = &fixture.sample.azure().subscription;
    fixture.inject(Fault::Request {
        method: "GET".into(),
        path_contains: format!("{subscription}/providers/Microsoft.KeyVault"),
        skip: 0,
        times: 9,
        outcome: Outcome::Status(403),
    });
    fixture.assert_stopped(
        &fixture.run("preflight", &[]).await,
        Status::Refused,
        &["key vault shop"],
    );
    let is_told =
        |it: &String| it.starts_with("warning [key_vaults]") && it.contains("could not run");
    assert!(fixture.findings().iter().any(is_told), "{:#?}", fixture.findings());
}
