//! Asks each master directly. A Ready Node, or one answer through the load balancer, proves no margin.

use std::collections::BTreeMap;

use futures::future::join_all;
use http::{Method, StatusCode};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use replank_engine::Version;
use serde_json::Value;

use super::SYSTEM;
use crate::clients::{Kube, KubeError};
use crate::decide::marks::Mark;
use crate::decide::node::is_ready;
use crate::decide::quorum::Member;
use crate::decide::{boot_data, eviction};

/// The name of a reading.
pub(super) const HEALTHY_MEMBERS: &str = "healthy_etcd_members";

#[derive(Debug, Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub(crate) struct Ports {
    /// The port of etcd's plain-HTTP health and metrics on a master's own address.
    etcd_port: u16,
    /// The API server's port on that address.
    api_port: u16,
}

impl Default for Ports {
    fn default() -> Self {
        Self { etcd_port: 2480, api_port: 443 }
    }
}

/// The pod of each API server, by node.
pub(crate) async fn api_server_pods(kube: &Kube) -> Result<BTreeMap<String, Pod>, KubeError> {
    let pods = kube.list::<Pod>(SYSTEM, &[("labelSelector", "component=kube-apiserver")]).await?;
    Ok(pods
        .into_iter()
        .filter_map(|pod| Some((pod.spec.as_ref()?.node_name.clone()?, pod)))
        .collect())
}

/// `/version` would only tell of whichever server the load balancer picked.
pub(super) fn image_version(pod: &Pod) -> Option<Version> {
    let containers = &pod.spec.as_ref()?.containers;
    let container = containers
        .iter()
        .find(|container| container.name == "kube-apiserver")
        .or(containers.first())?;
    boot_data::image_version(container.image.as_ref()?)
}

/// It fails only if the API does not answer at all. A master that cannot be asked has a problem.
pub(crate) async fn look_at_masters(
    kube: &Kube,
    names: &[String],
    ports: Ports,
) -> Result<Vec<Member>, KubeError> {
    let pods = api_server_pods(kube).await?;
    join_all(names.iter().map(|name| look_at(kube, name, pods.get(name), ports)))
        .await
        .into_iter()
        .collect()
}

async fn look_at(
    kube: &Kube,
    name: &str,
    pod: Option<&Pod>,
    ports: Ports,
) -> Result<Member, KubeError> {
    let mut member = Member { name: name.to_owned(), ..Member::default() };
    let Some(node) = kube.get::<Node>(None, name).await? else {
        member.problems.push("it has no Node".to_owned());
        return Ok(member);
    };
    let (etcd, api_server) = futures::join!(
        etcd_problem(kube, &node, ports),
        api_server_problem(kube, &node, pod, ports)
    );
    (member.etcd, member.api_server) = (etcd.is_none(), api_server.is_none());
    (member.version, member.marked) = (pod.and_then(image_version), Mark::Cordoned.is_on(&node));
    member.problems =
        [etcd, api_server, (!is_ready(&node)).then(|| "its Node is not Ready".to_owned())]
            .into_iter()
            .flatten()
            .collect();
    Ok(member)
}

pub(super) async fn etcd_problem(kube: &Kube, node: &Node, ports: Ports) -> Option<String> {
    let path = format!("/api/v1/nodes/{}:{}/proxy/health", node.name_any(), ports.etcd_port);
    let Ok(reply) = kube.exchange(Method::GET, &path, None).await else {
        return Some("its etcd member does not answer".into());
    };
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    match &body["health"] {
        health if reply.status().is_success() && (health == "true" || health == true) => None,
        Value::Null => {
            let reason =
                body["message"].as_str().map_or_else(|| reply.status().to_string(), str::to_owned);
            Some(format!(
                "its etcd member cannot be reached on port {} ({reason})",
                ports.etcd_port
            ))
        }
        _ => Some("its etcd member is unhealthy".into()),
    }
}

/// The pod's status is stale once its machine is dead, and the proxy forwards no credential. So the
/// pod says that the server is ready, and any answer of its own, even a 401, that it is still there.
async fn api_server_problem(
    kube: &Kube,
    node: &Node,
    pod: Option<&Pod>,
    ports: Ports,
) -> Option<String> {
    let path = format!("/api/v1/nodes/https:{}:{}/proxy/healthz", node.name_any(), ports.api_port);
    let status = kube.exchange(Method::GET, &path, None).await.map(|reply| reply.status());

    if !matches!(status, Ok(StatusCode::OK | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) {
        Some("its API server does not answer".into())
    } else if !pod.is_some_and(eviction::is_ready) {
        Some("its API server's pod is not ready".into())
    } else {
        None
    }
}

/// The version that the etcd cluster speaks, if this member tells.
pub(crate) async fn etcd_cluster_version(
    kube: &Kube,
    master: &str,
    ports: Ports,
) -> Option<Version> {
    let path = format!("/api/v1/nodes/{master}:{}/proxy/metrics", ports.etcd_port);
    let reply = kube.exchange(Method::GET, &path, None).await.ok()?;
    let metrics = String::from_utf8_lossy(reply.body());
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
