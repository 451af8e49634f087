//! What is written for aks-engine and ARM: the apimodel, and the template of one VM.

use serde_json::{Value, json};

use super::slice::{Build, DataDisks, slice};
use crate::azure::{ResourceId, Tags};
use crate::names::Slot;
use crate::testing::model;

#[test]
fn saving_keeps_unknown_fields_but_not_what_the_generator_dropped() {
    let old = model(
        json!([{"name": "a", "note": 1}, {"name": "b", "NOTE": 2, "kubeletConfig": {"--gone": "x"}, "VMSize": "old"}]),
    );
    let generated =
        model(json!([{"name": "b", "kubeletConfig": {}, "vmSize": "new"}, {"name": "a"}]));
    let expected = json!([{"name": "b", "kubeletConfig": {}, "vmSize": "new", "NOTE": 2}, {"name": "a", "note": 1}]);
    assert_eq!(old.upgraded_to(&generated)["properties"]["agentPoolProfiles"], expected);
}

#[test]
fn a_slice_holds_one_vm_of_one_pool_and_nothing_shared() {
    let resources = ["web", "web2", "master"].into_iter().flat_map(|pool| {
        let (name, copy) = (format!("[concat(variables('{pool}VMNamePrefix'), copyIndex())]"), json!({"count": "[sub(3, 0)]"}));
        let nic = format!("[concat('Microsoft.Network/networkInterfaces/', variables('{pool}VMNamePrefix'))]");
        let storage = json!({"dataDisks": [{"lun": 0, "createOption": "Empty", "diskSizeGB": 512, "name": "generated"}]});
        [
            json!({"type": "Microsoft.Network/networkInterfaces", "name": name, "copy": copy, "dependsOn": ["[variables('vnetID')]"]}),
            json!({"type": "Microsoft.Compute/virtualMachines", "name": name, "copy": copy, "dependsOn": [nic, "[variables('set')]"],
                "properties": {"storageProfile": storage}}),
            json!({"type": "Microsoft.Network/loadBalancers/inboundNatRules", "name": name, "copy": copy}),
        ]
    });
    let variables = json!({"webOffset": 0, "masterOffset": 0, "masterCount": 3});
    let template =
        json!({"variables": variables, "resources": resources.collect::<Value>(), "outputs": {}});
    let (tags, disk) = (
        Tags::from([("note".into(), "[not code]".into())]),
        ResourceId::from("/disks/named-by-azure"),
    );
    let (none, etcd) = (DataDisks::new(), DataDisks::from([(0, disk)]));
    let build = Build { keeps_nic: false, data_disks: &none, beside: None, tags: &tags };

    let agent = slice(&template, &Slot::new("web", "1", 7), build).unwrap();
    let [nic, vm] = &agent["resources"].as_array().unwrap()[..] else { panic!("{agent:#}") };
    assert_eq!(
        (&agent["variables"]["webOffset"], &vm["copy"]["count"], agent.get("outputs")),
        (&json!(7), &json!(1), None)
    );
    assert_eq!((&nic["dependsOn"], vm["dependsOn"].as_array().unwrap().len()), (&json!([]), 1));
    assert_eq!(vm["tags"]["note"], "[[not code]");

    assert!(
        slice(&template, &Slot::new("master", "1", 2), build)
            .unwrap_err()
            .contains("needs its etcd disk")
    );
    let master = slice(
        &template,
        &Slot::new("master", "1", 2),
        Build { keeps_nic: true, data_disks: &etcd, ..build },
    )
    .unwrap();
    let [vm] = &master["resources"].as_array().unwrap()[..] else { panic!("{master:#}") };
    let attached = json!([{"createOption": "Attach", "name": "named-by-azure", "managedDisk": {"id": "/disks/named-by-azure"}, "lun": 0}]);
    assert_eq!(
        (&vm["properties"]["storageProfile"]["dataDisks"], &vm["dependsOn"]),
        (&attached, &json!([]))
    );
    assert_eq!(master["variables"]["masterCount"], 3);
}
