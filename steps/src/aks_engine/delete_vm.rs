//! `aks-engine/delete-vm`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError};

use super::drained::guard_successor;
use super::site::{DELETE_LIMIT, Site};
use crate::Connection;
use crate::clients::arm::Provisioning;
use crate::decide::names::{Slot, master_suffixes};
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
            {
                guard_successor(context, &name, &successor).await?;
            }
            site.guard(vm).await?;
            context.commit()?;
            site.delete(vm, site.record(vm, Fate::Deleted)).await?;
            if !clear_later {
                site.look_again().await?;
            }
        }
        if clear_later { Ok(()) } else { site.clear_away().await }
    }
}

/// The slot that `name` stands for, if it has the suffix of this cluster's masters.
pub(super) async fn own_slot(context: &Context, name: &str) -> Result<Slot, StepError> {
    let known = &Connection::of(context)?.master_names;
    let mut names = known.get().cloned().unwrap_or_default();
    if names.is_empty() {
        let selector = [("labelSelector", "kubernetes.azure.com/role!=agent")];
        names = Connection::kube(context)
            .await?
            .list::<Node>(None, &selector)
            .await?
            .iter()
            .map(Node::name_any)
            .collect();
    }
    let suffixes = master_suffixes(names.iter().map(String::as_str));
    if !suffixes.is_empty() {
        known.set(names.clone()).ok();
    }
    let slot = Slot::parse(name).filter(|slot| suffixes.contains(&slot.suffix));
    let pools = Connection::api_model(context)?.pools;
    let windows = || suffixes.iter().find_map(|suffix| Slot::parse_windows(name, suffix, &pools));
    slot.or_else(windows).ok_or_else(|| {
        StepError::refused(format!(
            "`{name}` is not the name of a master or an agent VM of this cluster"
        ))
    })
}

impl Site<'_> {
    /// Deletes what a VM that is gone for good has left. What holds the record goes last: the OS disk, or for a blob the NIC.
    pub async fn clear_away(&self) -> Result<(), StepError> {
        let comes_back = self.slot.is_master()
            || self.kept_disks().any(|(_, record)| record.fate == Fate::Recreated);
        let unmanaged = self.kept_disks().any(|(disk, _)| disk.id.is_blob());
        let delete_disks = || self.delete_kept_disks(|record| record.fate != Fate::Recreated);
        if unmanaged {
            delete_disks().await?;
        }
        if self.vm.is_none() && !comes_back {
            self.arm.delete_nic(&self.arm.nic_id(&self.slot.nic()), DELETE_LIMIT).await?;
        }
        if unmanaged { Ok(()) } else { delete_disks().await }
    }
}
