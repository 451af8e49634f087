//! `aks-engine/grow-scale-set`.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{Either, join_all, select};
use replank_engine::{Context, Effect, Step, StepError, TimeSpan};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::api::update_node;
use replank_kubernetes::nodes::carry_over::{carry_over, registration};
use replank_kubernetes::nodes::marks::Mark;

use super::discard_instances;
use super::discard_instances::DiscardInstances;
use super::guarded::{GuardedScaleSet, read_fleet};
use super::surge::Growth;
use crate::azure::{Instance, Provisioning};
use crate::json::at;
use crate::templates::Templates;
use crate::vm::build::default_deployment_timeout;
use crate::vm::first_reboot::FirstReboot;

/// New instances are listed within seconds, and take minutes to boot.
const LOOK_EVERY: Duration = Duration::from_secs(30);

/// Adds an instance of the templates' model to a scale set for each old one that has no successor yet.
///
/// Each gets its old node's own labels and taints as it registers. A successor that failed or is of other templates is made again, and
/// `aks-engine/discard-instances` runs if the enclosing block fails. Run one at a time for a set.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The pool.
    pool: String,
    /// The `vmId`s of the old instances. Any that are gone are passed over.
    replaces: Vec<String>,
    /// How long each wait for Azure may take.
    #[serde(default = "default_deployment_timeout")]
    timeout: TimeSpan,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// For each of `replaces`, the name of its successor's Node. One that is gone may have none.
    successors: BTreeMap<String, Option<String>>,
}

pub(super) struct GrowScaleSet;

impl Step for GrowScaleSet {
    const NAME: &'static str = "aks-engine/grow-scale-set";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { templates, pool, replaces, timeout } = inputs;
        let undo = discard_instances::Inputs {
            templates: templates.clone(),
            pool: pool.clone(),
            replaces: replaces.clone(),
            or_keep: false,
        };
        context.undo::<DiscardInstances>(&undo)?;
        let reboot = FirstReboot::of(context, &*templates.open(context)?, &pool);
        let mut guarded = GuardedScaleSet::at_rest(context, &templates, &pool, timeout).await?;
        guarded.discard_successors(&replaces, has_failed, timeout).await?;
        if replaces.iter().any(|old| guarded.fleet.has(old)) {
            guarded.update_model(timeout).await?;
        }
        if !guarded.lacking(&replaces).is_empty() {
            let grown = guarded.grow(&replaces, &reboot, timeout).await;
            guarded.look_again(timeout).await?;
            // The instances decide: Azure also fails the operation for an old one that had failed before.
            if !guarded.lacking(&replaces).is_empty() {
                grown?;
                return Err(StepError::transient(format!(
                    "the scale set {} has fewer sound new instances than it was asked for",
                    guarded.fleet.set.name
                )));
            }
        }
        let successor = |old: &String| {
            (old.clone(), guarded.fleet.successor_of(old).map(|new| guarded.node_name(new)))
        };
        let successors = BTreeMap::from_iter(replaces.iter().map(successor));
        if reboot.is_expected() {
            let nodes = Vec::from_iter(successors.values().flatten().cloned());
            reboot.wait(&nodes).await;
            let kube = Kube::of(context).await?;
            for name in &nodes {
                update_node(&kube, name, |node| Mark::Cordoned.remove(node)).await?;
            }
        }
        Ok(Outputs { successors })
    }
}

fn has_failed(instance: &Instance) -> bool {
    instance.vm.provisioning == Provisioning::Failed
}

impl GuardedScaleSet<'_> {
    /// Those of the old instances that are there, and have no sound successor.
    fn lacking(&self, replaces: &[String]) -> Vec<String> {
        let lacks = |old: &&String| {
            self.fleet.has(old) && self.fleet.successor_of(old).is_none_or(has_failed)
        };
        replaces.iter().filter(lacks).cloned().collect()
    }

    async fn grow(
        &self,
        replaces: &[String],
        reboot: &FirstReboot<'_>,
        limit: TimeSpan,
    ) -> Result<(), StepError> {
        let (fleet, wanted) = (&self.fleet, self.lacking(replaces));
        let mut surge = fleet.surge.clone();
        surge.growth = Some(Growth {
            before: fleet.instances.iter().map(|it| it.vm.vm_id.clone()).collect(),
            replaces: wanted.clone(),
        });
        self.note(&surge).await?;
        let growing =
            self.arm.set_capacity(&fleet.set, fleet.instances.len() + wanted.len(), limit.0);
        // Where Azure starts spare instances, it is not known until the end which ones stay.
        if at(&fleet.set.document, &["properties", "overprovision"]) == true {
            return Ok(growing.await?);
        }
        match select(Box::pin(growing), Box::pin(self.label_early(&wanted, reboot, limit))).await {
            Either::Left((grown, _)) => Ok(grown?),
            Either::Right((labelled, growing)) => {
                if let Err(error) = labelled {
                    self.context
                        .warn(format!("new instances get their labels and taints late: {error}"));
                }
                Ok(growing.await?)
            }
        }
    }

    /// So that no pod lands on a new node before its taints do, nor before its first reboot.
    async fn label_early(
        &self,
        wanted: &[String],
        reboot: &FirstReboot<'_>,
        limit: TimeSpan,
    ) -> Result<(), StepError> {
        let fleet = loop {
            self.context.clock().sleep(LOOK_EVERY).await;
            let fleet = read_fleet(self.context, &self.arm, self.fleet.set.clone()).await?;
            if wanted.iter().all(|old| fleet.successor_of(old).is_some()) {
                break fleet;
            }
        };
        self.note(&fleet.surge).await?;
        let mut work = Vec::new();
        for (old, new) in
            wanted.iter().filter_map(|old| fleet.instance(old).zip(fleet.successor_of(old)))
        {
            let (from, to) = (self.node_name(old), self.node_name(new));
            work.push(async move {
                registration(self.context, &to, None, limit).await?;
                if reboot.is_expected() {
                    let kube = Kube::of(self.context).await?;
                    update_node(&kube, &to, |node| Mark::Cordoned.put(node)).await?;
                }
                carry_over(self.context, &from, &to).await
            });
        }
        join_all(work).await.into_iter().collect()
    }
}
