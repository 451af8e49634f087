//! Watches. One answers at once with the changes so far, and ends as if its time were up.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::list::Filter;
use super::status::Status;
use super::{Answer, Request};
use crate::cluster::Kind;
use crate::exchange::Reply;
use crate::json::Lookup;

#[derive(serde::Serialize)]
struct Event<'a> {
    r#type: &'static str,
    object: Cow<'a, Value>,
}

impl Request<'_> {
    pub(super) fn watch(&self, kind: Kind, namespace: &str) -> Answer {
        let (store, filter) = (&self.cluster.store, Filter::of(self.call, kind, namespace)?);
        if self.call.is_asked("sendInitialEvents") {
            return Err(Status::not_modelled("a list that is streamed as a watch"));
        }
        self.number("timeoutSeconds")?;
        let event = |r#type, object| Event { r#type, object: self.as_served(object) };
        let mut events = Vec::new();
        match self.number("resourceVersion")? {
            0 => {
                let present = store.all(kind).filter(|(_, object)| filter.matches(object));
                events.extend(present.map(|(_, object)| event("ADDED", object)));
            }
            revision => {
                let changes = match store.changes_since(kind, revision) {
                    Ok(changes) => changes,
                    Err(oldest) => return Ok(expired(revision, oldest)),
                };
                for change in changes {
                    let [before, after] = [&change.before, &change.after]
                        .map(|object| object.as_deref().filter(|it| filter.matches(it)));
                    events.extend(match (before, after) {
                        (None, new) => new.map(|new| event("ADDED", new)),
                        (Some(_), Some(new)) => Some(event("MODIFIED", new)),
                        (Some(old), None) => {
                            let (mut last, at) =
                                (event("DELETED", old), change.revision.to_string());
                            last.object.to_mut().put(&["metadata", "resourceVersion"], json!(at));
                            Some(last)
                        }
                    });
                }
            }
        }
        if self.call.is_asked("allowWatchBookmarks") {
            let metadata = json!({ "resourceVersion": store.revision().to_string() });
            let mark = json!({ "kind": kind.name(), "apiVersion": self.api_version, "metadata": metadata });
            events.push(Event { r#type: "BOOKMARK", object: Cow::Owned(mark) });
        }
        Ok(Reply::json_lines(&events))
    }

    /// Zero if it is not given.
    fn number(&self, name: &str) -> Result<u64, Status> {
        let text = self.call.query(name).filter(|text| !text.is_empty()).unwrap_or("0");
        text.parse().map_err(|_| Status::bad_request(format!("{name}: Invalid value: {text:?}")))
    }
}

/// The request succeeds, and the refusal is its only event.
fn expired(revision: u64, oldest: u64) -> Reply {
    let message = format!("too old resource version: {revision} ({oldest})");
    let status = Status::new(410, "Expired", message).into_object();
    Reply::json_lines(&[Event { r#type: "ERROR", object: Cow::Owned(status) }])
}
