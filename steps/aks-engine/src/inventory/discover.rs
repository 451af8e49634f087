//! `aks-engine/discover`.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::control_plane::members::{Ports, look_at_members};

use super::{Inventory, Machine, Observed, take_inventory};
use crate::Azure;
use crate::apimodel::ApiModel;
use crate::disks::blob_tags::blobs_on;
use crate::names::{Slot, master_names, master_suffixes};
use crate::plan::direction::Direction;
use crate::scale_set::guarded::read_fleet;
use crate::scale_set::state::set_of;

/// How long a machine at the target version may take to show that it is healthy, before it counts as broken.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_secs(10);

/// Finds this cluster's VMs, their pools and versions, and which are done. It refuses a hop that Kubernetes forbids.
///
/// A machine is done when its kubelet and its tag both show the target version and it is healthy; in a
/// scale set only the kubelet counts. A VM that belongs to the cluster but to none of its pools is refused, not passed over.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The target version. Without it, the apimodel's, and no hop is checked.
    version: Option<Version>,
    /// The digits in the names of its VMs. Without it, those in the names of the control-plane Nodes.
    name_suffix: Option<String>,
    /// Which way the version may move.
    #[serde(default)]
    direction: Direction,
}

pub(super) struct Discover;

impl Step for Discover {
    const NAME: &'static str = "aks-engine/discover";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Inventory;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Inventory, StepError> {
        let model = ApiModel::of(context)?;
        let target = inputs.version.as_ref().unwrap_or(model.version());
        let doubt = context.clock().deadline(BENEFIT_OF_DOUBT);
        let (inventory, machines) = loop {
            let inventory = look(context, &model, inputs.name_suffix.as_deref(), target).await?;
            let machines = inventory.machines();
            let is_doubtful = |it: &&Machine| {
                !it.problems.is_empty()
                    && !it.under_way
                    && it.tagged.as_ref().or(it.version.as_ref()) == Some(target)
            };
            match machines.iter().find(is_doubtful).filter(|_| !doubt.has_passed()) {
                Some(machine) => context.waiting(format!(
                    "{} to be healthy ({})",
                    machine.name,
                    machine.problems.join(", ")
                )),
                None => break (inventory, machines),
            }
            context.clock().sleep(LOOK_EVERY).await;
        };
        let objection =
            inputs.version.as_ref().and_then(|_| inputs.direction.objection(&machines, target));
        if let Some((message, help)) = objection {
            return Err(StepError::refused(message).help(help));
        }
        report(context, &model, &inventory, &machines);
        Ok(inventory)
    }
}

async fn look(
    context: &Context,
    model: &ApiModel,
    suffix: Option<&str>,
    target: &Version,
) -> Result<Inventory, StepError> {
    let (arm, kube) = (Azure::arm(context).await?, Kube::of(context).await?);
    let vms = arm.list_vms().await?;
    let nodes = kube.list::<Node>(None, &[]).await?;
    let names: Vec<String> = nodes.iter().map(Node::name_any).collect();
    let served = master_suffixes(names.iter().map(String::as_str));
    let Some(suffix) = served.iter().find(|served| suffix.is_none_or(|wanted| wanted == *served))
    else {
        return Err(StepError::refused(format!(
            "the kubeconfig's cluster has no control-plane node named k8s-master-{}-INDEX",
            suffix.unwrap_or("SUFFIX")
        ))
        .help("check that --kubeconfig and --api-model are of the same cluster"));
    };
    if !vms.iter().any(|vm| Slot::parse(&vm.name).is_some_and(|slot| slot.suffix == *suffix)) {
        let found = if vms.is_empty() {
            "is empty".to_owned()
        } else {
            format!("has no VM named k8s-POOL-{suffix}-INDEX")
        };
        return Err(StepError::refused(format!(
            "the resource group {} {found}",
            arm.resource_group()
        ))
        .help("check --resource-group and --subscription-id"));
    }
    let masters = master_names(suffix, model.masters);
    let (scale_sets, disks, nics) =
        futures::try_join!(arm.list_scale_sets(), arm.list_disks(), arm.list_nics())?;
    let disks = disks.iter().cloned().chain(nics.iter().flat_map(blobs_on)).collect();
    let mut fleets = BTreeMap::new();
    for pool in &model.pools {
        if let Some(set) = set_of(&scale_sets, model, suffix, &pool.name) {
            fleets.insert(pool.name.clone(), read_fleet(context, &arm, set.clone()).await?);
        }
    }
    let members = look_at_members(&kube, &masters, Ports::default()).await?;
    let observed = Observed { vms, scale_sets, fleets, disks, nics, nodes, members };
    take_inventory(&observed, model, suffix, target).map_err(|unplaced| {
        StepError::refused(format!("these VMs belong to the cluster, but to none of the apimodel's pools: {}", unplaced.join(", ")))
            .help("add their pool to the apimodel, or remove them from the cluster; replank leaves no VM behind in silence")
    })
}

fn report(context: &Context, model: &ApiModel, inventory: &Inventory, machines: &[Machine]) {
    for Machine { name, version, tagged, problems, .. } in machines {
        match (version, tagged) {
            _ if !problems.is_empty() => context.warn(format!("{name}: {}", problems.join(", "))),
            (Some(runs), Some(tagged)) if runs != tagged => {
                context.warn(format!("{name} is tagged {tagged}, but runs {runs}"))
            }
            _ => {}
        }
    }
    for (profile, pool) in model
        .pools
        .iter()
        .filter_map(|profile| Some((profile, inventory.pools.get(&profile.name)?)))
    {
        if pool.unsupported.is_none() && pool.machines.len() != profile.count as usize {
            let (name, real, written) = (&profile.name, pool.machines.len(), profile.count);
            context.warn(format!("the pool {name} has {real} machines, where the apimodel says {written}; it keeps its real size"));
        }
    }
    let done = machines.iter().filter(|machine| machine.done).count();
    context.log(format!(
        "found {} machines, {done} of them done at {}",
        machines.len(),
        inventory.target
    ));
}
