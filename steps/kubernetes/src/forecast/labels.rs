//! Finds the pods that a label selector picks, without going through their whole namespace.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};

use crate::workloads::namespace_of;

#[derive(Default)]
pub(crate) struct LabelIndex<'a> {
    pods: Vec<&'a Pod>,
    namespaces: HashMap<&'a str, Namespace<'a>>,
}

#[derive(Default)]
struct Namespace<'a> {
    all: Vec<usize>,
    by_label: HashMap<&'a str, HashMap<&'a str, Vec<usize>>>,
}

impl<'a> LabelIndex<'a> {
    pub fn new(pods: impl Iterator<Item = &'a Pod>) -> Self {
        let mut index = Self::default();
        for (at, pod) in pods.enumerate() {
            let namespace = index.namespaces.entry(namespace_of(pod)).or_default();
            namespace.all.push(at);
            for (key, value) in pod.labels() {
                namespace.by_label.entry(key).or_default().entry(value).or_default().push(at);
            }
            index.pods.push(pod);
        }
        index
    }

    /// The positions of those pods among the ones that it was made from.
    pub fn select(&self, namespace: &str, selector: &LabelSelector) -> Vec<usize> {
        let (Some(namespace), Ok(whole)) =
            (self.namespaces.get(namespace), Selector::try_from(selector.clone()))
        else {
            return Vec::new();
        };
        let with = |key: &str, values: &[String]| {
            let lists =
                values.iter().filter_map(|value| namespace.by_label.get(key)?.get(value.as_str()));
            Vec::from_iter(lists)
        };
        let equal = selector
            .match_labels
            .iter()
            .flatten()
            .map(|(key, value)| with(key, std::slice::from_ref(value)));
        let among = selector.match_expressions.iter().flatten().filter(|it| it.operator == "In");
        let among = among.map(|it| with(&it.key, it.values.as_deref().unwrap_or_default()));
        let fewest =
            equal.chain(among).min_by_key(|lists| lists.iter().map(|it| it.len()).sum::<usize>());
        let candidates = fewest.unwrap_or_else(|| vec![&namespace.all]).into_iter().flatten();
        candidates.copied().filter(|at| whole.matches(self.pods[*at].labels())).collect()
    }
}
