//! What the unit tests share.

use serde_json::{Value, json};

use crate::ApiModel;

pub(crate) fn version(text: &str) -> replank_engine::Version {
    text.parse().unwrap()
}

pub(crate) fn model(pools: Value) -> ApiModel {
    let properties = json!({"OrchestratorProfile": {"orchestratorVersion": "1.33.4"}, "certificateProfile": {"caCertificate": "x"},
        "masterProfile": {"count": 1, "dnsPrefix": "c"}, "agentPoolProfiles": pools});
    ApiModel::from_json(json!({ "properties": properties })).unwrap()
}
