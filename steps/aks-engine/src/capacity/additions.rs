//! The checks of what an operator has added to machines, and their successors could not get.

use std::collections::BTreeMap;

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Finding, StepError};

use crate::azure::{Arm, Vm};
use crate::inventory::Inventory;
use crate::plan::Plan;
use crate::templates::Generated;
use crate::templates::extensions::added_extensions;
use crate::templates::set_slice::{lost_extensions, lost_scripts};
use crate::vm::own_tags::carried::objection_to_tags;

const BOOT_SCRIPTS: &str = "boot_scripts";
const EXTENSIONS: &str = "extensions";
const KEY_VAULTS: &str = "key_vaults";
const TAGS: &str = "tags";

pub(crate) async fn inspect_vms(arm: &Arm, generated: &Generated, plan: &Plan) -> Vec<Finding> {
    let vms = match arm.list_vms().await {
        Ok(vms) => vms,
        Err(error) => return unchecked(&[TAGS, EXTENSIONS, KEY_VAULTS], "the VMs", error.into()),
    };
    let old: Vec<(&str, &Vm)> = (plan.replacements())
        .filter_map(|it| Some((it.pool.as_str(), vms.iter().find(|vm| vm.vm_id == it.vm_id)?)))
        .collect();
    let tags = old.iter().filter_map(|(pool, vm)| {
        let problem = objection_to_tags(&generated.template, pool, &vm.tags)?;
        Some(Blocker.finding(TAGS, &vm.name, problem, "remove some of its tags"))
    });
    let mut findings = Vec::from_iter(tags);
    findings.extend(inspect_extensions(generated, &old));
    findings.extend(inspect_key_vaults(arm, &old).await);
    findings
}

/// Azure never shows an extension's protected settings, so it cannot be copied.
fn inspect_extensions(generated: &Generated, old: &[(&str, &Vm)]) -> Vec<Finding> {
    let mut holders = BTreeMap::<(&str, &str), Vec<&str>>::new();
    for (pool, vm) in old {
        for extension in added_extensions(&generated.template, pool, vm) {
            holders.entry((pool, extension)).or_default().push(&vm.name);
        }
    }
    let finding = |((pool, extension), vms): ((&str, &str), Vec<&str>)| {
        Blocker.finding(
            EXTENSIONS,
            format!("pool {pool}"),
            format!("new VMs would lack the extension {extension} of {}", vms.join(", ")),
            "remove it; or waive this, where a policy, one of the pool's `extensions` or you will install it again",
        )
    };
    holders.into_iter().map(finding).collect()
}

/// An access policy names a principal, and that of a system-assigned identity dies with its VM.
async fn inspect_key_vaults(arm: &Arm, old: &[(&str, &Vm)]) -> Vec<Finding> {
    if old.iter().all(|(_, vm)| vm.principal.is_none()) {
        return Vec::new();
    }
    let (vaults, mut findings) = match arm.key_vaults(&arm.subscription_scope()).await {
        Ok(vaults) => (vaults, Vec::new()),
        // The caller may still be allowed to read those of the resource group.
        Err(error) => (
            arm.key_vaults(&arm.group_scope()).await.unwrap_or_default(),
            vec![Warning.unless_refused(KEY_VAULTS, "the subscription's key vaults", error.into())],
        ),
    };
    for vault in vaults {
        let is_named = |principal: &String| {
            vault.principals.iter().any(|it| it.eq_ignore_ascii_case(principal))
        };
        let named = old.iter().filter(|(_, vm)| vm.principal.as_ref().is_some_and(is_named));
        let names = Vec::from_iter(named.map(|(_, vm)| vm.name.as_str())).join(", ");
        findings.extend((!names.is_empty()).then(|| {
            Blocker.finding(
                KEY_VAULTS,
                format!("key vault {}", vault.name),
                format!("its access policies name the identity of {names}, and a new VM has another"),
                "switch the vault to role assignments, which are carried over; or waive this, and add each new identity's policy yourself",
            )
        }));
    }
    findings
}

pub(crate) async fn inspect_scale_sets(
    arm: &Arm,
    generated: &Generated,
    cluster: &Inventory,
    plan: &Plan,
) -> Vec<Finding> {
    let set_name = |pool| Some(&cluster.pools.get(pool)?.scale_set.as_ref()?.name);
    let pools = Vec::from_iter(plan.pools.keys().filter_map(|pool| Some((pool, set_name(pool)?))));
    if pools.is_empty() {
        return Vec::new();
    }
    let sets = match arm.list_scale_sets().await {
        Ok(sets) => sets,
        Err(error) => {
            return unchecked(&[BOOT_SCRIPTS, EXTENSIONS], "the scale sets", error.into());
        }
    };
    let mut findings = Vec::new();
    for (pool, name) in pools {
        let Some(set) = sets.iter().find(|set| set.name == *name) else { continue };
        let object = format!("pool {pool}");
        let scripts = lost_scripts(&generated.template, pool, set).join(", ");
        findings.extend((!scripts.is_empty()).then(|| {
            let problem = format!("new instances would not run the script extension {scripts}");
            let fix = "move what it does into the pool's `preProvisionExtension`, and generate the templates again";
            Blocker.finding(BOOT_SCRIPTS, &object, problem, fix)
        }));
        let others = lost_extensions(&generated.template, pool, set).into_iter();
        findings.extend(others.filter(|kind| !kind.contains("customscript")).map(|kind| {
            let problem = format!("new instances would lack the extension {kind}");
            let fix = "remove it; or waive this, where a policy or you will install it again";
            Blocker.finding(EXTENSIONS, &object, problem, fix)
        }));
    }
    findings
}

fn unchecked(checks: &[&str], object: &str, error: StepError) -> Vec<Finding> {
    checks.iter().map(|check| Warning.unless_refused(check, object, error.clone())).collect()
}
