//! Storage accounts, and the blobs in them that are unmanaged disks.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::cloud_key;
use crate::azure::Azure;
use crate::azure::error::CloudError;

pub(crate) const STORAGE_ACCOUNT: &str = "Microsoft.Storage/storageAccounts";

/// A blob is the same over HTTP and HTTPS.
pub(super) fn blob_key(url: &str) -> String {
    cloud_key(url.split_once("://").map_or(url, |(_, rest)| rest))
}

/// The key that signs requests to the account, in base64.
pub(crate) fn account_key(account: &str) -> String {
    BASE64_STANDARD.encode(format!("fake-key-of-{account}-do-not-log"))
}

impl Azure<'_> {
    pub fn has_storage_account(&self, name: &str) -> bool {
        self.cloud.shared.contains(&cloud_key(&self.description.resource_id(STORAGE_ACCOUNT, name)))
    }

    /// Whether a new disk may be made at `url`.
    pub(super) fn check_blob_is_free(&self, url: &str) -> Result<(), CloudError> {
        let key = blob_key(url);
        let account = key.split('.').next().unwrap_or_default();
        if !self.has_storage_account(account) {
            let message = format!("Storage account '{account}' not found.");
            return Err(CloudError::new(400, "StorageAccountNotFound", message));
        }
        if self.cloud.disks.contains_key(&key) {
            let message =
                format!("Blob {url} already exists. Please provide a different blob URI.");
            return Err(CloudError::new(409, "TargetDiskBlobAlreadyExists", message));
        }
        Ok(())
    }

    pub fn delete_blob(&mut self, url: &str) -> Result<(), CloudError> {
        let key = blob_key(url);
        match self.cloud.disks.get(&key) {
            None => Err(CloudError::new(404, "BlobNotFound", "The specified blob does not exist.")),
            Some(disk) if disk.vm.is_some() => {
                let message =
                    "There is currently a lease on the blob and no lease ID was specified.";
                Err(CloudError::new(412, "LeaseIdMissing", message))
            }
            Some(_) => {
                self.delete_disk(&key)?;
                self.cloud.disks.remove(&key);
                Ok(())
            }
        }
    }
}
