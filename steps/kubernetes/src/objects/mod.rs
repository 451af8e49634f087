//! Steps that read and write objects of any kind.

pub(crate) mod apply;
pub(crate) mod delete;
mod get;
pub(crate) mod kinds;
mod list;
mod logs;
pub mod manifest;
pub(crate) mod object;
mod patch;
pub(crate) mod proxy;
mod recreate;
pub(crate) mod wait;
mod write;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(apply::Apply)
        .with(delete::Delete)
        .with(get::Get)
        .with(list::List)
        .with(logs::Logs)
        .with(patch::Patch)
        .with(proxy::Proxy)
        .with(wait::Wait)
}
