//! The resources of a sample's masters, or of one of its agent pools.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::shape::{Identity, MASTER, Pool, Shape, image};
use super::template::resource;
use crate::azure::resources::blobs::STORAGE_ACCOUNT;
use crate::azure::resources::roles::ROLE_ASSIGNMENT;
use crate::azure::resources::scale_sets::SCALE_SET;
use crate::azure::resources::{EXTENSION, NIC, VM};
use crate::json::Lookup;

const CONTRIBUTOR: &str = "b24988ac-6180-42a0-ab88-20f7382dd24c";
const READER: &str = "acdd72a7-3385-48ef-bd42-f606fba81ae7";
const USER_IDENTITY: &str =
    "resourceId('Microsoft.ManagedIdentity/userAssignedIdentities/', 'nodes')";

/// Its methods give expressions without their brackets.
pub(super) struct Machines<'a> {
    pub shape: &'a Shape<'a>,
    pub pool: Pool<'a>,
    pub version: &'a str,
}

impl Machines<'_> {
    fn variable(&self, part: &str) -> String {
        format!("variables('{}{part}')", self.pool.name)
    }

    fn index(&self) -> String {
        format!("copyIndex({})", self.variable("Offset"))
    }

    /// The arguments of a `concat` that gives a VM's name.
    fn vm_name(&self) -> String {
        format!("{}, {}", self.variable("VMNamePrefix"), self.index())
    }

    fn nic_name(&self) -> String {
        format!("{}, 'nic-', {}", self.variable("VMNamePrefix"), self.index())
    }

    pub fn resources(&self) -> Vec<Value> {
        if self.pool.scale_set {
            let role =
                self.role(&format!("concat('{SCALE_SET}/', {})", self.variable("VMNamePrefix")));
            return [self.scale_set()].into_iter().chain(role).collect();
        }
        let count = format!("[sub({}, {})]", self.variable("Count"), self.variable("Offset"));
        let looped = |name: &str, mut resource: Value| {
            resource["copy"] = json!({ "count": count, "name": name });
            resource
        };
        let set = json!({ "platformFaultDomainCount": 3, "platformUpdateDomainCount": 3 });
        let mut resources = vec![
            looped("nicLoopNode", self.nic()),
            resource(
                "Microsoft.Compute/availabilitySets",
                &self.variable("AvailabilitySet"),
                &[],
                set,
            ),
            looped("vmLoopNode", self.vm()),
            looped("vmLoopNode", self.extension()),
        ];
        let role = self.role(&format!("concat('{VM}/', {})", self.vm_name()));
        resources.extend(role.map(|role| looped("vmLoopNode", role)));
        if self.shape.unmanaged {
            resources.push(resource(
                STORAGE_ACCOUNT,
                &format!("concat('{}0')", self.pool.name),
                &[],
                Value::Null,
            ));
        }
        resources
    }

    fn role(&self, holder: &str) -> Option<Value> {
        let principal = format!("[reference({holder}, '2017-03-30', 'Full').identity.principalId]");
        let role = if self.pool.name == MASTER { CONTRIBUTOR } else { READER };
        (self.shape.identity == Identity::System).then(|| {
            role_assignment(&format!("guid({holder}, 'vmidentity')"), holder, &principal, role)
        })
    }

    fn identity(&self) -> Value {
        match self.shape.identity {
            Identity::ServicePrincipal => Value::Null,
            Identity::System => json!({ "type": "SystemAssigned" }),
            Identity::User => {
                json!({ "type": "UserAssigned", "userAssignedIdentities": { format!("[{USER_IDENTITY}]"): {} } })
            }
        }
    }

    /// The VM's parts, as a model for many.
    fn scale_set(&self) -> Value {
        let (prefix, vm, nic) = (self.variable("VMNamePrefix"), self.vm(), self.nic());
        let mut os = vm["properties"]["osProfile"].clone();
        os.put(&["computerName"], Value::Null);
        os["computerNamePrefix"] = json!(format!("[{prefix}]"));
        let mut network = nic["properties"].clone();
        network["ipConfigurations"][0]["properties"]["loadBalancerBackendAddressPools"] = json!([]);
        let properties = json!({
            "overprovision": false,
            "singlePlacementGroup": false,
            "upgradePolicy": { "mode": "Manual" },
            "virtualMachineProfile": {
                "extensionProfile": { "extensions": [{ "name": "vmssCSE", "properties": self.extension()["properties"] }] },
                "networkProfile": { "networkInterfaceConfigurations": [{ "name": "nic", "properties": network }] },
                "osProfile": os,
                "storageProfile": vm["properties"]["storageProfile"],
            },
        });
        let mut set = resource(SCALE_SET, &prefix, &[], properties);
        set["sku"] = json!({ "name": vm["properties"]["hardwareProfile"]["vmSize"], "tier": "Standard", "capacity": self.pool.count });
        set["tags"] = vm["tags"].clone();
        set["tags"]["creationSource"] =
            json!(format!("[concat(parameters('generatorCode'), '-', {prefix})]"));
        set.put(&["dependsOn"], nic["dependsOn"].clone());
        set.put(&["identity"], self.identity());
        set.put(&["zones"], json!(self.shape.zones.then_some(["1", "2", "3"])));
        set
    }

    /// Where the disks are unmanaged, makes this one a blob. An account holds the disks of two agents.
    fn place_disk(&self, disk: &mut Value, label: &str) {
        if self.shape.unmanaged {
            let number = if self.pool.name == MASTER {
                "0".to_owned()
            } else {
                format!("div({}, 2)", self.index())
            };
            let account = format!("concat('{STORAGE_ACCOUNT}/{}', {number})", self.pool.name);
            let endpoint = format!("reference({account}, '2018-07-01').primaryEndpoints.blob");
            disk["name"] = json!(format!("[concat({}, '-{label}')]", self.vm_name()));
            disk["vhd"] = json!({ "uri": format!("[concat({endpoint}, 'vhds/', {}, '-{label}.vhd')]", self.vm_name()) });
        }
    }

    fn nic(&self) -> Value {
        let mut depends_on =
            Vec::from_iter((!self.shape.custom_network).then_some("variables('vnetID')"));
        let mut address = json!({
            "primary": true,
            "privateIPAllocationMethod": "Dynamic",
            "subnet": { "id": "[variables('vnetSubnetID')]" },
        });
        if self.pool.name == MASTER {
            depends_on.push("variables('masterLbName')");
            address["privateIPAllocationMethod"] = json!("Static");
            address["privateIPAddress"] =
                json!(format!("[variables('masterPrivateIpAddrs')[{}]]", self.index()));
            let backend = "[concat(variables('masterLbID'), '/backendAddressPools/masters')]";
            address["loadBalancerBackendAddressPools"] = json!([{ "id": backend }]);
        }
        let properties =
            json!({ "ipConfigurations": [{ "name": "ipconfig1", "properties": address }] });
        resource(NIC, &format!("concat({})", self.nic_name()), &depends_on, properties)
    }

    fn vm(&self) -> Value {
        let (name, nic, set) = (self.vm_name(), self.nic_name(), self.variable("AvailabilitySet"));
        let mut properties = json!({
            "availabilitySet": { "id": format!("[resourceId('Microsoft.Compute/availabilitySets', {set})]") },
            "hardwareProfile": { "vmSize": format!("[parameters('{}VMSize')]", self.pool.name) },
            "networkProfile": {
                "networkInterfaces": [{ "id": format!("[resourceId('{NIC}', concat({nic}))]") }],
            },
            "osProfile": {
                "adminUsername": "[parameters('linuxAdminUsername')]",
                "computerName": format!("[concat({name})]"),
                "customData": self.custom_data(),
                "linuxConfiguration": { "disablePasswordAuthentication": true },
            },
            "storageProfile": {
                "dataDisks": null,
                "imageReference": { "publisher": "example", "offer": "aks", "sku": "ubuntu-2204", "version": "1.0.0" },
                "osDisk": { "caching": "ReadWrite", "createOption": "FromImage" },
            },
        });
        let data_disk = |lun| {
            let mut disk = json!({ "createOption": "Empty", "diskSizeGB": 64, "lun": lun });
            self.place_disk(&mut disk, &format!("datadisk{lun}"));
            disk
        };
        if self.pool.name == MASTER {
            let name = format!("[concat({name}, '-etcddisk')]");
            let mut disk =
                json!({ "createOption": "Empty", "diskSizeGB": 256, "lun": 0, "name": name });
            self.place_disk(&mut disk, "etcddisk");
            properties.put(&["storageProfile", "dataDisks"], json!([disk]));
        } else if self.pool.data_disks > 0 {
            properties.put(
                &["storageProfile", "dataDisks"],
                (0..self.pool.data_disks).map(data_disk).collect(),
            );
        }
        self.place_disk(&mut properties["storageProfile"]["osDisk"], "osdisk");
        if self.pool.is_windows() {
            let os = &mut properties["osProfile"];
            os.put(&["linuxConfiguration"], Value::Null);
            os["adminPassword"] = json!("[parameters('windowsAdminPassword')]");
            os["windowsConfiguration"] = json!({ "enableAutomaticUpdates": false });
            properties["storageProfile"]["imageReference"]["sku"] = json!("windows-2022");
        }
        let needs_nic = format!("concat('{NIC}/', {nic})");
        let needs_set = format!("concat('Microsoft.Compute/availabilitySets/', {set})");
        let mut vm =
            resource(VM, &format!("concat({name})"), &[&needs_nic, &needs_set], properties);
        vm["tags"] = json!({
            "aksEngineVersion": "[parameters('aksEngineVersion')]",
            "creationSource": format!("[concat(parameters('generatorCode'), '-', {name})]"),
            "orchestrator": "[variables('orchestratorNameVersionTag')]",
            "poolName": self.pool.name,
            "resourceNameSuffix": if self.pool.is_windows() { "[take(parameters('nameSuffix'), 5)]" } else { "[parameters('nameSuffix')]" },
        });
        vm.put(&["identity"], self.identity());
        if self.shape.zones {
            vm["zones"] = json!([format!("[string(add(mod({}, 3), 1))]", self.index())]);
            vm["properties"].put(&["availabilitySet"], Value::Null);
        }
        if let Some(needs) = vm["dependsOn"].as_array_mut().filter(|_| self.shape.unmanaged) {
            needs.push(json!(format!("{STORAGE_ACCOUNT}/{}0", self.pool.name)));
        }
        vm
    }

    fn custom_data(&self) -> String {
        let file = |path: &str, component: &str| {
            let content = gzip_base64(&format!("image: {}\n", image(component, self.version)));
            format!(
                "- path: /etc/kubernetes/{path}\n  encoding: gzip\n  content: !!binary |\n    {content}\n"
            )
        };
        let head = "#cloud-config\nwrite_files:\n";
        if self.pool.name != MASTER {
            return format!("[base64(concat('{head}{}'))]", file("kubelet.yaml", "kubelet"));
        }
        let manifests = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
            .map(|component| file(&format!("manifests/{component}.yaml"), component))
            .concat();
        format!(
            "[base64(concat('{head}{manifests}- path: /etc/default/etcd\n  content: --initial-cluster ', \
             variables('masterEtcdClusterStates')[div(variables('masterCount'), 2)]))]"
        )
    }

    fn extension(&self) -> Value {
        let (role, extra) = match self.pool.name {
            MASTER => ("master", "variables('provisionScriptParametersMaster'), ' ', "),
            _ => ("agent", ""),
        };
        let command = format!(
            "[concat(variables('provisionScriptParametersCommon'), ' ', {extra}'provision')]"
        );
        let properties = json!({
            "publisher": "Microsoft.Azure.Extensions",
            "type": "CustomScript",
            "typeHandlerVersion": "2.0",
            "settings": {},
            "protectedSettings": { "commandToExecute": command },
        });
        let name = format!("concat({}, '/cse', '-{role}-', {})", self.vm_name(), self.index());
        resource(EXTENSION, &name, &[&format!("concat('{VM}/', {})", self.vm_name())], properties)
    }
}

#[expect(clippy::expect_used, reason = "no input can make it fail")]
pub(super) fn gzip_base64(text: &str) -> String {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    let packed = packer.write_all(text.as_bytes()).and_then(|()| packer.finish());
    BASE64_STANDARD.encode(packed.expect("writing to memory does not fail"))
}

pub(super) fn user_identity() -> [Value; 2] {
    let identity = resource(
        "Microsoft.ManagedIdentity/userAssignedIdentities",
        "concat('nodes')",
        &[],
        Value::Null,
    );
    let principal = format!("[reference({USER_IDENTITY}, '2018-11-30').principalId]");
    [identity, role_assignment("guid('nodes')", USER_IDENTITY, &principal, CONTRIBUTOR)]
}

fn role_assignment(name: &str, depends_on: &str, principal: &str, role: &str) -> Value {
    let role = format!(
        "[concat(subscription().id, '/providers/Microsoft.Authorization/roleDefinitions/{role}')]"
    );
    let mut assignment = resource(
        ROLE_ASSIGNMENT,
        name,
        &[depends_on],
        json!({ "principalId": principal, "roleDefinitionId": role }),
    );
    assignment.put(&["location"], Value::Null);
    assignment
}
