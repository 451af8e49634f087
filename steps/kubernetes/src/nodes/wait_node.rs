//! `kube/wait-node`.

use std::sync::OnceLock;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Check, Context, Effect, Step, StepError, TimeSpan, Version};

use super::api::{heartbeat, obstacle_to_service};
use super::poll::poll_node;
use super::state::{boot_id, is_ready, kubelet_version};
use crate::Kube;
use crate::guards::finished::note_finished;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Waits until a node can take pods and its kubelet is seen to be alive. The Node of a deleted machine can say Ready for minutes.
///
/// It can take pods once it is Ready, without the taint `node.cloudprovider.kubernetes.io/uninitialized` or the condition `NetworkUnavailable`.
/// A control-plane node may keep that taint while it runs a cloud controller and another control-plane node has none yet.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node. It need not exist yet.
    node: String,
    /// The version that its kubelet must run.
    version: Option<Version>,
    /// A boot ID that it must no longer have.
    previous_boot: Option<String>,
    /// How long to wait.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(20)
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Its boot ID.
    boot_id: Option<String>,
    /// The version of its kubelet.
    version: Option<Version>,
}

pub(super) struct WaitNode;

impl Step for WaitNode {
    const NAME: &'static str = "kube/wait-node";
    const EFFECT: Effect = Effect::Waits;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { node, version, previous_boot, timeout } = inputs;
        let node =
            wait_for_node(context, &node, version.as_ref(), previous_boot.as_deref(), timeout)
                .await?;
        Ok(Outputs { boot_id: boot_id(&node).map(str::to_owned), version: kubelet_version(&node) })
    }
}

/// What `kube/wait-node` does, for other steps.
pub async fn wait_for_node(
    context: &Context,
    name: &str,
    version: Option<&Version>,
    previous_boot: Option<&str>,
    timeout: TimeSpan,
) -> Result<Node, StepError> {
    let kube = Kube::of(context).await?.without_retries();
    let first_heartbeat = OnceLock::new();
    let look = || async {
        let waiting = |what: String| Ok(Check::Waiting(format!("{name} to {what}")));
        let Some(node) = poll_node(context, &kube, name, LOOK_EVERY).await? else {
            return waiting("register".into());
        };
        if previous_boot.is_some() && boot_id(&node) == previous_boot {
            return waiting("come up from a new boot".into());
        }
        let runs = kubelet_version(&node);
        let is_starting =
            !is_ready(&node) && version.is_none_or(|wanted| runs.as_ref() == Some(wanted));
        if is_starting && first_heartbeat.get().is_some() {
            return waiting("be Ready".into());
        }
        let heartbeat = heartbeat(&kube, &node).await?;
        let alive = heartbeat != *first_heartbeat.get_or_init(|| heartbeat);
        match version.filter(|wanted| runs.as_ref() != Some(wanted)).map(|wanted| (wanted, runs)) {
            Some((wanted, Some(runs))) if alive && previous_boot.is_some() => {
                Err(StepError::failed(format!("{name} came back at {runs}, not {wanted}"))
                    .help("check that the templates were generated for the target version"))
            }
            Some((wanted, Some(runs))) => waiting(format!("run {wanted} (it runs {runs})")),
            Some((_, None)) => waiting("report its version".into()),
            None if !is_ready(&node) => waiting("be Ready".into()),
            None if !alive => waiting("send a fresh heartbeat".into()),
            None => match obstacle_to_service(&kube, &node).await? {
                Some(obstacle) => waiting(format!("be able to take pods: it {obstacle}")),
                None => Ok(Check::Done(node)),
            },
        }
    };
    let node = context.wait_briskly(timeout.0, LOOK_EVERY, look).await?;
    note_finished(context, [name.to_owned()]).await.map(|()| node)
}
