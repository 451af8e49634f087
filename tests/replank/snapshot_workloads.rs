//! What snapshots and descriptions say of the workloads: their volumes, Jobs, marks and places.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::loopback::{Group, serve};
use crate::manifests::*;
use crate::workdir::{Workdir, until};

const SECRET: &str = "do-not-log";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": Vec::from_iter(items)})
}

/// The objects in a snapshot of a server that lists these, by path.
fn captured(pages: impl IntoIterator<Item = (&'static str, Vec<Value>)>) -> Vec<Value> {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    pages.into_iter().for_each(|(path, items)| served.publish(path, list(items)));
    workdir.run("snapshot -b kubeconfig --to c.json").expect(0, &[]);
    let mut snapshot: Value = serde_json::from_str(&workdir.read("c.json")).unwrap();
    serde_json::from_value(snapshot["objects"].take()).unwrap()
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == name;
    objects.iter().find(is_it).unwrap_or(&Value::Null)
}

/// What `kube/list` gives of a kind in `default`, after these steps of a rehearsal on the cluster.
fn listed(cluster: &Value, kind: &str, steps: Value) -> Vec<Value> {
    let needs = Vec::from_iter(steps.as_object().unwrap().keys().cloned());
    let namespace = (!["Node", "PersistentVolume"].contains(&kind)).then_some("default");
    let look = json!({"look": {"uses": "kube/list", "needs": needs, "with": {"kind": kind, "namespace": namespace}}});
    let workflow = json!({"steps": with(steps, look), "outputs": {"items": "${{ steps.look.outputs.items }}"}});
    let workdir =
        Workdir::new().file("c.json", cluster.to_string()).file("w.yaml", workflow.to_string());
    let ran = workdir.run("rehearse w.yaml --cluster c.json --output json").expect(0, &[]);
    serde_json::from_value(ran.events().pop().unwrap()["outputs"]["items"].take()).unwrap()
}

#[test]
fn a_snapshot_holds_volumes_jobs_and_marks_and_no_secret_that_is_near_them() {
    let secrets = json!({"password": SECRET});
    let named = json!({"name": SECRET, "namespace": SECRET});
    let notes = json!({"metadata": {"annotations": {
        "kubectl.kubernetes.io/last-applied-configuration": SECRET, "karpenter": SECRET,
        SAFE_TO_EVICT: "false",
    }}});
    let claim = json!({"accessModes": ["ReadWriteOncePod"], "dataSource": named});
    let claim_template = with(json!({"metadata": {"name": "own"}, "spec": claim}), notes.clone());
    let volumes = json!([
        {"name": "host", "hostPath": {"path": "/srv/db"}},
        {"name": "scratch", "ephemeral": {"volumeClaimTemplate": claim_template}},
        {"name": SECRET, "secret": {"secretName": SECRET}},
        {"name": "inline", "csi": {"driver": "d", "volumeAttributes": secrets, "nodePublishSecretRef": named}},
        {"name": "git", "gitRepo": {"repository": format!("https://{SECRET}@git.example")}},
    ]);
    let container = json!({
        "args": [SECRET], "env": [{"name": "A", "value": SECRET}], "envFrom": [{"secretRef": named}],
        "readinessProbe": {"initialDelaySeconds": 40, "exec": {"command": [SECRET]}},
        "lifecycle": {"preStop": {"exec": {"command": [SECRET]}}},
        "ports": [{"containerPort": 80, "hostPort": 8080}, {"containerPort": 81}],
        "volumeMounts": [
            {"name": "host", "mountPath": "/db", "readOnly": true, "subPathExpr": SECRET},
            {"name": SECRET, "mountPath": format!("/{SECRET}")},
        ],
    });
    let spec = json!({"volumes": volumes, "imagePullSecrets": [named]});
    let db = with(template("db", container, spec), notes.clone());
    let set = json!({"spec": {"minReadySeconds": 7, "volumeClaimTemplates": [claim_template]}});
    let csi = json!({"driver": "d", "volumeHandle": SECRET, "volumeAttributes": secrets, "nodeStageSecretRef": named});
    let [claim, volume] =
        bound_claim("db", "ReadWriteOnce", json!({"csi": csi, "mountOptions": [SECRET]}));
    let flex = json!({"flexVolume": {"driver": "d", "options": secrets}});
    let [_, other] = bound_claim("other", "ReadWriteMany", flex);
    let leaving = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    let class = json!({"metadata": {"name": "fast"}, "provisioner": "d", "parameters": secrets, "mountOptions": [SECRET]});
    let url = json!({"url": format!("https://hook.example/?token={SECRET}"), "caBundle": SECRET});
    let hook =
        json!({"name": "h", "clientConfig": url, "matchConditions": [{"expression": SECRET}]});
    let failure =
        json!({"status": {"failed": 2, "conditions": [{"type": "Suspended", "message": SECRET}]}});
    let ended = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let service = |name: &str, namespace: &str, selector: Value| {
        let service =
            object("v1", "Service", name, json!({"selector": selector, "clusterIP": "None"}));
        with(service, json!({"metadata": {"namespace": namespace}}))
    };
    let pages = [
        ("/api/v1/pods", vec![pod("Base", &db, 0, Some("n"))]),
        ("/apis/apps/v1/statefulsets", vec![with(controller("StatefulSet", 1, &db), set)]),
        (
            "/apis/batch/v1/jobs",
            vec![with(job(3, &db), failure), with(job(0, &plain("over")), ended)],
        ),
        ("/api/v1/persistentvolumeclaims", vec![claim]),
        ("/api/v1/persistentvolumes", vec![with(volume, leaving), other]),
        ("/apis/storage.k8s.io/v1/storageclasses", vec![class]),
        (
            "/api/v1/resourcequotas",
            vec![object("v1", "ResourceQuota", "q", json!({"hard": {"pods": "3"}}))],
        ),
        (
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
            vec![json!({"metadata": {"name": "h"}, "webhooks": [hook]})],
        ),
        (
            "/api/v1/services",
            vec![
                service("kube-dns", "kube-system", json!({"k8s-app": "kube-dns"})),
                service("canary", "default", json!({"pod-template-hash": "1"})),
                service("db", "default", json!({"app": "db"})),
            ],
        ),
    ];
    let annotated =
        |items: Vec<Value>| items.into_iter().map(|it| with(it, notes.clone())).collect();
    let objects = captured(pages.map(|(path, items)| (path, annotated(items))));

    let text = json!(objects).to_string();
    assert!(!text.contains(SECRET), "{text}");
    let container = "/spec/containers/0";
    for (kind, name, path, expected) in [
        ("Pod", "db-0", "/metadata/annotations", json!({SAFE_TO_EVICT: "false"})),
        ("Pod", "db-0", "/metadata/ownerReferences/0/kind", json!("Base")),
        ("Pod", "db-0", "/spec/volumes/0/hostPath/path", json!("/srv/db")),
        (
            "Pod",
            "db-0",
            "/spec/volumes/1/ephemeral/volumeClaimTemplate/spec/accessModes/0",
            json!("ReadWriteOncePod"),
        ),
        (
            "Pod",
            "db-0",
            &format!("{container}/volumeMounts"),
            json!([{"name": "host", "mountPath": "/db", "readOnly": true}]),
        ),
        (
            "Pod",
            "db-0",
            &format!("{container}/ports"),
            json!([{"containerPort": 80, "hostPort": 8080}]),
        ),
        ("Pod", "db-0", &format!("{container}/readinessProbe"), json!({"initialDelaySeconds": 40})),
        ("StatefulSet", "db", "/spec/minReadySeconds", json!(7)),
        ("StatefulSet", "db", "/spec/volumeClaimTemplates/0/metadata", json!({"name": "own"})),
        (
            "StatefulSet",
            "db",
            "/spec/template/metadata/annotations",
            json!({SAFE_TO_EVICT: "false"}),
        ),
        ("Job", "db", "/spec/backoffLimit", json!(3)),
        ("Job", "db", "/status", json!({"failed": 2})),
        ("Job", "over", "", Value::Null),
        ("PersistentVolumeClaim", "db", "/spec/volumeName", json!("db")),
        ("PersistentVolume", "db", "/spec/csi", json!({"driver": "d", "volumeHandle": "db"})),
        ("StorageClass", "fast", "/provisioner", json!("d")),
        ("ResourceQuota", "q", "/spec/hard/pods", json!("3")),
        ("Service", "kube-dns", "/spec/clusterIP", json!("None")),
        ("Service", "canary", "/metadata/name", json!("canary")),
        ("Service", "db", "", Value::Null),
    ] {
        assert_eq!(
            find(&objects, kind, name).pointer(path),
            Some(&expected),
            "{kind} {name} {path}"
        );
    }
}

#[test]
fn a_snapshot_names_every_kind_that_it_may_not_list_and_writes_nothing() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    for path in ["/apis/batch/v1/jobs", "/api/v1/persistentvolumes"] {
        served.publish(
            path,
            json!({"kind": "Status", "code": 403, "reason": "Forbidden", "message": "no"}),
        );
    }
    let words = ["may not list", "--resource=jobs.batch,persistentvolumes"];
    workdir.run("snapshot -b kubeconfig --to c.json").expect(1, &words);
    assert!(!workdir.path().join("c.json").exists());
}

