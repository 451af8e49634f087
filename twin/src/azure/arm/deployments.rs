//! Calls on deployments.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::operations::{Operation, Polling};
use super::{Answer, Request, invalid_content};
use crate::azure::deployments::{Deployment, Progress};
use crate::azure::error::CloudError;
use crate::azure::resources::cloud_key;
use crate::azure::template::Resource;
use crate::azure::{Azure, CloudKind};
use crate::exchange::{Reply, status_word};
use crate::json::{Lookup, without_nulls};

const DEPLOYMENT: &str = "Microsoft.Resources/deployments";
const MAX_NAME: usize = 64;
const MAX_HISTORY: usize = 800;

impl Request<'_> {
    /// `name` is the first segment of `path` as the caller spelled it.
    pub(super) fn deployments(&mut self, name: &str, path: &[&str]) -> Answer {
        let azure = &self.azure;
        match (&*self.call.method, path) {
            ("GET", []) => Ok(self.page(&azure.cloud.deployments, |it| view(azure, it))),
            ("GET", [_]) => Ok(Reply::json(200, &view(azure, self.deployment(name)?))),
            ("GET", [_, "operations"]) => {
                Ok(self.page(&operations(azure, self.deployment(name)?), Value::clone))
            }
            ("PUT", [_]) => self.deploy(name),
            ("POST", [_, "validate"]) => self.validate(name),
            ("DELETE", [_]) => Ok(if self.forget(name)? {
                self.announce(Reply::empty(202), Polling::Location, self.brief(Ok(Value::Null)))
            } else {
                Reply::empty(204)
            }),
            _ => Err(self.not_modelled()),
        }
    }

    fn deployment(&self, name: &str) -> Result<&Deployment, CloudError> {
        self.azure.cloud.deployments.get(&cloud_key(name)).ok_or_else(|| {
            CloudError::new(
                404,
                "DeploymentNotFound",
                format!("Deployment '{name}' could not be found."),
            )
        })
    }

    /// Drops a history entry, and says whether there was one.
    fn forget(&mut self, name: &str) -> Result<bool, CloudError> {
        let deployments = &mut self.azure.cloud.deployments;
        let Some(deployment) = deployments.get(&cloud_key(name)) else { return Ok(false) };
        if deployment.end.is_none() {
            let message = format!(
                "Unable to edit or replace deployment '{name}': previous deployment from '{}' is \
                 still active.",
                self.azure.cluster.clock.stamp(deployment.started_at),
            );
            return Err(CloudError::new(409, "DeploymentActive", message));
        }
        self.operations.outlive(deployment);
        deployments.remove(&cloud_key(name));
        Ok(true)
    }

    fn deploy(&mut self, name: &str) -> Answer {
        let resources = self.plan(name)?;
        if !self.forget(name)? && self.azure.cloud.deployments.len() >= MAX_HISTORY {
            let message = format!("The deployment would exceed the quota of '{MAX_HISTORY}'.");
            return Err(CloudError::new(409, "DeploymentQuotaExceeded", message));
        }
        self.azure.start_deployment(name, resources);
        let deployment = self.deployment(name)?;
        // Even one that fails at once is accepted first.
        let mut accepted = view(&self.azure, deployment);
        accepted.put(&["properties", "provisioningState"], json!("Accepted"));
        accepted.put(&["properties", "error"], Value::Null);
        let operation = Operation::Deployment(deployment.correlation_id.clone());
        Ok(self.announce(Reply::json(201, &accepted), Polling::AsyncOperation, operation))
    }

    fn validate(&mut self, name: &str) -> Answer {
        let resources = self.plan(name)?;
        let validated: Vec<_> =
            resources.iter().map(|resource| json!({ "id": resource.id })).collect();
        let result = json!({
            "id": self.azure.description.resource_id(DEPLOYMENT, name),
            "name": name,
            "properties": {
                "mode": "Incremental",
                "provisioningState": "Succeeded",
                "validatedResources": validated,
            },
        });
        Ok(match self.azure.description.cloud {
            CloudKind::StackHub => Reply::json(200, &result),
            CloudKind::Azure => {
                self.announce(Reply::empty(202), Polling::Location, self.brief(Ok(result)))
            }
        })
    }

    fn plan(&self, name: &str) -> Result<Vec<Resource>, CloudError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-._()".contains(c);
        if name.len() > MAX_NAME || !name.chars().all(allowed) {
            let message = format!(
                "The deployment name '{name}' must be at most {MAX_NAME} letters, digits, \
                 '-', '.' or '_'."
            );
            return Err(CloudError::new(400, "InvalidDeployment", message));
        }
        let body = self.body()?;
        let properties = body.field("properties");
        match &*properties.field("mode").text().to_lowercase() {
            "incremental" => {}
            "complete" => {
                let message = "The twin refuses the mode 'Complete', which deletes every resource \
                               that the template does not list.";
                return Err(CloudError::new(400, "InvalidDeploymentMode", message));
            }
            _ => return Err(invalid_content("'properties.mode' is missing or unknown.")),
        }
        if properties.field("templateLink").is_object()
            || properties.field("parametersLink").is_object()
        {
            return Err(CloudError::not_modelled("linked templates and parameters"));
        }
        self.azure.plan(properties.field("template"), properties.field("parameters"))
    }
}

fn view(azure: &Azure, deployment: &Deployment) -> Value {
    let (state, at, error) = match &deployment.end {
        None => ("Running", deployment.started_at, None),
        Some((at, Ok(()))) => ("Succeeded", *at, None),
        Some((at, Err(error))) => ("Failed", *at, Some(error.to_json())),
    };
    without_nulls(json!({
        "id": azure.description.resource_id(DEPLOYMENT, &deployment.name),
        "name": deployment.name,
        "type": DEPLOYMENT,
        "properties": {
            "mode": "Incremental",
            "provisioningState": state,
            "timestamp": azure.cluster.clock.stamp(at),
            "correlationId": deployment.correlation_id,
            "error": error,
        },
    }))
}

/// One entry for each resource that the deployment has started on.
fn operations(azure: &Azure, deployment: &Deployment) -> BTreeMap<String, Value> {
    let parent = azure.description.resource_id(DEPLOYMENT, &deployment.name);
    let mut entries = BTreeMap::new();
    for (position, task) in deployment.tasks.iter().enumerate() {
        let (state, status, message) = match &task.progress {
            Progress::Waiting => continue,
            Progress::Running { .. } => ("Running", 201, None),
            Progress::Succeeded => ("Succeeded", 200, None),
            Progress::Failed(error) => (
                "Failed",
                error.status,
                Some(json!({ "status": "Failed", "error": error.to_json() })),
            ),
        };
        let Resource { id, resource_type, name, .. } = &task.resource;
        let operation_id = format!("{position:016X}");
        let entry = json!({
            "id": format!("{parent}/operations/{operation_id}"),
            "operationId": operation_id,
            "properties": {
                "provisioningOperation": "Create",
                "provisioningState": state,
                "statusCode": status_word(status),
                "statusMessage": message,
                "targetResource": { "id": id, "resourceType": resource_type, "resourceName": name },
            },
        });
        entries.insert(operation_id, without_nulls(entry));
    }
    entries
}
