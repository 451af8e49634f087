//! `replank run calico-2.6-to-3` on a real kube-apiserver and DaemonSet controller of 1.17.5.
//!
//! The test stands in for the scheduler, the kubelets and calico-node.

use std::cell::RefCell;
use std::time::Duration;

use http::Method;
use replank::rehearsal::twin::samples;
use serde_json::{Value, json};

use super::harness::*;
use crate::left_out::shared_folder;
use crate::samples::SampleParts;
use crate::workdir::{Ran, Workdir};

const DAEMONS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node";
const CUSTOM: &str = "/apis/crd.projectcalico.org/v1";
const POLICIES: &str = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies";
const POD_CIDR: &str = "10.200.0.0/16";

/// What is installed, and the input that names the 3.x manifest: Calico's own where they are at hand.
fn manifests() -> (Vec<Value>, Workdir, String) {
    if let Some(folder) = shared_folder("calico", "migrating Calico's own manifests") {
        let shared = |version| format!("{}/calico-{version}.yaml", folder.display());
        let old = std::fs::read_to_string(shared("2.6.3")).unwrap();
        let objects = replank_kubernetes::objects::manifest::objects_of(
            old.replace("10.244.0.0/16", POD_CIDR).into(),
        )
        .unwrap();
        return (objects, Workdir::new(), format!("manifest={}", shared("3.1.1")));
    }
    let mut sample = samples::get("calico-2.6-to-3").unwrap();
    sample.description.objects.retain(|it| it["kind"] != "NetworkPolicy");
    let workdir = (Workdir::new().file("t/apimodel.json", sample.after().apimodel.to_string()))
        .file("t/azuredeploy.json", sample.after().template.to_string())
        .file("t/azuredeploy.parameters.json", sample.after().parameters.to_string());
    (sample.description.objects, workdir, "template_dir=t".to_owned())
}

fn collection_of(object: &Value) -> String {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let is_global = kind.starts_with("Cluster") || kind.starts_with("Custom");
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = if is_global { "" } else { "/namespaces/kube-system" };
    format!("/{root}/{version}{scope}/{}s", kind.to_lowercase())
}

struct Nodes<'a> {
    api: &'a Api,
    /// Each start of calico-node: its tag, and whether it had the 3.x manifest's volume.
    starts: RefCell<Vec<(String, bool)>>,
    most_down: RefCell<usize>,
}

