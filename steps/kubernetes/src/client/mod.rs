//! The Kubernetes API, with one layer for deadlines and retries on the run's clock.

pub(crate) mod contact;
pub(crate) mod watch;

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use kube::core::{ObjectList, Resource, Status};
use replank_engine::{Context, ErrorKind, StepError, Version};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::contact::Contact;
use crate::lock::check::check_lock_with;
use crate::versions::release;

/// A deleted control-plane node sends no reset, so a request to it would hang for ever.
const REQUEST_LIMIT: Duration = Duration::from_secs(15);
/// Longer than a load balancer takes to notice a dead control-plane node.
const PATIENCE: Duration = Duration::from_secs(300);
/// A server that has answered neither this run nor an unfinished one is more likely a wrong address than an outage.
const FIRST_PATIENCE: Duration = Duration::from_secs(15);
const MISFIT: &str = "failed to create typed patch object";
const PAGE_SIZE: &str = "500";
/// More than a page of the largest objects that etcd takes.
const LARGEST_ANSWER: usize = 1 << 30;

/// Why a call to Kubernetes failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KubeError {
    /// The server said no.
    #[error("Kubernetes answered {} to {request}: {}", status.code, status.message)]
    Status {
        /// The method and the path.
        request: String,
        /// The server's reason.
        status: Box<Status>,
    },
    /// Nothing came back. A write may still have landed.
    #[error("the Kubernetes API did not answer {request}: {reason}")]
    NoAnswer {
        /// The method and the path.
        request: String,
        /// What went wrong.
        reason: String,
        /// The far end turned the connection down, which shows that the way to it is open.
        refused: bool,
    },
    /// The answer was read no further than the limit.
    #[error("the answer to {request} is more than {} MiB", limit >> 20)]
    TooLarge {
        /// The method and the path.
        request: String,
        /// In bytes.
        limit: usize,
    },
    /// Trying again cannot help.
    #[error("cannot {request}: {reason}")]
    Unusable {
        /// The method and the path.
        request: String,
        /// What went wrong.
        reason: String,
    },
    /// The write was not sent, since another run has the cluster's lock, or the lock cannot be read.
    #[error(transparent)]
    Lock(StepError),
}

impl KubeError {
    /// Whether the server answered with this HTTP status.
    pub fn is(&self, code: StatusCode) -> bool {
        matches!(self, Self::Status { status, .. } if status.code == code.as_u16())
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            // A server answers 500 to an applied object that does not fit its schema.
            Self::Status { status, .. } if status.message.contains(MISFIT) => false,
            Self::Status { status, .. } => matches!(status.code, 408 | 429 | 500 | 502..=504),
            Self::NoAnswer { .. } => true,
            Self::TooLarge { .. } | Self::Unusable { .. } => false,
            Self::Lock(error) => error.kind == ErrorKind::Transient,
        }
    }

    /// The field, such as `.spec.replica`, for which server-side apply refused an object.
    pub(crate) fn unknown_field(&self) -> Option<&str> {
        let Self::Status { status, .. } = self else { return None };
        let (before, _) = status.message.split_once(": field not declared in schema")?;
        before.split_whitespace().next_back()
    }

    /// Only a 404 that names an object counts. A proxy's page does not, nor does the answer for a path that is not served.
    fn is_absence(&self) -> bool {
        let Self::Status { status, .. } = self else { return false };
        status.code == 404 && status.details.as_ref().is_some_and(|it| !it.name.is_empty())
    }
}

impl From<KubeError> for StepError {
    fn from(error: KubeError) -> Self {
        let failure =
            if error.is_transient() { Self::transient } else { Self::failed }(error.to_string());
        match error {
            KubeError::Lock(error) => error,
            KubeError::Status { status, .. } if matches!(status.code, 401 | 403) => failure.help(
                "check that the kubeconfig, or the file that it is made from, has an administrator's credential for this cluster",
            ),
            KubeError::Status { .. } | KubeError::TooLarge { .. } => failure,
            _ => failure.help(
                "check the server and the certificates in the kubeconfig or the file that it is made from, and the network path to it",
            ),
        }
    }
}

