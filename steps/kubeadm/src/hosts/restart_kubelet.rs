//! `kubeadm/restart-kubelet`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError, TimeSpan, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::drain::guards::guard_drained;
use replank_kubernetes::guards::sparing::guard_sparing;
use replank_kubernetes::nodes::api::existing_node;
use replank_kubernetes::nodes::state::{is_control_plane, is_ready, kubelet_version};
use replank_kubernetes::nodes::wait_node::wait_for_node;
use replank_kubernetes::ssh::Remote;

use super::host::Host;
use crate::control_plane::progress::running_versions;

/// Restarts a node's kubelet at a version that has been installed, and waits until it is Ready there.
///
/// The node must have been drained, the new kubelet must take the old one's arguments, no API server may be older,
/// and the control plane must be able to spare a control-plane node.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node. If it is Ready at the version already, nothing is restarted.
    node: String,
    /// The version.
    version: Version,
    /// How long it may take to be Ready.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(10)
}

pub(super) struct RestartKubelet;

impl Step for RestartKubelet {
    const NAME: &'static str = "kubeadm/restart-kubelet";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Inputs { node: name, version, timeout } = inputs;
        let kube = Kube::of(context).await?;
        let node = existing_node(&kube, &name).await?;
        let mut _turn = None;
        if !is_ready(&node) || kubelet_version(&node).as_ref() != Some(&version) {
            let remote = Remote::of_node(context, &node)?;
            // First, so that the unit that is checked is the one that starts.
            remote.insist(true, &["systemctl", "daemon-reload"]).await?;
            let host = Host::open(remote).await?;
            let program = host.kubelet_program();
            host.guard_installed(program, &host.kubelet_version(program).await?, &version)?;
            host.guard_kubelet_flags(program, &version).await.map_err(|it| it.context(&name))?;
            guard_skew(&kube, &name, &version).await?;
            guard_drained(context, &node).await?;
            _turn = guard_sparing(context, &node).await?;
            host.remote.insist(true, &["systemctl", "restart", "kubelet"]).await?;
        }
        wait_for_node(context, &name, Some(&version), None, timeout).await.map(drop).map_err(
            |error| {
                error.help(format!(
                    "read `journalctl -u kubelet` on {name}, then run the same command again"
                ))
            },
        )
    }
}

async fn guard_skew(kube: &Kube, name: &str, version: &Version) -> Result<(), StepError> {
    let (nodes, running) = (kube.list::<Node>(None, &[]).await?, running_versions(kube).await?);
    let is_new_enough = |member: &String| {
        let runs = running.get(member).and_then(|all| all.get("kube-apiserver")?.as_ref());
        runs.is_some_and(|runs| runs >= version)
    };
    let mut members = nodes.iter().filter(|node| is_control_plane(node)).map(Node::name_any);
    match members.find(|member| !is_new_enough(member)) {
        Some(member) => Err(StepError::refused(format!(
            "the kubelet of {name} may not be newer than an API server, and that of {member} is not known to run {version}"
        ))
        .help("upgrade the whole control plane first")),
        None => Ok(()),
    }
}
