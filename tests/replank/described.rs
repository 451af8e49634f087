//! `rehearse --cluster`, with a cluster that is described by hand.

use serde_json::{Value, json};

use crate::workdir::{Ran, Workdir};

const SMALL: &str = "
format: 1
version: 1.33.4
pools:
  - { name: master, count: 1 }
  - { name: web, count: 2, vm_size: Standard_D4s_v3 }
";
const DRAIN: &str = "steps: { drain: { uses: kube/drain, with: { node: k8s-web-12345678-0, workload_timeout: 1m } } }";

fn rehearse(more: &str, words: &str) -> Ran {
    let workdir = Workdir::new().file("c.yaml", format!("{SMALL}{more}")).file("drain.yaml", DRAIN);
    workdir.run(&format!("rehearse {words} --cluster c.yaml"))
}

#[test]
fn a_few_lines_describe_a_cluster_to_upgrade() {
    let pools = "  - { name: set, count: 1, scale_set: true }\n  - { name: win, count: 1, windows: true }\n";
    let words = [
        "Replaced: 5 VMs",
        "(1.33.4) rebuilt in place (1.34.0)",
        "are stand-ins",
        "no `spare_cores`",
    ];
    rehearse(pools, "upgrade").expect(0, &words);
    rehearse("", "upgrade -k 1.35.1").expect(3, &["1.35.1"]);
}

#[test]
fn the_quota_runs_out_by_the_cores_that_a_size_really_has() {
    let pool = "  - { name: big, count: 1, vm_size: Standard_D5_v2, cores: 16 }\n";
    rehearse(&format!("{pool}spare_cores: 15"), "upgrade").expect(3, &["1 short"]);
    rehearse(&pool.replace(" }", ", spare_family_cores: 15 }"), "upgrade")
        .expect(3, &["dv2family"]);
    rehearse(&format!("{pool}spare_cores: 16"), "upgrade").expect(0, &["Replaced: 4 VMs"]);
}

#[test]
fn a_pod_that_fits_nowhere_else_needs_a_surge() {
    let workloads = "workloads: [{ name: db, replicas: 2, cpu: 3, pool: web }]";
    rehearse(workloads, "upgrade --pools master,web").expect(0, &["Replaced: 3 VMs"]);
    let with_budget = workloads.replace("cpu: 3", "one_per_node: true, min_available: 2");
    rehearse(&with_budget, "upgrade").expect(3, &["[budgets]", "default/db"]);
}

/// A Deployment of one pod, which starts on the first agent, and a pod that stays on the second.
fn two_pods(mover: Value, stayer: Value) -> String {
    let pod = |app: &str, more: Value| {
        let mut pod = json!({"metadata": {"name": app, "labels": {"app": app}}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
        for (key, value) in more.as_object().unwrap() {
            match key.as_str() {
                "resources" => pod["spec"]["containers"][0][key] = value.clone(),
                _ => pod["spec"][key] = value.clone(),
            }
        }
        pod
    };
    let placed = |mut pod: Value, index: u8| {
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        pod["spec"]["nodeName"] = json!(format!("k8s-web-12345678-{index}"));
        pod
    };
    let template = pod("mover", mover);
    let mut first = placed(template.clone(), 0);
    first["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "mover", "uid": "u", "controller": true}]);
    let set = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "mover", "uid": "u"},
        "spec": {"selector": {"matchLabels": {"app": "mover"}}, "template": template},
    });
    format!("objects: {}", json!([set, first, placed(pod("stayer", stayer), 1)]))
}

#[test]
fn the_scheduler_goes_by_requests_and_affinity() {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let asks =
        |resource: &str, amount: &str| json!({"resources": {"requests": {resource: amount}}});
    let about = |kind: &str, app: &str| {
        let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "kubernetes.io/hostname"});
        json!({"affinity": {kind: {REQUIRED: [term]}}})
    };
    let on_host = |operator: &str| {
        let expression = json!({"key": "kubernetes.io/hostname", "operator": operator, "values": ["k8s-web-12345678-1"]});
        json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}}}})
    };
    let anything = || json!({});
    for (mover, stayer, obstacle) in [
        (asks("cpu", "2500m"), asks("cpu", "1.5"), None),
        (asks("cpu", "2501m"), asks("cpu", "1.5"), Some("1 Insufficient cpu")),
        (
            asks("memory", "7Gi"),
            json!({"resources": {"limits": {"memory": "8G"}}}),
            Some("1 Insufficient memory"),
        ),
        (asks("example.com/gpu", "1"), anything(), Some("1 Insufficient example.com/gpu")),
        (about("podAntiAffinity", "other"), anything(), None),
        (about("podAntiAffinity", "stayer"), anything(), Some("anti-affinity")),
        (anything(), about("podAntiAffinity", "mover"), Some("anti-affinity")),
        (about("podAffinity", "stayer"), anything(), None),
        (about("podAffinity", "other"), anything(), Some("pod affinity")),
        (on_host("In"), anything(), None),
        (on_host("NotIn"), anything(), Some("node affinity")),
    ] {
        let ran = rehearse(&two_pods(mover, stayer), "drain.yaml");
        ran.expect(obstacle.is_some().into(), &Vec::from_iter(obstacle));
    }
}

#[test]
fn a_bad_description_is_explained() {
    for (more, said) in [
        ("pols: []", "line 7"),
        ("  - { name: web, count: 1 }", "two pools are named `web`"),
        ("  - { name: Big-1, count: 1 }", "small letters and digits"),
        ("  - { name: big, count: 9000 }", "from 0 to 800"),
        ("  - { name: big, count: 1, allocatable: { cpu: lots } }", "no quantity"),
        ("name_suffix: é", "eight digits"),
        ("nodes: [{ name: a, pool: wbe }]", "did you mean `web`?"),
        ("nodes: [{ name: a, pool: web, version: '1.33' }]", "not a full version"),
        ("workloads: [{ name: a, memory: 2GB }]", "no quantity"),
        ("workloads: [{ name: a, min_available: half }]", "such as 2 or 50%"),
        ("workloads: [{ name: a, kind: Pod, replicas: 2 }]", "has no `replicas`"),
        ("objects: [7]", "not modelled"),
    ] {
        rehearse(more, "drain.yaml").expect(2, &[said]);
    }
    for (text, said) in [
        ("", "does not say `format: 1`"),
        ("format: 2\nnovelty: true", "has format 2, and this replank reads only 1"),
        (&SMALL.replace("count: 1", "count: 2"), "1, 3 or 5"),
    ] {
        Workdir::new()
            .file("c.yaml", text)
            .run("rehearse upgrade --cluster c.yaml")
            .expect(2, &["c.yaml", said]);
    }
    rehearse("", "upgrade --generator mine").expect(2, &["needs --api-model"]);
}

#[test]
fn a_workload_tolerates_its_pools_taints_and_not_a_cordon() {
    let pool = "  - { name: gpu, count: 1, taints: [{ key: gpu, effect: NoSchedule }] }";
    let workloads = "workloads: [{ name: model, replicas: 2, pool: gpu, min_available: 1 }]";
    rehearse(&format!("{pool}\n{workloads}"), "upgrade --max-surge 0")
        .expect(3, &["budget default/model", "too few have anywhere to go"]);
}