#[test]
fn a_snapshot_keeps_the_room_of_a_node_that_differs_from_its_pool() {
    let node = |name: &str, memory: &str| {
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let status = json!({"allocatable": {"cpu": "4", "memory": memory}, "conditions": ready, "nodeInfo": {"kubeletVersion": "v1.33.4"}});
        json!({"metadata": {"name": name}, "status": status})
    };
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    let nodes = [node("a", "8000000Ki"), node("b", "8000012Ki"), node("c", "64Gi")];
    served.publish("/api/v1/nodes", list(nodes));
    served.publish("/api/v1/pods", list([]));
    workdir.run("snapshot -b kubeconfig --to c.json").expect(0, &[]);
    let nodes = listed(&serde_json::from_str(&workdir.read("c.json")).unwrap(), "Node", json!({}));
    let agents = nodes.iter().filter(|it| it["metadata"]["labels"]["agentpool"].is_string());
    let memory: Value = agents.map(|it| it["status"]["allocatable"]["memory"].clone()).collect();
    assert_eq!(memory, json!(["8000000Ki", "8000000Ki", "64Gi"]));
}

#[test]
fn a_volume_follows_its_claims_new_uid_and_its_nodes_new_name() {
    const OF_DRIVER: &str = "topology.disks.example/node";
    let [claim, volume] = bound_claim("db", "ReadWriteOnce", local(OF_DRIVER, "rack-b"));
    let bound =
        json!({"spec": {"claimRef": {"uid": "old"}, "persistentVolumeReclaimPolicy": "Delete"}});
    let db = writing_to("db", json!({"persistentVolumeClaim": {"claimName": "db"}}));
    let objects = [
        with(volume, bound),
        with(claim, json!({"metadata": {"uid": "old"}})),
        controller("StatefulSet", 1, &db),
    ];
    let node = |name: &str| json!({"name": name, "pool": "web", "labels": {OF_DRIVER: name}});
    let cluster =
        with(cluster(3, objects), json!({"nodes": (["rack-a", "rack-b", "rack-c"].map(node))}));

    let volumes = listed(&cluster, "PersistentVolume", json!({}));
    assert_eq!(volumes[0]["spec"]["nodeAffinity"]["required"], one_of(OF_DRIVER, &agent(1)));
    let nodes = listed(&cluster, "Node", json!({}));
    assert_eq!(find(&nodes, "Node", &agent(1))["metadata"]["labels"][OF_DRIVER], agent(1));
}

