//! One list of a collection, and from then on only its changes.
//!
//! Nothing runs in the background: whoever wants to look reads what has arrived since the last look.

use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use kube::Resource;
use kube::client::Body;
use kube::core::WatchEvent;
use replank_engine::host::Deadline;
use serde::de::DeserializeOwned;

use super::{Kube, KubeError};

/// A deleted control-plane node sends no reset, so only a watch that ends on time shows that nothing was missed.
const LASTS: Duration = Duration::from_secs(10);
const OVERDUE_BY: Duration = Duration::from_secs(5);
/// After a longer gap, it cannot be told from a pause in the stream that all of the backlog has come.
const LONGEST_GAP: Duration = Duration::from_secs(15);
/// The shortest watch that a server offers.
const CATCHING_UP: Duration = Duration::from_secs(1);
const QUIET: Duration = Duration::from_millis(10);
/// A cluster may never be quiet.
const LONGEST_READ: Duration = Duration::from_millis(500);

pub(crate) enum Change<T> {
    /// These are all that there are.
    Listed(Vec<T>),
    Put(T),
    Deleted(T),
}

pub(crate) struct Watch {
    /// Where the collection is, from its newest API version to its oldest.
    paths: &'static [&'static str],
    position: Option<Position>,
    stream: Option<Stream>,
    last_request: Option<Deadline>,
}

struct Position {
    path: &'static str,
    resource_version: String,
    /// How long ago it was known to be up to date.
    complete: Deadline,
    /// How much older than that its knowledge was then.
    lag: Duration,
}

struct Stream {
    body: Body,
    unread: Vec<u8>,
    ends: Deadline,
    lasts: Duration,
}

impl Watch {
    pub fn new(paths: &'static [&'static str]) -> Self {
        Self { paths, position: None, stream: None, last_request: None }
    }

    /// Gives `apply` each change, with the collection's path. A watch that the server has ended early is not opened
    /// again before `pause` has passed. `trim` drops what is not worth keeping, page by page.
    pub async fn follow<T: Resource + DeserializeOwned + Clone>(
        &mut self,
        kube: &Kube,
        pause: Duration,
        trim: fn(&mut T),
        mut apply: impl FnMut(&str, Change<T>),
    ) -> Result<(), KubeError> {
        match self.watch(kube, pause, trim, &mut apply).await {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            // The history is gone, or an upgrade has taken this API version away.
            Err(error) if error.is(StatusCode::GONE) || error.is(StatusCode::NOT_FOUND) => {}
            Err(error) => {
                (self.stream, self.last_request) = (None, None);
                return Err(error);
            }
        }
        (self.position, self.stream, self.last_request) = (None, None, None);
        self.list(kube, trim, &mut apply).await
    }

    async fn list<T: DeserializeOwned + Clone>(
        &mut self,
        kube: &Kube,
        trim: fn(&mut T),
        apply: &mut impl FnMut(&str, Change<T>),
    ) -> Result<(), KubeError> {
        let now = kube.context().clock().deadline(Duration::MAX);
        for &path in self.paths {
            match kube.list_versioned(path, &[], trim).await {
                Err(too_old) if too_old.is(StatusCode::NOT_FOUND) && path.starts_with("/apis/") => {
                }
                listed => {
                    let (items, resource_version) = listed?;
                    apply(path, Change::Listed(items));
                    self.position = Some(Position {
                        path,
                        resource_version,
                        complete: now,
                        lag: Duration::ZERO,
                    });
                    return Ok(());
                }
            }
        }
        // The server is too old to have any.
        self.last_request = Some(now);
        Ok(())
    }

    /// `false` if it takes a list.
    async fn watch<T: Resource + DeserializeOwned>(
        &mut self,
        kube: &Kube,
        pause: Duration,
        trim: fn(&mut T),
        apply: &mut impl FnMut(&str, Change<T>),
    ) -> Result<bool, KubeError> {
        let clock = kube.context().clock();
        let is_too_soon = self.last_request.is_some_and(|it| it.elapsed() < pause.min(LASTS));
        let Some(position) = &mut self.position else { return Ok(is_too_soon) };
        let mut is_new = false;
        loop {
            if let Some(stream) = &mut self.stream {
                match stream.read(kube, position, trim, apply).await? {
                    Read::Open => return Ok(true),
                    Read::Lost => return Ok(false),
                    Read::Ended => {
                        position.lag = stream.ends.elapsed().saturating_sub(stream.lasts);
                        position.complete = clock.deadline(Duration::MAX);
                    }
                    Read::Broken if is_new => return Err(unanswered(position.path)),
                    Read::Broken => position.lag = LONGEST_GAP,
                }
                self.stream = None;
            }
            let is_behind = position.complete.elapsed() + position.lag >= LONGEST_GAP;
            if is_new || (is_too_soon && !is_behind) {
                return Ok(true);
            }
            let lasts = if is_behind { CATCHING_UP } else { LASTS };
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("watch", "true"), ("allowWatchBookmarks", "true")])
                .append_pair("resourceVersion", &position.resource_version)
                .append_pair("timeoutSeconds", &lasts.as_secs().to_string())
                .finish();
            let body = kube.open(&format!("{}?{query}", position.path)).await?;
            let ends = clock.deadline(lasts + OVERDUE_BY);
            self.stream = Some(Stream { body, unread: Vec::new(), ends, lasts });
            (self.last_request, is_new) = (Some(ends), true);
        }
    }
}

enum Read {
    /// More may come.
    Open,
    Ended,
    Broken,
    /// The server cannot go on from this position.
    Lost,
}

impl Stream {
    async fn read<T: Resource + DeserializeOwned>(
        &mut self,
        kube: &Kube,
        position: &mut Position,
        trim: fn(&mut T),
        apply: &mut impl FnMut(&str, Change<T>),
    ) -> Result<Read, KubeError> {
        let clock = kube.context().clock();
        let (is_catching_up, reading) = (self.lasts == CATCHING_UP, clock.deadline(LONGEST_READ));
        while is_catching_up || !reading.has_passed() || self.ends.has_passed() {
            let patience = if is_catching_up { self.ends.remaining().max(QUIET) } else { QUIET };
            let bytes = match clock.timeout(patience, self.body.frame()).await {
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(None) if self.unread.is_empty() => return Ok(Read::Ended),
                Err(_) if !self.ends.has_passed() => break,
                _ => return Ok(Read::Broken),
            };
            self.unread.extend_from_slice(&bytes);
            let whole =
                self.unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            let lines = Vec::from_iter(self.unread.drain(..whole));
            for event in serde_json::Deserializer::from_slice(&lines).into_iter::<WatchEvent<T>>() {
                let (mut object, change): (T, fn(T) -> Change<T>) = match event {
                    Ok(WatchEvent::Added(it) | WatchEvent::Modified(it)) => (it, Change::Put),
                    Ok(WatchEvent::Deleted(it)) => (it, Change::Deleted),
                    Ok(WatchEvent::Bookmark(it)) => {
                        position.resource_version = it.metadata.resource_version;
                        continue;
                    }
                    Ok(WatchEvent::Error(_)) | Err(_) => return Ok(Read::Lost),
                };
                position.resource_version =
                    object.meta().resource_version.clone().unwrap_or_default();
                trim(&mut object);
                apply(position.path, change(object));
            }
        }
        Ok(Read::Open)
    }
}

fn unanswered(path: &str) -> KubeError {
    let (request, reason) = (format!("GET {path}"), "its watch broke off".to_owned());
    KubeError::NoAnswer { request, reason, refused: false }
}
