//! Whether the templates are what they should be.

use replank::rehearsal::twin::samples;
use serde_json::json;

use super::{found_with, passes, trips};
use crate::fixture::{Fixture, NEW, OLD};
use crate::samples::SampleParts;

/// As it was reported: the template declares a disabled addon's parameter, and nothing gives it a value.
#[tokio::test(start_paused = true)]
async fn f7_a_parameter_without_a_value_is_named_and_only_the_lock_is_touched() {
    const NAME: &str = "kubernetesDashboardCPULimit";
    let fixture = Fixture::of("scale-set");
    fixture.edit_file("after/azuredeploy.json", |it| {
        it["parameters"][NAME] = json!({"type": "string"})
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &[&format!("[parameters] parameter {NAME}"), "[validation] pool master"],
    );
    fixture.edit_file("after/azuredeploy.json", |it| {
        it["parameters"][NAME]["defaultValue"] = json!("")
    });
    passes(&fixture, "parameters").await;
}

#[tokio::test(start_paused = true)]
async fn old_images_under_new_tags_are_found_in_the_boot_data() {
    let fixture = Fixture::of("minimal");
    let old = fixture.sample.before().template.clone();
    fixture.edit_file("after/azuredeploy.json", |it| it["resources"] = old["resources"].clone());
    let expected = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"].map(|name| {
        format!("blocker [boot_versions] pool master: its boot data starts {name} {OLD}, not {NEW}")
    });
    assert_eq!(found_with(&fixture, "boot_versions", &[]).await, expected);

    let script = "provisionScriptParametersCommon";
    fixture.edit_file("after/azuredeploy.json", |it| {
        it["variables"][script] = old["variables"][script].clone()
    });
    trips(
        &fixture,
        "boot_versions",
        "blocker",
        &format!("pool web: its boot data starts kubelet {OLD}"),
    )
    .await;

    let fixture = Fixture::of("windows");
    fixture.edit_file("after/azuredeploy.parameters.json", |it| {
        it["parameters"]["kubeBinariesVersion"]["value"] = json!(OLD)
    });
    trips(
        &fixture,
        "boot_versions",
        "blocker",
        &format!("pool win: its boot data starts kubelet {OLD}"),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn f18_etcd_moves_up_by_one_minor_at_most_and_the_plan_says_so() {
    let fixture = Fixture::of("minimal");
    let set = |version: &str| {
        fixture.edit_file("after/apimodel.json", |it| {
            it["properties"]["orchestratorProfile"]["kubernetesConfig"]["etcdVersion"] =
                json!(version)
        })
    };
    for version in ["3.2.32", "3.5.9"] {
        set(version);
        trips(&fixture, "etcd_version", "blocker", version).await;
    }
    set("3.4.16");
    passes(&fixture, "etcd_version").await;
    assert!(fixture.said("etcd goes from 3.3.25 to 3.4.16"));
}

#[tokio::test(start_paused = true)]
async fn templates_of_another_cluster_or_with_other_addresses_are_refused() {
    let fixture = Fixture::with("minimal", |sample| {
        *sample.after_mut() = samples::get("three-masters").unwrap().after().clone()
    });
    fixture.assert_refused_untouched(
        &fixture.run("preflight", &[]).await,
        &["not for this cluster", "dnsPrefix"],
    );
    let fixture = Fixture::of("minimal");
    fixture.edit_file("after/apimodel.json", |it| {
        it["properties"]["masterProfile"]["firstConsecutiveStaticIP"] = json!("10.240.255.15")
    });
    fixture.assert_refused_untouched(
        &fixture.run("preflight", &[]).await,
        &["firstConsecutiveStaticIP"],
    );
}

#[tokio::test(start_paused = true)]
async fn f10_flags_and_gates_that_the_target_has_dropped_are_named() {
    let fixture = Fixture::of("minimal");
    let set = |config| {
        fixture.edit_file("after/apimodel.json", |it| {
            it["properties"]["orchestratorProfile"]["kubernetesConfig"]["kubeletConfig"] = config
        })
    };
    set(
        json!({"--network-plugin": "cni", "--max-pods": "30", "--feature-gates": "ExecProbeTimeout=true,PodSecurity=true"}),
    );
    trips(
        &fixture,
        "removed_flags",
        "blocker",
        "dropped: the feature gate PodSecurity, the kubelet flag --network-plugin",
    )
    .await;
    set(json!({"--max-pods": "30", "--feature-gates": "ExecProbeTimeout=true"}));
    passes(&fixture, "removed_flags").await;
}

#[tokio::test(start_paused = true)]
async fn f11_a_flag_that_was_added_to_a_manifest_by_hand_is_not_lost_in_silence() {
    let fixture = Fixture::with("minimal", |sample| {
        sample.description.api_server_flags = vec!["--v=2".into(), "--oidc-client-id=shop".into()]
    });
    let set = |file, config| {
        fixture.edit_file(file, |it| {
            it["properties"]["orchestratorProfile"]["kubernetesConfig"]["apiServerConfig"] = config
        })
    };
    set("before/apimodel.json", json!({"--v": "2"}));
    trips(&fixture, "unconfigured_flags", "blocker", "in no apimodel: --oidc-client-id").await;
    set("after/apimodel.json", json!({"--oidc-client-id": "shop"}));
    passes(&fixture, "unconfigured_flags").await;
}

#[tokio::test(start_paused = true)]
async fn a_certificate_that_has_expired_blocks_and_one_that_soon_will_warns() {
    // The twin's clock starts late on 10 January 2026.
    let expiring = |(year, month, day)| {
        let mut parameters = rcgen::CertificateParams::default();
        parameters.not_after = rcgen::date_time_ymd(year, month, day);
        let pem = parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem();
        Fixture::with("minimal", |sample| {
            for output in sample.outputs_mut() {
                output.apimodel["properties"]["certificateProfile"]["etcdPeerCertificates"][1] =
                    json!(pem);
            }
        })
    };
    trips(
        &expiring((2026, 1, 10)),
        "certificates",
        "blocker",
        "etcdPeerCertificates[1]: it expired",
    )
    .await;
    trips(&expiring((2026, 1, 11)), "certificates", "blocker", "during the run").await;
    trips(&expiring((2026, 2, 9)), "certificates", "warning", "expires at 2026-02-09").await;
    passes(&expiring((2026, 2, 10)), "certificates").await;
}

#[tokio::test(start_paused = true)]
async fn f7_a_dependency_on_an_extension_that_was_cut_out_is_refused() {
    let fixture = Fixture::of("windows");
    fixture.edit_file("after/azuredeploy.json", |template| {
        let mut resources = template["resources"].as_array_mut().unwrap().iter_mut();
        let vm = resources.find(|it| it["tags"]["poolName"] == "win").unwrap();
        let extension = "[concat('Microsoft.Compute/virtualMachines/', variables('winVMNamePrefix'), \
            copyIndex(variables('winOffset')), '/extensions/winrm')]";
        vm["dependsOn"].as_array_mut().unwrap().push(json!(extension));
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["[validation] pool win", "InvalidTemplate", "winrm"],
    );
}

fn going(sample: &str, from: &str, to: &str) -> Fixture {
    Fixture::with(sample, |it| *it = samples::get_at(sample, from, to).unwrap())
}

#[tokio::test(start_paused = true)]
async fn an_in_tree_disk_blocks_the_upgrade_that_ends_its_driver_on_hub() {
    let volume = |name: &str, spec| json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec});
    let volumes = [
        volume("orders", json!({"azureDisk": {"diskName": "orders", "diskURI": "orders"}})),
        volume("moved", json!({"csi": {"driver": "disk.csi.azure.com", "volumeHandle": "moved"}})),
    ];
    let fixture = going("minimal", "1.20.11", "1.21.10");
    passes(&fixture, "in_tree_volumes").await;
    fixture.twin().load(volumes.clone()).unwrap();
    let findings = found_with(&fixture, "in_tree_volumes", &[]).await;
    let is_named = findings[0].starts_with("blocker [in_tree_volumes] PersistentVolume orders");
    assert!(findings.len() == 1 && is_named, "{findings:?}");
    super::forbid(&fixture, "/persistentvolumes");
    trips(&fixture, "in_tree_volumes", "blocker", "403").await;

    for fixture in
        [going("minimal", "1.19.15", "1.20.11"), going("one-master", "1.20.11", "1.21.10")]
    {
        fixture.twin().load(volumes.clone()).unwrap();
        passes(&fixture, "in_tree_volumes").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_is_not_taken_to_a_version_that_lacks_its_cloud_provider() {
    for (to, provider, blocks) in
        [("1.30.10", "azure", true), ("1.30.10", "external", false), ("1.29.15", "azure", false)]
    {
        let fixture = going("one-master", "1.29.10", to);
        fixture.edit_file("after/apimodel.json", |it| {
            it["properties"]["orchestratorProfile"]["kubernetesConfig"]["kubeletConfig"] =
                json!({"--cloud-provider": provider})
        });
        match blocks {
            true => trips(&fixture, "removed_flags", "blocker", "--cloud-provider=azure").await,
            false => passes(&fixture, "removed_flags").await,
        }
    }
}
