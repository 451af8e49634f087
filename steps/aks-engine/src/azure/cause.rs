//! Finding the real cause in a nested error body, and what follows from it.

use serde_json::Value;

use super::message::{is_one_of, items, text};

/// What can be done about an error. Of several causes, the first in this order is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    /// Nothing, until a person acts.
    Final,
    /// A new attempt can help, but it is the caller's to make.
    Transient,
    /// Something else is under way. The same request works once that has ended.
    Busy,
    /// The same request may work in a moment.
    Retry,
}

const RETRY: &[&str] = &[
    "BadGateway",
    "GatewayTimeout",
    "InternalExecutionError",
    "InternalOperationError",
    "InternalServerError",
    "RequestTimeout",
    "RetryableError",
    "RetryableErrorDueToAnotherOperation",
    "ServiceUnavailable",
    "TooManyRequests",
];
const BUSY: &[&str] = &[
    "AnotherOperationInProgress",
    "CanceledAndSupersededDueToAnotherOperation",
    "NicInUse",
    "NicReservedForAnotherVm",
    "OperationPreempted",
    "PrincipalNotFound",
];
pub(crate) const CAPACITY: &[&str] = &[
    "AllocationFailed",
    "OverconstrainedAllocationRequest",
    "OverconstrainedZonalAllocationRequest",
    "ZonalAllocationFailed",
];
pub(crate) const BAD_VM: &[&str] =
    &["OSProvisioningTimedOut", "VMExtensionProvisioningError", "VMExtensionProvisioningTimeout"];
pub(crate) const BAD_DISK: &[&str] = &["DiskProcessingError", "DiskServiceInternalError"];
pub(crate) const DEPLOYMENT_ACTIVE: &[&str] =
    &["DeploymentActive", "DeploymentActiveAndUneditable"];
pub(super) const QUOTA: &[&str] = &["QuotaExceeded", "ResourceQuotaExceeded"];
pub(crate) const FORBIDDEN: &[&str] = &["AuthorizationFailed", "LinkedAuthorizationFailed"];
pub(crate) const NO_IMAGE: &[&str] = &["ImageNotFound", "PlatformImageNotFound"];
pub(crate) const WRONG_TOKEN: &[&str] =
    &["InvalidAuthenticationTokenAudience", "InvalidAuthenticationTokenTenant"];
pub(crate) const WRONG_TEMPLATE: &[&str] = &[
    "InvalidParameter",
    "InvalidRequestContent",
    "InvalidResourceReference",
    "InvalidTemplate",
    "PropertyChangeNotAllowed",
];
const OTHER_FINAL: &[&str] = &[
    "DeploymentQuotaExceeded",
    "MissingSubscriptionRegistration",
    "NoRegisteredProviderFound",
    "RequestDisallowedByPolicy",
    "RoleAssignmentUpdateNotPermitted",
    "ScopeLocked",
    "SkuNotAvailable",
    "SubnetIsFull",
];

/// One path through an error's details, from the outside in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Cause {
    /// The innermost is last.
    pub codes: Vec<String>,
    /// The innermost that is prose.
    pub message: String,
}

impl Cause {
    pub fn uncoded(message: impl Into<String>) -> Self {
        Self { codes: Vec::new(), message: message.into() }
    }

    /// The cause that matters most in an error document, if it is one.
    pub fn find(document: &Value) -> Option<Self> {
        let causes = Self::default().causes_in(document);
        // One cause that is surely final spoils a new attempt, whatever else went wrong.
        causes.into_iter().min_by_key(|cause| (cause.class().is_none(), cause.class()))
    }

    fn causes_in(&self, node: &Value) -> Vec<Self> {
        if let Some(wrapped) = node.get("error").filter(|error| error.is_object()) {
            return self.causes_in(wrapped);
        }
        // The second of each pair is how OAuth spells it.
        let code = text(node, "/code").or_else(|| text(node, "/error"));
        let message = text(node, "/message").or_else(|| text(node, "/error_description"));
        if code.is_none() && message.is_none() {
            return Vec::new();
        }
        let mut here = self.clone();
        here.codes.extend(code.map(str::to_owned));
        let embedded = message.and_then(|message| serde_json::from_str(message).ok());
        let embedded = embedded.filter(Value::is_object);
        if let Some(message) = message
            && (embedded.is_none() || here.message.is_empty())
        {
            here.message = message.trim().to_owned();
        }
        let inner = items(node, "/details").iter().chain(&embedded);
        let causes: Vec<Self> = inner.flat_map(|node| here.causes_in(node)).collect();
        if causes.is_empty() { vec![here] } else { causes }
    }

    pub fn code(&self) -> Option<&str> {
        self.codes.last().map(String::as_str)
    }

    /// Whether a code at any depth is one of `codes`.
    pub fn has(&self, codes: &[&str]) -> bool {
        self.codes.iter().any(|code| is_one_of(code, codes))
    }

    /// `OperationNotAllowed` also stands for throttling and wrong states, so its text decides.
    pub fn is_quota(&self) -> bool {
        self.has(QUOTA) || (self.has(&["OperationNotAllowed"]) && self.mentions("quota"))
    }

    /// The class of the innermost code that is known.
    pub fn class(&self) -> Option<Class> {
        self.codes.iter().rev().find_map(|code| self.class_of(code))
    }

    fn class_of(&self, code: &str) -> Option<Class> {
        let among = |groups: &[&[&str]]| groups.iter().any(|codes| is_one_of(code, codes));
        if among(&[RETRY]) {
            Some(Class::Retry)
        } else if among(&[CAPACITY, BAD_VM, BAD_DISK, DEPLOYMENT_ACTIVE]) {
            Some(Class::Transient)
        } else if among(&[FORBIDDEN, NO_IMAGE, WRONG_TOKEN, WRONG_TEMPLATE, OTHER_FINAL])
            || self.is_quota()
        {
            Some(Class::Final)
        } else if among(&[BUSY])
            || (is_one_of(code, &["Conflict"]) && self.mentions("concurrent request"))
            || (is_one_of(code, &["OperationNotAllowed"]) && self.mentions("is attached"))
        {
            Some(Class::Busy)
        } else {
            None
        }
    }

    fn mentions(&self, words: &str) -> bool {
        self.message.to_lowercase().contains(words)
    }
}
