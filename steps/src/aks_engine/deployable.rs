//! Whether a VM can be made, asked before anything is destroyed. Azure's own validation does not
//! look at images, quota or the nodes' credential.

use replank_engine::{ErrorKind, StepError};

use super::site::Site;
use super::templates::Generated;
use crate::Connection;
use crate::clients::arm::{ArmError, Image, Tags};
use crate::decide::hop::objection_to_etcd;
use crate::decide::needs::{core_shortfall, needs_of};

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
        let deployment = self.deployment(generated, tags, self.etcd_disk().as_ref()).await?;
        self.arm.validate(&self.slot.deployment(), &deployment).await.map_err(refusal)?;
        if let Some(credential) = generated.model.node_credential() {
            self.arm.try_credential(credential).await.map_err(|error| {
                let help = "new nodes could not reach Azure; put a valid secret in the apimodel, and generate the templates again";
                refusal(error).context("the service principal in the templates' apimodel is rejected").help(help)
            })?;
        }
        self.check_region(generated, extra_vms.unwrap_or(self.vm.is_none().into())).await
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

    async fn check_region(&self, generated: &Generated, extra_vms: u32) -> Result<(), StepError> {
        let Some(location) =
            generated.model.location().or(self.disks.first().map(|disk| disk.location.as_str()))
        else {
            return Ok(());
        };
        let needs = needs_of(&generated.template, &generated.parameters, &self.slot.pool);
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
        let (needed, freed) = match self.vm.as_ref().filter(|_| extra_vms == 0) {
            Some(vm) => (*cores, *sizes.get(&vm.size.to_lowercase()).unwrap_or(cores)),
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
