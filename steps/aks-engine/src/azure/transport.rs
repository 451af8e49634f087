//! The one layer that sends: tokens, retries, throttling and the deadline of each request.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{ACCEPT, ACCEPT_LANGUAGE, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, StatusCode};
use jiff::SignedDuration;
use replank_engine::host::{Clock, Deadline, Host, Http, HttpError, backoff};
use replank_engine::{Redactor, StepError};
use secrecy::{ExposeSecret, SecretString};

use super::cause::{Class, WRONG_TOKEN};
use super::message::{JSON, Reply, Request};
use super::pace::Pace;
use super::token::Tokens;
use super::{ArmError, help};

/// Resource Manager gives a provider 60 s and then answers by itself.
const REQUEST_LIMIT: Duration = Duration::from_secs(90);
/// A host that has never answered is more likely misspelt than down.
const FIRST_CONTACT_LIMIT: Duration = Duration::from_secs(15);
const FIRST_REQUEST_LIMIT: Duration = Duration::from_secs(20);
const FAILURE_LIMIT: Duration = Duration::from_secs(10 * 60);
const THROTTLING_LIMIT: Duration = Duration::from_secs(30 * 60);
const BACKOFF: ExponentialBuilder = backoff(Duration::from_secs(1), Duration::from_secs(30));

type Observer = Arc<dyn Fn(String) + Send + Sync>;
pub(super) type WriteCheck =
    Arc<dyn Fn() -> BoxFuture<'static, Result<(), StepError>> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Transport {
    pub clock: Clock,
    pub redactor: Redactor,
    http: Arc<dyn Http>,
    language: Option<HeaderValue>,
    observer: Option<Observer>,
    pub before_write: Option<WriteCheck>,
    memory: Arc<Mutex<Memory>>,
    age: Deadline,
}

/// What clones learn together.
#[derive(Default)]
struct Memory {
    answering_origins: BTreeSet<String>,
    /// The end of the throttling, and the answer that announced it.
    throttled: Option<(Deadline, ArmError)>,
    pace: Pace,
}

impl Transport {
    pub fn new(host: &Host, language: Option<HeaderValue>) -> Self {
        Self {
            clock: host.clock,
            redactor: host.redactor.clone(),
            http: host.http.clone(),
            language,
            observer: None,
            before_write: None,
            memory: Arc::default(),
            age: host.clock.deadline(Duration::MAX),
        }
    }

    pub fn observed_by(&self, observer: Observer) -> Self {
        Self { observer: Some(observer), ..self.clone() }
    }

    /// Says what is being waited for, and waits.
    pub async fn wait(&self, awaited: &str, duration: Duration) {
        if let Some(observer) = &self.observer {
            observer(self.redactor.redact(awaited));
        }
        self.clock.sleep(duration).await;
    }

    /// The time that requests are still held back for, and why.
    pub fn throttling(&self) -> Option<(Duration, ArmError)> {
        let (until, error) = self.memory().throttled.clone()?;
        Some((until.remaining(), error)).filter(|(left, _)| !left.is_zero())
    }

    /// Sends until there is an answer that asking again would not change, whatever its status.
    ///
    /// Writes are repeated too: all that this client makes are idempotent.
    pub async fn send(
        &self,
        request: &Request,
        tokens: Option<&Tokens>,
    ) -> Result<Reply, ArmError> {
        let throttling = self.clock.deadline(THROTTLING_LIMIT);
        let mut failing_since: Option<Deadline> = None;
        let mut pauses = BACKOFF.build();
        let mut renewed_token = false;
        loop {
            if tokens.is_some() {
                let turn = self.pace(|pace| pace.turn(&request.method, self.age.elapsed()));
                if !turn.is_zero() {
                    self.clock.sleep(turn).await;
                }
            }
            self.wait_out_throttling(throttling).await?;
            let signs_in = request.method == Method::POST && tokens.is_none();
            if let Some(check) = &self.before_write
                && request.method != Method::GET
                && !signs_in
            {
                check().await.map_err(ArmError::not_sent)?;
            }
            let token = match tokens {
                Some(tokens) => Some(tokens.current(self).await?),
                None => None,
            };
            if self.throttling().is_some() {
                // It began during the sign-in.
                continue;
            }
            let attempt = self.clock.deadline(FAILURE_LIMIT);
            let (error, asked_wait) = match self.send_once(request, token.as_ref()).await {
                Ok(reply) if reply.status.is_success() => return Ok(reply),
                Ok(reply) => {
                    let error = reply.error();
                    if let Some((tokens, token)) = tokens.zip(token.as_ref())
                        && reply.status == StatusCode::UNAUTHORIZED
                        && !renewed_token
                        && !error.cause().has(WRONG_TOKEN)
                    {
                        tokens.discard(token).await;
                        renewed_token = true;
                        continue;
                    }
                    if error.class() != Class::Retry {
                        return Ok(reply);
                    }
                    (error, reply.retry_after(self.clock.now()))
                }
                Err(HttpError::Unreachable(reason) | HttpError::Connection(reason)) => {
                    let error = ArmError::transient(unreachable(request, &reason));
                    (error.with_help(help::UNREACHABLE), None)
                }
                Err(HttpError::Untrusted(reason)) => {
                    let origin = request.origin();
                    let message = format!("the certificate of {origin} is not trusted: {reason}");
                    return Err(ArmError::invalid(message).with_help(help::UNTRUSTED));
                }
                Err(HttpError::Unsendable(reason)) => {
                    return Err(ArmError::invalid(unreachable(request, &reason)));
                }
            };

            let Some(wait) = asked_wait.or(pauses.next()) else { return Err(error) };
            if error.status() == Some(StatusCode::TOO_MANY_REQUESTS) {
                self.hold_back(wait, error);
                // Time spent throttled says nothing about the server's health.
                failing_since = None;
                continue;
            }
            let failing = *failing_since.get_or_insert(attempt);
            if !self.has_answered(request) && failing.elapsed() >= FIRST_CONTACT_LIMIT {
                return Err(error.with_class(Class::Final));
            }
            if failing.has_passed() || wait > THROTTLING_LIMIT {
                return Err(error);
            }
            let trouble = match error.status() {
                Some(status) => format!("recover from HTTP {}", status.as_u16()),
                None => "answer".to_owned(),
            };
            self.wait(&format!("{} to {trouble} ({})", request.origin(), spoken(wait)), wait).await;
        }
    }

