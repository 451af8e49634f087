//! `kubeadm/plan-renewal`.

use futures::{StreamExt, stream};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Step, StepError, TimeSpan, suggest};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::state::{is_control_plane, is_ready, is_windows};
use replank_kubernetes::plan::order::{PlannedNode, names};

use super::findings::{self, CHECK, NOTICE};
use super::kubelet::{AT_ONCE, Kubelet, Need, briefly};
use super::member::Member;
use super::signing::USUAL_VALIDITY;
use super::survey::{Scope, Survey};
use crate::control_plane::progress::cluster_config;

const EXTERNAL_CA: &str = "external_ca";
const VALIDITY: &str = "certificate_validity";

/// Says which control-plane nodes and which kubelets need new certificates.
///
/// Its checks are `ssh`, `external_ca` (a CA's key is not on the node), `certificate_validity` (the new certificates would be
/// short) and `certificates` (something that it cannot renew ends before them).
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Nodes to leave as they are.
    #[serde(default)]
    except: Vec<String>,
    /// How long the new certificates last. Without it, the cluster's `certificateValidityPeriod`, or else a year.
    validity: Option<TimeSpan>,
}

#[derive(Default, serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The control-plane nodes whose turn will come, in order.
    masters: Vec<PlannedNode>,
    /// Those of them that an earlier run or a rescue has begun.
    under_way: Vec<String>,
    /// The nodes whose kubelet's certificate has expired.
    expired_kubelets: Vec<String>,
    /// Those whose kubelet works, and is not going to renew its certificate.
    due_kubelets: Vec<String>,
    /// A control-plane node that can sign for them.
    signer: Option<String>,
    /// The nodes that must be Ready afterwards.
    nodes: Vec<String>,
    /// For `core/verdict`.
    findings: Vec<Finding>,
}

pub(super) struct PlanRenewal;

impl Step for PlanRenewal {
    const NAME: &'static str = "kubeadm/plan-renewal";
    const EFFECT: Effect = Effect::Reads;
    const IN_GATES: bool = false;
    const CHECKS: &'static [&'static str] = &[VALIDITY, EXTERNAL_CA, "ssh"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &[CHECK];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let scope = Scope { hosts: Vec::new(), except: inputs.except, validity: inputs.validity };
        let (kube, survey) = (Kube::of(context).await?, Survey::by_api(context, &scope).await?);
        let mut nodes = kube.list::<Node>(None, &[]).await?;
        let known = Vec::from_iter(nodes.iter().map(Node::name_any));
        if let Some(name) = scope.except.iter().find(|name| !known.contains(name)) {
            return Err(StepError::refused(format!("there is no node `{name}`"))
                .help(suggest(name, &known)));
        }
        let is_unreachable = |name: String| survey.unreachable.iter().any(|(it, _)| *it == name);
        nodes.retain(|it| {
            !(is_windows(it)
                || scope.except.contains(&it.name_any())
                || is_unreachable(it.name_any()))
        });

        let mut plan = Outputs::default();
        let unreachable = survey.unreachable.iter().cloned();
        plan.findings
            .extend(unreachable.map(|(name, error)| Blocker.unless_refused("ssh", name, error)));
        plan.signer = survey.members.iter().find(|it| it.can_sign()).map(|it| it.name().to_owned());
        let configured = cluster_config(&kube).await?.certificate_validity();
        plan.add_control_plane(&survey.members, &nodes, scope.validity, configured);
        plan.add_kubelets(context, &nodes).await;
        context.note_half_done(plan.under_way.clone());
        plan.describe().iter().for_each(|line| context.log(line));
        Ok(plan)
    }
}

impl Outputs {
    fn add_control_plane(
        &mut self,
        members: &[Member],
        nodes: &[Node],
        asked: Option<TimeSpan>,
        configured: Option<TimeSpan>,
    ) {
        let period = asked.or(configured).unwrap_or(USUAL_VALIDITY);
        let lasts = SignedDuration::try_from(period.0).unwrap_or(SignedDuration::MAX);
        for member in members {
            let (name, all, renewal) = (member.name(), &member.certificates, member.renewal(asked));
            let foreign =
                all.leaves.iter().filter(|it| it.authority.is_some() && !member.can_renew(it));
            let foreign = Vec::from_iter(foreign.map(|it| it.name)).join(", ");
            self.findings.extend((!foreign.is_empty()).then(|| {
                let problem = format!("their CA's key is not there, so kubeadm cannot renew {foreign}");
                let fix = "put new ones from your CA on the node, and waive this check to have the pods restarted";
                Blocker.finding(EXTERNAL_CA, name, problem, fix)
            }));
            self.findings.extend(findings::of_external_etcd(name, all, member.now));
            self.findings.extend(findings::of_authorities(
                name,
                all,
                member.now,
                lasts.max(NOTICE),
            ));
            if renewal.is_none_or(|it| !it.is_done()) {
                let node = nodes.iter().find(|it| it.name_any() == name);
                self.masters.extend(node.map(PlannedNode::of));
                self.under_way.extend(renewal.map(|_| name.to_owned()));
            }
        }
        self.masters.sort_by_key(|it| !self.under_way.contains(&it.name));
        if asked.is_none() && period.0 < USUAL_VALIDITY.0 {
            let problem = format!(
                "its `certificateValidityPeriod` makes kubeadm sign for only {period}, in each renewal and upgrade"
            );
            let fix = "for longer, give --validity 8760h, or change it in the ConfigMap kube-system/kubeadm-config";
            self.findings.push(Warning.finding(VALIDITY, "the cluster", problem, fix));
        }
    }

    async fn add_kubelets(&mut self, context: &Context, nodes: &[Node]) {
        let looks = Vec::from_iter(nodes.iter().map(|node| async move {
            let kubelet = Kubelet::read(&briefly(context, node)?).await?;
            Ok::<_, StepError>(kubelet.and_then(|it| it.need(context.clock().now())))
        }));
        let needs: Vec<_> = stream::iter(looks).buffered(AT_ONCE).collect().await;
        for (node, need) in nodes.iter().zip(needs) {
            let name = node.name_any();
            let (problem, fix) = match need {
                Err(error) => (
                    format!("its kubelet's certificate cannot be read: {error}"),
                    "run this again once it can",
                ),
                Ok(Some(_)) if self.signer.is_none() => (
                    "its kubelet needs a new certificate, which no node can sign".to_owned(),
                    "have your CA sign one",
                ),
                Ok(need) => {
                    match need {
                        Some(Need::Rescue) => self.expired_kubelets.push(name.clone()),
                        Some(Need::Renewal) => self.due_kubelets.push(name.clone()),
                        None => {}
                    }
                    self.nodes.extend(
                        (need.is_some() || is_ready(node) || is_control_plane(node))
                            .then_some(name),
                    );
                    continue;
                }
            };
            self.findings.push(Warning.finding(CHECK, name, problem, fix));
        }
    }

    fn describe(&self) -> Vec<String> {
        let parts = [
            (
                "Give new certificates to the kubelets whose own have expired",
                self.expired_kubelets.join(", "),
            ),
            ("Renew the control-plane nodes one at a time, with no drain", names(&self.masters)),
            (
                "Give new certificates to the kubelets that do not renew their own",
                self.due_kubelets.join(", "),
            ),
        ];
        let parts = parts.into_iter().filter(|(_, names)| !names.is_empty());
        parts.map(|(what, names)| format!("{what}: {names}")).collect()
    }
}
