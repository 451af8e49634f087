//! `aks-engine/clear-away`.

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};

use super::guarded::{GuardedVm, slot_of};
use crate::azure::DeploymentState;
use crate::inventory::record::DeletionReason;
use crate::templates::Templates;

/// Deletes the NIC and the OS disk that a replaced VM has left, and takes its successor's deployment out of the history.
///
/// It touches nothing of a VM that is still there, or that may yet be restored. As the last cleanup of a loop's
/// item, it lets the next item start meanwhile.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The old VM.
    name: String,
    /// The new VM.
    successor: Option<String>,
}

pub(super) struct ClearAway;

impl Step for ClearAway {
    const NAME: &'static str = "aks-engine/clear-away";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(120));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { templates, name, successor }: Inputs,
    ) -> Result<(), StepError> {
        context.leave_window();
        let guarded = GuardedVm::look(context, slot_of(context, &templates, &name)?).await?;
        let fates = Vec::from_iter(guarded.kept_disks().map(|(_, record)| record.reason));
        // Where nothing is left, as after a failure that took the API with it, there is no lock to ask for.
        if fates.contains(&DeletionReason::Recreated)
            || (fates.is_empty() && (guarded.vm.is_some() || guarded.slot.is_master()))
        {
            return Ok(());
        }
        let history = async {
            let Some(successor) = successor else { return Ok(()) };
            let deployment = slot_of(context, &templates, &successor)?.deployment();
            // One that failed stays, as evidence. No VM is deleted for good unless its successor is Ready.
            let forgetting = async {
                let succeeded = fates.contains(&DeletionReason::Deleted)
                    || guarded.arm.deployment_state(&deployment).await?
                        == Some(DeploymentState::Succeeded);
                if succeeded { guarded.arm.forget_deployment(&deployment).await } else { Ok(()) }
            };
            forgetting
                .await
                .unwrap_or_else(|error| context.warn(format!("it stays in the history: {error}")));
            Ok(())
        };
        futures::try_join!(guarded.clear_away(), history).map(drop)
    }
}
