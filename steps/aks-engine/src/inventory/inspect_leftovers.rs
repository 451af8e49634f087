//! `aks-engine/inspect-leftovers`.

use std::collections::BTreeMap;

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Findings, Step, StepError};

use super::Inventory;
use super::record::{REPLACES_ID, tag};
use crate::names::nic_owner;
use crate::{ApiModel, Azure};

const LEAKS: &str = "leaks";
const FINISH: &str = "run the upgrade again, which finishes that";

/// The checks after an upgrade that each pool has its size (`pool_sizes`), and that nothing is half done or left over (`leaks`).
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/discover`, from afterwards.
    cluster: Inventory,
    /// Its `sizes` from before. Without them, a pool is only compared with the apimodel.
    sizes: Option<BTreeMap<String, usize>>,
    /// Machines that were out of scope.
    #[serde(default)]
    except: Vec<String>,
}

pub(super) struct InspectLeftovers;

impl Step for InspectLeftovers {
    const NAME: &'static str = "aks-engine/inspect-leftovers";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["leaks", "pool_sizes"];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(
        &self,
        context: &Context,
        Inputs { cluster, sizes, except }: Inputs,
    ) -> Result<Findings, StepError> {
        let mut findings = Vec::new();
        for profile in ApiModel::of(context)?.pools {
            let now = cluster.sizes.get(&profile.name).copied().unwrap_or_default();
            let (severity, expected) =
                match sizes.as_ref().and_then(|sizes| sizes.get(&profile.name)) {
                    Some(before) if now < *before => (Blocker, format!("had {before}")),
                    // Someone may have scaled it out meanwhile.
                    Some(before) if now > *before => (Warning, format!("had {before}")),
                    None if now != profile.count as usize => {
                        (Warning, format!("the apimodel says {}", profile.count))
                    }
                    _ => continue,
                };
            let problem = format!("it has {now} machines, and {expected}");
            findings.push(severity.finding(
                "pool_sizes",
                format!("pool {}", profile.name),
                problem,
                "unless that is meant, set it right with aks-engine's `scale`",
            ));
        }
        let (out_of_scope, machines): (Vec<_>, Vec<_>) =
            cluster.machines().into_iter().partition(|it| except.contains(&it.name));
        let half_done = machines.iter().filter(|it| it.under_way || it.successor_index.is_some());
        findings.extend(
            half_done.map(|it| Blocker.finding(LEAKS, &it.name, "it is half replaced", FINISH)),
        );
        findings.extend(cluster.leftovers.iter().map(|it| {
            Blocker.finding(LEAKS, &it.name, "its old OS disk or its Node is left", FINISH)
        }));

        let is_stray = |owner: &String| {
            let mut prefixes = cluster.pools.values().flat_map(|pool| &pool.prefixes);
            !cluster.names.contains(owner) && prefixes.any(|prefix| owner.starts_with(prefix))
        };
        for nic in Azure::arm(context).await?.list_nics().await? {
            let is_spare =
                |old: &str| machines.iter().chain(&out_of_scope).all(|it| it.vm_id != old);
            if nic.vm.is_none()
                && tag(&nic.tags, REPLACES_ID).is_some_and(is_spare)
                && nic_owner(&nic.name).as_ref().is_some_and(is_stray)
            {
                findings.push(Blocker.finding(
                    LEAKS,
                    nic.name,
                    "replank made this NIC, and it has no VM",
                    "delete it",
                ));
            }
        }
        Ok(Findings::from_iter(findings))
    }
}
