//! `examples/job`, and its RBAC. No kubelet or Job controller runs here, so no pod of it is ever started.

use std::collections::BTreeSet;
use std::fs;

use replank::engine::Status;
use replank::rehearsal::twin::{self, Workload};
use serde_json::{Value, json};

use super::harness::*;
use crate::fixture::{Fixture, said};
use crate::loopback::{Group, serve};
use crate::samples::SampleParts;
use crate::workdir::{Ran, Workdir, repository};

fn manifest(file: &str) -> Vec<Value> {
    let text = fs::read_to_string(repository(&format!("examples/job/{file}"))).unwrap();
    let documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    let unlisted = |it: Value| it["items"].as_array().cloned().unwrap_or(vec![it]);
    documents.into_iter().flat_map(unlisted).collect()
}

fn object(wanted: &str) -> Value {
    manifest("upgrade.yaml").into_iter().find(|it| name(it) == wanted).unwrap()
}

fn setting(file: &str) -> String {
    text(&object("settings")["data"][file]).to_owned()
}

/// An unknown field is an error. Only with `keep` is the object stored.
async fn create(api: &Api, object: &Value, keep: bool) {
    let root = if object["apiVersion"] == "v1" { "api" } else { "apis" };
    let within = object["metadata"]["namespace"].as_str().map(|it| format!("/namespaces/{it}"));
    let collection = format!(
        "/{root}/{}{}/{}s?fieldValidation=Strict{}",
        text(&object["apiVersion"]),
        within.unwrap_or_default(),
        text(&object["kind"]).to_lowercase(),
        if keep { "" } else { "&dryRun=All" },
    );
    api.create(&collection, object.clone()).await;
}

/// Applies `rbac.yaml`. It gives a token such as the Jobs' pods get, and the user that it stands for.
async fn grant(api: &Api) -> (String, Value) {
    for object in manifest("rbac.yaml") {
        create(api, &object, true).await;
    }
    let job = object("masters");
    let tokens = format!(
        "/api/v1/namespaces/{}/serviceaccounts/{}/token",
        text(&job["metadata"]["namespace"]),
        text(&job["spec"]["template"]["spec"]["serviceAccountName"]),
    );
    let token = api.create(&tokens, json!({"spec": {}})).await["status"]["token"].take();
    let reviews = "/apis/authentication.k8s.io/v1/tokenreviews";
    let user =
        api.create(reviews, json!({"spec": {"token": token}})).await["status"]["user"].take();
    for granted in granted() {
        until("the server knows the roles", async || granted.is_allowed(api, &user).await).await;
    }
    (text(&token).to_owned(), user)
}

fn granted() -> Vec<Permission> {
    manifest("rbac.yaml").iter().flat_map(Permission::granted_by).collect()
}

/// What makes preflight look further: keys that it can read, and a webhook with one pod.
fn with_keys_and_a_webhook() -> Fixture {
    let pem =
        fs::read_to_string(repository("steps/aks-engine/src/azure/tests/throwaway.pem")).unwrap();
    let fixture = Fixture::with("three-masters", |sample| {
        sample.description.workloads.push(Workload::deployment("policy", 1));
        for output in sample.outputs_mut() {
            let keys = &mut output.apimodel["properties"]["certificateProfile"];
            (keys["caCertificate"], keys["apiServerPrivateKey"]) = (json!(pem), json!(pem));
        }
    });
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "policy", "namespace": "default"},
        "spec": {"selector": {"app": "policy"}, "ports": [{"port": 443}]}});
    let webhook = json!({"name": "policy.example", "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": "default", "name": "policy"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"]}]});
    let webhooks = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "policy"}, "webhooks": [webhook]});
    fixture.twin().load([service, webhooks]).unwrap();
    fixture
}

