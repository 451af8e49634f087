//! Making and rewriting NICs and VMs, with the checks that Azure makes.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::quotas::{size_of, subnets_of};
use super::roles::has_system_identity;
use super::{NIC, Nic, Provisioning, VM, Vm, cloud_key};
use crate::azure::aks_engine::pool_of;
use crate::azure::error::CloudError;
use crate::azure::{Azure, Cloud};
use crate::cluster::{EtcdVolume, MachineState};
use crate::description::CONTROL_PLANE_POOL;
use crate::json::Lookup;
use crate::{Harm, Role};

impl Vm {
    pub fn has_kept_os_disk(&self) -> bool {
        attaches_os_disk(self.spec.field("properties"))
    }

    /// The key of the disk on which a master keeps its etcd member.
    pub fn etcd_disk(&self) -> Option<&String> {
        self.data_disks.iter().find(|disk| disk.lun == 0).map(|disk| &disk.disk)
    }

    pub fn has_ephemeral_os_disk(&self) -> bool {
        let os_disk = self.spec.field("properties").field("storageProfile").field("osDisk");
        os_disk.field("diffDiskSettings").is_object()
    }
}

impl Azure<'_> {
    pub fn put_nic(&mut self, name: &str, body: &Value) -> Result<(), CloudError> {
        let key = cloud_key(name);
        let existing = self.cloud.nics.get(&key);
        if existing.is_some_and(|nic| nic.gone_at.is_some()) {
            let message = format!("Another operation on '{name}' is in progress.");
            return Err(CloudError::new(409, "AnotherOperationInProgress", message));
        }
        let properties = body.field("properties");
        let primary = properties.field("ipConfigurations")[0].field("properties");
        let Some(subnet) = primary.field("subnet").field("id").filled() else {
            let message = format!("The network interface '{name}' needs a subnet.");
            return Err(CloudError::new(400, "InvalidRequestFormat", message));
        };
        if existing.is_none() {
            self.check_nic_quota()?;
        }
        let held = existing.map_or(0, |nic| nic.subnets.len());
        self.check_subnet(subnet, subnets_of(properties).len().saturating_sub(held))?;
        let others = self.cloud.nics.iter().filter(|(other, _)| **other != key);
        let addresses = HashSet::<&str>::from_iter(others.map(|(_, nic)| &*nic.address));
        let taken = |address: &str| addresses.contains(address);
        let address = match (primary.field("privateIPAddress").filled(), existing) {
            (Some(address), _) if taken(address) => {
                let message = format!("The private IP address {address} is already allocated.");
                return Err(CloudError::new(400, "PrivateIPAddressInUse", message));
            }
            (Some(address), _) => address.to_owned(),
            (None, Some(nic)) => nic.address.clone(),
            (None, None) => (4..=u16::MAX)
                .map(|host| format!("10.240.{}.{}", host / 256, host % 256))
                .find(|address| !taken(address))
                .ok_or_else(|| CloudError::new(400, "SubnetIsFull", "The subnet is full."))?,
        };
        let nic = Nic {
            name: name.to_owned(),
            tags: body.field("tags").clone(),
            properties: properties.clone(),
            address,
            subnets: subnets_of(properties),
            foreign: existing.is_some_and(|nic| nic.foreign),
            vm: existing.and_then(|nic| nic.vm.clone()),
            reserved: existing.and_then(|nic| nic.reserved.clone()),
            gone_at: None,
        };
        let holder = nic
            .vm
            .as_ref()
            .filter(|vm| self.cloud.vms.get(*vm).is_some_and(|it| it.nics.first() == Some(&key)));
        if let Some(machine) = holder.and_then(|vm| self.cluster.machines.get_mut(vm)) {
            machine.address.clone_from(&nic.address);
        }
        self.note_change(nic.foreign, name);
        self.cloud.nics.insert(key, nic);
        Ok(())
    }

    /// Starts making or rewriting a VM, and says how long that takes.
    pub fn put_vm(&mut self, name: &str, body: &Value) -> Result<Duration, CloudError> {
        let key = cloud_key(name);
        if self.cloud.vms.contains_key(&key) {
            return self.rewrite_vm(&key, body);
        }
        let properties = body.field("properties");
        let cores = self.description.cores_of(size_of(properties));
        self.check_quota(cores)?;
        self.check_vm_quotas(properties)?;
        self.check_offer(body.field("properties"))?;
        if let Some(set) = properties.field("availabilitySet").field("id").filled()
            && !self.cloud.shared.contains(&cloud_key(set))
        {
            return Err(CloudError::new(404, "NotFound", format!("Resource {set} was not found.")));
        }
        let nics = properties.field("networkProfile").field("networkInterfaces").items().iter();
        let nics = nics.map(|nic| self.free_nic(nic.field("id").text(), &key));
        let nics = nics.collect::<Result<Vec<_>, _>>()?;
        if nics.is_empty() {
            return Err(invalid_parameter("Required parameter 'networkProfile' is missing."));
        }
        let windows = is_windows(properties);
        // The last of the checks are in here, so a refused VM leaves nothing behind.
        let (os_disk, data_disks) = self.provide_disks(name, body, windows)?;
        for nic in &nics {
            if let Some(nic) = self.cloud.nics.get_mut(nic) {
                (nic.vm, nic.reserved) = (Some(key.clone()), None);
            }
        }
        let vm = Vm {
            name: name.to_owned(),
            vm_id: self.cluster.ids.uuid(),
            foreign: false,
            tags: body.field("tags").clone(),
            spec: body.clone(),
            provisioning: Provisioning::Creating,
            created_at: self.cluster.clock.now,
            gone_at: None,
            cores,
            family: self.family_of(size_of(properties)).map(str::to_owned),
            windows,
            principal: has_system_identity(body).then(|| self.cluster.ids.uuid()),
            instance: None,
            nics,
            os_disk,
            data_disks,
            extensions: BTreeMap::new(),
            extension_profiles: Vec::new(),
        };
        let machine = self.machine_of(&vm);
        self.cluster.machines.insert(&key, machine);
        self.cloud.vms.insert(key.clone(), vm);
        self.describe_node(&key);
        self.cloud.vms_made += usize::from(!self.cluster.bootstrapping);
        Ok(self.cluster.settings.delays.vm_create)
    }

    /// The machine that a new VM is. It takes over what is on the disks that the VM has attached.
    fn machine_of(&mut self, vm: &Vm) -> MachineState {
        let Cloud { nics, disks, .. } = self.cloud;
        let pool = pool_of(&vm.name, &vm.tags);
        let role = if pool == CONTROL_PLANE_POOL { Role::ControlPlane } else { Role::Worker };
        let nic = vm.nics.first().and_then(|nic| nics.get(nic));
        let address = nic.map(|nic| nic.address.clone()).unwrap_or_default();
        let mut installation = disks.get_mut(&vm.os_disk).and_then(|disk| disk.installation.take());
        // To cloud-init a new VM is a first boot, so it puts the placeholders back in the API server's
        // manifest. The provisioning script, which would fill them in, does not run twice.
        if let Some(kept) = &mut installation {
            kept.api_server_lifetime = Some(Duration::ZERO);
        }
        let etcd_disk = vm.etcd_disk().filter(|_| role == Role::ControlPlane);
        let etcd_volume = etcd_disk
            .and_then(|disk| disks.get_mut(disk))
            .map(|disk| EtcdVolume { name: disk.name.clone(), member: disk.etcd_member.take() });
        MachineState {
            pool: Some(pool),
            windows: vm.windows,
            // A kubelet asks the cloud about its VM before it registers, and a new identity has no role yet.
            may_register: vm.principal.is_none(),
            installation,
            etcd_volume,
            ..MachineState::new(vm.vm_id.clone(), address, role, vm.cores, vm.created_at)
        }
    }

    pub fn is_running(&self, vm: &Vm) -> bool {
        self.cluster.machines.get(&cloud_key(&vm.name)).is_some_and(|machine| machine.powered_on)
    }

    fn rewrite_vm(&mut self, key: &str, body: &Value) -> Result<Duration, CloudError> {
        let vm = self.cloud.vms.get_mut(key).ok_or_else(|| CloudError::not_found(VM, key))?;
        if vm.gone_at.is_some() {
            let message = format!("VM '{}' is marked for deletion.", vm.name);
            return Err(CloudError::new(409, "OperationNotAllowed", message));
        }
        let (old, new) = (vm.spec.field("properties"), body.field("properties"));
        let differs =
            |section, field| old.field(section).field(field) != new.field(section).field(field);
        for (section, field) in [
            ("osProfile", "customData"),
            ("osProfile", "computerName"),
            ("storageProfile", "imageReference"),
            ("storageProfile", "osDisk"),
            ("availabilitySet", "id"),
        ] {
            if differs(section, field) {
                let message = format!("Changing property '{section}.{field}' is not allowed.");
                return Err(CloudError::new(409, "PropertyChangeNotAllowed", message));
            }
        }
        let entries = new.field("storageProfile").field("dataDisks").items();
        let same_disks = entries.len() == vm.data_disks.len()
            && entries.iter().zip(&vm.data_disks).all(|(entry, disk)| {
                let id = entry.field("managedDisk").field("id").filled();
                let name = id.and_then(|id| id.rsplit('/').next()).or(entry.field("name").filled());
                name.is_none_or(|name| cloud_key(name) == disk.disk)
            });
        if !same_disks
            || differs("hardwareProfile", "vmSize")
            || differs("networkProfile", "networkInterfaces")
        {
            return Err(CloudError::not_modelled("changing the size, NICs or disks of a VM"));
        }
        vm.tags = body.field("tags").clone();
        let (foreign, name) = (vm.foreign, vm.name.clone());
        let delays = self.cluster.settings.delays;
        let left =
            vm.created_at.saturating_add(delays.vm_create).saturating_sub(self.cluster.clock.now);
        self.note_change(foreign, &name);
        Ok(left.max(delays.small_write))
    }

    pub fn is_withdrawn(&self, size_or_sku: &str) -> bool {
        self.description.withdrawn.iter().any(|name| name.eq_ignore_ascii_case(size_or_sku))
    }

    /// The name in the id of a managed image, or of one in a gallery.
    pub fn custom_image_name(id: &str) -> Option<&str> {
        let (_, resource) = id.split_once("/providers/")?;
        resource.split_once("/images/")?.1.split('/').next()
    }

    pub(super) fn check_offer(&self, properties: &Value) -> Result<(), CloudError> {
        let size = properties.field("hardwareProfile").field("vmSize").text();
        let image = properties.field("storageProfile").field("imageReference");
        let custom = Self::custom_image_name(image.field("id").text()).unwrap_or_default();
        let missing = [
            (size, "SkuNotAvailable"),
            (image.field("sku").text(), "PlatformImageNotFound"),
            (custom, "ImageNotFound"),
        ]
        .into_iter()
        .find(|(name, _)| self.is_withdrawn(name));
        match missing.filter(|_| !self.cluster.bootstrapping) {
            Some((name, code)) => Err(CloudError::new(
                409,
                code,
                format!("'{name}' is not available in this location."),
            )),
            None => Ok(()),
        }
    }

    pub(super) fn check_quota(&self, cores: u32) -> Result<(), CloudError> {
        let used: u32 = self.cloud.vms.values().map(|vm| vm.cores).sum();
        let limit = self.cloud.core_quota;
        if self.cluster.bootstrapping || used.saturating_add(cores) <= limit {
            return Ok(());
        }
        let message = format!(
            "Operation could not be completed as it results in exceeding approved Total Regional \
             Cores quota. Current Limit: {limit}, Current Usage: {used}, \
             Additional Required: {cores}."
        );
        Err(CloudError::new(409, "OperationNotAllowed", message))
    }

    /// The key of the resource that `id` names, if that is in this group and of this type.
    pub(super) fn key_in(&self, resource_type: &str, id: &str) -> Option<String> {
        let prefix = cloud_key(&self.description.resource_id(resource_type, ""));
        cloud_key(id).strip_prefix(&prefix).map(str::to_owned)
    }

    fn free_nic(&self, id: &str, vm: &str) -> Result<String, CloudError> {
        let nic = self.key_in(NIC, id).and_then(|key| self.cloud.nics.get(&key));
        let nic = nic.filter(|nic| nic.gone_at.is_none()).ok_or_else(|| {
            CloudError::new(
                400,
                "InvalidResourceReference",
                format!("Resource {id} was not found."),
            )
        })?;
        self.check_nic_is_free(nic, Some(vm))?;
        Ok(cloud_key(&nic.name))
    }

    /// Whether the NIC may be given to the VM `taker`, or be deleted if there is none.
    pub(super) fn check_nic_is_free(
        &self,
        nic: &Nic,
        taker: Option<&str>,
    ) -> Result<(), CloudError> {
        let name = &nic.name;
        if let Some(vm) = &nic.vm {
            let message = format!("Network Interface {name} is used by existing resource {vm}.");
            return Err(CloudError::new(400, "NicInUse", message));
        }
        match &nic.reserved {
            Some((vm, until)) if *until > self.cluster.clock.now && taker != Some(vm) => {
                let seconds = self.cluster.settings.delays.nic_reservation.as_secs();
                let message = format!(
                    "Nic(s) in request is reserved for another Virtual Machine for {seconds} \
                     seconds. Please provide another nic(s) or retry later. Reserved VM: {vm}"
                );
                Err(CloudError::new(400, "NicReservedForAnotherVm", message))
            }
            _ => Ok(()),
        }
    }

    pub fn note_change(&mut self, foreign: bool, name: &str) {
        if foreign {
            self.cluster.record(Harm::ForeignResourceChanged { resource: name.to_owned() });
        }
    }
}

pub(super) fn attaches_os_disk(properties: &Value) -> bool {
    let option = properties.field("storageProfile").field("osDisk").field("createOption");
    option.text().eq_ignore_ascii_case("attach")
}

pub(super) fn invalid_parameter(message: &str) -> CloudError {
    CloudError::new(400, "InvalidParameter", message)
}

fn is_windows(properties: &Value) -> bool {
    let os_type = properties.field("storageProfile").field("osDisk").field("osType");
    os_type.text().eq_ignore_ascii_case("windows")
        || properties.field("osProfile").field("windowsConfiguration").is_object()
}
