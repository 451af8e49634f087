use std::collections::{BTreeSet, HashSet};

use super::*;

#[tokio::test(start_paused = true)]
async fn every_call_can_be_spawned_and_uses_hubs_api_version() {
    let mut script = vec![empty_list(); 4];
    script.extend(vec![ok(json!({"id": "/x"})); 2]);
    script.extend(vec![empty(204); 3]);
    script.extend(vec![ok(state("Succeeded")); 5]);
    let server = Server::new(script);
    let arm = server.client();
    let calls = tokio::spawn(async move {
        arm.list_vms().await?;
        arm.list_scale_sets().await?;
        arm.list_disks().await?;
        arm.list_nics().await?;
        arm.get_vm("vm").await?;
        arm.get_nic(&nic()).await?;
        arm.delete_vm("vm", HOUR).await?;
        arm.delete_disk(&disk(), HOUR).await?;
        arm.delete_nic(&nic(), HOUR).await?;
        arm.tag_disk(&disk(), &Tags::from([("kept".into(), "yes".into())])).await?;
        arm.validate("d", &deployment()).await?;
        arm.deploy("d", deployment(), HOUR).await?;
        arm.deployment_state("d").await?;
        arm.join_deployment("d", HOUR).await
    });
    calls.await.unwrap().unwrap();

    let requests = server.requests();
    let prefix = format!("https://arm.test{GROUP}/providers/Microsoft.");
    let lines = requests.iter().map(|it| format!("{} {}", it.method, it.url.replace(&prefix, "")));
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            "GET Compute/virtualMachines?api-version=2020-06-01",
            "GET Compute/virtualMachineScaleSets?api-version=2020-06-01",
            "GET Compute/disks?api-version=2019-07-01",
            "GET Network/networkInterfaces?api-version=2018-11-01",
            "GET Compute/virtualMachines/vm?api-version=2020-06-01&%24expand=instanceView",
            "GET Network/networkInterfaces/nic?api-version=2018-11-01",
            "DELETE Compute/virtualMachines/vm?api-version=2020-06-01",
            "DELETE Compute/disks/disk?api-version=2019-07-01",
            "DELETE Network/networkInterfaces/nic?api-version=2018-11-01",
            "PATCH Compute/disks/disk?api-version=2019-07-01",
            "POST Resources/deployments/d/validate?api-version=2019-10-01",
            "PUT Resources/deployments/d?api-version=2019-10-01",
            "GET Resources/deployments/d?api-version=2019-10-01",
            "GET Resources/deployments/d?api-version=2019-10-01",
        ]
    );
    assert!(requests.iter().all(|it| it.token() == Some("token-1")));
    assert!(requests.iter().all(|it| it.headers["accept-language"] == "en-us"));
    assert_eq!(requests[9].body, r#"{"tags":{"kept":"yes"}}"#);
    assert_eq!(requests[9].headers["content-type"], "application/json");
    assert_eq!(
        requests[11].body,
        r#"{"properties":{"mode":"Incremental","template":{"resources":[]},"parameters":{"count":{"value":1}}}}"#
    );
}

