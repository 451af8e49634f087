//! A snapshot's nodes as the VMs that templates deploy, under their own names.

use replank_aks_engine::quota_family;
use replank_engine::Given;
use replank_twin::samples::Layout;
use replank_twin::{GeneratorOutput, Limits, Sample, SampleTemplates};
use serde_json::json;

use super::names::VmName;
use super::own_templates::OwnTemplates;
use super::templates::set_parameter;
use crate::snapshot::{CONTROL_PLANE, Node, Pool, Snapshot, SnapshotMachines, full_version};

/// The twin deploys every index up to the highest, so beyond this it numbers a pool anew.
const HIGHEST_INDEX: u32 = 799;
/// A snapshot does not know its subnets, so they must never be what runs out.
const SUBNET_PREFIX: u8 = 8;
const PAGE_SIZE: usize = 100;

pub(super) fn machines_of(
    snapshot: &Snapshot,
    own: Option<OwnTemplates>,
    given: &Given,
) -> Result<SnapshotMachines, String> {
    let is_odd = |it: &Pool| ![1, 3, 5].contains(&it.count) || it.scale_set;
    if snapshot.pools.iter().any(|pool| pool.name == CONTROL_PLANE && is_odd(pool)) {
        return Err(format!(
            "the pool `{CONTROL_PLANE}` must be 1, 3 or 5 VMs, outside any scale set"
        ));
    }
    let mut snapshot = snapshot.clone();
    let joined_by_hand = take_other_machines(&mut snapshot);
    let Deployment { layout, mut deployed, templates, caveat } = match own {
        Some(own) => Deployment::of_own(&snapshot, own)?,
        None => Deployment::of_stand_ins(&mut snapshot, given)?,
    };

    let scale_sets = layout.pools.iter().map(|pool| (&*pool.name, pool.scale_set, pool.windows));
    let rows = Vec::from_iter(scale_sets.chain([(CONTROL_PLANE, false, false)]).map(
        |(name, scale_set, windows)| {
            let pool =
                snapshot.pools.iter().find(|pool| pool.name == name).cloned().unwrap_or_default();
            let pool = Pool { name: name.to_owned(), scale_set, windows, ..pool };
            let vms = deploy_pool(&mut snapshot, &pool, &layout, &mut deployed);
            (pool, vms)
        },
    ));
    let sample =
        Sample::from_generated(deployed, templates.after.clone()).map_err(|it| it.to_string())?;
    let mut machines = SnapshotMachines::from(Sample { templates: Some(templates), ..sample });
    if let Some(azure) = machines.sample.description.azure_mut() {
        let indices = |(pool, vms): &(Pool, Vec<Vm>)| {
            (pool.name.clone(), vms.iter().map(|it| it.index).collect())
        };
        let cores = |pool: &Pool| Some((pool.vm_size.as_ref()?.to_lowercase(), pool.cores?));
        let plain = |(pool, node): &(Pool, Node)| snapshot.plain_machine(&node.name, node, pool);
        azure.indices = rows.iter().map(indices).collect();
        azure.other_machines = joined_by_hand.iter().map(plain).collect();
        azure.size_cores = snapshot.pools.iter().filter_map(cores).collect();
        azure.spare_cores = Some(snapshot.spare_cores.unwrap_or(u16::MAX.into()));
        (azure.limits, azure.page_size) = (limits(&snapshot), PAGE_SIZE);
    }
    for (pool, vms) in rows {
        machines.describe_pool(
            &snapshot,
            &pool,
            vms.into_iter().map(|it| (it.name, it.node)).collect(),
        );
    }
    for (pool, node) in joined_by_hand {
        machines.describe_pool(&snapshot, &pool, vec![(node.name.clone(), node)]);
    }
    let no_quota = "the quota of cores, since the file has no `spare_cores`";
    let caveats = [caveat, snapshot.spare_cores.is_none().then_some(no_quota)];
    machines.caveats.extend(caveats.into_iter().flatten().map(str::to_owned));
    Ok(machines)
}

struct Deployment {
    layout: Layout,
    /// What the twin deploys to make today's machines.
    deployed: GeneratorOutput,
    /// What the run finds in its files.
    templates: SampleTemplates,
    caveat: Option<&'static str>,
}

impl Deployment {
    fn of_stand_ins(snapshot: &mut Snapshot, given: &Given) -> Result<Self, String> {
        put_windows_pools_in_place(snapshot);
        let before = snapshot.stand_in(&full_version(&snapshot.version)?);
        let after = snapshot.stand_in(&snapshot.target_version(given)?);
        Ok(Self {
            layout: snapshot.layout(),
            deployed: before.clone(),
            templates: SampleTemplates { before, after },
            caveat: Some(
                "your templates: these are stand-ins; give --template-dir, or --api-model for the generator",
            ),
        })
    }

