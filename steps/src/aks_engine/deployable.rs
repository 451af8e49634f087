//! Whether a VM can be made, asked before anything is destroyed. Azure's own validation does not
//! look at images, quota or the nodes' credential.

use replank_engine::{Context, ErrorKind, StepError};

use super::site::Site;
use super::templates::Generated;
use crate::clients::arm::{Arm, ArmError, Deployment, Image, Tags, Vm};
use crate::decide::hop::objection_to_etcd;
use crate::decide::names::Slot;
use crate::decide::needs::{core_shortfall, needs_of};
use crate::decide::slice::assigns_roles;
use crate::{ApiModel, Connection};

impl Site<'_> {
    /// `extra_vms` is how many VMs of this pool are going to exist on top of today's. Without it, this one if it is missing.
    pub async fn validate(
        &self,
        generated: &Generated,
        tags: &Tags,
        extra_vms: Option<u32>,
    ) -> Result<(), StepError> {
        if self.slot.is_master() {
            self.check_etcd(generated).await?;
        }
        self.check_shape(generated).await?;
        let deployment = self.deployment(generated, tags, &self.own_disks()?).await?;
        let candidate = Candidate {
            context: self.context,
            arm: &self.arm,
            name: &self.name,
            pool: &self.slot.pool,
            location: self.disks.first().map(|disk| disk.location.as_str()),
            size_in_place: self.vm.as_ref().map(|vm| vm.size.as_str()),
        };
        candidate
            .validate(generated, &deployment, extra_vms.unwrap_or(self.vm.is_none().into()))
            .await
    }

    /// What the kinds of disk and of identity take, and the names on Windows.
    async fn check_shape(&self, generated: &Generated) -> Result<(), StepError> {
        let (current, pool) = (Connection::api_model(self.context)?, &self.slot.pool);
        let position = |model: &ApiModel| model.pools.iter().position(|it| it.name == *pool);
        let unmanaged = current.has_unmanaged_disks(pool);
        let changed = if unmanaged != generated.model.has_unmanaged_disks(pool) {
            Some("the `storageProfile`")
        } else {
            (self.slot.is_windows() && position(&current) != position(&generated.model))
                .then_some("the position, and so the names,")
        };
        if let Some(what) = changed {
            return Err(StepError::refused(format!(
                "the templates change {what} of the pool `{pool}`"
            ))
            .help("generate them from this cluster's apimodel, with that as it is"));
        }
        if unmanaged {
            let is_peer = |vm: &&Vm| self.is_in_pool(&current, &vm.name);
            let vms = self.arm.list_vms().await?;
            if let Some(blob) = vms.iter().filter(is_peer).find_map(|vm| vm.os_disk.id.as_ref()) {
                self.arm.check_blob_access(blob).await.map_err(refusal)?;
            }
        }
        if assigns_roles(&generated.template, pool) || self.principal().is_some() {
            self.check_roles().await?;
        }
        Ok(())
    }

    fn is_in_pool(&self, model: &ApiModel, name: &str) -> bool {
        let slot = Slot::parse(name)
            .or_else(|| Slot::parse_windows(name, &self.slot.suffix, &model.pools));
        slot.is_some_and(|slot| slot.pool == self.slot.pool && slot.suffix == self.slot.suffix)
    }

    /// The apimodel is saved last, so after half an upgrade etcd itself may be ahead of it.
    async fn check_etcd(&self, generated: &Generated) -> Result<(), StepError> {
        let current = Connection::api_model(self.context)?
            .etcd_version()
            .max(self.spoken_etcd_version().await?);
        match current
            .zip(generated.model.etcd_version())
            .and_then(|(current, next)| objection_to_etcd(&current, &next))
        {
            Some((message, help)) => Err(StepError::refused(message).help(help)),
            None => Ok(()),
        }
    }
}

/// A VM or a scale set that is to be deployed.
pub(super) struct Candidate<'a> {
    pub context: &'a Context,
    pub arm: &'a Arm,
    pub name: &'a str,
    pub pool: &'a str,
    /// For an apimodel that names none.
    pub location: Option<&'a str>,
    /// The size of a VM that is deleted first.
    pub size_in_place: Option<&'a str>,
}

impl Candidate<'_> {
    pub async fn validate(
        &self,
        generated: &Generated,
        deployment: &Deployment,
        extra_vms: u32,
    ) -> Result<(), StepError> {
        self.arm.validate(&format!("replank-{}", self.name), deployment).await.map_err(refusal)?;
        if let Some(credential) = generated.model.node_credential() {
            self.arm.try_credential(credential).await.map_err(|error| {
                let help = "new nodes could not reach Azure; put a valid secret in the apimodel, and generate the templates again";
                refusal(error).context("the service principal in the templates' apimodel is rejected").help(help)
            })?;
        }
        self.check_region(generated, extra_vms).await
    }

    async fn check_region(&self, generated: &Generated, extra_vms: u32) -> Result<(), StepError> {
        let Some(location) = generated.model.location().or(self.location) else {
            return Ok(());
        };
        let needs = needs_of(&generated.template, &generated.parameters, self.pool);
        let refuse = |what: String, help: &str| {
            Err(StepError::refused(format!("{} cannot be made: {what}", self.name)).help(help))
        };
        if let Some(image) = &needs.image
            && self.if_known(self.arm.has_image(location, image).await)? == Some(false)
        {
            let Image { publisher, offer, sku, version } = image;
            let help = "have the image added to the marketplace, or generate the templates for one that it has";
            return refuse(
                format!("{location} has no image {publisher}:{offer}:{sku}:{version}"),
                help,
            );
        }
        let Some(size) = &needs.size else { return Ok(()) };
        let Some(sizes) =
            self.if_known(self.arm.vm_sizes(location).await)?.filter(|sizes| !sizes.is_empty())
        else {
            return Ok(());
        };
        let Some(cores) = sizes.get(&size.to_lowercase()) else {
            return refuse(
                format!("{location} does not offer the size {size}"),
                "choose another `vmSize`, and generate the templates again",
            );
        };
        let (needed, freed) = match self.size_in_place.filter(|_| extra_vms == 0) {
            Some(old) => (*cores, *sizes.get(&old.to_lowercase()).unwrap_or(cores)),
            None => (cores * u64::from(extra_vms), 0),
        };
        let usage = self.if_known(self.arm.core_usage(location).await)?.flatten();
        match usage.and_then(|usage| core_shortfall(usage, needed, freed)) {
            Some(shortfall) => refuse(
                shortfall,
                "raise the quota; for agents, a lower --max-surge needs fewer cores, and 0 needs none",
            ),
            None => Ok(()),
        }
    }

    /// A credential that is scoped to the resource group may not read the subscription. That is said, but is no blocker.
    fn if_known<T>(&self, answer: Result<T, ArmError>) -> Result<Option<T>, StepError> {
        match answer {
            Err(error) if !error.is_transient() => {
                self.context.warn(format!("not checked for {}: {error}", self.name));
                Ok(None)
            }
            answer => Ok(Some(answer?)),
        }
    }
}

fn refusal(error: ArmError) -> StepError {
    let kind = if error.is_transient() { ErrorKind::Transient } else { ErrorKind::Refused };
    StepError::from(error).with_kind(kind)
}
