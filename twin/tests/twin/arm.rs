//! ARM's protocol, and its calls on VMs, NICs and disks.

use serde_json::json;

use crate::operator::*;

#[tokio::test(start_paused = true)]
async fn a_wrong_target_is_not_a_missing_resource() {
    let operator = Operator::on_hub();
    let url = operator.url(VMS, "absent");
    for (url, refusal) in [
        (url.clone(), (404, "ResourceNotFound")),
        (url.replace("three-masters", "other"), (404, "ResourceGroupNotFound")),
        (url.replace(&operator.cloud.subscription, "other"), (404, "SubscriptionNotFound")),
        (url.replace("2020-06-01", "2021-03-01"), (400, "NoRegisteredProviderFound")),
        (url.replace("virtualMachines", "disks"), (400, "NoRegisteredProviderFound")),
        (url.replace("api-version", "version"), (400, "MissingApiVersionParameter")),
        (url.replace("virtualMachines", "galleries"), (501, "NotModelled")),
    ] {
        assert_eq!(operator.arm("GET", &url, NONE).await.refusal(), refusal, "{url}");
    }
    assert_eq!(operator.delete(VMS, "absent").await.status, 204);

    let azure = Operator::on_azure();
    let newer = azure.url(VMS, "").replace("2020-06-01", "2024-03-01");
    assert_eq!(azure.arm("GET", &newer, NONE).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn lists_are_paged_at_the_callers_origin() {
    let operator = Operator::on_hub();
    let (mut next, mut sizes) = (Some(operator.url(VMS, "")), Vec::new());
    while let Some(url) = next {
        assert!(url.starts_with(ARM));
        let page = operator.arm("GET", &url, NONE).await.body;
        sizes.push(items(&page["value"]).len());
        next = page["nextLink"].as_str().map(str::to_owned);
    }
    assert_eq!(sizes, [4, 4, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_vm_is_found_in_any_case_and_hides_its_custom_data() {
    let operator = Operator::on_hub();
    let name = operator.vm("master", 0);
    let url = format!("{}&$expand=instanceView", operator.url(VMS, &name.to_uppercase()));
    let vm = operator.arm("GET", &url.replace("resourceGroups", "resourcegroups"), NONE).await.body;
    assert_eq!(vm["name"], name);
    assert_eq!(vm["tags"]["orchestrator"], "Kubernetes:1.33.4");
    assert_eq!(vm["properties"]["instanceView"]["statuses"][1]["code"], "PowerState/running");
    assert!(text(&vm["properties"]["availabilitySet"]["id"]).contains("MASTER-AVAILABILITYSET"));
    assert!(!vm.to_string().contains("customData") && !vm.to_string().contains("do-not-log"));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_vm_lets_go_of_its_parts_slowly() {
    let operator = Operator::on_hub();
    let (vm, nic) = (operator.vm("master", 0), operator.nic("master", 0));
    let disk = operator.os_disk(&vm).await;
    assert_eq!(operator.delete(VMS, &vm).await.status, 202);
    sleep(95).await;
    assert_eq!(operator.get(VMS, &vm).await.body["properties"]["provisioningState"], "Deleting");
    assert_eq!(operator.delete(NICS, &nic).await.refusal(), (400, "NicInUse"));
    assert_eq!(operator.delete(DISKS, &disk).await.refusal(), (409, "OperationNotAllowed"));
    sleep(180).await;
    assert_eq!(operator.delete(NICS, &nic).await.refusal(), (400, "NicReservedForAnotherVm"));
    sleep(1).await;
    operator.remove(NICS, &nic).await;

    let started = operator.delete(DISKS, &disk).await;
    assert_eq!(started.header("azure-asyncoperation"), None);
    sleep(60).await;
    assert_eq!(operator.arm("GET", started.header("location").unwrap(), NONE).await.status, 202);
    assert_eq!(operator.finish(started).await.status, 200);
    assert_eq!(operator.get(DISKS, &disk).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn a_patch_replaces_every_tag_and_changes_nothing_that_runs() {
    let operator = Operator::on_hub();
    let vm = operator.vm("master", 0);
    let tags = json!({ "orchestrator": "Kubernetes:9.9.9" });
    for (resource_type, name) in [(VMS, vm.clone()), (DISKS, format!("{vm}-etcddisk"))] {
        let url = operator.url(resource_type, &name);
        operator.finish(operator.arm("PATCH", &url, json!({ "tags": tags })).await).await;
        assert_eq!(operator.get(resource_type, &name).await.body["tags"], tags);
        let bad = operator.arm("PATCH", &url, json!({ "tags": { "a/b": "c" } })).await;
        assert_eq!(bad.refusal(), (400, "InvalidTagNameCharacters"));
    }
    assert_eq!(operator.machine(&vm).unwrap().version.unwrap(), "1.33.4");
}

#[tokio::test(start_paused = true)]
async fn reads_are_throttled_after_250() {
    let operator = Operator::on_hub();
    for _ in 0..250 {
        assert_eq!(operator.get(VMS, "absent").await.status, 404);
    }
    let refused = operator.get(VMS, "absent").await;
    assert_eq!((refused.status, refused.header("retry-after")), (429, Some("1")));
    assert_eq!(operator.delete(VMS, "absent").await.status, 204);
    sleep(1).await;
    let answer = operator.get(VMS, "absent").await;
    assert_eq!(answer.header("x-ms-ratelimit-remaining-subscription-reads"), Some("24"));
}

#[tokio::test(start_paused = true)]
async fn the_record_tells_changes_from_checks() {
    let operator = Operator::on_hub();
    let pod = &operator.pods_of("storefront").await[0];
    operator.validate(operator.slice("web", 3)).await;
    operator.evict_with(pod, json!({ "dryRun": ["All"] })).await;
    assert!(!operator.twin.requests().iter().any(|request| request.changes()));
    sleep(7).await;
    operator.evict(pod).await;
    let last = operator.twin.requests().pop().unwrap();
    assert_eq!((last.changes(), last.at.as_secs(), last.status), (true, 7, Some(201)));
}

#[tokio::test(start_paused = true)]
async fn a_lock_on_the_group_keeps_its_role_assignments() {
    let operator = Operator::of("system-identity", |it| {
        it.azure_mut().unwrap().limits.locked.push("system-identity".into())
    });
    let answer = operator.delete("Microsoft.Authorization/roleAssignments", "any").await;
    assert_eq!(answer.refusal(), (409, "ScopeLocked"));
}
