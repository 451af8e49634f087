//! The API's errors.

use serde_json::{Value, json};

use super::admission::Denial;
use crate::Error;
use crate::cluster::Kind;
use crate::exchange::Reply;
use crate::json::without_nulls;

const NOT_MODELLED: &str = "this is not modelled by the twin: ";
/// This one comes from Go's HTTP server, as plain text.
const UNROUTED: &str = "404 page not found";

pub(super) struct Status {
    code: u16,
    reason: String,
    message: String,
    details: Option<Box<Value>>,
}

impl Status {
    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        Self { code, reason: reason.to_owned(), message: message.into(), details: None }
    }

    pub fn with_details(self, details: Value) -> Self {
        Self { details: Some(Box::new(details)), ..self }
    }

    fn about(self, kind: Kind, name: &str) -> Self {
        self.with_details(json!({ "name": name, "kind": kind.plural() }))
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "BadRequest", message)
    }

    pub fn not_found(kind: Kind, name: &str) -> Self {
        Self::new(404, "NotFound", format!("{} \"{name}\" not found", kind.plural()))
            .about(kind, name)
    }

    pub fn not_served() -> Self {
        Self::new(404, "NotFound", "the server could not find the requested resource")
    }

    /// What a server says of a group that it does not have, and of a custom kind without a definition.
    pub fn unrouted() -> Self {
        Self::new(404, "", UNROUTED)
    }

    pub fn already_exists(kind: Kind, name: &str) -> Self {
        let message = format!("{} \"{name}\" already exists", kind.plural());
        Self::new(409, "AlreadyExists", message).about(kind, name)
    }

    pub fn conflict(kind: Kind, name: &str, why: &str) -> Self {
        let message =
            format!("Operation cannot be fulfilled on {} \"{name}\": {why}", kind.plural());
        Self::new(409, "Conflict", message).about(kind, name)
    }

    pub fn invalid(kind: Kind, name: &str, why: &str) -> Self {
        Self::new(422, "Invalid", format!("{} \"{name}\" is invalid: {why}", kind.name()))
            .about(kind, name)
    }

    /// For an object that came from outside the API.
    pub fn into_error(self, object: &str) -> Error {
        match self.message.strip_prefix(NOT_MODELLED) {
            Some(what) => Error::NotModelled(format!("{what}, in {object}")),
            None => Error::InvalidDescription(format!("{object}: {}", self.message)),
        }
    }

    pub fn into_object(self) -> Value {
        let Self { code, reason, message, details } = self;
        without_nulls(json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
            "message": message, "reason": (!reason.is_empty()).then_some(reason),
            "details": details, "code": code,
        }))
    }

    pub fn not_modelled(what: impl std::fmt::Display) -> Self {
        Self::new(501, "NotImplemented", format!("{NOT_MODELLED}{what}"))
    }
}

impl From<Denial> for Status {
    fn from(Denial { code, reason, message }: Denial) -> Self {
        Self::new(code, reason, message)
    }
}

impl From<Status> for Reply {
    fn from(status: Status) -> Self {
        if status.message == UNROUTED {
            return Reply::text(status.code, &format!("{UNROUTED}\n"));
        }
        Reply::json(status.code, &status.into_object())
    }
}

pub(super) fn success(code: u16) -> Reply {
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": code,
    });
    Reply::json(code, &status)
}
