//! Whether Azure has room for a plan, and allows it.

mod additions;
mod demand;
pub(crate) mod headroom;
mod inspect_azure;
pub(crate) mod needs;
pub(crate) mod quota;
pub(crate) mod room;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(inspect_azure::InspectAzure)
}
