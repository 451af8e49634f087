//! The `core/*` and `http/*` steps.

mod approve;
mod assert;
mod exec;
mod gate;
mod hook;
mod http;
mod identify;
mod notify;
mod plan_again;
mod refuse;
mod script;
mod sleep;
mod verdict;

pub(crate) use hook::Hook;
pub(crate) use plan_again::PlanAgain;
pub(crate) use script::Script;
pub(crate) use verdict::Verdict;

use crate::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(approve::Approve)
        .with(assert::Assert)
        .with(exec::Exec)
        .with(gate::Gate)
        .with(Hook)
        .with(identify::Identify)
        .with(notify::Notify)
        .with(PlanAgain)
        .with(refuse::Refuse)
        .with(Script)
        .with(sleep::Sleep)
        .with(Verdict)
        .with(http::Get)
        .with(http::Request)
}
