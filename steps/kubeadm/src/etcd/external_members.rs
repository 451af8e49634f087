//! The members of an etcd that kubeadm does not run, and whether it can spare a node.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_kubernetes::control_plane::quorum::quorum;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Health {
    Healthy,
    Unhealthy,
    /// It is silent at an address that the API servers do not use, as it may be behind a load balancer.
    OutOfReach,
}

/// One that votes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ExternalMember {
    pub name: String,
    /// Where it serves clients. One that has never started has no address yet.
    pub urls: Vec<String>,
    pub health: Health,
}

impl ExternalMember {
    /// From etcd's own list. None counts as healthy until it has been asked.
    pub fn all(list: &Value) -> Vec<Self> {
        let members = list["members"].as_array().into_iter().flatten();
        Vec::from_iter(members.filter(|member| member["isLearner"] != true).map(|member| Self {
            name: member["name"].as_str().unwrap_or("one that has never started").to_owned(),
            urls: serde_json::from_value(member["clientURLs"].clone()).unwrap_or_default(),
            health: Health::Unhealthy,
        }))
    }

    /// By the node's name or one of its addresses.
    pub fn runs_on(&self, node: &Node) -> bool {
        let addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let known = Vec::from_iter(addresses.map(|it| it.address.clone()).chain([node.name_any()]));
        let urls = self.urls.iter().filter_map(|url| url::Url::parse(url).ok());
        let hosts =
            urls.filter_map(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()));
        hosts.chain([self.name.clone()]).any(|name| known.contains(&name))
    }
}

/// Why the node cannot go. Only one that runs a member can cost the quorum.
pub(crate) fn objection_to_losing(members: &[ExternalMember], node: &Node) -> Option<String> {
    let own = members.iter().find(|member| member.runs_on(node))?;
    let staying = members.iter().filter(|it| it.health == Health::Healthy && !it.runs_on(node));
    let (staying, all, needed) = (staying.count(), members.len(), quorum(members.len()));
    // A lone member can always go, as a lone control-plane node can.
    (all > 1 && staying < needed).then(|| {
        format!(
            "without the external etcd's member {}, which runs on {}, {staying} of {all} would be healthy, and quorum needs {needed}",
            own.name,
            node.name_any()
        )
    })
}
