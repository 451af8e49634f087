//! What admission adds to pods. The twin runs no webhook, LimitRange or RuntimeClass, so a template
//! is given what its pod got: otherwise successors would fit where the real ones do not.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::snapshot::json::{items, owner};

/// What admission may add to, besides the containers.
const ADDED_TO: [&str; 5] = ["overhead", "priority", "nodeSelector", "tolerations", "volumes"];

/// Gives each controller's template what one of its pods has beyond it.
pub(super) fn copy_to_templates(objects: &mut [Value]) {
    let uid = |of: &Value| of["uid"].as_str().map(str::to_owned);
    let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
    let mut pods = BTreeMap::new();
    for pod in of_kind("Pod") {
        pods.extend(uid(owner(pod)).map(|owner| (owner, pod["spec"].clone())));
    }
    // A ReplicaSet of an earlier template has pods that differ for another reason.
    let deployments =
        BTreeMap::from_iter(of_kind("Deployment").map(|it| (uid(&it["metadata"]), it)));
    for set in of_kind("ReplicaSet") {
        let template = |of: &Value| of.pointer("/spec/template/spec").cloned();
        let parent = uid(owner(set));
        let is_present = deployments.get(&parent).is_some_and(|it| template(it) == template(set));
        let pod = uid(&set["metadata"]).and_then(|set| pods.get(&set)).filter(|_| is_present);
        pods.extend(parent.zip(pod.cloned()));
    }
    for controller in objects {
        let pod = uid(&controller["metadata"]).and_then(|uid| pods.get(&uid));
        // These controllers add to their pods themselves.
        let own = match controller["kind"].as_str() {
            Some("DaemonSet") => "tolerations",
            Some("StatefulSet") => "volumes",
            _ => "",
        };
        if let Some((template, pod)) = controller.pointer_mut("/spec/template/spec").zip(pod) {
            copy(pod, template, own);
        }
    }
}

fn copy(pod: &Value, template: &mut Value, except: &str) {
    let Value::Object(template) = template else { return };
    for name in ADDED_TO.into_iter().filter(|name| *name != except && !pod[name].is_null()) {
        template.insert(name.to_owned(), pod[name].clone());
    }
    for list in ["containers", "initContainers"].into_iter().filter(|list| pod[list].is_array()) {
        let Value::Array(containers) = template.entry(list).or_insert(json!([])) else { continue };
        for admitted in items(&pod[list]) {
            match containers.iter_mut().find(|it| it["name"] == admitted["name"]) {
                Some(own) if own.is_object() && admitted["resources"].is_object() => {
                    own["resources"] = admitted["resources"].clone();
                }
                Some(_) => {}
                None => containers.push(admitted.clone()),
            }
        }
    }
}
