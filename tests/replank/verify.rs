//! `verify`, alone and as the last part of `upgrade`.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;
use serde_json::{Value, json};

use crate::fixture::{AUTOSCALER, Fixture, NEW, OLD, sleep};
use crate::samples::SampleParts;

const STORE: &str = "/api/v1/namespaces/kube-system/configmaps/replank";
const STOREFRONT: &str = "/apis/apps/v1/namespaces/shop/deployments/storefront";

async fn fails(fixture: &Fixture, inputs: &[(&str, &str)], words: &[&str]) {
    let outcome = fixture.run("verify", inputs).await;
    let said = crate::fixture::said(&outcome);
    assert!(
        outcome.status == Status::Failed && words.iter().all(|it| said.contains(it)),
        "{}: {said}",
        outcome.status
    );
}

#[tokio::test(start_paused = true)]
async fn it_only_reads_and_holds_the_cluster_to_a_version() {
    let fixture = Fixture::of("minimal");
    fixture.assert_stopped(&fixture.run("verify", &[]).await, Status::Succeeded, &[]);
    assert_eq!(fixture.findings(), [""; 0]);
    fails(
        &fixture,
        &[("version", NEW)],
        &[&format!("the kubelet of {} runs {OLD}", fixture.vm("web-0"))],
    )
    .await;
    assert_eq!(fixture.twin().requests().iter().find(|it| it.changes()), None);
}

#[tokio::test(start_paused = true)]
async fn etcd_must_be_whole() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::EtcdMemberDown { vm: fixture.vm("master-2") });
    fixture.assert_refused_untouched(
        &fixture.run("verify", &[]).await,
        &[&fixture.vm("master-2"), "etcd"],
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_dead_run_left_is_found_from_any_machine() {
    let fixture = Fixture::of("one-master");
    fixture.crash_when(&[], |fixture| fixture.has_started("surge/drain")).await;
    let colleague = fixture.elsewhere();
    let except = format!("{},{}", fixture.vm("web-0"), fixture.vm("web-1"));
    fails(
        &colleague,
        &[("version", NEW), ("except", &except)],
        &[
            "[marks] the autoscaler: it is paused",
            &format!("marks:{}", fixture.vm("web-0")),
            &format!("new_boots:{}", fixture.vm("web-1")),
        ],
    )
    .await;
    colleague.assert_upgraded(&colleague.upgrade(&[]).await).await;
    assert_eq!(colleague.findings(), [""; 0]);
    assert_eq!(fixture.kube("GET", STORE, Value::Null).await["data"]["baseline"], Value::Null);
    assert_eq!(fixture.kube("GET", AUTOSCALER, Value::Null).await["spec"]["replicas"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_was_not_cleared_away_is_a_leak() {
    let fixture = Fixture::of("minimal");
    fixture.crash_when(&[], |fixture| fixture.machine("web-0").is_none()).await;
    sleep(400).await;
    fails(
        &fixture.elsewhere(),
        &[("version", NEW)],
        &[&format!("[leaks] {}", fixture.vm("web-0"))],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn other_data_or_a_smaller_pool_is_no_success() {
    let fixture = Fixture::of("minimal");
    let baseline = json!({"version": OLD, "cluster_uid": "of-an-older-etcd", "old_boots": [], "workloads": []}).to_string();
    fails(
        &fixture,
        &[("baseline", &baseline), ("sizes", "{web: 2}")],
        &[
            "2 blockers",
            "[same_cluster]",
            "of-an-older-etcd",
            "[pool_sizes] pool web: it has 1 machines, and had 2",
        ],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_workload_that_was_ready_must_be_ready_again() {
    let place = async |fixture: &Fixture, selector: Value| {
        fixture
            .kube(
                "PATCH",
                STOREFRONT,
                json!({"spec": {"replicas": 2, "template": {"spec": {"nodeSelector": selector}}}}),
            )
            .await;
    };
    let fixture = Fixture::of("minimal");
    let break_it = async {
        fixture.until(|fixture| fixture.has_started("surge/delete_vm")).await;
        place(&fixture, json!({"no": "where"})).await;
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), break_it);
    fixture.assert_stopped(&outcome, Status::Failed, &["[workloads] Deployment shop/storefront"]);
    assert_eq!(
        fixture.file("before/apimodel.json").as_ref(),
        Some(&fixture.sample.before().apimodel)
    );
    // It was ready before the first night, so another machine still waits for it.
    let colleague = fixture.elsewhere();
    colleague.assert_stopped(&colleague.upgrade(&[]).await, Status::Failed, &["[workloads]"]);
    place(&fixture, Value::Null).await;
    colleague.assert_upgraded(&colleague.upgrade(&[]).await).await;

    let fixture = Fixture::of("minimal");
    place(&fixture, json!({"no": "where"})).await;
    fixture.assert_stopped(
        &fixture.upgrade(&[("control_plane_only", "true")]).await,
        Status::Succeeded,
        &[],
    );
}
