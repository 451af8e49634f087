//! What has to outlive the journal, kept in the cluster: the ConfigMap `kube-system/replank`.

use http::{Method, StatusCode};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Resource;
use replank_engine::StepError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::SYSTEM;
use crate::clients::Kube;

const NAME: &str = "replank";

pub(crate) async fn read<T: DeserializeOwned>(
    kube: &Kube,
    key: &str,
) -> Result<Option<T>, StepError> {
    let text = kube.get::<ConfigMap>(SYSTEM, NAME).await?.and_then(|map| map.data?.remove(key));
    text.map(|text| serde_json::from_str(&text)).transpose().map_err(|error| {
        StepError::failed(format!(
            "`{key}` in the ConfigMap kube-system/{NAME} cannot be read: {error}"
        ))
        .help(format!("remove that key with `kubectl -n kube-system edit configmap {NAME}`"))
    })
}

pub(super) async fn keys(kube: &Kube) -> Result<Vec<String>, StepError> {
    let data = kube.get::<ConfigMap>(SYSTEM, NAME).await?.and_then(|map| map.data);
    Ok(data.unwrap_or_default().into_keys().collect())
}

pub(crate) async fn write(kube: &Kube, key: &str, value: &impl Serialize) -> Result<(), StepError> {
    let data = json!({key: json!(value).to_string()});
    if patch(kube, &data).await? {
        return Ok(());
    }
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME}, "data": data});
    match kube.call::<Value>(Method::POST, &ConfigMap::url_path(&(), SYSTEM), Some(&map)).await {
        Err(exists) if exists.is(StatusCode::CONFLICT) && patch(kube, &data).await? => Ok(()),
        result => Ok(result.map(drop)?),
    }
}

pub(crate) async fn remove(kube: &Kube, key: &str) -> Result<(), StepError> {
    patch(kube, &json!({key: null})).await.map(drop)
}

/// Whether there was a ConfigMap to patch.
async fn patch(kube: &Kube, data: &Value) -> Result<bool, StepError> {
    let (path, patch) = (Kube::path::<ConfigMap>(SYSTEM, NAME), json!({ "data": data }));
    Ok(kube.call_if_present::<Value>(Method::PATCH, &path, Some(&patch)).await?.is_some())
}