/// What the body of a PATCH means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchType {
    /// A JSON merge patch.
    Merge,
    /// A strategic merge patch.
    Strategic,
    /// A list of operations.
    Json,
    /// The whole object, for server-side apply.
    Apply,
}

impl PatchType {
    fn media_type(self) -> &'static str {
        match self {
            Self::Merge => "application/merge-patch+json",
            Self::Strategic => "application/strategic-merge-patch+json",
            Self::Json => "application/json-patch+json",
            Self::Apply => "application/apply-patch+yaml",
        }
    }
}

/// A step's Kubernetes client. For a changing step, it writes only while no other run has the cluster's lock.
///
/// ```
/// use k8s_openapi::api::core::v1::Node;
/// use replank_engine::{Context, Effect, Registry, Step, StepError};
/// use replank_kubernetes::Kube;
///
/// struct CountNodes;
///
/// impl Step for CountNodes {
///     const NAME: &'static str = "acme/count-nodes";
///     const EFFECT: Effect = Effect::Reads;
///     type Inputs = ();
///     type Outputs = ();
///
///     async fn run(&self, context: &Context, (): ()) -> Result<(), StepError> {
///         let nodes = Kube::of(context).await?.list::<Node>(None, &[]).await?;
///         context.log(format!("there are {} nodes", nodes.len()));
///         Ok(())
///     }
/// }
///
/// let registry = replank_kubernetes::register(Registry::core()).with(CountNodes);
/// assert!(registry.declarations().any(|step| step.name == "acme/count-nodes"));
/// ```
#[derive(Clone)]
pub struct Kube {
    client: kube::Client,
    context: Context,
    contact: Arc<Contact>,
    checks_lock: bool,
    patience: Duration,
    patch_type: PatchType,
    largest_answer: usize,
}

impl Kube {
    /// How long an outage of the API is waited out.
    pub(crate) const PATIENCE: Duration = PATIENCE;

    pub(super) fn new(client: kube::Client, context: Context, contact: Arc<Contact>) -> Self {
        // A gate has to hear of a fault, or its `hold` would run on through an outage.
        let patience = if context.is_polling() { Duration::ZERO } else { PATIENCE };
        Self {
            client,
            patience,
            context,
            contact,
            checks_lock: true,
            patch_type: PatchType::Merge,
            largest_answer: LARGEST_ANSWER,
        }
    }

    /// The step that it serves.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// A client that tries each request once, for a caller that is itself polling.
    pub fn without_retries(&self) -> Self {
        self.retrying_for(Duration::ZERO)
    }

    /// A client that retries for no longer than `limit`.
    pub(crate) fn retrying_for(&self, limit: Duration) -> Self {
        Self { patience: self.patience.min(limit), ..self.clone() }
    }

    /// The client that renews the lock, which cannot wait for a look at the lock.
    pub(crate) fn for_the_lock(&self) -> Self {
        Self { checks_lock: false, ..self.clone() }
    }

    /// A client whose patches are of another type than merge patches.
    pub fn patching(&self, patch_type: PatchType) -> Self {
        Self { patch_type, ..self.clone() }
    }

    /// A client that refuses an answer as soon as it is longer than `bytes`.
    pub(crate) fn reading_at_most(&self, bytes: usize) -> Self {
        Self { largest_answer: bytes, ..self.clone() }
    }

