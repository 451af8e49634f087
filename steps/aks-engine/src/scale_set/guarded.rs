//! One pool's scale set in Azure, and the only code that changes it. The guards are here, where no workflow can drop them.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Check, Context, StepError, TimeSpan};
use replank_kubernetes::Kube;
use replank_kubernetes::drain::step::drain;
use replank_kubernetes::nodes::api::delete_node;
use replank_kubernetes::records::store;

use super::state::{ScaleSetPool, node_name, set_of};
use super::surge::Surge;
use crate::apimodel::shape::obstacle_to_instances;
use crate::azure::{Arm, Deployment, Instance, Provisioning, ScaleSet, Tags};
use crate::inventory::record::{TEMPLATES, tag, tagged_version};
use crate::json::text;
use crate::templates::set_slice::{lost_extensions, set_slice};
use crate::templates::{Generated, Templates};
use crate::vm::build::drain_options;
use crate::vm::deployable::{Answer, Candidate};
use crate::vm::drained::guard_drained;
use crate::vm::guarded::DELETE_LIMIT;
use crate::{ApiModel, Azure};

const LOOK_EVERY: Duration = Duration::from_secs(15);

pub(crate) struct GuardedScaleSet<'a> {
    pub context: &'a Context,
    pub arm: Arm,
    templates: &'a Templates,
    pub pool: String,
    pub fleet: ScaleSetPool,
}

pub(crate) async fn find_set(
    context: &Context,
    arm: &Arm,
    templates: &Templates,
    pool: &str,
) -> Result<ScaleSet, StepError> {
    let (sets, model) = (arm.list_scale_sets().await?, ApiModel::of(context)?);
    let set = set_of(&sets, &model, &templates.name_suffix, pool);
    set.cloned().ok_or_else(|| {
        StepError::refused(format!("this cluster has no scale set for a pool `{pool}`"))
    })
}

pub(crate) async fn read_fleet(
    context: &Context,
    arm: &Arm,
    set: ScaleSet,
) -> Result<ScaleSetPool, StepError> {
    let noted = store::read(&Kube::of(context).await?, &Surge::key(&set.name)).await?;
    let (mut surge, instances): (Surge, _) =
        (noted.unwrap_or_default(), arm.list_instances(&set.name).await?);
    surge.pair_up(&instances);
    Ok(ScaleSetPool { set, instances, surge })
}

/// Deletes a drained instance, with its NIC and its OS disk. `instance` is as it was just read.
pub(crate) async fn delete_instance(
    context: &Context,
    arm: &Arm,
    set: &ScaleSet,
    instance: &Instance,
) -> Result<(), StepError> {
    let name = node_name(set, instance);
    if instance.vm.provisioning != Provisioning::Deleting {
        if let Some(disk) = instance.vm.data_disks.iter().find(|disk| !disk.attached) {
            return Err(StepError::refused(format!(
                "{name} has the data disk {}, which Azure would delete with it",
                disk.name
            )));
        }
        guard_drained(context, &name, &instance.vm, false).await?;
    }
    Ok(arm.delete_instance(&set.name, instance.id, DELETE_LIMIT).await?)
}

impl<'a> GuardedScaleSet<'a> {
    /// The scale set of this name, if it is a pool's.
    pub async fn named(
        context: &'a Context,
        templates: &'a Templates,
        name: &str,
    ) -> Result<Option<Self>, StepError> {
        let (arm, model) = (Azure::arm(context).await?, ApiModel::of(context)?);
        let sets = arm.list_scale_sets().await?;
        let mut pools = model.pools.iter().filter_map(|pool| {
            Some((pool, set_of(&sets, &model, &templates.name_suffix, &pool.name)?))
        });
        let Some((pool, set)) = pools.find(|(_, set)| set.name.eq_ignore_ascii_case(name)) else {
            return Ok(None);
        };
        let fleet = read_fleet(context, &arm, set.clone()).await?;
        Ok(Some(Self { context, arm, templates, pool: pool.name.clone(), fleet }))
    }

    /// Waits until no instance is coming or going. Only then is their number the set's size, and a capacity safe to send.
    pub async fn at_rest(
        context: &'a Context,
        templates: &'a Templates,
        pool: &str,
        limit: TimeSpan,
    ) -> Result<Self, StepError> {
        let arm = Azure::arm(context).await?;
        let look = || async {
            let set = find_set(context, &arm, templates, pool).await?;
            let waiting =
                Check::Waiting(format!("Azure to finish its work on the scale set {}", set.name));
            if matches!(set.provisioning, Provisioning::InProgress | Provisioning::Deleting) {
                return Ok(waiting);
            }
            let fleet = read_fleet(context, &arm, set).await?;
            let is_new =
                |it: &Instance| fleet.surge.successors.values().any(|new| *new == it.vm.vm_id);
            let is_moving = |it: &Instance| match it.vm.provisioning {
                Provisioning::Deleting => true,
                Provisioning::InProgress => fleet.surge.growth.is_some() && is_new(it),
                _ => false,
            };
            Ok(if fleet.instances.iter().any(is_moving) { waiting } else { Check::Done(fleet) })
        };
        let fleet = context.wait_until(limit.0, LOOK_EVERY, look).await?;
        let mut guarded = Self { context, arm, templates, pool: pool.to_owned(), fleet };
        if guarded.fleet.surge.growth.take().is_some() {
            guarded.note(&guarded.fleet.surge).await?;
        }
        Ok(guarded)
    }

