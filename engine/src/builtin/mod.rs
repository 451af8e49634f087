//! The `core/*` and `http/*` steps.

mod approve;
mod assert;
mod exec;
mod gate;
mod hook;
mod http;
mod script;
mod sleep;
mod verdict;

pub(crate) use hook::Hook;
pub(crate) use script::Script;

use crate::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(approve::Approve)
        .with(assert::Assert)
        .with(exec::Exec)
        .with(gate::Gate)
        .with(Hook)
        .with(Script)
        .with(sleep::Sleep)
        .with(verdict::Verdict)
        .with(http::Get)
        .with(http::Request)
}
