//! What a plan asks of Azure, judged by the machines that each pool has now.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use replank_engine::Severity::Warning;
use replank_engine::{Context, Finding, StepError};
use serde_json::Value;

use super::needs::needs_of;
use super::room;
use super::room::{ADDRESSES, DISK_QUOTA, Demand, Disks, NIC_QUOTA, VM_QUOTA};
use crate::azure::{Arm, Disk, Nic, ResourceId, ScaleSet, Vm};
use crate::inventory::{Inventory, Pool};
use crate::json::{at, text};
use crate::plan::{Plan, Sample};
use crate::templates::Generated;
use crate::templates::addresses::address_count;
use crate::vm::deployable::region;

/// The one that stays, the one that is being taken, and the one that is being deleted.
const SNAPSHOTS_AT_ONCE: u64 = 3;

struct Resources {
    vms: Vec<Vm>,
    nics: Vec<Nic>,
    disks: Arc<[Disk]>,
    sets: Vec<ScaleSet>,
}

pub(crate) async fn inspect_room(
    context: &Context,
    arm: &Arm,
    generated: &Generated,
    cluster: &Inventory,
    plan: &Plan,
    snapshots: bool,
) -> Vec<Finding> {
    let unchecked = |checks: &[&str], error: StepError| {
        Vec::from_iter(
            checks.iter().map(|check| Warning.unless_refused(check, "the surge", error.clone())),
        )
    };
    let resources = match futures::try_join!(
        arm.list_vms(),
        arm.list_nics(),
        arm.list_disks(),
        arm.list_scale_sets()
    ) {
        Ok((vms, nics, disks, sets)) => Resources { vms, nics, disks, sets },
        Err(error) => {
            return unchecked(&[VM_QUOTA, DISK_QUOTA, NIC_QUOTA, ADDRESSES], error.into());
        }
    };
    let location =
        region(context, generated).or(resources.nics.first().map(|nic| nic.location.as_str()));
    let location = location.unwrap_or_default();
    let (offer, no_sizes) =
        (futures::try_join!(arm.vm_sizes(location), arm.quotas(location)), BTreeMap::new());
    let sizes = offer.as_ref().map_or(&no_sizes, |(sizes, _)| sizes);
    let demands = Vec::from_iter(plan.samples.iter().map(|sample| {
        let size = needs_of(&generated.template, &generated.parameters, &sample.pool)
            .size
            .unwrap_or_default();
        let cores_each = sizes.get(&size.to_lowercase()).copied().unwrap_or_default();
        let demand = resources.demand(cluster, plan, sample, snapshots);
        let wanted = address_count(&generated.template, &sample.pool);
        let added_addresses = resources.added_addresses(plan, &demand, wanted);
        Demand { size, cores_each, added_addresses, ..demand }
    }));

    let mut findings = match offer {
        Ok((_, quotas)) => [
            room::inspect_vm_quotas(&demands, &quotas),
            room::inspect_disk_quotas(&demands, &quotas),
        ]
        .concat(),
        Err(error) => unchecked(&[VM_QUOTA, DISK_QUOTA], error.into()),
    };
    let nics = room::nics_needed(&demands);
    if nics > 0 {
        match arm.network_quotas(location).await {
            Ok(quotas) => findings.extend(room::inspect_nic_quota(nics, &quotas)),
            Err(error) => findings.extend(unchecked(&[NIC_QUOTA], error.into())),
        }
    }
    findings.extend(room::inspect_availability_sets(&demands));
    let subnets = room::addresses_needed(&demands).into_iter().map(|(subnet, needed)| async move {
        match arm.subnet_usage(&subnet).await {
            Ok(usage) => room::inspect_subnet(&subnet, usage, needed),
            Err(error) => Some(Warning.unless_refused(
                ADDRESSES,
                format!("subnet {}", subnet.name()),
                error.into(),
            )),
        }
    });
    findings.extend(join_all(subnets).await.into_iter().flatten());
    findings
}

