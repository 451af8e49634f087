//! Network interfaces.

use std::time::Duration;

use http::Method;
use serde_json::json;

use super::message::{JSON, Request};
use super::operation::{BRIEF_OPERATION_LIMIT, Operation};
use super::{Arm, ArmError, Nic, ResourceId, Tags, api_version};

const NICS: &str = "providers/Microsoft.Network/networkInterfaces";

impl Arm {
    /// The group's NICs.
    pub async fn list_nics(&self) -> Result<Vec<Nic>, ArmError> {
        let url = self.url(&self.shared.group, NICS);
        let request = Request::new(Method::GET, url).version(api_version::NETWORK);
        let doing = format!("list the NICs of resource group {}", self.resource_group());
        self.doing(&doing, self.list(request, Nic::read)).await
    }

    /// A NIC, or `None` if Azure says that it does not exist.
    pub async fn get_nic(&self, id: &ResourceId) -> Result<Option<Nic>, ArmError> {
        self.doing(&format!("read NIC {}", id.name()), async {
            self.get(self.nic_request(Method::GET, id)?, Nic::read).await
        })
        .await
    }

    /// Replaces all of a NIC's tags with `tags`.
    pub async fn tag_nic(&self, id: &ResourceId, tags: &Tags) -> Result<(), ArmError> {
        Operation::new(self, format!("tag NIC {}", id.name()))
            .within(BRIEF_OPERATION_LIMIT, async |operation| {
                let request = self
                    .nic_request(Method::PATCH, id)?
                    .body(JSON, json!({ "tags": tags }).to_string());
                let first = operation.start(&request).await?;
                operation.finish(&request, first).await.map(drop)
            })
            .await
    }

    /// Deletes a NIC, if it exists. While a VM holds it, or for 3 minutes after, this waits.
    pub async fn delete_nic(&self, id: &ResourceId, limit: Duration) -> Result<(), ArmError> {
        Operation::new(self, format!("delete NIC {}", id.name()))
            .within(limit, async |operation| {
                operation.delete(&self.nic_request(Method::DELETE, id)?, &[]).await
            })
            .await
    }

    fn nic_request(&self, method: Method, id: &ResourceId) -> Result<Request, ArmError> {
        let (group, name) = id.locate("Microsoft.Network", "networkInterfaces")?;
        let url = self.url(&group, &format!("{NICS}/{name}"));
        Ok(Request::new(method, url).version(api_version::NETWORK))
    }
}
