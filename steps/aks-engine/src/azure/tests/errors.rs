use replank_engine::ErrorKind;

use super::*;

/// A cause as deep as a real deployment buries it.
fn buried(code: &str, message: &str) -> Value {
    let details = json!([{"code": code, "message": message}]);
    let inner =
        json!({"code": "ResourceDeploymentFailure", "message": "Failed.", "details": details});
    json!({"code": "Conflict", "message": json!({"status": "Failed", "error": inner}).to_string()})
}

async fn failed_deployment(details: Vec<Value>) -> ArmError {
    let error = json!({"code": "DeploymentFailed", "message": "See details.", "details": details});
    let failed = ok(json!({"status": "Failed", "error": error})).header("x-ms-request-id", "r1");
    let server = Server::new([accepted(), failed]);
    server.client().deploy("d", deployment(), HOUR).await.unwrap_err()
}

#[tokio::test(start_paused = true)]
async fn the_innermost_cause_is_shown() {
    let error = failed_deployment(vec![buried("SubnetIsFull", "No addresses.")]).await;
    assert_eq!(
        error.to_string(),
        "could not complete deployment d: SubnetIsFull: No addresses. (request id r1)"
    );
}

#[tokio::test(start_paused = true)]
async fn the_cause_decides_the_kind_and_the_help() {
    use ErrorKind::{Final, Transient};
    for (code, message, kind, help) in [
        ("AllocationFailed", "", Transient, "no room"),
        ("VMExtensionProvisioningError", "exit status=50\n[stdout]", Transient, "no outbound"),
        ("VMExtensionProvisioningError", "exit status=99", Transient, "exit status 99"),
        ("VMExtensionProvisioningTimeout", "", Transient, "did not finish"),
        ("InternalServerError", "", Transient, ""),
        ("NicReservedForAnotherVm", "", Transient, ""),
        ("OperationNotAllowed", "It exceeds the Cores quota.", Final, "raise"),
        ("AuthorizationFailed", "", Final, "Contributor"),
        ("ScopeLocked", "", Final, "lock"),
        ("ResourceGroupNotFound", "", Final, "--resource-group"),
        ("PlatformImageNotFound", "", Final, "marketplace"),
        ("InvalidTemplate", "", Final, "apimodel"),
        ("NeverHeardOf", "", Final, ""),
    ] {
        let error = StepError::from(failed_deployment(vec![buried(code, message)]).await);
        assert_eq!(error.kind, kind, "{code}");
        assert!(error.help.unwrap_or_default().contains(help), "{code}");
    }
}

#[tokio::test(start_paused = true)]
async fn of_several_causes_a_final_one_wins_and_an_unknown_one_loses() {
    let causes = |codes: &[&str]| codes.iter().map(|code| buried(code, "Words.")).collect();
    let error = failed_deployment(causes(&["Odd", "AllocationFailed", "SkuNotAvailable"])).await;
    assert_eq!(error.code(), Some("SkuNotAvailable"));
    let error = failed_deployment(causes(&["Odd", "AllocationFailed"])).await;
    assert_eq!(error.code(), Some("AllocationFailed"));
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_gives_no_cause_is_explained_by_its_operations() {
    let failed = ok(json!({"status": "Failed", "error": {"code": "DeploymentFailed"}}));
    let operations = ok(json!({"value": [
        {"properties": {"provisioningState": "Succeeded", "statusCode": "OK"}},
        {"properties": {"provisioningState": "Failed", "statusCode": "Conflict",
                        "statusMessage": {"error": {"code": "AllocationFailed"}}}},
    ]}));
    for (last, code) in [(operations, "AllocationFailed"), (empty(403), "DeploymentFailed")] {
        let server = Server::new([accepted(), failed.clone(), last]);
        let error = server.client().deploy("d", deployment(), HOUR).await.unwrap_err();
        assert_eq!(error.code(), Some(code));
    }
}

#[tokio::test(start_paused = true)]
async fn computes_bare_throttling_error_keeps_its_prose() {
    let detail =
        json!({"code": "TooManyRequests", "message": r#"{"operationGroup":"HighCostGet"}"#});
    let body = json!({"code": "OperationNotAllowed", "message": "Too many.", "details": [detail]});
    let server = Server::new([reply(429, body).header("Retry-After", "3600")]);
    assert_eq!(
        server.client().get_vm("vm").await.unwrap_err().to_string(),
        "could not read VM vm: TooManyRequests: throttled for another 1h: Too many. (HTTP 429)"
    );
}

#[tokio::test(start_paused = true)]
async fn a_long_message_keeps_both_ends() {
    let output = format!("start {} end", "é".repeat(9000));
    let shown = failed_deployment(vec![buried("Odd", &output)]).await.to_string();
    assert!(shown.contains("Odd: start é") && shown.contains("é end"));
    assert!(shown.chars().count() < 2100);
}
