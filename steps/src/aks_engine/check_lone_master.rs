//! `aks-engine/check-lone-master`.

use replank_engine::{Context, Effect, Step, StepError};

use super::site::Site;
use super::templates::Templates;
use crate::Connection;
use crate::clients::arm::Provisioning;
use crate::decide::inventory::NO_VM;
use crate::decide::names::{MASTER, Slot};
use crate::decide::record::{identity, rebuild_under_way};

/// Asks Azure alone whether an interrupted run left a one-master cluster without its master, and so without an API.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Whether there is one master, and it has to be rebuilt before anything else.
    down: bool,
    /// Its name.
    name: String,
    /// The `vmId` of the VM that was deleted.
    vm_id: String,
}

pub(super) struct CheckLoneMaster;

impl Step for CheckLoneMaster {
    const NAME: &'static str = "aks-engine/check-lone-master";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { templates }: Inputs,
    ) -> Result<Outputs, StepError> {
        let slot = Slot::new(MASTER, &templates.name_suffix, 0);
        let name = slot.name();
        let deleted = if Connection::api_model(context)?.masters == 1 {
            let site = Site::look(context, slot).await?;
            match (rebuild_under_way(&name, site.vm.as_ref(), &site.disks), &site.vm) {
                (Some((_, record)), _) => Some(record.vm_id),
                (None, Some(vm)) => {
                    (vm.provisioning == Provisioning::Deleting).then(|| identity(vm, &site.disks))
                }
                // Without its etcd disk this is more likely the wrong resource group.
                (None, None) => site.etcd_disk().map(|_| NO_VM.to_owned()),
            }
        } else {
            None
        };
        Ok(Outputs {
            down: deleted.is_some(),
            vm_id: deleted.unwrap_or_else(|| NO_VM.to_owned()),
            name,
        })
    }
}
