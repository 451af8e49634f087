//! Migrations as parts of `upgrade` and `preflight`.

use replank::rehearsal::twin::Fault;

use super::dns::{STUBS, coredns, corefile, kube_dns};
use super::*;
use crate::workdir::{Workdir, repository};

/// Where the first and the last changing request that holds `part` come.
fn span(fixture: &Fixture, part: &str) -> (usize, usize) {
    let changes = fixture.changes();
    let holds = |it: &String| it.contains(part);
    (changes.iter().position(holds).expect(part), changes.iter().rposition(holds).expect(part))
}

#[tokio::test(start_paused = true)]
async fn f33_an_upgrade_raises_calico_before_the_masters_and_migrates_it_after_the_agents() {
    let fixture = Fixture::of(CALICO);
    let outcome = fixture.upgrade(&[]).await;
    fixture.assert_upgraded(&outcome).await;
    assert_eq!(fixture.assert_done(&outcome)["migrated"], json!(["calico 2.6.10", "calico 3.1.1"]));
    assert_eq!(fixture.tags("calico-node").await, ["v3.1.1"; 3]);
    let (machines, calico) =
        (span(&fixture, "/virtualMachines/"), span(&fixture, "/daemonsets/calico-node"));
    assert!(calico.0 < machines.0 && machines.1 < span(&fixture, "/configmaps/calico-config").0);
    assert!(fixture.said("calico 2.6.10 to 3.1.1, after the workers, which is irreversible"));
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_that_dies_in_a_hop_or_between_them_is_finished_from_here_or_elsewhere() {
    for is_elsewhere in [false, true] {
        let fixture = Fixture::of(CALICO);
        let next = || if is_elsewhere { fixture.elsewhere() } else { fixture.clone() };
        next().crash_when(&[], |it| it.said("replacing pod calico-node")).await;
        next().crash_when(&[], |it| it.machine("master-0").is_none()).await;
        next().crash_when(&[], |it| it.said("changed DaemonSet kube-system/calico-node")).await;
        fixture.assert_upgraded(&next().upgrade(&[]).await).await;
        assert_eq!(fixture.tags("calico-node").await, ["v3.1.1"; 3]);
        assert_eq!(
            fixture
                .changes()
                .iter()
                .filter(|it| it.starts_with("DELETE") && it.contains("/pods/calico"))
                .count(),
            3
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_plan_shows_each_hop_and_which_is_irreversible() {
    for pipeline in [CALICO, "upgrade"] {
        let fixture = Fixture::of(CALICO);
        fixture.prepare(pipeline, &[]).preview().await.unwrap();
        assert!(fixture.said("calico 2.6.3 to 2.6.10") && fixture.said("which is irreversible"));
        assert_eq!(fixture.twin().requests().iter().find(|it| it.changes()), None);
    }
}

#[tokio::test(start_paused = true)]
async fn after_the_control_plane_alone_the_last_hop_waits_for_the_agents() {
    let fixture = Fixture::of(CALICO);
    let outputs = fixture.assert_done(&fixture.upgrade(&[("control_plane_only", "true")]).await);
    assert_eq!(outputs["waiting_hops"], json!(["calico 3.1.1"]));
    assert_eq!(fixture.tags("calico-node").await, ["v2.6.10"; 3]);
    assert_eq!(
        fixture.assert_done(&fixture.upgrade(&[]).await)["migrated"],
        json!(["calico 3.1.1"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_was_upgraded_with_2_6_3_running_is_migrated_alone_or_by_the_same_upgrade() {
    for pipeline in [CALICO, "upgrade"] {
        let fixture = Fixture::of(CALICO);
        fixture.assert_upgraded(&fixture.upgrade(&[("skip_migrations", "[calico]")]).await).await;
        assert_eq!(fixture.tags("calico-node").await, ["v2.6.3"; 3]);
        let (made, inputs) = (fixture.twin().vms_made(), [("template_dir", "after")]);
        fixture.assert_done(&fixture.run(pipeline, &inputs).await);
        assert_eq!(fixture.tags("calico-node").await, ["v3.1.1"; 3]);
        assert_eq!(fixture.twin().vms_made(), made);
    }
}

#[tokio::test(start_paused = true)]
async fn preflight_tells_of_a_migration_and_one_that_has_no_way_is_a_blocker() {
    let fixture = Fixture::of(CALICO);
    let findings =
        fixture.assert_done(&fixture.run("preflight", &[]).await)["findings"].to_string();
    assert!(
        findings.contains("from 2.6.3 to 3.1.1, and the hop to 3.1.1 is irreversible"),
        "{findings}"
    );
    assert_eq!(fixture.changes(), [""; 0]);

    let fixture = super::calico::running("v2.5.1");
    let words =
        ["[addon_migrations] calico", "no way from calico 2.5.1", "--skip-migration calico"];
    fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &words);
    let misspelt = fixture.upgrade(&[("skip_migrations", "[calicco]")]).await;
    fixture.assert_refused_untouched(&misspelt, &["did you mean `calico`?"]);
    fixture.assert_upgraded(&fixture.upgrade(&[("skip_checks", "[addon_migrations]")]).await).await;
    assert_eq!(fixture.tags("calico-node").await, ["v2.5.1"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_would_stall_the_roll_is_found_before_any_change() {
    let fixture = Fixture::of(CALICO);
    fixture.inject(Fault::PowerOff { vm: fixture.vm("web-1") });
    crate::fixture::sleep(900).await;
    let changes = fixture.changes();
    fixture.assert_stopped(
        &fixture.run(CALICO, &[]).await,
        Status::Refused,
        &["not ready on every node"],
    );
    assert_eq!(fixture.changes(), changes);
}

#[tokio::test(start_paused = true)]
async fn an_old_calico_that_the_templates_do_not_bring_gets_a_warning() {
    let objects = Fixture::of(CALICO).sample.description.objects;
    let fixture = Fixture::with("minimal", |it| it.description.objects = objects);
    let findings =
        fixture.assert_done(&fixture.run("preflight", &[]).await)["findings"].to_string();
    assert!(findings.contains("2.6.3 runs, and stays"), "{findings}");
}

#[tokio::test(start_paused = true)]
async fn f31_and_f33_an_upgrade_leaves_one_dns_addon_with_the_new_image_and_the_zone() {
    let (zone, new) = (
        "corp.example:53 {\n    forward . 10.1.0.4\n}\n",
        ".:53 {\n    forward . /etc/resolv.conf\n}\n",
    );
    for (old, hops) in [
        (coredns("1.8.6", zone).to_vec(), json!(["coredns 1.9.4"])),
        (kube_dns(STUBS).to_vec(), json!(["kube-dns 1.1", "kube-dns 2.0"])),
    ] {
        let fixture = Fixture::with("minimal", |sample| {
            sample.description.objects.extend(old);
            sample.give_masters("coredns.yaml", &documents(&coredns("1.9.4", new)));
        });
        assert_eq!(fixture.assert_done(&fixture.upgrade(&[]).await)["migrated"], hops);
        assert_eq!(fixture.tags("kube-dns").await, ["1.9.4"]);
        assert!(corefile(&fixture).await.contains("corp.example:53 {"));
    }
}

#[test]
fn the_flags_add_a_migration_and_leave_one_out() {
    let old = repository("examples/migrations/metrics-server-0.3.7.yaml");
    let script = r#"
        fn detect(ctx) { addon::running_version("Deployment", "metrics-server", "metrics-server") }
        fn raise(ctx) { addon::set_image("Deployment", "metrics-server", #{ "metrics-server": ctx.values.tag }); }
        fn runs(ctx) { detect(ctx) == ctx.to }"#;
    let file = "addon: metrics\nscript: s.rhai\nhops: [{ from: '<0.4', to: 0.4.0, apply: raise, verify: runs }]";
    let flags = "--migrations all --skip-migration calico --set 'migration_values={metrics: {tag: \":v0.4.0\"}}'";
    let workdir = Workdir::new().file("all/m/m.yaml", file).file("all/m/s.rhai", script);
    let ran = workdir
        .run(&format!("rehearse upgrade --cluster {CALICO} --load '{old}' {flags} --output json"));
    assert_eq!(
        ran.expect(0, &[]).events().pop().unwrap()["outputs"]["migrated"],
        json!(["metrics 0.4.0"])
    );
    workdir
        .run("rehearse upgrade --cluster minimal --migrations none")
        .expect(3, &["cannot read none"]);
}
