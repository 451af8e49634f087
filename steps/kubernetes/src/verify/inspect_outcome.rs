//! `kube/inspect-outcome`.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError, TimeSpan, Version};

use super::record_baseline::{Baseline, KEY, cluster_uid, workloads};
use crate::Kube;
use crate::autoscaler::find::Search;
use crate::autoscaler::state;
use crate::autoscaler::state::paused_from;
use crate::nodes::marks::Mark;
use crate::nodes::state::boot_id;

const LOOK_EVERY: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(10)];
const MARKS: &str = "marks";

/// The checks after a run: `same_cluster`, `new_boots`, `marks` (nothing is left cordoned, tainted or paused) and `workloads` (what was ready is ready again).
///
/// Without a baseline it can only check the marks, and warn of workloads that are not ready.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `kube/record-baseline`. Without them, what that step keeps in the cluster for this operation.
    baseline: Option<Baseline>,
    /// The version that the cluster should run. What is kept for another does not count.
    version: Option<Version>,
    /// Nodes that may still be in their old boots.
    #[serde(default)]
    except: Vec<String>,
    /// How long the workloads may take. With 0s, one that is not ready is only a warning.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(10)
}

pub(super) struct InspectOutcome;

impl Step for InspectOutcome {
    const NAME: &'static str = "kube/inspect-outcome";
    const EFFECT: Effect = Effect::Waits;
    const CHECKS: &'static [&'static str] = &["marks", "new_boots", "same_cluster", "workloads"];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(
        &self,
        context: &Context,
        Inputs { baseline, version, except, timeout }: Inputs,
    ) -> Result<Findings, StepError> {
        let kube = Kube::of(context).await?;
        let baseline = match baseline {
            None => Baseline::kept(context, &kube, KEY, version.as_ref()).await?,
            given => given,
        };
        let (nodes, mut findings) = (kube.list::<Node>(None, &[]).await?, Vec::new());
        let fix = "run the pipeline that left it again, which takes that off";
        let marked = nodes.iter().filter(|node| Mark::ALL.iter().any(|mark| mark.is_on(node)));
        findings.extend(marked.map(|node| {
            Blocker.finding(
                MARKS,
                node.name_any(),
                "it has a cordon, a taint or a label of replank's",
                fix,
            )
        }));
        let autoscalers = Search::default().find(&kube).await?;
        findings.extend(autoscalers.iter().filter(|it| paused_from(it).is_some()).map(|it| {
            let problem = format!("it is paused (Deployment {})", state::name(it));
            Blocker.finding(MARKS, "the autoscaler", problem, fix).named([state::name(it)])
        }));

        let Some(baseline) = baseline else {
            context
                .log("no run has left a baseline, so nothing is compared with how it was before");
            let behind =
                workloads(&kube).await?.into_iter().filter(|(_, (ready, wanted))| ready < wanted);
            return Ok(findings
                .into_iter()
                .chain(behind.map(|it| not_ready(Warning, it)))
                .collect());
        };
        let uid = cluster_uid(&kube).await?;
        findings.extend((uid != baseline.cluster_uid).then(|| {
            let problem = format!(
                "its UID was {} and is {uid}, so this is not the data that the cluster had",
                baseline.cluster_uid
            );
            Blocker.finding(
                "same_cluster",
                "namespace kube-system",
                problem,
                "restore etcd from the snapshot of the first control-plane node's disk",
            )
        }));
        let old = nodes
            .iter()
            .filter(|node| !except.contains(&node.name_any()))
            .filter(|node| boot_id(node).is_some_and(|id| baseline.old_boots.contains(id)));
        findings.extend(old.map(|node| {
            Blocker.finding(
                "new_boots",
                node.name_any(),
                "it was to be replaced or rebooted, and is still in the same boot",
                "run the pipeline that was to do that again",
            )
        }));
        let severity = if timeout.0.is_zero() { Warning } else { Blocker };
        findings.extend(
            wait_for_workloads(context, &kube, &baseline, timeout)
                .await?
                .into_iter()
                .map(|it| not_ready(severity, it)),
        );
        Ok(Findings::from_iter(findings))
    }
}

fn not_ready(
    severity: replank_engine::Severity,
    (name, (ready, wanted)): (String, (i32, i32)),
) -> Finding {
    severity.finding(
        "workloads",
        name,
        format!("{ready} of its {wanted} pods are ready"),
        "find out why with `kubectl describe`",
    )
}

/// Gives those that were never seen ready. Once is enough, since a workload may scale at any time. One that was deleted is not missed.
async fn wait_for_workloads(
    context: &Context,
    kube: &Kube,
    baseline: &Baseline,
    limit: TimeSpan,
) -> Result<BTreeMap<String, (i32, i32)>, StepError> {
    let (deadline, mut awaited) = (context.clock().deadline(limit.0), baseline.workloads.clone());
    loop {
        let mut behind = workloads(kube).await?;
        behind.retain(|name, (ready, wanted)| ready < wanted && awaited.contains(name));
        awaited = behind.keys().cloned().collect();
        match awaited.first().filter(|_| !deadline.has_passed()) {
            Some(name) => context.waiting(format!("{name} to be ready again")),
            None => return Ok(behind),
        }
        context.clock().sleep((deadline.elapsed() / 4).clamp(LOOK_EVERY[0], LOOK_EVERY[1])).await;
    }
}