#[tokio::test(start_paused = true)]
async fn paging_goes_past_empty_pages_and_leaves_links_alone() {
    let second = "https://arm.test/next?api-version=own&$skiptoken=a%2Bb";
    let server = Server::new([
        ok(json!({"value": [{"id": "/vms/a"}], "nextLink": second})),
        ok(json!({"value": [], "nextLink": "https://ARM.test:443/last"})),
        ok(json!({"value": [{"id": "/vms/b"}], "nextLink": ""})),
    ]);
    let vms = server.client().list_vms().await.unwrap();
    assert_eq!(vms.iter().map(|vm| &vm.name).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(server.requests()[1].url, second);
    assert_eq!(server.requests()[2].token(), Some("token-1"));
}

#[tokio::test(start_paused = true)]
async fn a_link_to_another_origin_gets_no_token() {
    for link in ["https://other.test/next", "https://arm.test:8443/next"] {
        let server = Server::new([ok(json!({"value": [], "nextLink": link})), empty(401)]);
        let error = server.client().list_disks().await.unwrap_err();
        assert_eq!(server.requests()[1].token(), None);
        assert!(help_of(error).contains("gets no token"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_may_be_incomplete_is_an_error() {
    let linking = |link| ok(json!({"value": [{"id": "/vms/a"}], "nextLink": link}));
    let next = "https://arm.test/next";
    for (script, words) in [
        (vec![ok(json!({}))], "is not a list"),
        (vec![reply(200, "<html>")], "is not JSON"),
        (vec![ok(json!({"value": [{}]}))], "no id"),
        (vec![linking(next), error(404, "NotFound")], "NotFound"),
        (vec![linking(next), linking(next)], "never ends"),
        (vec![linking("http://arm.test/next")], "not an https"),
    ] {
        let error = Server::new(script).client().list_vms().await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_azures_own_word_means_absent() {
    for code in ["ResourceNotFound", "NotFound", "DeploymentNotFound"] {
        let arm = Server::new(vec![error(404, code); 3]).client();
        assert_eq!(arm.get_vm("vm").await, Ok(None));
        assert_eq!(arm.deployment_state("d").await, Ok(None));
        assert_eq!(arm.delete_nic(&nic(), HOUR).await, Ok(()));
    }
    for answer in [
        error(404, "ResourceGroupNotFound"),
        error(404, "SubscriptionNotFound"),
        error(400, "NotFound"),
        reply(404, "<html>Not Found</html>"),
        empty(404),
        empty(302),
    ] {
        let arm = Server::new(vec![answer; 2]).client();
        assert!(!arm.get_vm("vm").await.unwrap_err().is_transient());
        assert!(!arm.delete_vm("vm", HOUR).await.unwrap_err().is_transient());
    }
    assert!(Server::new([ok(json!({}))]).client().get_vm("vm").await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_404_from_the_sign_in_is_not_absence() {
    let server = Server::new([]);
    server.script_login([error(404, "NotFound")]);
    let error = server.client().get_vm("vm").await.unwrap_err();
    assert!(error.to_string().starts_with("could not sign in to AD FS"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_vm_is_read_whatever_the_case_of_its_words() {
    let server = Server::new([ok(json!({
        "id": "/vms/vm", "name": "vm", "tags": {"pool": "a", "count": 2},
        "identity": {"type": "SystemAssigned, UserAssigned"},
        "properties": {
            "vmId": "1", "provisioningState": "succeeded",
            "hardwareProfile": {"vmSize": "Standard_D2_v2"},
            "instanceView": {"statuses": [
                {"code": "ProvisioningState/succeeded"}, {"code": "PowerState/deallocated"}]},
            "networkProfile": {"networkInterfaces": [{"id": "/nics/n"}]},
            "storageProfile": {
                "osDisk": {"osType": "windows", "managedDisk": {"id": "/disks/os"},
                           "diffDiskSettings": {"option": "Local"}},
                "dataDisks": [{"name": "etcd", "lun": 0, "vhd": {"uri": "https://blob/e.vhd"}}]}}
    }))]);
    let expected = Vm {
        size: "Standard_D2_v2".into(),
        id: "/VMS/vm".into(),
        name: "vm".into(),
        tags: Tags::from([("pool".into(), "a".into()), ("count".into(), "2".into())]),
        vm_id: "1".into(),
        provisioning: Provisioning::Succeeded,
        power: Some(Power::Off),
        windows: true,
        nics: vec!["/nics/n".into()],
        os_disk: AttachedDisk {
            name: "os".into(),
            id: Some("/disks/os".into()),
            ephemeral: true,
            ..AttachedDisk::default()
        },
        data_disks: vec![AttachedDisk {
            name: "etcd".into(),
            lun: Some(0),
            id: Some("https://blob/e.vhd".into()),
            ..AttachedDisk::default()
        }],
        system_identity: true,
        ..Vm::default()
    };
    assert_eq!(server.client().get_vm("vm").await, Ok(Some(expected)));
}

#[tokio::test(start_paused = true)]
async fn sparse_resources_are_read() {
    let storage = json!({"osDisk": {"osType": "linux"}, "dataDisks": null});
    let arm = Server::new([
        ok(json!({"id": "/vms/a", "tags": null, "properties": {"storageProfile": storage}})),
        ok(json!({"value": [{"id": "/disks/d", "managedBy": "/vms/a", "properties": {"osType": "linux"}}]})),
        ok(json!({"id": "/nics/n", "properties": {"virtualMachine": {"id": "/vms/a"}}})),
    ])
    .client();
    let bare = Vm { id: "/vms/a".into(), name: "a".into(), ..Vm::default() };
    assert_eq!(arm.get_vm("a").await, Ok(Some(bare.clone())));
    assert_eq!(arm.list_disks().await.unwrap()[0].managed_by, Some(bare.id.clone()));
    assert_eq!(arm.get_nic(&nic()).await.unwrap().unwrap().vm, Some(bare.id));
}

#[tokio::test(start_paused = true)]
async fn ids_choose_their_own_group_and_names_are_escaped() {
    let server = Server::new(vec![empty(204); 3]);
    let arm = server.client();
    let elsewhere = |rest| format!("/subscriptions/s2/resourcegroups/G 2/providers/{rest}");
    let disk = elsewhere("microsoft.compute/DISKS/d");
    let nic = elsewhere("Microsoft.Network/networkInterfaces/n");
    arm.delete_disk(&disk.as_str().into(), HOUR).await.unwrap();
    arm.delete_nic(&nic.as_str().into(), HOUR).await.unwrap();
    arm.delete_vm("../a?b#%", HOUR).await.unwrap();
    let requests = server.requests();
    assert!(requests[..2].iter().all(|it| it.url.contains("/s2/resourceGroups/G%202/providers/")));
    assert!(requests[2].url.contains("/virtualMachines/..%2Fa%3Fb%23%25?api-version"));
}

#[tokio::test(start_paused = true)]
async fn a_name_or_id_that_would_address_something_else_is_not_sent() {
    let server = Server::new([]);
    let arm = server.client();
    for name in ["", ".", ".."] {
        assert!(arm.delete_vm(name, HOUR).await.is_err());
    }
    assert!(arm.delete_disk(&nic(), HOUR).await.is_err());
    assert!(arm.delete_nic(&ResourceId::default(), HOUR).await.is_err());
    assert!(server.requests().is_empty());
}

#[test]
fn ids_ignore_case_and_keep_their_spelling() {
    let ids = ["/a/Disk", "/A/disk"].map(ResourceId::from);
    assert_eq!(HashSet::from(ids.clone()).len(), 1);
    assert_eq!(BTreeSet::from(ids.clone()).len(), 1);
    assert_eq!(ids[0].name(), "Disk");
    assert_eq!(json!(ids[0]), "/a/Disk");
    assert_eq!(schemars::schema_for!(ResourceId).get("type"), Some(&json!("string")));
}

#[tokio::test(start_paused = true)]
async fn an_image_is_there_only_if_azure_shows_it() {
    let has = async |version: &str, answer| {
        let [publisher, offer, sku, version] = ["p", "o", "s", version].map(str::to_owned);
        let image = Image { publisher, offer, sku, version };
        Server::new([answer]).client().has_image("local", &image).await.ok()
    };
    for (version, answer, expected) in [
        ("1.0.0", ok(json!({"name": "1.0.0"})), Some(true)),
        ("latest", ok(json!([{"name": "1.0.0"}])), Some(true)),
        ("latest", ok(json!([])), Some(false)),
        ("1.0.0", error(404, "NotFound"), Some(false)),
        ("1.0.0", error(404, "PlatformImageNotFound"), Some(false)),
        ("1.0.0", empty(404), Some(false)),
        ("1.0.0", error(404, "SubscriptionNotFound"), None),
        ("1.0.0", ok(json!({})), None),
        ("latest", ok(json!({"value": []})), None),
    ] {
        assert_eq!(has(version, answer).await, expected, "{version}");
    }
}
