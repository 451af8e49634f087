//! The few programs whose behaviour in a container is modelled.

pub mod calico_node;
pub mod web_server;
