//! `aks-engine/delete-vm`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError};

use super::site::{DELETE_LIMIT, Site};
use crate::Connection;
use crate::clients::arm::Provisioning;
use crate::decide::names::{Slot, master_suffixes};
use crate::decide::node::is_ready;
use crate::decide::record::Fate;
use crate::kube::fence;

/// Deletes a drained agent's VM, NIC and OS disk, or whatever is left of them. Data disks always stay.
///
/// It refuses a master, another cluster's VM, and a running VM that is not cordoned and empty. It is a
/// point of no return, as with `commit: true`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The VM.
    name: String,
    /// The `vmId` that is meant. Another VM of the same name is left alone.
    vm_id: String,
    /// A node that must be Ready for it to go.
    successor: Option<String>,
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
        Inputs { name, vm_id, successor }: Inputs,
    ) -> Result<(), StepError> {
        fence(context).await?;
        let mut site = Site::look(context, own_slot(context, &name).await?).await?;
        if let Some(vm) = site.vm_known_as(&vm_id) {
            if site.slot.is_master() {
                return Err(StepError::refused(format!(
                    "{name} is a master, and etcd would miss it"
                ))
                .help("use `aks-engine/recreate-vm`"));
            }
            if let Some(successor) = successor.filter(|_| vm.provisioning != Provisioning::Deleting)
                && !Connection::kube(context)
                    .await?
                    .get::<Node>(None, &successor)
                    .await?
                    .is_some_and(|node| is_ready(&node))
            {
                let refusal = StepError::refused(format!(
                    "{name} stays, since its successor {successor} is not Ready"
                ));
                return Err(
                    refusal.help("run the same command again, which looks at the successor anew")
                );
            }
            site.guard(vm).await?;
            context.commit()?;
            site.delete(vm, site.record(vm, Fate::Deleted)).await?;
            site.look_again().await?;
        }
        site.clear_away().await
    }
}

/// The slot that `name` stands for, if it has the suffix of this cluster's masters.
pub(super) async fn own_slot(context: &Context, name: &str) -> Result<Slot, StepError> {
    let nodes = Connection::kube(context)
        .await?
        .list::<Node>(None, &[("labelSelector", "kubernetes.azure.com/role!=agent")])
        .await?;
    let names: Vec<String> = nodes.iter().map(Node::name_any).collect();
    let suffixes = master_suffixes(names.iter().map(String::as_str));
    let slot = Slot::parse(name).filter(|slot| suffixes.contains(&slot.suffix));
    slot.ok_or_else(|| {
        StepError::refused(format!(
            "`{name}` is not the name of a master or a Linux agent of this cluster"
        ))
    })
}

impl Site<'_> {
    /// Deletes what a VM that is gone for good has left. The OS disk goes last, since it holds the record.
    pub async fn clear_away(&self) -> Result<(), StepError> {
        let comes_back = self.slot.is_master()
            || self.kept_disks().any(|(_, record)| record.fate == Fate::Recreated);
        if self.vm.is_none()
            && !comes_back
            && let Some(nic) = self.nic().await?
        {
            self.arm.delete_nic(&nic.id, DELETE_LIMIT).await?;
        }
        self.delete_kept_disks(|record| record.fate != Fate::Recreated).await
    }
}
