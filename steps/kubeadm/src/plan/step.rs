//! `kubeadm/plan`.

use replank_engine::{Context, Effect, Step, StepError, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::plan::order::{NodeOrder, PlannedNode};
use replank_kubernetes::plan::upgrade_scope::UpgradeScope;

use super::cluster_state::ClusterState;
use super::{rollback, upgrade};

/// Reads the nodes from the API, and fixes which of them are upgraded or go back, in what order and how many at once.
///
/// `nodes` and `except` choose among the workers: the whole control plane goes first in an upgrade, and last in a rollback.
/// Its checks are `version_skew`, `nodes_ready`, `max_unavailable` and `windows`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    scope: UpgradeScope,
    /// Plan a rollback to `version`.
    #[serde(default)]
    back: bool,
    /// In a rollback, leave the control plane as it is. So does `nodes`.
    #[serde(default)]
    workers_only: bool,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The control-plane nodes on which kubeadm has yet to run, in order. Those whose kubelets change are `masters`.
    pub control_plane: Vec<PlannedNode>,
    /// Whether the control plane goes back by a backup.
    pub restores: bool,
    #[serde(flatten)]
    pub order: NodeOrder,
    /// Every node that the run installs programs on.
    pub hosts: Vec<String>,
    /// In a rollback, those whose kubelets never left `version`. They may still have a newer one's programs and files.
    pub undrained: Vec<String>,
    /// The other workers that the control plane gives new pods, such as kube-proxy's, and so needs images on.
    pub bystanders: Vec<String>,
    /// The oldest version that the control plane runs, or in a rollback the newest.
    pub from: Version,
    /// Whether no node needs anything.
    pub nothing_to_do: bool,
    /// The plan, in words.
    pub summary: String,
}

pub(super) struct Plan;

impl Step for Plan {
    const NAME: &'static str = "kubeadm/plan";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["nodes_ready", "version_skew", "windows"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["max_unavailable"];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let (kube, scope) = (Kube::of(context).await?, &inputs.scope);
        let mut cluster = ClusterState::read(&kube, &scope.version).await?;
        let mut plan = if inputs.back {
            cluster.read_stopped_upgrade(&kube).await?;
            rollback::decide(scope, inputs.workers_only, &cluster)?
        } else {
            upgrade::decide(scope, &cluster)?
        };
        context.note_half_done(plan.order.under_way.clone());
        let lines = plan.summary.lines().map(str::to_owned).collect();
        plan.summary = scope.workers.announce(&kube, lines, !plan.nothing_to_do).await;
        Ok(plan)
    }
}
