//! What validation finds in a template.

use replank_twin::{Description, Harm, Twin, samples};
use serde_json::{Value, json};

use crate::operator::*;

#[tokio::test(start_paused = true)]
async fn mistakes_are_refused_before_anything_is_made() {
    let operator = Operator::on_hub();
    let cases = [
        ("/parameters", "stranger", json!({ "value": 1 }), "not present in the original"),
        ("/parameters", "location", json!({}), "is not provided"),
        ("/parameters", "masterOffset", json!({ "value": 5 }), "allowed value"),
        ("/parameters", "webCount", json!({ "value": "3" }), "must be of type"),
        ("/template/variables", "unused", json!("[variables('absent')]"), "'absent' is not found"),
        ("/template/variables", "loop", json!("[variables('loop')]"), "circular"),
        ("/template/variables", "broken", json!("[concat('a']"), "Unable to parse"),
        ("/template/variables", "early", json!("[copyIndex()]"), "needs a copy loop"),
        ("/template/variables", "far", json!("[variables('masterVMNames')[5]]"), "doesn't exist"),
        ("/template/variables", "zero", json!("[div(1, 0)]"), "not valid"),
        ("/template/variables", "deep", json!(format!("[{}]", "int(".repeat(9999))), "too deeply"),
        ("/template/resources/0", "dependsOn", json!(["[variables('vnetID')]"]), "not defined"),
        ("/template/resources/0", "dependsOn", json!(["vmLoopNode"]), "Circular dependency"),
        ("/template/resources/0/copy", "count", json!(-1), "copy count"),
        ("/template", "outputs", operator.after.template["outputs"].clone(), "not defined"),
    ];
    for (parent, key, value, complaint) in cases {
        let mut slice = operator.slice("web", 3);
        slice["properties"].pointer_mut(parent).unwrap()[key] = value;
        for answer in
            [operator.validate(slice.clone()).await, operator.put_deployment("bad", slice).await]
        {
            assert_eq!(answer.refusal(), (400, "InvalidTemplate"), "{key}");
            assert!(text(&answer.body["error"]["message"]).contains(complaint), "{answer:?}");
        }
    }
    assert_eq!(operator.get(DEPLOYMENTS, "bad").await.refusal(), (404, "DeploymentNotFound"));
}

#[tokio::test(start_paused = true)]
async fn expressions_are_evaluated_as_arm_does() {
    let operator = Operator::on_hub();
    let cases = [
        ("[concat('it''s ', add(1, mul(2, 3)), '-', mod(7, 4))]", "it's 7-3"),
        ("[if(or(endsWith('aB', 'b'), false()), 'yes', variables('absent'))]", "yes"),
        ("[split('a/b/c', '/')[sub(length('ab'), 1)]]", "b"),
        ("[take(replace(RESOURCEGROUP().Name, '-', '_'), 7)]", "three_m"),
        ("[string(equals(substring('abc', 1, 2), 'bc'))]", "True"),
        ("[base64(string(copyIndex(3)))]", "Mw=="),
        ("[[literal]", "[literal]"),
    ];
    let tags = |pick: fn(&(&'static str, &'static str)) -> &'static str| -> Value {
        cases.iter().enumerate().map(|(at, case)| (at.to_string(), pick(case))).collect()
    };
    let mut slice = operator.slice("web", 3);
    resource(&mut slice, NICS)["tags"] = tags(|case| case.0);
    resource(&mut slice, VMS)["condition"] = json!("[contains('abc', 'z')]");
    resource(&mut slice, "Microsoft.Compute/virtualMachines/extensions")["condition"] =
        json!(false);
    operator.deploy(slice).await.unwrap();
    assert_eq!(operator.get(NICS, &operator.nic("web", 3)).await.body["tags"], tags(|case| case.1));
    assert_eq!(operator.machine(&operator.vm("web", 3)), None);
}

#[tokio::test(start_paused = true)]
async fn validation_ignores_what_exists_and_is_slow_on_azure() {
    let (hub, azure) = (Operator::on_hub(), Operator::on_azure());
    assert_eq!(hub.validate(hub.slice("master", 0)).await.status, 200);
    let started = azure.validate(azure.slice("master", 0)).await;
    assert_eq!(started.status, 202);
    assert_eq!(
        items(&azure.finish(started).await.body["properties"]["validatedResources"]).len(),
        3
    );
}

