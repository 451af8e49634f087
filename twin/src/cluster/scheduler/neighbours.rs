//! Where other pods let a pod go: required affinity, anti-affinity and topology spread.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::affinity::{REQUIRED, is_kept_off, selects};
use crate::cluster::kubelets::pods::{is_finished, is_terminating, node_of};
use crate::cluster::store::Selector;
use crate::cluster::store::pod_index::label_name;
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

const REPELS: &str = "podAntiAffinity";

/// What one rule says of the values that nodes have for one label.
struct Rule<'a> {
    label: &'a str,
    values: BTreeSet<&'a str>,
    /// Whether a node needs one of the values, or must have none of them.
    wants: bool,
    objection: &'static str,
}

pub(super) struct Neighbours<'a>(Vec<Rule<'a>>);

impl Neighbours<'_> {
    pub fn objection(&self, node: &Value) -> Option<&'static str> {
        let is_broken = |rule: &&Rule<'_>| {
            label_of(node, rule.label).is_some_and(|it| rule.values.contains(it)) != rule.wants
        };
        self.0.iter().find(is_broken).map(|rule| rule.objection)
    }
}

fn label_of<'a>(object: &'a Value, label: &str) -> Option<&'a str> {
    object["metadata"]["labels"][label].as_str()
}

fn terms<'a>(pod: &'a Value, kind: &str) -> &'a [Value] {
    pod["spec"]["affinity"][kind][REQUIRED].items()
}

fn selector_of(term: &Value, pod: &Value) -> Option<Selector> {
    let same = term["matchLabelKeys"].items().iter().map(Lookup::text);
    let same = same.filter_map(|label| Some((label, label_of(pod, label)?)));
    Some(
        Selector::from_object(&term["labelSelector"])?
            .and(Selector::from_labels(&Value::from_iter(same))),
    )
}

/// Names under which to file a pod, of which any pod that it repels has one. An empty one stands for every pod.
pub(crate) fn repelled_labels(pod: &Value) -> Vec<String> {
    let names = |selector: Selector| match selector.required_labels().next() {
        Some((label, values)) => values.iter().map(|value| label_name("", label, value)).collect(),
        None => vec![String::new()],
    };
    let selectors =
        terms(pod, REPELS).iter().filter_map(|it| Selector::from_object(&it["labelSelector"]));
    selectors.flat_map(names).collect()
}

impl Cluster {
    pub(super) fn neighbours<'a>(&'a self, pod: &'a Value) -> Neighbours<'a> {
        let rule = |term: &'a Value, values, wants, objection| Rule {
            label: term["topologyKey"].text(),
            values,
            wants,
            objection,
        };
        let mut rules = Vec::new();
        for term in pod["spec"]["topologySpreadConstraints"].items() {
            if term["whenUnsatisfiable"] != "ScheduleAnyway" {
                let objection = "node(s) didn't match pod topology spread constraints";
                rules.push(rule(term, self.open_domains(term, pod), true, objection));
            }
        }
        for term in terms(pod, "podAffinity") {
            let domains = self.domains(term, pod);
            // The first of pods that want to be together can go anywhere.
            if !domains.is_empty() || !self.means(term, pod, pod) {
                rules.push(rule(term, domains, true, "node(s) didn't match pod affinity rules"));
            }
        }
        for term in terms(pod, REPELS) {
            let objection = "node(s) didn't match pod anti-affinity rules";
            rules.push(rule(term, self.domains(term, pod), false, objection));
        }
        let labels = pod["metadata"]["labels"].members();
        let names =
            labels.map(|(label, value)| label_name("", label, value.text())).chain([String::new()]);
        let mut barred = BTreeMap::<_, BTreeSet<_>>::new();
        for (_, other) in names.flat_map(|name| self.store.pods_repelling(&name)) {
            for term in terms(other, REPELS).iter().filter(|term| self.means(term, other, pod)) {
                barred
                    .entry(term["topologyKey"].text())
                    .or_default()
                    .extend(self.domain(term, other));
            }
        }
        let objection = "node(s) didn't satisfy existing pods anti-affinity rules";
        rules.extend(barred.into_iter().map(|(label, values)| Rule {
            label,
            values,
            wants: false,
            objection,
        }));
        Neighbours(rules)
    }

    fn node_under(&self, pod: &Value) -> Option<&Value> {
        self.store.get(Kind::Node, &Key::global(node_of(pod))).filter(|_| !is_finished(pod))
    }

    fn domain(&self, term: &Value, pod: &Value) -> Option<&str> {
        label_of(self.node_under(pod)?, term["topologyKey"].text())
    }

    /// Those of the pods that a term of `pod` is about.
    fn domains<'a>(&'a self, term: &'a Value, pod: &'a Value) -> BTreeSet<&'a str> {
        let Some(selector) = selector_of(term, pod) else { return BTreeSet::new() };
        let namespaces = self.namespaces_of(term, pod).into_iter();
        let pods =
            namespaces.flat_map(|namespace| self.store.pods_matching(namespace, selector.clone()));
        pods.filter_map(|(_, other)| self.domain(term, other)).collect()
    }

    /// Whether a term of `pod` is about `other`.
    fn means(&self, term: &Value, pod: &Value, other: &Value) -> bool {
        selector_of(term, pod).is_some_and(|selector| selector.matches(other))
            && self.namespaces_of(term, pod).contains(&other["metadata"]["namespace"].text())
    }

    fn namespaces_of<'a>(&'a self, term: &'a Value, pod: &'a Value) -> Vec<&'a str> {
        let mut names = Vec::from_iter(term["namespaces"].items().iter().map(Lookup::text));
        match Selector::from_object(&term["namespaceSelector"]) {
            Some(selector) => {
                let picked = self.store.all(Kind::Namespace).filter(|(_, it)| selector.matches(it));
                names.extend(picked.map(|(key, _)| key.name.as_str()));
            }
            None if names.is_empty() => names.push(pod["metadata"]["namespace"].text()),
            None => {}
        }
        names
    }

    /// The domains that can take the pod within `maxSkew`. A cordoned node counts, unless taints are honoured.
    fn open_domains<'a>(&'a self, term: &'a Value, pod: &'a Value) -> BTreeSet<&'a str> {
        let domain = |node: &'a Value| {
            let counts = (term["nodeAffinityPolicy"] == "Ignore" || selects(pod, node))
                && (term["nodeTaintsPolicy"] != "Honor" || !is_kept_off(pod, node));
            label_of(node, term["topologyKey"].text()).filter(|_| counts)
        };
        let domains = self.store.all(Kind::Node).filter_map(|(_, node)| domain(node));
        let mut counts = BTreeMap::from_iter(domains.map(|domain| (domain, 0)));
        let selector = selector_of(term, pod);
        let own = u64::from(selector.as_ref().is_some_and(|it| it.matches(pod)));
        let namespace = pod["metadata"]["namespace"].text();
        for (_, other) in
            selector.into_iter().flat_map(|it| self.store.pods_matching(namespace, it))
        {
            if let Some(domain) =
                self.node_under(other).filter(|_| !is_terminating(other)).and_then(domain)
            {
                *counts.entry(domain).or_default() += 1;
            }
        }
        let are_enough = counts.len() as u64 >= term["minDomains"].as_u64().unwrap_or(1);
        let fewest = counts.values().copied().min().filter(|_| are_enough).unwrap_or(0);
        let skew = term["maxSkew"].as_u64().unwrap_or(1);
        counts
            .into_iter()
            .filter(|(_, count)| count + own - fewest <= skew)
            .map(|it| it.0)
            .collect()
    }
}
