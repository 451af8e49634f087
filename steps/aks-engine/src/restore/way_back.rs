//! The way back from a failed rebuild: the machine is built from its old version's templates, on its own data disks.
//!
//! Its old OS disk would not do. To cloud-init a new VM is a first boot, so it puts back the placeholders that only the
//! provisioning script fills in, and that script does not run twice. A control-plane node would have etcd and no API server.

use std::time::Duration;

use replank_engine::{Context, ErrorKind, StepError, TimeSpan, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::drain::step::drain;
use replank_kubernetes::nodes::api::update_node;
use replank_kubernetes::nodes::marks::Mark;
use replank_kubernetes::nodes::wait_node::wait_for_node;

use crate::azure::{Power, Provisioning, Tags, Vm};
use crate::inventory::record;
use crate::inventory::record::{
    DeletionReason, Record, is_unproven_restoration, own_record, tag, tagged_version,
};
use crate::templates::recipe::edits::copy_deployed_credential;
use crate::templates::{Generated, Templates, kept_folder};
use crate::vm::build::{default_deployment_timeout, drain_options, successor_tags};
use crate::vm::guarded::GuardedVm;
use crate::vm::health::HealthCriteria;
use crate::{ApiModel, Azure, templates};

const BOOT_LIMIT: TimeSpan = TimeSpan::minutes(20);
const START_UP: Duration = Duration::from_secs(5 * 60);

/// The templates of the version that a machine ran, or else those of the apimodel's.
///
/// They get the service principal of the new ones, since an upgrade is how an expired secret is replaced.
pub(crate) fn old_templates(
    context: &Context,
    new: &Templates,
    ran: Option<&Version>,
) -> Result<Generated, StepError> {
    let (path, model) = (Azure::of(context)?.api_model_path()?, ApiModel::of(context)?);
    let ran = ran.unwrap_or(model.version());
    let of = |version: &Version| match *version == new.version {
        // Those beside the apimodel may be the new ones, generated since the last run.
        true => Templates::load(context, kept_folder(path, version), version)
            .or_else(|_| templates::own(context, version))
            .or_else(|_| Ok(new.clone())),
        false => templates::own(context, version),
    };
    let found = of(ran).or_else(|error| of(model.version()).map_err(|_| error)).map_err(|error| {
        error.context(format!("there are no templates of {ran}")).with_kind(ErrorKind::Refused).help(format!(
            "generate them from the apimodel of {ran}, with a release of the generator that has that version, into {}",
            kept_folder(path, ran).display()
        ))
    });
    let found = found?;
    let mut old = Generated::read(context, &found.dir, &found.version)?;
    let new = Generated::read(context, &new.dir, &new.version)?;
    copy_deployed_credential(&new.parameters, &mut old.parameters);
    Ok(old)
}

impl GuardedVm<'_> {
    /// Refuses unless a machine that ran this version could be built again as it was.
    pub async fn validate_way_back(
        &self,
        new: &Templates,
        ran: Option<&Version>,
    ) -> Result<(), StepError> {
        let validation =
            async { self.validate(&old_templates(self.context, new, ran)?, &Tags::new()).await };
        validation.await.map_err(|error| {
            let help = error.help.as_ref().map(|help| format!("{help}; or ")).unwrap_or_default();
            (error
                .context(format!("{} could not be brought back if its rebuild failed", self.name)))
            .help(format!("{help}to go on without a way back, give --set way_back=false"))
        })
    }

    /// [`Site::validate_way_back`], once in a run for each pool and version.
    pub async fn guard_way_back(&self, new: &Templates, old: &Vm) -> Result<(), StepError> {
        let ran = tagged_version(&old.tags);
        let version = ran.as_ref().map(Version::to_string).unwrap_or_default();
        let note = format!("way-back {} {version}", self.slot.pool);
        if self.context.recall_for_run::<bool>(&note)?.is_none() {
            self.validate_way_back(new, ran.as_ref()).await?;
            self.context.remember_for_run(&note, &true)?;
        }
        Ok(())
    }

    /// The record of the VM that was deleted to be built again under this name.
    pub fn rebuild_record(&self) -> Option<Record> {
        self.kept_disks()
            .map(|(_, record)| record)
            .find(|it| it.reason == DeletionReason::Recreated)
    }

    /// Deletes a VM that does not serve, and sees that a record says what it stood in for. It may still count for quorum.
    pub async fn remove_failed(&mut self, vm: &Vm, target: &Version) -> Result<(), StepError> {
        if self.rebuild_record().is_some() {
            return self.discard_attempt(vm).await;
        }
        self.empty_failed(vm).await?;
        self.delete_failed(vm, None, target).await
    }

    /// Drains a VM that does not serve, and refuses unless the cluster can lose it.
    pub async fn empty_failed(&self, vm: &Vm) -> Result<(), StepError> {
        // A lone control-plane node that has failed leaves no API to ask, and nothing that a guard would protect.
        if self.is_lone_master()? {
            return Ok(());
        }
        drain(self.context, &self.name, &drain_options()).await?;
        self.guard(vm).await
    }

    /// After [`Site::empty_failed`]. `ran` is its predecessor's version, if that may differ from the apimodel's.
    pub async fn delete_failed(
        &mut self,
        vm: &Vm,
        ran: Option<&Version>,
        target: &Version,
    ) -> Result<(), StepError> {
        self.context.warn(format!("removing the failed {}", self.name));
        let own = self.record(vm, DeletionReason::Recreated);
        let (vm_id, version) = match tag(&vm.tags, record::REPLACES_ID) {
            Some(replaced) if own.vm_id == vm.vm_id => {
                let model = ApiModel::of(self.context)?;
                (replaced.to_owned(), Some(ran.unwrap_or(model.version()).clone()))
            }
            _ => (own.vm_id.clone(), own.version.clone()),
        };
        self.delete(vm, Record { vm_id, version, target: Some(target.clone()), ..own }).await?;
        self.look_again().await
    }

    /// Builds the machine of `record` in its empty place, and sees it serve.
    pub async fn bring_back(&mut self, from: &Generated, record: &Record) -> Result<(), StepError> {
        let mut tags = successor_tags(&self.name, &record.deleted_id);
        tags.insert(record::RESTORES_ID.to_owned(), record.vm_id.clone());
        tags.insert(record::RUN.to_owned(), self.context.run_name());
        let data_disks = self.own_disks()?;
        let deployed = self.deploy(from, &tags, &data_disks, default_deployment_timeout()).await;
        self.look_again().await?;
        // Once the VM runs, Azure has done its part, and the same templates would only fail again.
        let runs = self.vm.as_ref().is_some_and(|vm| vm.power == Some(Power::Running));
        let for_good = |error: StepError| match error.kind {
            ErrorKind::Transient if runs => error.with_kind(ErrorKind::Final),
            _ => error,
        };
        deployed.map_err(for_good)?;
        self.inherit_roles_in_place().await?;
        let version = from.model.version();
        wait_for_node(self.context, &self.name, Some(version), None, BOOT_LIMIT)
            .await
            .map_err(for_good)?;
        match self.evidence(restoration_trial(version, false)).await? {
            Some(fault) => Err(StepError::failed(fault)),
            None => self.finish_restoration(version).await,
        }
    }

    /// A VM that an earlier attempt made to bring the old one back stays only if it serves.
    pub async fn settle_restoration(
        &mut self,
        new: &Templates,
        deployment_failed: bool,
        silence_counts: bool,
    ) -> Result<(), StepError> {
        let Some(vm) = self.vm.clone().filter(|vm| is_unproven_restoration(vm, &self.disks)) else {
            return Ok(());
        };
        // One that was made around the old OS disk cannot serve.
        let may_serve = !deployment_failed
            && vm.provisioning == Provisioning::Succeeded
            && self.rebuild_record().is_some();
        if let Some(version) = tagged_version(&vm.tags).filter(|_| may_serve) {
            self.finish_build(&old_templates(self.context, new, Some(&version))?).await?;
            self.inherit_roles_in_place().await?;
            let evidence = self.evidence(restoration_trial(&version, silence_counts)).await;
            if evidence.map_err(|error| cannot_tell(&self.name, error))?.is_none() {
                return self.finish_restoration(&version).await;
            }
        }
        let target =
            own_record(&vm, &self.disks).and_then(|it| it.target).unwrap_or(new.version.clone());
        self.remove_failed(&vm, &target).await
    }

    async fn finish_restoration(&mut self, version: &Version) -> Result<(), StepError> {
        let kube = Kube::of(self.context).await?;
        update_node(&kube, &self.name, |node| Mark::Cordoned.remove(node)).await?;
        self.delete_kept_disks(|_| true).await?;
        self.context.restored(format!("{} was brought back at {version}.", self.name));
        self.look_again().await
    }

    /// Whether etcd may have left the version of `old` behind. It does once its last member is new, and an older
    /// member then cannot read the data.
    pub async fn etcd_has_moved_on(
        &self,
        old: &Generated,
        new: &Generated,
    ) -> Result<bool, StepError> {
        let versions = old.model.etcd_version().zip(new.model.etcd_version());
        match versions.filter(|(old, new)| self.slot.is_master() && new.minor() > old.minor()) {
            Some((old, _)) => {
                Ok(self.spoken_etcd_version().await?.is_none_or(|it| it.minor() > old.minor()))
            }
            None => Ok(false),
        }
    }
}

fn restoration_trial(version: &Version, silence_counts: bool) -> HealthCriteria<'_> {
    HealthCriteria {
        target: version,
        start_up: START_UP,
        healthy_for: Duration::ZERO,
        silence_counts,
    }
}

pub(crate) fn cannot_tell(name: &str, error: StepError) -> StepError {
    let help = "run the same command again once the API can be reached; if the link is sound and this is the only \
        control-plane node, add --set silent_master_is_broken=true";
    error.context(format!("cannot tell whether the new {name} is healthy, so it stays")).help(help)
}
