//! Choosing a node for each pod that has none.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pods::{controller_of, is_finished, is_terminating, node_of};
use super::store::is_ready;
use super::{Key, Kind, Selector, World};
use crate::json::Lookup;
use crate::parse_quantity;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const REPELS: &str = "podAntiAffinity";

/// The nodes that have this label with this value.
type Domain<'a> = (&'a str, &'a Value);

/// Where other pods let a pod go.
#[derive(Default)]
struct Neighbours<'a> {
    barred: Vec<Domain<'a>>,
    /// It needs one of each of these.
    wanted: Vec<Vec<Domain<'a>>>,
}

impl World {
    pub(super) fn schedule_pods(&mut self) {
        if self.news("scheduler", &[Kind::Pod, Kind::Node]).is_none() {
            return;
        }
        let waiting = self.store.pods_on("").filter(|(_, pod)| !is_finished(pod));
        for key in waiting.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            let Some(pod) = self.store.get(Kind::Pod, &key) else { continue };
            let condition = match self.best_node(pod) {
                Ok(node) => {
                    self.store.set(Kind::Pod, &key, &["spec", "nodeName"], json!(node));
                    json!({ "type": "PodScheduled", "status": "True" })
                }
                Err(message) => json!({
                    "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message,
                }),
            };
            self.store.set(Kind::Pod, &key, &["status", "conditions"], json!([condition]));
        }
    }

    /// Avoids PreferNoSchedule first, then the pod's siblings, then busy nodes. The error says why none will do.
    fn best_node(&self, pod: &Value) -> Result<String, String> {
        let owner = &controller_of(pod)["uid"];
        let mut nodes = Vec::from_iter(self.store.all(Kind::Node));
        nodes.sort_by_cached_key(|(key, node)| {
            let pods = self.store.pods_on(&key.name).filter(|(_, it)| !is_terminating(it));
            let (siblings, all) = pods.fold((0, 0), |(siblings, all), (_, other)| {
                (siblings + usize::from(controller_of(other)["uid"] == *owner), all + 1)
            });
            (untolerated(pod, node).count(), siblings, all)
        });
        let (neighbours, mut reasons) = (self.neighbours(pod), BTreeMap::<String, usize>::new());
        for (key, node) in &nodes {
            let is_in = |(label, value): &Domain<'_>| node["metadata"]["labels"][label] == **value;
            let reason = if !is_ready(node) || node["spec"]["unschedulable"] == true {
                "node(s) were unschedulable".to_owned()
            } else if is_kept_off(pod, node) {
                "node(s) had untolerated taints".to_owned()
            } else if !selects(pod, node) {
                "node(s) didn't match Pod's node affinity/selector".to_owned()
            } else if neighbours.barred.iter().any(is_in) {
                "node(s) didn't match pod anti-affinity rules".to_owned()
            } else if !neighbours.wanted.iter().all(|domains| domains.iter().any(is_in)) {
                "node(s) didn't match pod affinity rules".to_owned()
            } else if let Some(resource) = self.shortage(pod, key, node) {
                format!("Insufficient {resource}")
            } else {
                return Ok(key.name.clone());
            };
            *reasons.entry(reason).or_default() += 1;
        }
        let reasons =
            Vec::from_iter(reasons.iter().map(|(reason, count)| format!("{count} {reason}")));
        Err(format!("0/{} nodes are available: {}.", nodes.len(), reasons.join(", ")))
    }

    /// A terminating pod keeps its room until it is gone.
    fn shortage<'a>(&self, pod: &'a Value, key: &Key, node: &Value) -> Option<&'a str> {
        let spec = &pod["spec"];
        let containers = spec["containers"].items().iter().chain(spec["initContainers"].items());
        let asked =
            containers.flat_map(|it| ["requests", "limits"].map(|part| &it["resources"][part]));
        let mut resources =
            asked.flat_map(Lookup::members).map(|(name, _)| name.as_str()).chain(["pods"]);
        resources.find(|resource| {
            let others = self.store.pods_on(&key.name).filter(|(_, it)| !is_finished(it));
            let used: u128 = others.map(|(_, other)| request(other, resource)).sum();
            // A device that a node does not announce is not there. Other resources are only not modelled.
            let room = quantity(&node["status"]["allocatable"][resource])
                .or(resource.contains('/').then_some(0));
            let own = request(pod, resource);
            own > 0 && room.is_some_and(|room| used + own > room)
        })
    }

    fn neighbours<'a>(&'a self, pod: &'a Value) -> Neighbours<'a> {
        let placed = || {
            let pods = self.store.all(Kind::Pod).map(|(_, other)| other);
            pods.filter(|other| !node_of(other).is_empty() && !is_finished(other))
        };
        let domain = |term: &'a Value, other: &Value| {
            let (label, node) = (term["topologyKey"].text(), Key::global(node_of(other)));
            Some((label, self.store.get(Kind::Node, &node)?["metadata"]["labels"].get(label)?))
        };
        let domains = |term: &'a Value| {
            let means = self.means(term, pod);
            Vec::from_iter(
                placed().filter(|other| means(other)).filter_map(|other| domain(term, other)),
            )
        };
        let mut neighbours = Neighbours::default();
        neighbours.barred.extend(terms(pod, REPELS).iter().flat_map(domains));
        for other in placed() {
            let against = terms(other, REPELS).iter().filter(|term| self.means(term, other)(pod));
            neighbours.barred.extend(against.filter_map(|term| domain(term, other)));
        }
        for term in terms(pod, "podAffinity") {
            // The first of pods that want to be together can go anywhere.
            let found =
                Some(domains(term)).filter(|it| !it.is_empty() || !self.means(term, pod)(pod));
            neighbours.wanted.extend(found);
        }
        neighbours
    }

    /// Tells the pods that a term of `pod` is about.
    fn means<'a>(&'a self, term: &'a Value, pod: &'a Value) -> impl Fn(&Value) -> bool + 'a {
        let [pods, namespaces] =
            ["labelSelector", "namespaceSelector"].map(|it| Selector::from_object(&term[it]));
        move |other| {
            let (namespace, named) = (&other["metadata"]["namespace"], term["namespaces"].items());
            let is_in_scope = match &namespaces {
                None if named.is_empty() => *namespace == pod["metadata"]["namespace"],
                None => named.contains(namespace),
                Some(selector) => {
                    let object = self.store.get(Kind::Namespace, &Key::global(namespace.text()));
                    named.contains(namespace) || object.is_some_and(|it| selector.matches(it))
                }
            };
            is_in_scope && pods.as_ref().is_some_and(|selector| selector.matches(other))
        }
    }
}

