//! Whether a VM can be made, asked before anything is destroyed. Azure's own validation does not
//! look at images, quota or the nodes' credential.

use std::collections::BTreeMap;

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, ErrorKind, Severity, StepError};

use super::guarded::GuardedVm;
use crate::Azure;
use crate::apimodel::ApiModel;
use crate::azure::{Arm, ArmError, Deployment, Image, Tags, Usage, Vm};
use crate::capacity::needs::{CORES, core_shortfall, needs_of};
use crate::names::Slot;
use crate::plan::direction::objection_to_etcd;
use crate::templates::Generated;
use crate::templates::slice::assigns_roles;

/// What one check says. A refusal is what it has found; any other error means that it could not run.
pub(crate) struct Answer {
    pub check: &'static str,
    /// How much it matters if it could not run. A credential that is scoped to the group may not read the subscription.
    pub unless_run: Severity,
    pub result: Result<(), StepError>,
}

/// The answers as a guard: the first that stands in the way.
pub(crate) fn insist(context: &Context, name: &str, answers: Vec<Answer>) -> Result<(), StepError> {
    answers.into_iter().try_for_each(|answer| match answer.result {
        Err(error) if error.kind == ErrorKind::Final && answer.unless_run == Warning => {
            context.warn(format!("not checked for {name}: {error}"));
            Ok(())
        }
        result => result,
    })
}