impl Nodes<'_> {
    async fn keep_running(&self) {
        loop {
            let pods = self.api.list(SYSTEM_PODS).await;
            let up = pods.iter().filter(|pod| is_ready(pod) && !is_terminating(pod)).count();
            self.most_down.replace_with(|most| (*most).max(3_usize.saturating_sub(up)));
            for pod in &pods {
                // What fails, such as by a conflict, is tried again in the next round.
                self.tend(pod).await.unwrap_or_else(|problem| println!("{problem}"));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn tend(&self, pod: &Value) -> Result<(), String> {
        let path = format!("{SYSTEM_PODS}/{}", name(pod));
        if is_terminating(pod) {
            self.api.send(Method::DELETE, &path, json!({"gracePeriodSeconds": 0})).await?;
        } else if pod["spec"]["nodeName"].is_null() {
            let required = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
            let node = &required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0];
            let binding =
                json!({"metadata": {"name": name(pod)}, "target": {"kind": "Node", "name": node}});
            self.api.send(Method::POST, &format!("{path}/binding"), binding).await?;
        } else if !is_ready(pod) {
            self.start_calico_node(pod).await?;
            let status =
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
            self.api
                .send(Method::PATCH, &format!("{path}/status"), json!({"status": status}))
                .await?;
        }
        Ok(())
    }

    async fn start_calico_node(&self, pod: &Value) -> Result<(), String> {
        let container = &pod["spec"]["containers"][0];
        let (_, tag) = text(&container["image"]).rsplit_once(':').unwrap();
        let settings =
            self.api.get("/api/v1/namespaces/kube-system/configmaps/calico-config").await;
        let mut keys = items(&container["env"])
            .iter()
            .filter_map(|it| it["valueFrom"]["configMapKeyRef"]["key"].as_str());
        assert!(
            keys.all(|key| settings["data"][key].is_string()),
            "the pod came before its ConfigMap"
        );
        let old = async |name| {
            self.api.get(&format!("{CUSTOM}/globalfelixconfigs/{name}")).await["spec"]["value"]
                .take()
        };
        if tag.starts_with("v2.") {
            self.put(
                "GlobalFelixConfig",
                "clusterguid",
                json!({"name": "ClusterGUID", "value": "c0ffee"}),
            )
            .await?;
            self.put(
                "GlobalFelixConfig",
                "calicoversion",
                json!({"name": "CalicoVersion", "value": tag}),
            )
            .await?;
        } else {
            assert_eq!(old("calicoversion").await, "v2.6.10", "3.x would refuse this datastore");
            let spec = json!({"calicoVersion": tag, "clusterGUID": old("clusterguid").await, "datastoreReady": true});
            self.put("ClusterInformation", "default", spec).await?;
        }
        self.starts
            .borrow_mut()
            .push((tag.to_owned(), container.to_string().contains("/var/lib/calico")));
        Ok(())
    }

    /// It is written only if the server lets calico-node's account do so.
    async fn put(&self, kind: &str, name: &str, spec: Value) -> Result<(), String> {
        let plural = format!("{}s", kind.to_lowercase());
        let wish = json!({"group": "crd.projectcalico.org", "resource": plural, "verb": "create"});
        let review = json!({"spec": {"user": "system:serviceaccount:kube-system:calico-node", "resourceAttributes": wish}});
        let review =
            self.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review).await;
        let object = json!({"apiVersion": "crd.projectcalico.org/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let write = async |method, path: String| {
            self.api.send(method, &path, object.clone()).await.map(|it| it.is_object())
        };
        let is_written = review["status"]["allowed"] == true
            && (write(Method::PATCH, format!("{CUSTOM}/{plural}/{name}")).await?
                || write(Method::POST, format!("{CUSTOM}/{plural}")).await?);
        is_written.then_some(()).ok_or(format!("calico-node cannot write {plural} yet"))
    }
}

#[test]
fn calico_is_migrated_on_a_real_server_of_its_time() {
    real::of_calicos_time(async |api, kubeconfig| {
        let (objects, workdir, input) = manifests();
        for node in &AGENTS[..3] {
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "allocatable": {"cpu": "4", "pods": "10"}});
            api.create(NODES, json!({"metadata": {"name": node}, "status": status})).await;
        }
        for object in objects {
            api.create(&collection_of(&object), object).await;
        }
        api.create(POLICIES, json!({"metadata": {"name": "deny"}, "spec": {"podSelector": {}}}))
            .await;
        let policies = api.list(POLICIES).await;
        let nodes = Nodes { api, starts: RefCell::default(), most_down: RefCell::default() };
        let workdir = workdir.file("kubeconfig", kubeconfig);
        let migrate = async || {
            let child = workdir.start(&format!(
                "run calico-2.6-to-3 --kubeconfig kubeconfig --set '{input}' --output json"
            ));
            let ran = tokio::task::spawn_blocking(|| Ran::of(child)).await.unwrap();
            ran.expect(0, &[]).events().pop().unwrap()["outputs"]["hops"].take()
        };
        let operator = async {
            until("2.6.3 runs", async || api.get(DAEMONS).await["status"]["numberReady"] == 3)
                .await;
            nodes.most_down.replace(0);
            assert_eq!(migrate().await, json!(["calico 2.6.10", "calico 3.1.1"]));
            assert_eq!(migrate().await, json!([]));
        };
        tokio::select! {
            () = nodes.keep_running() => unreachable!(),
            () = operator => {}
        }

        let mut starts = nodes.starts.take();
        starts.dedup();
        assert_eq!(
            starts,
            [("v2.6.3", false), ("v2.6.10", false), ("v3.1.1", true)]
                .map(|(tag, v3)| (tag.to_owned(), v3))
        );
        assert!(nodes.most_down.take() <= 1);
        let daemons = api.get(DAEMONS).await;
        assert_eq!(daemons["status"]["updatedNumberScheduled"], 3);
        let template = daemons["spec"]["template"].to_string();
        assert!(template.contains(POD_CIDR) && !template.contains("10.244."), "{template}");
        assert_eq!(api.list(POLICIES).await, policies);
        for node in &AGENTS[..3] {
            assert_eq!(api.settings(node).await["cordoned"], false);
        }
    });
}
