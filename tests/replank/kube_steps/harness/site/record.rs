//! Every change of a site's pods, from a watch, so that no moment is missed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::BodyExt;
use serde_json::Value;

use crate::kube_steps::harness::*;

#[derive(Clone)]
pub struct PodRecord {
    api: Api,
    collection: String,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    /// By UID.
    pods: BTreeMap<String, Value>,
    /// By the label `app`.
    extremes: BTreeMap<String, Extremes>,
}

/// What has become of an application's pods since [`PodRecord::start_counting`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extremes {
    /// A terminating pod is not ready, since its Services have dropped it.
    pub fewest_ready: usize,
    pub made: usize,
}

pub fn serves(pod: &Value) -> bool {
    is_ready(pod) && !is_terminating(pod)
}

fn app_of(pod: &Value) -> &str {
    text(&pod["metadata"]["labels"]["app"])
}

impl Seen {
    fn ready(&self, app: &str) -> usize {
        self.pods.values().filter(|pod| app_of(pod) == app && serves(pod)).count()
    }

    fn note(&mut self, change: &str, pod: &Value) {
        let uid = text(&pod["metadata"]["uid"]).to_owned();
        match change {
            "ADDED" | "MODIFIED" => self.pods.insert(uid, pod.clone()),
            "DELETED" => self.pods.remove(&uid),
            _ => panic!("the watch has failed: {pod}"),
        };
        let ready = self.ready(app_of(pod));
        if let Some(extremes) = self.extremes.get_mut(app_of(pod)) {
            extremes.fewest_ready = extremes.fewest_ready.min(ready);
            extremes.made += usize::from(change == "ADDED");
        }
    }
}

impl PodRecord {
    /// There must be no such pod yet.
    pub async fn of(api: Api, selector: &str) -> Self {
        let collection = format!("/api/v1/pods?labelSelector={selector}");
        let version = text(&api.get(&collection).await["metadata"]["resourceVersion"]).to_owned();
        let record = Self { api, collection, seen: Arc::default() };
        tokio::spawn(record.clone().watch(version));
        record
    }

    async fn watch(self, mut version: String) {
        loop {
            let path = format!("{}&watch=true&resourceVersion={version}", self.collection);
            let request = http::Request::get(path).body(Vec::new().into()).unwrap();
            let (mut body, mut unread) =
                (self.api.0.send(request).await.unwrap().into_body(), Vec::new());
            while let Some(Ok(frame)) = body.frame().await {
                unread.extend(frame.into_data().unwrap_or_default());
                while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                    let event: Value =
                        serde_json::from_slice(unread.drain(..=end).as_slice()).unwrap();
                    self.seen.lock().unwrap().note(text(&event["type"]), &event["object"]);
                    text(&event["object"]["metadata"]["resourceVersion"]).clone_into(&mut version);
                }
            }
            // The twin ends each watch as soon as it has told what it knows.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// It may lag behind the server.
    pub fn last_seen(&self) -> Vec<Value> {
        self.seen.lock().unwrap().pods.values().cloned().collect()
    }

    /// The application's pods, as the server has them now.
    pub async fn now(&self, app: &str) -> Vec<Value> {
        self.api.list(&format!("{},app%3D{app}", self.collection)).await
    }

    /// Gives the application's pods once `condition` holds of them. The server is asked only to confirm it.
    pub async fn once(
        &self,
        app: &str,
        what: &str,
        condition: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        let is_seen = async || {
            let seen = self.seen.lock().unwrap();
            condition(&Vec::from_iter(seen.pods.values().filter(|pod| app_of(pod) == app).cloned()))
        };
        loop {
            until(&format!("{app} has {what}"), is_seen).await;
            match self.now(app).await {
                pods if condition(&pods) => return pods,
                _ => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    pub async fn start_counting(&self, app: &str) {
        self.catch_up().await;
        let mut seen = self.seen.lock().unwrap();
        let extremes = Extremes { fewest_ready: seen.ready(app), made: 0 };
        seen.extremes.insert(app.to_owned(), extremes);
    }

    pub async fn extremes(&self, app: &str) -> Extremes {
        self.catch_up().await;
        self.seen.lock().unwrap().extremes[app]
    }

    async fn catch_up(&self) {
        let versions = |pods: Vec<Value>| {
            let version = |pod: &Value| text(&pod["metadata"]["resourceVersion"]).to_owned();
            BTreeMap::from_iter(pods.iter().map(|pod| (path_of(pod), version(pod))))
        };
        until("the watch has caught up", async || {
            versions(self.api.list(&self.collection).await) == versions(self.last_seen())
        })
        .await;
    }
}
