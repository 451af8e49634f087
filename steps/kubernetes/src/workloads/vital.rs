//! Services that the rest of the cluster cannot do without: DNS, and webhooks that fail closed.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::Value;

use super::{Objects, namespace_of, serves, webhooks};

pub(crate) struct Vital<'a> {
    pub namespace: &'a str,
    pub service: &'a str,
    selector: &'a BTreeMap<String, String>,
    /// None for DNS.
    pub webhook: Option<&'a Value>,
}

pub(crate) fn vital_services(objects: &Objects) -> Vec<Vital<'_>> {
    let configurations = objects.mutating_webhooks.iter().chain(objects.validating_webhooks.iter());
    let hooks = configurations.filter_map(|it| it.data["webhooks"].as_array()).flatten();
    let hooks = hooks.filter_map(|hook| {
        let (namespace, name) = webhooks::vital_service(hook)?;
        Some((objects.services.get(namespace, name)?, Some(hook)))
    });
    let dns = objects.services.in_namespace("kube-system").filter(|service| {
        service.name_any() == "kube-dns"
            || service.labels().get("k8s-app").is_some_and(|it| it == "kube-dns")
    });
    (hooks.chain(dns.map(|service| (service, None))))
        .filter_map(|(service, webhook)| {
            let selector = service.spec.as_ref()?.selector.as_ref().filter(|it| !it.is_empty())?;
            let name = service.metadata.name.as_deref()?;
            Some(Vital { namespace: namespace_of(service), service: name, selector, webhook })
        })
        .collect()
}

impl Vital<'_> {
    /// `DNS`, or `webhook NAME`.
    pub fn name(&self) -> String {
        match self.webhook {
            Some(webhook) => format!("webhook {}", webhook["name"].as_str().unwrap_or_default()),
            None => "DNS".to_owned(),
        }
    }

    pub fn selects(&self, pod: &Pod) -> bool {
        namespace_of(pod) == self.namespace
            && self.selector.iter().all(|(key, value)| pod.labels().get(key) == Some(value))
    }

    pub fn serving<'a>(&'a self, objects: &'a Objects) -> impl Iterator<Item = &'a Pod> {
        objects.pods.in_namespace(self.namespace).filter(|pod| serves(pod) && self.selects(pod))
    }

    /// Whether it would have to admit the successor of this pod of its own.
    pub fn admits(&self, pod: &Pod, objects: &Objects) -> bool {
        let none = BTreeMap::new();
        let labels = objects.namespaces.get("", self.namespace).map_or(&none, ResourceExt::labels);
        self.webhook.is_some_and(|webhook| webhooks::admits(webhook, pod, labels))
    }
}
