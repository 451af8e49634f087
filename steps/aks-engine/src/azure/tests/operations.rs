use std::sync::{Arc, Mutex};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_status_url_is_polled_ever_more_slowly() {
    let mut script = vec![accepted().header("Location", "https://arm.test/unused")];
    script.extend(
        ["Accepted", "Running", "Deleted", "InProgress", "x", "x", "succeeded"].map(status),
    );
    let server = Server::new(script);
    let waits = Arc::new(Mutex::new(Vec::new()));
    let seen = waits.clone();
    let arm = server.client().observed_by(move |wait| seen.lock().unwrap().push(wait));
    arm.delete_vm("vm", HOUR).await.unwrap();
    assert_eq!(server.times(), [0, 5, 12, 21, 32, 45, 60, 75]);
    assert!(server.requests()[1..].iter().all(|seen| seen.url == OPERATION));
    assert_eq!(*waits.lock().unwrap(), ["Azure to delete VM vm"; 7]);
}

#[tokio::test(start_paused = true)]
async fn polling_keeps_to_retry_after() {
    let server = Server::new([
        accepted().header("Retry-After", "1"),
        status("Running").header("Retry-After", "600"),
        status("Succeeded"),
    ]);
    server.client().delete_vm("vm", HOUR).await.unwrap();
    assert_eq!(server.times(), [0, 1, 601]);
}

#[tokio::test(start_paused = true)]
async fn a_location_is_polled_and_may_move() {
    let moved = "https://arm.test/moved";
    let server = Server::new([
        empty(202).header("Location", OPERATION),
        empty(202).header("Location", moved),
        empty(503),
        empty(204),
    ]);
    server.client().delete_disk(&disk(), HOUR).await.unwrap();
    let urls: Vec<_> = server.requests().into_iter().skip(1).map(|seen| seen.url).collect();
    assert_eq!(urls, [OPERATION, moved, moved]);
}

