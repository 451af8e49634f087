//! Key vaults, for whom their access policies name.

use http::Method;
use serde_json::Value;

use super::api_version::KEY_VAULTS;
use super::message::{Request, items, text};
use super::{Arm, ArmError, Resource, ResourceId};

/// A key vault.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyVault {
    /// Its name.
    pub name: String,
    /// The principals of its access policies. There are none where it goes by roles, and so ignores them.
    pub principals: Vec<String>,
}

impl KeyVault {
    fn read(document: &Value) -> Option<Self> {
        let uses_policies = document["properties"]["enableRbacAuthorization"] != true;
        let policies = items(document, "/properties/accessPolicies").iter();
        let principals = policies.filter(|_| uses_policies).filter_map(|it| text(it, "/objectId"));
        Some(Self {
            name: Resource::read(document)?.name,
            principals: principals.map(str::to_owned).collect(),
        })
    }
}

impl Arm {
    /// The key vaults of a subscription or a resource group that the caller may read.
    pub async fn key_vaults(&self, scope: &ResourceId) -> Result<Vec<KeyVault>, ArmError> {
        let mut url = self.shared.endpoint.clone();
        url.set_path(&format!("{scope}/providers/Microsoft.KeyVault/vaults"));
        let request = Request::new(Method::GET, url).version(KEY_VAULTS);
        let doing = format!("list the key vaults of {}", scope.name());
        self.doing(&doing, self.list(request, KeyVault::read)).await
    }
}
