//! Each check of `preflight`: a cluster that trips it, and the nearest one that does not.

mod azure;
mod cluster;
mod templates;
mod workloads;

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Outcome};

use crate::fixture::{Fixture, Inputs, said};
use crate::samples::SampleParts;

/// Runs `preflight`, which must change nothing, and refuse exactly if it reports a blocker. It gives the findings of one check.
async fn found_with(fixture: &Fixture, check: &str, inputs: Inputs<'_>) -> Vec<String> {
    let before = fixture.twin().requests().len();
    let outcome = fixture.run("preflight", inputs).await;
    assert_eq!(fixture.twin().requests()[before..].iter().find(|it| it.changes()), None);
    assert!(
        outcome.failures.iter().all(|it| it.path.as_str() == "checks/verdict"),
        "{}",
        said(&outcome)
    );
    let mut findings = fixture.findings();
    let blocks = findings.iter().any(|it| it.starts_with("blocker"));
    assert_eq!(outcome.status, if blocks { Status::Refused } else { Status::Succeeded });
    findings.retain(|it| {
        it.contains(&format!("[{check}]")) && !it.contains("not modelled by the twin")
    });
    findings
}

async fn trips(fixture: &Fixture, check: &str, severity: &str, words: &str) {
    let findings = found_with(fixture, check, &[]).await;
    let is_it = |finding: &String| finding.starts_with(severity) && finding.contains(words);
    assert!(
        findings.iter().any(is_it),
        "no {severity} [{check}] says {words:?}: {:#?}",
        fixture.findings()
    );
}

async fn passes(fixture: &Fixture, check: &str) {
    assert_eq!(found_with(fixture, check, &[]).await, [""; 0]);
}

fn forbid(fixture: &Fixture, path: &str) {
    let outcome = Outcome::Status(403);
    fixture.inject(Fault::Request {
        method: String::new(),
        path_contains: path.into(),
        skip: 0,
        times: 99,
        outcome,
    });
}

#[tokio::test(start_paused = true)]
async fn a_sound_cluster_of_any_shape_trips_no_check() {
    for name in crate::fixture::aks_engine_samples() {
        let fixture = Fixture::of(name);
        passes(&fixture, "validation").await;
        // Hub names no quota of disks.
        let mut findings = fixture.findings();
        findings.retain(|it| {
            !it.starts_with("warning [disk_quota] managed disks: the check could not run")
        });
        // Its one pod has a disk that only one node can mount.
        let ledger = "warning [outages] Deployment shop/ledger: will be down";
        let outages = findings.extract_if(.., |it| it.starts_with(ledger)).count();
        assert_eq!(
            outages,
            usize::from(["three-masters", "scale-set", "data-disks"].contains(&name)),
            "{name}: {findings:?}"
        );
        let migration = "warning [addon_migrations] calico: the upgrade migrates it from 2.6.3 to 3.1.1, and the hop to 3.1.1 is irreversible";
        assert_eq!(
            findings,
            Vec::from_iter((name == "calico-2.6-to-3").then_some(migration)),
            "{name}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn all_blockers_are_reported_at_once_and_each_is_waived_by_name() {
    let fixture = Fixture::with("one-master", |sample| {
        sample.azure_mut().limits.locked.push("one-master".into());
        sample.azure_mut().withdrawn.push("ubuntu-2204".into());
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &[
            "4 blockers",
            "[locks]",
            "[images] pool master",
            "[images] pool web",
            "[way_back]",
            "--skip-check",
        ],
    );
    found_with(&fixture, "locks", &[("skip_checks", "images,way_back")]).await;
    assert_eq!(
        fixture.findings().iter().filter(|it| it.starts_with("waived blocker [images]")).count(),
        2
    );
    assert!(fixture.said("waived by the rehearsal: [images] pool web"));
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("skip_checks", "imagse")]).await,
        &["no check `imagse`", "did you mean `images`"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_waiver_lifts_no_guard_of_a_step_that_deletes() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::RejectTemplate { message: "no".into() });
    let outcome = fixture.upgrade(&[("skip_checks", "validation")]).await;
    assert!(
        outcome.status != Status::Succeeded && said(&outcome).contains("InvalidTemplate"),
        "{}",
        said(&outcome)
    );
    assert_eq!((fixture.rehearsal.replaced(), fixture.harm()), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_check_that_cannot_run_says_so() {
    for (path, check, severity) in [
        ("/validate", "validation", "blocker"),
        ("/artifacttypes/", "images", "warning"),
        ("/vmSizes", "vm_sizes", "warning"),
        ("/usages", "cores", "warning"),
        ("/usages", "vm_quota", "warning"),
        ("/usages", "nic_quota", "warning"),
        ("/subnets/", "addresses", "warning"),
        ("/deployments", "deployment_history", "warning"),
        ("/locks", "locks", "warning"),
        ("/permissions", "permissions", "warning"),
        ("/poddisruptionbudgets", "budgets", "warning"),
        ("/daemonsets", "lost_pods", "warning"),
        ("webhookconfigurations", "webhooks", "warning"),
        ("/secrets", "removed_apis", "warning"),
    ] {
        let fixture = Fixture::of("one-master");
        forbid(&fixture, path);
        trips(
            &fixture,
            check,
            severity,
            if severity == "warning" { "could not run" } else { "403" },
        )
        .await;
    }
}
