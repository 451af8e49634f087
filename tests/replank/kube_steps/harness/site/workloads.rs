//! Starting a site's workloads, with their pods where a case wants them.

use serde_json::{Value, json};

use super::{SETTINGS, SITE};
use crate::kube_steps::harness::*;

impl Site {
    /// The template of pods that are labelled `app`, and fit only on the site's nodes.
    pub fn template(&self, app: &str) -> Value {
        let mut pod = template(app);
        pod["metadata"]["labels"][SITE] = json!(self.name);
        pod["spec"]["nodeSelector"] = json!({SITE: self.name});
        pod["spec"]["volumes"] = json!([{"name": SETTINGS, "configMap": {"name": SETTINGS}}]);
        pod
    }

    /// The spec of a Deployment, a StatefulSet or a DaemonSet.
    pub fn spec(&self, app: &str) -> Value {
        json!({"selector": {"matchLabels": {"app": app}}, "template": self.template(app)})
    }

    /// A plain Deployment, with a ready pod on each of `nodes`.
    pub async fn deploy(&self, app: &str, nodes: &[&str]) {
        self.start("deployments", self.spec(app), nodes).await;
    }

    /// Makes a Deployment or a StatefulSet, and steers each of its pods to its node by cordoning the others.
    pub async fn start(&self, collection: &str, mut spec: Value, nodes: &[&str]) {
        let app = &text(&spec["template"]["metadata"]["labels"]["app"]).to_owned();
        spec["replicas"] = json!(0);
        self.create(collection, app, spec).await;
        let mut placed = Vec::new();
        for node in nodes {
            self.cordon_all(|other| other != *node).await;
            let one_more = json!({"spec": {"replicas": placed.len() + 1}});
            self.patch(&format!("{collection}/{app}"), one_more).await;
            let pod = self.next_pod_on(node, app, &placed).await;
            placed.push(pod);
        }
        self.cordon_all(|_| false).await;
        self.wait_for_pods(app, nodes.len()).await;
        self.pods.start_counting(app).await;
    }

    async fn cordon_all(&self, is_chosen: impl Fn(&str) -> bool) {
        for node in self.nodes() {
            self.api.patch_node(node, json!({"spec": {"unschedulable": is_chosen(node)}})).await;
        }
    }

    /// Gives its name.
    async fn next_pod_on(&self, node: &str, app: &str, placed: &[String]) -> String {
        let is_new =
            |pod: &Value| !node_of(pod).is_empty() && !placed.iter().any(|it| it == name(pod));
        loop {
            let pods =
                self.pods.once(app, "one more pod on a node", |pods| pods.iter().any(is_new)).await;
            match pods.into_iter().find(is_new).unwrap() {
                pod if node_of(&pod) == node => return name(&pod).to_owned(),
                // The scheduler had not heard of the cordons yet.
                pod => self.api.delete(&path_of(&pod)).await,
            }
        }
    }

    /// Waits until the application has just so many pods, all ready, and gives them.
    pub async fn wait_for_pods(&self, app: &str, count: usize) -> Vec<Value> {
        let are_ready = |pods: &[Value]| pods.len() == count && pods.iter().all(serves);
        self.pods.once(app, &format!("{count} pods, all ready"), are_ready).await
    }

    /// A budget over the application's pods. `limit` has `minAvailable` or `maxUnavailable`.
    pub async fn budget(&self, app: &str, mut limit: Value) {
        limit["selector"] = json!({"matchLabels": {"app": app}});
        self.create("poddisruptionbudgets", app, limit).await;
        let (path, pods) = (format!("poddisruptionbudgets/{app}"), self.pods.now(app).await.len());
        until("the budget has a status", async || {
            let status = &self.get(&path).await["status"];
            status["currentHealthy"] == pods && status["expectedPods"] == pods
        })
        .await;
    }

    /// A Service of the application's pods.
    pub async fn expose(&self, app: &str) {
        let spec = json!({"selector": {"app": app}, "ports": [{"port": 443}]});
        self.create("services", app, spec).await;
    }
}
