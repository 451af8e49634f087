//! Decisions, as pure functions of what the steps have read.

pub(crate) mod apimodel;
pub(crate) mod batches;
pub(crate) mod blob_tags;
pub(crate) mod eviction;
pub(crate) mod flags;
pub(crate) mod hop;
pub(crate) mod inventory;
pub(crate) mod json;
pub(crate) mod keys;
pub(crate) mod kubeconfig;
pub(crate) mod manifest;
pub(crate) mod marks;
pub(crate) mod minors;
pub(crate) mod names;
pub(crate) mod needs;
pub(crate) mod node;
pub(crate) mod plan;
pub(crate) mod quorum;
pub(crate) mod quota;
pub(crate) mod recipe;
pub(crate) mod record;
pub(crate) mod roles;
pub(crate) mod rollout;
pub(crate) mod scale_set;
pub(crate) mod selection;
pub(crate) mod set_slice;
pub(crate) mod shape;
pub(crate) mod slice;
pub(crate) mod surge;
#[cfg(test)]
mod tests;
