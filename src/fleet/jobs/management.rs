//! The Jobs' namespace in the management cluster, through an API that may be away for a while.

use std::fmt::Debug;
use std::time::Duration;

use http::StatusCode;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Event, Namespace, Pod};
use kube::api::{
    DeleteParams, ListParams, LogParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::{Api, Resource, ResourceExt};
use replank_engine::host::Clock;
use replank_engine::{ErrorKind, StepError};
use replank_kubernetes::KubeError;
use replank_kubernetes::client::if_present;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::objects::CONTAINER;

const REQUEST_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// A kind of object that is in a namespace.
pub(super) trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
{
}

impl<K> Kind for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
{
}

pub(super) struct Management<'a> {
    pub client: kube::Client,
    pub namespace: String,
    /// How long an API that does not answer is waited for.
    pub patience: Duration,
    /// Is told what is waited for meanwhile.
    pub waiting: &'a (dyn Fn(&str) + Sync),
}

impl Management<'_> {
    fn api<K: Kind>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Result<Option<K>, StepError> {
        let api = self.api::<K>();
        if_present(self.ask(|| api.get(name)).await).map_err(cannot::<K>("read", name))
    }

    pub async fn labelled<K: Kind>(&self, key: &str, value: &str) -> Result<Vec<K>, StepError> {
        let (api, params) =
            (self.api::<K>(), ListParams::default().labels(&format!("{key}={value}")));
        Ok(self.ask(|| api.list(&params)).await.map_err(cannot::<K>("look for", value))?.items)
    }

    /// `None` if the name is taken, which may be by this very request, if its first answer was lost.
    pub async fn create<K: Kind>(&self, object: &K) -> Result<Option<K>, StepError> {
        self.post(object, false).await
    }

    /// Fails if [`Management::create`] would, and changes nothing.
    pub async fn try_out<K: Kind>(&self, object: &K) -> Result<(), StepError> {
        self.post(object, true).await.map(drop)
    }

    async fn post<K: Kind>(&self, object: &K, dry_run: bool) -> Result<Option<K>, StepError> {
        let (api, params) = (self.api::<K>(), PostParams { dry_run, ..PostParams::default() });
        match self.ask(|| api.create(&params, object)).await {
            Err(KubeError::Status { status, .. }) if status.is_already_exists() => Ok(None),
            answer => answer.map(Some).map_err(cannot::<K>("create", &object.name_any())),
        }
    }

    /// A merge patch. `false` if the object is gone, or if the patch has a UID and the object another.
    pub async fn patch<K: Kind>(&self, name: &str, patch: &Value) -> Result<bool, StepError> {
        let (api, params, patch) = (self.api::<K>(), PatchParams::default(), Patch::Merge(patch));
        match if_present(self.ask(|| api.patch(name, &params, &patch)).await) {
            Err(error) if is_of_another_uid(&error) => Ok(false),
            answer => Ok(answer.map_err(cannot::<K>("change", name))?.is_some()),
        }
    }

    /// With all that it owns. A later object of the same name stays.
    pub async fn delete<K: Kind>(&self, object: &K) -> Result<(), StepError> {
        let same = Preconditions { uid: object.uid(), resource_version: None };
        let params = DeleteParams::background().preconditions(same);
        let (api, name) = (self.api::<K>(), object.name_any());
        match if_present(self.ask(|| api.delete(&name, &params)).await) {
            Err(error) if is_of_another_uid(&error) => Ok(()),
            answer => answer.map(drop).map_err(cannot::<K>("delete", &name)),
        }
    }

    /// The UID of the namespace.
    pub async fn uid(&self) -> Result<Option<String>, StepError> {
        let api = Api::<Namespace>::all(self.client.clone());
        let namespace = self.ask(|| api.get(&self.namespace)).await;
        Ok(namespace.map_err(cannot::<Namespace>("read", &self.namespace))?.uid())
    }

    /// Only for show, so a kubelet that the API server cannot reach holds nothing up.
    pub async fn last_line(&self, pod: &str) -> Option<String> {
        let params = LogParams {
            container: Some(CONTAINER.to_owned()),
            tail_lines: Some(1),
            limit_bytes: Some(400),
            ..LogParams::default()
        };
        let log = once(self.api::<Pod>().logs(pod, &params)).await.ok()?;
        Some(log.trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// The latest warning about the object of this UID, which is where Kubernetes says why a pod does not start.
    pub async fn warning(&self, uid: &str) -> Option<String> {
        let params =
            ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning"));
        let events = once(self.api::<Event>().list(&params)).await.ok()?.items;
        let time = |it: &Event| it.last_timestamp.clone().or_else(|| it.creation_timestamp());
        events.into_iter().max_by_key(time)?.message
    }

    async fn ask<T, F>(&self, request: impl Fn() -> F) -> Result<T, KubeError>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let deadline = Clock::system().deadline(self.patience);
        loop {
            match once(request()).await {
                Err(error) if error.is_transient() && !deadline.has_passed() => {
                    (self.waiting)(&format!("the management cluster ({error})"));
                }
                answer => return answer,
            }
            let pause = (deadline.elapsed() / 2).clamp(Duration::from_millis(250), LONGEST_PAUSE);
            Clock::system().sleep(pause).await;
        }
    }
}

pub(super) async fn once<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, KubeError> {
    let answer = Clock::system().timeout(REQUEST_LIMIT, request).await;
    Ok(answer.map_err(|_| KubeError::no_answer("a request", "it timed out"))??)
}

/// A failed precondition is a conflict, and a patch of the UID is an invalid change to it.
fn is_of_another_uid(error: &KubeError) -> bool {
    let KubeError::Status { status, .. } = error else { return false };
    (error.is(StatusCode::CONFLICT) && status.message.contains("UID"))
        || (error.is(StatusCode::UNPROCESSABLE_ENTITY) && status.message.contains("metadata.uid"))
}

fn cannot<K: Resource<DynamicType = ()>>(
    verb: &str,
    name: &str,
) -> impl Fn(KubeError) -> StepError {
    let doing = format!("cannot {verb} the {} {name} in the management cluster", K::kind(&()));
    move |error| {
        let (reason, help) = match &error {
            KubeError::Status { status, .. } if matches!(status.code, 403 | 404) => (
                status.message.clone(),
                "apply examples/fleet/rbac.yaml there, with your own user or group in its RoleBinding",
            ),
            KubeError::Status { status, .. } if matches!(status.code, 400 | 422) => {
                (status.message.clone(), "check `jobs` in the fleet file")
            }
            other => (other.to_string(), "check that kubectl works with the context of `jobs`"),
        };
        // An expired login says as little of the Job as a lost connection does.
        let is_unheard = error.is_transient()
            || error.is(StatusCode::UNAUTHORIZED)
            || matches!(error, KubeError::Unusable { .. });
        let kind = if is_unheard { ErrorKind::Transient } else { ErrorKind::Final };
        StepError::new(kind, format!("{doing}: {reason}")).help(help)
    }
}
