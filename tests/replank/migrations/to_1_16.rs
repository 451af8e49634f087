//! The two addons that the addon manager cannot take from 1.15 to 1.16.

use replank::rehearsal::twin::samples;

use super::*;

/// Before 1.16 its selector has one label.
fn proxy(tag: &str) -> Value {
    let image = format!("hyperkube:{tag}");
    let mut set = workload("DaemonSet", "kube-proxy", "kube-proxy", ("kube-proxy", &image));
    if tag < "v1.16" {
        set["spec"]["selector"]["matchLabels"] = json!({"k8s-app": "kube-proxy"});
    }
    reconciled(set)
}

fn metrics(tag: &str) -> [Value; 2] {
    let (name, image) = ("metrics-server", format!("metrics-server:{tag}"));
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": "system:metrics-server"}, "rules": [],
    });
    [workload("Deployment", name, name, (name, &image)), role]
}

fn fixture(from: &str, to: &str, new_metrics: &str) -> Fixture {
    Fixture::with("minimal", |sample| {
        *sample = samples::get_at("minimal", from, to).unwrap();
        sample.description.objects.push(proxy(&format!("v{from}")));
        sample.description.objects.extend(metrics("v0.2.1"));
        sample.give_masters("kube-proxy.yaml", &proxy(&format!("v{to}")).to_string());
        sample.give_masters("metrics-server.yaml", &documents(&metrics(new_metrics)));
    })
}

#[tokio::test(start_paused = true)]
async fn kube_proxy_and_metrics_server_are_deleted_for_the_addon_manager_to_make_again() {
    let fixture = fixture("1.15.12", "1.16.14", "v0.3.7");
    let addon_manager = async {
        for (path, objects) in [
            ("/daemonsets/kube-proxy", vec![proxy("v1.16.14")]),
            ("/deployments/metrics-server", metrics("v0.3.7").to_vec()),
        ] {
            while !fixture.changes().iter().any(|it| it.starts_with("DELETE") && it.ends_with(path))
            {
                crate::fixture::sleep(60).await;
            }
            assert_eq!(fixture.version_of("master-2").as_deref(), Some("1.16.14"));
            fixture.twin().load(objects).unwrap();
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = fixture.upgrade(&[]) => outcome,
        never = addon_manager => never,
    };
    let hops = json!(["kube-proxy 1.16", "legacy-metrics-server 0.3.7"]);
    assert_eq!(fixture.assert_done(&outcome)["migrated"], hops);
    assert_eq!(fixture.tags("kube-proxy").await[0], "v1.16.14");
    assert_eq!(fixture.tags("metrics-server").await, ["v0.3.7"]);
    assert!(
        fixture
            .changes()
            .iter()
            .any(|it| it.starts_with("DELETE") && it.contains("/clusterroles/"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_kube_proxy_that_is_not_made_again_is_put_back() {
    let fixture = fixture("1.15.12", "1.16.14", "v0.3.7");
    let inputs = [("migration", "kube-proxy"), ("template_dir", "after")];
    let outcome = fixture.run("migrate-addon", &inputs).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["the new kube-proxy"]);
    assert_eq!(fixture.tags("kube-proxy").await[0], "v1.15.12");
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_that_stays_below_1_16_migrates_neither() {
    let fixture = fixture("1.14.7", "1.15.12", "v0.2.1");
    let findings =
        fixture.assert_done(&fixture.run("preflight", &[]).await)["findings"].to_string();
    assert!(!findings.contains("addon_migrations"), "{findings}");
}

#[tokio::test(start_paused = true)]
async fn a_kube_proxy_that_the_addon_manager_does_not_keep_is_left_alone() {
    let fixture = Fixture::with("minimal", |sample| {
        let own = workload("DaemonSet", "kube-proxy", "own-proxy", ("kube-proxy", "proxy:1.0"));
        sample.description.objects.push(own);
        sample.give_masters("kube-proxy.yaml", &proxy("v1.34.3").to_string());
    });
    let findings =
        fixture.assert_done(&fixture.run("preflight", &[]).await)["findings"].to_string();
    assert!(!findings.contains("addon_migrations"), "{findings}");
}
