//! A snapshot's pools and nodes, from what Kubernetes, Azure and the apimodel say.

use std::collections::BTreeMap;

use replank_aks_engine::{ApiModel, Azure, Flags, quota_family};
use replank_engine::{Context, StepError};
use replank_kubernetes::files::read_json;
use replank_twin::NodeState;
use serde_json::Value;

use super::names::{VmName, pool_and_suffix};
use crate::snapshot::{CONTROL_PLANE, Cloud, Node, Pool, Snapshot, label, text};

/// The pool of a node that names none.
const AGENTS: &str = "agents";

/// What Azure has said. It is empty if Azure was not asked.
#[derive(Default)]
struct Inventory {
    /// The size of each VM and instance, by the name of its Node.
    vms: BTreeMap<String, String>,
    /// By size, in lower case.
    cores: BTreeMap<String, u64>,
    /// What each quota has left, by its name in lower case.
    spare: BTreeMap<String, u32>,
}

pub(super) async fn record_machines(
    context: &Context,
    flags: &Flags,
    objects: &[Value],
    snapshot: &mut Snapshot,
) -> Result<(), StepError> {
    let path = flags.api_model_path();
    let apimodel = path.map(|path| read_json(&*context.host().files, &path)).transpose()?;
    if apimodel.is_some() && ApiModel::of(context)?.is_on_hub() {
        snapshot.cloud = Cloud::StackHub;
    }
    let apimodel = apimodel.unwrap_or_default();
    let inventory = if flags.resource_group.is_some() {
        ask_azure(context, &apimodel, objects).await?
    } else {
        context.warn("without --resource-group Azure is not asked, so the snapshot has no quota");
        Inventory::default()
    };
    record_apimodel(&apimodel, snapshot);

    let mut nodes = Vec::from_iter(objects.iter().map(node));
    let mut masters = nodes.iter().filter(|node| node.pool == CONTROL_PLANE);
    snapshot.name_suffix = masters.find_map(|it| Some(pool_and_suffix(&it.name)?.1.to_owned()));
    for name in inventory.vms.keys() {
        if let Some((pool, suffix)) = pool_and_suffix(name)
            && Some(suffix) == snapshot.name_suffix.as_deref()
            && nodes.iter().all(|node| node.name != *name)
        {
            let (name, pool) = (name.clone(), pool.to_owned());
            nodes.push(Node { name, pool, state: NodeState::Missing, ..Node::default() });
        }
    }
    snapshot.record_nodes(nodes, objects)?;
    snapshot.spare_cores = inventory.spare.get("cores").copied();
    for pool in &mut snapshot.pools {
        let members = snapshot.nodes.iter_mut().filter(|node| node.pool == pool.name);
        let members = Vec::from_iter(members);
        inventory.measure(pool, &members, objects);
        for node in members {
            let suffix = snapshot.name_suffix.as_deref().unwrap_or_default();
            node.index = VmName::parse(&node.name, pool, suffix).map(|it| it.index);
        }
        // A dead master still counts towards quorum.
        if pool.name == CONTROL_PLANE {
            let written = apimodel["properties"]["masterProfile"]["count"].as_u64();
            pool.count = (pool.count | 1).max(written.unwrap_or(0) as usize);
        }
    }
    Ok(())
}

fn record_apimodel(apimodel: &Value, snapshot: &mut Snapshot) {
    let properties = &apimodel["properties"];
    let (masters, orchestrator) =
        (&properties["masterProfile"], &properties["orchestratorProfile"]);
    snapshot.name = text(&masters["dnsPrefix"]);
    snapshot.version = text(&orchestrator["orchestratorVersion"]).unwrap_or_default();
    snapshot.etcd_version = text(&orchestrator["kubernetesConfig"]["etcdVersion"]);
    snapshot.zones = masters["availabilityZones"].as_array().is_some_and(|zones| !zones.is_empty());
    snapshot.unmanaged_disks = masters["storageProfile"] == "StorageAccount";
    let pool = |profile: &Value| Pool {
        name: text(&profile["name"]).unwrap_or(CONTROL_PLANE.to_owned()),
        vm_size: text(&profile["vmSize"]),
        scale_set: profile["availabilityProfile"] == "VirtualMachineScaleSets",
        windows: profile["osType"] == "Windows",
        data_disks: profile["diskSizesGB"].as_array().map_or(0, Vec::len),
        ..Pool::default()
    };
    let agents = properties["agentPoolProfiles"].as_array().into_iter().flatten();
    snapshot.pools = agents.chain(properties.get("masterProfile")).map(pool).collect();
}

