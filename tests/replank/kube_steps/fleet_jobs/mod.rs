//! A fleet's runs as Jobs, on a real API server, scheduler and Job controller. The fleet's own clusters are twins.

mod kubelet;
mod management;

mod real {
    mod bundles;
    mod following;
}
