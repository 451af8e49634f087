//! Templates that give each machine more addresses than it has, as a raised `ipAddressCount` does.

use replank::rehearsal::twin::Sample;
use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::samples::SampleParts;

const OF_NIC: &str = "/properties/ipConfigurations";
const OF_SET: &str = "/properties/virtualMachineProfile/networkProfile/networkInterfaceConfigurations/0/properties/ipConfigurations";
const POOLS: &str = "loadBalancerBackendAddressPools";

fn each_list_of_addresses(template: &mut Value, change: impl Fn(&mut Vec<Value>)) {
    for resource in template["resources"].as_array_mut().unwrap() {
        for pointer in [OF_NIC, OF_SET] {
            resource.pointer_mut(pointer).and_then(Value::as_array_mut).map(&change);
        }
    }
}

fn raise_to_three(sample: &mut Sample) {
    each_list_of_addresses(&mut sample.after_mut().template, |all| {
        let properties = json!({"subnet": all[0]["properties"]["subnet"]});
        all.extend(
            ["ipconfig2", "ipconfig3"].map(|it| json!({"name": it, "properties": properties})),
        );
    });
}

#[tokio::test(start_paused = true)]
async fn a_kept_nic_gets_more_addresses_and_stays_in_its_load_balancers() {
    let fixture = Fixture::with("one-master", |sample| {
        raise_to_three(sample);
        each_list_of_addresses(&mut sample.azure_mut().generated.template, |all| {
            all[0]["properties"][POOLS] = json!([{"id": "of-a-service"}]);
        });
    });
    let nics = async || {
        let all = fixture.azure("GET", "Microsoft.Network/networkInterfaces", Value::Null).await;
        let addresses = |nic: &Value| nic.pointer(OF_NIC).unwrap().as_array().unwrap().clone();
        Vec::from_iter(all["value"].as_array().unwrap().iter().map(addresses))
    };
    let before = nics().await;
    fixture.assert_upgraded(&fixture.upgrade(&[("max_surge", "0")]).await).await;
    let after = nics().await;
    assert!(!after.is_empty() && after.len() == before.len());
    for (before, after) in before.iter().zip(after) {
        assert_eq!((after.len(), &after[0]), (3, &before[0]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_scale_set_gets_more_addresses() {
    let fixture = Fixture::with("scale-set", raise_to_three);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    let path = "Microsoft.Compute/virtualMachineScaleSets/k8s-web-22360679-vmss";
    let set = fixture.azure("GET", path, Value::Null).await;
    assert_eq!(set.pointer(OF_SET).unwrap().as_array().unwrap().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_subnet_must_have_room_for_the_added_addresses() {
    let with_prefix = |prefix| {
        Fixture::with("one-master", |sample| {
            raise_to_three(sample);
            sample.azure_mut().limits.subnet_prefix = prefix;
        })
    };
    let fixture = with_prefix(29);
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("max_surge", "0")]).await,
        &["[addresses]", "it takes 6 more"],
    );
    // Eleven addresses: three each, and the two old agents' that linger.
    let fixture = with_prefix(28);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}
