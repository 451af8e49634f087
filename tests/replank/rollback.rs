//! The `rollback` pipeline.

use replank::engine::Status;
use replank::rehearsal::twin::samples;
use serde_json::json;

use crate::samples::SampleParts;
use crate::stage::{NEW, OLD, Stage, said};

fn versions(stage: &Stage) -> Vec<String> {
    stage.twin().machines().into_iter().filter_map(|machine| machine.version).collect()
}

fn deleted_vms(stage: &Stage) -> Vec<String> {
    stage
        .changes()
        .into_iter()
        .filter(|change| change.starts_with("DELETE") && change.contains("/virtualMachines/"))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn within_a_minor_everything_goes_back_agents_first() {
    let stage = Stage::with("minimal", |sample| {
        *sample = samples::get_at("minimal", OLD, "1.33.10").unwrap()
    });
    stage.upgrade(&[]).await;
    stage.assert_stopped(&stage.run("rollback", &[("version", OLD)]).await, Status::Succeeded, &[]);
    assert_eq!(versions(&stage), [OLD; 4]);
    assert!(deleted_vms(&stage)[4].contains("web"));
    assert_eq!(stage.file("before/apimodel.json").as_ref(), Some(&stage.sample.before().apimodel));
}

#[tokio::test(start_paused = true)]
async fn across_a_minor_the_masters_stay_unless_forced() {
    let stage = Stage::of("minimal");
    stage.upgrade(&[]).await;
    stage.assert_stopped(&stage.run("rollback", &[("version", OLD)]).await, Status::Succeeded, &[]);
    assert_eq!(versions(&stage), [NEW, NEW, NEW, OLD]);
    assert!(
        stage.said(&format!(
            "left as they are, since they are out of scope: {}",
            stage.vm("master-0")
        ))
    );
    assert_eq!(stage.file("before/apimodel.json").as_ref(), Some(&stage.sample.after().apimodel));

    stage.assert_stopped(
        &stage.run("rollback", &[("version", OLD), ("force", "true")]).await,
        Status::Succeeded,
        &[],
    );
    assert_eq!(versions(&stage), [OLD; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_master_in_the_middle_of_its_rebuild_is_not_taken_back_unchecked() {
    for step in ["/ready", "/healthy"] {
        let stage = Stage::of("one-master");
        stage.crash_when(&[], |stage| stage.has_started(step)).await;
        stage.run("rollback", &[("version", OLD)]).await;
        assert_eq!(
            (stage.version_of("master-0").unwrap(), stage.twin().vms_made()),
            (NEW.into(), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_etcd_or_skew_forbids_is_refused() {
    let stage = Stage::with("minimal", |sample| {
        sample.after_mut().parameters["parameters"]["etcdVersion"]["value"] = json!("3.4.16");
        sample.after_mut().apimodel["properties"]["orchestratorProfile"]["kubernetesConfig"]["etcdVersion"] =
            json!("3.4.16");
    });
    // The apimodel is not saved yet, so only etcd itself knows that it has moved on.
    stage.crash_when(&[], |stage| stage.has_started("/create")).await;
    let outcome = stage.run("rollback", &[("version", OLD), ("force", "true")]).await;
    assert!(
        outcome.status == Status::Refused && said(&outcome).contains("is a downgrade"),
        "{}",
        said(&outcome)
    );
    assert_eq!(versions(&stage)[..3], [NEW; 3]);

    for (target, force) in [("1.29.4", "false"), ("1.31.4", "true")] {
        let stage = Stage::with("minimal", |sample| {
            *sample = samples::get_at("minimal", OLD, target).unwrap()
        });
        let outcome = stage.run("rollback", &[("template_dir", "after"), ("force", force)]).await;
        stage.assert_refused_untouched(&outcome, &["too far ahead"]);
    }
}
