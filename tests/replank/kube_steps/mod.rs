//! Every `kube/*` step against a real API server, and the same cases against the twin.
//!
//! `docs/contributing/testing.md` tells how to run them and how to add one.

mod calico;
mod cases;
mod drains;
mod fleet_jobs;
mod harness;
mod helm;
mod job;
mod snapshot;
mod twins_helm;
