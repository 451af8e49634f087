//! Resource locks, which bind every role.

use http::Method;
use serde_json::Value;

use super::api_version::LOCKS;
use super::message::{Request, text};
use super::{Arm, ArmError, ResourceId};

const PROVIDER: &str = "/providers/Microsoft.Authorization/locks";

/// A lock against deleting, or against any change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lock {
    /// Its name.
    pub name: String,
    /// The subscription, group or resource that it is on.
    pub scope: ResourceId,
    /// `CanNotDelete` or `ReadOnly`.
    pub level: String,
}

impl Lock {
    fn read(document: &Value) -> Option<Self> {
        let id = text(document, "/id")?;
        let end = id.to_ascii_lowercase().rfind(&PROVIDER.to_ascii_lowercase())?;
        Some(Self {
            name: ResourceId::from(id).name().to_owned(),
            scope: id[..end].into(),
            level: text(document, "/properties/level").unwrap_or("a lock").to_owned(),
        })
    }
}

impl Arm {
    /// The locks on `scope` and below it.
    pub async fn locks(&self, scope: &ResourceId) -> Result<Vec<Lock>, ArmError> {
        let mut url = self.shared.endpoint.clone();
        url.set_path(&format!("{scope}{PROVIDER}"));
        let request = Request::new(Method::GET, url).version(LOCKS);
        self.doing(&format!("list the locks of {}", scope.name()), self.list(request, Lock::read))
            .await
    }
}
