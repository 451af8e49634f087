//! The `rollback` pipeline.

use replank::engine::Status;
use replank::rehearsal::twin::samples;
use serde_json::json;

use crate::fixture::{Fixture, NEW, OLD, said};
use crate::samples::SampleParts;

fn versions(fixture: &Fixture) -> Vec<String> {
    fixture.twin().machines().into_iter().filter_map(|machine| machine.version).collect()
}

fn deleted_vms(fixture: &Fixture) -> Vec<String> {
    fixture
        .changes()
        .into_iter()
        .filter(|change| change.starts_with("DELETE") && change.contains("/virtualMachines/"))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn within_a_minor_everything_goes_back_agents_first() {
    let fixture = Fixture::with("minimal", |sample| {
        *sample = samples::get_at("minimal", OLD, "1.33.10").unwrap()
    });
    fixture.upgrade(&[]).await;
    fixture.assert_stopped(
        &fixture.run("rollback", &[("version", OLD)]).await,
        Status::Succeeded,
        &[],
    );
    assert_eq!(versions(&fixture), [OLD; 4]);
    assert!(deleted_vms(&fixture)[4].contains("web"));
    assert_eq!(
        fixture.file("before/apimodel.json").as_ref(),
        Some(&fixture.sample.before().apimodel)
    );
}

#[tokio::test(start_paused = true)]
async fn across_a_minor_the_masters_stay_unless_forced() {
    let fixture = Fixture::of("minimal");
    fixture.upgrade(&[]).await;
    fixture.assert_stopped(
        &fixture.run("rollback", &[("version", OLD)]).await,
        Status::Succeeded,
        &[],
    );
    assert_eq!(versions(&fixture), [NEW, NEW, NEW, OLD]);
    assert!(fixture.said(&format!(
        "left as they are, since they are out of scope: {}",
        fixture.vm("master-0")
    )));
    assert_eq!(
        fixture.file("before/apimodel.json").as_ref(),
        Some(&fixture.sample.after().apimodel)
    );

    fixture.assert_stopped(
        &fixture.run("rollback", &[("version", OLD), ("force", "true")]).await,
        Status::Succeeded,
        &[],
    );
    assert_eq!(versions(&fixture), [OLD; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_master_in_the_middle_of_its_rebuild_is_not_taken_back_unchecked() {
    for step in ["/ready", "/healthy"] {
        let fixture = Fixture::of("one-master");
        fixture.crash_when(&[], |fixture| fixture.has_started(step)).await;
        fixture.run("rollback", &[("version", OLD)]).await;
        assert_eq!(
            (fixture.version_of("master-0").unwrap(), fixture.twin().vms_made()),
            (NEW.into(), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_etcd_or_skew_forbids_is_refused() {
    let fixture = Fixture::with("minimal", |sample| {
        sample.after_mut().parameters["parameters"]["etcdVersion"]["value"] = json!("3.4.16");
        sample.after_mut().apimodel["properties"]["orchestratorProfile"]["kubernetesConfig"]["etcdVersion"] =
            json!("3.4.16");
    });
    // The apimodel is not saved yet, so only etcd itself knows that it has moved on.
    fixture.crash_when(&[], |fixture| fixture.has_started("/create")).await;
    let outcome = fixture.run("rollback", &[("version", OLD), ("force", "true")]).await;
    assert!(
        outcome.status == Status::Refused && said(&outcome).contains("is a downgrade"),
        "{}",
        said(&outcome)
    );
    assert_eq!(versions(&fixture)[..3], [NEW; 3]);

    for (target, force) in [("1.29.4", "false"), ("1.31.4", "true")] {
        let fixture = Fixture::with("minimal", |sample| {
            *sample = samples::get_at("minimal", OLD, target).unwrap()
        });
        let outcome = fixture.run("rollback", &[("template_dir", "after"), ("force", force)]).await;
        fixture.assert_refused_untouched(&outcome, &["too far ahead"]);
    }
}
