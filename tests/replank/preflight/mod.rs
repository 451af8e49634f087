//! Each check of `preflight`: a cluster that trips it, and the nearest one that does not.

mod azure;
mod cluster;
mod templates;
mod workloads;

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Outcome};

use crate::samples::SampleParts;
use crate::stage::{Inputs, Stage, said};

/// Runs `preflight`, which must change nothing, and refuse exactly if it reports a blocker. It gives the findings of one check.
async fn found_with(stage: &Stage, check: &str, inputs: Inputs<'_>) -> Vec<String> {
    let before = stage.twin().requests().len();
    let outcome = stage.run("preflight", inputs).await;
    assert_eq!(stage.twin().requests()[before..].iter().find(|it| it.changes()), None);
    assert!(
        outcome.failures.iter().all(|it| it.path.as_str() == "checks/verdict"),
        "{}",
        said(&outcome)
    );
    let mut findings = stage.findings();
    let blocks = findings.iter().any(|it| it.starts_with("blocker"));
    assert_eq!(outcome.status, if blocks { Status::Refused } else { Status::Succeeded });
    findings.retain(|it| {
        it.contains(&format!("[{check}]")) && !it.contains("not modelled by the twin")
    });
    findings
}

async fn trips(stage: &Stage, check: &str, severity: &str, words: &str) {
    let findings = found_with(stage, check, &[]).await;
    let is_it = |finding: &String| finding.starts_with(severity) && finding.contains(words);
    assert!(
        findings.iter().any(is_it),
        "no {severity} [{check}] says {words:?}: {:#?}",
        stage.findings()
    );
}

async fn passes(stage: &Stage, check: &str) {
    assert_eq!(found_with(stage, check, &[]).await, [""; 0]);
}

fn forbid(stage: &Stage, path: &str) {
    let outcome = Outcome::Status(403);
    stage.inject(Fault::Request {
        method: String::new(),
        path_contains: path.into(),
        skip: 0,
        times: 99,
        outcome,
    });
}

#[tokio::test(start_paused = true)]
async fn a_sound_cluster_of_any_shape_trips_no_check() {
    for name in crate::stage::aks_engine_samples() {
        let stage = Stage::of(name);
        passes(&stage, "validation").await;
        // Hub names no quota of disks.
        let mut findings = stage.findings();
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
    let stage = Stage::with("one-master", |sample| {
        sample.azure_mut().limits.locked.push("one-master".into());
        sample.azure_mut().withdrawn.push("ubuntu-2204".into());
    });
    stage.assert_refused_untouched(
        &stage.upgrade(&[]).await,
        &[
            "4 blockers",
            "[locks]",
            "[images] pool master",
            "[images] pool web",
            "[way_back]",
            "--skip-check",
        ],
    );
    found_with(&stage, "locks", &[("skip_checks", "images,way_back")]).await;
    assert_eq!(
        stage.findings().iter().filter(|it| it.starts_with("waived blocker [images]")).count(),
        2
    );
    assert!(stage.said("waived by the rehearsal: [images] pool web"));
    stage.assert_refused_untouched(
        &stage.upgrade(&[("skip_checks", "imagse")]).await,
        &["no check `imagse`", "did you mean `images`"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_waiver_lifts_no_guard_of_a_step_that_deletes() {
    let stage = Stage::of("minimal");
    stage.inject(Fault::RejectTemplate { message: "no".into() });
    let outcome = stage.upgrade(&[("skip_checks", "validation")]).await;
    assert!(
        outcome.status != Status::Succeeded && said(&outcome).contains("InvalidTemplate"),
        "{}",
        said(&outcome)
    );
    assert_eq!((stage.rehearsal.replaced(), stage.harm()), (vec![], vec![]));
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
        let stage = Stage::of("one-master");
        forbid(&stage, path);
        trips(&stage, check, severity, if severity == "warning" { "could not run" } else { "403" })
            .await;
    }
}
