//! What was edited by hand on a node, and kubeadm would undo.

use replank::rehearsal::twin::Harm;
use serde_json::json;

use super::{KUBELET_CONFIG, MANIFESTS, MASTERS, fixture, flags};
use crate::fixture::Fixture;

fn encrypt_secrets(fixture: &Fixture, short: &str) {
    fixture.edit(short, &format!("{MANIFESTS}/kube-apiserver.yaml"), |pod| {
        flags(pod).push(json!("--encryption-provider-config=/etc/plum-tree/keys.yaml"));
    });
}

#[tokio::test(start_paused = true)]
async fn a_flag_added_to_an_api_server_blocks_until_it_is_recorded() {
    let fixture = fixture();
    MASTERS[1..].iter().for_each(|short| encrypt_secrets(&fixture, short));
    let words = [
        "1 blocker",
        "[hand_edits] control-plane-1, control-plane-2",
        "kube-apiserver.yaml anew, and drop `--encryption-provider-config`",
        "under apiServer.extraArgs in the ConfigMap kube-system/kubeadm-config",
    ];
    let said = fixture.assert_blocked(&[], &words).await;
    assert!(!said.contains("plum-tree"), "a flag's value may be a secret");

    let flag = json!({"name": "encryption-provider-config", "value": "/etc/plum-tree/keys.yaml"});
    fixture
        .configure("kubeadm-config", |it| it["apiServer"] = json!({ "extraArgs": [flag] }))
        .await;
    fixture.assert_upgrades_control_plane(&[]).await;
    assert!(fixture.said("add `--encryption-provider-config`"), "the first node gains it");
}

#[tokio::test(start_paused = true)]
async fn a_waived_edit_is_lost() {
    let fixture = fixture();
    encrypt_secrets(&fixture, "control-plane-1");
    fixture.kubeadm_upgrade(&[("skip_checks", "hand_edits")]).await;
    let setting = "--encryption-provider-config".to_owned();
    assert_eq!(
        fixture.harm(),
        [Harm::SettingLost { node: fixture.vm("control-plane-1"), setting }]
    );
}

#[tokio::test(start_paused = true)]
async fn a_setting_added_to_a_kubelets_config_blocks_until_it_is_a_patch() {
    let fixture = fixture();
    fixture.edit("worker-2", KUBELET_CONFIG, |config| {
        (config["maxPods"], config["failSwapOn"]) = (json!(250), json!(false));
    });
    let words = [
        "[hand_edits] worker-2",
        "drop `failSwapOn`, drop `maxPods`",
        "kube-system/kubelet-config",
        "--set worker_arguments=--patches=FOLDER",
    ];
    fixture.assert_blocked(&[], &words).await;
    // kubeadm does not run there tonight.
    fixture
        .assert_succeeded(&fixture.kubeadm_upgrade(&[("except", &fixture.vm("worker-2"))]).await);

    let patch = r#"[{"op": "add", "path": "/maxPods", "value": 250}, {"op": "add", "path": "/failSwapOn", "value": false}]"#;
    fixture.put("worker-2", "/etc/patches/kubeletconfiguration+json.json", patch);
    fixture
        .assert_upgraded(
            &fixture.kubeadm_upgrade(&[("worker_arguments", "--patches=/etc/patches")]).await,
        )
        .await;
    assert!(fixture.read("worker-2", KUBELET_CONFIG).contains("maxPods: 250"));
}

#[tokio::test(start_paused = true)]
async fn the_data_folder_of_a_restored_etcd_blocks() {
    let fixture = fixture();
    fixture.edit("control-plane-0", &format!("{MANIFESTS}/etcd.yaml"), |pod| {
        pod["spec"]["volumes"][0]["hostPath"]["path"] = json!("/srv/restored");
    });
    crate::fixture::sleep(10).await;
    fixture
        .assert_blocked(
            &[],
            &["1 blocker", "from /srv/restored to /var/lib/etcd", "etcd.local.dataDir"],
        )
        .await;

    // Then kubeadm leaves that manifest alone, and the snapshot is taken from where the data is.
    let inputs = [("control_plane_arguments", "--etcd-upgrade=false")];
    fixture.assert_upgrades_control_plane(&inputs).await;
}

#[tokio::test(start_paused = true)]
async fn the_patches_of_init_block_until_the_upgrade_is_given_them() {
    let fixture = fixture();
    let patch = r#"[{"op": "add", "path": "/spec/containers/0/resources", "value": {"limits": {"memory": "1Gi"}}}]"#;
    for short in MASTERS {
        fixture.put(short, "/etc/patches/kube-scheduler+json.json", patch);
        fixture.edit(short, &format!("{MANIFESTS}/kube-scheduler.yaml"), |pod| {
            pod["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": "1Gi"}});
        });
    }
    let words =
        ["drop `resources.limits.memory`", "--set control_plane_arguments=--patches=FOLDER"];
    fixture.assert_blocked(&[], &words).await;
    let inputs = [("control_plane_arguments", "--patches=/etc/patches")];
    fixture.assert_upgrades_control_plane(&inputs).await;
    assert!(
        fixture
            .read("control-plane-2", &format!("{MANIFESTS}/kube-scheduler.yaml"))
            .contains("1Gi")
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_between_two_runs_stops_the_second() {
    let fixture = fixture();
    fixture.kill("kubeadm-upgrade", |fixture| fixture.ran("kubeadm upgrade node").len() == 1).await;
    encrypt_secrets(&fixture, "control-plane-2");
    let said = crate::fixture::said(&fixture.kubeadm_upgrade(&[]).await);
    assert!(said.contains("[hand_edits] control-plane-2"), "{said}");
}

#[tokio::test(start_paused = true)]
async fn a_file_that_cannot_be_read_is_not_taken_for_unedited() {
    let fixture = fixture();
    fixture.put("worker-0", KUBELET_CONFIG, "token: [plum-tree");
    let said = fixture.assert_blocked(&[], &["[hand_edits] worker-0", "not valid YAML"]).await;
    assert!(!said.contains("plum-tree"), "{said}");
}

#[tokio::test(start_paused = true)]
async fn a_change_to_one_of_kubeadms_addons_blocks_unless_kubeadm_leaves_it_alone() {
    let fixture = fixture();
    let container = json!({"name": "kube-proxy", "image": "kube-proxy:2", "resources": {"limits": {"memory": "1Gi"}}});
    for (manager, pod) in [
        ("kubeadm", json!({"hostNetwork": true})),
        (
            "kubectl-edit",
            json!({"nodeSelector": {"kubernetes.io/os": "linux"}, "containers": [container]}),
        ),
    ] {
        let path = format!(
            "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy?fieldManager={manager}"
        );
        fixture.kube("PATCH", &path, json!({"spec": {"template": {"spec": pod}}})).await;
    }
    crate::fixture::sleep(300).await;
    fixture
        .assert_blocked(
            &[],
            &["[hand_edits] kube-system/kube-proxy", "pods' `nodeSelector`, `resources`"],
        )
        .await;
    let inputs =
        [("control_plane_arguments", "--skip-phases=addon"), ("control_plane_only", "true")];
    fixture.assert_succeeded(&fixture.kubeadm_upgrade(&inputs).await);
}
