//! `kube/resume-autoscaler`.

use http::StatusCode;
use replank_engine::{Context, Effect, Step, StepError};
use serde_json::json;

use super::find::{Search, patch};
use super::state::{PAUSED_FROM, paused_from};
use crate::nodes::api::update_all_nodes;
use crate::nodes::marks::Mark;
use crate::{Cluster, Kube};

pub(crate) struct ResumeAutoscaler;

impl Step for ResumeAutoscaler {
    const NAME: &'static str = "kube/resume-autoscaler";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Search;
    type Outputs = ();

    async fn run(&self, context: &Context, search: Search) -> Result<(), StepError> {
        let kube = Kube::of(context).await?;
        let _turn = Cluster::of(context)?.autoscaler_turn.lock().await;
        // The annotation goes last: while it is there, a later run knows that there is something to undo.
        update_all_nodes(&kube, |node| Mark::NoScaleDown.remove(node)).await?;
        for deployment in search.find(&kube).await? {
            let Some(count) = paused_from(&deployment) else { continue };
            let resume = json!({"metadata": {"annotations": {PAUSED_FROM: null}}, "spec": {"replicas": count}});
            patch(&kube, &deployment, &resume).await?;
        }
        Ok(())
    }
}

/// For a run that follows one that died elsewhere. It may suspend long before it comes to its own pause.
pub(crate) async fn resume_at_end_if_paused(
    context: &Context,
    kube: &Kube,
) -> Result<(), StepError> {
    let autoscalers = match Search::default().find(kube).await {
        // A workflow that only needs the lock may have no other rights.
        Err(error) if error.is(StatusCode::FORBIDDEN) => return Ok(()),
        found => found?,
    };
    let mut paused = autoscalers.iter().filter(|it| paused_from(it).is_some());
    paused.try_for_each(|it| context.defer::<ResumeAutoscaler>(&Search::of(it)).map(drop))
}
