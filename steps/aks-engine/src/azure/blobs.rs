//! Unmanaged disks. Hub's blob service takes no token, so a request is signed with the account's key.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{Method, StatusCode};
use ring::hmac;
use url::Url;

use super::api_version::{BLOBS, STORAGE};
use super::message::{JSON, Request, text};
use super::operation::Operation;
use super::{Arm, ArmError, ResourceId};

impl Arm {
    /// Fails unless the key of the blob's account can be read, without which the blob cannot be deleted.
    pub async fn check_blob_access(&self, blob: &ResourceId) -> Result<(), ArmError> {
        self.doing(&format!("read the key for blob {}", blob.name()), async {
            self.account_key(&locate_blob(blob)?.1).await.map(drop)
        })
        .await
    }

    /// Deletes a blob, if it exists. While a VM still holds it, this waits.
    pub async fn delete_blob(&self, blob: &ResourceId, limit: Duration) -> Result<(), ArmError> {
        Operation::new(self, format!("delete blob {}", blob.name()))
            .within(limit, async |operation| {
                let (url, account) = locate_blob(blob)?;
                let key = self.account_key(&account).await?;
                loop {
                    let reply = self
                        .transport
                        .send(&self.signed_deletion(&url, &account, &key), None)
                        .await?;
                    match (reply.status, reply.header("x-ms-error-code")) {
                        (StatusCode::NOT_FOUND, Some("BlobNotFound" | "ContainerNotFound")) => {
                            return Ok(());
                        }
                        (StatusCode::PRECONDITION_FAILED, _) => operation.pause(None).await,
                        _ => return reply.success().map(drop),
                    }
                }
            })
            .await
    }

    /// The id of the blob's account, which aks-engine makes in the cluster's group.
    pub(super) fn account_of(&self, blob: &ResourceId) -> Result<String, ArmError> {
        Ok(format!("{}/{}", self.group_scope(), account_path(&locate_blob(blob)?.1)))
    }

    async fn account_key(&self, account: &str) -> Result<hmac::Key, ArmError> {
        let url = self.url(&self.shared.group, &format!("{}/listKeys", account_path(account)));
        let reply =
            self.call(&Request::new(Method::POST, url).version(STORAGE).body(JSON, "{}")).await?;
        let keys = reply.json()?;
        let key = text(&keys, "/keys/0/value").inspect(|key| self.transport.redactor.add(key));
        let key = key.and_then(|key| BASE64_STANDARD.decode(key).ok());
        Ok(hmac::Key::new(hmac::HMAC_SHA256, &key.ok_or_else(|| reply.unexpected("has no key"))?))
    }

    fn signed_deletion(&self, url: &Url, account: &str, key: &hmac::Key) -> Request {
        let date = self.transport.clock.now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let mut request = Request::new(Method::DELETE, url.clone());
        request.headers = vec![
            ("x-ms-date", date),
            ("x-ms-delete-snapshots", "include".to_owned()),
            ("x-ms-version", BLOBS.to_owned()),
        ];
        let headers: String =
            request.headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        // The empty lines stand for the standard headers, of which it has none.
        let signed = format!("DELETE{}{headers}/{account}{}", "\n".repeat(12), url.path());
        let signature = BASE64_STANDARD.encode(hmac::sign(key, signed.as_bytes()));
        request.headers.push(("authorization", format!("SharedKey {account}:{signature}")));
        request
    }
}

fn account_path(account: &str) -> String {
    format!("providers/Microsoft.Storage/storageAccounts/{account}")
}

/// The URL, over HTTPS whatever the VM says, and the account.
fn locate_blob(blob: &ResourceId) -> Result<(Url, String), ArmError> {
    let located = || {
        let mut url = Url::parse(blob.as_str()).ok()?;
        url.set_scheme("https").ok()?;
        let account = url.host_str()?.split_once('.')?.0.to_owned();
        Some((url, account))
    };
    located().ok_or_else(|| ArmError::invalid(format!("`{blob}` is not the URL of a blob")))
}
