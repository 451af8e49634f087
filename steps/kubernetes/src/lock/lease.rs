//! The object behind the lock: a Lease, or a ConfigMap on servers older than 1.14.

use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Kube, KubeError};

pub(crate) const DURATION_SECONDS: u64 = 60;
const NAME: &str = "replank-lock";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
/// It stays when the lock is released, so that a resumed run can tell whether another came in between.
const LAST_HOLDER: &str = "replank/last-holder";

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

    fn collection(self) -> &'static str {
        match self {
            Self::Lease => LEASES,
            Self::ConfigMap => CONFIG_MAPS,
        }
    }

    pub async fn read(self, kube: &Kube) -> Result<Reading, KubeError> {
        let path = format!("{}/{NAME}", self.collection());
        let object: Value =
            kube.call_if_present(Method::GET, &path, None).await?.unwrap_or_default();
        let text =
            |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let metadata = &object["metadata"];
        Ok(Reading {
            holder: text(&object["spec"]["holderIdentity"])
                .or(text(&object["data"]["holderIdentity"])),
            last_holder: text(&metadata["annotations"][LAST_HOLDER]),
            revision: text(&metadata["uid"]).zip(text(&metadata["resourceVersion"])),
        })
    }

    /// Takes or renews the lock for `run`, or releases it. `false` means that it has changed since `over` was read.
    pub async fn write(
        self,
        kube: &Kube,
        over: &Reading,
        run: &str,
        holds: bool,
        now: Timestamp,
    ) -> Result<bool, KubeError> {
        let (holder, now) =
            (if holds { run } else { "" }, now.strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string());
        let mut object = match self {
            Self::Lease => json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                "spec": {"holderIdentity": holder, "renewTime": now, "leaseDurationSeconds": DURATION_SECONDS}}),
            Self::ConfigMap => {
                json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"holderIdentity": holder, "renewTime": now}})
            }
        };
        object["metadata"] = json!({"name": NAME, "annotations": {LAST_HOLDER: run}});
        let result = match &over.revision {
            None => kube.call::<Value>(Method::POST, self.collection(), Some(&object)).await,
            Some((uid, version)) => {
                object["metadata"]["uid"] = json!(uid);
                object["metadata"]["resourceVersion"] = json!(version);
                kube.call(Method::PUT, &format!("{}/{NAME}", self.collection()), Some(&object))
                    .await
            }
        };
        match result {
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
