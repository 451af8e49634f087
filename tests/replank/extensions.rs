//! VM extensions: those of the apimodel's `extensionProfiles`, and those that were added by hand.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Sample};
use serde_json::{Value, json};

use crate::fixture::{Fixture, sleep};
use crate::samples::SampleParts;

/// Adds what the generator makes of a pool's `extensions`: each waits for the one before it.
fn add_profiles(sample: &mut Sample, pool: &str, profiles: &[(&str, &str)]) {
    let index = format!("copyIndex(variables('{pool}Offset'))");
    let vm = format!("variables('{pool}VMNamePrefix'), {index}");
    let role = if pool == "master" { "master" } else { "agent" };
    let mut earlier = format!(
        "[concat('Microsoft.Compute/virtualMachines/', {vm}, '/extensions/cse-{role}-', {index})]"
    );
    for (profile, single_or_all) in profiles {
        let name = format!("[concat({vm}, '{profile}')]");
        let count = match *single_or_all {
            "single" => json!(1),
            _ => json!(format!("[sub(variables('{pool}Count'), variables('{pool}Offset'))]")),
        };
        let resource = json!({
            "type": "Microsoft.Resources/deployments",
            "apiVersion": "2018-06-01",
            "name": name,
            "dependsOn": [earlier],
            "copy": {"count": count, "name": format!("{profile}Loop")},
            "properties": {
                "mode": "Incremental",
                "templateLink": {"uri": format!("https://extensions.test/{profile}/template.json")},
                "parameters": {"targetVMName": {"value": format!("[concat({vm})]")}},
            },
        });
        for output in sample.outputs_mut() {
            output.template["resources"].as_array_mut().unwrap().push(resource.clone());
        }
        earlier = name;
    }
}

fn profiles_of(fixture: &Fixture, pool: &str) -> Vec<String> {
    let mut all =
        Vec::from_iter(fixture.pool(pool).iter().map(|it| it.extension_profiles.join(" ")));
    all.sort();
    all
}

#[tokio::test(start_paused = true)]
async fn each_new_vm_runs_the_extension_profiles_of_its_own_pool() {
    let fixture = Fixture::with("three-masters", |sample| {
        add_profiles(sample, "master", &[("Harden", "all")]);
        add_profiles(sample, "web", &[("Harden", "all"), ("Patch", "all")]);
    });
    fixture.inject(Fault::FailDeployment { vm: "web-".into(), times: 1 });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    for (pool, expected) in [("master", "Harden"), ("web", "Harden Patch"), ("web2", "")] {
        assert_eq!(profiles_of(&fixture, pool), vec![expected; fixture.pool(pool).len()]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_profile_for_a_single_vm_stays_on_one_through_any_number_of_upgrades() {
    let fixture = Fixture::with("one-master", |sample| {
        add_profiles(sample, "web", &[("Monitor", "single"), ("Patch", "all")]);
    });
    for surge in ["2", "0", "1"] {
        let outcome = fixture.upgrade(&[("force", "true"), ("max_surge", surge)]).await;
        fixture.assert_upgraded(&outcome).await;
        assert_eq!(profiles_of(&fixture, "web"), ["Monitor Patch", "Patch"], "{surge}");
    }
}

async fn add_by_hand(fixture: &Fixture, vm: &str, name: &str) {
    let extension = json!({
        "type": "Microsoft.Compute/virtualMachines/extensions",
        "apiVersion": "2019-07-01",
        "name": format!("{}/{name}", fixture.vm(vm)),
        "location": fixture.sample.azure().location,
    });
    let schema = &fixture.sample.before().template["$schema"];
    let template =
        json!({"$schema": schema, "contentVersion": "1.0.0.0", "resources": [extension]});
    let body = json!({"properties": {"mode": "Incremental", "template": template}});
    fixture.azure("PUT", "Microsoft.Resources/deployments/by-hand", body).await;
    sleep(120).await;
}

#[tokio::test(start_paused = true)]
async fn an_extension_that_was_added_to_a_vm_by_hand_is_a_blocker() {
    let fixture = Fixture::of("one-master");
    for harmless in ["computeAksLinuxBilling", "enablevmaccess", "cse0"] {
        add_by_hand(&fixture, "master-0", harmless).await;
    }
    add_by_hand(&fixture, "web-1", "OmsAgentForLinux").await;
    let words = ["1 blocker", "[extensions] pool web", "OmsAgentForLinux", &fixture.vm("web-1")];
    for pipeline in ["upgrade", "node-refresh"] {
        fixture.assert_stopped(&fixture.run(pipeline, &[]).await, Status::Refused, &words);
    }
    assert_eq!(fixture.rehearsal.replaced(), []);
    fixture.assert_upgraded(&fixture.upgrade(&[("skip_checks", "extensions")]).await).await;
}

#[tokio::test(start_paused = true)]
async fn an_extension_that_was_added_to_a_scale_set_by_hand_is_a_blocker() {
    let fixture = Fixture::with("scale-set", |sample| {
        let resources = sample.azure_mut().generated.template["resources"].as_array_mut().unwrap();
        let set = resources.iter_mut().find(|it| it["tags"]["poolName"] == "web").unwrap();
        let all = set.pointer_mut("/properties/virtualMachineProfile/extensionProfile/extensions");
        all.and_then(Value::as_array_mut).unwrap().extend(
            [("Microsoft.AKS", "Billing"), ("Example", "Scanner")].map(|(publisher, kind)| {
                json!({"name": kind, "properties": {"publisher": publisher, "type": kind}})
            }),
        );
    });
    let words = ["1 blocker", "[extensions] pool web", "example/scanner"];
    fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &words);
}
