//! Seeing a long-running operation through to its end.

use std::time::Duration;

use http::{Method, StatusCode};
use replank_engine::host::Deadline;
use serde_json::Value;

use super::cause::{Cause, Class};
use super::message::{Reply, Request, is_one_of, text};
use super::read::if_present;
use super::transport::spoken;
use super::{Arm, ArmError, help};

/// For operations that take seconds, whose callers set no limit. It leaves room for throttling.
pub(super) const BRIEF_OPERATION_LIMIT: Duration = Duration::from_secs(40 * 60);
const FIRST_INTERVAL: Duration = Duration::from_secs(5);
const INTERVAL_GROWTH: Duration = Duration::from_secs(2);
const LONGEST_INTERVAL: Duration = Duration::from_secs(15);

pub(super) const PROVISIONING_STATE: &str = "/properties/provisioningState";

/// The end that `state` stands for, or `None` while it means "still running".
pub(super) fn ending(reply: &Reply, document: &Value, state: &str) -> Option<Result<(), ArmError>> {
    if is_one_of(state, &["Succeeded", "Completed"]) {
        Some(Ok(()))
    } else if is_one_of(state, &["Failed", "Canceled", "Cancelled"]) {
        Some(Err(reply.failure(document, state)))
    } else {
        None
    }
}

/// One operation under way: its name, its pace, and what last stood in its way.
#[derive(Clone)]
pub(super) struct Operation {
    // Owned: with a lifetime here, the compiler cannot prove the closures of `within` to be `Send`.
    pub arm: Arm,
    /// Follows "could not " and "Azure to ".
    pub doing: String,
    /// Further codes with which a deletion is refused only for now.
    in_use: &'static [&'static str],
    interval: Duration,
    obstacle: Option<ArmError>,
    /// Since Azure accepted it, if that was just now, and how long after that it was last seen running.
    age: Option<(Deadline, Duration)>,
}

/// How far the URL that tracks an operation got.
enum Tracking {
    Succeeded(Reply),
    /// The status could not be read, which says nothing about the operation.
    Lost(ArmError),
}

impl Operation {
    pub fn new(arm: &Arm, doing: String) -> Self {
        let arm = arm.clone();
        Self { arm, doing, in_use: &[], interval: FIRST_INTERVAL, obstacle: None, age: None }
    }

