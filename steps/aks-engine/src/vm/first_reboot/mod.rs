//! The reboot that ends provisioning on some images. It comes after the deployment, while the machine looks healthy.

mod expected;

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use replank_engine::{Context, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::api::update_node;
use replank_kubernetes::nodes::marks::Mark;

use self::expected::time_to_first_reboot;
use crate::names::MASTER;
use crate::templates::Generated;

/// Shorter than the time that a new Node takes to become Ready.
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// The first reboot of a pool's new machines. Where they have none, its methods add nothing.
pub(crate) struct FirstReboot<'a> {
    context: &'a Context,
    pool: &'a str,
    within: Option<Duration>,
}

impl<'a> FirstReboot<'a> {
    pub fn of(context: &'a Context, generated: &Generated, pool: &'a str) -> Self {
        Self { context, pool, within: time_to_first_reboot(&generated.model, pool) }
    }

    pub fn is_expected(&self) -> bool {
        self.within.is_some()
    }

    /// Returns once any heartbeat that these new nodes send is from after the reboot. Workers are left cordoned.
    pub async fn wait(&self, nodes: &[String]) {
        let Some(time) = self.within.filter(|_| !nodes.is_empty()) else { return };
        self.context
            .waiting(format!("the reboot that follows provisioning, on {}", nodes.join(", ")));
        self.keep_pods_off(nodes, self.context.clock().sleep(time)).await;
    }

    /// Cordons these new workers as they register during `work`, since the reboot would kill a pod that moved there.
    pub async fn keep_pods_off<T>(&self, nodes: &[String], work: impl Future<Output = T>) -> T {
        if !self.is_expected() || self.pool == MASTER {
            return work.await;
        }
        let cordoning = async {
            let mut has_warned = false;
            loop {
                if let Err(error) = self.cordon(nodes).await
                    && !std::mem::replace(&mut has_warned, true)
                {
                    self.context
                        .warn(format!("pods may land on a node before it reboots: {error}"));
                }
                self.context.clock().sleep(LOOK_EVERY).await;
            }
        };
        match select(pin!(work), pin!(cordoning)).await {
            Either::Left((result, _)) | Either::Right((result, _)) => result,
        }
    }

    async fn cordon(&self, nodes: &[String]) -> Result<(), StepError> {
        let kube = Kube::of(self.context).await?.without_retries();
        for name in nodes {
            update_node(&kube, name, |node| Mark::Cordoned.put(node)).await?;
        }
        Ok(())
    }
}