    /// The object, or `None` if Kubernetes says that there is none. The namespace is `None` for a cluster-wide kind.
    pub async fn get<K>(&self, namespace: Option<&str>, name: &str) -> Result<Option<K>, KubeError>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        self.call_if_present(Method::GET, &Self::path::<K>(namespace, name), None).await
    }

    /// Every page of a list. `query` holds selectors, such as `("labelSelector", "app=web")`.
    pub async fn list<K>(
        &self,
        namespace: Option<&str>,
        query: &[(&str, &str)],
    ) -> Result<Vec<K>, KubeError>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Clone,
    {
        self.list_at(&K::url_path(&(), namespace), query).await
    }

    /// [`Kube::list`], of the collection at `path`.
    pub async fn list_at<K: DeserializeOwned + Clone>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<K>, KubeError> {
        Ok(self.list_versioned(path, query, |_| ()).await?.0)
    }

    /// [`Kube::list_at`], and the resource version from which a watch goes on.
    pub(super) async fn list_versioned<K: DeserializeOwned + Clone>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        trim: fn(&mut K),
    ) -> Result<(Vec<K>, String), KubeError> {
        let (mut items, mut token) = (Vec::new(), None::<String>);
        loop {
            let pairs = query
                .iter()
                .copied()
                .chain([("limit", PAGE_SIZE)])
                .chain(token.as_deref().map(|it| ("continue", it)));
            let query =
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            match self.call::<ObjectList<K>>(Method::GET, &format!("{path}?{query}"), None).await {
                Err(expired) if expired.is(StatusCode::GONE) && token.take().is_some() => {
                    items.clear()
                }
                Err(error) => return Err(error),
                Ok(mut page) => {
                    page.items.iter_mut().for_each(trim);
                    items.extend(page.items);
                    token = page.metadata.continue_.filter(|token| !token.is_empty());
                    if token.is_none() {
                        return Ok((items, page.metadata.resource_version.unwrap_or_default()));
                    }
                }
            }
        }
    }

    /// The version of whichever API server answers, if it can be read.
    pub(crate) async fn server_version(&self) -> Result<Option<Version>, KubeError> {
        let server: Value = self.call(Method::GET, "/version", None).await?;
        Ok(server["gitVersion"].as_str().and_then(release))
    }

    /// The path of one object. The name is escaped, so it cannot reach another.
    pub fn path<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", K::url_path(&(), namespace), Self::segment(name))
    }

    /// A name as one part of a path. One that would lead elsewhere becomes one that nothing has.
    pub fn segment(name: &str) -> String {
        match name {
            "" | "." | ".." => "%00".to_owned(),
            name => url::form_urlencoded::byte_serialize(name.as_bytes()).collect(),
        }
    }

    /// [`Kube::call`], with `None` if Kubernetes says that the object does not exist.
    pub async fn call_if_present<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<T>, KubeError> {
        match self.call(method, path, body).await {
            Err(error) if error.is_absence() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Sends a request and reads a 2xx answer. A PATCH is a merge patch.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, KubeError> {
        serde_json::from_slice(&self.send(method.clone(), path, body).await?).map_err(|error| {
            KubeError::Unusable {
                request: describe(&method, path),
                reason: format!("the answer is not what Kubernetes gives ({error})"),
            }
        })
    }

    /// [`Kube::call`], for an answer that is not JSON.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, KubeError> {
        crate::addon::before_request(&self.context, self, &method, path, body).await?;
        let clock = self.context.clock();
        let started = clock.deadline(PATIENCE);
        let mut pause = Duration::from_millis(250);
        loop {
            let (error, asked_to_wait) = match self.exchange(method.clone(), path, body).await {
                Ok(reply) if reply.status().is_success() => return Ok(reply.into_body()),
                Ok(reply) => (refusal(&method, path, &reply), retry_after(&reply)),
                Err(error) => (error, None),
            };
            let patience = if self.contact.is_known_address() { PATIENCE } else { FIRST_PATIENCE };
            if !error.is_transient() || started.elapsed() >= patience.min(self.patience) {
                return Err(error);
            }
            self.context.waiting(format!("the Kubernetes API ({error})"));
            clock.sleep(asked_to_wait.unwrap_or(pause).min(PATIENCE)).await;
            pause = (pause * 2).min(Duration::from_secs(10));
        }
    }

    /// Sends a GET once, and gives the body of a 2xx answer as it comes.
    pub(super) async fn open(&self, path: &str) -> Result<Body, KubeError> {
        let request = || describe(&Method::GET, path);
        let message = (http::Request::get(path).body(Body::empty())).map_err(|error| {
            KubeError::Unusable { request: request(), reason: error.to_string() }
        })?;
        let round_trip = async {
            let (head, body) = self.client.send(message).await?.into_parts();
            self.contact.note_answer(head.status);
            tracing::debug!(request = request(), status = head.status.as_u16(), "Kubernetes watch");
            if head.status.is_success() {
                return Ok(Ok(body));
            }
            let reply = http::Response::from_parts(head, body.collect_bytes().await?);
            Ok(Err(refusal(&Method::GET, path, &reply)))
        };
        match self.context.clock().timeout(REQUEST_LIMIT, round_trip).await {
            Ok(answer) => answer.map_err(|error| silence(request(), &error))?,
            Err(_) => Err(timed_out(request())),
        }
    }

    /// Sends a request once. Any answer is `Ok`, which the node proxy needs: there a 503 is information.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<http::Response<Bytes>, KubeError> {
        if self.checks_lock && method != Method::GET {
            check_lock_with(&self.without_retries()).await.map_err(KubeError::Lock)?;
        }
        let request = || describe(&method, path);
        let content_type =
            if method == Method::PATCH { self.patch_type.media_type() } else { "application/json" };
        let message = (http::Request::builder().method(&method).uri(path))
            .header(http::header::CONTENT_TYPE, content_type)
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes().into())
            .map_err(|error| KubeError::Unusable {
                request: request(),
                reason: error.to_string(),
            })?;
        let round_trip = async {
            let (head, mut body) = self.client.send(message).await?.into_parts();
            let mut bytes = Vec::new();
            while bytes.len() <= self.largest_answer
                && let Some(frame) = body.frame().await
            {
                bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
            }
            Ok(http::Response::from_parts(head, Bytes::from(bytes)))
        };
        match self.context.clock().timeout(REQUEST_LIMIT, round_trip).await {
            Ok(Ok(reply)) if reply.body().len() > self.largest_answer => {
                Err(KubeError::TooLarge { request: request(), limit: self.largest_answer })
            }
            Ok(Ok(reply)) => {
                self.contact.note_answer(reply.status());
                tracing::debug!(
                    request = request(),
                    status = reply.status().as_u16(),
                    "Kubernetes"
                );
                Ok(reply)
            }
            Ok(Err(error)) => Err(silence(request(), &error)),
            Err(_) => Err(timed_out(request())),
        }
    }
}

