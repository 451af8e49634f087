//! A disruption budget, of either API version.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

pub(crate) struct Budget {
    /// The whole object.
    pub object: Value,
    selector: Option<Selector>,
}

impl Budget {
    /// An empty selector picks every pod only in `policy/v1`.
    pub fn new(object: Value, is_v1: bool) -> Self {
        let selector = serde_json::from_value::<LabelSelector>(object["spec"]["selector"].clone());
        let selector = selector.ok().and_then(|it| Selector::try_from(it).ok());
        Self { selector: selector.filter(|it| is_v1 || !it.selects_all()), object }
    }

    pub fn name(&self) -> &str {
        self.object["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Whether it picks a pod of its own namespace.
    pub fn covers(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|it| it.matches(pod.labels()))
    }

    /// `maxUnavailable: 0` or `minAvailable: 100%`, however many replicas there are.
    pub fn says_never(&self) -> bool {
        let spec = &self.object["spec"];
        spec["maxUnavailable"] == 0
            || spec["maxUnavailable"] == "0%"
            || spec["minAvailable"] == "100%"
    }

    /// How many of its pods may be evicted now.
    pub fn allowed(&self) -> usize {
        let allowed = self.object["status"]["disruptionsAllowed"].as_u64();
        allowed.and_then(|it| it.try_into().ok()).unwrap_or(0)
    }

    /// Whether Kubernetes works it out from the scale of each pod's controller.
    pub fn needs_scale(&self) -> bool {
        let spec = &self.object["spec"];
        !spec["maxUnavailable"].is_null() || spec["minAvailable"].is_string()
    }
}