    pub fn pace<T>(&self, with: impl FnOnce(&mut Pace) -> T) -> T {
        with(&mut self.memory().pace)
    }

    fn hold_back(&self, wait: Duration, error: ArmError) {
        let mut memory = self.memory();
        if memory.throttled.as_ref().is_none_or(|(until, _)| until.remaining() < wait) {
            memory.throttled = Some((self.clock.deadline(wait), error));
        }
    }

    async fn wait_out_throttling(&self, patience: Deadline) -> Result<(), ArmError> {
        // A request that was already under way may extend the throttling during the wait.
        while let Some((left, error)) = self.throttling() {
            if left > patience.remaining() {
                return Err(error.prefixed(format!("throttled for another {}", spoken(left))));
            }
            self.wait(&format!("Azure's throttling to end ({})", spoken(left)), left).await;
        }
        Ok(())
    }

    async fn send_once(
        &self,
        request: &Request,
        token: Option<&SecretString>,
    ) -> Result<Reply, HttpError> {
        let (method, path) = (&request.method, request.url.path());
        // A write may be slow for good reasons, and giving up on it leaves its outcome unknown.
        let is_write = token.is_some() && method != Method::GET;
        let patient = is_write || self.has_answered(request);
        let limit = if patient { REQUEST_LIMIT } else { FIRST_REQUEST_LIMIT };
        let sending = self.http.send(self.encode(request, token)?);
        let (head, body) = (self.clock.timeout(limit, sending).await)
            .unwrap_or_else(|_| {
                Err(HttpError::Connection(format!("no answer in {}", spoken(limit))))
            })
            .inspect_err(|_| tracing::debug!(%method, path, "no answer from Azure"))?
            .into_parts();
        self.memory().answering_origins.insert(request.origin());
        let reply =
            Reply { address: request.address(), status: head.status, headers: head.headers, body };
        tracing::debug!(
            %method,
            path,
            status = reply.status.as_u16(),
            request_id = reply.header("x-ms-request-id"),
            correlation_id = reply.header("x-ms-correlation-request-id"),
            "Azure answered"
        );
        Ok(reply)
    }

    fn encode(
        &self,
        request: &Request,
        token: Option<&SecretString>,
    ) -> Result<http::Request<Bytes>, HttpError> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(request.url.as_str())
            .header(ACCEPT, JSON)
            .header(USER_AGENT, concat!("replank/", env!("CARGO_PKG_VERSION")));
        if let Some(language) = &self.language {
            builder = builder.header(ACCEPT_LANGUAGE, language);
        }
        for (name, value) in &request.headers {
            builder = builder.header(*name, value);
        }
        if let Some(token) = token {
            let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
                .map_err(|_| HttpError::Unsendable("the token is not valid in a header".into()))?;
            bearer.set_sensitive(true);
            builder = builder.header(AUTHORIZATION, bearer);
        }
        let encoded = match &request.body {
            Some((content_type, body)) => {
                builder.header(CONTENT_TYPE, *content_type).body(body.clone())
            }
            None => builder.body(Bytes::new()),
        };
        encoded.map_err(|error| HttpError::Unsendable(error.to_string()))
    }

    fn has_answered(&self, request: &Request) -> bool {
        self.memory().answering_origins.contains(&request.origin())
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn unreachable(request: &Request, reason: &str) -> String {
    format!("cannot reach {}: {reason}", request.address())
}

/// A duration such as `1m 30s`, rounded up to whole seconds.
pub(crate) fn spoken(duration: Duration) -> String {
    let seconds = i64::try_from(duration.as_millis().div_ceil(1000)).unwrap_or(i64::MAX);
    format!("{:#}", SignedDuration::from_secs(seconds))
}
