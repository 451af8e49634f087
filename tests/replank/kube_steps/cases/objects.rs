//! Applying, patching, deleting and waiting for any kind.

use replank_engine::Status;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

on_both!(shared:
    apply_creates_changes_and_drops_only_its_own_fields,
    a_dry_run_or_one_bad_object_writes_nothing,
    a_definition_and_its_resource_come_in_one_manifest,
    a_stray_description_is_dropped_and_a_misspelt_field_refused,
    replacing_keeps_a_services_address,
    f32_a_changed_selector_is_found_by_a_dry_run,
    what_the_addon_manager_reconciles_is_left_alone,
    patches_merge_by_name_or_run_their_operations,
    delete_means_one_object,
    wait_sees_a_field_and_says_what_it_lacks,
);

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn deployment(name: &str, app: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": "kube-system"},
        "spec": {"replicas": 0, "selector": {"matchLabels": {"app": app}}, "template": template(app)},
    })
}

/// What happened to each object.
async fn apply(cluster: &impl Cluster, with: Value) -> Vec<String> {
    let outputs = succeeded(&once(cluster, "kube/apply", with).await);
    items(&outputs["objects"]).iter().map(|it| text(&it["action"]).to_owned()).collect()
}

async fn apply_creates_changes_and_drops_only_its_own_fields(cluster: &impl Cluster) {
    let (api, path) = (cluster.api(), format!("{MAPS}/applied"));
    let yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: applied}\ndata: {a: one, b: two}\n---\n\
                apiVersion: v1\nkind: Secret\nmetadata: {name: applied}\nstringData: {key: word}\n";
    assert_eq!(apply(cluster, json!({"objects": yaml})).await, ["created", "created"]);
    assert_eq!(apply(cluster, json!({"objects": yaml})).await, ["unchanged", "unchanged"]);
    let secret = api.get("/api/v1/namespaces/default/secrets/applied").await;
    assert_eq!(secret["data"], json!({"key": "d29yZA=="}));

    api.patch(&path, json!({"data": {"a": "theirs", "c": "theirs"}})).await;
    let objects = map("applied", json!({"a": "new"}));
    assert_eq!(apply(cluster, json!({"objects": objects})).await, ["changed"]);
    let live = api.get(&path).await;
    assert_eq!(live["data"], json!({"a": "new", "c": "theirs"}));
    let ours =
        items(&live["metadata"]["managedFields"]).iter().find(|it| it["manager"] == "replank");
    assert_eq!(
        ours.map(|it| [&it["operation"], &it["apiVersion"], &it["fieldsV1"]]),
        Some([&json!("Apply"), &json!("v1"), &json!({"f:data": {"f:a": {}}})])
    );
}

async fn a_dry_run_or_one_bad_object_writes_nothing(cluster: &impl Cluster) {
    let good = map("never", json!({}));
    assert_eq!(apply(cluster, json!({"objects": good, "dry_run": true})).await, ["created"]);
    let gone = json!({"apiVersion": "extensions/v1beta1", "kind": "DaemonSet", "metadata": {"name": "old"}});
    for (bad, words) in [
        (map("Not Valid", json!({})), "because of ConfigMap default/Not Valid"),
        (gone, "no kind `DaemonSet` in extensions/v1beta1"),
        (json!({"kind": "ConfigMap"}), "object 2 has no `apiVersion`"),
    ] {
        let outcome = once(cluster, "kube/apply", json!({"objects": [good, bad]})).await;
        ended(&outcome, Status::Refused, &[words]);
    }
    assert_eq!(cluster.api().get(&format!("{MAPS}/never")).await, Value::Null);
}