fn terms<'a>(pod: &'a Value, kind: &str) -> &'a [Value] {
    pod["spec"]["affinity"][kind][REQUIRED].items()
}

fn quantity(value: &Value) -> Option<u128> {
    match value {
        Value::Number(number) => parse_quantity(&number.to_string()),
        other => parse_quantity(other.as_str()?),
    }
}

/// Sidecars run beside the containers, and the other init containers before them, one at a time.
fn request(pod: &Value, resource: &str) -> u128 {
    if resource == "pods" {
        return quantity(&json!(1)).unwrap_or_default();
    }
    let of = |container: &Value| {
        let amount = |part: &str| quantity(&container["resources"][part][resource]);
        amount("requests").or_else(|| amount("limits")).unwrap_or_default()
    };
    let (spec, init) = (&pod["spec"], pod["spec"]["initContainers"].items());
    let sidecars = init.iter().filter(|it| it["restartPolicy"] == "Always");
    let running: u128 = spec["containers"].items().iter().chain(sidecars).map(of).sum();
    init.iter().map(of).fold(running, u128::max)
        + quantity(&spec["overhead"][resource]).unwrap_or_default()
}

/// Whether a pod, or a pod template, may be put on the node, whatever else runs there.
pub(super) fn fits(pod: &Value, node: &Value) -> bool {
    selects(pod, node) && !is_kept_off(pod, node)
}

fn is_kept_off(pod: &Value, node: &Value) -> bool {
    untolerated(pod, node).any(|taint| taint["effect"] != "PreferNoSchedule")
}

fn selects(pod: &Value, node: &Value) -> bool {
    let holds = |expression: &Value, value: Option<&str>| {
        let values = expression["values"].items();
        let is_listed = value.is_some_and(|value| values.iter().any(|it| it == value));
        let number = |text: Option<&str>| text?.parse::<i64>().ok();
        let numbers = number(value).zip(number(expression["values"][0].as_str()));
        match expression["operator"].text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers.is_some_and(|(own, bound)| own > bound),
            _ => numbers.is_some_and(|(own, bound)| own < bound),
        }
    };
    let metadata = &node["metadata"];
    let is_met = |term: &Value| {
        let mut labels = term["matchExpressions"].items().iter();
        labels.all(|it| holds(it, metadata["labels"][it["key"].text()].as_str()))
            && term["matchFields"].items().iter().all(|it| holds(it, metadata["name"].as_str()))
    };
    let terms = pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"].items();
    Selector::from_labels(&pod["spec"]["nodeSelector"]).matches(node)
        && (terms.is_empty() || terms.iter().any(is_met))
}

fn untolerated<'a>(pod: &'a Value, node: &'a Value) -> impl Iterator<Item = &'a Value> {
    let tolerations = pod["spec"]["tolerations"].items();
    let taints = node["spec"]["taints"].items().iter();
    taints.filter(|taint| !tolerations.iter().any(|toleration| tolerates(toleration, taint)))
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers = |field: &str| toleration[field].filled().is_none_or(|it| taint[field] == it);
    covers("key")
        && covers("effect")
        && (toleration["operator"] == "Exists"
            || toleration["value"].text() == taint["value"].text())
}
