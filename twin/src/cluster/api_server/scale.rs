//! A Deployment's `scale` subresource.

use serde_json::{Value, json};

use super::objects::check_preconditions;
use super::{Answer, Request};
use crate::cluster::{Key, Kind, is_dry_run};
use crate::exchange::Reply;
use crate::json::Lookup;

impl Request<'_> {
    pub(super) fn scale(&mut self, key: &Key) -> Answer {
        let deployment = self.find(Kind::Deployment, key)?;
        let wanted = match &*self.call.method {
            "GET" => return Ok(Reply::json(200, &scale_of(deployment))),
            "PUT" => self.body()?,
            "PATCH" => self.patched(Kind::Deployment, scale_of(deployment))?,
            _ => return Err(self.not_modelled()),
        };
        check_preconditions(Kind::Deployment, deployment, &wanted["metadata"])?;
        let replicas = wanted["spec"].get("replicas").cloned().unwrap_or(json!(0));
        let mut scaled = deployment.clone();
        scaled.put(&["spec", "replicas"], replicas);
        let scaled = self.admit_update(Kind::Deployment, key, scaled)?;
        if is_dry_run(self.call) {
            return Ok(Reply::json(200, &scale_of(&scaled)));
        }
        self.cluster.store.set(Kind::Deployment, key, &[], scaled);
        let reply = Reply::json(200, &scale_of(self.find(Kind::Deployment, key)?));
        self.cluster.run_controllers();
        Ok(reply)
    }
}

fn scale_of(deployment: &Value) -> Value {
    let metadata = ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"]
        .map(|field| (field, deployment["metadata"][field].clone()));
    // A Scale leaves out a count of zero.
    let spec = match deployment["spec"]["replicas"].as_u64().unwrap_or(1) {
        0 => json!({}),
        replicas => json!({ "replicas": replicas }),
    };
    json!({
        "kind": "Scale",
        "apiVersion": "autoscaling/v1",
        "metadata": Value::from_iter(metadata),
        "spec": spec,
        "status": { "replicas": deployment["status"]["replicas"].as_u64().unwrap_or(0) },
    })
}
