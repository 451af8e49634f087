//! kubeadm's files and its hosts' answers, in the shapes that real ones have.

use replank_engine::Severity::{Blocker, Warning};
use serde_json::{Value, json};

use crate::control_plane::config::ClusterConfig;
use crate::etcd::stacked::objection_to_move;
use crate::hand_edits::files::{Comparison, Writer, compare_kubelet_configs, compare_manifests};
use crate::hosts::disk::shortage;
use crate::hosts::kubelet::{KubeletUnit, rejected_flag, trial_command};
use crate::packages::output::{excluding_sections, key_remedy};
use crate::upgrade::arguments::{Options, Role};

fn told(comparison: &Comparison) -> [Vec<String>; 2] {
    [&comparison.edits, &comparison.others].map(|all| all.iter().map(ToString::to_string).collect())
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

fn etcd(command: &str, container: Value) -> Value {
    let mut pod = json!({"metadata": {"name": "etcd"}, "spec": {"containers": [container]}});
    let container = &mut pod["spec"]["containers"][0];
    (container["name"], container["command"]) = (json!("etcd"), json!(words(command)));
    pod
}

#[test]
fn what_join_and_a_newer_kubeadm_write_differently_is_no_edit() {
    let on_node = etcd(
        "etcd --name b --initial-cluster=a=x,b=y --initial-cluster-state=existing",
        json!({"image": "r:5000/etcd:3.5.21-0", "livenessProbe": {"httpGet": {"port": 2381, "path": "/health"}}}),
    );
    let written = etcd(
        "etcd --initial-cluster=b=y --name=b",
        json!({"image": "r:5000/etcd:3.5.24-0", "livenessProbe": {"httpGet": {"port": "probe-port", "path": "/livez"}},
            "ports": [{"name": "probe-port", "containerPort": 2381}]}),
    );
    let compare = |wrote_the_file| {
        told(&compare_manifests(
            &on_node,
            &written,
            &Writer { wrote_the_file, has_patches: false, extra_flags: &[] },
        ))
    };
    assert_eq!(compare(false), [vec![], vec!["change `livenessProbe.httpGet.path`"]]);
    assert_eq!(compare(true), [vec!["change `livenessProbe.httpGet.path`"], vec![]]);
}

#[test]
fn a_flag_that_was_taken_out_is_an_edit_and_one_that_is_only_recorded_is_not() {
    let (on_node, written) =
        (etcd("etcd", json!({})), etcd("etcd --own=1 --recorded=1", json!({})));
    let writer = Writer { wrote_the_file: true, has_patches: false, extra_flags: &["recorded"] };
    assert_eq!(
        told(&compare_manifests(&on_node, &written, &writer)),
        [["add `--own`"], ["add `--recorded`"]]
    );
}

#[test]
fn a_kubelets_config_is_compared_without_what_kubeadm_fills_in() {
    let socket = |name: &str| format!("unix:///run/{name}.sock");
    let on_node = json!({"containerRuntimeEndpoint": socket("crio"), "syncFrequency": "1m", "maxPods": 250,
        "evictionHard": {"memory.available": "1Gi"}, "logging": {"verbosity": 0}});
    let written = json!({"containerRuntimeEndpoint": socket("containerd"), "syncFrequency": "1m0s", "maxPods": 110,
        "imageMaximumGCAge": "0s", "crashLoopBackOff": {}});
    let (recorded, instance) =
        (json!({"syncFrequency": "1m"}), json!({"containerRuntimeEndpoint": socket("crio")}));
    let edits = vec!["drop `evictionHard.memory.available`", "change `maxPods` from 250 to 110"];
    assert_eq!(
        told(&compare_kubelet_configs(&on_node, &written, &recorded, &instance)),
        [edits, vec![]]
    );
}

#[test]
fn etcd_moves_a_minor_version_only_from_the_patches_that_its_guides_name() {
    let judge =
        |runs, wanted, flags| objection_to_move(&version(runs), wanted, flags).map(|it| it.0);
    for (runs, wanted, severity) in [
        ("3.5.25", 6, Some(Blocker)),
        ("3.5.26", 6, Some(Warning)),
        ("3.5.32", 6, None),
        ("3.5.16", 5, None),
        ("3.5.32", 7, Some(Blocker)),
        ("3.6.10", 7, Some(Blocker)),
        ("3.6.11", 7, None),
    ] {
        assert_eq!(judge(runs, wanted, &[]), severity, "{runs} to 3.{wanted}");
    }
    assert_eq!(judge("3.6.11", 7, &["experimental-initial-corrupt-check"]), Some(Blocker));
}

#[test]
fn the_kubelets_arguments_come_from_its_unit_and_its_environment_files() {
    let shown = "ExecStart={ path=/usr/bin/kubelet ; argv[]=/usr/bin/kubelet $OWN $KUBEADM $EXTRA --root-dir=${ROOT}/k ; ignore_errors=no }\n\
        Environment=\"OWN=--a=1 --b=2\" ROOT=/srv\n\
        EnvironmentFiles=/var/lib/kubelet/kubeadm-flags.env (ignore_errors=yes)\nEnvironmentFiles=/etc/default/kubelet (ignore_errors=yes)\n";
    let files = [
        ("/var/lib/kubelet/kubeadm-flags.env", "KUBEADM=\"--pod-infra-container-image=p --c=3\"\n"),
        ("/etc/default/kubelet", "# EXTRA=--old\nEXTRA=--d=4 \\\n --version=false\n"),
    ];
    let (unit, files) = (
        KubeletUnit::parse(shown).unwrap(),
        files.map(|(path, text)| (path.into(), text.into())).into(),
    );
    let trial = |to| trial_command("kubelet", &unit.arguments(&files, &version(to))).join(" ");
    assert_eq!(
        trial("1.34.3"),
        "kubelet --version --a=1 --b=2 --pod-infra-container-image=p --c=3 --d=4 --root-dir=/srv/k"
    );
    // kubeadm takes that flag out of its own file.
    assert_eq!(trial("1.35.0"), "kubelet --version --a=1 --b=2 --c=3 --d=4 --root-dir=/srv/k");
    assert_eq!(
        KubeletUnit::parse("ExecStart={ path=/opt/start.sh ; argv[]=/opt/start.sh ; }"),
        None
    );

    let said = r#""command failed" err="failed to parse kubelet flag: invalid argument \"plum\" for \"--max-pods\" flag""#;
    assert_eq!(rejected_flag(said), "it does not take the value of --max-pods");
}

#[test]
fn a_flag_outranks_the_upgrade_configuration_of_its_role() {
    let file = json!({"apply": {"patches": {"directory": "/a"}, "etcdUpgrade": false}, "node": {"skipPhases": ["kubelet-config"]}});
    let read = |role, line| {
        let it = Options::of(role, &words(line), &file);
        (it.patches.clone(), it.writes_etcd_manifest, it.runs("kubelet-config"))
    };
    assert_eq!(read(Role::Apply, "--force"), (Some("/a".into()), false, true));
    assert_eq!(read(Role::Apply, "--patches /b --etcd-upgrade"), (Some("/b".into()), true, true));
    assert_eq!(read(Role::Worker, "--v=2"), (None, true, false));
}

#[test]
fn each_disk_needs_room_for_the_copies_that_go_to_it() {
    let printed = "Avail Filesystem     File\n 1000 /dev/sdb       /var/lib/etcd\n  900 /dev/sda       /var/lib\n  900 /dev/sda       /\n";
    let folders = ["/var/lib/etcd", "/var/lib/replank/etcd"];
    assert_eq!(shortage(printed, &folders, 300), Ok(None));
    assert!(
        shortage(printed, &folders, 400).unwrap().unwrap().contains("replank/etcd has 900 MiB")
    );
    assert_eq!(shortage("", &folders, 1), Err("/var/lib/etcd"));
}

#[test]
fn only_the_key_of_kubernetes_own_repository_stops_an_update_that_succeeds() {
    let warning = |url| {
        format!(
            "W: GPG error: {url} InRelease: The following signatures were invalid: EXPKEYSIG 01"
        )
    };
    assert!(
        key_remedy(&warning("https://mirror.example/core:/stable:/v1.34/deb"), false).is_some()
    );
    assert!(key_remedy(&warning("https://other.example"), false).is_none());
    assert!(key_remedy("Error: GPG check FAILED", true).unwrap().contains("rpm -e"));
}

#[test]
fn only_the_excludes_of_kubernetes_packages_are_lifted() {
    let lines =
        "[base]\nexclude=kernel*\n[k8s]\nexcludepkgs=kubelet kubeadm\n[main]\nexclude = kube*\n";
    assert_eq!(excluding_sections(lines), ["k8s", "main"]);
}

#[test]
fn a_nodes_manifests_are_written_for_the_versions_that_it_has() {
    let config =
        ClusterConfig::parse("kubernetesVersion: v1.34.3\netcd: { local: { dataDir: /data } }")
            .unwrap();
    let file = config.for_node("a", "[fd00::1]:6443", &version("1.33.4"), Some(&version("3.5.16")));
    let documents: Vec<Value> = serde_saphyr::from_multiple(&file.unwrap()).unwrap();
    let etcd = json!({"local": {"dataDir": "/data", "imageTag": "3.5.16-0"}});
    assert_eq!(documents[0], json!({"kubernetesVersion": "v1.33.4", "etcd": etcd}));
    assert_eq!(
        documents[1]["localAPIEndpoint"],
        json!({"advertiseAddress": "fd00::1", "bindPort": 6443})
    );
}

#[test]
fn only_files_that_the_kubelet_reads_can_be_strays() {
    let lines = [
        "etcd.yaml:    image: registry.example:5000/etcd:3.5.21-0",
        "etcd.yaml~:    image: \"registry.example/etcd:3.5.16-0@sha256:00\"",
        ".etcd.yaml.swp:    image: etcd:3.5.16-0",
        "old/etcd.yaml:    image: etcd:3.5.16-0",
        "notes.yaml:  # image: etcd:3.5.16-0",
        "kube-vip.yaml:    image: kube-vip:v0.8",
    ];
    let lines = lines.map(|line| format!("/etc/kubernetes/manifests/{line}\n")).concat();
    let images = crate::control_plane::static_pods::manifest_images(&lines);
    let found = Vec::from_iter(images.iter().map(|it| (it.file, it.tag, it.is_stray())));
    assert_eq!(found, [("etcd.yaml", "3.5.21-0", false), ("etcd.yaml~", "3.5.16-0", true)]);
}

fn version(text: &str) -> replank_engine::Version {
    text.parse().unwrap()
}
