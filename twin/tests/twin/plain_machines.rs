//! Clusters that have no cloud.

use replank_twin::{
    Description, Fault, Harm, HostAnswer, HostCommand, Installer, PackageManager, PlainMachine,
    Twin, Workload, samples,
};
use serde_json::Value;

use crate::operator::{Operator, items, send, sleep, text};

const OLD: &str = "1.33.4";
const NEW: &str = "1.34.3";
const KUBEADM: Installer = Installer::Kubeadm(PackageManager::Apt);

async fn read(twin: &Twin, path: &str) -> Value {
    send(twin.kubernetes(), "GET", path, &[], String::new()).await.unwrap().body
}

fn run(twin: &Twin, machine: &str, line: &str) -> HostAnswer {
    let words = line.split(' ').map(str::to_owned).collect();
    twin.run_on_host(&HostCommand {
        address: machine.into(),
        words,
        as_root: true,
        stdin: Vec::new(),
    })
}

fn versions(twin: &Twin) -> Vec<String> {
    twin.machines().into_iter().filter(|it| it.ready).filter_map(|it| it.version).collect()
}

fn of_images(workloads: Vec<Workload>) -> Twin {
    let usual = samples::get(samples::IMAGE).unwrap().description;
    Twin::new(Description { workloads, autoscaler: None, ..usual }).unwrap()
}

