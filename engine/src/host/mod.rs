//! The world as steps see it: a clock, HTTP, processes, files and clients.
//!
//! The engine touches none of these itself. A real run and a rehearsal differ only in the
//! [`Host`] that they are given.

mod approver;
mod backoff;
mod clock;
mod files;
mod http;
mod processes;
mod webhook;

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

pub use approver::{Approver, Decision};
pub use backoff::backoff;
pub use clock::{Clock, Deadline, TimedOut};
pub use files::{Draft, Files, Scratch};
pub use http::{BodyLimit, Http, HttpError};
pub use processes::{Command, CommandOutput, LineListener, Processes, Stdin};
pub(crate) use webhook::Delivery;
pub use webhook::{IsNotification, Webhook};

use crate::Redactor;

/// Everything outside the run. Cheap to clone.
#[derive(Clone)]
pub struct Host {
    /// The only source of time.
    pub clock: Clock,
    /// The way to the cloud.
    pub http: Arc<dyn Http>,
    /// The way to any other server: one that a workflow or a script names.
    pub web: Arc<dyn Http>,
    /// Where notifications go, through `web`.
    pub webhook: Option<Webhook>,
    /// The only way to start a program.
    pub processes: Arc<dyn Processes>,
    /// The only way to the user's files.
    pub files: Arc<dyn Files>,
    /// Who is asked at `core/approve`.
    pub approver: Arc<dyn Approver>,
    /// Texts that must never be shown or stored.
    pub redactor: Redactor,
    /// Who runs replank, and from where, for others to read in a lock.
    pub operator: String,
    clients: HashMap<TypeId, Arc<dyn Any + Send + Sync>>,
}

impl Host {
    /// A host that has a clock and refuses everything else, until its fields are replaced.
    pub fn isolated(clock: Clock) -> Self {
        Self {
            clock,
            http: Arc::new(Unavailable),
            web: Arc::new(Unavailable),
            webhook: None,
            processes: Arc::new(Unavailable),
            files: Arc::new(Unavailable),
            approver: Arc::new(Decision::NotNow),
            redactor: Redactor::default(),
            operator: "someone".to_owned(),
            clients: HashMap::new(),
        }
    }

    /// Adds a client, which steps find by its type.
    pub fn with_client<T: Any + Send + Sync>(mut self, client: T) -> Self {
        self.clients.insert(TypeId::of::<T>(), Arc::new(client));
        self
    }

    /// The client of this type, if the host has one.
    pub fn client<T: Any + Send + Sync>(&self) -> Option<&T> {
        self.clients.get(&TypeId::of::<T>())?.downcast_ref()
    }
}

/// Stands in for each part of the world that a host does not offer.
struct Unavailable;

impl Unavailable {
    fn error(what: &str) -> std::io::Error {
        let message = format!("this run is cut off from the real machine, and cannot {what}");
        std::io::Error::new(std::io::ErrorKind::Unsupported, message)
    }
}