/// What the two Jobs ask of Kubernetes, by the twin's record. The second has lost the first's journal.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn rehearsed_requests() -> BTreeSet<Permission> {
    let profile: Value = serde_saphyr::from_str(&setting("profile.yaml")).unwrap();
    let skipped = profile["inputs"]["skip_migrations"].to_string();
    let mut needed = BTreeSet::new();
    let others = ["one-master", "scale-set", "data-disks"].map(Fixture::of);
    // It leaves a pod that has to be given back to its ReplicaSet.
    let killed = Fixture::of("minimal");
    killed
        .crash_when(&[("skip_migrations", &skipped)], |fixture| {
            fixture.said("starting the successor of pod shop/")
        })
        .await;
    for fixture in others.into_iter().chain([with_keys_and_a_webhook(), killed]) {
        let pools = items(&fixture.sample.before().apimodel["properties"]["agentPoolProfiles"]);
        let pools = Value::from_iter(pools.iter().map(|pool| pool["name"].clone())).to_string();
        for part in [("control_plane_only", "true"), ("pools", &pools)] {
            let outcome = fixture.elsewhere().upgrade(&[part, ("skip_migrations", &skipped)]).await;
            assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
        }
        assert_eq!(fixture.harm(), []);
        assert!(
            fixture
                .twin()
                .machines()
                .iter()
                .all(|it| it.foreign || it.version.as_deref() == Some(VERSION))
        );
        let requests = fixture.twin().requests().into_iter();
        let requests = requests.filter(|it| it.api == twin::Api::Kubernetes);
        needed.extend(
            requests
                .map(|it| Permission::of(if it.watch { "WATCH" } else { &it.method }, &it.path)),
        );
    }
    needed
}

#[test]
fn the_jobs_are_admitted_and_may_do_what_an_upgrade_does_and_no_more() {
    let needed = rehearsed_requests();
    let unused = granted().into_iter().filter(|it| !needed.iter().any(|asked| it.covers(asked)));
    assert_eq!(Vec::from_iter(unused), []);

    real::shared("", async |cluster| {
        let api = cluster.api();
        let (_, user) = grant(api).await;
        for object in manifest("upgrade.yaml") {
            create(api, &object, false).await;
            // Pod security only warns about a Job. It refuses the Job's pod.
            if let Some(spec) = object.pointer("/spec/template/spec") {
                let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": object["metadata"], "spec": spec});
                create(api, &pod, false).await;
            }
        }
        let mut refused = Vec::new();
        for request in &needed {
            refused.extend((!request.is_allowed(api, &user).await).then_some(request));
        }
        // Withheld on purpose: Helm keeps its releases in these, and preflight only warns without them.
        let of_helm = ["/api/v1/configmaps", "/api/v1/secrets"].map(|it| Permission::of("GET", it));
        assert_eq!(refused, of_helm.each_ref());
    });
}

#[test]
fn the_jobs_skip_every_migration_that_would_run_unasked() {
    let profile: Value = serde_saphyr::from_str(&setting("profile.yaml")).unwrap();
    let skipped = items(&profile["inputs"]["skip_migrations"]).iter().map(|it| text(it).into());
    let shipped = fs::read_dir(repository("workflows/addons")).unwrap();
    let shipped = shipped.map(Result::unwrap).filter(|entry| entry.path().is_dir());
    let runs_unasked = |folder: &fs::DirEntry| {
        let migration = fs::read_to_string(folder.path().join("migration.yaml")).unwrap();
        serde_saphyr::from_str::<Value>(&migration).unwrap()["helm"].is_null()
    };
    let shipped = shipped.filter(runs_unasked).map(|folder| folder.file_name());
    assert_eq!(BTreeSet::from_iter(skipped), BTreeSet::from_iter(shipped));
}

