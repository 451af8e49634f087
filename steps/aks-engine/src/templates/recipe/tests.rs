//! A case for each thing that aks-engine's `upgrade` does and its `generate` does not.

use super::*;

const KUBERNETES: &str = "/orchestratorProfile/kubernetesConfig";

fn merge(into: &mut Value, changes: Value) {
    match (into, changes) {
        (Value::Object(into), Value::Object(changes)) => changes
            .into_iter()
            .for_each(|(key, it)| merge(into.entry(key).or_insert(Value::Null), it)),
        (into, changes) => *into = changes,
    }
}

fn model(properties: Value) -> ApiModel {
    let mut base = json!({
        "orchestratorProfile": {"orchestratorVersion": "1.23.6", "orchestratorRelease": "1.23"},
        "masterProfile": {"count": 3, "dnsPrefix": "prod"},
        "certificateProfile": {"caCertificate": "ca"},
    });
    merge(&mut base, properties);
    ApiModel::from_json(json!({ "properties": base })).unwrap()
}

fn configured(config: Value) -> Value {
    json!({"orchestratorProfile": {"kubernetesConfig": config}})
}

fn on_hub(mut properties: Value) -> Value {
    properties["customCloudProfile"] = json!({});
    properties
}

fn prepared(properties: Value, target: &str, change: impl FnOnce(&mut Recipe<'_>)) -> Prepared {
    let (current, target) = (model(properties), target.parse().unwrap());
    let mut recipe = Recipe {
        current: &current,
        target: &target,
        location: Some("local"),
        upgrade_windows_vhd: true,
        keep_etcd: false,
    };
    change(&mut recipe);
    recipe.prepare()
}

fn properties(properties: Value, target: &str) -> Value {
    prepared(properties, target, |_| {}).model["properties"].take()
}

fn config(of: Value, target: &str) -> Value {
    properties(of, target).pointer_mut(KUBERNETES).unwrap().take()
}

#[test]
fn what_belongs_to_the_old_version_is_dropped_in_any_letter_case() {
    let before = configured(json!({
        "EtcdVersion": "3.3.22", "containerdversion": "1.5.13", "mobyVersion": "20", "windowsContainerdURL": "old",
        "KubeletConfig": {"--pod-infra-container-image": "pause:1", "--max-pods": "30"},
        "kubernetesImageBase": "k8s.gcr.io/", "enableRbac": false,
        "Addons": [{"name": "kube-proxy", "Containers": [{"name": "p", "Image": "old", "cpuLimits": "1"}], "config": {"command": "kept"}}],
        "components": [
            {"name": "kube-apiserver", "containers": [{"image": "old"}], "Config": {"command": "old", "other": "kept"}},
            {"name": "cluster-init", "enabled": true, "data": "x"},
        ],
    }));
    let Prepared { model, notes } = prepared(before, "1.25.1", |_| {});
    let config = json!({
        "KubeletConfig": {"--max-pods": "30"},
        "kubernetesImageBaseType": "mcr", "enableRbac": true, "useManagedIdentity": false,
        "Addons": [{"name": "kube-proxy", "Containers": [{"name": "p", "cpuLimits": "1"}], "config": {"command": "kept"}}],
        "components": [
            {"name": "kube-apiserver", "containers": [{}], "Config": {"other": "kept"}},
            {"name": "cluster-init", "enabled": false, "data": "x"},
        ],
    });
    let expected = json!({"orchestratorVersion": "1.25.1", "orchestratorRelease": "1.25", "kubernetesConfig": config});
    assert_eq!(
        (&model["properties"]["orchestratorProfile"], &model["location"]),
        (&expected, &json!("local"))
    );
    assert_eq!(notes, ["RBAC is switched on"]);
}

#[test]
fn what_the_operator_chose_stays_and_what_cannot_be_updated_is_named() {
    let chosen = json!({
        "useManagedIdentity": true, "kubernetesImageBase": "mirror.example/", "etcdVersion": "3.4.1",
        "customKubeProxyImage": "mine", "containerRuntime": "docker", "addons": [{"name": "coredns", "data": "x"}],
    });
    let Prepared { model, notes } =
        prepared(configured(chosen.clone()), "1.25.1", |it| it.keep_etcd = true);
    assert_eq!(model["properties"].pointer(KUBERNETES), Some(&chosen));
    assert!(
        notes.len() == 2
            && notes[0].contains("customKubeProxyImage")
            && notes[1].contains("coredns")
    );
}

#[test]
fn pools_keep_the_defaults_that_they_were_made_with() {
    let pools = json!([
        {"name": "a", "availabilityProfile": "AvailabilitySet", "acceleratedNetworkingEnabled": true, "distro": "aks-1804"},
        {"name": "b", "availabilityProfile": "VirtualMachineScaleSets"},
    ]);
    let expected = json!([
        {"name": "a", "availabilityProfile": "AvailabilitySet", "acceleratedNetworkingEnabled": true, "distro": "aks-ubuntu-18.04",
         "acceleratedNetworkingEnabledWindows": false, "auditDEnabled": false},
        {"name": "b", "availabilityProfile": "VirtualMachineScaleSets", "acceleratedNetworkingEnabled": false,
         "acceleratedNetworkingEnabledWindows": false, "auditDEnabled": false, "vmssOverProvisioningEnabled": false},
    ]);
    assert_eq!(
        properties(json!({ "agentPoolProfiles": pools }), "1.24.3")["agentPoolProfiles"],
        expected
    );
}

#[test]
fn kubelet_flags_change_at_all_three_levels_and_external_needs_a_cloud_controller() {
    let gate = "SupportPodPidsLimit=true";
    for (has_controller, gates, provider, limit) in
        [(true, "", "external", "-1"), (false, gate, "azure", "100")]
    {
        let level = json!({"kubeletConfig": {
            "--pod-infra-container-image": "old", "--cloud-provider": "azure", "--pod-max-pids": "100", "--feature-gates": gates,
        }});
        let mut before = configured(level.clone());
        before["orchestratorProfile"]["kubernetesConfig"]["apiServerConfig"] =
            json!({"--cloud-provider": "azure"});
        before["masterProfile"] = json!({ "kubernetesConfig": level });
        before["agentPoolProfiles"] = json!([{"name": "a", "kubernetesConfig": level}]);
        merge(&mut before, configured(json!({ "useCloudControllerManager": has_controller })));
        let after = properties(before, "1.26.6");
        let expected = json!({"--cloud-provider": provider, "--pod-max-pids": limit, "--feature-gates": gates});
        for owner in ["/orchestratorProfile", "/masterProfile", "/agentPoolProfiles/0"] {
            assert_eq!(
                after.pointer(&format!("{owner}/kubernetesConfig/kubeletConfig")),
                Some(&expected)
            );
        }
        assert_eq!(
            after.pointer(KUBERNETES).unwrap()["apiServerConfig"]["--cloud-provider"],
            provider
        );
    }
}

#[test]
fn addons_are_switched_as_an_upgrade_switches_them() {
    let off = |name| json!({"name": name, "enabled": false});
    let on = |name| json!({"name": name, "enabled": true});
    let mut before = configured(json!({
        "networkPolicy": "calico", "useCloudControllerManager": true,
        "addons": [
            off("calico-daemonset"), on("azure-cni-networkmonitor"), off("azuredisk-csi-driver"), off("cloud-node-manager"),
            {"name": "cluster-autoscaler", "enabled": true, "config": {"min-nodes": "1", "max-nodes": "9", "v": "3"}},
        ],
    }));
    before["agentPoolProfiles"] = json!([{"name": "a", "count": 2}, {"name": "b", "count": 4}]);
    let pool =
        |name, min, max| json!({"name": name, "config": {"min-nodes": min, "max-nodes": max}});
    let expected = json!([
        on("calico-daemonset"), off("azure-cni-networkmonitor"), on("azuredisk-csi-driver"), on("cloud-node-manager"),
        {"name": "cluster-autoscaler", "enabled": true, "config": {"v": "3"}, "pools": [pool("a", "1", "9"), pool("b", "4", "4")]},
        on("pod-security-policy"),
    ]);
    assert_eq!(config(before, "1.24.3")["addons"], expected);
    let disabled =
        json!([off("pod-security-policy"), off("calico-daemonset"), off("cloud-node-manager")]);
    assert_eq!(config(configured(json!({ "addons": disabled })), "1.24.3")["addons"], disabled);
}

#[test]
fn hub_moves_to_the_external_provider_and_containerd() {
    let before = on_hub(configured(json!({
        "containerRuntime": "docker",
        "addons": [{"name": "cloud-node-manager", "enabled": false}, {"name": "azuredisk-csi-driver", "enabled": false}],
        "components": [{"name": "cloud-controller-manager", "enabled": true, "data": "old"}],
    })));
    for (target, external, runtime) in [
        ("1.20.1", Value::Null, "docker"),
        ("1.23.1", json!(true), "docker"),
        ("1.24.1", json!(true), "containerd"),
    ] {
        let after = config(before.clone(), target);
        assert_eq!(
            (&after["useCloudControllerManager"], &after["containerRuntime"]),
            (&external, &json!(runtime))
        );
    }
    let after = config(before.clone(), "1.25.1");
    assert_eq!(
        (&after["addons"][0]["enabled"], &after["addons"][1]["enabled"]),
        (&json!(true), &json!(false))
    );
    assert_eq!(after["components"], json!([{"name": "cloud-controller-manager", "enabled": true}]));
}

#[test]
fn the_distro_on_hub_is_that_of_the_release_which_generates_the_version() {
    for (old, target, new) in [
        ("16.04", "1.17.11", "16.04"),
        ("16.04", "1.19.10", "18.04"),
        ("18.04", "1.23.13", "18.04"),
        ("20.04", "1.23.14", "20.04"),
        ("18.04", "1.23.15", "20.04"),
        ("18.04", "1.25.7", "20.04"),
        ("20.04", "1.29.10", "20.04"),
        ("20.04", "1.29.15", "22.04"),
        ("16.04", "1.34.4", "22.04"),
    ] {
        let before = json!({"masterProfile": {"distro": format!("aks-ubuntu-{old}")}});
        let distro = |before| properties(before, target)["masterProfile"]["distro"].take();
        assert_eq!(distro(on_hub(before.clone())), format!("aks-ubuntu-{new}"), "{target}");
        assert_eq!(distro(before), format!("aks-ubuntu-{old}"));
    }
}

#[test]
fn only_the_generators_own_windows_images_move_and_only_if_wanted() {
    for (publisher, offer, sku, wanted, moves) in [
        ("microsoft-aks", "aks-windows", "2019-ctrd", true, true),
        ("microsoft-aks", "aks-windows", "2019-ctrd", false, false),
        ("microsoft-aks", "aks-windows", "2022-other", true, false),
        ("MicrosoftWindowsServer", "WindowsServer", "2019", true, true),
        ("someone", "aks-windows", "2019-ctrd", true, false),
    ] {
        let mut expected = json!({"WindowsPublisher": publisher, "WindowsOffer": offer});
        let mut before = json!({"windowsSku": sku, "imageVersion": "1"});
        merge(&mut before, expected.clone());
        if !moves {
            expected = before.clone();
        }
        before["provisioningScriptsPackageURL"] = json!("old");
        let after = prepared(json!({ "windowsProfile": before }), "1.25.1", |it| {
            it.upgrade_windows_vhd = wanted
        });
        assert_eq!(after.model["properties"]["windowsProfile"], expected);
    }
}

#[test]
fn etcd_is_never_lowered_and_skips_no_minor() {
    let at = |version| model(configured(json!({ "etcdVersion": version })));
    for (default, kept) in
        [("3.3.25", false), ("3.4.1", false), ("3.3.9", true), ("3.2.30", true), ("3.5.0", true)]
    {
        assert_eq!(must_keep_etcd(&at("3.3.22"), &at(default)), kept, "{default}");
    }
}

#[test]
fn the_masters_address_and_cluster_init_are_put_back() {
    let with = |address, init: Value| {
        let mut properties = configured(json!({"components": [{"name": "other"}, init]}));
        properties["masterProfile"] = json!({ "firstConsecutiveStaticIP": address });
        model(properties)
    };
    let current =
        with("10.240.255.5", json!({"name": "cluster-init", "enabled": true, "data": "x"}));
    let mut generated =
        with("10.255.255.5", json!({"name": "cluster-init", "enabled": false})).json().clone();
    let parameters =
        |address| json!({"parameters": {"firstConsecutiveStaticIP": {"value": address}}});
    let mut file = parameters("10.255.255.5");
    amend(&current, &mut generated, &mut file);
    assert_eq!((&generated, file), (current.json(), parameters("10.240.255.5")));
}

#[test]
fn edits_are_carried_to_the_apimodel_of_another_version() {
    let base = json!({
        "version": "new", "gone": 1, "flags": {"--a": "1", "--new": "x"},
        "pools": [{"name": "a", "size": "small", "image": "new"}, {"name": "b"}, {"name": "only-new"}],
    });
    let edited = json!({
        "version": "new", "added": 2, "flags": {"--a": "2", "--new": "x"},
        "pools": [{"name": "c"}, {"name": "a", "size": "large", "image": "new"}, {"name": "only-new"}],
    });
    let mut old = json!({
        "version": "old", "gone": 1, "flags": {"--a": "1", "--old": "y"},
        "pools": [{"name": "a", "size": "small", "image": "old"}, {"name": "b"}],
    });
    edits::apply_edits(&base, &edited, &mut old);
    let expected = json!({
        "version": "old", "added": 2, "flags": {"--a": "2", "--old": "y"},
        "pools": [{"name": "a", "size": "large", "image": "old"}, {"name": "c"}],
    });
    assert_eq!(old, expected);
}

#[test]
fn a_kubelet_flag_that_the_boot_data_lacks_is_a_mismatch() {
    let boot = "KUBELET_CONFIG=--max-pods=110 --v=2\n    KUBELET_NODE_LABELS=a";
    let template = json!({"resources": [{
        "type": "Microsoft.Compute/virtualMachines", "name": "[concat(variables('masterVMNamePrefix'), 0)]",
        "copy": {}, "properties": {"osProfile": {"customData": boot}},
    }]});
    for (pods, expected) in [("110", None), ("11", Some("`--max-pods` of the pool master"))] {
        let flags = json!({"kubeletConfig": {"--max-pods": pods, "--v": "2"}});
        let model = model(json!({"masterProfile": {"kubernetesConfig": flags}}));
        assert_eq!(edits::first_mismatch(&model, &template, &json!({})).as_deref(), expected);
    }
}
