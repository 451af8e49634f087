//! From a snapshot to the twin's description of it.

use std::collections::BTreeMap;

use replank_twin::{
    AddonMode, Autoscaler, Description, GeneratorOutput, Installer, Limits, NodeSettings,
    PackageManager, PlainMachine, PoolSettings, Role, Sample, SampleTemplates,
};
use serde_json::{Value, json};

use super::format::{MASTER, Node, Pool, Snapshot, full_version};
use super::names::Names;
use super::templates::{Templates, set_parameter};
use super::{admission, times};
use crate::kinds::aks_engine::version_of;

/// The twin deploys every index up to the highest, so beyond this it numbers a pool anew.
const HIGHEST_INDEX: u32 = 799;
/// A snapshot does not know its subnets, so they must never be what runs out.
const SUBNET_PREFIX: u8 = 8;
const PAGE_SIZE: usize = 100;

impl Snapshot {
    /// The cluster to rehearse on, and what of it the twin leaves out.
    pub fn simulate(
        &self,
        templates: Templates,
        start: Option<jiff::Timestamp>,
    ) -> Result<(Sample, Vec<String>), String> {
        let mut caveats = self.caveats();
        let (layout, mut deployed, before, after) = match templates {
            Templates::StandIn { target } => {
                let today = full_version(&self.version)?;
                let next = format!("{}.{}.0", today.major(), today.minor().saturating_add(1));
                let target = full_version(&target.map_or(next, |it| it.to_string()))?;
                let note = "your templates: these are stand-ins; give --template-dir, or --api-model for the generator";
                caveats.splice(0..0, (!self.kubeadm).then(|| note.to_owned()));
                let before = self.stand_in(&today);
                (self.layout(), before.clone(), before, self.stand_in(&target))
            }
            Templates::Own { target, apimodel, beside } => {
                let layout =
                    self.layout_in(&target).map_err(|why| format!("the templates {why}"))?;
                let mut deployed = self.set_back(&target);
                let tag = |it: &GeneratorOutput| {
                    it.template["variables"]["orchestratorNameVersionTag"].clone()
                };
                let present = beside.filter(|it| tag(it) == tag(&deployed));
                let note = "the way back: the present version's templates were not found, so the new ones take their place";
                caveats.extend((present.is_none() && !self.kubeadm).then(|| note.to_owned()));
                let mut before = present.map_or_else(|| deployed.clone(), |it| *it);
                deployed.apimodel = apimodel.unwrap_or(deployed.apimodel);
                before.apimodel = deployed.apimodel.clone();
                (layout, deployed, before, *target)
            }
        };
        let (mut pools, mut nodes, mut names) = (BTreeMap::new(), Vec::new(), Names::default());
        let (mut indices, mut machines) = (BTreeMap::new(), Vec::new());
        let scale_sets = layout.pools.iter().map(|pool| (&*pool.name, pool.scale_set));
        for (name, is_scale_set) in scale_sets.chain([(MASTER, false)]) {
            let pool =
                self.pools.iter().find(|pool| pool.name == name).cloned().unwrap_or_default();
            let members = self.members(&pool, is_scale_set);
            let places = members.keys().next_back().map_or(1, |highest| *highest as usize + 1);
            let count = if is_scale_set { members.len() } else { places };
            set_parameter(&mut deployed, &format!("{name}Count"), json!(count));
            for (index, node) in &members {
                let own = Some(node.name.clone()).filter(|it| self.kubeadm && !it.is_empty());
                let own = own.unwrap_or_else(|| layout.machine_name(name, *index));
                machines.push(PlainMachine {
                    role: if name == MASTER { Role::ControlPlane } else { Role::Worker },
                    cores: pool.cores.unwrap_or(2),
                    windows: pool.windows,
                    ..PlainMachine::worker(&own, name, self.version.trim_start_matches('v'))
                });
                nodes.push(self.settings(node, own, &mut names));
            }
            let Pool { labels, taints, allocatable, .. } = pool;
            indices.insert(name.to_owned(), members.into_keys().collect());
            pools.insert(name.to_owned(), PoolSettings { labels, taints, allocatable });
        }
        caveats.extend(names.changed.iter().next().map(|(own, twins)| {
            format!("the names of {} node(s): {own}, for one, is {twins} here", names.changed.len())
        }));
        let usual = match self.kubeadm {
            true => Description::of_machines(machines, Installer::Kubeadm(PackageManager::Apt)),
            false => Description::from_generated(deployed).map_err(|error| error.to_string())?,
        };
        let start = start.unwrap_or(usual.start);
        let mut objects = self.objects.clone();
        objects.extend(self.workloads.iter().flat_map(|workload| workload.objects(self)));
        objects.iter_mut().for_each(|object| names.rename_in(object));
        if let Some(taken) = self.taken {
            admission::copy_to_templates(&mut objects);
            times::shift_starts(&mut objects, start.duration_since(taken));
        }
        let (jobs, minutes) = (times::keep_running(&mut objects), times::ASSUMED_MINUTES);
        caveats.extend((jobs > 0).then(|| {
            format!("how long {jobs} Job(s) run: each pod is taken to need {minutes} more minutes")
        }));

        let cores = |pool: &Pool| Some((pool.vm_size.as_ref()?.to_lowercase(), pool.cores?));
        let mut description = Description {
            workloads: Vec::new(),
            autoscaler: objects.iter().find_map(autoscaler),
            start,
            objects,
            pools,
            nodes,
            pool_label: Some("agentpool".to_owned()),
            ..usual
        };
        if let Some(azure) = description.azure_mut() {
            azure.indices = indices;
            azure.size_cores = self.pools.iter().filter_map(cores).collect();
            azure.spare_cores = Some(self.spare_cores.unwrap_or(u32::from(u16::MAX)));
            (azure.limits, azure.page_size) = (self.limits(), PAGE_SIZE);
        }
        let target_version = version_of(&after);
        let templates = (!self.kubeadm).then_some(SampleTemplates { before, after });
        Ok((Sample { description, target_version, templates }, caveats))
    }

    fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.subnet_prefix = SUBNET_PREFIX;
        for pool in &self.pools {
            let Some(size) = &pool.vm_size else { continue };
            let family = replank_aks_engine::quota_family(size);
            limits
                .spare_family_cores
                .extend(pool.spare_family_cores.map(|it| (family.clone(), it as usize)));
            limits.families.insert(size.to_lowercase(), family);
        }
        limits
    }

    /// By index. Those that the file lists keep theirs where they can, and the rest take the lowest that are free.
    fn members(&self, pool: &Pool, is_scale_set: bool) -> BTreeMap<u32, Node> {
        let highest = match pool.name == MASTER {
            true => pool.count as u32 - 1,
            false if is_scale_set => u32::MAX / 4,
            false => HIGHEST_INDEX,
        };
        let (mut members, mut unplaced) = (BTreeMap::new(), Vec::new());
        for node in self.nodes_of(pool) {
            match node.index.filter(|index| *index <= highest && !members.contains_key(index)) {
                Some(index) => drop(members.insert(index, node.clone())),
                None => unplaced.push(node.clone()),
            }
        }
        unplaced.resize(pool.count - members.len(), Node::default());
        let free =
            Vec::from_iter((0..).filter(|it| !members.contains_key(it)).take(unplaced.len()));
        members.extend(free.into_iter().zip(unplaced));
        members
    }

    fn settings(&self, node: &Node, name: String, names: &mut Names) -> NodeSettings {
        NodeSettings {
            labels: names.add(node, &name),
            node: name,
            allocatable: node.allocatable.clone(),
            taints: node.taints.clone(),
            cordoned: node.cordoned,
            version: Some(
                node.version.as_ref().unwrap_or(&self.version).trim_start_matches('v').to_owned(),
            ),
            state: node.state,
            ..NodeSettings::default()
        }
    }
}

fn autoscaler(object: &Value) -> Option<Autoscaler> {
    let metadata = &object["metadata"];
    let is_it = object["kind"] == "Deployment"
        && metadata["namespace"] == "kube-system"
        && metadata["name"] == "cluster-autoscaler";
    let is_reconciled = metadata["labels"]["addonmanager.kubernetes.io/mode"] == "Reconcile";
    is_it.then(|| Autoscaler {
        replicas: object["spec"]["replicas"].as_u64().map_or(1, |replicas| replicas as u32),
        mode: if is_reconciled { AddonMode::Reconcile } else { AddonMode::EnsureExists },
    })
}