impl GuardedVm<'_> {
    pub async fn validate(&self, generated: &Generated, tags: &Tags) -> Result<(), StepError> {
        insist(self.context, &self.name, self.inspect(generated, tags, None).await)
    }

    /// `extra_vms` is how many VMs of this pool are going to exist on top of today's. Without it, this one if it is missing.
    pub async fn inspect(
        &self,
        generated: &Generated,
        tags: &Tags,
        extra_vms: Option<u32>,
    ) -> Vec<Answer> {
        let candidate = Candidate {
            context: self.context,
            arm: &self.arm,
            name: &self.name,
            pool: &self.slot.pool,
            location: self.disks.first().map(|disk| disk.location.as_str()),
            size_in_place: self.vm.as_ref().map(|vm| vm.size.as_str()),
        };
        let etcd =
            async { if self.slot.is_master() { self.check_etcd(generated).await } else { Ok(()) } };
        let deployment = async { self.deployment(generated, tags, &self.own_disks()?).await };
        let extra_vms = extra_vms.unwrap_or(self.vm.is_none().into());
        let (etcd, shape, rest) = futures::join!(
            etcd,
            self.check_shape(generated),
            candidate.inspect(generated, deployment, extra_vms)
        );
        let own = [("etcd_version", etcd), ("shape", shape)];
        own.map(|(check, result)| Answer { check, unless_run: Blocker, result })
            .into_iter()
            .chain(rest)
            .collect()
    }

    /// What the kinds of disk and of identity take, and the names on Windows.
    async fn check_shape(&self, generated: &Generated) -> Result<(), StepError> {
        let (current, pool) = (ApiModel::of(self.context)?, &self.slot.pool);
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
        let current =
            ApiModel::of(self.context)?.etcd_version().max(self.spoken_etcd_version().await?);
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
pub(crate) struct Candidate<'a> {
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
    pub async fn inspect(
        &self,
        generated: &Generated,
        deployment: impl Future<Output = Result<Deployment, StepError>>,
        extra_vms: u32,
    ) -> Vec<Answer> {
        let name = format!("replank-{}", self.name);
        let validation =
            async { self.arm.validate(&name, &deployment.await?).await.map_err(refusal) };
        let needs = needs_of(&generated.template, &generated.parameters, self.pool);
        let location = region(self.context, generated)
            .or(self.location)
            .ok_or_else(|| StepError::failed("the region is not known").help("pass --location"));
        let image = async {
            match &needs.image {
                Some(image) => self.check_image(location.clone()?, image).await,
                None => self.check_custom_image(generated).await,
            }
        };
        let size = async {
            let (location, size) = (location.clone()?, needs.size.as_ref());
            let size = size.ok_or_else(|| StepError::failed("the template computes the size"))?;
            let (sizes, quotas) =
                futures::join!(self.arm.vm_sizes(location), self.arm.quotas(location));
            let cores = self.cores_taken(location, size, &sizes?, extra_vms)?;
            Ok(quotas.map_err(StepError::from).and_then(|quotas| self.check_cores(&quotas, cores)))
        };
        let (validation, credential, image, size) =
            futures::join!(validation, self.check_credential(generated), image, size);
        let cores = size.clone().unwrap_or(Ok(()));
        let answers = [
            ("validation", Blocker, validation),
            ("service_principal", Blocker, credential),
            ("images", Warning, image),
            ("vm_sizes", Warning, size.map(drop)),
            (CORES, Warning, cores),
        ];
        answers.map(|(check, unless_run, result)| Answer { check, unless_run, result }).into()
    }

    async fn check_credential(&self, generated: &Generated) -> Result<(), StepError> {
        let Some(credential) = generated.node_credential() else { return Ok(()) };
        self.arm.try_credential(credential).await.map_err(|error| {
            let help = "new nodes could not reach Azure; put a valid secret in the apimodel, and generate the templates again";
            refusal(error).context("the service principal that the templates deploy is rejected").help(help)
        })
    }

    async fn check_custom_image(&self, generated: &Generated) -> Result<(), StepError> {
        let id =
            generated.model.custom_image(self.pool, self.arm.subscription()).ok_or_else(|| {
                StepError::failed("the template computes the image")
                    .help("see for yourself that it exists")
            })?;
        if self.arm.has_custom_image(&id).await? {
            return Ok(());
        }
        Err(self
            .refusal(format!("there is no image {id}"))
            .help("correct the pool's `imageReference`, and generate the templates again"))
    }

    async fn check_image(&self, location: &str, image: &Image) -> Result<(), StepError> {
        if self.arm.has_image(location, image).await? {
            return Ok(());
        }
        let Image { publisher, offer, sku, version } = image;
        Err(self
            .refusal(format!("{location} has no image {publisher}:{offer}:{sku}:{version}"))
            .help("have the image added to the marketplace, or generate the templates for one that it has"))
    }

    /// The cores that it needs, and those that it frees first. It refuses a size that is not on offer.
    fn cores_taken(
        &self,
        location: &str,
        size: &str,
        sizes: &BTreeMap<String, u64>,
        extra_vms: u32,
    ) -> Result<(u64, u64), StepError> {
        let cores = match sizes.get(&size.to_lowercase()) {
            Some(cores) => *cores,
            None if sizes.is_empty() => {
                return Err(StepError::failed(format!("{location} lists no sizes")));
            }
            None => {
                return Err(self
                    .refusal(format!("{location} does not offer the size {size}"))
                    .help("choose another `vmSize`, and generate the templates again"));
            }
        };
        Ok(match self.size_in_place.filter(|_| extra_vms == 0) {
            Some(old) => (cores, sizes.get(&old.to_lowercase()).copied().unwrap_or(cores)),
            None => (cores * u64::from(extra_vms), 0),
        })
    }

    fn check_cores(
        &self,
        quotas: &BTreeMap<String, Usage>,
        (needed, freed): (u64, u64),
    ) -> Result<(), StepError> {
        let usage = quotas
            .get(CORES)
            .ok_or_else(|| StepError::failed("the region reports no quota of cores"))?;
        core_shortfall(*usage, needed, freed).map_or(Ok(()), |shortfall| {
            Err(self.refusal(shortfall).help("raise the quota; for workers, a lower --max-surge needs fewer cores, and 0 needs none"))
        })
    }

    fn refusal(&self, why: String) -> StepError {
        StepError::refused(format!("{} cannot be made: {why}", self.name))
    }
}

/// The templates' region, or else that of --location.
pub(crate) fn region<'a>(context: &'a Context, generated: &'a Generated) -> Option<&'a str> {
    generated.model.location().or_else(|| Azure::of(context).ok()?.location())
}

fn refusal(error: ArmError) -> StepError {
    let kind = if error.is_transient() { ErrorKind::Transient } else { ErrorKind::Refused };
    StepError::from(error).with_kind(kind)
}
