//! `--stubs`: what programs and web servers answer in a rehearsal, and what they do to the cluster.

mod calls;
mod changes;
mod entries;
mod on_hosts;
mod readers;

use std::io;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
pub(crate) use calls::{Call, Calls};
use changes::Changes;
pub use entries::Stubs;
use entries::{Page, Program};
pub(crate) use entries::{is_command, is_url};
use http::{Request, Response, StatusCode};
pub(crate) use on_hosts::Sent;
use readers::only_reads;
use replank_engine::host::{
    Clock, Command, CommandOutput, Http, HttpError, IsNotification, Processes,
};
use replank_engine::{Redactor, Stopper};
use replank_twin::Twin;
use serde_json::json;

use crate::Unjudged;
use crate::faults::FaultInjector;
use crate::helm::SimulatedHelm;

const EXEC: &str = "exec";
const HTTP: &str = "http";

/// The stubs, as one process's programs and web.
pub(crate) struct Stubbed {
    pub stubs: Arc<Stubs>,
    pub calls: Calls,
    pub twin: Twin,
    pub clock: Clock,
    pub redactor: Redactor,
    pub stopper: Stopper,
    pub injector: FaultInjector,
    /// It answers where no stub does.
    pub helm: SimulatedHelm,
}

impl Stubbed {
    /// The entry that answers, with its position. `times` says, of one that matches, how often it may.
    async fn choose<'a, T>(
        &self,
        section: &'static str,
        entries: &'a [T],
        times: impl Fn(&T) -> Option<Option<NonZeroU32>>,
    ) -> Option<(usize, &'a T)> {
        if self.injector.has_crashed() {
            return std::future::pending().await;
        }
        let mut entries = entries.iter().enumerate();
        entries.find(|(at, entry)| times(entry).is_some_and(|it| self.calls.take(section, *at, it)))
    }

    /// The error alone would not stop the rehearsal, since a script can catch it.
    fn lack(&self, section: &'static str, entry: String) {
        self.calls.note_missing(section, entry);
        self.stopper.suspend();
    }

    fn lack_program(&self, words: &[String], reason: &str) -> io::Error {
        // A secret becomes `***`, which as a pattern matches it.
        let shown = words.iter().map(|word| json!(self.redactor.redact(word)).to_string());
        let command = Vec::from_iter(shown).join(", ");
        self.lack(EXEC, format!("  - command: [{command}]\n    stdout: \"\"\n    code: 0\n"));
        io::Error::new(io::ErrorKind::Unsupported, reason)
    }

    async fn act(&self, section: &str, at: usize, takes: Duration, changes: Changes<'_>) {
        self.clock.sleep(takes).await;
        if let Err(why) = changes.make(&self.twin) {
            self.calls.note_broken(format!("entry {} of the stubs' `{section}` {why}", at + 1));
            self.stopper.suspend();
        }
    }
}

#[async_trait]
impl Processes for Stubbed {
    async fn run(&self, command: Command) -> io::Result<CommandOutput> {
        let words = [&command.program].into_iter().chain(&command.args).cloned();
        let words = Vec::from_iter(words);
        let times = |stub: &Program| is_command(&stub.command, &words).then_some(stub.times);
        let Some((at, stub)) = self.choose(EXEC, &self.stubs.exec, times).await else {
            // What helm reads is a release's values, which are secrets.
            let without_stdin = Command { stdin: None, ..command.clone() };
            self.calls.record(Call::of_program(words.clone(), without_stdin));
            if let Some(answer) = self.helm.answer(&command).await {
                return answer;
            }
            let reason = SimulatedHelm::lack(&command)
                .unwrap_or("a rehearsal cannot start programs, and no stub answers for this one");
            return Err(self.lack_program(&words, reason));
        };
        if !stub.changes().are_stated() && !only_reads(&words) {
            let what = format!("`{}`", command.program);
            self.calls.note_unjudged(Unjudged::new(what, Some((EXEC, at))));
        }
        self.calls.record(Call::of_program(words, command));
        self.act(EXEC, at, stub.takes.0, stub.changes()).await;
        Ok(stub.output())
    }
}

#[async_trait]
impl Http for Stubbed {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let times = |stub: &Page| stub.answers(&request).then_some(stub.times);
        let is_notification = request.extensions().get::<IsNotification>().is_some();
        let Some((at, stub)) = self.choose(HTTP, &self.stubs.http, times).await else {
            if is_notification {
                return Ok(Response::default());
            }
            // Only the host is shown, since the rest of a webhook's URL is its password.
            let (uri, method) = (request.uri(), request.method());
            let authority = uri.authority().map_or("", |it| it.as_str());
            let host =
                authority.rsplit_once('@').map_or(authority.to_owned(), |it| format!("*@{}", it.1));
            let url =
                self.redactor.redact(&format!("{}://{host}/*", uri.scheme_str().unwrap_or("*")));
            let entry = format!(
                "  - url: {}\n    method: {method}\n    status: 200\n    json: {{}}\n",
                json!(url)
            );
            self.lack(HTTP, entry);
            let reason = "a rehearsal cannot reach it, and no stub answers for it";
            return Err(HttpError::Unsendable(reason.to_owned()));
        };
        self.calls.record(Call::of_request(&request));
        if !stub.changes().are_stated() && !request.method().is_safe() && !is_notification {
            let what =
                format!("a {} to {}", request.method(), request.uri().host().unwrap_or("a server"));
            self.calls.note_unjudged(Unjudged::new(what, Some((HTTP, at))));
        }
        self.act(HTTP, at, stub.takes.0, stub.changes()).await;
        let body = stub.json.as_ref().map(ToString::to_string).or_else(|| stub.body.clone());
        let mut response = Response::new(Bytes::from(body.unwrap_or_default()));
        let status = stub.status.and_then(|status| StatusCode::from_u16(status).ok());
        *response.status_mut() = status.unwrap_or(StatusCode::OK);
        Ok(response)
    }
}
