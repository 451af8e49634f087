//! `kube/reserve-node`.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Amount, Context, Effect, Step, StepError, TimeSpan};

use super::finished::guard_finished;
use crate::nodes::state::{is_control_plane, is_drained, is_serving};
use crate::plan::order::MAKE_ROOM;
use crate::{Cluster, Kube};

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Waits until a worker can go down within `max_unavailable`, and counts it as down until the enclosing block ends.
///
/// A node that cannot take pods counts too, and so does one that a drain has left cordoned. Such a node need not wait.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The worker.
    node: String,
    /// How many may be down at once.
    max_unavailable: Amount,
    /// The nodes that count, of which a missing one is down. Without it, every worker.
    among: Option<BTreeSet<String>>,
    /// How long to wait for those that are down, once the run is at work on none of them. It then refuses.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(5)
}

pub(super) struct ReserveNode;

impl Step for ReserveNode {
    const NAME: &'static str = "kube/reserve-node";
    const EFFECT: Effect = Effect::Waits;
    const HELD: bool = true;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        context.unless_stopping(inputs.reserve(context)).await?;
        let holder = context.clone();
        context.hold(|release| async move {
            release.requested().await;
            Cluster::of(&holder)?.reserved_nodes.lock().await.remove(&inputs.node);
            Ok(())
        })
    }
}

impl Inputs {
    async fn reserve(&self, context: &Context) -> Result<(), StepError> {
        let Self { node, max_unavailable, among, timeout } = self;
        let (kube, clock) = (Kube::of(context).await?, context.clock());
        let mut deadline = clock.deadline(timeout.0);
        loop {
            let nodes = kube.list::<Node>(None, &[]).await?;
            let workers =
                || nodes.iter().filter(|it| !is_control_plane(it)).map(Node::name_any).collect();
            let among: BTreeSet<String> = among.clone().unwrap_or_else(workers);
            let up = nodes.iter().filter(|it| is_serving(it) && !is_drained(it));
            let up = BTreeSet::from_iter(up.map(Node::name_any));
            let limit = max_unavailable.of(u32::try_from(among.len()).unwrap_or(u32::MAX)).max(1);

            let mut reserved = Cluster::of(context)?.reserved_nodes.lock().await;
            let down = among.iter().filter(|it| !up.contains(*it) || reserved.contains(*it));
            let down = Vec::from_iter(down.map(String::as_str));
            if !up.contains(node) || down.len() < limit as usize {
                reserved.insert(node.clone());
                return Ok(());
            }
            // The work on a reserved node has deadlines of its own.
            if !reserved.is_disjoint(&among) {
                deadline = clock.deadline(timeout.0);
            }
            drop(reserved);
            // Where the run's own work has failed, a higher limit is no fix.
            guard_finished(context, Some(node)).await?;

            let down = down.join(", ");
            if deadline.has_passed() {
                return Err(StepError::refused(format!(
                    "{node} cannot be spared, since `max_unavailable` is {limit} and these are down already: {down}"
                ))
                .help(format!("{MAKE_ROOM}; then run the same command again")));
            }
            context.waiting(format!("room under `max_unavailable` (down: {down})"));
            clock.sleep(LOOK_EVERY).await;
        }
    }
}
