//! `kube/drain`.

use std::time::Duration;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use replank_engine::{Check, Context, Effect, Step, StepError, TimeSpan, Waivers};

use super::losses::{Consent, Losses};
use super::notes::Left;
use super::order::Displacements;
use super::round::Rules;
use super::volumes::still_attached;
use super::{displaced, empty, notes, outgoing};
use crate::control_plane::controllers::wait_for_controllers;
use crate::forecast::forecast_note;
use crate::nodes::api::{no_such_node, update_node};
use crate::nodes::marks::Mark;
use crate::nodes::state::is_ready;
use crate::nodes::unmark::defer_uncordon;
use crate::workloads::cache::{Scope, WorkloadCache};
use crate::workloads::{Objects, eviction, is_replica, local_data, replica_watch};
use crate::{Cluster, Kube};

const VOLUMES_EVERY: Duration = Duration::from_secs(5);

/// Cordons a node and evicts its pods, so that their workloads go on serving.
///
/// It keeps to the disruption budgets, keeps half of the replicas that have none, and starts the successor of a
/// Deployment's only pod first. It waits for Jobs with no retry left and for pods marked not to be evicted, and
/// then for the volumes to detach. DaemonSet and static pods stay. If it fails it lifts its own cordon and names the
/// pod; it never deletes one. Its cordon is replank's own, which the next upgrade lifts: for one that stays, run `kube/cordon` too.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node.
    node: String,
    /// Succeed if there is no such node.
    #[serde(default)]
    missing_ok: bool,
    #[serde(flatten)]
    options: DrainOptions,
}

/// How a node is drained.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct DrainOptions {
    /// How long the controller manager and the scheduler may take to be at work. With 0s that is not looked at.
    pub controller_timeout: TimeSpan,
    /// How long the pods may take to leave. Without it, 20m, unless the kind of cluster allows longer.
    pub timeout: Option<TimeSpan>,
    /// How long their volumes may then take to detach.
    pub volume_timeout: TimeSpan,
    /// How long the pods that replace them may then take to be ready. With 0s that is not waited for.
    pub workload_timeout: TimeSpan,
    /// The node will return. Its pods are noted for a later `kube/wait-displaced`, and other drains may wait for it.
    pub note_displaced: bool,
    /// Whether pods with an `emptyDir` may be evicted. Without it, those whose `emptyDir` is scratch space may.
    pub delete_emptydir_data: Option<bool>,
    /// Evict pods that no controller would make again, as `kubectl drain --force` does.
    pub evict_unmanaged_pods: bool,
    /// The machine is going to be deleted, so evict nothing if a workload has data on its disk.
    pub deletes_machine: bool,
    /// Waivers, such as `local_data:shop/archive`. They also hold for the later steps of the run.
    pub skip_checks: Option<Waivers>,
    /// The machine has to go whatever the plan has named: it is being undone, or its pods keep coming back.
    #[serde(skip)]
    pub is_unavoidable: bool,
}

impl Default for DrainOptions {
    fn default() -> Self {
        Self {
            controller_timeout: TimeSpan::minutes(5),
            timeout: None,
            volume_timeout: TimeSpan::minutes(10),
            workload_timeout: TimeSpan::default(),
            note_displaced: false,
            delete_emptydir_data: None,
            evict_unmanaged_pods: false,
            deletes_machine: false,
            skip_checks: None,
            is_unavoidable: false,
        }
    }
}

pub(super) struct Drain;

impl Step for Drain {
    const NAME: &'static str = "kube/drain";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { node, missing_ok, options }: Inputs,
    ) -> Result<(), StepError> {
        crate::guards::finished::guard_drain(context, &node).await?;
        let existed = drain(context, &node, &options).await?;
        if existed || missing_ok { Ok(()) } else { Err(no_such_node(&node)) }
    }
}

/// Gives `false` if there is no such node.
pub async fn drain(
    context: &Context,
    node: &str,
    options: &DrainOptions,
) -> Result<bool, StepError> {
    let kube = Kube::of(context).await?;
    notes::waivers(context, options.skip_checks.as_ref())?;
    // Pending for as long as the drain could be cut short, by a signal, a crash or the step's `timeout`.
    let uncordon = defer_uncordon(context, node)?;
    let cordoned = update_node(&kube, node, |node| Mark::Cordoned.put(node)).await?;
    let result = match &cordoned {
        None => Ok(()),
        Some(cordoned) => {
            context.log(format!("cordoned {node}, and evicting its pods"));
            replica_watch::during(
                context,
                Box::pin(drain_cordoned(context, &kube, cordoned, options)),
            )
            .await
        }
    };
    let lift_cordon = async {
        let lifted = update_node(&kube, node, |node| Mark::Cordoned.remove(node)).await?;
        back_in_service(context, &kube, node, lifted.as_ref()).await
    };
    if result.is_ok() || lift_cordon.await.is_ok() {
        context.dismiss(uncordon);
    }
    result.map(|()| cordoned.is_some())
}

/// For whoever has lifted a node's cordon: it ends what a drain of it had under way.
pub(crate) async fn back_in_service(
    context: &Context,
    kube: &Kube,
    name: &str,
    node: Option<&Node>,
) -> Result<(), StepError> {
    Cluster::of(context)?.drains().returned(name);
    if node.is_some_and(outgoing::is_marked) {
        outgoing::give_back(kube, name).await
    } else {
        Ok(())
    }
}

