//! Writing one whole object: by server-side apply, or else by creating or replacing it.

use http::{Method, StatusCode};
use serde_json::Value;

use super::manifest::replacement;
use super::object::{Target, text};
use crate::client::PatchType;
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
            let path = format!("{}&force=true", self.with_options(target.path()));
            let kube = self.kube.patching(PatchType::Apply);
            match kube.call(Method::PATCH, &path, Some(wanted)).await {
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
                    let (path, body) =
                        (self.with_options(target.path()), replacement(wanted, &live));
                    self.kube.call(Method::PUT, &path, Some(&body)).await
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
        self.kube.call(Method::POST, &self.with_options(target.collection()), Some(wanted)).await
    }

    fn with_options(&self, path: String) -> String {
        format!("{path}?fieldManager=replank{}", if self.dry_run { "&dryRun=All" } else { "" })
    }
}

/// Old manifests have stray fields that servers used to drop. In a new one it is more likely a typing error.
fn is_from_its_time(object: &Value, field: &str) -> bool {
    field == ".description"
        || ["alpha", "beta"].iter().any(|stage| text(&object["apiVersion"]).contains(stage))
}