fn node(object: &Value) -> Node {
    let labelled = text(&object["metadata"]["labels"]["agentpool"]).unwrap_or(AGENTS.to_owned());
    let labelled = labelled.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "");
    let mut node = Node::read(object, &labelled);
    if let Some((pool, _)) = pool_and_suffix(&node.name) {
        node.pool = pool.to_owned();
    }
    node
}

impl Inventory {
    /// What runs outranks the apimodel.
    fn measure(&self, pool: &mut Pool, members: &[&mut Node], objects: &[Value]) {
        let is_member =
            |it: &&Value| members.iter().any(|node| it["metadata"]["name"] == *node.name);
        let first = objects.iter().find(is_member).unwrap_or(&Value::Null);
        let size = members.iter().find_map(|member| self.vms.get(&member.name)).cloned();
        pool.vm_size = size.or(label(first, "instance-type")).or(pool.vm_size.take());
        let cores = pool.vm_size.as_ref().and_then(|size| self.cores.get(&size.to_lowercase()));
        pool.cores = cores.and_then(|cores| u32::try_from(*cores).ok()).or(pool.cores);
        let family = pool.vm_size.as_deref().map(quota_family);
        pool.spare_family_cores = family.and_then(|family| self.spare.get(&family).copied());
        let provider_id = text(&first["spec"]["providerID"]).unwrap_or_default();
        pool.scale_set |= provider_id.contains("/virtualMachineScaleSets/");
    }
}

async fn ask_azure(
    context: &Context,
    apimodel: &Value,
    nodes: &[Value],
) -> Result<Inventory, StepError> {
    let (arm, mut inventory) = (Azure::arm(context).await?, Inventory::default());
    let (vms, sets) = (arm.list_vms().await?, arm.list_scale_sets().await?);
    inventory.vms.extend(vms.into_iter().map(|vm| (vm.name.to_lowercase(), vm.size)));
    for set in &sets {
        let size = set.document["sku"]["name"].as_str().unwrap_or_default();
        let instances = arm.list_instances(&set.name).await?.into_iter();
        let names = instances.filter_map(|instance| instance.computer_name);
        inventory.vms.extend(names.map(|name| (name.to_lowercase(), size.to_owned())));
    }
    let is_node = |name: &String| nodes.iter().any(|node| node["metadata"]["name"] == **name);
    if !inventory.vms.keys().any(is_node) {
        let message = format!(
            "no VM in the resource group {} is a node of this cluster",
            arm.resource_group()
        );
        return Err(StepError::refused(message).help("check --resource-group and --kubeconfig"));
    }
    // The apimodel need not name the region, and a NIC or a scale set always does.
    let of_set = sets.first().and_then(|set| set.document["location"].as_str().map(str::to_owned));
    let of_nic = arm.list_nics().await?.into_iter().next().map(|nic| nic.location);
    let location = apimodel["location"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
    let Some(location) = location.or(of_nic).or(of_set) else { return Ok(inventory) };
    inventory.cores = arm.vm_sizes(&location).await?;
    for (name, usage) in arm.quotas(&location).await? {
        inventory.spare.insert(
            name,
            u32::try_from(usage.limit.saturating_sub(usage.used)).unwrap_or(u32::MAX),
        );
    }
    Ok(inventory)
}
