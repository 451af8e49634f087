//! The receiver of a run's notifications.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Uri, header};
use jiff::Timestamp;
use serde_json::json;

use super::{BodyLimit, Host, HttpError};
use crate::RunState;
use crate::event::Notification;

/// The words that call everyone in Mattermost and Discord.
const MENTIONS: [&str; 4] = ["all", "channel", "everyone", "here"];

/// A URL that takes each message as a POST of JSON. It has no `Debug`, since the URL is its password.
#[derive(Clone)]
pub struct Webhook {
    url: Uri,
    subject: String,
}

/// As an extension of a request: it is a notification, which changes nothing and needs no particular answer.
#[derive(Debug, Clone, Copy)]
pub struct IsNotification;

pub(crate) enum Delivery {
    Taken,
    /// The receiver is known not to have it, and may take it later.
    Later {
        why: String,
        after: Option<Duration>,
    },
    /// It will never take it, or may have it already.
    GivenUp(String),
}

impl Webhook {
    /// `subject` is what its messages call the cluster. `None` unless `url` is an http or https URL.
    pub fn new(url: &str, subject: &str) -> Option<Self> {
        let url = url::Url::parse(url).ok().filter(|it| matches!(it.scheme(), "http" | "https"))?;
        Some(Self { url: url.as_str().parse().ok()?, subject: subject.to_owned() })
    }

    pub(crate) fn request(
        &self,
        Notification { id, about, message, .. }: &Notification,
        queued: Timestamp,
        run: &RunState,
    ) -> Request<Bytes> {
        let text = as_text(&format!("{} of {}: {message}", run.pipeline, self.subject));
        let body = json!({
            "text": text, "mrkdwn": false, "event": about, "message": message, "id": id,
            "pipeline": run.pipeline, "cluster": self.subject, "run": run.id, "time": queued,
        });
        let mut request = Request::new(Bytes::from(body.to_string()));
        (*request.method_mut(), *request.uri_mut()) = (http::Method::POST, self.url.clone());
        let json = http::HeaderValue::from_static("application/json");
        request.headers_mut().insert(header::CONTENT_TYPE, json);
        request.extensions_mut().insert(BodyLimit(0));
        request.extensions_mut().insert(IsNotification);
        request
    }

    pub(crate) async fn post(
        &self,
        host: &Host,
        request: Request<Bytes>,
        limit: Duration,
    ) -> Delivery {
        let reply = match host.clock.timeout(limit, host.web.send(request)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(HttpError::Unreachable(why) | HttpError::Untrusted(why))) => {
                let why = format!("the webhook cannot be reached ({why})");
                return Delivery::Later { why, after: None };
            }
            Ok(Err(error)) => {
                return Delivery::GivenUp(format!(
                    "the webhook did not answer a message ({error})"
                ));
            }
            Err(_) => return Delivery::GivenUp("the webhook did not answer a message".to_owned()),
        };
        let why = format!("the webhook answered a message with {}", reply.status());
        match reply.status().as_u16() {
            200..300 => Delivery::Taken,
            // After a 504 the server behind the gateway may still be at work on it.
            408 | 429 | 500 | 502 | 503 => {
                let after = reply.headers().get(header::RETRY_AFTER);
                let seconds = after.and_then(|it| it.to_str().ok()?.parse().ok());
                Delivery::Later { why, after: seconds.map(Duration::from_secs) }
            }
            _ => Delivery::GivenUp(why),
        }
    }
}

/// So that a chat makes no link or mention of it. Slack reads these three entities back.
fn as_text(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut parts = text.split('@');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let word = part.split(|it: char| !it.is_alphanumeric()).next().unwrap_or_default();
        let is_mention = MENTIONS.iter().any(|it| it.eq_ignore_ascii_case(word));
        format!("{text}@{}{part}", if is_mention { "\u{200b}" } else { "" })
    })
}
