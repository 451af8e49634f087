//! The way back from a failed rebuild: the old version's templates.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Outcome};
use serde_json::json;

use crate::fixture::{Fixture, NEW, OLD, said};
use crate::samples::SampleParts;

fn brought_back(fixture: &Fixture, vm: &str) -> [String; 1] {
    [format!("{} was brought back at {OLD}.", fixture.vm(vm))]
}

#[tokio::test(start_paused = true)]
async fn a_failed_snapshot_brings_the_master_back_with_its_api_server_and_its_etcd_disk() {
    for sample in ["one-master", "minimal"] {
        let fixture = Fixture::of(sample);
        let disks = fixture.machine("master-0").unwrap().data_disks;
        fixture.inject(Fault::Request {
            method: "PUT".into(),
            path_contains: "/snapshots/".into(),
            skip: 0,
            times: u32::MAX,
            outcome: Outcome::Status(400),
        });
        let outcome = fixture.upgrade(&[]).await;
        fixture.assert_stopped(&outcome, Status::Failed, &[]);
        assert_eq!(outcome.restored, brought_back(&fixture, "master-0"));
        assert_eq!(fixture.machine("master-0").unwrap().data_disks, disks);
        let check =
            format!("  check: {{ uses: kube/check-control-plane, with: {{ version: {OLD} }} }}");
        assert_eq!(said(&fixture.steps(&check).await), "");

        fixture.twin().clear_faults();
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_rebuilt_in_place_is_brought_back_likewise() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::NodeNeverJoins { vm: "web".into() });
    let outcome = fixture.upgrade(&[("max_surge", "0")]).await;
    fixture.assert_stopped(&outcome, Status::Failed, &[]);
    assert_eq!(outcome.restored, brought_back(&fixture, "web-0"));
    assert!(fixture.pool("web").iter().all(|it| it.ready && it.version.as_deref() == Some(OLD)));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_without_its_old_templates_is_refused_before_any_change() {
    let fixture = Fixture::of("minimal");
    fixture.edit_file("before/azuredeploy.json", |template| {
        template["variables"]["orchestratorNameVersionTag"] = json!("Kubernetes:1.32.1");
    });
    let words = ["[way_back]", "there are no templates of 1.33.4", "apimodel.1.33.4.templates"];
    fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &words);

    // The guard is in the step, so waiving the check deletes nothing.
    let waived = fixture.upgrade(&[("skip_checks", "way_back")]).await;
    assert!(said(&waived).contains("--set way_back=false"), "{}", said(&waived));
    assert_eq!(fixture.rehearsal.replaced(), []);

    let without = [("way_back", "false")];
    assert_eq!(fixture.run("preflight", &without).await.status, Status::Succeeded);
    assert!(fixture.findings().iter().any(|it| it.starts_with("warning [way_back]")));
    fixture.assert_upgraded(&fixture.upgrade(&without).await).await;
}

#[tokio::test(start_paused = true)]
async fn an_old_image_that_has_been_withdrawn_is_a_blocker() {
    let fixture = Fixture::with("minimal", |sample| {
        let old = sample.before().template.to_string().replace("ubuntu-2204", "ubuntu-1804");
        sample.before_mut().template = serde_json::from_str(&old).unwrap();
        sample.azure_mut().withdrawn.push("ubuntu-1804".into());
    });
    fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &["[way_back]", "ubuntu-1804"]);
}

#[tokio::test(start_paused = true)]
async fn a_way_back_that_fails_too_says_so_and_the_next_run_builds_the_new_master() {
    for sample in ["one-master", "minimal"] {
        let fixture = Fixture::of(sample);
        // Each stands for one bad release: the new one, and then the old one.
        for _release in [NEW, OLD] {
            fixture.inject(Fault::FailDeployment { vm: "master".into(), times: 99 });
        }
        let outcome = fixture.upgrade(&[]).await;
        assert!(said(&outcome).contains("is not restored"), "{}", said(&outcome));
        assert_eq!((outcome.status, outcome.restored), (Status::Failed, vec![]));
        fixture.twin().clear_faults();
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}
