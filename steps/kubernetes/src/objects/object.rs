//! One object of any kind: naming it, reading it, and the guard of the addon manager.

use std::fmt;

use kube::api::{Api, DynamicObject, Patch, PatchParams};
use replank_engine::{Context, StepError};
use serde_json::{Value, json};

use super::kinds::{Kind, KindName};
use super::manifest::AddonMode;
use crate::client::if_present;
use crate::{Kube, KubeError};

pub(super) const FIELD_MANAGER: &str = "replank";

/// The inputs that name an object.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct ObjectName {
    #[serde(flatten)]
    kind: KindName,
    /// The object's name.
    name: String,
    /// Its namespace, if its kind has them. Without it, `default`.
    namespace: Option<String>,
}

impl ObjectName {
    pub async fn find(&self, kube: &Kube) -> Result<Target, StepError> {
        Ok(Target::new(self.kind.find(kube).await?, self.namespace.as_deref(), &self.name))
    }
}

/// The place of an object, which need not exist.
#[derive(Clone)]
pub(crate) struct Target {
    pub kind: Kind,
    /// None if its kind has no namespaces.
    pub namespace: Option<String>,
    pub name: String,
}

impl Target {
    pub fn new(kind: Kind, namespace: Option<&str>, name: &str) -> Self {
        let namespace = kind.is_namespaced().then(|| namespace.unwrap_or("default").to_owned());
        Self { kind, namespace, name: name.to_owned() }
    }

    pub fn api(&self, kube: &Kube) -> Api<DynamicObject> {
        self.kind.api(kube, self.namespace.as_deref())
    }

    /// The object, or `None` if Kubernetes says that there is none.
    pub async fn read(&self, kube: &Kube) -> Result<Option<Value>, KubeError> {
        Ok(if_present(self.api(kube).get(&self.name).await)?.map(|object| json!(object)))
    }

    /// Gives the patched object. An applied one takes its fields over from any other manager.
    pub async fn patch(
        &self,
        kube: &Kube,
        patch: &Patch<&Value>,
        dry_run: bool,
    ) -> Result<Value, KubeError> {
        let force = matches!(patch, Patch::Apply(_));
        let params = PatchParams { dry_run, force, ..PatchParams::apply(FIELD_MANAGER) };
        Ok(json!(self.api(kube).patch(&self.name, &params, patch).await?))
    }

    pub fn is_missing(&self) -> StepError {
        StepError::failed(format!("there is no {self}")).help("check its name and its namespace")
    }

    /// Refuses a change to `object` that the addon manager would take back, unless that is accepted.
    pub(crate) fn mind_addon_manager(
        &self,
        context: &Context,
        object: &Value,
        accepted: bool,
    ) -> Result<(), StepError> {
        if AddonMode::of(object) != Some(AddonMode::Reconcile) {
            return Ok(());
        }
        let problem = format!(
            "the addon manager reconciles {self}, and within a minute puts back what the control-plane nodes' file sets"
        );
        if !accepted {
            return Err(StepError::refused(problem).help(
                "change that file, or what it is generated from; or, if the file agrees or is silent, set `despite_addon_manager: true`",
            ));
        }
        context.warn(problem);
        Ok(())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "{} {namespace}/{}", self.kind.name(), self.name),
            None => write!(out, "{} {}", self.kind.name(), self.name),
        }
    }
}

/// Whether the server makes dry runs. One before 1.12 would take them for real.
pub(crate) async fn has_dry_runs(kube: &Kube) -> Result<bool, KubeError> {
    Ok(kube.server_version().await?.is_some_and(|it| (it.major(), it.minor()) >= (1, 13)))
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
