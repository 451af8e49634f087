//! `kube/pause-autoscaler`.

use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use replank_engine::{Check, Context, Effect, Release, Step, StepError};
use serde_json::json;

use super::find::{Search, patch};
use super::resume::ResumeAutoscaler;
use super::state;
use super::state::{PAUSED_FROM, paused_from, replicas};
use crate::nodes::api::update_all_nodes;
use crate::nodes::marks::Mark;
use crate::objects::manifest::AddonMode;
use crate::{Cluster, Kube, KubeError};

/// The addon manager reverts once a minute, and the autoscaler needs longer than this to start and act.
const GUARD_EVERY: Duration = Duration::from_secs(10);
const STOP_LIMIT: Duration = Duration::from_secs(120);

/// Scales each cluster autoscaler to 0 until the enclosing block ends. A cluster without one is no error.
///
/// The count is written on the Deployment in the same request, so any later run restores it. Where
/// the addon manager scales it up again, it is scaled back down, and no node may be scaled in meanwhile.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    search: Search,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The count that they go back to together, if there is an autoscaler.
    replicas: Option<i32>,
}

pub(super) struct PauseAutoscaler;

impl Step for PauseAutoscaler {
    const NAME: &'static str = "kube/pause-autoscaler";
    const EFFECT: Effect = Effect::Changes;
    const HELD: bool = true;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { search }: Inputs,
    ) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let mut total = None;
        for deployment in search.find(&kube).await? {
            *total.get_or_insert(0) += pause(context, &kube, &deployment).await?;
        }
        if let (None, Some(name)) = (total, search.name) {
            context.warn(format!("there is no Deployment {name}, so no autoscaler is paused"));
        }
        Ok(Outputs { replicas: total })
    }
}

/// Gives the count that it goes back to.
async fn pause(context: &Context, kube: &Kube, deployment: &Deployment) -> Result<i32, StepError> {
    // After a crash it is found at 0, which is not the count to go back to.
    let count = paused_from(deployment).unwrap_or(replicas(deployment));
    let this = Search::of(deployment);
    context.defer::<ResumeAutoscaler>(&this)?;
    let pause = json!({"metadata": {"annotations": {PAUSED_FROM: count.to_string()}}, "spec": {"replicas": 0}});
    patch(kube, deployment, &pause).await?;
    context.log(format!("paused the autoscaler {}", state::name(deployment)));
    let reverted = AddonMode::of(&json!(deployment)) == Some(AddonMode::Reconcile);
    if reverted {
        forbid_scale_down(kube).await?;
    }
    context
        .hold(|release| guard(context.clone(), kube.without_retries(), this, reverted, release))?;

    let labels =
        deployment.spec.iter().flat_map(|spec| spec.selector.match_labels.iter().flatten());
    let selector =
        labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",");
    let stopped = || async {
        let namespace = deployment.metadata.namespace.as_deref();
        let pods = kube.list::<Pod>(namespace, &[("labelSelector", &selector)]).await?;
        // One that is terminating has been told to stop, and on a dead control-plane node it would never finish.
        Ok(match !selector.is_empty() && pods.iter().any(is_running) {
            true => Check::Waiting("the autoscaler's pod to stop".to_owned()),
            false => Check::Done(()),
        })
    };
    context.wait_briskly(STOP_LIMIT, Duration::from_secs(1), stopped).await?;
    Ok(count)
}

fn is_running(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none() && !crate::workloads::eviction::is_finished(pod)
}

async fn forbid_scale_down(kube: &Kube) -> Result<(), KubeError> {
    update_all_nodes(kube, |node| Mark::NoScaleDown.put(node)).await.map(drop)
}

/// Keeps it paused for as long as the pause is on record. Errors are left to the next round: the API
/// is away while a lone control-plane node is rebuilt, and then so is the autoscaler.
async fn guard(
    context: Context,
    kube: Kube,
    search: Search,
    mut reverted: bool,
    release: Release,
) -> Result<(), StepError> {
    let cluster = Cluster::of(&context)?;
    while context.clock().timeout(GUARD_EVERY, release.requested()).await.is_err() {
        let _turn = cluster.autoscaler_turn.lock().await;
        let Ok(Some(deployment)) = search.find(&kube).await.map(|mut it| it.pop()) else {
            continue;
        };
        let running = replicas(&deployment) > 0;
        reverted |= running;
        if !reverted || paused_from(&deployment).is_none() {
            continue;
        }
        if running {
            let pause = json!({"metadata": {"resourceVersion": deployment.resource_version()}, "spec": {"replicas": 0}});
            patch(&kube, &deployment, &pause).await.ok();
        }
        forbid_scale_down(&kube).await.ok();
    }
    Ok(())
}
