//! Reading a real cluster. It is a step, since that is how the clients are reached.

use std::sync::mpsc::Sender;

use http::StatusCode;
use replank_engine::{Context, Effect, Step, StepError};
use replank_kubernetes::{Kube, KubeError};
use serde_json::Value;

use super::format::{Cloud, FORMAT, Snapshot};
use super::machines::Inventory;
use super::objects::without_unneeded;
use super::sources::{SOURCES, Source};

/// The snapshot goes through `result`, since outputs are not made for anything so large.
pub struct Capture {
    /// The cluster's apimodel, if it has one.
    pub apimodel: Option<Value>,
    /// Whether to ask Azure for the VMs and the quotas.
    pub asks_azure: bool,
    /// Where the snapshot goes.
    pub result: Sender<Snapshot>,
}

impl Step for Capture {
    const NAME: &'static str = "replank/snapshot";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = ();
    type Outputs = ();

    async fn run(&self, context: &Context, (): ()) -> Result<(), StepError> {
        let kube = Kube::of(context).await?;
        let mut inventory = Inventory {
            apimodel: self.apimodel.clone().unwrap_or_default(),
            nodes: kube.list_at("/api/v1/nodes", &[]).await?,
            ..Inventory::default()
        };
        let mut snapshot = of_apimodel(&inventory.apimodel);
        snapshot.taken = Some(context.clock().now());
        if self.apimodel.is_some() && replank_aks_engine::ApiModel::of(context)?.is_on_hub() {
            snapshot.cloud = Cloud::StackHub;
        }
        snapshot.kubeadm = has_kubeadm(&kube).await?;
        if self.asks_azure {
            ask_azure(context, &mut inventory).await?;
        }
        inventory
            .describe(&mut snapshot)
            .map_err(|why| StepError::failed(why).help("check --kubeconfig"))?;
        snapshot.objects = without_unneeded(list_all(&kube).await?);
        self.result.send(snapshot).map_err(|_| StepError::failed("nothing waits for the snapshot"))
    }
}

fn of_apimodel(apimodel: &Value) -> Snapshot {
    let text = |pointer| apimodel.pointer(pointer)?.as_str().map(str::to_owned);
    let masters = &apimodel["properties"]["masterProfile"];
    Snapshot {
        format: FORMAT,
        name: text("/properties/masterProfile/dnsPrefix"),
        etcd_version: text("/properties/orchestratorProfile/kubernetesConfig/etcdVersion"),
        zones: masters["availabilityZones"].as_array().is_some_and(|zones| !zones.is_empty()),
        unmanaged_disks: masters["storageProfile"] == "StorageAccount",
        ..Snapshot::default()
    }
}

/// By what kubeadm notes on its API servers, since a snapshot reads no ConfigMap.
async fn has_kubeadm(kube: &Kube) -> Result<bool, StepError> {
    let selector = [("labelSelector", "component=kube-apiserver")];
    let pods: Vec<Value> = kube.list_at("/api/v1/namespaces/kube-system/pods", &selector).await?;
    let mut notes =
        pods.iter().filter_map(|pod| pod["metadata"]["annotations"].as_object()).flatten();
    Ok(notes.any(|(name, _)| name.starts_with("kubeadm.kubernetes.io/")))
}

/// Adds the VMs, their sizes and the quotas.
async fn ask_azure(context: &Context, inventory: &mut Inventory) -> Result<(), StepError> {
    let arm = replank_aks_engine::Azure::arm(context).await?;
    let (vms, sets) = (arm.list_vms().await?, arm.list_scale_sets().await?);
    inventory.vms.extend(vms.into_iter().map(|vm| (vm.name.to_lowercase(), vm.size)));
    for set in &sets {
        let size = set.document["sku"]["name"].as_str().unwrap_or_default();
        let instances = arm.list_instances(&set.name).await?.into_iter();
        let names = instances.filter_map(|instance| instance.computer_name);
        inventory.vms.extend(names.map(|name| (name.to_lowercase(), size.to_owned())));
    }
    let is_node =
        |name: &String| inventory.nodes.iter().any(|node| node["metadata"]["name"] == **name);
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
    let location =
        inventory.apimodel["location"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
    let Some(location) = location.or(of_nic).or(of_set) else { return Ok(()) };
    inventory.cores = arm.vm_sizes(&location).await?;
    for (name, usage) in arm.quotas(&location).await? {
        inventory.spare.insert(
            name,
            u32::try_from(usage.limit.saturating_sub(usage.used)).unwrap_or(u32::MAX),
        );
    }
    Ok(())
}

/// A snapshot without one of the kinds would make a rehearsal pass that should not, so there is none.
async fn list_all(kube: &Kube) -> Result<Vec<Value>, StepError> {
    let (mut objects, mut forbidden) = (Vec::new(), Vec::new());
    for source in &SOURCES {
        match list(kube, source).await {
            Err(error) if error.is(StatusCode::FORBIDDEN) => forbidden.push(source.resource()),
            listed => objects.extend(listed?),
        }
    }
    if forbidden.is_empty() {
        return Ok(objects);
    }
    let message = format!(
        "a snapshot needs the cluster's {}, which this credential may not list",
        forbidden.join(", ")
    );
    Err(StepError::failed(message).help(format!(
        "bind it to the role of `kubectl create clusterrole replank-snapshot --verb=list --resource={}`, or use an administrator's kubeconfig",
        forbidden.join(",")
    )))
}

/// A server that has a kind under none of its versions has no objects of it.
async fn list(kube: &Kube, source: &Source) -> Result<Vec<Value>, KubeError> {
    for api_version in source.api_versions {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let path = format!("/{root}/{api_version}/{}", source.plural);
        match kube.list_at::<Value>(&path, &[]).await {
            Err(too_old) if too_old.is(StatusCode::NOT_FOUND) => {}
            listed => return Ok(source.excerpts(api_version, &listed?)),
        }
    }
    Ok(Vec::new())
}
