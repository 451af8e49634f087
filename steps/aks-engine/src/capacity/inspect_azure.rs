//! `aks-engine/inspect-azure`.

use std::collections::BTreeSet;

use futures::future::join_all;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError};

use super::additions::{inspect_scale_sets, inspect_vms};
use super::demand::inspect_room;
use crate::Azure;
use crate::azure::{Arm, Lock};
use crate::inventory::Inventory;
use crate::names::{disk_owner, nic_owner};
use crate::plan::{Plan, Sample};
use crate::templates::extensions::nested_deployments;
use crate::templates::{Generated, Templates};
use crate::vm::validate_vm::inspect_vm;

const HISTORY: &str = "deployment_history";
const LOCKS: &str = "locks";
const PERMISSIONS: &str = "permissions";
/// Azure trims a group's history before it holds this many, unless a lock or a role forbids that. Hub may not.
const MOST_DEPLOYMENTS: usize = 800;

/// The checks of whether Azure can carry out a plan, for every pool in it.
///
/// They are `validation`, `shape`, `etcd_version`, `service_principal`, `images`, `vm_sizes`, `cores`, `vm_quota`,
/// `disk_quota`, `nic_quota`, `addresses`, `availability_sets`, `deployment_history`, `boot_scripts`, `tags`,
/// `extensions`, `key_vaults`, `locks` and `permissions`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The outputs of `aks-engine/discover`.
    cluster: Inventory,
    /// The outputs of `aks-engine/plan`.
    plan: Plan,
    /// Whether each control-plane node's etcd disk gets a snapshot.
    etcd_snapshot: bool,
}

pub(super) struct InspectAzure;

impl Step for InspectAzure {
    const NAME: &'static str = "aks-engine/inspect-azure";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] =
        &["etcd_version", "locks", "permissions", "service_principal", "shape", "validation"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &[
        "addresses",
        "availability_sets",
        "boot_scripts",
        "cores",
        "deployment_history",
        "disk_quota",
        "extensions",
        "images",
        "key_vaults",
        "nic_quota",
        "tags",
        "vm_quota",
        "vm_sizes",
    ];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        let Inputs { templates, cluster, plan, etcd_snapshot } = &inputs;
        if plan.nothing_to_do {
            return Ok(Findings::default());
        }
        let (generated, arm) = (templates.open(context)?, Azure::arm(context).await?);
        let snapshots = *etcd_snapshot && !plan.masters.is_empty();
        let (pools, room, history, sets, vms, locks, permissions) = futures::join!(
            join_all(
                plan.samples
                    .iter()
                    .map(|sample| inspect_pool(context, templates, &generated, sample))
            ),
            inspect_room(context, &arm, &generated, cluster, plan, snapshots),
            inspect_history(&arm, &generated, plan),
            inspect_scale_sets(&arm, &generated, cluster, plan),
            inspect_vms(&arm, &generated, plan),
            inspect_locks(&arm, plan),
            inspect_permissions(&arm, plan, snapshots),
        );
        Ok(pools
            .into_iter()
            .chain([room, sets, vms, locks])
            .flatten()
            .chain(history)
            .chain(permissions)
            .collect())
    }
}

async fn inspect_pool(
    context: &Context,
    templates: &Templates,
    generated: &Generated,
    sample: &Sample,
) -> Vec<Finding> {
    let object = format!("pool {}", sample.pool);
    match inspect_vm(context, templates, generated, &sample.name, sample.extra_vms).await {
        Ok(answers) => answers
            .into_iter()
            .filter_map(|it| {
                Some(it.unless_run.unless_refused(it.check, &object, it.result.err()?))
            })
            .collect(),
        Err(error) => vec![Blocker.unless_refused("validation", object, error)],
    }
}

