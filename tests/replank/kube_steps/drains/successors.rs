//! A Deployment whose only ready pod must go.

use replank_engine::Status;

use super::*;

on_both!(sites:
    the_successor_is_ready_before_the_only_pod_goes,
    one_replica_under_a_budget_of_one_goes_through,
    a_budget_that_would_let_the_only_pod_go_is_not_relied_on,
    a_reset_of_replicas_takes_no_ready_pod,
    a_killed_drain_is_finished_by_the_same_command,
    a_killed_drain_is_finished_from_another_machine,
    a_failure_after_a_kill_gives_the_pod_back,
    a_failure_gives_the_pod_back,
    max_unavailable_of_none_blocks_one_replica,
    min_available_of_all_blocks_one_replica,
);

const TAKE_OVER: &str = "which is to take over";

/// The Deployment `till`, with its one pod on the first node.
struct Till<'a> {
    site: &'a Site,
    node: &'a str,
    pod: Value,
    deployment: Value,
}

impl<'a> Till<'a> {
    async fn deploy(site: &'a Site) -> Self {
        let [node, ..] = site.nodes();
        site.deploy("till", &[node]).await;
        let pod = site.pods.now("till").await.remove(0);
        Self { site, node, pod, deployment: site.get("deployments/till").await }
    }

    fn drain(&self) -> String {
        self.site.drain(json!({"node": self.node}))
    }

    fn drain_briefly(&self) -> String {
        self.site.drain(json!({"node": self.node, "timeout": self.site.a_while()}))
    }

    /// Starts a drain, and returns once the successor is there and cannot start.
    async fn drain_half_way(&self, operator: &Operator) -> Running {
        self.site.keep_pods_from_starting().await;
        let mut run = operator.start(&self.drain());
        run.waits_for(TAKE_OVER).await;
        self.site.pods.once("till", "a successor", |pods| pods.len() == 2).await;
        run
    }

    /// It never lacked a ready pod, has one pod like the first, and its spec was not written.
    async fn assert_whole(&self, made: usize) -> Value {
        let pod = self.site.wait_for_pods("till", 1).await.remove(0);
        for part in ["labels", "annotations", "ownerReferences"] {
            assert_eq!(pod["metadata"][part], self.pod["metadata"][part]);
        }
        let generation = |it: &Value| it["metadata"]["generation"].as_u64().unwrap();
        assert_eq!(
            generation(&self.site.get("deployments/till").await),
            generation(&self.deployment)
        );
        assert_eq!(self.site.pods.extremes("till").await, Extremes { fewest_ready: 1, made });
        pod
    }

    async fn assert_moved(&self) {
        assert_moved_off(self.site, self.node, "till", 1).await;
        self.assert_whole(1).await;
    }

    /// `made` is how many successors were started in vain.
    async fn assert_stayed(&self, made: usize) {
        assert_eq!(name(&self.assert_whole(made).await), name(&self.pod));
        assert_in_service(self.site, self.node).await;
    }
}

async fn the_successor_is_ready_before_the_only_pod_goes(site: &Site) {
    let (till, operator) = (Till::deploy(site).await, site.operator());
    site.expose("till").await;
    let served_by = async || {
        let endpoints = site.get("endpoints/till").await;
        let addresses = items(&endpoints["subsets"][0]["addresses"]).iter();
        Vec::from_iter(addresses.map(|it| text(&it["targetRef"]["name"]).to_owned()))
    };
    until("the Service sends to the pod", async || !served_by().await.is_empty()).await;

    let run = till.drain_half_way(&operator).await;
    assert_eq!(served_by().await, [name(&till.pod)]);
    site.let_pods_start().await;

    succeeded(&run.ends().await);
    till.assert_moved().await;
    assert_eq!(announced(&operator), [""; 0]);
}

async fn goes_through_under(site: &Site, limit: Value) {
    let till = Till::deploy(site).await;
    site.budget("till", limit).await;
    assert_plan_only_warns(site, till.node, &[]).await;
    succeeded(&site.operator().run(&till.drain()).await);
    till.assert_moved().await;
}

async fn one_replica_under_a_budget_of_one_goes_through(site: &Site) {
    goes_through_under(site, json!({"minAvailable": 1})).await;
}

async fn a_budget_that_would_let_the_only_pod_go_is_not_relied_on(site: &Site) {
    goes_through_under(site, json!({"maxUnavailable": 1})).await;
}

/// An autoscaler adds a replica, and a GitOps controller takes it away again.
async fn a_reset_of_replicas_takes_no_ready_pod(site: &Site) {
    let mut till = Till::deploy(site).await;
    let run = till.drain_half_way(&site.operator()).await;

    site.patch("deployments/till/scale", json!({"spec": {"replicas": 2}})).await;
    site.pods.once("till", "a third pod", |pods| pods.len() == 3).await;
    site.patch("deployments/till", json!({"spec": till.deployment["spec"]})).await;
    site.pods.once("till", "two pods again", |pods| pods.len() == 2).await;
    till.deployment = site.get("deployments/till").await;
    site.let_pods_start().await;

    succeeded(&run.ends().await);
    assert_ne!(node_of(&till.assert_whole(2).await), till.node);
}

async fn is_finished_after_a_kill(site: &Site, first: &Operator, second: &Operator) {
    let till = Till::deploy(site).await;
    till.drain_half_way(first).await.crash().await;
    site.let_pods_start().await;

    succeeded(&second.run(&till.drain()).await);
    till.assert_moved().await;
}

async fn a_killed_drain_is_finished_by_the_same_command(site: &Site) {
    let operator = site.operator();
    is_finished_after_a_kill(site, &operator, &operator).await;
}

async fn a_killed_drain_is_finished_from_another_machine(site: &Site) {
    is_finished_after_a_kill(site, &site.operator(), &site.operator()).await;
}

async fn a_failure_after_a_kill_gives_the_pod_back(site: &Site) {
    let till = Till::deploy(site).await;
    till.drain_half_way(&site.operator()).await.crash().await;

    ended(&site.operator().run(&till.drain_briefly()).await, Status::Failed, &[TAKE_OVER]);
    till.assert_stayed(1).await;
}

async fn a_failure_gives_the_pod_back(site: &Site) {
    let till = Till::deploy(site).await;
    site.keep_pods_from_starting().await;

    let outcome = site.operator().run(&till.drain_briefly()).await;

    ended(&outcome, Status::Failed, &["till", TAKE_OVER]);
    assert_eq!(outcome.owed, []);
    // A busy controller may not have made the successor in time.
    till.assert_stayed(site.pods.extremes("till").await.made.min(1)).await;
}

/// The server would let a released pod go under these, since it counts as healthy but not as expected.
async fn is_blocked_by(site: &Site, limit: Value) {
    let till = Till::deploy(site).await;
    site.budget("till", limit).await;
    assert_plan_blocks(site, till.node).await;
    let outcome = site.operator().run(&till.drain_briefly()).await;
    ended(&outcome, Status::Failed, &["budget till needs 1 healthy pods and has 1"]);
    till.assert_stayed(0).await;
}

async fn max_unavailable_of_none_blocks_one_replica(site: &Site) {
    is_blocked_by(site, json!({"maxUnavailable": 0})).await;
}

async fn min_available_of_all_blocks_one_replica(site: &Site) {
    is_blocked_by(site, json!({"minAvailable": "100%"})).await;
}