#[tokio::test(start_paused = true)]
async fn complete_mode_and_versions_beyond_hub_are_refused() {
    let operator = Operator::on_hub();
    let mut slice = operator.slice("web", 3);
    resource(&mut slice, VMS)["apiVersion"] = json!("2023-03-01");
    assert_eq!(
        operator.validate(slice.clone()).await.refusal(),
        (400, "NoRegisteredProviderFound")
    );
    slice["properties"]["mode"] = json!("Complete");
    assert_eq!(
        operator.put_deployment("all", slice).await.refusal(),
        (400, "InvalidDeploymentMode")
    );
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_is_not_modelled_is_stored_and_named() {
    let vault = json!({
        "type": "Microsoft.KeyVault/vaults", "apiVersion": "2019-09-01", "name": "keys",
        "properties": { "tenantId": "[first(createArray('a'))]" },
    });
    let telemetry = json!({
        "type": DEPLOYMENTS, "apiVersion": "2018-05-01", "name": "pid-1", "dependsOn": ["keys"],
        "properties": { "mode": "Incremental", "template": { "resources": [] } },
    });
    let operator = Operator::of("minimal", |description| {
        let generated = &mut description.azure_mut().unwrap().generated;
        generated.template["resources"].as_array_mut().unwrap().extend([vault.clone(), telemetry]);
        generated.template["parameters"]["password"] = json!({ "type": "securestring" });
        generated.parameters["parameters"]["password"] =
            json!({ "reference": { "keyVault": { "id": "keys" }, "secretName": "password" } });
    });
    let said = operator.twin.taken_on_trust().join("\n");
    assert!(said.contains("KeyVault/vaults") && said.contains("from a key vault"), "{said}");
    assert_eq!(operator.twin.harm(), []);

    let mut slice = operator.slice("web", 1);
    slice["properties"]["template"]["resources"] = json!([vault]);
    assert_eq!(operator.deploy(slice.clone()).await, Ok(()));
    let resource = "Microsoft.KeyVault/vaults/keys".to_owned();
    assert_eq!(operator.twin.harm(), [Harm::SharedResourceWritten { resource }]);

    slice["properties"]["template"]["resources"][0]["properties"] = json!("[variables('absent')]");
    assert_eq!(operator.validate(slice).await.refusal(), (400, "InvalidTemplate"));
}

#[tokio::test(start_paused = true)]
async fn an_ephemeral_os_disk_goes_with_its_vm() {
    let operator = Operator::on_azure();
    let (vm, mut slice) = (operator.vm("web", 2), operator.slice("web", 2));
    let settings = json!({ "option": "Local" });
    resource(&mut slice, VMS)["properties"]["storageProfile"]["osDisk"]["diffDiskSettings"] =
        settings.clone();
    operator.deploy(slice).await.unwrap();
    let disk = operator.get(VMS, &vm).await.body["properties"]["storageProfile"]["osDisk"].take();
    assert_eq!(disk["diffDiskSettings"], settings);
    operator.remove(VMS, &vm).await;
    assert_eq!(operator.get(DISKS, text(&disk["name"])).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn the_subscription_is_that_of_a_custom_network_and_a_gallery_may_be_in_another() {
    let mut before = samples::get("one-master").unwrap().templates.unwrap().before;
    before.apimodel["properties"]["masterProfile"]["vnetSubnetID"] = json!(
        "/subscriptions/ours/resourceGroups/network/providers/Microsoft.Network/virtualNetworks/v/subnets/s"
    );
    assert_eq!(Description::from_generated(before).unwrap().azure().unwrap().subscription, "ours");

    let operator = Operator::on_azure();
    for (image, status) in [("galleries/shop/images/hardened", 200), ("images/hardened", 404)] {
        let url = operator.url("Microsoft.Compute", image);
        let url = url.replace(&operator.cloud.subscription, "theirs");
        assert_eq!(operator.arm("GET", &url, Value::Null).await.status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn etcd_in_cosmos_db_is_refused_by_name() {
    let mut description = samples::get("one-master").unwrap().description;
    description.azure_mut().unwrap().generated.apimodel["properties"]["masterProfile"]["cosmosEtcd"] =
        json!(true);
    assert!(Twin::new(description).err().unwrap().to_string().contains("Cosmos DB"));
}
