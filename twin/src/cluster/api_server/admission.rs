//! What admission refuses: new pods, and evictions.

use serde_json::Value;

use crate::cluster::store::Selector;
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

/// The API server's answer.
pub(crate) struct Denial {
    pub code: u16,
    pub reason: &'static str,
    pub message: String,
}

/// Whether one of the rules is about creating `pods`, or a subresource of theirs.
fn is_about(rules: &Value, resources: &[&str]) -> bool {
    rules.items().iter().any(|rule| {
        let has = |field: &str, names: &[&str]| {
            rule[field].items().iter().any(|it| names.contains(&it.text()))
        };
        has("apiGroups", &["", "*"])
            && has("operations", &["CREATE", "*"])
            && has("resources", resources)
    })
}

fn picks(selector: &Value, object: &Value) -> bool {
    Selector::from_object(selector).is_none_or(|it| it.matches(object))
}

impl Cluster {
    fn namespace_of(&self, key: &Key) -> &Value {
        self.store.get(Kind::Namespace, &Key::global(&key.namespace)).unwrap_or(&Value::Null)
    }

    pub fn refusal_of_pod(&self, pod: &Value) -> Option<Denial> {
        self.unreachable_webhook(pod).or_else(|| {
            let message = format!(
                "pods {:?} is forbidden: {}",
                pod["metadata"]["name"].text(),
                self.exceeded_quota(pod)?
            );
            Some(Denial { code: 403, reason: "Forbidden", message })
        })
    }

    /// A webhook that is reached admits everything. The cluster was founded before it had any.
    fn unreachable_webhook(&self, pod: &Value) -> Option<Denial> {
        let kinds = [Kind::MutatingWebhooks, Kind::ValidatingWebhooks]
            .into_iter()
            .filter(|_| !self.bootstrapping);
        let mut webhooks =
            kinds.flat_map(|kind| self.store.all(kind)).flat_map(|(_, it)| it["webhooks"].items());
        webhooks.find_map(|webhook| {
            let applies = webhook["failurePolicy"] == "Fail"
                && webhook["matchConditions"].items().is_empty()
                && is_about(&webhook["rules"], &["pods", "*", "*/*"])
                && picks(&webhook["namespaceSelector"], self.namespace_of(&Key::of(pod)))
                && picks(&webhook["objectSelector"], pod);
            let target = applies.then_some(&webhook["clientConfig"]["service"])?;
            let key = Key::new(target["namespace"].text(), target["name"].text());
            let backends = self.backends(self.store.get(Kind::Service, &key)?)?;
            (!backends.into_iter().any(|pod| self.serves(&Key::of(pod), pod))).then(|| Denial {
                code: 500,
                reason: "InternalError",
                message: format!(
                    "Internal error occurred: failed calling webhook {:?}: no endpoints available for service {:?}",
                    webhook["name"].text(),
                    key.name
                ),
            })
        })
    }

    pub(super) fn refusal_of_eviction(&self, pod: &Key) -> Option<Denial> {
        if self.faults.denies_eviction(pod, self.clock.now) {
            let message = "admission webhook \"evictions.operator.example\" denied the request: the pod is being moved";
            return Some(Denial { code: 403, reason: "Forbidden", message: message.to_owned() });
        }
        self.store
            .all(Kind::AdmissionBinding)
            .find_map(|(key, binding)| self.denial_by(key, &binding["spec"], pod))
    }

    /// No CEL is evaluated, so only the expression `false` denies.
    fn denial_by(&self, key: &Key, binding: &Value, pod: &Key) -> Option<Denial> {
        let name = binding["policyName"].text();
        let policy = &self.store.get(Kind::AdmissionPolicy, &Key::global(name))?["spec"];
        let scopes = [&policy["matchConstraints"], &binding["matchResources"]];
        let applies = binding["validationActions"].items().iter().any(|it| it == "Deny")
            && policy["matchConditions"].items().is_empty()
            && is_about(&scopes[0]["resourceRules"], &["pods/eviction", "pods/*", "*/*"])
            && scopes.iter().all(|it| picks(&it["namespaceSelector"], self.namespace_of(pod)));
        let check = policy["validations"]
            .items()
            .iter()
            .find(|it| applies && it["expression"] == "false")?;
        let (code, reason) = match check["reason"].text() {
            "Forbidden" => (403, "Forbidden"),
            "Unauthorized" => (401, "Unauthorized"),
            _ => (422, "Invalid"),
        };
        let why = check["message"].filled().unwrap_or("failed expression: false");
        let message = format!(
            "pods {:?} is forbidden: ValidatingAdmissionPolicy '{name}' with binding '{}' denied request: {why}",
            pod.name, key.name
        );
        Some(Denial { code, reason, message })
    }
}
