//! What the twin tells about the resource group.

use crate::azure::{Azure, Cloud};
use crate::json::Lookup;
use crate::{Harm, Machine, ResourceKind};

impl Azure<'_> {
    /// The NICs, OS disks and role assignments that have no VM now.
    pub fn leaks(&self) -> Vec<Harm> {
        let leak = |kind, name: &str| Harm::ResourceLeaked { kind, name: name.to_owned() };
        let Cloud { nics, disks, role_assignments, .. } = &*self.cloud;
        let nics = nics.values().filter(|nic| nic.vm.is_none() && nic.gone_at.is_none());
        let disks =
            disks.values().filter(|disk| disk.is_os && disk.vm.is_none() && disk.gone_at.is_none());
        let roles = role_assignments.values().filter(|it| !self.principal_exists(&it.principal));
        (nics.map(|nic| leak(ResourceKind::Nic, &nic.name)))
            .chain(disks.map(|disk| leak(ResourceKind::OsDisk, &disk.name)))
            .chain(roles.map(|role| leak(ResourceKind::RoleAssignment, &role.name)))
            .collect()
    }

    /// Adds what only a VM has to the record of its machine.
    pub fn complete_record(&self, machine: &mut Machine) {
        let Some(vm) = self.cloud.vms.get(&machine.name) else { return };
        machine.name.clone_from(&vm.name);
        machine.roles = self.roles_of(vm);
        machine.extension_profiles.clone_from(&vm.extension_profiles);
        machine.data_disks = (vm.data_disks.iter().filter(|disk| !disk.volume))
            .filter_map(|entry| Some(self.cloud.disks.get(&entry.disk)?.unique_id.clone()))
            .collect();
    }

    pub fn taken_on_trust(&self) -> Vec<String> {
        let types = self.cloud.types_not_modelled.iter();
        let stored = types.map(|name| format!("resources of type {name}, which are only stored"));
        let mut parameters = self.description.generated.parameters.field("parameters").members();
        let secrets = parameters
            .any(|(_, entry)| entry.field("reference").is_object())
            .then(|| "parameters from a key vault, whose secrets are taken to exist".to_owned());
        stored.chain(secrets).collect()
    }
}
