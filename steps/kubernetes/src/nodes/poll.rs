//! One poll for all the Nodes that steps are waiting for.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::host::{Clock, Deadline};
use replank_engine::{Context, StepError};

use crate::{Cluster, Kube, KubeError};

/// For fewer, a request each is less work for the API server than a list.
const FEWEST_TO_SHARE: usize = 4;
/// The longer a round's answer, the longer the pause after it.
const PAUSE_PER_NODE: Duration = Duration::from_millis(25);
/// It keeps the URL short.
const NAMES_IN_A_REQUEST: usize = 100;
/// Longer than any pause between two looks.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(5);
/// A list can only select by label, so this finds a Node whose host name is not its name.
const OWN_LOOK_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct NodePoll {
    awaited: BTreeMap<String, Awaited>,
    last_round: Option<Deadline>,
    /// What that round saw of each name that it asked for.
    seen: BTreeMap<String, Option<Node>>,
}

struct Awaited {
    forgotten: Deadline,
    own_look: Deadline,
}

/// The Node as it was at most `every` ago. It is for waits, and never for a guard.
pub(crate) async fn poll_node(
    context: &Context,
    kube: &Kube,
    name: &str,
    every: Duration,
) -> Result<Option<Node>, StepError> {
    let poll = &Cluster::of(context)?.node_poll;
    let shared = poll.lock().await.look(context.clock(), kube, name, every).await;
    match shared {
        Some(node) => Ok(node),
        None => Ok(kube.get(None, name).await?),
    }
}

impl NodePoll {
    /// `None` leaves it to the caller, who then also hears of any error.
    async fn look(
        &mut self,
        clock: Clock,
        kube: &Kube,
        name: &str,
        every: Duration,
    ) -> Option<Option<Node>> {
        let is_label = name.len() < 64
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
        let new = Awaited {
            forgotten: clock.deadline(Duration::ZERO),
            own_look: clock.deadline(Duration::ZERO),
        };
        let awaited = is_label.then(|| self.awaited.entry(name.to_owned()).or_insert(new))?;
        awaited.forgotten = clock.deadline(FORGOTTEN_AFTER);
        if awaited.own_look.has_passed() {
            awaited.own_look = clock.deadline(OWN_LOOK_EVERY);
            return None;
        }
        let count = u32::try_from(self.awaited.len()).unwrap_or(u32::MAX);
        let pause = PAUSE_PER_NODE.saturating_mul(count).min(every);
        if self.last_round.is_none_or(|round| round.elapsed() >= pause) {
            self.awaited.retain(|_, awaited| !awaited.forgotten.has_passed());
            self.seen.clear();
            if self.awaited.len() >= FEWEST_TO_SHARE {
                self.seen = self.list(kube).await.unwrap_or_default();
            }
            self.last_round = Some(clock.deadline(Duration::MAX));
        }
        self.seen.get(name).cloned()
    }

    async fn list(&self, kube: &Kube) -> Result<BTreeMap<String, Option<Node>>, KubeError> {
        let names = Vec::from_iter(self.awaited.keys().map(String::as_str));
        let mut seen = BTreeMap::from_iter(names.iter().map(|name| (name.to_string(), None)));
        for names in names.chunks(NAMES_IN_A_REQUEST) {
            let selector = format!("kubernetes.io/hostname in ({})", names.join(","));
            let nodes = kube.list::<Node>(None, &[("labelSelector", &selector)]).await?;
            seen.extend(nodes.into_iter().map(|node| (node.name_any(), Some(node))));
        }
        Ok(seen)
    }
}
