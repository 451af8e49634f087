//! The `core/*` steps.

mod assert;
mod exec;
mod script;
mod sleep;

pub(crate) use script::Script;

use crate::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(assert::Assert).with(exec::Exec).with(Script).with(sleep::Sleep)
}
