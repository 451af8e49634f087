//! A request, as RBAC sees it.

use http::Method;
use serde_json::{Value, json};

use super::{Api, items};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    verb: String,
    group: String,
    /// With its subresource, as in `pods/eviction`. For what is no resource, the whole path.
    resource: String,
    /// Empty for the whole cluster.
    namespace: String,
    /// Empty for any name.
    name: String,
}

impl Permission {
    /// What the request needs.
    pub fn of(method: &str, path: &str) -> Self {
        let segments = Vec::from_iter(path.split('/').skip(1));
        let (group, rest) = match &segments[..] {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => ("", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let (resource, name) = match rest {
            [] => {
                return Self {
                    verb: method.to_lowercase(),
                    resource: path.into(),
                    ..Self::default()
                };
            }
            [plural] => (plural.to_string(), ""),
            [plural, name] => (plural.to_string(), *name),
            [plural, name, part, ..] => (format!("{plural}/{part}"), *name),
        };
        let verb = match method {
            "GET" if name.is_empty() => "list".into(),
            "DELETE" if name.is_empty() => "deletecollection".into(),
            "POST" => "create".into(),
            "PUT" => "update".into(),
            other => other.to_lowercase(),
        };
        Self { verb, group: group.into(), resource, namespace: namespace.into(), name: name.into() }
    }

    /// Each single thing that a Role or a ClusterRole grants.
    pub fn granted_by(role: &Value) -> Vec<Self> {
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or_default();
        let mut granted = Vec::new();
        for rule in items(&role["rules"]) {
            let each = |key: &str| match rule.get(key) {
                Some(words) => serde_json::from_value(words.clone()).unwrap(),
                None => vec![String::new()],
            };
            let targets =
                if rule["resources"].is_array() { "resources" } else { "nonResourceURLs" };
            for verb in each("verbs") {
                for group in each("apiGroups") {
                    for resource in each(targets) {
                        granted.extend(each("resourceNames").into_iter().map(|name| Self {
                            verb: verb.clone(),
                            group: group.clone(),
                            resource: resource.clone(),
                            namespace: namespace.into(),
                            name,
                        }));
                    }
                }
            }
        }
        granted
    }

    /// A `*` covers nothing, so a rule that has one is never found to be needed.
    pub fn covers(&self, request: &Self) -> bool {
        let fits = |own: &str, asked: &str| own.is_empty() || own == asked;
        (&self.verb, &self.group, &self.resource)
            == (&request.verb, &request.group, &request.resource)
            && fits(&self.namespace, &request.namespace)
            && fits(&self.name, &request.name)
    }

    /// The server's own verdict for `user`, a `status.userInfo`.
    pub async fn is_allowed(&self, api: &Api, user: &Value) -> bool {
        let Self { verb, group, resource, namespace, name } = self;
        let mut spec = json!({"user": user["username"], "groups": user["groups"]});
        if resource.starts_with('/') {
            spec["nonResourceAttributes"] = json!({"verb": verb, "path": resource});
        } else {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            spec["resourceAttributes"] = json!({"verb": verb, "group": group, "resource": resource,
                "subresource": subresource, "namespace": namespace, "name": name});
        }
        let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let review = api.send(Method::POST, reviews, json!({"spec": spec})).await.unwrap();
        review["status"]["allowed"].as_bool().unwrap()
    }
}
