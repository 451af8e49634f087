//! `http/get` and `http/request`.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{Method, header};

use crate::host::{BodyLimit, HttpError};
use crate::redactor::{MASK, SHORTEST_SECRET};
use crate::value::parse_json;
use crate::{Context, Effect, ScriptFunction, Step, StepError, TimeSpan};

const LARGEST_BODY: usize = 16 << 20;
const QUOTED: usize = 200;
const ASK_FOR_LESS: &str = "ask for less, or have a program read it with `core/exec`";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Target {
    /// An `http` or `https` URL.
    url: String,
    /// Added to the URL, escaped.
    #[serde(default)]
    query: BTreeMap<String, String>,
    /// The request's headers.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Statuses outside 2xx that are answers, not errors.
    #[serde(default)]
    allow: Vec<u16>,
}

/// Reads a URL. It follows no redirect. No answer, 408, 429, 500 and 502 to 504 are passing faults.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct GetInputs {
    #[serde(flatten)]
    target: Target,
}

/// Sends a request with any method, as `http/get` does. Gates and hooks may use it, and then send it each time that they run.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct RequestInputs {
    /// Such as `POST`.
    method: String,
    #[serde(flatten)]
    target: Target,
    /// A body to send as JSON.
    json: Option<serde_json::Value>,
    /// A body to send as it is.
    body: Option<String>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Outputs {
    /// The status code.
    status: u16,
    /// The body, as text.
    body: String,
    /// The body as data, or nothing if it is not JSON.
    json: serde_json::Value,
}

pub(crate) struct Get;

impl Step for Get {
    const NAME: &'static str = "http/get";
    const EFFECT: Effect = Effect::Reads;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::seconds(30));
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["url"], None));
    type Inputs = GetInputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: GetInputs) -> Result<Outputs, StepError> {
        send(context, Method::GET, inputs.target, String::new()).await
    }
}

pub(crate) struct Request;

impl Step for Request {
    const NAME: &'static str = "http/request";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::seconds(30));
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["method", "url"], None));
    // It carries none of the cluster's credentials.
    const IN_GATES: bool = true;
    type Inputs = RequestInputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: RequestInputs) -> Result<Outputs, StepError> {
        let RequestInputs { method, mut target, json, body } = inputs;
        let method = (method.to_uppercase().parse())
            .map_err(|_| StepError::failed(format!("`{method}` is not an HTTP method")))?;
        let body = match (json, body) {
            (Some(_), Some(_)) => return Err(StepError::failed("give `json` or `body`, not both")),
            (Some(json), None) => {
                if !target
                    .headers
                    .keys()
                    .any(|name| name.eq_ignore_ascii_case(header::CONTENT_TYPE.as_str()))
                {
                    target
                        .headers
                        .insert(header::CONTENT_TYPE.to_string(), "application/json".to_owned());
                }
                json.to_string()
            }
            (None, body) => body.unwrap_or_default(),
        };
        send(context, method, target, body).await
    }
}

/// Messages name only the host, since the rest of a webhook's URL is its password.
async fn send(
    context: &Context,
    method: Method,
    target: Target,
    body: String,
) -> Result<Outputs, StepError> {
    let url =
        url::Url::parse(&target.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| StepError::failed("`url` is not an http or https URL"))?;
    if !target.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&target.query);
    }
    let host = origin_as_written(&url, &target.url);
    let request = http::Request::builder().method(&method).uri(url.as_str());
    let request = request.extension(BodyLimit(LARGEST_BODY));
    let request =
        target.headers.iter().fold(request, |it, (name, value)| it.header(name, value.trim()));
    let request = (request.body(Bytes::from(body)))
        .map_err(|error| StepError::failed(format!("cannot send a request to {host}: {error}")))?;
    let reply = context.host().web.send(request).await.map_err(|error| match error {
        HttpError::Unreachable(_) | HttpError::Connection(_) => {
            StepError::transient(format!("{host} did not answer: {error}"))
        }
        HttpError::Untrusted(_) => StepError::failed(format!("{host} is not trusted: {error}"))
            .help("name its root certificate with --ca-file or SSL_CERT_FILE"),
        HttpError::Unsendable(_) => {
            StepError::failed(format!("cannot send a request to {host}: {error}"))
        }
    })?;
    if reply.body().len() > LARGEST_BODY {
        let message = format!("{host} answered with more than {} MiB", LARGEST_BODY >> 20);
        return Err(StepError::failed(message).help(ASK_FOR_LESS));
    }
    let (status, body) = (reply.status(), encoding_rs::UTF_8.decode(reply.body()).0.into_owned());
    if status.is_success() || target.allow.contains(&status.as_u16()) {
        let json = parse_json(&body).map_err(|problem| {
            StepError::failed(format!("{host} answered {status}, but {problem}")).help(ASK_FOR_LESS)
        })?;
        return Ok(Outputs { status: status.as_u16(), json: json.unwrap_or_default(), body });
    }
    let redactor = &context.host().redactor;
    // A server quotes only what it was sent, which may be a part of the secret: the path of a webhook, say.
    let sent = &url[url::Position::BeforePath..url::Position::AfterQuery];
    let mut said = redactor.redact(body.trim());
    if redactor.redact(&target.url) != target.url && sent.len() >= SHORTEST_SECRET {
        said = said.replace(sent, MASK);
    }
    // Masked before it is cut, since half a secret would not be recognised.
    let said: String = said.chars().take(QUOTED).collect();
    let message = format!(
        "{host} answered {status} to a {method}{}{said}",
        if said.is_empty() { "" } else { ": " }
    );
    Err(match status.as_u16() {
        408 | 429 | 500 | 502..=504 => StepError::transient(message),
        _ => StepError::failed(message),
    })
}

/// Parsing lowers the case of a host's name, in which a secret would then not be recognised.
fn origin_as_written(url: &url::Url, written: &str) -> String {
    let (origin, name) = (url.origin().ascii_serialization(), url.host_str().unwrap_or_default());
    match written.to_ascii_lowercase().find(name) {
        Some(at) => origin.replacen(name, &written[at..at + name.len()], 1),
        None => origin,
    }
}