async fn a_definition_and_its_resource_come_in_one_manifest(cluster: &impl Cluster) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let objects = json!([
        {"apiVersion": "acme.example/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}},
        {
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.acme.example"},
            "spec": {
                "group": "acme.example", "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        },
    ]);
    assert_eq!(apply(cluster, json!({"objects": objects})).await, ["created", "created"]);
    assert_eq!(apply(cluster, json!({"objects": objects})).await, ["unchanged", "unchanged"]);
    let definition =
        json!({"kind": "crd", "name": "widgets.acme.example", "condition": "established"});
    succeeded(&once(cluster, "kube/wait", definition).await);
    let patch = json!({"kind": "Widget", "name": "w", "patch": {"spec": {"colour": "red"}}});
    let patched = succeeded(&once(cluster, "kube/patch", patch).await);
    assert_eq!(patched["object"]["spec"], json!({"size": 1, "colour": "red"}));
    succeeded(
        &once(cluster, "kube/delete", json!({"kind": "crd", "name": "widgets.acme.example"})).await,
    );
    assert_eq!(
        cluster.api().get("/apis/acme.example/v1/namespaces/default/widgets/w").await,
        Value::Null
    );
}

async fn a_stray_description_is_dropped_and_a_misspelt_field_refused(cluster: &impl Cluster) {
    let mut stray = map("stray", json!({"a": "one"}));
    stray["description"] = json!("from long ago");
    assert_eq!(apply(cluster, json!({"objects": stray})).await, ["created"]);
    assert_eq!(apply(cluster, json!({"objects": stray})).await, ["unchanged"]);
    let mut misspelt = map("stray", Value::Null);
    misspelt["date"] = json!({"a": "two"});
    let outcome = once(cluster, "kube/apply", json!({"objects": misspelt})).await;
    ended(&outcome, Status::Refused, &[".date: field not declared"]);
    let live = cluster.api().get(&format!("{MAPS}/stray")).await;
    assert_eq!((&live["data"]["a"], &live["description"]), (&json!("one"), &Value::Null));
}

async fn replacing_keeps_a_services_address(cluster: &impl Cluster) {
    let path = "/api/v1/namespaces/default/services/replaced";
    let service = |port: u16| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "replaced"}, "spec": {"ports": [{"port": port}]}});
    assert_eq!(apply(cluster, json!({"objects": service(80), "replace": true})).await, ["created"]);
    cluster.api().patch(path, json!({"spec": {"selector": {"app": "theirs"}}})).await;
    let before = cluster.api().get(path).await;
    assert_eq!(apply(cluster, json!({"objects": service(81), "replace": true})).await, ["changed"]);
    let spec = &cluster.api().get(path).await["spec"];
    assert_eq!((&spec["ports"][0]["port"], &spec["selector"]), (&json!(81), &Value::Null));
    assert_eq!(spec["clusterIP"], before["spec"]["clusterIP"].as_str().unwrap());
}

async fn f32_a_changed_selector_is_found_by_a_dry_run(cluster: &impl Cluster) {
    let (api, path) = (cluster.api(), format!("{DEPLOYMENTS}/node-metrics"));
    apply(cluster, json!({"objects": deployment("node-metrics", "old")})).await;
    let uid = api.get(&path).await["metadata"]["uid"].clone();
    let mut new = deployment("node-metrics", "new");
    let outcome = once(cluster, "kube/apply", json!({"objects": new})).await;
    ended(&outcome, Status::Refused, &["immutable", "`recreate: true`"]);
    let mut unsound = new.clone();
    unsound["spec"]["template"]["spec"]["containers"] = json!([]);
    let outcome = once(cluster, "kube/apply", json!({"objects": unsound, "recreate": true})).await;
    ended(&outcome, Status::Refused, &["is invalid"]);
    let with = json!({"objects": new, "recreate": true, "dry_run": true});
    assert_eq!(apply(cluster, with).await, ["recreated"]);
    assert_eq!(api.get(&path).await["metadata"]["uid"], uid);

    // Its pods find no node, so it is recreated and then fails.
    new["spec"]["replicas"] = json!(1);
    new["spec"]["template"]["spec"]["nodeSelector"] = json!({"no": "where"});
    let with = json!({"objects": new, "recreate": true, "timeout": a_while(cluster)});
    ended(&once(cluster, "kube/apply", with).await, Status::Failed, &["gave up", "node-metrics"]);
    assert_eq!(api.get(&path).await["spec"]["selector"]["matchLabels"]["app"], "new");
    let copy = format!("/api/v1/namespaces/kube-system/configmaps/replank-copy-{}", text(&uid));
    let old = api.get(&copy).await["data"]["object.json"].clone();
    let with = json!({"objects": old, "recreate": true, "dry_run": true});
    assert_eq!(apply(cluster, with).await, ["recreated"], "the copy can be applied");
}

async fn what_the_addon_manager_reconciles_is_left_alone(cluster: &impl Cluster) {
    let mut addon = map("addon", json!({"a": "file"}));
    addon["metadata"]["labels"] = json!({"addonmanager.kubernetes.io/mode": "Reconcile"});
    cluster.api().create(MAPS, addon.clone()).await;
    assert_eq!(apply(cluster, json!({"objects": addon})).await, ["unchanged"]);
    addon["data"]["a"] = json!("applied");
    for (step, mut with) in [
        ("kube/apply", json!({"objects": addon})),
        ("kube/patch", json!({"kind": "cm", "name": "addon", "patch": {"data": {"a": "patched"}}})),
        ("kube/delete", json!({"kind": "cm", "name": "addon"})),
    ] {
        let before = cluster.api().get(&format!("{MAPS}/addon")).await;
        ended(&once(cluster, step, with.clone()).await, Status::Refused, &["addon manager"]);
        assert_eq!(cluster.api().get(&format!("{MAPS}/addon")).await, before);
        with["despite_addon_manager"] = json!(true);
        succeeded(&once(cluster, step, with).await);
        assert_ne!(cluster.api().get(&format!("{MAPS}/addon")).await["data"], before["data"]);
    }
}

