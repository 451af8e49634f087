//! A description may give a node a name that its kind of cluster cannot have. Whatever names the node then has to follow.

use std::collections::{BTreeMap, BTreeSet};

use replank_engine::Given;
use serde_json::Value;

use crate::snapshot::format::{Labels, Node};

#[derive(Default)]
pub(crate) struct Names {
    /// The twin's, by the snapshot's, where they differ.
    pub changed: BTreeMap<String, String>,
    /// The labels that hold a node's name, as the drivers of local disks give it one.
    keys: BTreeSet<String>,
}

impl Names {
    /// Notes that the twin has this name for the node, and gives the labels that it has there.
    pub fn add(&mut self, node: &Node, twins: &str) -> Labels {
        let mut labels = node.labels.clone();
        if !node.name.is_empty() && node.name != twins {
            self.changed.insert(node.name.clone(), twins.to_owned());
            for (key, value) in labels.iter_mut().filter(|(_, value)| **value == node.name) {
                self.keys.insert(key.clone());
                twins.clone_into(value);
            }
        }
        labels
    }

    /// A pod names nodes where it runs and where it may, and a volume where it is.
    pub fn rename_in(&self, object: &mut Value) {
        for spec in ["/spec", "/spec/template/spec"] {
            let Some(spec) = object.pointer_mut(spec) else { continue };
            spec.get_mut("nodeName").into_iter().for_each(|name| self.rename(name));
            let selector = spec.get_mut("nodeSelector").and_then(Value::as_object_mut);
            let by_name = selector.into_iter().flatten().filter(|(key, _)| self.holds_name(key));
            by_name.for_each(|(_, name)| self.rename(name));
            for affinity in ["/affinity/nodeAffinity", "/nodeAffinity"] {
                spec.pointer_mut(affinity).into_iter().for_each(|it| self.rename_in_terms(it));
            }
        }
    }

    /// In the inputs that select nodes.
    pub fn rename_in_inputs(&self, given: &mut Given) {
        for input in ["nodes", "except"] {
            let Some(list) = given.text(input).filter(|_| !self.changed.is_empty()) else {
                continue;
            };
            let is_separator = |letter: char| "[], '\"".contains(letter);
            let renamed = list.split_inclusive(is_separator).map(|piece| {
                let name = piece.trim_end_matches(is_separator);
                self.changed
                    .get(name)
                    .map_or(piece.to_owned(), |twins| piece.replacen(name, twins, 1))
            });
            given.set(input, &String::from_iter(renamed));
        }
    }

    fn holds_name(&self, key: &str) -> bool {
        matches!(key, "kubernetes.io/hostname" | "metadata.name") || self.keys.contains(key)
    }

    fn rename_in_terms(&self, value: &mut Value) {
        if value["key"].as_str().is_some_and(|key| self.holds_name(key)) {
            let names = value.get_mut("values").and_then(Value::as_array_mut);
            return names.into_iter().flatten().for_each(|name| self.rename(name));
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| self.rename_in_terms(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.rename_in_terms(it)),
            _ => {}
        }
    }

    fn rename(&self, name: &mut Value) {
        if let Some(twins) = name.as_str().and_then(|own| self.changed.get(own)) {
            *name = twins.as_str().into();
        }
    }
}
