//! Asks an external etcd from a control-plane node, with the addresses and certificates that its API server uses.

use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::{self, Blocker, Warning};
use replank_engine::{Context, ErrorKind, Finding, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::control_plane::etcd::{Access, says_healthy};
use replank_kubernetes::nodes::state::{is_control_plane, is_ready};

use super::external_members::{ExternalMember, Health, objection_to_losing};
use crate::control_plane::config::ExternalEtcd;

pub(crate) const CHECK: &str = "external_etcd";

fn access(etcd: &ExternalEtcd, url: &str) -> Access {
    let url = url.trim_end_matches('/');
    let scheme = if url.contains("://") { "" } else { "https://" };
    Access {
        url: format!("{scheme}{url}"),
        authority: etcd.ca_file.clone(),
        certificate: etcd.cert_file.clone(),
        key: etcd.key_file.clone(),
    }
}

/// The members. A refusal means that its address or its certificates cannot be read, so that waiting is of no use.
async fn members(
    context: &Context,
    etcd: &ExternalEtcd,
    nodes: &[Node],
) -> Result<Vec<ExternalMember>, StepError> {
    let mut control_plane = Vec::from_iter(nodes.iter().filter(|node| is_control_plane(node)));
    control_plane.sort_by_key(|node| !is_ready(node));
    let mut error = StepError::refused("kubeadm-config names no endpoint");
    for node in control_plane {
        for endpoint in &etcd.endpoints {
            match access(etcd, endpoint).member_list(context, node).await {
                Ok(list) => {
                    let all = ExternalMember::all(&list).into_iter();
                    return Ok(join_all(all.map(|it| with_health(context, etcd, node, it))).await);
                }
                Err(next) if error.kind == ErrorKind::Refused => error = next,
                Err(_) => {}
            }
        }
    }
    Err(error)
}

async fn with_health(
    context: &Context,
    etcd: &ExternalEtcd,
    node: &Node,
    member: ExternalMember,
) -> ExternalMember {
    let endpoint = member.urls.iter().find(|url| etcd.endpoints.contains(url));
    let Some(url) = endpoint.or(member.urls.first()) else { return member };
    let health = match access(etcd, url).health(context, node).await {
        Ok(body) if says_healthy(&body) => Health::Healthy,
        Err(_) if endpoint.is_none() => Health::OutOfReach,
        _ => Health::Unhealthy,
    };
    ExternalMember { health, ..member }
}

/// Why the control-plane node `name` cannot go now. Of an etcd that cannot be asked at all, preflight has told the operator.
pub(super) async fn objection_to_sparing(
    kube: &Kube,
    etcd: &ExternalEtcd,
    name: &str,
) -> Option<String> {
    let look = async {
        let nodes = kube.list::<Node>(None, &[]).await?;
        let members = match members(kube.context(), etcd, &nodes).await {
            Err(error) if error.kind == ErrorKind::Refused => return Ok(None),
            answer => answer?,
        };
        let node = nodes.iter().find(|node| node.name_any() == name);
        Ok::<_, StepError>(node.and_then(|node| objection_to_losing(&members, node)))
    };
    look.await.unwrap_or_else(|error| Some(format!("the external etcd does not answer ({error})")))
}

/// The checks `external_etcd` and `etcd_health`. `rebooted` are the workers that go down, which no guard holds back.
pub(crate) async fn findings(
    kube: &Kube,
    etcd: &ExternalEtcd,
    rebooted: &[String],
    if_unknown: Severity,
) -> Result<Vec<Finding>, StepError> {
    let nodes = kube.list::<Node>(None, &[]).await?;
    let members = match members(kube.context(), etcd, &nodes).await {
        Ok(members) => members,
        Err(error) => {
            let problem = format!(
                "replank cannot ask it ({error}), and if its members run on these nodes, taking one down could cost its quorum"
            );
            let fix = "check `etcd.external` in the ConfigMap kube-system/kubeadm-config, or check the members in a `before_node` hook and waive this";
            return Ok(vec![if_unknown.finding(CHECK, "etcd", problem, fix)]);
        }
    };
    let mut findings = Vec::new();
    for member in members {
        let object = format!("etcd member {}", member.name);
        let finding = |severity: Severity, problem, fix| {
            Some(severity.finding("etcd_health", &object, problem, fix))
        };
        findings.extend(match member.health {
            Health::Healthy => None,
            Health::Unhealthy => {
                finding(Blocker, "it is not healthy", "repair it, or remove it from etcd")
            }
            Health::OutOfReach => {
                finding(Warning, "the control plane cannot reach it directly", "check it yourself")
            }
        });
        let hosts = nodes.iter().filter(|node| member.runs_on(node)).map(Node::name_any);
        findings.extend(hosts.filter(|name| rebooted.contains(name)).map(|name| {
            let problem = format!("this worker runs the {object}, and only control-plane nodes wait for etcd's quorum");
            let fix = "leave it out with the input `except`, or check the members in a `before_node` hook and waive this";
            Blocker.finding(CHECK, name, problem, fix)
        }));
    }
    Ok(findings)
}