    /// A deletion that waits for as long as Azure refuses it with one of these codes.
    pub fn waiting_out(self, in_use: &'static [&'static str]) -> Self {
        Self { in_use, ..self }
    }

    /// Sends a write and follows it to its end. A deletion of what does not exist succeeds.
    pub async fn run(
        self,
        limit: Duration,
        request: Result<Request, ArmError>,
    ) -> Result<Reply, ArmError> {
        self.within(limit, async |operation| {
            let request = request?;
            if request.method == Method::DELETE {
                return operation.delete(&request).await.map(|()| Reply::no_content(&request));
            }
            let first = operation.start(&request).await?;
            operation.finish(&request, first).await
        })
        .await
    }

    /// Gives `work` until `limit`, and makes its error name the operation.
    pub async fn within<T>(
        mut self,
        limit: Duration,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, ArmError>,
    ) -> Result<T, ArmError> {
        let transport = self.arm.transport.clone();
        let outcome = transport.clock.timeout(limit, work(&mut self)).await;
        let outcome = outcome.unwrap_or_else(|_| {
            let late = format!("not done after {}", spoken(limit));
            let throttling = transport.throttling().map(|(_, error)| error);
            let error = match throttling.or(self.obstacle) {
                Some(obstacle) => obstacle.prefixed(late).with_class(Class::Final),
                None => ArmError::invalid(late),
            };
            Err(error.with_help(help::OUT_OF_TIME))
        });
        outcome.map_err(|error| error.during(&self.doing, &transport.redactor))
    }

    /// Waits as long as `reply` asks, or else a little longer each time.
    pub async fn pause(&mut self, reply: Option<&Reply>) {
        let transport = &self.arm.transport;
        let asked = reply.and_then(|reply| reply.retry_after(transport.clock.now()));
        let awaited = match self.obstacle.as_ref().and_then(ArmError::code) {
            Some(code) => format!("Azure to be ready to {} ({code})", self.doing),
            None => format!("Azure to {}", self.doing),
        };
        let interval = asked.unwrap_or(self.interval);
        let quiet = self.age.as_mut().map_or(Duration::ZERO, |(age, running_at)| {
            *running_at = age.elapsed();
            if *running_at < interval
                && transport.pace(|pace| pace.takes_two(&self.doing, interval))
            {
                *running_at = interval;
                return 2 * interval;
            }
            transport.pace(|pace| pace.quiet(&self.doing, *running_at))
        });
        transport.wait(&awaited, interval.max(quiet)).await;
        self.interval = LONGEST_INTERVAL.min(self.interval + INTERVAL_GROWTH);
    }

    /// Sends `request` until nothing else that is under way stands against it.
    pub async fn start(&mut self, request: &Request) -> Result<Reply, ArmError> {
        loop {
            match self.arm.call(request).await {
                Err(error) if error.class() == Class::Busy => self.wait_out(error).await,
                outcome => {
                    self.obstacle = None;
                    return outcome;
                }
            }
        }
    }

    async fn delete(&mut self, request: &Request) -> Result<(), ArmError> {
        loop {
            let error = match self.arm.call_if_present(request).await {
                Ok(None) => return Ok(()),
                Ok(Some(first)) => {
                    self.obstacle = None;
                    let Err(error) = self.finish(request, first).await else { return Ok(()) };
                    // Someone else may have been quicker, but only the resource can say so.
                    if error.cause().has(&["NotFound", "ResourceNotFound"])
                        && self.arm.call_if_present(&reading(request)).await?.is_none()
                    {
                        return Ok(());
                    }
                    error
                }
                Err(error) => error,
            };
            let held = error.class() == Class::Final && error.cause().has(self.in_use);
            if error.class() != Class::Busy && !held {
                return Err(error);
            }
            self.wait_out(error).await;
        }
    }

    /// Has Azure begin to delete a resource, if it exists, and does not wait for the end.
    pub async fn begin_deleting(&mut self, request: &Request) -> Result<(), ArmError> {
        if_present(self.start(request).await).map(drop)
    }

    async fn wait_out(&mut self, obstacle: ArmError) {
        self.obstacle = Some(obstacle);
        self.pause(None).await;
    }

    /// Follows what `request` began, given its `first` reply, and returns the last reply.
    pub async fn finish(&mut self, request: &Request, first: Reply) -> Result<Reply, ArmError> {
        self.age = Some((self.arm.transport.clock.deadline(Duration::MAX), Duration::ZERO));
        let last = self.follow(request, first).await;
        if let Some((age, running_at)) = self.age.take().filter(|_| last.is_ok()) {
            self.arm.transport.pace(|pace| pace.learn(&self.doing, running_at, age.elapsed()));
        }
        last
    }

    async fn follow(&mut self, request: &Request, first: Reply) -> Result<Reply, ArmError> {
        self.interval = FIRST_INTERVAL;
        let tracking = if let Some(link) = first.header("azure-asyncoperation") {
            self.track_status(request.follow(link)?, first).await?
        } else if let Some(link) = first.header("location") {
            self.track_location(request.follow(link)?, first).await?
        } else if matches!(request.method, Method::PUT | Method::PATCH) {
            return self.track_resource(&reading(request), first).await;
        } else if first.status == StatusCode::ACCEPTED {
            Tracking::Lost(first.unexpected("names no operation to follow"))
        } else {
            Tracking::Succeeded(first)
        };
        match tracking {
            Tracking::Succeeded(last) => Ok(last),
            Tracking::Lost(error) if error.is_from_earlier_call() => Err(error),
            Tracking::Lost(error) => match request.method {
                Method::DELETE => self.track_disappearance(&reading(request)).await,
                Method::POST => Err(error.with_class(Class::Transient)),
                _ => {
                    let resource = reading(request);
                    let current = self.arm.call(&resource).await?;
                    self.track_resource(&resource, current).await
                }
            },
        }
    }

    async fn track_status(&mut self, poll: Request, mut last: Reply) -> Result<Tracking, ArmError> {
        loop {
            self.pause(Some(&last)).await;
            last = match self.arm.call(&poll).await {
                Ok(reply) => reply,
                Err(error) => return Ok(Tracking::Lost(error)),
            };
            let document = last.json().unwrap_or_default();
            match text(&document, "/status").map(|state| ending(&last, &document, state)) {
                Some(Some(end)) => return end.map(|()| Tracking::Succeeded(last)),
                None if last.status != StatusCode::ACCEPTED => {
                    return Ok(Tracking::Lost(last.unexpected("has no status")));
                }
                _ => {}
            }
        }
    }

    async fn track_location(
        &mut self,
        mut poll: Request,
        mut last: Reply,
    ) -> Result<Tracking, ArmError> {
        loop {
            self.pause(Some(&last)).await;
            last = match self.arm.call(&poll).await {
                Ok(reply) if reply.status == StatusCode::ACCEPTED => reply,
                Ok(reply) => {
                    let document = reply.json().unwrap_or_default();
                    let state = text(&document, PROVISIONING_STATE).or(text(&document, "/status"));
                    state.and_then(|state| ending(&reply, &document, state)).transpose()?;
                    return Ok(Tracking::Succeeded(reply));
                }
                Err(error) if is_verdict(&error) => return Err(error),
                Err(error) => return Ok(Tracking::Lost(error)),
            };
            if let Some(newer) = last.header("location") {
                poll = poll.follow(newer)?;
            }
        }
    }

    async fn track_resource(&mut self, poll: &Request, mut last: Reply) -> Result<Reply, ArmError> {
        loop {
            let document = if last.body.is_empty() { Value::Null } else { last.json()? };
            let end = match text(&document, PROVISIONING_STATE) {
                Some(state) => ending(&last, &document, state),
                None => matches!(last.status.as_u16(), 200 | 204).then_some(Ok(())),
            };
            if let Some(end) = end {
                return end.map(|()| last);
            }
            self.pause(Some(&last)).await;
            last = self.arm.call(poll).await?;
        }
    }

    async fn track_disappearance(&mut self, poll: &Request) -> Result<Reply, ArmError> {
        while let Some(reply) = self.arm.call_if_present(poll).await? {
            let document = reply.json()?;
            let state = text(&document, PROVISIONING_STATE).unwrap_or_default();
            if !is_one_of(state, &["Deleting", "Deleted"]) {
                // Busy has the deletion sent again, which either works or gives the reason.
                return Err(ArmError::new(Class::Busy, Cause::uncoded("it is still there")));
            }
            self.pause(Some(&reply)).await;
        }
        Ok(Reply::no_content(poll))
    }
}

/// Whether an error from a `Location` URL is about the operation, and not about the URL.
fn is_verdict(error: &ArmError) -> bool {
    let status = error.status().filter(StatusCode::is_client_error);
    status.is_some_and(|status| !matches!(status.as_u16(), 401 | 404 | 408 | 429))
}

/// A GET of the resource that `request` changes.
fn reading(request: &Request) -> Request {
    Request::new(Method::GET, request.url.clone())
}
