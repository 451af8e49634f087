//! The cluster's lock.

use std::time::Duration;

use replank_engine::Status;
use serde_json::json;

use crate::kube_steps::harness::{self, *};

on_both!(shared:
    it_is_held_until_the_block_ends,
    a_second_run_is_locked_out,
    a_run_that_loses_it_runs_no_cleanup,
    a_crashed_run_takes_its_own_back,
);

const NODE: &str = AGENTS[0];
const EXPIRY: Duration = Duration::from_secs(60);

fn locking() -> String {
    twice_then_gate("kube/lock", &json!({}))
}

async fn holder(api: &Api) -> String {
    text(&api.get(LOCK).await["spec"]["holderIdentity"]).to_owned()
}

async fn it_is_held_until_the_block_ends(cluster: &impl Cluster) {
    let api = cluster.api();
    for operator in ["ada", "bob"] {
        let run = Operator::new(cluster, operator).run_to_gate(&locking()).await;
        let (held, name) = (api.get(LOCK).await, holder(api).await);
        assert!(name.contains(operator), "{held}");
        assert_eq!(held["spec"]["leaseDurationSeconds"], 60);

        succeeded(&run.go_on().await);
        assert_eq!(holder(api).await, "");
        assert_eq!(api.get(LOCK).await["metadata"]["annotations"]["replank/last-holder"], name);
    }
}

async fn a_second_run_is_locked_out(cluster: &impl Cluster) {
    let api = cluster.api();
    let first = Operator::new(cluster, "ada").run_to_gate(&locking()).await;
    let (name, before) = (holder(api).await, api.settings(NODE).await);

    // A changing step is kept out too, though its workflow takes no lock.
    let (bob, eve) = (Operator::new(cluster, "bob"), Operator::new(cluster, "eve"));
    let (lock, cordon) = (locking(), alone("kube/cordon", &json!({"node": NODE})));
    let outcomes = tokio::join!(bob.run(&lock), eve.run(&cordon));

    for outcome in [outcomes.0, outcomes.1] {
        ended(&outcome, Status::Locked, &[&format!("the cluster is locked by {name}")]);
    }
    assert_eq!((holder(api).await, api.settings(NODE).await), (name, before));
    succeeded(&first.go_on().await);
}

async fn a_run_that_loses_it_runs_no_cleanup(cluster: &impl Cluster) {
    let api = cluster.api();
    let workflow = format!(
        "
steps:
  lock: {{ uses: kube/lock }}
  mark: {{ uses: kube/mark-outdated, with: {{ nodes: [{NODE}] }}, needs: [lock] }}
  gate: {{ uses: test/gate, needs: [mark] }}
"
    );
    let run = Operator::new(cluster, "ada").run_to_gate(&workflow).await;
    let marked = api.settings(NODE).await;
    assert_eq!(marked["taints"][0]["key"], "replank/outdated");

    api.patch(LOCK, json!({"spec": {"holderIdentity": "a usurper"}})).await;
    let outcome = run.ends().await;

    ended(&outcome, Status::Locked, &["lost the cluster's lock, to a usurper"]);
    assert_eq!(Vec::from_iter(outcome.owed.iter().map(|it| &it.uses)), ["kube/unmark"]);
    assert_eq!((holder(api).await, api.settings(NODE).await), ("a usurper".to_owned(), marked));
}

async fn a_crashed_run_takes_its_own_back(cluster: &impl Cluster) {
    let (api, ada) = (cluster.api(), Operator::new(cluster, "ada"));
    ada.run_to_gate(&locking()).await.crash().await;
    let (name, expiry) = (holder(api).await, cluster.clock().deadline(EXPIRY));
    assert!(name.contains("ada"), "{name}");

    let resumed = ada.run_to_gate(&locking()).await;

    assert!(!expiry.has_passed());
    assert_eq!(holder(api).await, name);
    succeeded(&resumed.go_on().await);
    assert_eq!(holder(api).await, "");
}

/// On the twin alone: the server has no part in the expiry, and it would take a real minute.
#[test]
fn the_lock_of_a_dead_run_is_waited_out() {
    harness::twin::run(async |cluster| {
        Operator::new(cluster, "ada").run_to_gate(&locking()).await.crash().await;
        let expiry = cluster.clock().deadline(EXPIRY);

        let run = Operator::new(cluster, "bob").run_to_gate(&locking()).await;

        assert!(expiry.has_passed());
        assert!(holder(cluster.api()).await.contains("bob"));
        succeeded(&run.go_on().await);
    });
}
