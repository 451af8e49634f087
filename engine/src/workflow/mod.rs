//! Workflow files: finding them, and reading them into a tree that remembers where things stand.

mod body;
mod header;
mod keys;
mod malformed;
mod problem;
mod setting;
mod sources;
mod yaml;

pub(crate) use body::{Body, CallSyntax, CleanupSyntax, LoopSyntax, StepSyntax, Work};
pub use header::INPUT_TYPES;
pub(crate) use header::{Declares, Header, InputEntry, InputSyntax, TypeSyntax};
pub(crate) use keys::Word;
pub use problem::{Problem, Problems};
pub(crate) use problem::{Reporter, Span};
pub use setting::Setting;
pub use sources::{BUILT_IN, SourceSet, Sources};
pub(crate) use sources::{OF_THE_KIND, SHIPPED, has_prefix, read_text, relative_to};
pub(crate) use yaml::{Entry, Shape, Yaml};
