//! Flags that would keep a new machine from starting, and flags that it would lose.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use crate::apimodel::ApiModel;
use crate::json::{at, text};
use crate::names::MASTER;

/// Kubelet flags, by the first minor version without them. Neither list is complete.
const REMOVED_FLAGS: [(u64, &str); 5] = [
    (12, "--cadvisor-port"),
    (15, "--allow-privileged"),
    (
        24,
        "--cni-bin-dir --cni-cache-dir --cni-conf-dir --docker-endpoint --dynamic-config-dir \
        --image-pull-progress-deadline --network-plugin --network-plugin-mtu --non-masquerade-cidr",
    ),
    (27, "--container-runtime"),
    (31, "--keep-terminated-pod-volumes"),
];
const REMOVED_GATES: [(u64, &str); 5] = [
    (23, "VolumeSnapshotDataSource"),
    (26, "DynamicKubeletConfig"),
    (
        27,
        "CSIInlineVolume CSIMigration CSIMigrationAzureDisk ControllerManagerLeaderMigration DaemonSetUpdateSurge \
        EphemeralContainers ExpandCSIVolumes ExpandInUsePersistentVolumes ExpandPersistentVolumes IdentifyPodOS \
        LocalStorageCapacityIsolation NetworkPolicyEndPort StatefulSetMinReadySeconds",
    ),
    (28, "PodSecurity"),
    (29, "LegacyServiceAccountTokenNoAutoGeneration"),
];
/// The minor version that removed the in-tree cloud provider for Azure.
const FIRST_WITHOUT_AZURE: u64 = 30;
/// The minor version from which the generator gives Hub only the external cloud provider.
pub(crate) const FIRST_EXTERNAL_ON_HUB: u64 = 21;
const CONTROL_PLANE: [&str; 3] = ["apiServerConfig", "controllerManagerConfig", "schedulerConfig"];

fn settings(model: &ApiModel) -> &Value {
    model.property(&["orchestratorProfile", "kubernetesConfig"])
}

fn kubelet_flags<'a>(model: &'a ApiModel, pool: &str) -> &'a Value {
    let own = Some(at(model.profile(pool), &["kubernetesConfig", "kubeletConfig"]));
    own.filter(|it| it.is_object()).unwrap_or(at(settings(model), &["kubeletConfig"]))
}

/// Whether the upgrade takes the pool's kubelets to a version that lacks the cloud provider which they name.
pub(crate) fn loses_cloud_provider(current: &ApiModel, target: &ApiModel, pool: &str) -> bool {
    current.version().minor() < FIRST_WITHOUT_AZURE
        && target.version().minor() >= FIRST_WITHOUT_AZURE
        && text(kubelet_flags(target, pool), &["--cloud-provider"]) == Some("azure")
}

/// Whether the upgrade ends Hub's in-tree cloud provider, and with it the driver of `azureDisk` volumes.
pub(crate) fn loses_in_tree_volumes(current: &ApiModel, target: &ApiModel) -> bool {
    current.is_on_hub()
        && current.version().minor() < FIRST_EXTERNAL_ON_HUB
        && target.version().minor() >= FIRST_EXTERNAL_ON_HUB
}

/// What the model gives the pool's machines although its version of Kubernetes has dropped it.
pub(crate) fn removed_flags(model: &ApiModel, pool: &str) -> BTreeSet<String> {
    let is_removed = |table: &[(u64, &str)], name: &str| {
        table.iter().any(|(minor, names)| {
            model.version().minor() >= *minor && names.split_whitespace().any(|it| it == name)
        })
    };
    let kubelet = kubelet_flags(model, pool);
    let flags = kubelet
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(flag, _)| is_removed(&REMOVED_FLAGS, flag));
    let components =
        CONTROL_PLANE.iter().filter(|_| pool == MASTER).map(|key| at(settings(model), &[key]));
    let gates = components.chain([kubelet]).filter_map(|config| text(config, &["--feature-gates"]));
    let gates = gates
        .flat_map(|gates| gates.split(','))
        .filter_map(|gate| Some(gate.split_once('=')?.0.trim()));
    let gates = gates
        .filter(|gate| is_removed(&REMOVED_GATES, gate))
        .map(|gate| format!("the feature gate {gate}"));
    flags.map(|(flag, _)| format!("the kubelet flag {flag}")).chain(gates).collect()
}

/// The flags of a running API server that neither model has, so that someone must have added them by hand.
pub(crate) fn unconfigured_flags(api_server: &Pod, models: [&ApiModel; 2]) -> BTreeSet<String> {
    let configs = models.map(|model| at(settings(model), &["apiServerConfig"]));
    // An early apimodel does not list them, and a manifest of the operator's own has whatever it likes.
    let mut components = at(settings(models[1]), &["components"]).as_array().into_iter().flatten();
    if !configs[0].is_object()
        || components.any(|it| it["name"] == "kube-apiserver" && text(it, &["data"]).is_some())
    {
        return BTreeSet::new();
    }
    let container = api_server.spec.iter().flat_map(|spec| spec.containers.first());
    let words = container.flat_map(|it| it.command.iter().chain(&it.args).flatten());
    let flags =
        words.filter(|word| word.starts_with("--")).filter_map(|flag| flag.split('=').next());
    flags
        .filter(|flag| configs.iter().all(|config| config.get(flag).is_none()))
        .map(str::to_owned)
        .collect()
}
