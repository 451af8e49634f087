//! Which VMs are upgraded, and from what.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, ForeignVm};
use serde_json::json;

use crate::fixture::{Fixture, NEW, OLD, resize};
use crate::samples::SampleParts;

#[tokio::test(start_paused = true)]
async fn the_kubelet_counts_and_tags_are_hints() {
    let fixture = Fixture::of("three-masters");
    for (vm, tags) in
        [("web-1", json!({})), ("web-2", json!({"orchestrator": format!("Kubernetes:{NEW}")}))]
    {
        fixture
            .azure(
                "PATCH",
                &format!("Microsoft.Compute/virtualMachines/{}", fixture.vm(vm)),
                json!({ "tags": tags }),
            )
            .await;
    }
    crate::fixture::sleep(60).await;
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(fixture.said(&format!("{} is tagged {NEW}, but runs {OLD}", fixture.vm("web-2"))));
}

#[tokio::test(start_paused = true)]
async fn a_vm_that_fits_no_pool_is_refused_and_a_strangers_is_passed_over() {
    let with_vm = |name: &str| {
        Fixture::with("minimal", |it| {
            it.azure_mut()
                .foreign_vms
                .push(ForeignVm { name: name.to_owned(), tags: Default::default() })
        })
    };
    let fixture = with_vm("k8s-gpu-14142135-0");
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["k8s-gpu-14142135-0", "none of the apimodel's pools"],
    );
    for stranger in ["jumpbox", "k8s-web-141421359-0"] {
        let fixture = with_vm(stranger);
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_keeps_its_real_size() {
    let fixture = Fixture::of("three-masters");
    for file in ["before/apimodel.json", "after/apimodel.json"] {
        fixture.edit_file(file, |model| {
            model["properties"]["agentPoolProfiles"][0]["count"] = json!(2)
        });
    }
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(fixture.said("the pool web has 3 machines, where the apimodel says 2"));
}

#[tokio::test(start_paused = true)]
async fn a_pool_with_gaps_keeps_its_size_and_an_empty_one_stays_empty() {
    let fixture = Fixture::with("three-masters", |sample| {
        resize(sample, "web", 2);
        resize(sample, "web2", 0);
        (sample.description.autoscaler, sample.description.nodes) = (None, vec![]);
    });
    for index in [4, 6, 7] {
        let properties = json!({"mode": "Incremental", "template": agent_template(&fixture, index), "parameters": fixture.sample.before().parameters["parameters"]});
        fixture
            .azure(
                "PUT",
                &format!("Microsoft.Resources/deployments/scale-up-{index}"),
                json!({ "properties": properties }),
            )
            .await;
    }
    crate::fixture::sleep(600).await;
    fixture.assert_stopped(&fixture.upgrade(&[]).await, Status::Succeeded, &[]);
    let web = Vec::from_iter(fixture.pool("web").into_iter().map(|it| (it.name, it.version)));
    assert_eq!(
        web,
        [2, 3, 5, 8, 9].map(|index| (fixture.vm(&format!("web-{index}")), Some(NEW.to_owned())))
    );
    assert!(fixture.pool("web2").is_empty() && fixture.said("the pool web has 5 machines"));
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_joins_at_the_old_version_during_the_run_is_not_left_behind() {
    let fixture = Fixture::with("minimal", |sample| sample.description.autoscaler = None);
    let scale_up = async {
        fixture.until(|fixture| fixture.has_started("/recreate")).await;
        let properties = json!({"mode": "Incremental", "template": agent_template(&fixture, 7), "parameters": fixture.sample.before().parameters["parameters"]});
        fixture
            .azure(
                "PUT",
                "Microsoft.Resources/deployments/scale-up",
                json!({ "properties": properties }),
            )
            .await;
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), scale_up);
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &[&format!("the kubelet of {} runs {OLD}", fixture.vm("web-7"))],
    );
    assert_eq!(fixture.upgrade(&[]).await.status, Status::Succeeded);
    assert!(
        fixture.twin().machines().iter().all(|machine| machine.version.as_deref() == Some(NEW))
    );
}

/// One agent of the old template, as the autoscaler would deploy it.
fn agent_template(fixture: &Fixture, index: u32) -> serde_json::Value {
    let mut template = fixture.sample.before().template.clone();
    template["variables"]["webOffset"] = json!(index);
    template["variables"]["webCount"] = json!(index + 1);
    template["outputs"] = json!({});
    let resources = template["resources"].as_array_mut().unwrap();
    resources.retain(|resource| resource["name"].as_str().unwrap().contains("webVMNamePrefix"));
    for resource in resources {
        resource["dependsOn"]
            .as_array_mut()
            .unwrap()
            .retain(|on| on.as_str().unwrap().contains("webVMNamePrefix"));
    }
    template
}

#[tokio::test(start_paused = true)]
async fn a_node_that_comes_back_at_the_old_version_is_no_success() {
    let fixture = Fixture::of("minimal");
    let outcome = fixture.inject(Fault::BootsOldVersion { vm: "master".into() }).upgrade(&[]).await;
    fixture.assert_stopped(&outcome, Status::Failed, &[&format!("came back at {OLD}, not {NEW}")]);
    assert_eq!(
        fixture.file("before/apimodel.json").as_ref(),
        Some(&fixture.sample.before().apimodel)
    );
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_at_the_edge_of_the_skew_and_agents_before_masters_are_refused() {
    let fixture = Fixture::with("minimal", |sample| sample.description.autoscaler = None);
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("pools", "[web]")]).await,
        &["control-plane nodes first"],
    );
    let mut template = agent_template(&fixture, 1).to_string();
    template = template.replace(OLD, "1.30.0");
    let template: serde_json::Value = serde_json::from_str(&template).unwrap();
    let properties = json!({"mode": "Incremental", "template": template, "parameters": fixture.sample.before().parameters["parameters"]});
    fixture
        .azure(
            "PUT",
            "Microsoft.Resources/deployments/lagging",
            json!({ "properties": properties }),
        )
        .await;
    crate::fixture::sleep(600).await;
    fixture.assert_stopped(
        &fixture.upgrade(&[]).await,
        Status::Refused,
        &[&fixture.vm("web-1"), "too old", "first upgrade the workers"],
    );
    assert_eq!(fixture.rehearsal.replaced(), []);
}
