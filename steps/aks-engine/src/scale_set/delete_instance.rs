//! `aks-engine/delete-instance`.

use replank_engine::{Context, Effect, Step, StepError};
use replank_kubernetes::guards::finished::guard_finished;

use super::guarded::{delete_instance, find_set};
use super::state::node_name;
use crate::Azure;
use crate::azure::Provisioning;
use crate::templates::Templates;
use crate::vm::drained::guard_successor;

/// Deletes a drained instance of a scale set, which lowers its capacity by one. Pods' volumes stay.
///
/// It refuses another cluster's set, an instance with data disks of its own, and a running one that is not cordoned and empty.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The pool.
    pool: String,
    /// Its instance id.
    index: u32,
    /// The `vmId` that is meant. Another instance of the same id is left alone.
    vm_id: String,
    /// A node that must be Ready for it to go.
    successor: Option<String>,
}

pub(super) struct DeleteInstance;

impl Step for DeleteInstance {
    const NAME: &'static str = "aks-engine/delete-instance";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Inputs { templates, pool, index, vm_id, successor } = inputs;
        let arm = Azure::arm(context).await?;
        let set = find_set(context, &arm, &templates, &pool).await?;
        let Some(instance) =
            arm.get_instance(&set.name, index).await?.filter(|it| it.vm.vm_id == vm_id)
        else {
            return Ok(());
        };
        if let Some(successor) =
            successor.filter(|_| instance.vm.provisioning != Provisioning::Deleting)
        {
            guard_successor(context, &node_name(&set, &instance), &successor).await?;
        }
        if instance.vm.provisioning != Provisioning::Deleting {
            guard_finished(context, Some(&node_name(&set, &instance))).await?;
        }
        delete_instance(context, &arm, &set, &instance).await
    }
}
