//! The object behind the lock: a Lease, or a ConfigMap on servers older than 1.14.

use http::StatusCode;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject, PostParams};
use serde_json::json;

use crate::client::if_present;
use crate::{Kube, KubeError, SYSTEM};

pub(crate) const DURATION_SECONDS: u64 = 60;
const NAME: &str = "replank-lock";
/// It stays when the lock is released, so that a resumed run can tell whether another came in between.
const LAST_HOLDER: &str = "replank/last-holder";
const RECORD: &str = "replank/run";
const REQUESTS: &str = "replank/requests";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Lease,
    ConfigMap,
}

/// The lock as it was read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    pub holder: Option<String>,
    pub last_holder: Option<String>,
    /// The UID and the resource version, unless there is no object yet.
    pub revision: Option<(String, String)>,
    /// By the holder's clock.
    pub renewed: Option<Timestamp>,
    pub annotations: Annotations,
}

/// See [`crate::steering`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Annotations {
    pub record: Option<String>,
    pub requests: Option<String>,
}

impl Reading {
    /// Whether its holder has written it since `earlier`. An operator's request is no sign of life.
    pub fn is_renewal_of(&self, earlier: &Self) -> bool {
        let is_request = self.annotations.requests != earlier.annotations.requests
            && (&self.holder, self.renewed) == (&earlier.holder, earlier.renewed);
        self != earlier && !is_request
    }
}

impl Kind {
    /// A cluster that has once used the ConfigMap keeps it, or an upgrade to 1.14 would change locks midway.
    pub async fn in_use(kube: &Kube) -> Result<Self, KubeError> {
        if Self::ConfigMap.read(kube).await?.revision.is_some() {
            return Ok(Self::ConfigMap);
        }
        let version = kube.server_version().await?;
        Ok(if version.is_some_and(|it| (it.major(), it.minor()) < (1, 14)) {
            Self::ConfigMap
        } else {
            Self::Lease
        })
    }

    fn resource(self) -> ApiResource {
        match self {
            Self::Lease => ApiResource::erase::<Lease>(&()),
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
        }
    }

    pub async fn read(self, kube: &Kube) -> Result<Reading, KubeError> {
        let Some(object) = if_present(kube.dynamic_api(&self.resource(), SYSTEM).get(NAME).await)?
        else {
            return Ok(Reading::default());
        };
        let filled = |text: Option<&str>| text.filter(|it| !it.is_empty()).map(str::to_owned);
        let field = |key: &str| {
            filled(object.data["spec"][key].as_str().or(object.data["data"][key].as_str()))
        };
        let annotation = |key: &str| filled(object.annotations().get(key).map(String::as_str));
        Ok(Reading {
            holder: field("holderIdentity"),
            last_holder: annotation(LAST_HOLDER),
            revision: object.uid().zip(object.resource_version()),
            renewed: field("renewTime").and_then(|it| it.parse().ok()),
            annotations: Annotations { record: annotation(RECORD), requests: annotation(REQUESTS) },
        })
    }

    /// Takes or renews the lock for `run`, or releases it. `false` means that it has changed since `over` was read.
    pub async fn write(
        self,
        kube: &Kube,
        over: &Reading,
        run: &str,
        holds: bool,
        annotations: &Annotations,
    ) -> Result<bool, KubeError> {
        let new = Reading {
            holder: holds.then(|| run.to_owned()),
            last_holder: Some(run.to_owned()),
            renewed: Some(kube.context().clock().now()),
            ..over.clone()
        };
        self.annotate(kube, &new, annotations).await
    }

    /// Writes the lock as it is in `over`, with other annotations. `false` means that it has changed since that was read.
    pub async fn annotate(
        self,
        kube: &Kube,
        over: &Reading,
        Annotations { record, requests }: &Annotations,
    ) -> Result<bool, KubeError> {
        let holder = over.holder.as_deref().unwrap_or_default();
        let now = over.renewed.unwrap_or_default().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string();
        let mut object = DynamicObject::new(NAME, &self.resource()).data(match self {
            Self::Lease => json!({"spec": {"holderIdentity": holder, "renewTime": now, "leaseDurationSeconds": DURATION_SECONDS}}),
            Self::ConfigMap => json!({"data": {"holderIdentity": holder, "renewTime": now}}),
        });
        for (key, text) in
            [(LAST_HOLDER, &over.last_holder), (RECORD, record), (REQUESTS, requests)]
        {
            object.annotations_mut().extend(text.clone().map(|text| (key.to_owned(), text)));
        }
        (object.metadata.uid, object.metadata.resource_version) = over.revision.clone().unzip();
        let (api, params) = (kube.dynamic_api(&self.resource(), SYSTEM), PostParams::default());
        let result = match over.revision {
            None => api.create(&params, &object).await,
            Some(_) => api.replace(NAME, &params, &object).await,
        };
        match result.map_err(KubeError::from) {
            Err(error)
                if error.is(StatusCode::CONFLICT)
                    || error.is(StatusCode::NOT_FOUND) && over.revision.is_some() =>
            {
                Ok(false)
            }
            result => result.map(|_| true),
        }
    }
}