/// With a full history, a control-plane node that has been deleted could be neither made nor restored.
async fn inspect_history(arm: &Arm, generated: &Generated, plan: &Plan) -> Option<Finding> {
    let object = format!("resource group {}", arm.resource_group());
    let used = match arm.count_deployments().await {
        Ok(used) => used,
        Err(error) => return Some(Warning.unless_refused(HISTORY, object, error.into())),
    };
    // A machine's deployment leaves the history while the next machine is under way.
    let agents = plan.pools.values().map(|pool| match pool.scale_set {
        Some(_) => 1,
        None => pool.nodes.len().min(2 * pool.window as usize),
    });
    // Those of its extensions stay.
    let extensions =
        plan.replacements().map(|it| nested_deployments(&generated.template, &it.pool).count());
    let needed = plan.masters.len().min(2) + agents.sum::<usize>() + extensions.sum::<usize>();
    let short = (used + needed).saturating_sub(MOST_DEPLOYMENTS);
    (short > 0).then(|| {
        let problem = format!(
            "its history takes {needed} more deployments, and {used} of {MOST_DEPLOYMENTS} are used: {short} short"
        );
        Blocker.finding(HISTORY, object, problem, "delete old ones, which deletes no resource")
    })
}

async fn inspect_locks(arm: &Arm, plan: &Plan) -> Vec<Finding> {
    let scopes = [arm.subscription_scope(), arm.group_scope()];
    let (mut findings, mut locks) = (Vec::new(), BTreeSet::new());
    for (scope, answer) in
        scopes.iter().zip(join_all(scopes.iter().map(|scope| arm.locks(scope))).await)
    {
        match answer {
            Ok(found) => locks.extend(found),
            Err(error) => {
                findings.push(Warning.unless_refused(LOCKS, scope.as_str(), error.into()))
            }
        }
    }
    let within = format!("{}/", arm.group_scope()).to_lowercase();
    let is_in_the_way = |lock: &&Lock| {
        let name = lock.scope.name().to_lowercase();
        // A lock against deleting an etcd disk or a data disk stops nothing that replank does.
        let is_kept = !name.contains("osdisk") && lock.level.eq_ignore_ascii_case("CanNotDelete");
        let disk = disk_owner(&name).filter(|_| !is_kept).map(str::to_owned);
        let owner = disk.or_else(|| nic_owner(&name)).unwrap_or(name);
        let is_planned = plan.replaced.contains(&owner)
            || plan.samples.iter().any(|it| it.name.eq_ignore_ascii_case(&owner));
        scopes.contains(&lock.scope)
            || is_planned && lock.scope.as_str().to_lowercase().starts_with(&within)
    };
    findings.extend(locks.iter().filter(is_in_the_way).map(|Lock { name, scope, level }| {
        let problem =
            format!("it is {level} on {}, so no old machine there could be deleted", scope.name());
        Blocker.finding(LOCKS, format!("lock {name}"), problem, "lift it for the upgrade")
    }));
    findings
}

async fn inspect_permissions(arm: &Arm, plan: &Plan, snapshots: bool) -> Option<Finding> {
    let (group, object) = (arm.group_scope(), "the credential");
    let permissions = match arm.permissions(&group).await {
        Ok(permissions) => permissions,
        Err(error) => return Some(Warning.unless_refused(PERMISSIONS, object, error.into())),
    };
    let vms = !plan.masters.is_empty()
        || plan.pools.values().any(|pool| pool.scale_set.is_none() && !pool.nodes.is_empty());
    let sets = plan.pools.values().any(|pool| pool.scale_set.is_some());
    let needed = [
        (true, "Microsoft.Resources/deployments", &["write"][..]),
        (vms, "Microsoft.Compute/virtualMachines", &["write", "delete"]),
        (vms, "Microsoft.Compute/disks", &["write", "delete"]),
        (vms, "Microsoft.Network/networkInterfaces", &["write", "delete"]),
        (snapshots, "Microsoft.Compute/snapshots", &["write", "delete"]),
        (sets, "Microsoft.Compute/virtualMachineScaleSets", &["write", "virtualMachines/delete"]),
    ];
    let needed = needed.into_iter().filter(|(applies, ..)| *applies);
    let actions =
        needed.flat_map(|(_, kind, verbs)| verbs.iter().map(move |verb| format!("{kind}/{verb}")));
    let lacking = Vec::from_iter(actions.filter(|action| !permissions.allow(action)));
    (!lacking.is_empty()).then(|| {
        let problem = format!("in {} it lacks {}", group.name(), lacking.join(", "));
        Blocker.finding(
            PERMISSIONS,
            object,
            problem,
            "give it the role Contributor on the resource group",
        )
    })
}
