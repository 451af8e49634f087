//! A sample's `azuredeploy.json` and its parameters, in aks-engine's conventions.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::machines::{Machines, user_identity};
use super::shape::{
    CLIENT_ID, CLIENT_SECRET, CUSTOM_SUBNET, ETCD_VERSION, FIRST_MASTER_ADDRESS, Identity,
    KEY_PAIRS, MASTER, Pool, Shape, VM_SIZE, fake,
};

const SCHEMAS: &str = "https://schema.management.azure.com/schemas/2015-01-01";

/// The name, type and value of each parameter that the parameters file sets.
fn given(shape: &Shape, version: &str) -> Vec<(String, &'static str, Value)> {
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
    if shape.pools.iter().any(Pool::is_windows) {
        given.push(("kubeBinariesVersion".to_owned(), "string", json!(version)));
        given.push((
            "windowsAdminPassword".to_owned(),
            "securestring",
            json!(fake("windowsAdminPassword")),
        ));
    }
    for Pool { name: pool, count, .. } in &shape.pools {
        given.push((format!("{pool}Count"), "int", json!(count)));
        given.push((format!("{pool}VMSize"), "string", json!(VM_SIZE)));
    }
    given
}

pub(super) fn parameters(shape: &Shape, version: &str) -> Value {
    let values =
        given(shape, version).into_iter().map(|(name, _, value)| (name, json!({ "value": value })));
    json!({
        "$schema": format!("{SCHEMAS}/deploymentParameters.json#"),
        "contentVersion": "1.0.0.0",
        "parameters": Value::from_iter(values),
    })
}

pub(super) fn template(shape: &Shape, version: &str) -> Value {
    let mut declared: Value = given(shape, version)
        .into_iter()
        .map(|(name, kind, _)| (name, json!({ "type": kind })))
        .collect();
    declared["nameSuffix"] = json!({ "type": "string", "defaultValue": shape.suffix });
    declared["masterOffset"] =
        json!({ "type": "int", "defaultValue": 0, "allowedValues": [0, 1, 2, 3, 4] });
    let mut resources = Vec::new();
    for &pool in &shape.pools {
        declared[format!("{}Offset", pool.name)] = json!({ "type": "int", "defaultValue": 0 });
        resources.extend(Machines { shape, pool, version }.resources());
    }
    resources.extend(
        network().into_iter().filter(|it| {
            !shape.custom_network || it["type"] != "Microsoft.Network/virtualNetworks"
        }),
    );
    resources
        .extend(Machines { shape, pool: Pool::of(MASTER, shape.masters), version }.resources());
    if shape.identity == Identity::User {
        resources.extend(user_identity());
    }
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
    if shape.custom_network {
        variables["vnetSubnetID"] = json!(CUSTOM_SUBNET);
    }
    for pool in shape.pools.iter().map(|pool| pool.name).chain([MASTER]) {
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

pub(super) fn resource(
    resource_type: &str,
    name: &str,
    depends_on: &[&str],
    properties: Value,
) -> Value {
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
