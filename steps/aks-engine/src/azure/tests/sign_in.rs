use super::*;

fn entra_id(tenant: Option<&str>) -> ArmSettings {
    let tenant = tenant.map(str::to_owned);
    ArmSettings { identity_system: IdentitySystem::EntraId, tenant, ..settings() }
}

fn challenge(authority: &str) -> Answer {
    let header = format!(r#"Bearer authorization_uri="{authority}", error="invalid_token""#);
    empty(401).header("WWW-Authenticate", &header)
}

#[tokio::test(start_paused = true)]
async fn adfs_is_asked_for_a_resource_once_for_all_clones() {
    let server = Server::new(vec![empty_list(); 2]);
    let arm = server.client();
    let clone = arm.clone();
    tokio::try_join!(arm.list_vms(), clone.list_nics()).unwrap();
    let [sign_in] = &server.sign_ins()[..] else { panic!("there is one sign-in") };
    assert_eq!(sign_in.url, "https://login.test/adfs/oauth2/token");
    assert_eq!(
        sign_in.body,
        "grant_type=client_credentials&client_id=app&client_secret=s3cret%2B%2F%3D%26word\
         &resource=https%3A%2F%2Faudience.test"
    );
}

#[tokio::test(start_paused = true)]
async fn entra_id_is_asked_for_a_scope_in_the_subscriptions_tenant() {
    let server =
        Server::new([challenge("https://elsewhere.test/t-1/"), empty_list(), empty_list()]);
    let host = server.host();
    let arm = Arm::new(&host, entra_id(None)).unwrap();
    arm.list_vms().await.unwrap();
    host.clock.sleep(HOUR).await;
    arm.list_vms().await.unwrap();

    let requests = server.requests();
    assert_eq!(requests[0].url, "https://arm.test/subscriptions/sub?api-version=2016-06-01");
    let tokens: Vec<_> = requests.iter().map(Seen::token).collect();
    assert_eq!(tokens, [None, Some("token-1"), Some("token-2")]);
    let sign_in = &server.sign_ins()[0];
    assert_eq!(sign_in.url, "https://login.test/t-1/oauth2/v2.0/token");
    assert!(sign_in.body.ends_with("&scope=https%3A%2F%2Faudience.test%2F.default"));
}

#[tokio::test(start_paused = true)]
async fn a_given_tenant_is_used_and_its_sign_in_is_retried() {
    let server = Server::new([empty_list()]);
    server.script_login([empty(503).header("Retry-After", "90"), broken()]);
    Arm::new(&server.host(), entra_id(Some("given"))).unwrap().list_vms().await.unwrap();
    assert_eq!(server.sign_ins()[2].url, "https://login.test/given/oauth2/v2.0/token");
    assert_eq!(server.times(), [92]);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_cannot_be_found_points_at_the_likely_flag() {
    for (answer, flag) in [
        (challenge("https://login.test/adfs"), "--identity-system"),
        (empty(401), "--identity-system"),
        (error(404, "SubscriptionNotFound"), "--subscription-id"),
    ] {
        let arm = Arm::new(&Server::new([answer]).host(), entra_id(None)).unwrap();
        assert!(help_of(arm.list_vms().await.unwrap_err()).contains(flag));
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_is_renewed_five_minutes_before_it_expires() {
    for lifetime in [json!(1800), json!("1800")] {
        let server = Server::new(vec![empty_list(); 3]);
        server.script_login([ok(json!({"access_token": "first", "expires_in": lifetime}))]);
        let arm = server.client();
        for seconds in [0, 1499, 1] {
            server.host().clock.sleep(Duration::from_secs(seconds)).await;
            arm.list_vms().await.unwrap();
        }
        let requests = server.requests();
        let tokens: Vec<_> = requests.iter().filter_map(Seen::token).collect();
        assert_eq!(tokens, ["first", "first", "token-2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_401_gets_one_new_token() {
    let expired = || error(401, "ExpiredAuthenticationToken");
    for settings in [settings(), entra_id(Some("tenant"))] {
        let server = Server::new([expired(), empty_list(), expired(), expired()]);
        let arm = Arm::new(&server.host(), settings).unwrap();
        arm.list_vms().await.unwrap();
        assert!(!arm.list_vms().await.unwrap_err().is_transient());
        let requests = server.requests();
        let tokens: Vec<_> = requests.iter().filter_map(Seen::token).collect();
        assert_eq!(tokens, ["token-1", "token-2", "token-2", "token-3"]);
    }
}

#[tokio::test(start_paused = true)]
async fn wrong_credentials_are_final_and_never_shown() {
    let description = format!("Bad secret {SECRET} in client_secret=s3cret%2B%2F%3D%26word");
    let refusal = json!({"error": "invalid_client", "error_description": description});
    for settings in [settings(), entra_id(Some("tenant"))] {
        let server = Server::new([]);
        server.script_login([reply(401, &refusal)]);
        let arm = Arm::new(&server.host(), settings.clone()).unwrap();
        let error = arm.list_vms().await.unwrap_err();
        assert_eq!((error.code(), error.is_transient()), (Some("invalid_client"), false));
        assert_eq!(server.sign_ins().len(), 1);
        let shown = format!("{error} {error:?} {arm:?} {settings:?}");
        assert!(shown.contains("Bad secret ***") && !shown.contains("s3cret"), "{shown}");
        let help = help_of(error);
        for flag in ["--client-id", "--client-secret", "--identity-system"] {
            assert!(help.contains(flag), "{help}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_is_hidden_from_all_output() {
    let server = Server::new([reply(400, "Bad header: Bearer token-1")]);
    let host = server.host();
    let error = Arm::new(&host, settings()).unwrap().list_vms().await.unwrap_err();
    assert!(format!("{error:?}").contains("Bearer ***"), "{error}");
    assert_eq!(host.redactor.redact("token-1"), "***");
}

#[tokio::test(start_paused = true)]
async fn a_cloud_is_discovered_without_a_token() {
    let authentication = json!({"loginEndpoint": "https://login.test/adfs/", "audiences": ["https://audience.test"]});
    let server = Server::new([ok(json!({ "authentication": authentication })), ok(json!({}))]);
    let host = server.host();
    let discovered = tokio::spawn(async move { Cloud::discover(&host, "https://arm.test/").await });
    assert_eq!(discovered.await.unwrap(), Ok(settings().cloud));
    let request = &server.requests()[0];
    assert_eq!(request.url, "https://arm.test/metadata/endpoints?api-version=2015-01-01");
    assert_eq!(request.token(), None);
    assert!(Cloud::discover(&server.host(), "https://arm.test/").await.is_err());
}

#[test]
fn clouds_are_named_or_given_by_https_urls() {
    for name in ["azurepubliccloud", "AzureChinaCloud", "AZUREUSGOVERNMENTCLOUD"] {
        assert!(Cloud::named(name).is_some(), "{name}");
    }
    assert_eq!(Cloud::named("AzureStackCloud"), None);
    for (location, host) in [
        ("germanywestcentral", "management.azure.com"),
        ("ChinaNorth3", "management.chinacloudapi.cn"),
        ("usdodeast", "management.usgovcloudapi.net"),
    ] {
        let cloud = Cloud::named(Cloud::name_by_location(location)).unwrap();
        assert_eq!(cloud.resource_manager.host_str(), Some(host));
    }
    for login in
        ["https://l.test", "https://l.test/", "https://l.test/adfs", "https://l.test/ADFS/"]
    {
        let cloud = Cloud::custom("https://a.test", login, "audience").unwrap();
        assert_eq!(cloud.login.as_str(), "https://l.test/");
    }
    for bad in ["http://a.test", "a.test", "", "https://u:p@a.test", "https://a.test/?a"] {
        assert!(Cloud::custom(bad, "https://l.test", "audience").is_err(), "{bad}");
        assert!(Cloud::custom("https://a.test", bad, "audience").is_err(), "{bad}");
    }
}
