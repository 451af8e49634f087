//! A client of both endpoints, with just enough knowledge to replace machines.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::{BodyExt, Full};
use replank_twin::{
    AzureDescription, ConnectionError, Description, Endpoint, GeneratorOutput, IdentitySystem,
    Machine, Twin, samples,
};
use serde_json::{Value, json};
use tower::ServiceExt;

pub const ARM: &str = "https://arm.example:8443";
pub const VMS: &str = "Microsoft.Compute/virtualMachines";
pub const DISKS: &str = "Microsoft.Compute/disks";
pub const SNAPSHOTS: &str = "Microsoft.Compute/snapshots";
pub const NICS: &str = "Microsoft.Network/networkInterfaces";
pub const DEPLOYMENTS: &str = "Microsoft.Resources/deployments";
pub const AUTOSCALER: &str = "/apis/apps/v1/namespaces/kube-system/deployments/cluster-autoscaler";
pub const NONE: Value = Value::Null;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// A body that is not JSON becomes a string.
    pub body: Value,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn refusal(&self) -> (u16, &str) {
        let code = self.body["error"]["code"].as_str().or(self.body["reason"].as_str());
        (self.status, code.unwrap_or_default())
    }
}

pub async fn sleep(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

pub async fn send(
    endpoint: Endpoint,
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: String,
) -> Result<Answer, ConnectionError> {
    let request = http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = endpoint.oneshot(request.body(Full::new(Bytes::from(body))).unwrap()).await?;
    let (parts, body) = response.into_parts();
    let bytes = body.collect().await.unwrap().to_bytes();
    let body =
        serde_json::from_slice(&bytes).unwrap_or_else(|_| json!(String::from_utf8_lossy(&bytes)));
    Ok(Answer { status: parts.status.as_u16(), headers: parts.headers, body })
}

fn encode(body: &Value) -> String {
    if body.is_null() { String::new() } else { body.to_string() }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub struct Operator {
    pub twin: Twin,
    pub cloud: AzureDescription,
    pub after: GeneratorOutput,
}

impl Operator {
    /// `three-masters`, without its autoscaler.
    pub fn on_hub() -> Self {
        Self::of("three-masters", |description| description.autoscaler = None)
    }

    /// `one-master`, without its autoscaler.
    pub fn on_azure() -> Self {
        Self::of("one-master", |description| description.autoscaler = None)
    }

    pub fn of(sample: &str, change: impl FnOnce(&mut Description)) -> Self {
        let mut sample = samples::get(sample).unwrap();
        change(&mut sample.description);
        Self::new(sample.description, sample.templates.unwrap().after)
    }

    pub fn new(description: Description, after: GeneratorOutput) -> Self {
        let cloud = description.azure().unwrap().clone();
        Self { twin: Twin::new(description).unwrap(), cloud, after }
    }

    pub fn vm(&self, pool: &str, index: usize) -> String {
        format!("{}{index}", text(&self.after.template["variables"][format!("{pool}VMNamePrefix")]))
    }

    pub fn nic(&self, pool: &str, index: usize) -> String {
        format!(
            "{}nic-{index}",
            text(&self.after.template["variables"][format!("{pool}VMNamePrefix")])
        )
    }

    pub fn machine(&self, name: &str) -> Option<Machine> {
        self.twin.machines().into_iter().find(|machine| machine.name == name)
    }

    /// Logs in, with some of the form's fields replaced.
    pub async fn log_in(&self, overrides: &[(&str, &str)]) -> Answer {
        let AzureDescription { tenant, audience, client_id, client_secret, .. } = &self.cloud;
        let (path, field, audience) = match self.cloud.identity_system {
            IdentitySystem::Adfs => ("adfs/oauth2/token".to_owned(), "resource", audience.clone()),
            IdentitySystem::Entra => {
                (format!("{tenant}/oauth2/v2.0/token"), "scope", format!("{audience}/.default"))
            }
        };
        let mut form = std::collections::BTreeMap::from([
            ("grant_type", "client_credentials"),
            ("client_id", client_id),
            ("client_secret", client_secret),
            (field, &audience),
        ]);
        form.extend(overrides.iter().copied());
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        send(self.twin.cloud(), "POST", &format!("https://login.example/{path}"), &[], form)
            .await
            .unwrap()
    }

    pub async fn token(&self) -> String {
        text(&self.log_in(&[]).await.body["access_token"]).to_owned()
    }

    pub async fn arm_as(
        &self,
        token: &str,
        method: &str,
        url: &str,
        body: Value,
    ) -> Result<Answer, ConnectionError> {
        let bearer = format!("Bearer {token}");
        let headers = [("authorization", &*bearer), ("content-type", "application/json")];
        send(self.twin.cloud(), method, url, &headers, encode(&body)).await
    }

    pub async fn arm(&self, method: &str, url: &str, body: Value) -> Answer {
        self.arm_as(&self.token().await, method, url, body).await.unwrap()
    }

    pub fn url(&self, resource_type: &str, name: &str) -> String {
        let version = match resource_type {
            DISKS | SNAPSHOTS => "2019-07-01",
            NICS => "2018-11-01",
            DEPLOYMENTS => "2019-10-01",
            "Microsoft.Authorization/roleAssignments" => "2015-07-01",
            _ => "2020-06-01",
        };
        let AzureDescription { subscription, resource_group, .. } = &self.cloud;
        format!(
            "{ARM}/subscriptions/{subscription}/resourceGroups/{resource_group}/providers/\
             {resource_type}/{name}?api-version={version}"
        )
    }

    pub async fn get(&self, resource_type: &str, name: &str) -> Answer {
        self.arm("GET", &self.url(resource_type, name), NONE).await
    }

    pub async fn delete(&self, resource_type: &str, name: &str) -> Answer {
        self.arm("DELETE", &self.url(resource_type, name), NONE).await
    }

    /// Polls an operation to its end, and gives the last answer.
    pub async fn finish(&self, first: Answer) -> Answer {
        let url = first.header("azure-asyncoperation").or(first.header("location"));
        let url = url.unwrap_or_else(|| panic!("not a long-running operation: {first:?}"));
        loop {
            sleep(first.header("retry-after").unwrap().parse().unwrap()).await;
            let answer = self.arm("GET", url, NONE).await;
            if answer.status != 202 && answer.body.get("status").is_none_or(|it| it != "InProgress")
            {
                return answer;
            }
        }
    }

    pub async fn remove(&self, resource_type: &str, name: &str) {
        assert_eq!(self.finish(self.delete(resource_type, name).await).await.status, 200);
    }

    /// The body that deploys one VM of `files`, with its NIC and extension.
    pub fn slice_of(files: &GeneratorOutput, pool: &str, index: usize) -> Value {
        let mut template = files.template.clone();
        template.as_object_mut().unwrap().remove("outputs");
        template["variables"][format!("{pool}Offset")] = json!(index);
        let prefix = format!("variables('{pool}VMNamePrefix')");
        let resources = template["resources"].as_array_mut().unwrap();
        resources.retain(|it| it["copy"].is_object() && text(&it["name"]).contains(&prefix));
        for resource in resources {
            resource["copy"]["count"] = json!(1);
            resource["dependsOn"].as_array_mut().unwrap().retain(|it| text(it).contains(&prefix));
        }
        let parameters = &files.parameters["parameters"];
        json!({ "properties": { "mode": "Incremental", "template": template, "parameters": parameters } })
    }

    pub fn slice(&self, pool: &str, index: usize) -> Value {
        Self::slice_of(&self.after, pool, index)
    }

    /// A master's slice that attaches the etcd disk that it has now.
    pub async fn master_slice(&self, index: usize) -> Value {
        let vm = self.get(VMS, &self.vm("master", index)).await.body;
        let disk = &vm["properties"]["storageProfile"]["dataDisks"][0];
        let mut slice = self.slice("master", index);
        *etcd_disk(&mut slice) = json!({
            "lun": 0, "createOption": "attach", "name": disk["name"],
            "managedDisk": { "id": disk["managedDisk"]["id"] },
        });
        slice
    }

    pub async fn put_deployment(&self, name: &str, body: Value) -> Answer {
        self.arm("PUT", &self.url(DEPLOYMENTS, name), body).await
    }

    pub async fn validate(&self, body: Value) -> Answer {
        self.arm("POST", &self.url(DEPLOYMENTS, "check/validate"), body).await
    }

    /// Deploys and waits. A failure gives its innermost code.
    pub async fn deploy(&self, body: Value) -> Result<(), String> {
        let end = self.finish(self.put_deployment("slice", body).await).await;
        assert_eq!(end.status, 200);
        if end.body["status"] == "Succeeded" {
            return Ok(());
        }
        assert_eq!(end.refusal().1, "DeploymentFailed");
        let inner: Value =
            serde_json::from_str(text(&end.body["error"]["details"][0]["message"])).unwrap();
        let error = inner["error"]["details"].get(0).unwrap_or(&inner["error"]);
        Err(text(&error["code"]).to_owned())
    }

    pub async fn os_disk(&self, vm: &str) -> String {
        text(&self.get(VMS, vm).await.body["properties"]["storageProfile"]["osDisk"]["name"])
            .to_owned()
    }

    pub async fn try_kube(
        &self,
        method: &str,
        path: &str,
        body: Value,
    ) -> Result<Answer, ConnectionError> {
        let media_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        send(self.twin.kubernetes(), method, path, &[("content-type", media_type)], encode(&body))
            .await
    }

    pub async fn kube(&self, method: &str, path: &str, body: Value) -> Answer {
        self.try_kube(method, path, body).await.unwrap()
    }

    pub async fn read(&self, path: &str) -> Value {
        self.kube("GET", path, NONE).await.body
    }

    pub async fn node(&self, name: &str) -> Value {
        self.read(&format!("/api/v1/nodes/{name}")).await
    }

    pub async fn patch_node(&self, name: &str, patch: Value) -> Answer {
        self.kube("PATCH", &format!("/api/v1/nodes/{name}"), patch).await
    }

    pub async fn etcd_health(&self, master: &str) -> Answer {
        self.kube("GET", &format!("/api/v1/nodes/{master}:2480/proxy/health"), NONE).await
    }

    pub async fn pods(&self, query: &str) -> Vec<Value> {
        items(&self.read(&format!("/api/v1/pods?{query}")).await["items"]).to_vec()
    }

    pub async fn pods_of(&self, app: &str) -> Vec<Value> {
        self.pods(&format!("labelSelector=app%3D{app}")).await
    }

    pub async fn evict_with(&self, pod: &Value, options: Value) -> Answer {
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": { "name": pod["metadata"]["name"] }, "deleteOptions": options,
        });
        self.kube("POST", &format!("{}/eviction", pod_path(pod)), eviction).await
    }

    pub async fn evict(&self, pod: &Value) -> Answer {
        self.evict_with(pod, NONE).await
    }

    pub async fn drain(&self, node: &str) {
        self.patch_node(node, json!({ "spec": { "unschedulable": true } })).await;
        for _ in 0..600 {
            let mut pods = self.pods(&format!("fieldSelector=spec.nodeName%3D{node}")).await;
            pods.retain(|pod| pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet");
            if pods.is_empty() {
                return;
            }
            for pod in &pods {
                self.evict(pod).await;
            }
            sleep(1).await;
        }
        panic!("{node} does not drain");
    }
}

pub fn pod_path(pod: &Value) -> String {
    let metadata = &pod["metadata"];
    format!("/api/v1/namespaces/{}/pods/{}", text(&metadata["namespace"]), text(&metadata["name"]))
}

pub fn resource<'a>(slice: &'a mut Value, resource_type: &str) -> &'a mut Value {
    let resources = slice["properties"]["template"]["resources"].as_array_mut().unwrap();
    resources.iter_mut().find(|resource| resource["type"] == resource_type).unwrap()
}

pub fn etcd_disk(slice: &mut Value) -> &mut Value {
    &mut resource(slice, VMS)["properties"]["storageProfile"]["dataDisks"][0]
}

pub fn readiness(object: &Value) -> &str {
    let conditions = items(&object["status"]["conditions"]);
    conditions.iter().find(|it| it["type"] == "Ready").map_or("", |it| text(&it["status"]))
}
