//! The workflow engine of replank.

mod error;
pub mod host;
mod redactor;

pub use error::{ErrorKind, StepError};
pub use redactor::Redactor;
