//! The check `hand_edits`: what kubeadm would undo of an operator's changes.

mod addons;
pub(crate) mod files;
pub(crate) mod on_addons;
pub(crate) mod on_node;
