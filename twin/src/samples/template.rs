//! A sample's `azuredeploy.json` and its parameters, in aks-engine's conventions.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::shape::{
    CLIENT_ID, CLIENT_SECRET, ETCD_VERSION, FIRST_MASTER_ADDRESS, KEY_PAIRS, Shape, VM_SIZE, fake,
    image,
};
use crate::json::Lookup;
use crate::world::{EXTENSION, MASTER, NIC, VM};

const SCHEMAS: &str = "https://schema.management.azure.com/schemas/2015-01-01";

/// The name, type and value of each parameter that the parameters file sets.
fn given(shape: &Shape) -> Vec<(String, &'static str, Value)> {
    let dns_suffix = if shape.on_hub { "cloudapp.stack.example" } else { "cloudapp.azure.example" };
    let mut given = Vec::from(
        [
            ("aksEngineVersion", "string", "sample"),
            ("etcdVersion", "string", ETCD_VERSION),
            ("firstConsecutiveStaticIP", "string", FIRST_MASTER_ADDRESS),
            ("fqdnEndpointSuffix", "string", dns_suffix),
            ("generatorCode", "string", "aksengine"),
            ("linuxAdminUsername", "string", "azureuser"),
            ("location", "string", shape.location()),
            ("masterEndpointDNSNamePrefix", "string", shape.name),
            ("masterVMSize", "string", VM_SIZE),
            ("orchestratorName", "string", "k8s"),
            ("servicePrincipalClientId", "securestring", CLIENT_ID),
            ("servicePrincipalClientSecret", "securestring", CLIENT_SECRET),
        ]
        .map(|(name, kind, value)| (name.to_owned(), kind, json!(value))),
    );
    for (part, kind) in [("Certificate", "string"), ("PrivateKey", "securestring")] {
        let peers = (0..shape.masters).map(|index| format!("etcdPeer{part}{index}"));
        for name in KEY_PAIRS.iter().map(|pair| format!("{pair}{part}")).chain(peers) {
            let value = json!(BASE64_STANDARD.encode(fake(&name)));
            given.push((name, kind, value));
        }
    }
    for (pool, count) in shape.pools {
        given.push((format!("{pool}Count"), "int", json!(count)));
        given.push((format!("{pool}VMSize"), "string", json!(VM_SIZE)));
    }
    given
}

pub(super) fn parameters(shape: &Shape) -> Value {
    let values = given(shape).into_iter().map(|(name, _, value)| (name, json!({ "value": value })));
    json!({
        "$schema": format!("{SCHEMAS}/deploymentParameters.json#"),
        "contentVersion": "1.0.0.0",
        "parameters": Value::from_iter(values),
    })
}

pub(super) fn template(shape: &Shape, version: &str) -> Value {
    let mut declared: Value =
        given(shape).into_iter().map(|(name, kind, _)| (name, json!({ "type": kind }))).collect();
    declared["nameSuffix"] = json!({ "type": "string", "defaultValue": shape.suffix });
    declared["masterOffset"] =
        json!({ "type": "int", "defaultValue": 0, "allowedValues": [0, 1, 2, 3, 4] });
    let mut resources = Vec::new();
    for (pool, _) in shape.pools {
        declared[format!("{pool}Offset")] = json!({ "type": "int", "defaultValue": 0 });
        resources.extend(Pool(pool).resources(version));
    }
    resources.extend(network());
    resources.extend(Pool(MASTER).resources(version));
    let fqdn = "[reference(concat('Microsoft.Network/publicIPAddresses/', \
                variables('masterPublicIPAddressName'))).dnsSettings.fqdn]";
    json!({
        "$schema": format!("{SCHEMAS}/deploymentTemplate.json#"),
        "contentVersion": "1.0.0.0",
        "parameters": declared,
        "variables": variables(shape, version),
        "resources": resources,
        "outputs": { "masterFQDN": { "type": "string", "value": fqdn } },
    })
}

