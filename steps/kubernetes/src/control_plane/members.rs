//! Asks each control-plane node directly. A Ready Node, or one answer through the load balancer, proves no margin.

use futures::future::join_all;
use http::{Method, StatusCode};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use replank_engine::{ErrorKind, StepError, Version};
use serde_json::Value;

use super::layout::{ApiServers, ControlPlane, control_plane};
use super::quorum::Member;
use crate::nodes::marks::Mark;
use crate::nodes::state::{is_control_plane, is_ready};
use crate::workloads::eviction;
use crate::{Kube, KubeError, SYSTEM, versions};

/// The name of a reading.
pub(crate) const HEALTHY_MEMBERS: &str = "healthy_etcd_members";
const API_SERVER: &str = "kube-apiserver";
/// The other static pods of a control-plane node, and what a message calls them.
const CONTROLLERS: [(&str, &str); 2] =
    [("kube-controller-manager", "controller manager"), ("kube-scheduler", "scheduler")];

/// Where a control-plane node's servers listen.
#[derive(Debug, Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Ports {
    /// The port of etcd's plain-HTTP health and metrics on a control-plane node's own address.
    pub(super) etcd_port: u16,
    /// The API server's port on that address: by default the one that its kind of cluster has, or else 443.
    api_port: Option<u16>,
}

impl Default for Ports {
    fn default() -> Self {
        Self { etcd_port: 2480, api_port: None }
    }
}

/// Every member of the control plane, dead ones too.
pub async fn member_names(kube: &Kube) -> Result<Vec<String>, StepError> {
    let nodes = kube.list::<Node>(None, &[]).await?;
    let api_servers = api_server_pods(kube).await?;
    let names = control_plane(kube, &api_servers).await?.members(kube, &nodes).await?;
    names.ok_or_else(|| {
        // The pod of a lone API server is missing for a moment as it restarts.
        let is_restarting = api_servers.is_empty() && nodes.iter().any(is_control_plane);
        StepError::refused("the control-plane nodes are not known")
            .help("list them in `masters`, or pass the connection flags of this kind of cluster")
            .with_kind(if is_restarting { ErrorKind::Transient } else { ErrorKind::Refused })
    })
}

/// The pod of each API server, by node.
pub async fn api_server_pods(kube: &Kube) -> Result<ApiServers, KubeError> {
    let pods = kube.list::<Pod>(SYSTEM, &[("labelSelector", "component=kube-apiserver")]).await?;
    Ok(by_node(pods))
}

fn by_node(pods: impl IntoIterator<Item = Pod>) -> ApiServers {
    pods.into_iter().filter_map(|pod| Some((pod.spec.as_ref()?.node_name.clone()?, pod))).collect()
}

/// `/version` would only tell of whichever server the load balancer picked.
pub(crate) fn image_version(pod: &Pod) -> Option<Version> {
    let containers = &pod.spec.as_ref()?.containers;
    let container = containers
        .iter()
        .find(|container| container.name == "kube-apiserver")
        .or(containers.first())?;
    versions::image_version(container.image.as_ref()?)
}

/// It fails only if the API does not answer at all. A control-plane node that cannot be asked has a problem.
pub async fn look_at_members(
    kube: &Kube,
    names: &[String],
    ports: Ports,
) -> Result<Vec<Member>, KubeError> {
    Ok(look_with_layout(kube, names, ports).await?.0)
}

