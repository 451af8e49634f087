//! `aks-engine/discard-old-disks`.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, Effect, Step, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::api::obstacle_to_service;
use replank_kubernetes::nodes::state::kubelet_version;

use super::snapshots::{keeper, of_upgrade};
use crate::inventory::record::{DeletionReason, Record, VM, tag};
use crate::templates::Templates;
use crate::vm::guarded::{DELETE_LIMIT, GuardedVm, slot_of};

/// Finishes `aks-engine/recreate-vm`: deletes the old OS disk, and the etcd snapshot unless this control-plane node went first.
///
/// It refuses unless the new VM's Node is Ready at the target version. It is a point of no return, as with `commit: true`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The VM.
    name: String,
    /// Only mark the OS disk as discarded, for `aks-engine/clear-away` to delete, and do not wait for the snapshot to be gone.
    #[serde(default)]
    clear_later: bool,
}

pub(super) struct DiscardOldDisks;

impl Step for DiscardOldDisks {
    const NAME: &'static str = "aks-engine/discard-old-disks";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { templates, name, clear_later }: Inputs,
    ) -> Result<(), StepError> {
        let guarded = GuardedVm::look(context, slot_of(context, &templates, &name)?).await?;
        let kube = Kube::of(context).await?;
        let node = match kube.get::<Node>(None, &guarded.name).await? {
            Some(node) if obstacle_to_service(&kube, &node).await?.is_none() => Some(node),
            _ => None,
        };
        if guarded.vm.is_none()
            || node.as_ref().and_then(kubelet_version).as_ref() != Some(&templates.version)
        {
            let message = format!(
                "{name} is not Ready at {}, so the old VM may yet have to be brought back",
                templates.version
            );
            return Err(StepError::refused(message).help("run `kube/wait-node` first"));
        }
        context.commit()?;
        if guarded.slot.is_master() {
            let snapshots =
                of_upgrade(&guarded.arm, &templates.name_suffix, &templates.version).await?;
            for snapshot in snapshots.iter().filter(|it| {
                tag(&it.tags, VM) == Some(&guarded.name) && Some(*it) != keeper(&snapshots)
            }) {
                match clear_later {
                    true => guarded.arm.begin_deleting_snapshot(&snapshot.name).await?,
                    false => guarded.arm.delete_snapshot(&snapshot.name, DELETE_LIMIT).await?,
                }
            }
        }
        if !clear_later {
            return guarded.delete_kept_disks(|_| true).await;
        }
        for (disk, record) in guarded.kept_disks() {
            guarded
                .add_tags(&disk.id, Record { reason: DeletionReason::Discarded, ..record }.tags())
                .await?;
        }
        Ok(())
    }
}