fn variables(shape: &Shape, version: &str) -> Value {
    let named = |part: &str| {
        format!("[concat(parameters('orchestratorName'), '-{part}-', parameters('nameSuffix'))]")
    };
    let each_master = |text: &dyn Fn(usize) -> String| Vec::from_iter((0..5).map(text));
    let peer_keys =
        (0..shape.masters).map(|index| format!("[parameters('etcdPeerPrivateKey{index}')]"));
    let members = |count: usize| {
        let member = |at| {
            format!(
                "variables('masterVMNames')[{at}], '=', variables('masterPrivateIpAddrs')[{at}]"
            )
        };
        format!("[concat({})]", Vec::from_iter((0..count).map(member)).join(", ',', "))
    };
    let mut variables = json!({
        "apiVersionCompute": "2020-06-01",
        "apiVersionNetwork": "2018-11-01",
        "location": "[parameters('location')]",
        "orchestratorNameVersionTag": format!("Kubernetes:{version}"),
        "masterCount": shape.masters,
        "masterFqdnPrefix": shape.name,
        "masterVMNames": each_master(&|at| format!("[concat(variables('masterVMNamePrefix'), '{at}')]")),
        "masterFirstAddrOctet4": "[split(parameters('firstConsecutiveStaticIP'), '.')[3]]",
        "masterPrivateIpAddrs": each_master(&|at| {
            format!("[concat('10.240.255.', add({at}, int(variables('masterFirstAddrOctet4'))))]")
        }),
        "masterEtcdClusterStates": [members(1), members(3), members(5)],
        "etcdPeerPrivateKeys": Vec::from_iter(peer_keys),
        "masterLbName": named("master-lb"),
        "masterLbID": "[resourceId('Microsoft.Network/loadBalancers', variables('masterLbName'))]",
        "masterPublicIPAddressName": named("master-ip"),
        "nsgName": "[concat(variables('masterVMNamePrefix'), 'nsg')]",
        "routeTableName": "[concat(variables('masterVMNamePrefix'), 'routetable')]",
        "virtualNetworkName": named("vnet"),
        "vnetID": "[resourceId('Microsoft.Network/virtualNetworks', variables('virtualNetworkName'))]",
        "vnetSubnetID": "[concat(variables('vnetID'), '/subnets/k8s-subnet')]",
        "provisionScriptParametersCommon": format!(
            "[concat('KUBELET_PRIVATE_KEY=', parameters('clientPrivateKey'), ' KUBERNETES_VERSION={version} \
             SERVICE_PRINCIPAL_CLIENT_SECRET=', parameters('servicePrincipalClientSecret'))]"
        ),
        "provisionScriptParametersMaster":
            "[concat('MASTER_VM_NAME=', variables('masterVMNames')[variables('masterOffset')], \
             ' CA_PRIVATE_KEY=', parameters('caPrivateKey'), \
             ' ETCD_PEER_PRIVATE_KEYS=', string(variables('etcdPeerPrivateKeys')))]",
    });
    for pool in shape.pools.iter().map(|(pool, _)| *pool).chain([MASTER]) {
        let from_parameters: &[&str] =
            if pool == MASTER { &["Offset"] } else { &["Count", "Offset", "VMSize"] };
        for name in from_parameters.iter().map(|part| format!("{pool}{part}")) {
            variables[&name] = json!(format!("[parameters('{name}')]"));
        }
        variables[format!("{pool}VMNamePrefix")] = json!(shape.prefix(pool));
        variables[format!("{pool}AvailabilitySet")] =
            json!(format!("[concat('{pool}-availabilitySet-', parameters('nameSuffix'))]"));
    }
    variables
}

fn resource(resource_type: &str, name: &str, depends_on: &[&str], properties: Value) -> Value {
    let provider =
        if resource_type.starts_with("Microsoft.Compute") { "Compute" } else { "Network" };
    let mut resource = json!({
        "apiVersion": format!("[variables('apiVersion{provider}')]"),
        "type": resource_type,
        "name": format!("[{name}]"),
        "location": "[variables('location')]",
        "tags": null,
        "properties": properties,
    });
    if !depends_on.is_empty() {
        resource["dependsOn"] =
            depends_on.iter().map(|expression| format!("[{expression}]")).collect();
    }
    resource
}

fn network() -> [Value; 5] {
    let shared = |kind: &str, variable: &str, depends_on: &[&str], properties| {
        let name = format!("variables('{variable}')");
        resource(&format!("Microsoft.Network/{kind}"), &name, depends_on, properties)
    };
    [
        shared("networkSecurityGroups", "nsgName", &[], json!({ "securityRules": [] })),
        shared("routeTables", "routeTableName", &[], json!({})),
        shared(
            "virtualNetworks",
            "virtualNetworkName",
            &[
                "concat('Microsoft.Network/networkSecurityGroups/', variables('nsgName'))",
                "concat('Microsoft.Network/routeTables/', variables('routeTableName'))",
            ],
            json!({ "subnets": [{ "name": "k8s-subnet", "properties": { "addressPrefix": "10.240.0.0/16" } }] }),
        ),
        shared(
            "publicIPAddresses",
            "masterPublicIPAddressName",
            &[],
            json!({ "dnsSettings": { "domainNameLabel": "[variables('masterFqdnPrefix')]" } }),
        ),
        shared(
            "loadBalancers",
            "masterLbName",
            &[
                "concat('Microsoft.Network/publicIPAddresses/', variables('masterPublicIPAddressName'))",
            ],
            json!({ "backendAddressPools": [{ "name": "masters" }] }),
        ),
    ]
}

