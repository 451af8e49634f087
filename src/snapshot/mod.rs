//! A cluster as a file. `replank snapshot` writes it, a person can too, and `rehearse --cluster` reads it.

mod capture;
mod format;
mod machines;
mod objects;
mod simulation;
mod templates;
mod workload;

pub(crate) use capture::Capture;
pub(crate) use format::Snapshot;
pub(crate) use templates::Templates;
