//! One list of a kind, and from then on only its changes.
//!
//! Nothing runs in the background, unlike kube's reflector: whoever wants to look reads what has arrived since the last
//! look, and so knows how old that is.

use std::fmt::Debug;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use http::StatusCode;
use kube::api::{DynamicObject, ListParams, WatchEvent, WatchParams};
use kube::{Api, Resource};
use replank_engine::host::{Clock, Deadline};
use serde::de::DeserializeOwned;

use super::list::pages;
use super::{Kube, KubeError, api_resource};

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

/// A kind that can be watched.
pub(crate) trait Watched:
    Resource<DynamicType: Send + Sync> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

impl<T> Watched for T where
    T: Resource<DynamicType: Send + Sync> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

pub(crate) enum Change<T> {
    /// These are all that there are.
    Listed(Vec<T>),
    Put(T),
    Deleted(T),
}

pub(crate) struct Watch<T: Watched> {
    /// The kind, from its newest API version to its oldest.
    versions: Vec<T::DynamicType>,
    position: Option<Position>,
    stream: Option<Stream<T>>,
    last_request: Option<Deadline>,
}

struct Position {
    /// Which of the versions the server has.
    version: usize,
    resource_version: String,
    /// How long ago it was known to be up to date.
    complete: Deadline,
    /// How much older than that its knowledge was then.
    lag: Duration,
}

struct Stream<T> {
    events: BoxStream<'static, kube::Result<WatchEvent<T>>>,
    ends: Deadline,
    lasts: Duration,
}

impl<T: Watched<DynamicType = ()>> Default for Watch<T> {
    fn default() -> Self {
        Self::new(vec![()])
    }
}

impl Watch<DynamicObject> {
    /// For a kind that old servers have only as `v1beta1`.
    pub fn with_beta<K: Resource<DynamicType = ()>>() -> Self {
        let at = |version| {
            api_resource(&format!("{}/{version}", K::group(&())), &K::kind(&()), &K::plural(&()))
        };
        Self::new(["v1", "v1beta1"].map(at).into())
    }
}

impl<T: Watched> Watch<T> {
    fn new(versions: Vec<T::DynamicType>) -> Self {
        Self { versions, position: None, stream: None, last_request: None }
    }

    /// Gives `apply` each change, with the kind as the server has it. A watch that the server has ended early is not
    /// opened again before `pause` has passed. `trim` drops what is not worth keeping, page by page.
    pub async fn follow(
        &mut self,
        kube: &Kube,
        pause: Duration,
        trim: fn(&mut T),
        mut apply: impl FnMut(&T::DynamicType, Change<T>),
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

    async fn list(
        &mut self,
        kube: &Kube,
        trim: fn(&mut T),
        apply: &mut impl FnMut(&T::DynamicType, Change<T>),
    ) -> Result<(), KubeError> {
        let now = kube.context().clock().deadline(Duration::MAX);
        for (version, kind) in self.versions.iter().enumerate() {
            let api = &Api::<T>::all_with(kube.client(), kind);
            let page = |params| async move { api.list(&params).await };
            match pages(api.resource_url(), ListParams::default(), page, trim).await {
                Err(too_old) if too_old.is(StatusCode::NOT_FOUND) && !T::group(kind).is_empty() => {
                }
                listed => {
                    let listed = listed?;
                    apply(kind, Change::Listed(listed.items));
                    let resource_version = listed.metadata.resource_version.unwrap_or_default();
                    self.position = Some(Position {
                        version,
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
    async fn watch(
        &mut self,
        kube: &Kube,
        pause: Duration,
        trim: fn(&mut T),
        apply: &mut impl FnMut(&T::DynamicType, Change<T>),
    ) -> Result<bool, KubeError> {
        let clock = kube.context().clock();
        let is_too_soon = self.last_request.is_some_and(|it| it.elapsed() < pause.min(LASTS));
        let Some(position) = &mut self.position else { return Ok(is_too_soon) };
        let kind = &self.versions[position.version];
        let mut is_new = false;
        loop {
            if let Some(stream) = &mut self.stream {
                match stream.read(clock, position, trim, |change| apply(kind, change)).await {
                    Read::Open => return Ok(true),
                    Read::Lost => return Ok(false),
                    Read::Ended => {
                        position.lag = stream.ends.elapsed().saturating_sub(stream.lasts);
                        position.complete = clock.deadline(Duration::MAX);
                    }
                    Read::Broken if is_new => {
                        let request = format!("GET {}", T::url_path(kind, None));
                        return Err(KubeError::no_answer(&request, "its watch broke off"));
                    }
                    Read::Broken => position.lag = LONGEST_GAP,
                }
                self.stream = None;
            }
            let is_behind = position.complete.elapsed() + position.lag >= LONGEST_GAP;
            if is_new || (is_too_soon && !is_behind) {
                return Ok(true);
            }
            let lasts = if is_behind { CATCHING_UP } else { LASTS };
            let params =
                WatchParams { timeout: lasts.as_secs().try_into().ok(), ..Default::default() };
            let api = Api::<T>::all_with(kube.without_retries().client(), kind);
            let events = api.watch(&params, &position.resource_version).await?.boxed();
            let ends = clock.deadline(lasts + OVERDUE_BY);
            self.stream = Some(Stream { events, ends, lasts });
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

impl<T: Watched> Stream<T> {
    async fn read(
        &mut self,
        clock: Clock,
        position: &mut Position,
        trim: fn(&mut T),
        mut apply: impl FnMut(Change<T>),
    ) -> Read {
        let (is_catching_up, reading) = (self.lasts == CATCHING_UP, clock.deadline(LONGEST_READ));
        while is_catching_up || !reading.has_passed() || self.ends.has_passed() {
            let patience = if is_catching_up { self.ends.remaining().max(QUIET) } else { QUIET };
            let event = match clock.timeout(patience, self.events.next()).await {
                Ok(None) => return Read::Ended,
                Err(_) if !self.ends.has_passed() => break,
                Err(_) | Ok(Some(Err(kube::Error::ReadEvents(_)))) => return Read::Broken,
                Ok(Some(event)) => event,
            };
            let (mut object, change): (T, fn(T) -> Change<T>) = match event {
                Ok(WatchEvent::Added(it) | WatchEvent::Modified(it)) => (it, Change::Put),
                Ok(WatchEvent::Deleted(it)) => (it, Change::Deleted),
                Ok(WatchEvent::Bookmark(it)) => {
                    position.resource_version = it.metadata.resource_version;
                    continue;
                }
                Ok(WatchEvent::Error(_)) | Err(_) => return Read::Lost,
            };
            position.resource_version = object.meta().resource_version.clone().unwrap_or_default();
            trim(&mut object);
            apply(change(object));
        }
        Read::Open
    }
}
