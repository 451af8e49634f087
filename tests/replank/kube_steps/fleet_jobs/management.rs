//! A management cluster: a site with `examples/fleet/rbac.yaml`, and an operator who has no other right.

use std::fs;
use std::process::Child;

use serde_json::{Value, json};

use super::kubelet::{IMAGE, Kubelet};
use crate::kube_steps::harness::real::on_site;
use crate::kube_steps::harness::*;
use crate::workdir::{Ran, Workdir, repository};

pub struct Management {
    pub site: Site,
    /// What the pods have on their node.
    pub node: Workdir,
    /// The operator's.
    pub kubeconfig: String,
}

pub fn with_management(case: impl AsyncFnOnce(&Management)) {
    on_site("", async |site| {
        grant(site).await;
        for number in 0..3 {
            let spec = json!({"storageClassName": site.name, "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/unused"}});
            let name = format!("{}-{number}", site.name);
            site.api.create(VOLUMES, json!({"metadata": {"name": name}, "spec": spec})).await;
        }
        for node in site.nodes() {
            site.api
                .patch_node(node, json!({"metadata": {"labels": {"kubernetes.io/os": "linux"}}}))
                .await;
        }
        let node = Workdir::new();
        let path = format!("{}/bin:{}", node.path().display(), std::env::var("PATH").unwrap());
        tokio::spawn(Kubelet { site: site.clone(), folder: node.path().to_owned(), path }.run());
        let kubeconfig = kubeconfig_of(site, "operator").await;
        case(&Management { site: site.clone(), node, kubeconfig }).await;
    });
}

/// Applies the file to the site's namespace, with an account in place of the operators' group.
async fn grant(site: &Site) {
    let file = fs::read_to_string(repository("examples/fleet/rbac.yaml")).unwrap();
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(&file.replace("replank-fleet", &site.name)).unwrap();
    let [namespace, role, mut binding] = <[Value; 3]>::try_from(objects).unwrap();
    site.api.patch(&format!("/api/v1/namespaces/{}", site.name), namespace).await;
    site.api.create(&site.path("serviceaccounts"), json!({"metadata": {"name": "operator"}})).await;
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "operator"}]);
    let rbac = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}", site.name);
    site.api.create(&format!("{rbac}/roles?fieldValidation=Strict"), role).await;
    site.api.create(&format!("{rbac}/rolebindings?fieldValidation=Strict"), binding).await;
    let (listing, user) = (Permission::of("GET", &site.path("pods")), user(site, "operator"));
    until("the server knows the role", async || listing.is_allowed(&site.api, &user).await).await;
}

pub fn user(site: &Site, account: &str) -> Value {
    json!({"username": format!("system:serviceaccount:{}:{account}", site.name)})
}

pub async fn kubeconfig_of(site: &Site, account: &str) -> String {
    let tokens = site.path(&format!("serviceaccounts/{account}/token"));
    let token = site.api.create(&tokens, json!({"spec": {}})).await["status"]["token"].take();
    let mut config: Value = serde_json::from_str(site.kubeconfig()).unwrap();
    config["users"][0]["user"] = json!({"token": token});
    config["contexts"][0]["context"]["namespace"] = json!(site.name);
    config.to_string()
}

impl Management {
    /// Writes `fleet.yaml`, with `jobs` for this cluster besides the keys that it has.
    pub fn write_fleet(&self, workdir: &Workdir, mut fleet: Value) {
        let name = &self.site.name;
        let jobs = json!({"kubeconfig": "management", "image": IMAGE, "namespace": name, "storage_class": name});
        for (key, value) in jobs.as_object().unwrap() {
            if fleet["jobs"][key].is_null() {
                fleet["jobs"][key] = value.clone();
            }
        }
        fs::write(workdir.path().join("fleet.yaml"), format!("{fleet:#}")).unwrap();
        fs::write(workdir.path().join("management"), &self.kubeconfig).unwrap();
    }

    pub async fn list(&self, collection: &str) -> Vec<Value> {
        self.site.api.list(&self.site.path(collection)).await
    }

    pub async fn running_pod(&self) -> Value {
        let running = async || self.list("pods?fieldSelector=status.phase%3DRunning").await.pop();
        until("a pod runs", async || running().await.is_some()).await;
        running().await.unwrap()
    }

    /// What each pod that was ever started has printed.
    pub fn logs(&self) -> Vec<String> {
        let logs = fs::read_dir(self.node.path().join("logs")).into_iter().flatten();
        logs.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect()
    }
}

/// Waits beside the case's own runtime, which plays the kubelet.
pub async fn ended(command: Child) -> Ran {
    tokio::task::spawn_blocking(|| Ran::of(command)).await.unwrap()
}
