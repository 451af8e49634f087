//! Which VMs are upgraded, and from what.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, ForeignVm};
use serde_json::json;

use crate::stage::{NEW, OLD, Stage};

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
            it.description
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
async fn a_node_that_comes_back_at_the_old_version_is_no_success() {
    let stage = Stage::of("minimal");
    let outcome = stage.inject(Fault::BootsOldVersion { vm: "master".into() }).upgrade(&[]).await;
    stage.assert_stopped(&outcome, Status::Failed, &[&format!("came back at {OLD}, not {NEW}")]);
    assert_eq!(stage.file("before/apimodel.json").as_ref(), Some(&stage.sample.before.apimodel));
}
