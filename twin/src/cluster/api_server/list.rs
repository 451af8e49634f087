//! Lists, with their selectors and pages.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::status::Status;
use super::{Answer, Request};
use crate::cluster::store::{HOSTNAME, Selector};
use crate::cluster::{Key, Kind};
use crate::exchange::{Call, Reply};
use crate::json::Lookup;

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

/// What a list or a watch asks for.
pub(super) struct Filter<'a> {
    namespace: &'a str,
    labels: Selector,
    fields: Vec<FieldTerm<'a>>,
}

impl<'a> Filter<'a> {
    pub fn of(call: &'a Call, kind: Kind, namespace: &'a str) -> Result<Self, Status> {
        let query = |name| call.query(name).unwrap_or_default();
        let labels = Selector::parse(query("labelSelector"))
            .ok_or_else(|| Status::bad_request("unable to parse the label selector"))?;
        Ok(Self { namespace, labels, fields: field_terms(kind, query("fieldSelector"))? })
    }

    pub fn matches(&self, object: &Value) -> bool {
        (self.namespace.is_empty() || object["metadata"]["namespace"] == self.namespace)
            && self.fields.iter().all(|term| term.matches(object))
            && self.labels.matches(object)
    }
}

impl Request<'_> {
    pub(super) fn list(&self, kind: Kind, namespace: &str) -> Answer {
        let query = |name| self.call.query(name).unwrap_or_default();
        let filter = Filter::of(self.call, kind, namespace)?;
        let Filter { labels, fields, .. } = &filter;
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
        // Every page has the first one's revision, so that a watch from there misses nothing.
        let (revision, after) = after.unzip();
        let revision = revision.unwrap_or(self.cluster.store.revision());

        let store = &self.cluster.store;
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
            after.as_ref().is_none_or(|after| *key > after) && filter.matches(object)
        });
        let page: Vec<_> = matching.by_ref().take(limit).collect();
        let mut metadata = json!({ "resourceVersion": revision.to_string() });
        if let (Some((last, _)), Some(_)) = (page.last(), matching.next()) {
            let position = format!("{revision}/{}/{}", last.namespace, last.name);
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

fn read_token(token: &str) -> Option<(u64, Key)> {
    let position = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let (revision, key) = position.split_once('/')?;
    let (namespace, name) = key.split_once('/')?;
    Some((revision.parse().ok()?, Key::new(namespace, name)))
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
