//! Snapshots of disks. `azure_mgmt_compute` is not used: its model would send the read-only `timeCreated`, as null.

use std::time::Duration;

use http::Method;
use serde_json::json;

use super::api_version::DISKS;
use super::id::escape;
use super::message::{JSON, Request};
use super::operation::{BRIEF_OPERATION_LIMIT, Operation};
use super::{Arm, ArmError, Disk, Resource, Tags};

const SNAPSHOTS: &str = "providers/Microsoft.Compute/snapshots";

impl Arm {
    /// The group's snapshots.
    pub async fn list_snapshots(&self) -> Result<Vec<Resource>, ArmError> {
        let doing = format!("list the snapshots of resource group {}", self.resource_group());
        self.doing(&doing, self.list_compute("snapshots", DISKS, Resource::read)).await
    }

    /// Copies `disk`, to the end. A snapshot of this name and disk that exists already is left as it is.
    pub async fn create_snapshot(
        &self,
        name: &str,
        disk: &Disk,
        tags: &Tags,
        limit: Duration,
    ) -> Result<(), ArmError> {
        Operation::new(self, format!("take snapshot {name}"))
            .within(limit, async |operation| {
                let source = match disk.id.is_blob() {
                    true => json!({"createOption": "Import", "sourceUri": disk.id, "storageAccountId": self.account_of(&disk.id)?}),
                    false => json!({"createOption": "Copy", "sourceResourceId": disk.id}),
                };
                let body = json!({"location": disk.location, "tags": tags, "properties": {"creationData": source}});
                let request = self.snapshot_request(Method::PUT, name)?.body(JSON, body.to_string());
                let first = operation.start(&request).await?;
                operation.finish(&request, first).await.map(drop)
            })
            .await
    }

    /// Deletes a snapshot, if it exists.
    pub async fn delete_snapshot(&self, name: &str, limit: Duration) -> Result<(), ArmError> {
        let operation = Operation::new(self, format!("delete snapshot {name}"));
        operation.run(limit, self.snapshot_request(Method::DELETE, name)).await.map(drop)
    }

    /// The same, without waiting for it to be gone.
    pub async fn begin_deleting_snapshot(&self, name: &str) -> Result<(), ArmError> {
        Operation::new(self, format!("delete snapshot {name}"))
            .within(BRIEF_OPERATION_LIMIT, async |operation| {
                operation.begin_deleting(&self.snapshot_request(Method::DELETE, name)?).await
            })
            .await
    }

    fn snapshot_request(&self, method: Method, name: &str) -> Result<Request, ArmError> {
        let url = self
            .url(&self.shared.group, &format!("{SNAPSHOTS}/{}", escape("snapshot name", name)?));
        Ok(Request::new(method, url).version(DISKS))
    }
}