#[tokio::test(start_paused = true)]
async fn validation_can_fail_at_once_later_or_inside_a_200() {
    for script in [
        vec![error(400, "InvalidTemplate")],
        vec![empty(202).header("Location", OPERATION), error(400, "InvalidTemplate")],
        vec![error(200, "InvalidTemplate")],
    ] {
        let error = Server::new(script).client().validate("d", &deployment()).await.unwrap_err();
        assert_eq!((error.code(), error.is_transient()), (Some("InvalidTemplate"), false));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_link_the_resource_itself_is_polled() {
    let server = Server::new([reply(201, "{}"), ok(state("Running")), ok(state("Succeeded"))]);
    server.client().deploy("d", deployment(), HOUR).await.unwrap();
    assert_eq!(server.methods(), ["PUT", "GET", "GET"]);

    let server = Server::new([ok(state("Updating")), ok(state("Failed"))]);
    let error = server.client().tag_disk(&disk(), &Tags::new()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "could not tag disk disk: it ended as Failed, with no reason given"
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_operation_arrives_as_a_200() {
    let failed =
        json!({"status": "Failed", "error": {"code": "ScopeLocked", "message": "Locked."}});
    let server = Server::new([accepted(), ok(failed).header("x-ms-request-id", "r1")]);
    let error = server.client().delete_vm("vm", HOUR).await.unwrap_err();
    assert_eq!(error.to_string(), "could not delete VM vm: ScopeLocked: Locked. (request id r1)");
}

#[tokio::test(start_paused = true)]
async fn a_status_that_cannot_be_read_is_taken_from_the_resource() {
    let gone = || error(404, "NotFound");
    let server = Server::new([accepted(), gone(), ok(state("Deleting")), gone()]);
    server.client().delete_vm("vm", HOUR).await.unwrap();
    assert!(server.requests()[3].url.contains("/virtualMachines/vm?"));

    let located = empty(202).header("Location", OPERATION);
    let server = Server::new([located, gone(), ok(state("Succeeded")), empty(200)]);
    server.client().delete_vm("vm", HOUR).await.unwrap();
    assert_eq!(server.methods(), ["DELETE", "GET", "GET", "DELETE"]);

    let foreign = empty(201).header("Azure-AsyncOperation", "https://other.test/1");
    let server = Server::new([foreign, empty(401), ok(state("Running")), ok(state("Succeeded"))]);
    server.client().deploy("d", deployment(), HOUR).await.unwrap();
    assert_eq!(server.requests()[1].token(), None);
    assert_eq!(server.methods(), ["PUT", "GET", "GET", "GET"]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_lost_a_race_has_succeeded() {
    let failed = ok(json!({"status": "Failed", "error": {"code": "NotFound"}}));
    let server = Server::new([accepted(), failed.clone(), error(404, "NotFound")]);
    assert_eq!(server.client().delete_vm("vm", HOUR).await, Ok(()));
    let server = Server::new([accepted(), failed, ok(state("Failed"))]);
    assert!(server.client().delete_vm("vm", HOUR).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn after_a_lost_reply_the_running_deployment_is_joined() {
    let server = Server::new([
        broken(),
        error(409, "DeploymentActive"),
        ok(state("Running")),
        ok(state("Succeeded")),
    ]);
    server.client().deploy("d", deployment(), HOUR).await.unwrap();
    assert_eq!(server.methods(), ["PUT", "PUT", "GET", "GET"]);
}

#[tokio::test(start_paused = true)]
async fn a_deployment_has_three_states_and_a_missing_one_cannot_be_joined() {
    let failed = json!({"provisioningState": "Failed", "error": {"code": "AllocationFailed"}});
    let arm = Server::new([
        ok(state("Accepted")),
        ok(state("Succeeded")),
        ok(json!({ "properties": failed })),
        error(404, "DeploymentNotFound"),
    ])
    .client();
    assert_eq!(arm.deployment_state("d").await, Ok(Some(DeploymentState::Running)));
    assert_eq!(arm.deployment_state("d").await, Ok(Some(DeploymentState::Succeeded)));
    let Ok(Some(DeploymentState::Failed(error))) = arm.deployment_state("d").await else {
        panic!("the deployment has failed");
    };
    assert_eq!(error.to_string(), "could not complete deployment d: AllocationFailed");
    assert!(!arm.join_deployment("d", HOUR).await.unwrap_err().is_transient());
}

#[tokio::test(start_paused = true)]
async fn what_a_vm_still_holds_is_waited_for() {
    let held = [error(400, "NicInUse"), error(400, "NicReservedForAnotherVm"), empty(200)];
    let server = Server::new(held);
    server.client().delete_nic(&nic(), HOUR).await.unwrap();
    assert_eq!(server.times(), [0, 5, 12]);

    let server = Server::new([error(409, "OperationNotAllowed"), accepted(), status("Succeeded")]);
    server.client().delete_disk(&disk(), HOUR).await.unwrap();
    assert_eq!(server.methods(), ["DELETE", "DELETE", "GET"]);

    let server = Server::new([error(409, "AnotherOperationInProgress"), ok(json!({}))]);
    server.client().tag_disk(&disk(), &Tags::new()).await.unwrap();
    assert_eq!(server.methods(), ["PATCH", "PATCH"]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_runs_out_is_final_and_says_why() {
    let minute = Duration::from_secs(60);
    let server = Server::new([accepted()].into_iter().chain(vec![status("Running"); 9]));
    let late = server.client().delete_vm("vm", minute).await.unwrap_err();
    assert_eq!(late.to_string(), "could not delete VM vm: not done after 1m");
    assert_eq!((late.is_transient(), server.seconds_passed()), (false, 60));

    let server = Server::new(vec![error(400, "NicInUse"); 9]);
    let late = server.client().delete_nic(&nic(), minute).await.unwrap_err();
    assert_eq!((late.code(), late.is_transient()), (Some("NicInUse"), false));
    assert!(late.to_string().contains("not done after 1m"), "{late}");
}

#[tokio::test(start_paused = true)]
async fn an_absurd_retry_after_only_runs_the_limit_out() {
    let for_ever = accepted().header("Retry-After", &u64::MAX.to_string());
    let arm = Server::new([accepted(), status("Succeeded"), for_ever]).client();
    arm.delete_vm("vm", HOUR).await.unwrap();
    let late = arm.delete_vm("vm", HOUR).await.unwrap_err();
    assert!(late.to_string().contains("not done after 1h"), "{late}");
}
