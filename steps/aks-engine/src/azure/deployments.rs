//! Template deployments.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::api_version::DEPLOYMENTS;
use super::cause::{Cause, DEPLOYMENT_ACTIVE};
use super::id::escape;
use super::message::{JSON, Reply, Request, is_one_of, text};
use super::operation::{BRIEF_OPERATION_LIMIT, Operation, PROVISIONING_STATE, ending};
use super::{Arm, ArmError};

/// A template and its parameters. It has no `Debug`, since they hold private keys.
#[derive(Clone)]
pub struct Deployment {
    /// The whole template.
    pub template: Value,
    /// The inner object of a parameters file: `{"name": {"value": …}}`.
    pub parameters: Value,
}

/// How far a deployment has got.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DeploymentState {
    /// It has not ended.
    Running,
    /// Every resource was deployed.
    Succeeded,
    /// It failed or was cancelled. What it had created is still there.
    Failed(ArmError),
}

impl Deployment {
    fn body(&self) -> String {
        // The other mode, Complete, deletes all that the template does not list.
        let properties = json!({"mode": "Incremental", "template": self.template, "parameters": self.parameters});
        json!({ "properties": properties }).to_string()
    }
}

impl Arm {
    /// Has Azure check a deployment, which changes nothing. Passing does not promise success.
    pub async fn validate(&self, name: &str, deployment: &Deployment) -> Result<(), ArmError> {
        Operation::new(self, format!("validate deployment {name}"))
            .within(BRIEF_OPERATION_LIMIT, async |operation| {
                let request = self.deployment_request(Method::POST, name, "/validate")?;
                let request = request.body(JSON, deployment.body());
                let first = operation.start(&request).await?;
                let last = operation.finish(&request, first).await?;
                let verdict = if last.body.is_empty() { Value::Null } else { last.json()? };
                if verdict["error"].is_object() || verdict["properties"]["error"].is_object() {
                    return Err(last.failure(&verdict, "invalid"));
                }
                Ok(())
            })
            .await
    }

    /// The state of a deployment, or `None` if Azure says that there is none of this name.
    pub async fn deployment_state(&self, name: &str) -> Result<Option<DeploymentState>, ArmError> {
        self.doing(&format!("read deployment {name}"), async {
            let request = self.deployment_request(Method::GET, name, "")?;
            let Some(reply) = self.call_if_present(&request).await? else { return Ok(None) };
            Ok(Some(match deployment_ending(&reply)? {
                None => DeploymentState::Running,
                Some(Ok(())) => DeploymentState::Succeeded,
                Some(Err(error)) => {
                    let error = self.explained(name, error).await;
                    DeploymentState::Failed(error.during(&running(name), &self.transport.redactor))
                }
            }))
        })
        .await
    }

    /// Deploys incrementally, to the end. If a deployment of this name is running, joins that.
    ///
    /// A name that has ended is run again: to resume, ask [`Arm::deployment_state`] first.
    pub async fn deploy(
        &self,
        name: &str,
        deployment: Deployment,
        limit: Duration,
    ) -> Result<(), ArmError> {
        // Hundreds may run at once, and the text is a tenth of the size.
        let body = deployment.body();
        drop(deployment);
        Operation::new(self, running(name))
            .within(limit, async |operation| {
                let request = self.deployment_request(Method::PUT, name, "")?;
                let request = request.body(JSON, body);
                match operation.start(&request).await {
                    Ok(first) => match operation.finish(&request, first).await {
                        Ok(_) => Ok(()),
                        Err(error) => Err(self.explained(name, error).await),
                    },
                    Err(error) if error.cause().has(DEPLOYMENT_ACTIVE) => {
                        self.join(operation, name).await
                    }
                    Err(error) => Err(error),
                }
            })
            .await
    }

    /// How many deployments the group's history holds.
    pub async fn count_deployments(&self) -> Result<usize, ArmError> {
        let url = self.url(&self.shared.group, "providers/Microsoft.Resources/deployments");
        let request = Request::new(Method::GET, url).version(DEPLOYMENTS);
        let doing = format!("list the deployments of resource group {}", self.resource_group());
        Ok(self.doing(&doing, self.list(request, |_| Some(()))).await?.len())
    }

    /// Takes a deployment that has ended out of the group's history, which holds only 800. What it made stays.
    pub async fn forget_deployment(&self, name: &str) -> Result<(), ArmError> {
        Operation::new(self, format!("delete deployment {name}"))
            .within(BRIEF_OPERATION_LIMIT, async |operation| {
                operation.begin_deleting(&self.deployment_request(Method::DELETE, name, "")?).await
            })
            .await
    }

    /// Waits for the end of a deployment that was begun earlier. It is an error if there is none.
    pub async fn join_deployment(&self, name: &str, limit: Duration) -> Result<(), ArmError> {
        Operation::new(self, running(name))
            .within(limit, async |operation| self.join(operation, name).await)
            .await
    }

    async fn join(&self, operation: &mut Operation, name: &str) -> Result<(), ArmError> {
        let request = self.deployment_request(Method::GET, name, "")?;
        loop {
            let reply = self.call(&request).await?;
            match deployment_ending(&reply)? {
                None => operation.pause(Some(&reply)).await,
                Some(Ok(())) => return Ok(()),
                Some(Err(error)) => return Err(self.explained(name, error).await),
            }
        }
    }

    /// Looks among a deployment's operations for the cause, when its own error gives none.
    async fn explained(&self, name: &str, error: ArmError) -> ArmError {
        if !error.code().is_some_and(|code| is_one_of(code, &["DeploymentFailed"])) {
            return error;
        }
        let Ok(name) = escape("deployment name", name) else { return error };
        let url = self.url(&self.shared.group, &format!("deployments/{name}/operations"));
        let request = Request::new(Method::GET, url).version(DEPLOYMENTS);
        // The failure is the news. Trouble with this list must not replace it.
        let operations = self.list(request, |item| item.get("properties").cloned()).await;
        let details: Vec<Value> = (operations.unwrap_or_default().iter())
            .filter(|operation| {
                text(operation, "/provisioningState").is_some_and(|it| is_one_of(it, &["Failed"]))
            })
            .map(|failed| match &failed["statusMessage"] {
                Value::String(message) => json!({"code": failed["statusCode"], "message": message}),
                document => json!({"code": failed["statusCode"], "details": [document]}),
            })
            .collect();
        match Cause::find(&json!({"code": "DeploymentFailed", "details": details})) {
            Some(cause) if cause.codes.len() > 1 => {
                ArmError::answered(cause, None, error.request_id())
            }
            _ => error,
        }
    }

    fn deployment_request(
        &self,
        method: Method,
        name: &str,
        action: &str,
    ) -> Result<Request, ArmError> {
        let name = escape("deployment name", name)?;
        let path = format!("providers/Microsoft.Resources/deployments/{name}{action}");
        Ok(Request::new(method, self.url(&self.shared.group, &path)).version(DEPLOYMENTS))
    }
}

fn running(name: &str) -> String {
    format!("complete deployment {name}")
}

fn deployment_ending(reply: &Reply) -> Result<Option<Result<(), ArmError>>, ArmError> {
    let document = reply.json()?;
    Ok(text(&document, PROVISIONING_STATE).and_then(|state| ending(reply, &document, state)))
}