    pub async fn look_again(&mut self, limit: TimeSpan) -> Result<(), StepError> {
        *self = Self::at_rest(self.context, self.templates, &self.pool, limit).await?;
        Ok(())
    }

    pub async fn note(&self, surge: &Surge) -> Result<(), StepError> {
        store::write(&Kube::of(self.context).await?, &Surge::key(&self.fleet.set.name), surge).await
    }

    pub fn node_name(&self, instance: &Instance) -> String {
        node_name(&self.fleet.set, instance)
    }

    pub async fn inspect(&self, generated: &Generated, extra_vms: u32) -> Vec<Answer> {
        let (context, set) = (self.context, &self.fleet.set);
        for kind in lost_extensions(&generated.template, &self.pool, set) {
            context.warn(format!(
                "new instances of {} will lack the extension {kind}, which is not in the templates",
                set.name
            ));
        }
        let location = text(&set.document, &["location"]);
        let candidate = Candidate {
            context,
            arm: &self.arm,
            name: &set.name,
            pool: &self.pool,
            location,
            size_in_place: None,
        };
        candidate
            .inspect(generated, std::future::ready(self.deployment(generated)), extra_vms)
            .await
    }

    /// Gives new instances the templates' model, unless they get it already. Those that run are left as they are.
    ///
    /// The set's tag says which templates the noted successors are from, so those of other templates are removed first.
    pub async fn update_model(&mut self, limit: TimeSpan) -> Result<(), StepError> {
        let is_current = |Self { fleet, templates, .. }: &Self| {
            tag(&fleet.set.tags, TEMPLATES) == Some(&templates.digest)
                && tagged_version(&fleet.set.tags).as_ref() == Some(&templates.version)
        };
        if is_current(self) {
            return Ok(());
        }
        let generated = self.templates.open(self.context)?;
        let noted = Vec::from_iter(self.fleet.surge.successors.keys().cloned());
        self.discard_successors(&noted, |_| true, limit).await?;
        // Only now, since it holds the set's capacity.
        let deployment = self.deployment(&generated)?;
        let deployed =
            self.arm.deploy(&format!("replank-{}", self.fleet.set.name), deployment, limit.0).await;
        self.look_again(limit).await?;
        // Azure fails the deployment for an instance that had failed before, although it takes the model.
        let had_failed =
            self.fleet.instances.iter().any(|it| it.vm.provisioning == Provisioning::Failed);
        if !(had_failed && is_current(self)) {
            deployed?;
        }
        match is_current(self) {
            true => Ok(()),
            false => Err(StepError::transient(format!(
                "the scale set {} has yet to take the new model",
                self.fleet.set.name
            ))),
        }
    }

    fn deployment(&self, generated: &Generated) -> Result<Deployment, StepError> {
        let tags = Tags::from([(TEMPLATES.to_owned(), self.templates.digest.clone())]);
        let template = match obstacle_to_instances(&self.fleet.set) {
            Some(obstacle) => Err(obstacle.to_owned()),
            None => set_slice(&generated.template, &self.pool, &self.fleet, &tags),
        };
        let template = template.map_err(|reason| {
            StepError::refused(format!("cannot update the pool `{}`: {reason}", self.pool))
        })?;
        Ok(Deployment { template, parameters: generated.parameters.clone() })
    }

    /// Drains and removes the successors of these old instances, as far as `chosen` picks them. One whose old instance is gone stays.
    pub async fn discard_successors(
        &mut self,
        replaces: &[String],
        chosen: fn(&Instance) -> bool,
        limit: TimeSpan,
    ) -> Result<(), StepError> {
        let (context, arm, fleet) = (self.context, &self.arm, &self.fleet);
        let successors =
            replaces.iter().filter(|old| fleet.has(old)).filter_map(|old| fleet.successor_of(old));
        let discard = async |instance: &Instance| {
            let name = node_name(&fleet.set, instance);
            context.warn(format!("removing the new instance {name}"));
            drain(context, &name, &drain_options()).await?;
            let now = arm.get_instance(&fleet.set.name, instance.id).await?;
            if let Some(now) = now.filter(|now| now.vm.vm_id == instance.vm.vm_id) {
                let kube = Kube::of(context).await?;
                let uid = kube.get::<Node>(None, &name).await?.and_then(|node| node.uid());
                delete_instance(context, arm, &fleet.set, &now).await?;
                if let Some(uid) = uid {
                    delete_node(&kube, &name, &uid).await?;
                }
            }
            Ok::<_, StepError>(())
        };
        let mut work = Vec::new();
        for instance in successors.filter(|it| chosen(it)) {
            work.push(discard(instance));
        }
        if !futures::future::try_join_all(work).await?.is_empty() {
            self.look_again(limit).await?;
        }
        Ok(())
    }
}