fn timed_out(request: String) -> KubeError {
    KubeError::NoAnswer { request, reason: "it timed out".to_owned(), refused: false }
}

fn describe(method: &Method, path: &str) -> String {
    format!("{method} {}", path.split('?').next().unwrap_or_default())
}

fn refusal(method: &Method, path: &str, reply: &http::Response<Bytes>) -> KubeError {
    let parsed =
        serde_json::from_slice::<Status>(reply.body()).ok().filter(|status| status.code != 0);
    let text =
        || String::from_utf8_lossy(reply.body()).trim().chars().take(200).collect::<String>();
    let status =
        parsed.unwrap_or_else(|| Status::failure(&text(), "")).with_code(reply.status().as_u16());
    KubeError::Status { request: describe(method, path), status: status.boxed() }
}

fn retry_after(reply: &http::Response<Bytes>) -> Option<Duration> {
    reply
        .headers()
        .get(http::header::RETRY_AFTER)?
        .to_str()
        .ok()?
        .parse()
        .ok()
        .map(|seconds: u64| Duration::from_secs(seconds.max(1)))
}

fn silence(request: String, error: &kube::Error) -> KubeError {
    let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
    let reason = causes().last().map_or_else(|| error.to_string(), ToString::to_string);
    let mut kinds = causes()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
        .map(std::io::Error::kind);
    let refused = kinds.any(|kind| kind == std::io::ErrorKind::ConnectionRefused);
    if matches!(error, kube::Error::Auth(_)) || reason.contains("certificate") {
        return KubeError::Unusable { request, reason };
    }
    KubeError::NoAnswer { request, reason, refused }
}
