//! Turns workflow files into a [`Pipeline`], or into the list of everything that is wrong with them.

mod block;
mod graph;
mod inputs;
mod loader;
mod pipeline;
mod scope;
mod values;

pub use inputs::Inputs;
pub use pipeline::Pipeline;
pub(crate) use pipeline::{Action, Block, Callee, CleanupCall, Loop, Node};
