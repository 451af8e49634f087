//! Makes a VM from its slice of the template, whatever an earlier attempt left behind.

use replank_engine::{StepError, TimeSpan};
use replank_kubernetes::drain::step::DrainOptions;

use super::first_reboot::FirstReboot;
use super::guarded::GuardedVm;
use super::own_tags::carried::objection_to_tags;
use crate::ApiModel;
use crate::azure::{Deployment, DeploymentState, Provisioning, Tags, Vm};
use crate::inventory::record;
use crate::inventory::record::{DeletionReason, tagged_version};
use crate::templates::Generated;
use crate::templates::addresses::{address_count, extend_nic};
use crate::templates::extensions::{SINGLE_EXTENSIONS, leave_out, single_extensions};
use crate::templates::slice::{Build, DataDisks};

/// Longer than the 90 minutes after which Azure itself gives up on a node's script.
pub(crate) fn default_deployment_timeout() -> TimeSpan {
    TimeSpan::minutes(100)
}

/// The tags that tell a later run what a new VM is for.
pub(crate) fn successor_tags(name: &str, vm_id: &str) -> Tags {
    [(record::REPLACES, name), (record::REPLACES_ID, vm_id)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}

/// A machine of replank's own making has no data of its own yet, but its pods keep their budgets.
pub(crate) fn drain_options() -> DrainOptions {
    DrainOptions {
        delete_emptydir_data: Some(true),
        is_unavoidable: true,
        ..DrainOptions::default()
    }
}

impl GuardedVm<'_> {
    pub async fn deployment(
        &self,
        generated: &Generated,
        tags: &Tags,
        data_disks: &DataDisks,
    ) -> Result<Deployment, StepError> {
        let (nic, wanted) =
            (self.nic().await?, address_count(&generated.template, &self.slot.pool));
        let short_nic = nic.as_ref().filter(|nic| nic.addresses < wanted);
        let keeps_nic = nic.is_some() && short_nic.is_none();
        let (beside, mut own_tags) = (self.neighbouring_blob(), self.own_tags());
        let refusal = |why: &str| StepError::refused(format!("cannot build {}: {why}", self.name));
        if let Some(why) = objection_to_tags(&generated.template, &self.slot.pool, &own_tags.vm) {
            return Err(refusal(&why).help("remove some of the old VM's tags"));
        }
        let build = Build { keeps_nic, data_disks, beside, tags };
        let mut deployment = generated.deployment(&self.slot, build)?;
        let slice = &mut deployment.template;
        let unknown_shape = || refusal("its template has an unknown shape");
        if let Some(nic) = short_nic {
            extend_nic(slice, nic).ok_or_else(unknown_shape)?;
        }
        // The generator gives these to index 0, and successors have other indices.
        let singles = single_extensions(&generated.template, &self.slot.pool);
        if !singles.is_empty() {
            let index = self.replaced.as_ref().map_or(self.slot.index, |old| old.index);
            let has_them = own_tags.has_single_extensions.unwrap_or(index == 0);
            own_tags.vm.insert(SINGLE_EXTENSIONS.to_owned(), has_them.to_string());
            for name in singles.into_iter().filter(|_| !has_them) {
                leave_out(slice, name).ok_or_else(unknown_shape)?;
            }
        }
        own_tags.add_to(slice).ok_or_else(unknown_shape)?;
        Ok(deployment)
    }

    /// Waits for a deployment that an interrupted run began, and says whether the last one failed.
    pub async fn settle_deployment(&mut self, limit: TimeSpan) -> Result<bool, StepError> {
        let name = self.slot.deployment();
        let mut state = self.arm.deployment_state(&name).await?;
        if state == Some(DeploymentState::Running) {
            self.context.log(format!("the deployment {name} is still running; joining it"));
            let joined = self.arm.join_deployment(&name, limit.0).await;
            state = self.arm.deployment_state(&name).await?;
            if state == Some(DeploymentState::Running) {
                joined?;
            }
            self.look_again().await?;
        }
        Ok(matches!(state, Some(DeploymentState::Failed(_))))
    }

    /// Whether a new VM came out as the templates describe it. Its Node has yet to prove that.
    pub fn is_well_built(vm: &Vm, generated: &Generated, deployment_failed: bool) -> bool {
        !deployment_failed
            && vm.provisioning == Provisioning::Succeeded
            && tagged_version(&vm.tags).as_ref() == Some(generated.model.version())
    }

    /// Removes a failed attempt, with its OS disk. It may have got far enough to run pods, or to count for quorum.
    pub async fn discard_attempt(&mut self, vm: &Vm) -> Result<(), StepError> {
        self.context.warn(format!("removing the failed attempt at {}", self.name));
        self.empty_failed(vm).await?;
        self.delete(vm, self.record(vm, DeletionReason::Discarded)).await?;
        self.look_again().await
    }

    pub fn is_lone_master(&self) -> Result<bool, StepError> {
        Ok(self.slot.is_master() && ApiModel::of(self.context)?.masters == 1)
    }

    pub async fn deploy(
        &mut self,
        generated: &Generated,
        tags: &Tags,
        data_disks: &DataDisks,
        limit: TimeSpan,
    ) -> Result<(), StepError> {
        self.delete_kept_disks(|record| record.reason == DeletionReason::Discarded).await?;
        let deployment = self.deployment(generated, tags, data_disks).await?;
        self.free_role_name().await?;
        let (name, node) = (self.slot.deployment(), [self.name.clone()]);
        let deploying = self.arm.deploy(&name, deployment, limit.0);
        self.first_reboot(generated).keep_pods_off(&node, deploying).await?;
        self.vm = self.arm.get_vm(&self.name).await?;
        self.finish_build(generated).await
    }

    /// What is left to do once a deployment has succeeded, also one that an interrupted run began.
    pub async fn finish_build(&self, generated: &Generated) -> Result<(), StepError> {
        self.give_own_tags().await?;
        self.first_reboot(generated).wait(std::slice::from_ref(&self.name)).await;
        Ok(())
    }

    fn first_reboot(&self, generated: &Generated) -> FirstReboot<'_> {
        FirstReboot::of(self.context, generated, &self.slot.pool)
    }

    /// The `vmId` of the VM that is there now.
    pub fn built(&self) -> Result<String, StepError> {
        let gone = || {
            StepError::transient(format!(
                "the deployment succeeded, but there is no VM {}",
                self.name
            ))
        };
        self.vm.as_ref().map(|vm| vm.vm_id.clone()).ok_or_else(gone)
    }

    pub fn occupied(&self) -> StepError {
        StepError::refused(format!(
            "the VM {} is not the one that was planned for; someone else has changed it",
            self.name
        ))
        .help("run the same command with --fresh, which plans anew")
    }
}
