//! A pipeline's defaults and checks, which hold however it is started, and names that could mean two things.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;
use serde_json::json;

use crate::fixture::{Fixture, said};
use crate::workdir::Workdir;

#[tokio::test(start_paused = true)]
async fn a_drain_has_an_hour_on_hub_in_every_pipeline() {
    for (sample, pipeline, limit) in [
        ("minimal", "node-refresh", "1h"),
        ("minimal", "rolling-reboot", "1h"),
        ("one-master", "node-refresh", "20m"),
    ] {
        let fixture = Fixture::of(sample);
        fixture.inject(Fault::StuckPod { pod: "storefront".into() });
        let said = said(&fixture.run(pipeline, &[("nodes", &fixture.vm("web-0"))]).await);
        assert!(said.contains(&format!("gave up after {limit} of waiting for pod")), "{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn every_pipeline_refuses_a_misspelt_waiver_and_takes_another_pipelines() {
    let fixture = Fixture::of("minimal");
    for pipeline in ["rolling-reboot", "verify"] {
        let outcome = fixture.run(pipeline, &[("skip_checks", "images,budgest")]).await;
        fixture.assert_refused_untouched(&outcome, &["no check `budgest`", "`budgets`"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rolling_reboot_is_verified() {
    let fixture = Fixture::of("minimal");
    let break_a_workload = async {
        fixture.until(|fixture| fixture.has_started("/ready")).await;
        let nowhere = json!({"spec": {"replicas": 2, "template": {"spec": {"nodeSelector": {"no": "where"}}}}});
        fixture
            .kube("PATCH", "/apis/apps/v1/namespaces/shop/deployments/storefront", nowhere)
            .await;
    };
    let inputs = [("nodes", &*fixture.vm("master-0"))];
    let (outcome, ()) = tokio::join!(fixture.run("rolling-reboot", &inputs), break_a_workload);
    fixture.assert_stopped(&outcome, Status::Failed, &["[workloads] Deployment shop/storefront"]);
    let colleague = fixture.elsewhere();
    let outcome = colleague.run("rolling-reboot", &inputs).await;
    colleague.assert_stopped(&outcome, Status::Failed, &["[workloads]"]);
}

#[tokio::test(start_paused = true)]
async fn the_pipeline_itself_refuses_agents_with_control_plane_only() {
    let fixture = Fixture::of("minimal");
    let outcome = fixture.upgrade(&[("control_plane_only", "true"), ("pools", "web")]).await;
    fixture.assert_refused_untouched(&outcome, &["only workers are selected"]);
}

#[test]
fn an_ambiguous_name_is_refused() {
    let migrate = |workdir: &Workdir, name: &str| {
        workdir.run(&format!("rehearse migrate-addon --cluster minimal --set migration={name}"))
    };
    let workdir = Workdir::new().file("calico/notes.txt", "no migration");
    migrate(&workdir, "calico").expect(0, &["calico is not installed"]);

    let hops = "addon: mine\nscript: s.rhai\nhops:\n  - { from: 1, to: 2, apply: act, verify: ok }";
    let script = "fn detect(ctx) {}\nfn act(ctx) {}\nfn ok(ctx) { true }";
    let workdir = workdir.file("calico/migration.yaml", hops).file("calico/s.rhai", script);
    migrate(&workdir, "calico")
        .expect(3, &["`calico` is ambiguous", "`./calico`", "`shipped:calico`"]);
    migrate(&workdir, "./calico").expect(0, &["mine is not installed"]);
    migrate(&workdir, "shipped:calico").expect(0, &["calico is not installed"]);
    workdir
        .run("rehearse calico-2.6-to-3 --cluster minimal")
        .expect(0, &["calico is not installed"]);

    migrate(&workdir.file("minimal", "format: 1"), "./calico").expect(2, &["minimal is ambiguous"]);
}
