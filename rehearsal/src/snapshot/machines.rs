//! A snapshot's pools and nodes, from what Kubernetes, Azure and the apimodel say.

use std::collections::BTreeMap;

use replank_twin::{NodeState, Taint, parse_quantity};
use serde_json::Value;

use super::format::{Labels, MASTER, Node, Pool, Snapshot, full_version};
use super::objects::is_ready;

/// The pool of a node that names none.
const AGENTS: &str = "agents";
const HOSTNAME: &str = "kubernetes.io/hostname";

/// What has been read. Without Azure or an apimodel, their parts are empty.
#[derive(Default)]
pub(super) struct Inventory {
    pub apimodel: Value,
    pub nodes: Vec<Value>,
    /// The size of each VM and instance, by the name of its Node.
    pub vms: BTreeMap<String, String>,
    /// By size, in lower case.
    pub cores: BTreeMap<String, u64>,
    /// What each quota has left, by its name in lower case.
    pub spare: BTreeMap<String, u32>,
}

/// The pool, the suffix and the rest of `k8s-web-31415926-3`.
fn parts_of(name: &str) -> Option<[&str; 3]> {
    let ["k8s", pool, suffix, rest] = Vec::from_iter(name.split('-'))[..] else { return None };
    (suffix.len() == 8 && suffix.bytes().all(|it| it.is_ascii_digit()))
        .then_some([pool, suffix, rest])
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn texts(map: &Value) -> Labels {
    serde_json::from_value(map.clone()).unwrap_or_default()
}

impl Inventory {
    /// Fills in the snapshot's version, suffix, quota, pools and nodes.
    pub fn describe(&self, snapshot: &mut Snapshot) -> Result<(), String> {
        let mut nodes = Vec::from_iter(self.nodes.iter().map(node));
        let masters = || nodes.iter().filter(|node| node.pool == MASTER);
        let suffix = masters().find_map(|node| Some(parts_of(&node.name)?[1].to_owned()));
        let oldest = |nodes: Vec<&Node>| {
            nodes.into_iter().filter_map(|it| full_version(it.version.as_ref()?).ok()).min()
        };
        let running = oldest(masters().collect()).or_else(|| oldest(nodes.iter().collect()));
        let written =
            text(&self.apimodel["properties"]["orchestratorProfile"]["orchestratorVersion"]);
        let version = written.or(running.map(|version| version.to_string()));
        snapshot.version = version.ok_or("the cluster has no node that tells its version")?;

        for name in self.vms.keys() {
            if let Some([pool, _, rest]) =
                parts_of(name).filter(|it| Some(it[1]) == suffix.as_deref())
                && nodes.iter().all(|node| node.name != *name)
            {
                let (name, pool, index) = (name.clone(), pool.to_owned(), index_in(rest));
                nodes.push(Node {
                    name,
                    pool,
                    index,
                    state: NodeState::Missing,
                    ..Node::default()
                });
            }
        }
        (snapshot.pools, snapshot.spare_cores) =
            (self.profiles(), self.spare.get("cores").copied());
        for node in &mut nodes {
            node.version.take_if(|version| *version == snapshot.version);
            if snapshot.pools.iter().all(|pool| pool.name != node.pool) {
                snapshot.pools.push(Pool { name: node.pool.clone(), ..Pool::default() });
            }
        }
        for pool in &mut snapshot.pools {
            let mut members =
                Vec::from_iter(nodes.iter_mut().filter(|node| node.pool == pool.name));
            self.measure(pool, &members);
            share_settings(pool, &mut members);
        }
        (snapshot.nodes, snapshot.name_suffix) = (nodes, suffix);
        Ok(())
    }

    fn profiles(&self) -> Vec<Pool> {
        let properties = &self.apimodel["properties"];
        let agents = properties["agentPoolProfiles"].as_array().into_iter().flatten();
        let pool = |profile: &Value| Pool {
            name: text(&profile["name"]).unwrap_or(MASTER.to_owned()),
            count: profile["count"].as_u64().unwrap_or(0) as usize,
            vm_size: text(&profile["vmSize"]),
            scale_set: profile["availabilityProfile"] == "VirtualMachineScaleSets",
            windows: profile["osType"] == "Windows",
            data_disks: profile["diskSizesGB"].as_array().map_or(0, Vec::len),
            ..Pool::default()
        };
        agents.chain(properties.get("masterProfile")).map(pool).collect()
    }

    /// What runs outranks the apimodel, which no autoscaler updates. A dead master still counts towards quorum.
    fn measure(&self, pool: &mut Pool, members: &[&mut Node]) {
        pool.count =
            if pool.name == MASTER { pool.count.max(members.len() | 1) } else { members.len() };
        let is_member =
            |node: &&Value| members.iter().any(|it| node["metadata"]["name"] == *it.name);
        let node = self.nodes.iter().find(is_member).unwrap_or(&Value::Null);
        let labels = &node["metadata"]["labels"];
        let label = |name: &str| {
            let prefixes = ["", "node.", "beta."].iter();
            prefixes.filter_map(|it| text(&labels[format!("{it}kubernetes.io/{name}")])).next()
        };
        let size = members.iter().find_map(|member| self.vms.get(&member.name)).cloned();
        pool.vm_size = size.or(label("instance-type")).or(pool.vm_size.take());
        let cores = pool.vm_size.as_ref().and_then(|size| self.cores.get(&size.to_lowercase()));
        let seen = || text(&node["status"]["capacity"]["cpu"])?.parse().ok();
        pool.cores = cores.and_then(|cores| u32::try_from(*cores).ok()).or_else(seen);
        let family = pool.vm_size.as_deref().map(replank_aks_engine::quota_family);
        pool.spare_family_cores = family.and_then(|family| self.spare.get(&family).copied());
        pool.scale_set |= is_instance(node);
        pool.windows |= label("os").as_deref() == Some("windows");
        pool.allocatable = texts(&node["status"]["allocatable"]);
    }
}

fn is_instance(node: &Value) -> bool {
    text(&node["spec"]["providerID"]).is_some_and(|id| id.contains("/virtualMachineScaleSets/"))
}

fn index_in(rest: &str) -> Option<u32> {
    rest.strip_prefix("vmss").map_or(rest.parse(), |id| u32::from_str_radix(id, 36)).ok()
}

fn node(node: &Value) -> Node {
    let name = text(&node["metadata"]["name"]).unwrap_or_default();
    let mut labels = texts(&node["metadata"]["labels"]);
    labels.retain(|key, value| key != HOSTNAME || *value != name);
    let is_master = |role| labels.contains_key(&format!("node-role.kubernetes.io/{role}"));
    let (pool, index) = match parts_of(&name) {
        Some([pool, _, rest]) => (pool.to_owned(), index_in(rest)),
        None if is_master(MASTER) || is_master("control-plane") => (MASTER.to_owned(), None),
        // On Windows: four digits of the suffix, `k8s`, two for the pool, and then the index.
        None => {
            let digits = name.get(9..).filter(|_| name.get(4..7) == Some("k8s"));
            let radix = if is_instance(node) { 36 } else { 10 };
            let pool = labels.get("agentpool").map_or(AGENTS, String::as_str).to_lowercase();
            let pool = pool.replace(|letter: char| !letter.is_ascii_alphanumeric(), "");
            (pool, digits.and_then(|digits| u32::from_str_radix(digits, radix).ok()))
        }
    };
    let taint = |taint: &Value| {
        let field = |name: &str| text(&taint[name]).unwrap_or_default();
        Taint { key: field("key"), value: field("value"), effect: field("effect") }
    };
    let taints = node["spec"]["taints"].as_array().into_iter().flatten().map(taint);
    let kubelet = text(&node["status"]["nodeInfo"]["kubeletVersion"]).unwrap_or_default();
    let release = kubelet.split(['-', '+']).next().and_then(|it| full_version(it).ok());
    Node {
        name,
        pool,
        index,
        version: release.map(|version| version.to_string()),
        state: if is_ready(node) { NodeState::Ready } else { NodeState::NotReady },
        cordoned: node["spec"]["unschedulable"] == true,
        labels,
        // These only mirror the node's state.
        taints: taints.filter(|taint| !taint.key.starts_with("node.kubernetes.io/")).collect(),
        allocatable: texts(&node["status"]["allocatable"]),
    }
}

/// Moves to the pool what the system has put on all its nodes, and so will put on new ones.
fn share_settings(pool: &mut Pool, members: &mut Vec<&mut Node>) {
    members.retain(|node| node.state != NodeState::Missing);
    let Some((first, others)) = members.split_first() else { return };
    let is_systems = |key: &str| match key.split_once('/') {
        Some((domain, _)) => {
            key != HOSTNAME && ["kubernetes.io", "azure.com"].iter().any(|it| domain.ends_with(it))
        }
        None => ["agentpool", "storageprofile", "storagetier", "accelerator"].contains(&key),
    };
    pool.labels = first.labels.clone();
    pool.labels.retain(|key, value| {
        is_systems(key)
            && *value != first.name
            && others.iter().all(|it| it.labels.get(key) == Some(value))
    });
    let mut taints = first.taints.clone();
    taints.retain(|taint| {
        is_systems(&taint.key) && others.iter().all(|it| it.taints.contains(taint))
    });
    for node in members {
        node.labels.retain(|key, _| !pool.labels.contains_key(key));
        node.taints.retain(|taint| !taints.contains(taint));
        for resource in pool.allocatable.keys().filter(|resource| resource.contains('/')) {
            node.allocatable.entry(resource.clone()).or_insert_with(|| "0".to_owned());
        }
        node.allocatable.retain(|resource, own| {
            !pool.allocatable.get(resource).is_some_and(|usual| is_about(own, usual))
        });
    }
    pool.taints = Some(taints);
}

/// Machines of one size differ by a few pages of memory.
fn is_about(own: &str, usual: &str) -> bool {
    let amounts = parse_quantity(own).zip(parse_quantity(usual));
    amounts.is_some_and(|(own, usual)| own.abs_diff(usual) <= usual / 1000)
}
