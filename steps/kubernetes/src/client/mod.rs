//! The Kubernetes API: `kube::Api`, over layers that add deadlines, retries and the checks before a write.

mod access;
pub mod certificate;
pub(crate) mod contact;
mod error;
mod layers;
pub(crate) mod list;
mod raw;
mod scope;
pub(crate) mod watch;
mod write_watchers;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::Method;
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use replank_engine::{Context, StepError, Version};

pub use self::access::ApiAccess;
pub(crate) use self::access::Credential;
use self::contact::Contact;
pub use self::error::{KubeError, if_present};
pub use self::scope::{ApiScope, TypedObject};
pub(crate) use self::write_watchers::{WriteWatcher, WriteWatchers};
use crate::versions::release;

/// More than a page of the largest objects that etcd takes.
const LARGEST_ANSWER: usize = 1 << 30;

/// Fails unless the client's step may change the cluster now.
pub(crate) type LockCheck = fn(&Kube) -> BoxFuture<'_, Result<(), StepError>>;

/// A step's Kubernetes client.
///
/// Each request has a deadline, and is tried again through an outage, on the run's clock. For a changing step, a write
/// is sent only while no other run has the cluster's lock. That holds for [`Kube::api`] and [`Kube::client`] too.
///
/// ```
/// use k8s_openapi::api::core::v1::Node;
/// use replank_engine::{Context, Effect, Registry, Step, StepError};
/// use replank_kubernetes::{Kube, KubeError};
///
/// struct CordonAll;
///
/// impl Step for CordonAll {
///     const NAME: &'static str = "acme/cordon-all";
///     const EFFECT: Effect = Effect::Changes;
///     type Inputs = ();
///     type Outputs = ();
///
///     async fn run(&self, context: &Context, (): ()) -> Result<(), StepError> {
///         let kube = Kube::of(context).await?;
///         for name in kube.list::<Node>(None, &[]).await?.into_iter().filter_map(|it| it.metadata.name) {
///             kube.api::<Node>(None).cordon(&name).await.map_err(KubeError::from)?;
///         }
///         Ok(())
///     }
/// }
///
/// let registry = replank_kubernetes::register(Registry::core()).with(CordonAll);
/// assert!(registry.declarations().any(|step| step.name == "acme/cordon-all"));
/// ```
#[derive(Clone)]
pub struct Kube {
    /// The client below the layers, which sends each request once.
    server: kube::Client,
    credential: Arc<Credential>,
    context: Context,
    contact: Arc<Contact>,
    watchers: Arc<WriteWatchers>,
    lock_check: Option<LockCheck>,
    patience: Duration,
    largest_answer: usize,
}

impl Kube {
    /// How long an outage of the API is waited out: longer than a load balancer takes to notice a dead server.
    pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

    pub(crate) fn new(
        server: kube::Client,
        credential: Arc<Credential>,
        context: Context,
        contact: Arc<Contact>,
        watchers: Arc<WriteWatchers>,
        lock_check: LockCheck,
    ) -> Self {
        // A gate has to hear of a fault, or its `hold` would run on through an outage.
        let patience = if context.is_polling() { Duration::ZERO } else { Self::PATIENCE };
        Self {
            server,
            credential,
            context,
            contact,
            watchers,
            lock_check: Some(lock_check),
            patience,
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
    pub fn retrying_for(&self, limit: Duration) -> Self {
        Self { patience: self.patience.min(limit), ..self.clone() }
    }

    /// The client that renews the lock, which cannot wait for a look at the lock.
    pub(crate) fn for_the_lock(&self) -> Self {
        Self { lock_check: None, ..self.clone() }
    }

    /// A client for writes that must stay, whatever becomes of the hop that makes them.
    pub(crate) fn unwatched(&self) -> Self {
        Self { watchers: Arc::default(), ..self.clone() }
    }

    /// A client that refuses an answer as soon as it is longer than `bytes`.
    pub(crate) fn reading_at_most(&self, bytes: usize) -> Self {
        Self { largest_answer: bytes, ..self.clone() }
    }

    /// kube's own client, with this one's layers. [`KubeError::from`] makes its errors fit for a step.
    pub fn client(&self) -> kube::Client {
        kube::Client::new(layers::for_kube(self), self.server.default_namespace())
    }

    /// The API of a kind. The namespace is `None` for a cluster-wide kind, and for all namespaces.
    pub fn api<K: TypedObject>(&self, namespace: Option<&str>) -> Api<K> {
        K::Scope::api(self.client(), namespace.map(scope::within_path))
    }

    /// [`Kube::api`], for a kind or a version that has no Rust type.
    pub fn dynamic_api(&self, kind: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace.map(scope::within_path) {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, kind),
            None => Api::all_with(self.client(), kind),
        }
    }

    /// The object, or `None` if Kubernetes says that there is none.
    pub async fn get<K: TypedObject>(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<K>, KubeError> {
        if_present(self.api(namespace).get(name).await)
            .map_err(|error| error.of_request(&Method::GET, &Self::path::<K>(namespace, name)))
    }

    /// The version of whichever API server answers, if it can be read.
    pub async fn server_version(&self) -> Result<Option<Version>, KubeError> {
        Ok(release(&self.client().apiserver_version().await?.git_version))
    }
}

/// The kind `kind` at a version such as `v1` or `apps/v1`.
pub(crate) fn api_resource(api_version: &str, kind: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk_with_plural(
        &kube::api::GroupVersionKind::gvk(group, version, kind),
        plural,
    )
}
