//! A cluster as a file. `replank snapshot` writes it, a person can too, and `rehearse --cluster` reads it.

mod admission;
mod capture;
mod caveats;
mod format;
mod machines;
mod names;
mod objects;
mod simulation;
mod sources;
mod templates;
mod times;
mod workload;

pub use capture::Capture;
pub use format::Snapshot;
pub use templates::Templates;
