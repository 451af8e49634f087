//! `http/probe`.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Response, StatusCode};
use replank_engine::{Context, Effect, Release, Step, StepError, TimeSpan, Value};

use super::note_of;
use super::tally::{ProbeResult, Tally};
use crate::Kube;
use crate::objects::proxy::{LARGEST_PAGE, ServicePage};

/// A crash turns what was seen since the last note into unwatched time.
const NOTE_EVERY: Duration = Duration::from_secs(60);
const FASTEST: Duration = Duration::from_millis(100);
const API_PATIENCE: Duration = Duration::from_secs(5);

/// Asks a web server again and again until the enclosing block ends, and keeps count for `http/availability`.
///
/// Anything but a 2xx in time is a gap. A gap is logged, and does not stop the run.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// What messages and `http/availability` call it. Each probe of a run needs its own.
    name: String,
    /// An `http` or `https` URL, which this machine can reach.
    url: Option<String>,
    /// Or a Service to ask through the API server: `name`, `namespace`, `port` and `path`, as for `kube/proxy`.
    service: Option<ServicePage>,
    /// Text that each answer must hold.
    contains: Option<String>,
    /// How often to ask. A shorter gap can go unseen.
    #[serde(default = "default_every")]
    every: TimeSpan,
    /// How long an answer may take.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_every() -> TimeSpan {
    TimeSpan::seconds(1)
}

fn default_timeout() -> TimeSpan {
    TimeSpan::seconds(5)
}

pub(super) struct Probe;

impl Step for Probe {
    const NAME: &'static str = "http/probe";
    const EFFECT: Effect = Effect::Waits;
    const HELD: bool = true;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let route = match (&inputs.url, &inputs.service) {
            (Some(url), None) => Route::Direct(web_address(url)?),
            (None, Some(page)) => Route::Proxied(
                Box::new(Kube::of(context).await?.reading_at_most(LARGEST_PAGE)),
                page.path()?,
            ),
            _ => return Err(StepError::failed("give either `url` or `service`")),
        };
        if inputs.every.0 < FASTEST || inputs.timeout.0.is_zero() {
            return Err(StepError::failed("`every` must be 100ms or more, and `timeout` over 0s"));
        }
        let earlier = context.recall_for_run::<Tally>(&note_of(&inputs.name))?;
        let tally = earlier.map_or_else(|| Tally::new(context.clock().now()), Tally::resumed);
        let mut watch = Watch { context: context.clone(), inputs, route, tally };
        watch.look().await?;
        watch.note()?;
        context.hold(|release| watch.keep(release))
    }
}

fn web_address(url: &str) -> Result<http::Uri, StepError> {
    let url = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let address = url.and_then(|url| url.as_str().parse().ok());
    address.ok_or_else(|| StepError::failed("`url` is not an http or https URL"))
}

enum Route {
    Direct(http::Uri),
    Proxied(Box<Kube>, String),
}

struct Watch {
    context: Context,
    inputs: Inputs,
    route: Route,
    tally: Tally,
}

impl Watch {
    async fn keep(mut self, release: Release) -> Result<(), StepError> {
        let clock = self.context.clock();
        let (mut next_look, mut next_note) =
            (clock.deadline(self.inputs.every.0), clock.deadline(NOTE_EVERY));
        while clock.timeout(next_look.remaining(), release.requested()).await.is_err() {
            next_look = clock.deadline(self.inputs.every.0);
            tokio::select! {
                biased;
                () = release.requested() => break,
                looked = self.look() => looked?,
            }
            if next_note.has_passed() {
                next_note = clock.deadline(NOTE_EVERY);
                self.note()?;
            }
        }
        self.tally.see(ProbeResult::Unknown, clock.now());
        self.note()
    }

    /// A gap is counted from the request, since an answer that never comes takes a while.
    async fn look(&mut self) -> Result<(), StepError> {
        let (context, name) = (&self.context, &self.inputs.name);
        let (asked_at, before) = (context.clock().now(), self.tally.sight);
        let (sight, why) = match self.ask().await {
            Ok(()) => (ProbeResult::Up, String::new()),
            Err(why) if self.is_in_sight().await => (ProbeResult::Down, why),
            Err(why) => (ProbeResult::Unknown, why),
        };
        self.tally.see(sight, asked_at);
        match sight {
            _ if sight == before => return Ok(()),
            ProbeResult::Up => context.log(format!("{name} answers")),
            ProbeResult::Down => context.warn(format!("{name} is down: {why}")),
            ProbeResult::Unknown => context.log(format!("{name} is out of sight: {why}")),
        }
        let is_up =
            if sight == ProbeResult::Unknown { Value::Null } else { Value::Bool(why.is_empty()) };
        context.observe(&format!("{name} answers"), is_up);
        self.note()
    }

    async fn ask(&self) -> Result<(), String> {
        let send = async {
            match &self.route {
                Route::Direct(url) => {
                    let mut request = http::Request::new(Bytes::new());
                    *request.uri_mut() = url.clone();
                    self.context.host().web.send(request).await.map_err(|it| it.to_string())
                }
                Route::Proxied(kube, path) => {
                    kube.exchange(Method::GET, path, None).await.map_err(|it| it.to_string())
                }
            }
        };
        let limit = self.inputs.timeout;
        let reply: Response<Bytes> = (self.context.clock().timeout(limit.0, send).await)
            .map_err(|_| format!("no answer within {limit}"))??;
        let holds = |text: &String| String::from_utf8_lossy(reply.body()).contains(text);
        if !reply.status().is_success() {
            Err(format!("the answer was {}", reply.status()))
        } else if !self.inputs.contains.as_ref().is_none_or(holds) {
            Err("the answer lacks the text of `contains`".to_owned())
        } else {
            Ok(())
        }
    }

    /// While the API server is away, a Service's silence says nothing about the Service.
    async fn is_in_sight(&self) -> bool {
        let Route::Proxied(kube, _) = &self.route else { return true };
        let ask = kube.exchange(Method::GET, "/api/v1/namespaces/kube-system", None);
        let reply = self.context.clock().timeout(API_PATIENCE, ask).await;
        // An account that may not read it has been answered all the same.
        matches!(reply, Ok(Ok(it)) if matches!(it.status(), StatusCode::OK | StatusCode::FORBIDDEN))
    }

    fn note(&self) -> Result<(), StepError> {
        self.context.remember_for_run(&note_of(&self.inputs.name), &self.tally)
    }
}