#[test]
fn new_machines_are_in_their_predecessors_zones_unless_a_scale_set_decides() {
    const OF_DRIVER: &str = "topology.disk.csi.azure.com/zone";
    for (scale_set, surge) in [(false, 0), (true, 1)] {
        let node = |zone| json!({"name": format!("in-{zone}"), "pool": "web", "labels": {ZONE: zone, OF_DRIVER: zone}});
        let pools = json!([{"name": "master", "count": 1}, {"name": "web", "count": 2, "scale_set": scale_set}]);
        let more = json!({"zones": scale_set, "pools": pools, "nodes": (["north-2", "north-1"].map(node))});
        let inputs = json!({"version": "1.34.0", "template_dir": "after", "max_surge": surge});
        let upgrade = json!({"upgrade": {"uses": "upgrade", "with": inputs}});
        let nodes = listed(&with(cluster(2, []), more), "Node", upgrade);
        let agents =
            nodes.iter().map(|it| &it["metadata"]["labels"]).filter(|it| it["agentpool"] == "web");
        let mut zones =
            Vec::from_iter(agents.map(|it| [ZONE, OF_DRIVER].map(|key| it[key].to_string())));
        zones.sort();
        // A scale set has three zones, and fills the emptiest first.
        let expected = if scale_set { ["north-1", "north-3"] } else { ["north-1", "north-2"] };
        assert_eq!(zones, expected.map(|zone| [0; 2].map(|_| json!(zone).to_string())));
    }
}

#[test]
fn a_successor_asks_for_what_admission_gave_the_pod_before_it() {
    let shop = plain("shop");
    let mut admitted = pod("ReplicaSet", &shop, 0, Some(&agent(0)));
    let sidecar =
        json!({"name": "proxy", "image": "proxy:1", "resources": {"requests": {"cpu": "300m"}}});
    let containers = admitted["spec"]["containers"].as_array_mut().unwrap();
    containers[0]["resources"] = json!({"requests": {"cpu": "100m"}});
    containers.push(sidecar);
    let expected = admitted["spec"]["containers"].clone();
    let objects = [controller("ReplicaSet", 1, &shop), admitted];
    let cluster = with(cluster(2, objects), json!({"taken": "2026-03-01T00:00:00Z"}));
    let drain = json!({"drain": {"uses": "kube/drain", "with": {"node": agent(0)}}});
    let pods = listed(&cluster, "Pod", drain);
    assert_eq!(
        (&pods[0]["spec"]["nodeName"], &pods[0]["spec"]["containers"]),
        (&json!(agent(1)), &expected)
    );
}

