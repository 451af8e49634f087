//! ARM's errors, and the layers that a deployment wraps them in.

use serde_json::{Value, json};

use super::template::TemplateError;
use crate::exchange::status_word;

const NOT_MODELLED: &str = "This is not modelled by the twin: ";

#[derive(Debug, Clone)]
pub(crate) struct CloudError {
    pub status: u16,
    pub code: String,
    pub message: String,
    pub details: Vec<Value>,
}

impl CloudError {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into(), details: Vec::new() }
    }

    pub fn not_modelled(what: impl std::fmt::Display) -> Self {
        Self::new(501, "NotModelled", format!("{NOT_MODELLED}{what}"))
    }

    pub fn unmodelled_subject(&self) -> &str {
        self.message.trim_start_matches(NOT_MODELLED)
    }

    pub fn not_found(resource_type: &str, name: &str) -> Self {
        let message = format!("The Resource '{resource_type}/{name}' was not found.");
        Self::new(404, "ResourceNotFound", message)
    }

    pub fn invalid_template(reason: &str) -> Self {
        let message = format!("Deployment template validation failed: '{reason}'.");
        Self::new(400, "InvalidTemplate", message)
    }

    /// What a deployment reports of a resource that was accepted and failed later.
    pub fn after_acceptance(self) -> Self {
        let message = "The resource operation completed with terminal provisioning state 'Failed'.";
        Self {
            details: vec![self.to_json()],
            ..Self::new(409, "ResourceDeploymentFailure", message)
        }
    }

    /// The error of a whole deployment, which holds each cause as JSON inside a string.
    pub fn deployment_failed<'a>(causes: impl Iterator<Item = &'a CloudError>) -> Self {
        let detail = |cause: &CloudError| {
            let document = json!({ "status": "Failed", "error": cause.to_json() });
            json!({ "code": status_word(cause.status), "message": format!("{document:#}") })
        };
        let message = "At least one resource deployment operation failed. Please list deployment \
                       operations for details.";
        Self {
            details: causes.map(detail).collect(),
            ..Self::new(400, "DeploymentFailed", message)
        }
    }

    pub fn to_json(&self) -> Value {
        let mut error = json!({ "code": self.code, "message": self.message });
        if !self.details.is_empty() {
            error["details"] = json!(self.details);
        }
        error
    }
}

impl From<TemplateError> for CloudError {
    fn from(error: TemplateError) -> Self {
        match error {
            TemplateError::Invalid(reason) => Self::invalid_template(&reason),
            TemplateError::NotModelled(what) => Self::not_modelled(what),
            TemplateError::RunTimeValue { .. } => {
                Self::not_modelled("the template function 'reference' outside the outputs")
            }
        }
    }
}
