//! Lists, with their selectors and pages.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{Answer, Request, Status};
use crate::exchange::Reply;
use crate::json::Lookup;
use crate::world::{HOSTNAME, Key, Kind, Selector};

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct List<'a> {
    kind: String,
    api_version: &'a str,
    metadata: Value,
    items: Vec<Cow<'a, Value>>,
}

struct FieldTerm<'a> {
    path: &'a str,
    value: &'a str,
    negated: bool,
}

impl Request<'_> {
    pub(super) fn list(&self, kind: Kind, namespace: &str) -> Answer {
        let query = |name| self.call.query(name).unwrap_or_default();
        let labels = Selector::parse(query("labelSelector"))
            .ok_or_else(|| Status::bad_request("unable to parse the label selector"))?;
        let fields = field_terms(kind, query("fieldSelector"))?;
        let limit = match query("limit") {
            "" | "0" => usize::MAX,
            limit => limit.parse().map_err(|_| Status::bad_request("the limit is not a number"))?,
        };
        let after = match query("continue") {
            "" => None,
            token => Some(
                read_token(token)
                    .ok_or_else(|| Status::bad_request("continue key is not valid"))?,
            ),
        };

        let store = &self.world.store;
        let node = fields.iter().find(|term| term.path == "spec.nodeName" && !term.negated);
        let first = Key::new(namespace, "").max(after.clone().unwrap_or(Key::global("")));
        let is_inside = |key: &Key| namespace.is_empty() || key.namespace == namespace;
        let candidates: Box<dyn Iterator<Item = _>> = match (node, labels.required(HOSTNAME)) {
            (_, Some(hosts)) if kind == Kind::Node => Box::new(store.nodes_called(hosts)),
            (Some(node), _) => {
                Box::new(store.pods_on(node.value).filter(|(key, _)| is_inside(key)))
            }
            _ => Box::new(store.from(kind, first).take_while(|(key, _)| is_inside(key))),
        };
        let mut matching = candidates.filter(|(key, object)| {
            after.as_ref().is_none_or(|after| *key > after)
                && fields.iter().all(|term| term.matches(object))
                && labels.matches(object)
        });
        let page: Vec<_> = matching.by_ref().take(limit).collect();
        let mut metadata = json!({ "resourceVersion": self.world.store.revision().to_string() });
        if let (Some((last, _)), Some(_)) = (page.last(), matching.next()) {
            let position = format!("{}/{}", last.namespace, last.name);
            metadata["continue"] = json!(BASE64_URL_SAFE_NO_PAD.encode(position));
        }
        let list = List {
            kind: format!("{}List", kind.name()),
            api_version: &self.api_version,
            metadata,
            items: page.into_iter().map(|(_, object)| self.as_served(object)).collect(),
        };
        Ok(Reply::json(200, &list))
    }
}

fn read_token(token: &str) -> Option<Key> {
    let position = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    position.split_once('/').map(|(namespace, name)| Key::new(namespace, name))
}

fn field_terms(kind: Kind, selector: &str) -> Result<Vec<FieldTerm<'_>>, Status> {
    let mut terms = Vec::new();
    for term in selector.split(',').filter(|term| !term.is_empty()) {
        let (path, value) =
            (["!=", "==", "="].iter().find_map(|operator| term.split_once(operator)))
                .ok_or_else(|| Status::bad_request(format!("invalid selector: '{term}'")))?;
        match (kind, path) {
            (_, "metadata.name" | "metadata.namespace")
            | (Kind::Secret, "type")
            | (Kind::Pod, "spec.nodeName" | "status.phase") => {
                terms.push(FieldTerm { path, value, negated: term.contains("!=") });
            }
            _ => return Err(Status::bad_request(format!("field label not supported: {path}"))),
        }
    }
    Ok(terms)
}

impl FieldTerm<'_> {
    fn matches(&self, object: &Value) -> bool {
        let actual = self.path.split('.').fold(object, |at, step| &at[step]);
        (actual.text() == self.value) != self.negated
    }
}
