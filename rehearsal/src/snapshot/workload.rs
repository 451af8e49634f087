//! An application in one line, for descriptions that are written by hand.

use std::collections::BTreeSet;

use replank_twin::parse_quantity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Snapshot;
use super::format::CONTROL_PLANE;

/// The label by which a workload finds its pool.
pub(super) const POOL_LABEL: &str = "agentpool";
const MOST_REPLICAS: u32 = 10_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workload {
    name: String,
    namespace: Option<String>,
    #[serde(default)]
    kind: Kind,
    replicas: Option<u32>,
    cpu: Option<String>,
    memory: Option<String>,
    pub pool: Option<String>,
    #[serde(default)]
    one_per_node: bool,
    min_available: Option<Value>,
    max_unavailable: Option<Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Kind {
    #[default]
    Deployment,
    StatefulSet,
    DaemonSet,
    Pod,
}

impl Workload {
    pub fn check(&self) -> Result<(), String> {
        let is_amount = |it: &&Value| {
            let percent = it.as_str().and_then(|text| text.strip_suffix('%')?.parse::<u8>().ok());
            it.is_u64() || percent.is_some_and(|percent| percent <= 100)
        };
        let mut amounts = self.min_available.iter().chain(&self.max_unavailable);
        let mistake = if self.min_available.is_some() && self.max_unavailable.is_some() {
            "has both `min_available` and `max_unavailable`".to_owned()
        } else if let Some(amount) = amounts.find(|it| !is_amount(it)) {
            format!("has a budget of {amount}, which is no amount such as 2 or 50%")
        } else if let Some(text) =
            self.cpu.iter().chain(&self.memory).find(|it| parse_quantity(it).is_none())
        {
            format!("asks for `{text}`, which is no quantity such as 1500m or 2Gi")
        } else if self.replicas.is_some() && !self.has_replicas() {
            "is of a kind that has no `replicas`".to_owned()
        } else if self.replicas > Some(MOST_REPLICAS) {
            format!("has more than {MOST_REPLICAS} `replicas`")
        } else {
            return Ok(());
        };
        Err(format!("the workload `{}` {mistake}", self.name))
    }

    fn has_replicas(&self) -> bool {
        matches!(self.kind, Kind::Deployment | Kind::StatefulSet)
    }

    /// It names its pool's taints, since to tolerate all would let it land on a cordoned node.
    fn tolerations(&self, cluster: &Snapshot, role: &str) -> Option<Value> {
        if self.kind == Kind::DaemonSet {
            return Some(json!([{ "operator": "Exists", "effect": "NoSchedule" }]));
        }
        let name = self.pool.as_deref()?;
        let pools = cluster.pools.iter().filter(|it| it.name == name);
        let nodes = cluster.nodes.iter().filter(|it| it.pool == name);
        let taints =
            pools.flat_map(|it| it.taints.iter().flatten()).chain(nodes.flat_map(|it| &it.taints));
        let of_role = (name == CONTROL_PLANE).then_some(role);
        let keys = BTreeSet::from_iter(taints.map(|it| it.key.as_str()).chain(of_role));
        Some(
            keys.iter()
                .map(|key| json!({ "key": key, "operator": "Exists", "effect": "NoSchedule" }))
                .collect(),
        )
    }

    /// Itself, and its budget. The twin drops what is null.
    ///
    /// `role` is the key of the label and the taint of control-plane nodes.
    pub fn objects(&self, cluster: &Snapshot, role: &str) -> impl Iterator<Item = Value> {
        let (name, namespace) = (&self.name, self.namespace.as_deref().unwrap_or("default"));
        let metadata = json!({ "name": name, "namespace": namespace, "labels": { "app": name } });
        let selector = json!({ "matchLabels": { "app": name } });
        let apart = json!({ "labelSelector": selector, "topologyKey": "kubernetes.io/hostname" });
        let in_pool = |pool: &String| match pool == CONTROL_PLANE {
            true => json!({ role: "" }),
            false => json!({ POOL_LABEL: pool }),
        };
        let pod = json!({
            "containers": [{
                "name": name,
                "image": format!("registry.example/{name}:1"),
                "resources": { "requests": { "cpu": self.cpu, "memory": self.memory } },
            }],
            "nodeSelector": self.pool.as_ref().map(in_pool),
            "tolerations": self.tolerations(cluster, role),
            "affinity": self.one_per_node.then(|| {
                json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [apart] } })
            }),
        });
        let (api_version, spec) = match self.kind {
            Kind::Pod => ("v1", pod),
            _ => {
                let template = json!({ "metadata": { "labels": { "app": name } }, "spec": pod });
                (
                    "apps/v1",
                    json!({ "replicas": self.replicas, "selector": selector, "template": template }),
                )
            }
        };
        let budget = self.min_available.as_ref().or(self.max_unavailable.as_ref()).map(|_| {
            json!({
                "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata,
                "spec": {
                    "selector": selector,
                    "minAvailable": self.min_available,
                    "maxUnavailable": self.max_unavailable,
                },
            })
        });
        let own = json!({ "apiVersion": api_version, "kind": self.kind, "metadata": metadata, "spec": spec });
        [own].into_iter().chain(budget)
    }
}
