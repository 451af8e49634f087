//! `kube/inspect-workloads`.

use std::collections::BTreeSet;

use http::StatusCode;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Namespace, Pod, Service};
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError};
use serde_json::Value;

use crate::Connection;
use crate::clients::{Kube, KubeError};
use crate::decide::eviction::{self, Consent, Verdict};
use crate::decide::{budgets, webhooks};

const LOST_PODS: &str = "lost_pods";
const PODS_NAMED: usize = 5;

/// The checks of what would stop the drains of some nodes, or be lost in them: `budgets`, `lost_pods` and `webhooks`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The nodes that are going to be drained.
    nodes: BTreeSet<String>,
    /// As for `kube/drain`.
    #[serde(default)]
    delete_emptydir_data: bool,
    /// As for `kube/drain`.
    #[serde(default)]
    evict_unmanaged_pods: bool,
}

pub(super) struct InspectWorkloads;

impl Step for InspectWorkloads {
    const NAME: &'static str = "kube/inspect-workloads";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        if inputs.nodes.is_empty() {
            return Ok(Findings::default());
        }
        let kube = Connection::kube(context).await?;
        let checks = [budgets::CHECK, LOST_PODS, webhooks::CHECK];
        let unchecked = |check, error| Warning.unless_refused(check, "the workloads", error);
        let (pods, daemon_sets) = match futures::try_join!(
            kube.list::<Pod>(None, &[]),
            kube.list::<DaemonSet>(None, &[])
        ) {
            Ok(listed) => listed,
            Err(error) => {
                let error = StepError::from(error);
                return Ok(checks
                    .map(|check| unchecked(check, error.clone()))
                    .into_iter()
                    .collect());
            }
        };
        let daemon_sets =
            BTreeSet::from_iter(daemon_sets.iter().map(|it| (it.namespace(), it.name_any())));
        let verdict = |pod: &Pod, consent| {
            let is_gone = |name: &str| !daemon_sets.contains(&(pod.namespace(), name.to_owned()));
            eviction::judge(pod, eviction::daemon_set(pod).is_some_and(is_gone), consent)
        };
        let leaving = Vec::from_iter(pods.iter().filter(|pod| {
            let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref());
            node.is_some_and(|node| inputs.nodes.contains(node))
                && pod.metadata.deletion_timestamp.is_none()
                && verdict(pod, Consent::default()) != Verdict::Stays
        }));
        let (budgets, webhooks) = futures::join!(
            inspect_budgets(&kube, &leaving),
            inspect_webhooks(&kube, &pods, &leaving)
        );
        let answers =
            checks.into_iter().zip([budgets, Ok(lost_pods(&inputs, &leaving, verdict)), webhooks]);
        Ok(answers
            .flat_map(|(check, answer)| {
                answer.unwrap_or_else(|error| vec![unchecked(check, error.into())])
            })
            .collect())
    }
}

/// A cluster-wide list under `v1`, or on an older server under `v1beta1`. It says whether it was the former.
async fn list_versioned(
    kube: &Kube,
    group: &str,
    plural: &str,
) -> Result<(Vec<Value>, bool), KubeError> {
    match kube.list_at(&format!("/apis/{group}/v1/{plural}"), &[]).await {
        Err(too_old) if too_old.is(StatusCode::NOT_FOUND) => {
            Ok((kube.list_at(&format!("/apis/{group}/v1beta1/{plural}"), &[]).await?, false))
        }
        listed => Ok((listed?, true)),
    }
}

async fn inspect_budgets(kube: &Kube, leaving: &[&Pod]) -> Result<Vec<Finding>, KubeError> {
    let (all, is_v1) = list_versioned(kube, "policy", "poddisruptionbudgets").await?;
    Ok(budgets::inspect_budgets(&all, is_v1, leaving))
}

fn lost_pods(
    inputs: &Inputs,
    leaving: &[&Pod],
    verdict: impl Fn(&Pod, Consent) -> Verdict,
) -> Vec<Finding> {
    let losses = [
        (
            Verdict::Unmanaged,
            "no controller would make them again",
            "evict_unmanaged_pods",
            inputs.evict_unmanaged_pods,
        ),
        (
            Verdict::LocalData,
            "the data in their emptyDir would be lost",
            "delete_emptydir_data",
            inputs.delete_emptydir_data,
        ),
    ];
    let finding = |(loss, problem, input, is_accepted)| {
        let all_but_this = Consent {
            unmanaged_pods: loss != Verdict::Unmanaged,
            emptydir_data: loss != Verdict::LocalData,
        };
        let mut names = Vec::from_iter(
            leaving
                .iter()
                .filter(|pod| verdict(pod, all_but_this) == loss)
                .map(|pod| eviction::name(pod)),
        );
        let more = names.len().saturating_sub(PODS_NAMED);
        names.truncate(PODS_NAMED);
        names.extend((more > 0).then(|| format!("{more} more")));
        let (severity, remedy) = match is_accepted {
            true => (
                Warning,
                format!("if that matters, move them first, or turn the input `{input}` off"),
            ),
            false => (
                Blocker,
                format!("move or delete them, or accept the loss with the input `{input}`"),
            ),
        };
        (!names.is_empty()).then(|| {
            severity.finding(LOST_PODS, format!("pods {}", names.join(", ")), problem, remedy)
        })
    };
    losses.into_iter().filter_map(finding).collect()
}

async fn inspect_webhooks(
    kube: &Kube,
    pods: &[Pod],
    leaving: &[&Pod],
) -> Result<Vec<Finding>, KubeError> {
    let mut findings = Vec::new();
    for plural in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
        let (configurations, _) =
            list_versioned(kube, "admissionregistration.k8s.io", plural).await?;
        let all = Vec::from_iter(
            configurations.iter().filter_map(|it| it["webhooks"].as_array()).flatten(),
        );
        for webhook in all {
            let Some((namespace, name)) = webhooks::vital_service(webhook) else { continue };
            let selector =
                kube.get::<Service>(Some(namespace), name).await?.and_then(|it| it.spec?.selector);
            let Some(selector) = selector else { continue };
            let serving = Vec::from_iter(pods.iter().filter(|pod| {
                pod.metadata.namespace.as_deref() == Some(namespace)
                    && eviction::is_ready(pod)
                    && selector.iter().all(|(key, value)| pod.labels().get(key) == Some(value))
            }));
            if let [only] = serving[..]
                && leaving.iter().any(|pod| pod.metadata.uid == only.metadata.uid)
            {
                let namespace = kube.get::<Namespace>(None, namespace).await?.unwrap_or_default();
                findings.push(webhooks::judge(webhook, only, namespace.labels()));
            }
        }
    }
    Ok(findings)
}