#[test]
fn a_described_job_still_runs_and_has_used_up_its_retries() {
    let tired = with(job(2, &plain("tired")), json!({"status": {"failed": 2}}));
    let cluster = cluster(2, [tired, job(2, &plain("fresh"))]);
    let ran = Workdir::new()
        .file("c.json", cluster.to_string())
        .run("rehearse preflight --cluster c.json");
    let ran = ran.expect(0, &["[do_not_evict] Job default/tired", "how long 2 Job(s) run"]);
    assert!(!ran.stdout.contains("default/fresh"), "{}", ran.stdout);
}

#[test]
fn a_mark_that_lasts_for_a_time_has_as_much_left_as_when_the_snapshot_was_taken() {
    let marked = |app: &str, started: &str| {
        let mark = json!({"annotations": {"karpenter.sh/do-not-disrupt": "2h"}});
        with(
            pod("Base", &plain(app), 0, Some(&agent(0))),
            json!({"metadata": mark, "status": {"startTime": started}}),
        )
    };
    let pods = [marked("young", "2020-03-01T11:00:00Z"), marked("old", "2020-03-01T09:00:00Z")];
    let cluster = with(cluster(2, pods), json!({"taken": "2020-03-01T12:00:00Z"}));
    let ran = Workdir::new()
        .file("c.json", cluster.to_string())
        .run("rehearse preflight --cluster c.json");
    let ran = ran.expect(0, &["[do_not_evict] Base default/young"]);
    assert!(!ran.stdout.contains("[do_not_evict] Base default/old"), "{}", ran.stdout);
}

#[test]
fn a_snapshot_is_rehearsed_to_the_findings_and_outages_of_its_cluster() {
    const NODE: &str = "k8s-web-14142135-0";
    let claimed = |app: &str| writing_to(app, json!({"persistentVolumeClaim": {"claimName": app}}));
    let recreate = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let may_go = json!({"metadata": {"annotations": {SAFE_TO_EVICT: "true"}}});
    let owned = json!({"metadata": {"ownerReferences": [owner("Base", "leader")]}});
    let mut objects = vec![
        controller("Deployment", 2, &plain("pair")),
        with(controller("Deployment", 1, &plain("ledger")), recreate),
        controller("Deployment", 1, &claimed("disk")),
        controller("Deployment", 1, &claimed("share")),
        controller(
            "StatefulSet",
            1,
            &writing_to("archive", json!({"hostPath": {"path": "/srv/a"}})),
        ),
        controller("StatefulSet", 1, &with(writing_to("cache", json!({"emptyDir": {}})), may_go)),
        pod("Base", &plain("leader"), 0, Some(NODE)),
        with(budget("leader", json!({"minAvailable": 1})), owned),
    ];
    objects.extend(bound_claim("disk", "ReadWriteOnce", disk("disk", None)));
    objects.extend(bound_claim(
        "share",
        "ReadWriteMany",
        json!({"nfs": {"server": "s", "path": "/"}}),
    ));
    objects.extend(bound_claim("unused", "ReadWriteOnce", local(HOSTNAME, NODE)));
    let workdir = Workdir::new().file("objects.json", list(objects.clone()).to_string());
    let served = serve(workdir.path(), Group::Full);
    served.twin.load(objects).unwrap();
    until(|| {
        workdir.run("snapshot -b kubeconfig --to c.json").expect(0, &[]);
        !workdir.read("c.json").contains(r#""status":"False""#)
    });

    let [own, of_snapshot] = ["minimal --load objects.json", "c.json"].map(|cluster| {
        let line =
            format!("rehearse upgrade --skip-check local_data --cluster {cluster} --output json");
        let events = workdir.run(&line).expect(0, &[]).events();
        let findings = &events.iter().find(|it| it["name"] == "findings").unwrap()["value"];
        let outages = &events.last().unwrap()["rehearsal"]["outages"];
        [(findings, ["check", "severity", "object"]), (outages, ["kind", "name", "named"])].map(
            |(list, keys)| {
                let lines = list
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| json!(keys.map(|key| &it[key])).to_string());
                lines
                    .filter(|line| line.contains("default/") || keys[0] == "kind")
                    .collect::<BTreeSet<_>>()
            },
        )
    });
    assert_eq!(own, of_snapshot);
    let [findings, outages] = own.map(String::from_iter);
    let has = |text: &str, apps: &[&str]| apps.iter().all(|app| text.contains(app));
    assert!(has(&findings, &["archive", "unused", "leader"]), "{findings}");
    assert!(has(&outages, &["ledger", "disk", "cache"]) && !outages.contains("share"), "{outages}");
}