/// The example's kubeconfig, for the server of `other` and with `token`.
fn as_in_the_pod(workdir: Workdir, other: &str, token: &str) -> Workdir {
    let other: Value = serde_json::from_str(other).unwrap();
    let mut config: Value = serde_saphyr::from_str(&setting("kubeconfig")).unwrap();
    for key in ["server", "certificate-authority"] {
        *config["clusters"][0]["cluster"].get_mut(key).unwrap() =
            other["clusters"][0]["cluster"][key].clone();
    }
    *config["users"][0]["user"].get_mut("tokenFile").unwrap() = json!("token");
    workdir.file("kubeconfig", config.to_string()).file("token", token)
}

#[test]
fn the_commands_of_the_jobs_start_the_right_runs_with_their_profile() {
    for (job, scope) in
        [("masters", json!([true, null])), ("agents", json!([false, ["web", "web2"]]))]
    {
        let workdir = Workdir::new();
        let served = serve(workdir.path(), Group::Full);
        let container = &object(job)["spec"]["template"]["spec"]["containers"][0];
        let words = items(&container["command"])[1..].iter().chain(items(&container["args"]));
        let line = Vec::from_iter(words.map(text)).join(" ");
        // The volumes become folders of the working folder.
        let here = |text: &str| {
            let folder = workdir.path().display();
            text.replace("/data/cluster", &format!("{folder}/before"))
                .replace("/data/state", &format!("{folder}/state"))
                .replace("/etc/replank", &folder.to_string())
                .replace("/etc/azure", &folder.to_string())
        };
        let (line, profile) = (here(&line), here(&setting("profile.yaml")));
        let workdir = workdir.file("profile.yaml", profile).file("client-secret", "a secret");
        let ran = workdir.run(&format!("{line} --stop-after 0s --output json")).expect(4, &[]);
        let inputs = &ran.events()[0]["inputs"];
        assert_eq!(json!([inputs["control_plane_only"], inputs["pools"]]), scope);
        assert!(workdir.path().join("state/journal.sqlite").exists());
        served.assert_untouched();
    }
}

/// Every `kube/*` step of `upgrade`, in about its order.
fn steps_of_an_upgrade() -> Vec<(&'static str, Value)> {
    let (master, [old, new, ..]) = (MASTERS[1], AGENTS);
    vec![
        ("kube/lock", json!({})),
        ("kube/operation", json!({"name": "upgrade"})),
        ("kube/monitor", json!({})),
        ("kube/left-out", json!({})),
        ("kube/inspect-workloads", json!({"nodes": [new]})),
        ("kube/inspect-apis", json!({"from": "1.33.4", "to": VERSION})),
        ("kube/inspect-addons", json!({"version": VERSION})),
        ("kube/remember", json!({"key": "forced", "value": 1})),
        ("kube/recall", json!({"key": "forced"})),
        ("kube/record-baseline", json!({"version": VERSION})),
        ("kube/note-finished", json!({"version": VERSION})),
        ("kube/pause-autoscaler", json!({})),
        ("kube/check-control-plane", json!({"masters": MASTERS, "spare": master})),
        ("kube/reserve-node", json!({"node": old, "max_unavailable": 1})),
        ("kube/begin-turn", json!({"node": old})),
        ("kube/note-turn", json!({"node": old, "stage": "done"})),
        ("kube/save-node", json!({"node": master, "rebuild": "one"})),
        ("kube/restore-node", json!({"node": master})),
        ("kube/mark-outdated", json!({"nodes": [old]})),
        ("kube/carry-over", json!({"from": old, "to": new})),
        ("kube/wait-node", json!({"node": new, "version": VERSION})),
        ("kube/exclude-from-load-balancers", json!({"node": old})),
        ("kube/drain", json!({"node": old, "workload_timeout": "1m"})),
        ("kube/wait-displaced", json!({"node": old})),
        ("kube/delete-node", json!({"node": old})),
        ("kube/resume-autoscaler", json!({})),
        ("kube/unmark", json!({"marks": ["cordoned", "outdated"]})),
        ("kube/verify-versions", json!({"version": VERSION})),
        ("kube/inspect-outcome", json!({})),
        ("kube/forget", json!({"key": "baseline"})),
    ]
}

