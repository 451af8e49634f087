//! Tokens, and what ARM does without a good one.

use crate::operator::*;

#[tokio::test(start_paused = true)]
async fn each_identity_system_has_its_own_endpoint_and_reply() {
    let (hub, azure) = (Operator::on_hub(), Operator::on_azure());
    assert_eq!(hub.log_in(&[]).await.body["expires_in"], "3600");
    assert_eq!(azure.log_in(&[]).await.body["expires_in"], 3600);
    for (operator, path) in [(&hub, "/adfs/oauth2/v2.0/token"), (&azure, "/adfs/oauth2/token")] {
        let answer = send(operator.twin.cloud(), "POST", path, &[], String::new()).await.unwrap();
        assert_eq!(answer.status, 404);
    }
}

#[tokio::test(start_paused = true)]
async fn wrong_credentials_are_refused() {
    let (hub, azure) = (Operator::on_hub(), Operator::on_azure());
    for (operator, field, value, status, code) in [
        (&hub, "client_id", "stranger", 400, "MSIS9607"),
        (&hub, "client_secret", "wrong", 400, "MSIS9622"),
        (&hub, "resource", &*hub.cloud.arm_endpoint, 400, "MSIS9602"),
        (&azure, "client_id", "stranger", 400, "AADSTS700016"),
        (&azure, "client_secret", "wrong", 401, "AADSTS7000215"),
        (&azure, "scope", "https://vault.example/.default", 400, "AADSTS500011"),
    ] {
        let answer = operator.log_in(&[(field, value)]).await;
        assert_eq!(answer.status, status);
        assert!(text(&answer.body["error_description"]).starts_with(code), "{answer:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_lasts_an_hour() {
    let operator = Operator::on_azure();
    let (token, url) = (operator.token().await, operator.url(VMS, ""));
    sleep(3599).await;
    assert_eq!(operator.arm_as(&token, "GET", &url, NONE).await.unwrap().status, 200);
    sleep(1).await;
    let answer = operator.arm_as(&token, "GET", &url, NONE).await.unwrap();
    assert_eq!(answer.refusal(), (401, "ExpiredAuthenticationToken"));
}

#[tokio::test(start_paused = true)]
async fn the_tenant_and_audience_can_be_found_without_a_token() {
    let azure = Operator::on_azure();
    let answer =
        send(azure.twin.cloud(), "GET", &azure.url(VMS, ""), &[], String::new()).await.unwrap();
    let (login, tenant) = (&azure.cloud.login_endpoint, &azure.cloud.tenant);
    let challenge = format!("Bearer authorization_uri=\"{login}/{tenant}\"");
    assert!(
        answer.status == 401 && answer.header("www-authenticate").unwrap().starts_with(&challenge)
    );

    let hub = Operator::on_hub();
    let path = "/metadata/endpoints?api-version=2015-01-01";
    let found = send(hub.twin.cloud(), "GET", path, &[], String::new()).await.unwrap().body;
    assert_eq!(found["authentication"]["loginEndpoint"], "https://adfs.local.stack.example/adfs");
    assert_eq!(found["authentication"]["audiences"][0], hub.cloud.audience);
}
