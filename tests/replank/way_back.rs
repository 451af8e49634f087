//! The way back from a failed rebuild: the old version's templates.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Outcome};
use serde_json::json;

use crate::samples::SampleParts;
use crate::stage::{NEW, OLD, Stage, said};

fn brought_back(stage: &Stage, vm: &str) -> [String; 1] {
    [format!("{} was brought back at {OLD}.", stage.vm(vm))]
}

#[tokio::test(start_paused = true)]
async fn a_failed_snapshot_brings_the_master_back_with_its_api_server_and_its_etcd_disk() {
    for sample in ["one-master", "minimal"] {
        let stage = Stage::of(sample);
        let disks = stage.machine("master-0").unwrap().data_disks;
        stage.inject(Fault::Request {
            method: "PUT".into(),
            path_contains: "/snapshots/".into(),
            skip: 0,
            times: u32::MAX,
            outcome: Outcome::Status(400),
        });
        let outcome = stage.upgrade(&[]).await;
        stage.assert_stopped(&outcome, Status::Failed, &[]);
        assert_eq!(outcome.restored, brought_back(&stage, "master-0"));
        assert_eq!(stage.machine("master-0").unwrap().data_disks, disks);
        let check =
            format!("  check: {{ uses: kube/check-control-plane, with: {{ version: {OLD} }} }}");
        assert_eq!(said(&stage.steps(&check).await), "");

        stage.twin().clear_faults();
        stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_rebuilt_in_place_is_brought_back_likewise() {
    let stage = Stage::of("minimal");
    stage.inject(Fault::NodeNeverJoins { vm: "web".into() });
    let outcome = stage.upgrade(&[("max_surge", "0")]).await;
    stage.assert_stopped(&outcome, Status::Failed, &[]);
    assert_eq!(outcome.restored, brought_back(&stage, "web-0"));
    assert!(stage.pool("web").iter().all(|it| it.ready && it.version.as_deref() == Some(OLD)));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_without_its_old_templates_is_refused_before_any_change() {
    let stage = Stage::of("minimal");
    stage.edit_file("before/azuredeploy.json", |template| {
        template["variables"]["orchestratorNameVersionTag"] = json!("Kubernetes:1.32.1");
    });
    let words = ["[way_back]", "there are no templates of 1.33.4", "apimodel.1.33.4.templates"];
    stage.assert_refused_untouched(&stage.upgrade(&[]).await, &words);

    // The guard is in the step, so waiving the check deletes nothing.
    let waived = stage.upgrade(&[("skip_checks", "way_back")]).await;
    assert!(said(&waived).contains("--set way_back=false"), "{}", said(&waived));
    assert_eq!(stage.rehearsal.replaced(), []);

    let without = [("way_back", "false")];
    assert_eq!(stage.run("preflight", &without).await.status, Status::Succeeded);
    assert!(stage.findings().iter().any(|it| it.starts_with("warning [way_back]")));
    stage.assert_upgraded(&stage.upgrade(&without).await).await;
}

#[tokio::test(start_paused = true)]
async fn an_old_image_that_has_been_withdrawn_is_a_blocker() {
    let stage = Stage::with("minimal", |sample| {
        let old = sample.before().template.to_string().replace("ubuntu-2204", "ubuntu-1804");
        sample.before_mut().template = serde_json::from_str(&old).unwrap();
        sample.azure_mut().withdrawn.push("ubuntu-1804".into());
    });
    stage.assert_refused_untouched(&stage.upgrade(&[]).await, &["[way_back]", "ubuntu-1804"]);
}

#[tokio::test(start_paused = true)]
async fn a_way_back_that_fails_too_says_so_and_the_next_run_builds_the_new_master() {
    for sample in ["one-master", "minimal"] {
        let stage = Stage::of(sample);
        // Each stands for one bad release: the new one, and then the old one.
        for _release in [NEW, OLD] {
            stage.inject(Fault::FailDeployment { vm: "master".into(), times: 99 });
        }
        let outcome = stage.upgrade(&[]).await;
        assert!(said(&outcome).contains("is not restored"), "{}", said(&outcome));
        assert_eq!((outcome.status, outcome.restored), (Status::Failed, vec![]));
        stage.twin().clear_faults();
        stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    }
}
