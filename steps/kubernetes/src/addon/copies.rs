//! Each object as it was before a hop first wrote it. The copies are Secrets in `kube-system`, so
//! that they outlive the journal, and so that a Secret's copy is one too.

use std::collections::BTreeMap;

use http::StatusCode;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ObjectMeta, PostParams};
use replank_engine::{StepError, Version};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::client::if_present;
use crate::{Kube, KubeError};

/// How each one's name starts.
pub(crate) const PREFIX: &str = "replank-saved-";
const SYSTEM: Option<&str> = Some("kube-system");
const ADDON: &str = "replank/addon";
const FROM: &str = "replank/from";
const PLACE: &str = "place";
const OBJECT: &str = "object";

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Copy {
    pub identity: String,
    pub path: String,
    /// How many were saved before it.
    pub order: usize,
    /// `None` if there was no such object.
    #[serde(skip)]
    pub object: Option<Value>,
}

/// The copies of the hop that takes an addon away from one version.
#[derive(Debug, Clone)]
pub(crate) struct Copies {
    addon: String,
    from: String,
}

impl Copies {
    pub fn of(addon: &str, from: &Version) -> Self {
        Self { addon: addon.to_owned(), from: from.to_string().replace('+', "_") }
    }

    fn selector(&self) -> String {
        format!("{ADDON}={},{FROM}={}", self.addon, self.from)
    }

    /// How an operator finds them.
    pub fn command(&self) -> String {
        format!("kubectl -n kube-system get secrets -l {}", self.selector())
    }

    /// The first copy of an object stands.
    pub async fn add(&self, kube: &Kube, copy: &Copy) -> Result<(), KubeError> {
        let hash = Sha256::digest(format!("{} {}", self.from, copy.identity));
        let parts = [(PLACE, Some(json!(copy))), (OBJECT, copy.object.clone())];
        let data = BTreeMap::from_iter(parts.into_iter().filter_map(|(key, json)| {
            Some((key.into(), ByteString(json?.to_string().into_bytes())))
        }));
        let metadata = ObjectMeta {
            name: Some(format!("{PREFIX}{}-{hash:.12x}", self.addon)),
            labels: Some(
                [(ADDON.into(), self.addon.clone()), (FROM.into(), self.from.clone())].into(),
            ),
            annotations: Some([("replank/copy-of".into(), copy.path.clone())].into()),
            ..ObjectMeta::default()
        };
        let secret = Secret { metadata, data: Some(data), ..Secret::default() };
        match kube
            .api(SYSTEM)
            .create(&PostParams::default(), &secret)
            .await
            .map_err(KubeError::from)
        {
            Err(exists) if exists.is(StatusCode::CONFLICT) => Ok(()),
            result => result.map(drop),
        }
    }

    async fn secrets(&self, kube: &Kube) -> Result<Vec<Secret>, KubeError> {
        kube.list(SYSTEM, &[("labelSelector", &self.selector())]).await
    }

    /// In the order in which they were saved.
    pub async fn read(&self, kube: &Kube) -> Result<Vec<Copy>, StepError> {
        let read = |secret: &Secret| {
            let data = secret.data.as_ref()?;
            let object =
                data.get(OBJECT).map(|it| serde_json::from_slice(&it.0)).transpose().ok()?;
            Some(Copy { object, ..serde_json::from_slice(&data.get(PLACE)?.0).ok()? })
        };
        let mut copies = Vec::new();
        for secret in self.secrets(kube).await? {
            copies.push(read(&secret).ok_or_else(|| {
                let name = secret.metadata.name.unwrap_or_default();
                StepError::failed(format!("the Secret kube-system/{name} is not a saved object"))
                    .help("delete it; that object is then not restored")
            })?);
        }
        copies.sort_by_key(|copy| copy.order);
        Ok(copies)
    }

    pub async fn discard(&self, kube: &Kube) -> Result<(), KubeError> {
        for name in self.secrets(kube).await?.into_iter().filter_map(|it| it.metadata.name) {
            if_present(kube.api::<Secret>(SYSTEM).delete(&name, &DeleteParams::default()).await)?;
        }
        Ok(())
    }
}
