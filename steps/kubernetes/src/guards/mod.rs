//! What a step makes sure of before it takes a node down. [`crate::drain::guards`] has the guards of the workloads.

pub mod failed;
pub mod finished;
mod note_finished;
mod reserve_node;
pub mod sparing;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(note_finished::NoteFinished).with(reserve_node::ReserveNode)
}