#[test]
fn no_step_of_an_upgrade_is_left_untried_with_the_jobs_token() {
    let workdir = Workdir::new();
    workdir.run("show upgrade --to copy").expect(0, &[]);
    let files =
        Vec::from_iter(workdir.files().into_values().map(|it| String::from_utf8(it).unwrap()));
    let lines = files.iter().flat_map(|file| file.lines());
    let used = lines.filter_map(|line| line.split_once("uses: ")?.1.split([' ', ',']).next());
    assert_eq!(
        BTreeSet::from_iter(used.filter(|step| step.starts_with("kube/"))),
        BTreeSet::from_iter(steps_of_an_upgrade().into_iter().map(|(uses, _)| uses)),
    );
}

/// Runs the steps one after another, beside the case's own runtime, which plays the kubelets.
async fn run(workdir: &Workdir, steps: Vec<(&str, Value)>) -> Ran {
    let step = |(at, (uses, with)): (usize, _)| {
        let needs = Vec::from_iter(at.checked_sub(1).map(|before| format!("s{before}")));
        (format!("s{at}"), json!({"uses": uses, "with": with, "needs": needs}))
    };
    let workflow = json!({"steps": Value::from_iter(steps.into_iter().enumerate().map(step))});
    fs::write(workdir.path().join("steps.yaml"), workflow.to_string()).unwrap();
    let child = workdir.start("run steps.yaml --kubeconfig kubeconfig --fresh --output json");
    tokio::task::spawn_blocking(|| Ran::of(child)).await.unwrap()
}

#[test]
fn the_steps_work_with_the_jobs_token_and_others_are_forbidden() {
    let test = "::the_steps_work_with_the_jobs_token_and_others_are_forbidden";
    real::in_namespace(&format!("{}{test}", module_path!()), async |cluster| {
        let api = cluster.api();
        let (token, _) = grant(api).await;
        let workdir = as_in_the_pod(Workdir::new(), &cluster.kubeconfig(), &token);

        let app = "cluster-autoscaler";
        let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": app}}, "template": template(app)});
        api.create(DEPLOYMENTS, json!({"metadata": {"name": app}, "spec": spec})).await;
        let mut pod = template("shop");
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "shop", "uid": "u", "controller": true});
        pod["metadata"]["name"] = json!("shop");
        pod["metadata"]["ownerReferences"] = json!([owner]);
        pod["spec"]["nodeName"] = json!(AGENTS[0]);
        api.create(PODS, pod).await;

        let events = run(&workdir, steps_of_an_upgrade()).await.expect(0, &[]).events();
        let findings = events.iter().flat_map(|event| items(&event["outputs"]["findings"]));
        let findings = Value::from_iter(findings.map(|it| json!([it["severity"], it["object"]])));
        assert_eq!(findings, json!([["warning", "Helm releases"]]));
        assert_eq!((api.node(AGENTS[0]).await, api.list(PODS).await), (Value::Null, vec![]));
        let autoscaler = api.get(&format!("{DEPLOYMENTS}/{app}")).await;
        assert_eq!(autoscaler["spec"]["replicas"], 1);
        assert!(autoscaler["metadata"]["generation"].as_u64() > Some(2), "it was never paused");

        let other_map = json!({"kind": "ConfigMap", "namespace": "kube-system", "name": "coredns"});
        for (verb, with) in [
            ("delete", json!({"kind": "Namespace", "name": "kube-system"})),
            ("list", json!({"kind": "Secret", "namespace": "kube-system"})),
            ("get", other_map),
        ] {
            let refusal =
                format!(r#""system:serviceaccount:replank:replank" cannot {verb} resource"#);
            run(&workdir, vec![(&format!("kube/{verb}"), with)]).await.expect(1, &[&refusal]);
        }
    });
}
