//! `verify`, alone and as the last part of `upgrade`.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;
use serde_json::{Value, json};

use crate::samples::SampleParts;
use crate::stage::{AUTOSCALER, NEW, OLD, Stage, sleep};

const STORE: &str = "/api/v1/namespaces/kube-system/configmaps/replank";
const STOREFRONT: &str = "/apis/apps/v1/namespaces/shop/deployments/storefront";

async fn fails(stage: &Stage, inputs: &[(&str, &str)], words: &[&str]) {
    let outcome = stage.run("verify", inputs).await;
    let said = crate::stage::said(&outcome);
    assert!(
        outcome.status == Status::Failed && words.iter().all(|it| said.contains(it)),
        "{}: {said}",
        outcome.status
    );
}

#[tokio::test(start_paused = true)]
async fn it_only_reads_and_holds_the_cluster_to_a_version() {
    let stage = Stage::of("minimal");
    stage.assert_stopped(&stage.run("verify", &[]).await, Status::Succeeded, &[]);
    assert_eq!(stage.findings(), [""; 0]);
    fails(
        &stage,
        &[("version", NEW)],
        &[&format!("the kubelet of {} runs {OLD}", stage.vm("web-0"))],
    )
    .await;
    assert_eq!(stage.twin().requests().iter().find(|it| it.changes()), None);
}

#[tokio::test(start_paused = true)]
async fn etcd_must_be_whole() {
    let stage = Stage::of("minimal");
    stage.inject(Fault::EtcdMemberDown { vm: stage.vm("master-2") });
    stage.assert_refused_untouched(
        &stage.run("verify", &[]).await,
        &[&stage.vm("master-2"), "etcd"],
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_dead_run_left_is_found_from_any_machine() {
    let stage = Stage::of("one-master");
    stage.crash_when(&[], |stage| stage.has_started("surge/drain")).await;
    let colleague = stage.elsewhere();
    let except = format!("{},{}", stage.vm("web-0"), stage.vm("web-1"));
    fails(
        &colleague,
        &[("version", NEW), ("except", &except)],
        &[
            "[marks] the autoscaler: it is paused",
            &format!("marks:{}", stage.vm("web-0")),
            &format!("new_boots:{}", stage.vm("web-1")),
        ],
    )
    .await;
    colleague.assert_upgraded(&colleague.upgrade(&[]).await).await;
    assert_eq!(colleague.findings(), [""; 0]);
    assert_eq!(stage.kube("GET", STORE, Value::Null).await["data"]["baseline"], Value::Null);
    assert_eq!(stage.kube("GET", AUTOSCALER, Value::Null).await["spec"]["replicas"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_was_not_cleared_away_is_a_leak() {
    let stage = Stage::of("minimal");
    stage.crash_when(&[], |stage| stage.machine("web-0").is_none()).await;
    sleep(400).await;
    fails(&stage.elsewhere(), &[("version", NEW)], &[&format!("[leaks] {}", stage.vm("web-0"))])
        .await;
}

#[tokio::test(start_paused = true)]
async fn other_data_or_a_smaller_pool_is_no_success() {
    let stage = Stage::of("minimal");
    let baseline = json!({"version": OLD, "cluster_uid": "of-an-older-etcd", "old_boots": [], "workloads": []}).to_string();
    fails(
        &stage,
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
    let place = async |stage: &Stage, selector: Value| {
        stage
            .kube(
                "PATCH",
                STOREFRONT,
                json!({"spec": {"replicas": 2, "template": {"spec": {"nodeSelector": selector}}}}),
            )
            .await;
    };
    let stage = Stage::of("minimal");
    let break_it = async {
        stage.until(|stage| stage.has_started("surge/delete_vm")).await;
        place(&stage, json!({"no": "where"})).await;
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&[]), break_it);
    stage.assert_stopped(&outcome, Status::Failed, &["[workloads] Deployment shop/storefront"]);
    assert_eq!(stage.file("before/apimodel.json").as_ref(), Some(&stage.sample.before().apimodel));
    // It was ready before the first night, so another machine still waits for it.
    let colleague = stage.elsewhere();
    colleague.assert_stopped(&colleague.upgrade(&[]).await, Status::Failed, &["[workloads]"]);
    place(&stage, Value::Null).await;
    colleague.assert_upgraded(&colleague.upgrade(&[]).await).await;

    let stage = Stage::of("minimal");
    place(&stage, json!({"no": "where"})).await;
    stage.assert_stopped(
        &stage.upgrade(&[("control_plane_only", "true")]).await,
        Status::Succeeded,
        &[],
    );
}