/// The masters or an agent pool. Its methods give expressions without their brackets.
struct Pool<'a>(&'a str);

impl Pool<'_> {
    fn variable(&self, part: &str) -> String {
        format!("variables('{}{part}')", self.0)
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

    fn resources(&self, version: &str) -> [Value; 4] {
        let count = format!("[sub({}, {})]", self.variable("Count"), self.variable("Offset"));
        let looped = |name: &str, mut resource: Value| {
            resource["copy"] = json!({ "count": count, "name": name });
            resource
        };
        let set = json!({ "platformFaultDomainCount": 3, "platformUpdateDomainCount": 3 });
        [
            looped("nicLoopNode", self.nic()),
            resource(
                "Microsoft.Compute/availabilitySets",
                &self.variable("AvailabilitySet"),
                &[],
                set,
            ),
            looped("vmLoopNode", self.vm(version)),
            looped("vmLoopNode", self.extension()),
        ]
    }

    fn nic(&self) -> Value {
        let mut depends_on = vec!["variables('vnetID')"];
        let mut address = json!({
            "primary": true,
            "privateIPAllocationMethod": "Dynamic",
            "subnet": { "id": "[variables('vnetSubnetID')]" },
        });
        if self.0 == MASTER {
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

    fn vm(&self, version: &str) -> Value {
        let (name, nic, set) = (self.vm_name(), self.nic_name(), self.variable("AvailabilitySet"));
        let mut properties = json!({
            "availabilitySet": { "id": format!("[resourceId('Microsoft.Compute/availabilitySets', {set})]") },
            "hardwareProfile": { "vmSize": format!("[parameters('{}VMSize')]", self.0) },
            "networkProfile": {
                "networkInterfaces": [{ "id": format!("[resourceId('{NIC}', concat({nic}))]") }],
            },
            "osProfile": {
                "adminUsername": "[parameters('linuxAdminUsername')]",
                "computerName": format!("[concat({name})]"),
                "customData": self.custom_data(version),
                "linuxConfiguration": { "disablePasswordAuthentication": true },
            },
            "storageProfile": {
                "dataDisks": null,
                "imageReference": { "publisher": "example", "offer": "aks", "sku": "ubuntu-2204", "version": "1.0.0" },
                "osDisk": { "caching": "ReadWrite", "createOption": "FromImage" },
            },
        });
        if self.0 == MASTER {
            let disk = format!("[concat({name}, '-etcddisk')]");
            let disks =
                json!([{ "createOption": "Empty", "diskSizeGB": 256, "lun": 0, "name": disk }]);
            properties.put(&["storageProfile", "dataDisks"], disks);
        }
        let needs_nic = format!("concat('{NIC}/', {nic})");
        let needs_set = format!("concat('Microsoft.Compute/availabilitySets/', {set})");
        let mut vm =
            resource(VM, &format!("concat({name})"), &[&needs_nic, &needs_set], properties);
        vm["tags"] = json!({
            "aksEngineVersion": "[parameters('aksEngineVersion')]",
            "creationSource": format!("[concat(parameters('generatorCode'), '-', {name})]"),
            "orchestrator": "[variables('orchestratorNameVersionTag')]",
            "poolName": self.0,
            "resourceNameSuffix": "[parameters('nameSuffix')]",
        });
        vm
    }

    fn custom_data(&self, version: &str) -> String {
        let file = |path: &str, component: &str| {
            let content = gzip_base64(&format!("image: {}\n", image(component, version)));
            format!(
                "- path: /etc/kubernetes/{path}\n  encoding: gzip\n  content: !!binary |\n    {content}\n"
            )
        };
        let head = "#cloud-config\nwrite_files:\n";
        if self.0 != MASTER {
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
        let (role, extra) = match self.0 {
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

fn gzip_base64(text: &str) -> String {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    let packed = packer.write_all(text.as_bytes()).and_then(|()| packer.finish());
    BASE64_STANDARD.encode(packed.expect("writing to memory does not fail"))
}