async fn patches_merge_by_name_or_run_their_operations(cluster: &impl Cluster) {
    let mut object = deployment("patched", "patched");
    object["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "A", "value": "a"}]);
    apply(cluster, json!({"objects": object})).await;
    let with = |patch: Value| json!({"kind": "deploy", "name": "patched", "namespace": "kube-system", "patch": patch});
    let container = async || {
        let live = cluster.api().get(&format!("{DEPLOYMENTS}/patched")).await;
        live["spec"]["template"]["spec"]["containers"][0].clone()
    };
    let image = json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "registry.example/main:2"}]}}}});
    for changed in [true, false] {
        assert_eq!(
            succeeded(&once(cluster, "kube/patch", with(image.clone())).await)["changed"],
            changed
        );
    }
    let merged = container().await;
    assert_eq!([&merged["image"], &merged["env"][0]["name"]], ["registry.example/main:2", "A"]);

    let add = json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "B", "value": "b"}}]);
    succeeded(&once(cluster, "kube/patch", with(add)).await);
    assert_eq!(
        Vec::from_iter(items(&container().await["env"]).iter().map(|it| &it["name"])),
        ["A", "B"]
    );

    let test = json!([{"op": "test", "path": "/spec/replicas", "value": 9}]);
    ended(&once(cluster, "kube/patch", with(test)).await, Status::Failed, &["422"]);
    // Unlike RFC 6902, Kubernetes takes an absent member for null.
    let unset = json!([{"op": "test", "path": "/spec/paused", "value": null}]);
    succeeded(&once(cluster, "kube/patch", with(unset)).await);
    let absent = json!({"kind": "cm", "name": "absent", "patch": {}});
    ended(
        &once(cluster, "kube/patch", absent).await,
        Status::Failed,
        &["no ConfigMap default/absent"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_json_patch_whose_reply_is_lost_is_made_once() {
    use replank::rehearsal::twin::{Fault, Outcome};

    let fixture = crate::fixture::Fixture::of("minimal");
    // The first of them is the dry run.
    let (method, path_contains) = ("PATCH".to_owned(), "deployments".to_owned());
    fixture.inject(Fault::Request {
        method,
        path_contains,
        skip: 1,
        times: 1,
        outcome: Outcome::LostReply,
    });
    let mut object = deployment("patched", "patched");
    object["spec"]["template"]["spec"]["containers"][0]["args"] = json!([]);
    fixture.twin().load([object]).unwrap();
    let args = "/spec/template/spec/containers/0/args";
    let patch = json!([{"op": "add", "path": format!("{args}/-"), "value": "once"}]);
    let with =
        json!({"kind": "deploy", "name": "patched", "namespace": "kube-system", "patch": patch});
    succeeded(&fixture.steps(&format!("  patch: {{ uses: kube/patch, with: {with} }}")).await);
    assert!(fixture.twin().requests().iter().any(|request| request.status.is_none()));
    let live = fixture.kube("GET", &format!("{DEPLOYMENTS}/patched"), Value::Null).await;
    assert_eq!(live.pointer(args), Some(&json!(["once"])));
}

async fn delete_means_one_object(cluster: &impl Cluster) {
    cluster.api().create(MAPS, map("doomed", json!({}))).await;
    for (uid, deleted) in [(json!("another"), false), (Value::Null, true), (Value::Null, false)] {
        let with = json!({"kind": "cm", "name": "doomed", "uid": uid});
        assert_eq!(succeeded(&once(cluster, "kube/delete", with).await)["deleted"], deleted);
    }
    twice(cluster, "kube/wait", json!({"kind": "cm", "name": "doomed", "deleted": true})).await;
    let outcome = once(cluster, "kube/delete", json!({"kind": "Node", "name": AGENTS[0]})).await;
    ended(&outcome, Status::Refused, &["kube/delete-node"]);
}

async fn wait_sees_a_field_and_says_what_it_lacks(cluster: &impl Cluster) {
    let with = json!({"kind": "cm", "name": "awaited", "field": "/data/a.b", "equals": 2});
    let write = async {
        cluster.api().create(MAPS, map("awaited", json!({"a.b": "1"}))).await;
        let mut impatient = with.clone();
        impatient["timeout"] = json!("0s");
        ended(
            &once(cluster, "kube/wait", impatient).await,
            Status::Failed,
            &["have 2 in", "not \"1\""],
        );
        cluster.api().patch(&format!("{MAPS}/awaited"), json!({"data": {"a.b": "2"}})).await;
    };
    let (outcome, ()) = tokio::join!(once(cluster, "kube/wait", with.clone()), write);
    assert_eq!(succeeded(&outcome)["object"]["data"]["a.b"], "2");
    let node = |status: bool| json!({"kind": "no", "name": AGENTS[0], "condition": "Ready", "equals": status, "timeout": "0s"});
    succeeded(&once(cluster, "kube/wait", node(true)).await);
    ended(&once(cluster, "kube/wait", node(false)).await, Status::Failed, &["Ready=false"]);
}