async fn drain_cordoned(
    context: &Context,
    kube: &Kube,
    node: &Node,
    options: &DrainOptions,
) -> Result<(), StepError> {
    let (name, cluster) = (&node.name_any(), Cluster::of(context)?);
    let are_controllers_at_work =
        wait_for_controllers(context, kube, node, options.controller_timeout).await?;
    let rules = rules(context, options, !is_ready(node) || !are_controllers_at_work)?;
    let noted = displaced::noted(context, kube, name).await?;
    let is_noted = noted.is_some();
    // A failed attempt at a node is drained in the middle of the work on it, whose wait is still to come.
    let is_within_work = options.is_unavoidable && noted.as_ref().is_some_and(|it| it.returns);
    let returns = options.note_displaced || (is_within_work && cluster.drains().is_to_return(name));
    cluster.drains().had_room_for = forecast_note::had_room_for(context)?;

    let cache = WorkloadCache::look_patiently(context, Scope::EverythingNow).await?;
    look_at_volumes(context, node, &cache.objects, &rules)?;
    let _entered = cluster.drains().begin(
        name,
        returns,
        noted.map(|it| it.displaced).unwrap_or_default(),
        &cache.objects,
    );
    let taken = cluster.drains().displaced(name);
    if !is_noted {
        log_unready(context, &taken, &cache.objects);
    }
    drop(cache);

    let is_noted = !is_within_work && (is_noted || options.note_displaced || !taken.is_empty());
    if is_noted {
        displaced::write(context, kube, node, options.note_displaced, &taken).await?;
    }
    let staying = empty::empty(context, kube, node, &rules).await?;
    let look = || volumes_detached(context, kube, name, &staying);
    context.wait_until(options.volume_timeout.0, VOLUMES_EVERY, look).await?;
    if rules.awaits_replacements {
        let taken = cluster.drains().displaced(name);
        displaced::wait(context, kube, name, taken, options.workload_timeout).await?;
    }
    if is_noted && (rules.awaits_replacements || !options.note_displaced) {
        displaced::forget(kube, name).await?;
    }
    cluster.drains().emptied(name);
    Ok(())
}

/// For the pods that have come back to a drained node, just before its machine goes down.
pub(super) async fn evict_once_more(
    context: &Context,
    kube: &Kube,
    node: &Node,
    options: &DrainOptions,
) -> Result<(), StepError> {
    let (rules, name) = (rules(context, options, !is_ready(node))?, node.name_any());
    let cache = WorkloadCache::look_patiently(context, Scope::EverythingNow).await?;
    let _entered = Cluster::of(context)?.drains().begin_again(&name, &cache.objects);
    drop(cache);
    replica_watch::during(context, Box::pin(empty::empty(context, kube, node, &rules))).await?;
    Cluster::of(context)?.drains().emptied(&name);
    Ok(())
}

fn rules(
    context: &Context,
    options: &DrainOptions,
    is_beyond_protecting: bool,
) -> Result<Rules, StepError> {
    let timeout = options.timeout.map_or_else(|| default_timeout(context), Ok)?;
    Ok(Rules {
        consent: Consent {
            unmanaged_pods: options.evict_unmanaged_pods,
            emptydir_data: options.delete_emptydir_data,
            deletes_machine: options.deletes_machine,
        },
        waivers: notes::waivers(context, None)?,
        named: forecast_note::named(context)?.filter(|_| !options.is_unavoidable),
        awaits_replacements: !options.workload_timeout.0.is_zero(),
        is_beyond_protecting,
        timeout: SignedDuration::try_from(timeout.0).unwrap_or(SignedDuration::MAX),
    })
}

fn default_timeout(context: &Context) -> Result<TimeSpan, StepError> {
    let kinds = Cluster::of(context)?.settings.kinds.iter();
    let own = kinds.filter_map(|kind| kind.drain_timeout(context).transpose()).next();
    own.unwrap_or(Ok(TimeSpan::minutes(20)))
}

/// Whose each local volume is can be told only while its pod is there.
fn look_at_volumes(
    context: &Context,
    node: &Node,
    objects: &Objects,
    rules: &Rules,
) -> Result<(), StepError> {
    let (name, data, mut losses) =
        (node.name_any(), local_data::on_node(node, objects), Losses::default());
    let noted = Left::on(context, &name)?;
    losses.add_data(
        data.iter().map(|it| noted.as_first_seen(it)),
        rules.consent.deletes_machine,
        &rules.waivers,
    );
    losses.refusal(&format!("deleting {name}")).map_or(Ok(()), Err)?;
    let data = data.iter().map(|it| noted.as_first_seen(it)).collect();
    Left::add(context, &name, Left { data, ..Left::default() })
}

fn log_unready(context: &Context, taken: &Displacements, objects: &Objects) {
    let pods = taken.iter().filter(|(workload, it)| objects.pods.ready(workload) >= it.ready);
    for pod in pods.flat_map(|(workload, _)| objects.pods.of(workload)) {
        if is_replica(pod)
            && !eviction::is_ready(pod)
            && !eviction::is_finished(pod)
            && pod.metadata.deletion_timestamp.is_none()
        {
            context.log(format!(
                "pod {} was not ready before the drain, and is not waited for",
                eviction::name(pod)
            ));
        }
    }
}

/// A volume that goes down with its machine is only detached by force, minutes later.
async fn volumes_detached(
    context: &Context,
    kube: &Kube,
    name: &str,
    staying: &[Pod],
) -> Result<Check<()>, StepError> {
    let Some(node) = kube.without_retries().get::<Node>(None, name).await?.filter(is_ready) else {
        return Ok(Check::Done(()));
    };
    let cache = WorkloadCache::look(context, Scope::Everything).await?;
    Ok(match still_attached(&node, staying, &cache.objects) {
        0 => Check::Done(()),
        count => Check::Waiting(format!("{count} volume(s) to detach from {name}")),
    })
}
