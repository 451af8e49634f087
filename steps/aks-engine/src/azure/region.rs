//! What a region offers this subscription: cores, VM sizes and images.

use std::collections::BTreeMap;

use http::{Method, StatusCode};
use serde_json::Value;
use url::Url;

use super::api_version::{COMPUTE, GALLERIES, NETWORK};
use super::cause::NO_IMAGE;
use super::id::escape;
use super::message::{Request, number, text};
use super::{Arm, ArmError, Resource, ResourceId};

/// A marketplace image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// Who publishes it.
    pub publisher: String,
    /// Its offer.
    pub offer: String,
    /// Its SKU.
    pub sku: String,
    /// Its version, or `latest`.
    pub version: String,
}

/// How much of a quota is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    /// What is in use.
    pub used: u64,
    /// What is allowed.
    pub limit: u64,
}

impl Arm {
    /// The quotas that the region reports, by their names in lower case, such as `cores`.
    pub async fn quotas(&self, location: &str) -> Result<BTreeMap<String, Usage>, ArmError> {
        Ok(usages(&self.doing("read the quota", self.rows(location, "usages")).await?))
    }

    /// The same for networks, such as `networkinterfaces`.
    pub async fn network_quotas(
        &self,
        location: &str,
    ) -> Result<BTreeMap<String, Usage>, ArmError> {
        self.doing("read the network quota", async {
            let url = self.regional_url("Microsoft.Network", location, "usages")?;
            let request = Request::new(Method::GET, url).version(NETWORK);
            Ok(usages(&self.list(request, |row| Some(row.clone())).await?))
        })
        .await
    }

    /// The cores of each VM size on offer, by its name in lower case.
    pub async fn vm_sizes(&self, location: &str) -> Result<BTreeMap<String, u64>, ArmError> {
        let rows = self.doing("list the VM sizes", self.rows(location, "vmSizes")).await?;
        Ok(rows
            .iter()
            .filter_map(|row| {
                Some((text(row, "/name")?.to_lowercase(), number(row, "/numberOfCores")?))
            })
            .collect())
    }

    /// Whether the region has the image. A Hub has only those that its operator has loaded.
    pub async fn has_image(&self, location: &str, image: &Image) -> Result<bool, ArmError> {
        self.doing("look for the image", async {
            let part = |text| escape("image", text);
            let (publisher, offer, sku) =
                (part(&image.publisher)?, part(&image.offer)?, part(&image.sku)?);
            let mut path = format!(
                "publishers/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{sku}/versions"
            );
            if !image.version.eq_ignore_ascii_case("latest") {
                path = format!("{path}/{}", part(&image.version)?);
            }
            let reply = match self.call(&self.regional(location, &path)?).await {
                // Hub's 404 for an image that it lacks has no body, and so no code.
                Err(error)
                    if is_not_found(&error)
                        && (error.is_absence()
                            || error.code().is_none()
                            || error.cause().has(NO_IMAGE)) =>
                {
                    return Ok(false);
                }
                answer => answer?,
            };
            match reply.json()? {
                Value::Array(versions) => Ok(!versions.is_empty()),
                one if text(&one, "/name").is_some() => Ok(true),
                _ => Err(reply.unexpected("names no image")),
            }
        })
        .await
    }

    /// Whether a managed image, or an image of a gallery, exists. One in a missing group does not.
    pub async fn has_custom_image(&self, id: &ResourceId) -> Result<bool, ArmError> {
        self.doing("look for the image", async {
            let mut url = self.shared.endpoint.clone();
            url.set_path(id.as_str());
            let in_gallery = id.as_str().to_lowercase().contains("/microsoft.compute/galleries/");
            let request = Request::new(Method::GET, url).version(if in_gallery {
                GALLERIES
            } else {
                COMPUTE
            });
            match self.get(request, Resource::read).await {
                Err(error) if is_not_found(&error) => Ok(false),
                answer => Ok(answer?.is_some()),
            }
        })
        .await
    }

    async fn rows(&self, location: &str, path: &str) -> Result<Vec<Value>, ArmError> {
        self.list(self.regional(location, path)?, |row| Some(row.clone())).await
    }

    fn regional(&self, location: &str, path: &str) -> Result<Request, ArmError> {
        let url = self.regional_url("Microsoft.Compute", location, path)?;
        Ok(Request::new(Method::GET, url).version(COMPUTE))
    }

    fn regional_url(&self, provider: &str, location: &str, path: &str) -> Result<Url, ArmError> {
        let (subscription, location) =
            (&self.shared.group.subscription, escape("location", location)?);
        let mut url = self.shared.endpoint.clone();
        url.set_path(&format!(
            "/subscriptions/{subscription}/providers/{provider}/locations/{location}/{path}"
        ));
        Ok(url)
    }
}

fn usages(rows: &[Value]) -> BTreeMap<String, Usage> {
    let quota = |row: &Value| {
        let usage = Usage { used: number(row, "/currentValue")?, limit: number(row, "/limit")? };
        Some((text(row, "/name/value")?.to_lowercase(), usage))
    };
    rows.iter().filter_map(quota).collect()
}

/// Any 404 to this very request. Taking an image for missing only refuses an upgrade, so the bar is low.
fn is_not_found(error: &ArmError) -> bool {
    error.status() == Some(StatusCode::NOT_FOUND) && !error.is_from_earlier_call()
}
