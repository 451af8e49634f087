//! `kube/inspect-workloads`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Node, ResourceQuota};
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, FindingGroup, Step, StepError, Waivers};

use super::forecast_note::{announce, note_room, short_of_room};
use super::{BeforeRun, CHECKS, Consent, Departure, Group, Stage, Way, foresee};
use crate::Kube;
use crate::drain::notes;
use crate::workloads::cache::{Scope, WorkloadCache};
use crate::workloads::{Store, holds, local_data, namespace_of, outage};

/// Foresees what the drains of some nodes do to the workloads: which will be down, what would be lost, what is waited for, and what would stop a drain.
///
/// Its checks are `budgets`, `do_not_evict`, `local_data`, `lost_pods`, `outages` and `webhooks`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The nodes that are going to be drained.
    nodes: BTreeSet<String>,
    /// The `drains` of a plan, whose run pauses the autoscaler. The run's drains then cause no avoidable outage that is not named here. Without it, the nodes are taken to go one at a time and to come back as they are, and a lack of room only warns.
    drains: Option<Vec<Stage>>,
    /// As for `kube/drain`.
    delete_emptydir_data: Option<bool>,
    /// As for `kube/drain`.
    #[serde(default)]
    evict_unmanaged_pods: bool,
    /// As for `kube/drain`, which evicts a pod whose `do_not_evict` is waived. It is `core/verdict` that waives findings.
    #[serde(default)]
    skip_checks: Waivers,
}

#[derive(Default, serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// For `core/verdict`.
    findings: Vec<Finding>,
    /// The outages and the waits in words, each after a line break, to follow a plan's `summary`.
    summary: String,
}

pub(super) struct InspectWorkloads;

impl Step for InspectWorkloads {
    const NAME: &'static str = "kube/inspect-workloads";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["do_not_evict"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] =
        &["budgets", "local_data", "lost_pods", "outages", "webhooks"];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        // A machine that an earlier run left half built is removed before any drain is given them.
        notes::waivers(context, inputs.skip_checks.iter().next().map(|_| &inputs.skip_checks))?;
        if inputs.nodes.is_empty() {
            return Ok(Outputs::default());
        }
        let kube = Kube::of(context).await?;
        let (nodes, quotas) =
            futures::join!(kube.list::<Node>(None, &[]), kube.list::<ResourceQuota>(None, &[]));
        let seen = async {
            Ok((
                nodes?,
                Box::pin(WorkloadCache::look_patiently(context, Scope::EverythingNow)).await?,
            ))
        };
        let (nodes, cache) = match seen.await {
            Ok(seen) => seen,
            Err(error) => return Ok(Outputs { findings: unchecked(error), ..Outputs::default() }),
        };
        let (mut by_namespace, mut unread) = (Store::default(), None);
        match quotas {
            Ok(quotas) => {
                for quota in quotas {
                    let (namespace, name) = (namespace_of(&quota).to_owned(), quota.name_any());
                    by_namespace.set(&namespace, &name, Some(quota));
                }
            }
            Err(error) => {
                let error = StepError::from(error)
                    .help("let the credential list resourcequotas in every namespace");
                unread = Some(Warning.unless_refused(outage::CHECK, "the quotas", error));
            }
        }

        let (mut findings, forecast) = foresee(&BeforeRun {
            objects: &cache.objects,
            nodes: &nodes,
            quotas: &by_namespace,
            stages: &inputs.stages(),
            is_planned: inputs.drains.is_some(),
            consent: Consent {
                unmanaged_pods: inputs.evict_unmanaged_pods,
                emptydir_data: inputs.delete_emptydir_data,
            },
            waivers: &inputs.skip_checks,
            now: context.clock().now(),
        });
        let short = short_of_room(&cache.objects);
        drop(cache);
        findings.extend(unread);
        if inputs.drains.is_some() {
            announce(context, &forecast)?;
            note_room(context, &kube, short).await?;
        }
        let told = findings
            .iter()
            .filter(|it| [outage::CHECK, holds::CHECK, local_data::CHECK].contains(&&*it.check));
        let lines = FindingGroup::lines(&FindingGroup::all(told), |group| group.to_string());
        Ok(Outputs { summary: lines.iter().map(|line| format!("\n{line}")).collect(), findings })
    }
}

impl Inputs {
    /// Those of `nodes` that `drains` leaves out go last.
    fn stages(&self) -> Vec<Stage> {
        let mut stages = self.drains.clone().unwrap_or_default();
        let planned = BTreeSet::from_iter(
            stages.iter().flatten().flat_map(|it| &it.nodes).map(|it| &it.name),
        );
        let rest = self.nodes.iter().filter(|name| !planned.contains(name));
        let rest = Group::one_at_a_time(rest.map(|name| Departure::new(name, Way::Restarted)));
        stages.push(vec![rest]);
        stages
    }
}

/// What cannot be read may be a node's only copy of some data.
fn unchecked(error: StepError) -> Vec<Finding> {
    let path = error.message.split_whitespace().find(|word| word.starts_with("/api"));
    let resource = path.and_then(|path| path.split(['?', ':']).next()?.rsplit('/').next());
    let error = match resource.filter(|_| error.message.contains("answered 403")) {
        Some(resource) => error
            .clone()
            .help(format!("let the credential list and watch {resource} in the whole cluster")),
        None => error,
    };
    let checks =
        CHECKS.map(|check| (Warning, check)).into_iter().chain([(Blocker, local_data::CHECK)]);
    checks
        .map(|(severity, check)| severity.unless_refused(check, "the workloads", error.clone()))
        .collect()
}
