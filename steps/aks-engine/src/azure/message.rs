//! Requests and replies. Neither has `Debug`, since their bodies hold keys and tokens.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use replank_engine::decode_text;
use serde_json::Value;
use url::Url;

use super::ArmError;
use super::cause::Cause;

pub(crate) const JSON: &str = "application/json";
pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

/// Longer than any limit, and short enough to calculate with.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    /// The content type and the content.
    pub body: Option<(&'static str, Bytes)>,
    pub headers: Vec<(&'static str, String)>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, body: None, headers: Vec::new() }
    }

    pub fn body(mut self, content_type: &'static str, content: impl Into<Bytes>) -> Self {
        self.body = Some((content_type, content.into()));
        self
    }

    /// Sets `api-version`, in place of any that the URL has.
    pub fn version(mut self, version: &str) -> Self {
        let others: Vec<_> =
            self.url.query_pairs().into_owned().filter(|(key, _)| key != "api-version").collect();
        self.url.query_pairs_mut().clear().append_pair("api-version", version).extend_pairs(others);
        self
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The URL for messages. The query is left out, as that of a polling URL may be signed.
    pub fn address(&self) -> String {
        format!("{}{}", self.origin(), self.url.path())
    }

    /// A GET of a link that the answer to this request gave, used as it is.
    pub fn follow(&self, link: &str) -> Result<Self, ArmError> {
        match self.url.join(link) {
            Ok(url) if url.scheme() == "https" => Ok(Self::new(Method::GET, url)),
            _ => Err(ArmError::invalid(format!(
                "the answer from {} has a link that is not an https:// URL",
                self.address()
            ))),
        }
    }
}

pub(crate) struct Reply {
    /// Where the request went.
    pub address: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    /// What a deletion answers when there is nothing left to delete.
    pub fn no_content(request: &Request) -> Self {
        let (headers, body) = (HeaderMap::new(), Bytes::new());
        Self { address: request.address(), status: StatusCode::NO_CONTENT, headers, body }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim()).filter(|value| !value.is_empty())
    }

    pub fn request_id(&self) -> Option<&str> {
        self.header("x-ms-request-id").or_else(|| self.header("x-ms-correlation-request-id"))
    }

    pub fn json(&self) -> Result<Value, ArmError> {
        let document = decode_text(&self.body).ok().and_then(|it| serde_json::from_str(&it).ok());
        document.ok_or_else(|| self.unexpected("is not JSON"))
    }

    /// This reply if it is a 2xx, or else the error in it.
    pub fn success(self) -> Result<Self, ArmError> {
        if self.status.is_success() { Ok(self) } else { Err(self.error()) }
    }

    /// The error of a reply that is not a 2xx.
    pub fn error(&self) -> ArmError {
        let cause = self.json().ok().as_ref().and_then(Cause::find).unwrap_or_else(|| {
            let body = String::from_utf8_lossy(&self.body);
            Cause::uncoded(match body.split_whitespace().collect::<Vec<_>>().join(" ").as_str() {
                "" => format!("{} gave an empty answer", self.address),
                body => format!("{} answered: {body}", self.address),
            })
        });
        ArmError::answered(cause, Some(self.status), self.request_id())
    }

    /// The error of an operation that ended in `state`. Such an error arrives inside a 2xx.
    pub fn failure(&self, document: &Value, state: &str) -> ArmError {
        let cause = (["/error", "/properties/error"].iter())
            .find_map(|pointer| Cause::find(document.pointer(pointer)?))
            .unwrap_or_else(|| {
                Cause::uncoded(format!("it ended as {state}, with no reason given"))
            });
        ArmError::answered(cause, None, self.request_id())
    }

    /// A 2xx that cannot be used. It is transient, as a proxy may have cut or replaced it.
    pub fn unexpected(&self, problem: &str) -> ArmError {
        ArmError::transient(format!("the answer from {} {problem}", self.address))
    }

    /// The wait that the server asks for. Zero counts as none, so that it cannot cause a spin.
    pub fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let milliseconds = |name| self.header(name)?.parse().ok().map(Duration::from_millis);
        let date = |name| DateTimeParser::new().parse_timestamp(self.header(name)?).ok();
        milliseconds("retry-after-ms")
            .or_else(|| milliseconds("x-ms-retry-after-ms"))
            .or_else(|| self.header("retry-after")?.parse().ok().map(Duration::from_secs))
            .or_else(|| {
                // The server's own date is the better start: our clock may differ from its.
                date("retry-after")?.duration_since(date("date").unwrap_or(now)).try_into().ok()
            })
            .filter(|wait| !wait.is_zero())
            .map(|wait| wait.min(LONGEST_WAIT))
    }
}

/// The string at a JSON pointer, unless it is empty.
pub(crate) fn text<'a>(document: &'a Value, pointer: &str) -> Option<&'a str> {
    document.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

/// The whole number at a JSON pointer, with or without quotes.
pub(crate) fn number(document: &Value, pointer: &str) -> Option<u64> {
    let value = document.pointer(pointer)?;
    value.as_u64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// The items at a JSON pointer, or none.
pub(crate) fn items<'a>(document: &'a Value, pointer: &str) -> &'a [Value] {
    document.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Whether `word` is one of `words`, ignoring case as Azure does.
pub(crate) fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}
