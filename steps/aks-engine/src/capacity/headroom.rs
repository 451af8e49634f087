//! The cores that the quota leaves for surging, and what a plan asks of them.

use std::collections::BTreeMap;

use replank_engine::{Context, StepError};

use super::needs::{CORES, needs_of};
use super::quota::Claim;
use crate::Azure;
use crate::inventory::Inventory;
use crate::plan::Plan;
use crate::templates::Templates;
use crate::vm::deployable::region;

pub(crate) struct Headroom {
    /// With those of the successors that an earlier run has begun.
    pub cores: u64,
    /// Of a new VM, by pool.
    cores_each: BTreeMap<String, u64>,
}

impl Headroom {
    /// `None` where Azure does not say, which validation reports.
    pub async fn look(
        context: &Context,
        templates: &Templates,
        cluster: &Inventory,
    ) -> Result<Option<Self>, StepError> {
        let (generated, arm) = (templates.open(context)?, Azure::arm(context).await?);
        let Some(location) = region(context, &generated) else { return Ok(None) };
        let (sizes, usage) = match futures::try_join!(arm.vm_sizes(location), arm.quotas(location))
        {
            Ok((sizes, quotas)) if quotas.contains_key(CORES) => (sizes, quotas[CORES]),
            Err(error) if error.is_transient() => return Err(error.into()),
            _ => return Ok(None),
        };
        let mut room = Self { cores: usage.limit, cores_each: BTreeMap::new() };
        for (name, pool) in &cluster.pools {
            let size = needs_of(&generated.template, &generated.parameters, name).size;
            let Some(cores) = size.and_then(|size| sizes.get(&size.to_lowercase())) else {
                return Ok(None);
            };
            room.cores += cores
                * pool.machines.iter().filter(|it| it.successor_index.is_some()).count() as u64;
            room.cores_each.insert(name.clone(), *cores);
        }
        Ok(Some(Self { cores: room.cores.saturating_sub(usage.used), ..room }))
    }

    pub fn claims(&self, plan: &Plan) -> BTreeMap<String, Claim> {
        let claims = plan.pools.iter().filter_map(|(name, pool)| {
            let extra_vms =
                pool.nodes.iter().filter(|node| !node.in_place).take(pool.window as usize).count()
                    as u32;
            Some((name.clone(), Claim { extra_vms, cores_each: *self.cores_each.get(name)? }))
        });
        claims.filter(|(_, claim)| claim.extra_vms > 0).collect()
    }
}
