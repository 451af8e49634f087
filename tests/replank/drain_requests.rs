//! How the requests of a drain grow with its cluster.

use replank::engine::Status;
use replank::rehearsal::twin::Api;
use serde_json::{Value, json};

use crate::fixture::{Fixture, resize, said};
use crate::manifests::{controller, pod, template, with};

const PODS_A_NODE: usize = 30;

/// The requests to Kubernetes for the drain of a node that has `moved` pods. Each of `others` further nodes has
/// its 30, in ten namespaces of its own.
async fn requests(moved: usize, others: usize) -> usize {
    let fixture = Fixture::with("minimal", |sample| {
        resize(sample, "web", 1 + others as u32);
        (sample.description.workloads, sample.description.autoscaler) = (Vec::new(), None);
    });
    let app = |name: String, namespace: String, node: usize, replicas: usize| {
        let (node, template) =
            (fixture.vm(&format!("web-{node}")), template(&name, json!({}), json!({})));
        let pods = (0..replicas).map(|at| pod("Deployment", &template, at, Some(&node)));
        let objects = pods.chain([controller("Deployment", replicas, &template)]);
        Vec::from_iter(objects.map(|it| with(it, json!({"metadata": {"namespace": namespace}}))))
    };
    // Single replicas and pairs, which are the costliest to move.
    let leaving =
        (0..moved / 3 * 2).map(|at| app(format!("m{at}"), format!("m{at}"), 0, 1 + at % 2));
    let staying = (0..others * 10)
        .map(|at| app(format!("s{at}"), format!("s{at}"), 1 + at / 10, PODS_A_NODE / 10));
    fixture.twin().load(leaving.chain(staying).flatten()).unwrap();
    crate::fixture::sleep(600).await;

    let node = fixture.vm("web-0");
    let outcome =
        fixture.steps(&format!("  drain: {{ uses: kube/drain, with: {{ node: {node} }} }}")).await;
    assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
    let requests = fixture.twin().requests();
    let evictions = requests.iter().filter(|it| it.path.ends_with("/eviction") && !it.dry_run);
    assert_eq!(evictions.count(), moved);
    let left = fixture
        .kube("GET", &format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"), Value::Null)
        .await;
    assert_eq!(left["items"], json!([]));
    requests.iter().filter(|request| request.api == Api::Kubernetes).count()
}

#[tokio::test(start_paused = true)]
async fn requests_grow_with_the_pods_that_move_and_not_with_the_cluster() {
    let usual = requests(PODS_A_NODE, 1).await;
    let (larger, busier) = (requests(PODS_A_NODE, 10).await, requests(2 * PODS_A_NODE, 1).await);
    println!("{usual} requests; {larger} with ten times the rest, {busier} with twice the pods");
    assert!(larger <= usual && busier <= 2 * usual, "{usual}, {larger}, {busier}");
    // Most of the first count is watches, so twice that would leave room for a great deal.
    assert!(busier - usual <= 2 * PODS_A_NODE, "{usual}, {busier}");
}
