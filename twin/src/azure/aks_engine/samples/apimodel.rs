//! A sample's `apimodel.json`.

use serde_json::{Value, json};

use super::shape::{
    CLIENT_ID, CLIENT_SECRET, CUSTOM_SUBNET, ETCD_VERSION, FIRST_MASTER_ADDRESS, Identity,
    KEY_PAIRS, Shape, VM_SIZE, fake, image,
};
use crate::json::without_nulls;

pub(super) fn apimodel(shape: &Shape, version: &str) -> Value {
    let pools = shape.pools.iter().map(|pool| {
        without_nulls(json!({
            "name": pool.name, "count": pool.count, "vmSize": VM_SIZE,
            "osType": if pool.is_windows() { "Windows" } else { "Linux" },
            "availabilityProfile": if pool.scale_set { "VirtualMachineScaleSets" } else { "AvailabilitySet" },
            "storageProfile": shape.storage_profile(),
            "distro": (!pool.is_windows()).then_some("aks-ubuntu-22.04"),
            "diskSizesGB": (pool.data_disks > 0).then(|| vec![64; pool.data_disks]),
            "vnetSubnetID": shape.custom_network.then_some(CUSTOM_SUBNET),
        }))
    });
    let mut properties = json!({
        "orchestratorProfile": orchestrator(shape, version),
        "masterProfile": {
            "count": shape.masters, "dnsPrefix": shape.name, "vmSize": VM_SIZE,
            "firstConsecutiveStaticIP": FIRST_MASTER_ADDRESS,
            "availabilityProfile": "AvailabilitySet", "storageProfile": shape.storage_profile(),
            "distro": "aks-ubuntu-22.04", "cosmosEtcd": false,
        },
        "agentPoolProfiles": Vec::from_iter(pools),
        "linuxProfile": {
            "adminUsername": "azureuser",
            "ssh": { "publicKeys": [{ "keyData": "ssh-rsa AAAAfake" }] },
        },
        "servicePrincipalProfile": { "clientId": CLIENT_ID, "secret": CLIENT_SECRET },
        "certificateProfile": certificates(shape),
    });
    if shape.identity == Identity::User {
        properties["orchestratorProfile"]["kubernetesConfig"]["userAssignedID"] = json!("nodes");
    }
    if shape.on_hub {
        properties["customCloudProfile"] = hub();
    }
    json!({ "apiVersion": "vlabs", "location": shape.location(), "properties": properties })
}

fn orchestrator(shape: &Shape, version: &str) -> Value {
    let running = |name: &str| {
        let container = json!({ "name": name, "image": image(name, version) });
        json!({ "name": name, "enabled": true, "containers": [container] })
    };
    json!({
        "orchestratorType": "Kubernetes",
        "orchestratorRelease": version.rsplit_once('.').map(|(release, _)| release),
        "orchestratorVersion": version,
        "kubernetesConfig": {
            "networkPlugin": "kubenet",
            "containerRuntime": "containerd",
            "useManagedIdentity": shape.identity != Identity::ServicePrincipal,
            "etcdVersion": ETCD_VERSION,
            "addons": [
                running("kube-proxy"),
                { "name": "cluster-autoscaler", "enabled": true, "mode": shape.autoscaler_mode },
            ],
            "components": [
                running("kube-apiserver"),
                running("kube-controller-manager"),
                running("kube-scheduler"),
            ],
        },
    })
}

fn certificates(shape: &Shape) -> Value {
    let mut profile = json!({});
    for part in ["Certificate", "PrivateKey"] {
        for field in KEY_PAIRS.map(|pair| format!("{pair}{part}")) {
            profile[&field] = json!(fake(&field));
        }
        let peers = (0..shape.masters).map(|index| fake(&format!("etcdPeer{part}{index}")));
        profile[format!("etcdPeer{part}s")] = peers.collect();
    }
    profile
}

fn hub() -> Value {
    let audience = "https://management.adfs.stack.example/a0d1e4ce-0000-4000-8000-000000000004";
    json!({
        "identitySystem": "adfs",
        "authenticationMethod": "client_secret",
        "portalURL": "https://portal.local.stack.example/",
        "environment": {
            "name": "AzureStackCloud",
            "resourceManagerEndpoint": "https://management.local.stack.example/",
            "activeDirectoryEndpoint": "https://adfs.local.stack.example/",
            "graphEndpoint": "https://graph.local.stack.example/",
            "serviceManagementEndpoint": audience,
            "tokenAudience": audience,
            "storageEndpointSuffix": "local.stack.example",
            "resourceManagerVMDNSSuffix": "cloudapp.stack.example",
        },
    })
}
