//! Which VMs are upgraded, and from what.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, ForeignVm};
use serde_json::json;

use crate::samples::SampleParts;
use crate::stage::{NEW, OLD, Stage, resize};

#[tokio::test(start_paused = true)]
async fn the_kubelet_counts_and_tags_are_hints() {
    let stage = Stage::of("three-masters");
    for (vm, tags) in
        [("web-1", json!({})), ("web-2", json!({"orchestrator": format!("Kubernetes:{NEW}")}))]
    {
        stage
            .azure(
                "PATCH",
                &format!("Microsoft.Compute/virtualMachines/{}", stage.vm(vm)),
                json!({ "tags": tags }),
            )
            .await;
    }
    crate::stage::sleep(60).await;
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert!(stage.said(&format!("{} is tagged {NEW}, but runs {OLD}", stage.vm("web-2"))));
}

#[tokio::test(start_paused = true)]
async fn a_vm_that_fits_no_pool_is_refused_and_a_strangers_is_passed_over() {
    let with_vm = |name: &str| {
        Stage::with("minimal", |it| {
            it.azure_mut()
                .foreign_vms
                .push(ForeignVm { name: name.to_owned(), tags: Default::default() })
        })
    };
    let stage = with_vm("k8s-gpu-14142135-0");
    stage.assert_refused_untouched(
        &stage.upgrade(&[]).await,
        &["k8s-gpu-14142135-0", "none of the apimodel's pools"],
    );
    for stranger in ["jumpbox", "k8s-web-141421359-0"] {
        let stage = with_vm(stranger);
        stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_keeps_its_real_size() {
    let stage = Stage::of("three-masters");
    for file in ["before/apimodel.json", "after/apimodel.json"] {
        stage.edit_file(file, |model| {
            model["properties"]["agentPoolProfiles"][0]["count"] = json!(2)
        });
    }
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert!(stage.said("the pool web has 3 machines, where the apimodel says 2"));
}

#[tokio::test(start_paused = true)]
async fn a_pool_with_gaps_keeps_its_size_and_an_empty_one_stays_empty() {
    let stage = Stage::with("three-masters", |sample| {
        resize(sample, "web", 2);
        resize(sample, "web2", 0);
        (sample.description.autoscaler, sample.description.nodes) = (None, vec![]);
    });
    for index in [4, 6, 7] {
        let properties = json!({"mode": "Incremental", "template": agent_template(&stage, index), "parameters": stage.sample.before().parameters["parameters"]});
        stage
            .azure(
                "PUT",
                &format!("Microsoft.Resources/deployments/scale-up-{index}"),
                json!({ "properties": properties }),
            )
            .await;
    }
    crate::stage::sleep(600).await;
    stage.assert_stopped(&stage.upgrade(&[]).await, Status::Succeeded, &[]);
    let web = Vec::from_iter(stage.pool("web").into_iter().map(|it| (it.name, it.version)));
    assert_eq!(
        web,
        [2, 3, 5, 8, 9].map(|index| (stage.vm(&format!("web-{index}")), Some(NEW.to_owned())))
    );
    assert!(stage.pool("web2").is_empty() && stage.said("the pool web has 5 machines"));
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_joins_at_the_old_version_during_the_run_is_not_left_behind() {
    let stage = Stage::with("minimal", |sample| sample.description.autoscaler = None);
    let scale_up = async {
        stage.until(|stage| stage.has_started("/recreate")).await;
        let properties = json!({"mode": "Incremental", "template": agent_template(&stage, 7), "parameters": stage.sample.before().parameters["parameters"]});
        stage
            .azure(
                "PUT",
                "Microsoft.Resources/deployments/scale-up",
                json!({ "properties": properties }),
            )
            .await;
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&[]), scale_up);
    stage.assert_stopped(
        &outcome,
        Status::Failed,
        &[&format!("the kubelet of {} runs {OLD}", stage.vm("web-7"))],
    );
    assert_eq!(stage.upgrade(&[]).await.status, Status::Succeeded);
    assert!(stage.twin().machines().iter().all(|machine| machine.version.as_deref() == Some(NEW)));
}

/// One agent of the old template, as the autoscaler would deploy it.
fn agent_template(stage: &Stage, index: u32) -> serde_json::Value {
    let mut template = stage.sample.before().template.clone();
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
    let stage = Stage::of("minimal");
    let outcome = stage.inject(Fault::BootsOldVersion { vm: "master".into() }).upgrade(&[]).await;
    stage.assert_stopped(&outcome, Status::Failed, &[&format!("came back at {OLD}, not {NEW}")]);
    assert_eq!(stage.file("before/apimodel.json").as_ref(), Some(&stage.sample.before().apimodel));
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_at_the_edge_of_the_skew_and_agents_before_masters_are_refused() {
    let stage = Stage::with("minimal", |sample| sample.description.autoscaler = None);
    stage.assert_refused_untouched(
        &stage.upgrade(&[("pools", "[web]")]).await,
        &["control-plane nodes first"],
    );
    let mut template = agent_template(&stage, 1).to_string();
    template = template.replace(OLD, "1.30.0");
    let template: serde_json::Value = serde_json::from_str(&template).unwrap();
    let properties = json!({"mode": "Incremental", "template": template, "parameters": stage.sample.before().parameters["parameters"]});
    stage
        .azure(
            "PUT",
            "Microsoft.Resources/deployments/lagging",
            json!({ "properties": properties }),
        )
        .await;
    crate::stage::sleep(600).await;
    stage.assert_stopped(
        &stage.upgrade(&[]).await,
        Status::Refused,
        &[&stage.vm("web-1"), "too old", "first upgrade the workers"],
    );
    assert_eq!(stage.rehearsal.replaced(), []);
}