#[tokio::test(start_paused = true)]
async fn machines_keep_their_own_names_addresses_and_labels() {
    let worker = PlainMachine {
        address: "192.168.0.10".into(),
        cores: 8,
        labels: [("rack".into(), "b".into())].into(),
        ..PlainMachine::worker("db.example.org", "storage", "1.32.9")
    };
    let control_plane = ["ash", "birch"].map(|name| PlainMachine::control_plane(name, OLD));
    let mut description =
        Description::of_machines([&[worker][..], &control_plane].concat(), KUBEADM);
    description.start = "2031-05-06T07:08:09Z".parse().unwrap();
    let twin = Twin::new(description).unwrap();

    let nodes = read(&twin, "/api/v1/nodes").await;
    let [ash, _, db] = items(&nodes["items"]) else { panic!("{nodes}") };
    assert_eq!(ash["spec"]["taints"][0]["key"], "node-role.kubernetes.io/control-plane");
    assert_eq!(ash["status"]["addresses"][0]["address"], "192.168.0.11");
    let (labels, status) = (&db["metadata"]["labels"], &db["status"]);
    assert_eq!(
        [
            &db["metadata"]["name"],
            &labels["rack"],
            &labels["pool"],
            &status["capacity"]["cpu"],
            &status["addresses"][0]["address"]
        ]
        .map(text),
        ["db.example.org", "b", "storage", "8", "192.168.0.10"]
    );
    assert_eq!(versions(&twin), [OLD, OLD, "1.32.9"]);
    let config = read(&twin, "/api/v1/namespaces/kube-system/configmaps/kubeadm-config").await;
    assert!(config.to_string().contains("kubernetesVersion: v1.33.4"), "{config}");
    let lease =
        read(&twin, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler")
            .await;
    assert!(text(&lease["spec"]["renewTime"]).starts_with("2031-05-06T07:08:0"), "{lease}");
}

#[tokio::test(start_paused = true)]
async fn the_kubeadm_sample_has_nothing_of_azure_and_refuses_requests_to_it() {
    let mut sample = samples::get(samples::KUBEADM).unwrap();
    assert!(sample.templates.is_none() && sample.description.azure().is_none());
    sample
        .description
        .workloads
        .push(Workload { volume: true, ..Workload::deployment("archive", 1) });
    let twin = Twin::new(sample.description).unwrap();
    for kind in ["nodes", "pods", "persistentvolumes"] {
        let all = read(&twin, &format!("/api/v1/{kind}")).await;
        let said = all.to_string().to_lowercase();
        assert!(
            !items(&all["items"]).is_empty()
                && !said.contains("azure")
                && !said.contains("agentpool"),
            "{all}"
        );
    }
    for url in ["https://login.example/t/oauth2/v2.0/token", "https://arm.example/subscriptions/s"]
    {
        assert_eq!(send(twin.cloud(), "POST", url, &[], String::new()).await.unwrap().status, 501);
    }
    twin.inject(Fault::NoQuota);
    assert_eq!(twin.idle_faults(), [Fault::NoQuota]);
    assert!(matches!(
        run(&twin, "worker-0", "install-image 1.34.3"),
        HostAnswer::NotModelled { .. }
    ));
    assert!(twin.reinstall("worker-0", NEW).is_err());
}

#[tokio::test(start_paused = true)]
async fn machines_that_cannot_be_one_cluster_are_refused() {
    let first =
        PlainMachine { address: "10.1.0.1".into(), ..PlainMachine::control_plane("a", OLD) };
    let worker = PlainMachine::worker("b", "web", OLD);
    for (second, words) in [
        (PlainMachine { name: "a".into(), ..worker.clone() }, "two machines are named `a`"),
        (PlainMachine { address: "10.1.0.1".into(), ..worker.clone() }, "the address 10.1.0.1"),
        (PlainMachine { version: "1.33".into(), ..worker.clone() }, "needs one such as"),
        (
            PlainMachine { pool: "master".into(), ..worker.clone() },
            "both control-plane nodes and workers",
        ),
    ] {
        let error =
            Twin::new(Description::of_machines(vec![first.clone(), second], KUBEADM)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    let error = Twin::new(Description::of_machines(vec![worker], KUBEADM)).unwrap_err();
    assert!(error.to_string().contains("no control-plane node"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_fault_names_a_machine_by_its_place_in_its_pool_unless_that_is_another_ones_name() {
    let workers = ["web-1", "web-2"].map(|name| PlainMachine::worker(name, "web", OLD));
    let control_plane =
        ["ash", "birch", "cedar"].map(|name| PlainMachine::control_plane(name, OLD));
    let twin =
        Twin::new(Description::of_machines([&control_plane[..], &workers].concat(), KUBEADM))
            .unwrap();
    for vm in ["master-1", "web-1"] {
        twin.inject(Fault::PowerOff { vm: vm.into() });
    }
    let down = twin.machines().into_iter().filter(|it| !it.ready).map(|it| it.name);
    assert_eq!(Vec::from_iter(down), ["birch", "web-1"]);
}

#[tokio::test(start_paused = true)]
async fn an_image_runs_from_the_next_boot_and_one_machine_at_a_time_does_no_harm() {
    let twin = of_images(Vec::new());
    for (done, name) in twin.machines().into_iter().map(|it| it.name).enumerate() {
        assert!(matches!(
            run(&twin, &name, "install-image 1.34.3"),
            HostAnswer::Exited { code: 0, .. }
        ));
        assert_eq!(versions(&twin)[done], OLD);
        assert_eq!(run(&twin, &name, "systemctl reboot"), HostAnswer::CutOff);
        sleep(120).await;
    }
    assert_eq!(versions(&twin), [NEW; 5]);
    assert_eq!(read(&twin, "/version").await["gitVersion"], "v1.34.3");
    assert_eq!((twin.harm(), twin.fewest_ready("master")), (vec![], 2));
    assert!(matches!(
        run(&twin, "worker-0", "install-image latest"),
        HostAnswer::Exited { code: 2, .. }
    ));
}

#[tokio::test(start_paused = true)]
async fn a_careless_reinstall_is_harm() {
    let twin = of_images(vec![Workload::deployment("shop", 2)]);
    twin.reinstall("worker-0", NEW).unwrap();
    sleep(120).await;
    twin.reinstall("control-plane-0", NEW).unwrap();
    twin.reinstall("control-plane-1", NEW).unwrap();
    let harm = twin.harm();
    assert!(
        matches!(
            &harm[..],
            [
                Harm::PodKilled { .. },
                Harm::KubeletAheadOfApiServer { .. },
                Harm::QuorumLost { healthy: 1, members: 3 }
            ]
        ),
        "{harm:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_was_joined_by_hand_is_a_node_and_no_vm() {
    let operator = Operator::of("one-master", |description| {
        description.azure_mut().unwrap().other_machines =
            vec![PlainMachine::worker("gpu.example", "gpu", OLD)];
    });
    assert!(operator.machine("gpu.example").unwrap().ready);
    assert_eq!(operator.node("gpu.example").await["spec"]["providerID"], Value::Null);
    assert_eq!(operator.get(crate::operator::VMS, "gpu.example").await.status, 404);
    assert_eq!(operator.twin.harm(), []);
}