    fn of_own(
        snapshot: &Snapshot,
        OwnTemplates { target, apimodel, beside }: OwnTemplates,
    ) -> Result<Self, String> {
        let layout = snapshot.layout_in(&target).map_err(|why| format!("the templates {why}"))?;
        let mut deployed = snapshot.set_back(&target);
        let tag =
            |it: &GeneratorOutput| it.template["variables"]["orchestratorNameVersionTag"].clone();
        let present = beside.filter(|it| tag(it) == tag(&deployed));
        let caveat = present.is_none().then_some(
            "the way back: the present version's templates were not found, so the new ones take their place",
        );
        let mut before = present.unwrap_or_else(|| deployed.clone());
        deployed.apimodel = apimodel.unwrap_or(deployed.apimodel);
        before.apimodel = deployed.apimodel.clone();
        Ok(Self { layout, deployed, templates: SampleTemplates { before, after: target }, caveat })
    }
}

struct Vm {
    index: u32,
    name: String,
    node: Node,
}

/// Makes the templates deploy a row of VMs that has the names of the pool's nodes in it.
fn deploy_pool(
    snapshot: &mut Snapshot,
    pool: &Pool,
    layout: &Layout,
    deployed: &mut GeneratorOutput,
) -> Vec<Vm> {
    let mut windows_prefix = None;
    for node in snapshot.nodes.iter_mut().filter(|node| node.pool == pool.name) {
        if let Some(name) = VmName::parse(&node.name, pool, &layout.suffix) {
            node.index = Some(name.index);
            let is_in_place =
                name.position == layout.pools.iter().position(|it| it.name == pool.name);
            if pool.windows && !pool.scale_set && is_in_place {
                windows_prefix.get_or_insert(name.prefix.to_owned());
            }
        }
    }
    let highest = match pool.name == CONTROL_PLANE {
        true => pool.count as u32 - 1,
        false if pool.scale_set => u32::MAX / 4,
        false => HIGHEST_INDEX,
    };
    let members = snapshot.members(pool, highest);
    let places = members.keys().next_back().map_or(1, |highest| *highest as usize + 1);
    let count = if pool.scale_set { members.len() } else { places };
    set_parameter(deployed, &format!("{}Count", pool.name), json!(count));
    // The VMs may be from before the generator changed its names for Windows.
    if let Some(prefix) = &windows_prefix {
        deployed.template["variables"][format!("{}VMNamePrefix", pool.name)] = json!(prefix);
    }
    let name = |index| match &windows_prefix {
        Some(prefix) => format!("{prefix}{index}"),
        None => layout.machine_name(&pool.name, index),
    };
    members.into_iter().map(|(index, node)| Vm { index, name: name(index), node }).collect()
}

/// The names of Windows VMs hold their pool's place in the apimodel, which a snapshot may not have seen.
fn put_windows_pools_in_place(snapshot: &mut Snapshot) {
    let suffix = snapshot.layout().suffix;
    let position = |pool: &Pool| {
        snapshot.nodes_of(pool).find_map(|node| VmName::parse(&node.name, pool, &suffix)?.position)
    };
    let mut pools = Vec::from_iter(snapshot.pools.iter().map(|it| (position(it), it.clone())));
    let masters = Vec::from_iter(pools.extract_if(.., |(_, pool)| pool.name == CONTROL_PLANE));
    let mut placed = Vec::from_iter(pools.extract_if(.., |(position, _)| position.is_some()));
    placed.sort_by_key(|(position, _)| *position);
    for (position, pool) in placed {
        let position = position.unwrap_or_default();
        // A pool that has no node leaves no other trace.
        while pools.len() < position {
            pools.push((None, Pool { name: format!("empty{}", pools.len()), ..Pool::default() }));
        }
        pools.insert(position, (None, pool));
    }
    snapshot.pools = pools.into_iter().chain(masters).map(|(_, pool)| pool).collect();
}

/// Takes out the workers of a real cluster that aks-engine did not make, each with a pool of its own.
fn take_other_machines(snapshot: &mut Snapshot) -> Vec<(Pool, Node)> {
    let mut others = Vec::new();
    let Some(suffix) = snapshot.name_suffix.as_ref().filter(|_| snapshot.taken.is_some()) else {
        return others;
    };
    snapshot.pools.retain_mut(|pool| {
        let is_other = |node: &mut Node| {
            node.pool == pool.name
                && pool.name != CONTROL_PLANE
                && VmName::parse(&node.name, pool, suffix).is_none()
        };
        let nodes = Vec::from_iter(snapshot.nodes.extract_if(.., is_other));
        pool.count -= nodes.len();
        let is_left = nodes.is_empty() || pool.count > 0;
        let apart = Pool { name: format!("other-{}", pool.name), ..pool.clone() };
        others.extend(nodes.into_iter().map(|node| (apart.clone(), node)));
        is_left
    });
    others
}

fn limits(snapshot: &Snapshot) -> Limits {
    let mut limits = Limits::default();
    limits.subnet_prefix = SUBNET_PREFIX;
    for pool in &snapshot.pools {
        let Some(size) = &pool.vm_size else { continue };
        let family = quota_family(size);
        limits
            .spare_family_cores
            .extend(pool.spare_family_cores.map(|it| (family.clone(), it as usize)));
        limits.families.insert(size.to_lowercase(), family);
    }
    limits
}
