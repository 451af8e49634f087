//! `aks-engine/delete-vm`.

use replank_engine::{Context, Effect, Step, StepError};
use replank_kubernetes::guards::finished::guard_finished;

use super::drained::guard_successor;
use super::guarded::{GuardedVm, own_slot};
use crate::azure::Provisioning;
use crate::inventory::record::DeletionReason;

/// Deletes a drained worker's VM, NIC and OS disk, or whatever is left of them. Data disks always stay.
///
/// It refuses a control-plane node, another cluster's VM, and a running VM that is not cordoned and empty. It is a
/// point of no return, as with `commit: true`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The VM.
    name: String,
    /// The `vmId` that is meant. Another VM of the same name is left alone.
    vm_id: String,
    /// A node that must be Ready for it to go.
    successor: Option<String>,
    /// Leave the NIC and the OS disk to `aks-engine/clear-away`.
    #[serde(default)]
    clear_later: bool,
}

pub(super) struct DeleteVm;

impl Step for DeleteVm {
    const NAME: &'static str = "aks-engine/delete-vm";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { name, vm_id, successor, clear_later }: Inputs,
    ) -> Result<(), StepError> {
        let mut guarded = GuardedVm::look(context, own_slot(context, &name).await?).await?;
        if let Some(vm) = guarded.vm_known_as(&vm_id) {
            if guarded.slot.is_master() {
                return Err(StepError::refused(format!(
                    "{name} is a control-plane node, and etcd would miss it"
                ))
                .help("use `aks-engine/recreate-vm`"));
            }
            if let Some(successor) = successor.filter(|_| vm.provisioning != Provisioning::Deleting)
            {
                guard_successor(context, &name, &successor).await?;
            }
            if vm.provisioning != Provisioning::Deleting {
                guard_finished(context, Some(&guarded.name)).await?;
            }
            guarded.guard(vm).await?;
            context.commit()?;
            guarded.delete(vm, guarded.record(vm, DeletionReason::Deleted)).await?;
            if !clear_later {
                guarded.look_again().await?;
            }
        }
        if clear_later { Ok(()) } else { guarded.clear_away().await }
    }
}
