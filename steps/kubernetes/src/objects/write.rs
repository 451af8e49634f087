//! Writing one whole object: by server-side apply, or else by creating or replacing it.

use http::StatusCode;
use kube::api::{DynamicObject, Patch, PostParams, Request};
use kube::core::request;
use serde_json::{Value, json};

use super::manifest::replacement;
use super::object::{FIELD_MANAGER, Target, text};
use crate::{Kube, KubeError};

/// Controllers write to an object too, so a replacement can lose a few races.
const ATTEMPTS: usize = 10;

#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub kube: &'a Kube,
    pub dry_run: bool,
    /// Do not try server-side apply.
    pub replace: bool,
}

pub(super) struct Written {
    pub object: Value,
    /// The server's word on a field that it did not know, and dropped.
    pub dropped: Option<String>,
}

impl Writer<'_> {
    pub async fn write(&self, target: &Target, wanted: &Value) -> Result<Written, KubeError> {
        let mut dropped = None;
        if !self.replace {
            match target.patch(self.kube, &Patch::Apply(wanted), self.dry_run).await {
                Err(old_server) if old_server.is(StatusCode::UNSUPPORTED_MEDIA_TYPE) => {}
                Err(error) => match error.unknown_field().filter(|it| is_from_its_time(wanted, it))
                {
                    Some(field) => dropped = Some(field.to_owned()),
                    None => return Err(error),
                },
                Ok(object) => return Ok(Written { object, dropped }),
            }
        }
        let mut attempts_left = ATTEMPTS;
        loop {
            let result = match target.read(self.kube).await? {
                None => self.create(target, wanted).await,
                Some(live) => {
                    let body = replacement(wanted, &live);
                    self.send(target, &body, |to, params, body| {
                        to.replace(&target.name, params, body)
                    })
                    .await
                }
            };
            attempts_left -= 1;
            match result {
                Err(lost_race) if lost_race.is(StatusCode::CONFLICT) && attempts_left > 0 => {}
                result => return result.map(|object| Written { object, dropped }),
            }
        }
    }

    pub async fn create(&self, target: &Target, wanted: &Value) -> Result<Value, KubeError> {
        self.send(target, wanted, Request::create).await
    }

    /// A user's manifest goes as it is. As a `DynamicObject`, it would silently lose a misspelt key of its metadata.
    async fn send(
        &self,
        target: &Target,
        manifest: &Value,
        write: impl FnOnce(
            &Request,
            &PostParams,
            Vec<u8>,
        ) -> Result<http::Request<Vec<u8>>, request::Error>,
    ) -> Result<Value, KubeError> {
        let api = target.api(self.kube);
        let params =
            PostParams { dry_run: self.dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let request =
            write(&Request::new(api.resource_url()), &params, manifest.to_string().into());
        let request = request.map_err(kube::Error::BuildRequest)?;
        Ok(json!(api.into_client().request::<DynamicObject>(request).await?))
    }
}

/// Old manifests have stray fields that servers used to drop. In a new one it is more likely a typing error.
fn is_from_its_time(object: &Value, field: &str) -> bool {
    field == ".description"
        || ["alpha", "beta"].iter().any(|stage| text(&object["apiVersion"]).contains(stage))
}