impl Resources {
    fn demand(&self, cluster: &Inventory, plan: &Plan, sample: &Sample, snapshots: bool) -> Demand {
        let (pool, planned) = (
            cluster.pools.get(&sample.pool).unwrap_or(&cluster.masters),
            plan.pools.get(&sample.pool),
        );
        let (window, to_replace) =
            planned.map_or((1, plan.masters.len()), |it| (u64::from(it.window), it.nodes.len()));
        let begun = pool.machines.iter().filter(|it| it.successor_index.is_some()).count();
        let vms = u64::from(sample.extra_vms.unwrap_or(0));
        let demand = Demand {
            pool: sample.pool.clone(),
            side_by_side: planned.is_some() && plan.pools_at_once > 1,
            vms,
            ..Demand::default()
        };
        if let Some(set) =
            pool.scale_set.as_ref().and_then(|it| self.sets.iter().find(|set| set.name == it.name))
        {
            return of_instances(
                at(&set.document, &["properties", "virtualMachineProfile"]),
                demand,
            );
        }
        // An old NIC and OS disk go while the next machine is under way.
        let lingering = (2 * window).min(to_replace as u64).saturating_sub(begun as u64);
        let Some(vm) = self.vm_of(pool) else { return demand };
        let nic = self.nics.iter().find(|nic| vm.nics.contains(&nic.id));
        let disk = |id: Option<&ResourceId>| self.disks.iter().find(|disk| Some(&disk.id) == id);
        let os_disks = disk(vm.os_disk.id.as_ref()).map(|disk| Disks {
            count: lingering,
            sku: disk.sku.clone(),
            size_gb: disk.size_gb,
            snapshots: false,
        });
        let etcd_disk =
            vm.data_disks.iter().find(|disk| disk.lun == Some(0) && snapshots && planned.is_none());
        let snapshots = disk(etcd_disk.and_then(|it| it.id.as_ref())).map(|disk| Disks {
            count: SNAPSHOTS_AT_ONCE.min(to_replace as u64),
            sku: "Standard_LRS".to_owned(),
            size_gb: disk.size_gb,
            snapshots: true,
        });
        Demand {
            nics: if vms > 0 { lingering } else { 0 },
            subnet: nic.and_then(|nic| nic.subnet.clone()),
            addresses_each: nic.map_or(0, |nic| nic.addresses),
            disks: os_disks.into_iter().chain(snapshots).collect(),
            set_members: vm.zone.is_none().then_some((pool.machines.len() + begun) as u64),
            ..demand
        }
    }

    /// How many addresses the pool's machines that are to be replaced lack, of the `wanted` that each is going to have.
    fn added_addresses(&self, plan: &Plan, demand: &Demand, wanted: u64) -> u64 {
        let present = |name: &str| {
            let vm = self.vms.iter().find(|vm| vm.name.eq_ignore_ascii_case(name))?;
            self.nics.iter().find(|nic| vm.nics.contains(&nic.id)).map(|nic| nic.addresses)
        };
        let planned = plan.pools.get(&demand.pool).map_or(&plan.masters, |pool| &pool.nodes);
        let present = planned.iter().map(|it| present(&it.name).unwrap_or(demand.addresses_each));
        present.map(|present| wanted.saturating_sub(present)).sum()
    }

    fn vm_of(&self, pool: &Pool) -> Option<&Vm> {
        pool.machines.iter().find_map(|machine| {
            self.vms.iter().find(|vm| vm.name.eq_ignore_ascii_case(&machine.name))
        })
    }
}

fn of_instances(profile: &Value, demand: Demand) -> Demand {
    let nic = &at(profile, &["networkProfile", "networkInterfaceConfigurations"])[0];
    let (addresses, os_disk) =
        (at(nic, &["properties", "ipConfigurations"]), at(profile, &["storageProfile", "osDisk"]));
    let disks = text(os_disk, &["managedDisk", "storageAccountType"]).map(|sku| Disks {
        count: demand.vms,
        sku: sku.to_owned(),
        size_gb: at(os_disk, &["diskSizeGB"]).as_u64().unwrap_or_default(),
        snapshots: false,
    });
    Demand {
        nics: demand.vms,
        subnet: text(&addresses[0], &["properties", "subnet", "id"]).map(ResourceId::from),
        addresses_each: addresses.as_array().map_or(0, Vec::len) as u64,
        disks: Vec::from_iter(disks),
        ..demand
    }
}