pub(super) async fn look_with_layout(
    kube: &Kube,
    names: &[String],
    ports: Ports,
) -> Result<(Vec<Member>, Box<dyn ControlPlane>), KubeError> {
    let selector = format!("component in ({API_SERVER},{})", CONTROLLERS.map(|it| it.0).join(","));
    let pods = kube.list::<Pod>(SYSTEM, &[("labelSelector", &selector)]).await?;
    let of = |component: &str| {
        let is_its = |pod: &&Pod| pod.labels().get("component").is_some_and(|it| it == component);
        by_node(pods.iter().filter(is_its).cloned())
    };
    let (api_servers, controllers) = (of(API_SERVER), CONTROLLERS.map(|it| (it.1, of(it.0))));
    let layout = control_plane(kube, &api_servers).await?;
    let look = async |name: &String| {
        let problems = controllers.iter().filter_map(|(what, pods)| match pods.get(name) {
            Some(pod) if eviction::is_ready(pod) => None,
            Some(_) => Some(format!("its {what}'s pod is not ready")),
            None => Some(format!("its {what} has no pod")),
        });
        look_at(kube, name, api_servers.get(name), problems.collect(), &*layout, ports).await
    };
    let members: Result<_, _> = join_all(names.iter().map(look)).await.into_iter().collect();
    Ok((members?, layout))
}

async fn look_at(
    kube: &Kube,
    name: &str,
    pod: Option<&Pod>,
    controller_problems: Vec<String>,
    layout: &dyn ControlPlane,
    ports: Ports,
) -> Result<Member, KubeError> {
    let external_etcd = layout.has_external_etcd();
    let mut member = Member { name: name.to_owned(), external_etcd, ..Member::default() };
    let Some(node) = kube.get::<Node>(None, name).await? else {
        member.problems.push("it has no Node".to_owned());
        return Ok(member);
    };
    let (etcd, api_server) = futures::join!(
        layout.etcd_problem(kube, &node, ports),
        api_server_problem(kube, &node, pod, ports.api_port.unwrap_or(layout.api_port(pod)))
    );
    member.api_server = api_server.is_none();
    member.controllers = controller_problems.is_empty() && is_ready(&node);
    member.etcd = if external_etcd { member.api_server } else { etcd.is_none() };
    (member.version, member.marked) = (pod.and_then(image_version), Mark::Cordoned.is_on(&node));
    member.problems =
        [etcd, api_server, (!is_ready(&node)).then(|| "its Node is not Ready".to_owned())]
            .into_iter()
            .flatten()
            .chain(controller_problems)
            .collect();
    Ok(member)
}

/// The pod's status is stale once its machine is dead, and the proxy forwards no credential. So the
/// pod says that the server is ready, and any answer of its own, even a 401, that it is still there.
async fn api_server_problem(
    kube: &Kube,
    node: &Node,
    pod: Option<&Pod>,
    port: u16,
) -> Option<String> {
    let path = format!("/api/v1/nodes/https:{}:{port}/proxy/healthz", node.name_any());
    let Ok(reply) = kube.exchange(Method::GET, &path, None).await else {
        return Some("its API server does not answer".into());
    };
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    if reply.status() == StatusCode::FORBIDDEN && body["details"]["kind"] == "nodes" {
        // That is the proxying server's own refusal, and says nothing of this one.
        Some("its API server cannot be asked without the right to get `nodes/proxy`".into())
    } else if !matches!(
        reply.status(),
        StatusCode::OK | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
    ) {
        Some("its API server does not answer".into())
    } else if !pod.is_some_and(eviction::is_ready) {
        Some("its API server's pod is not ready".into())
    } else {
        None
    }
}

pub(crate) async fn etcd_metrics(kube: &Kube, node: &str, ports: Ports) -> Option<String> {
    let path = format!("/api/v1/nodes/{node}:{}/proxy/metrics", ports.etcd_port);
    let reply = kube.exchange(Method::GET, &path, None).await.ok()?;
    reply.status().is_success().then(|| String::from_utf8_lossy(reply.body()).into_owned())
}

/// The version that the etcd cluster speaks, if this member tells.
pub async fn etcd_cluster_version(kube: &Kube, node: &str, ports: Ports) -> Option<Version> {
    let metrics = etcd_metrics(kube, node, ports).await?;
    let current = metrics.lines().filter(|line| line.ends_with(" 1"));
    current
        .filter_map(|line| {
            line.strip_prefix("etcd_cluster_version{cluster_version=\"")?
                .split('"')
                .next()?
                .parse()
                .ok()
        })
        .max()
}
