//! A fleet: its file, and its clusters as real ones.

mod file;
mod jobs;
mod local;
mod member;
mod stages;

pub(crate) use file::FleetFile;
pub(crate) use jobs::{Jobs, run_in_pod};
pub(crate) use local::{Local, RunSettings};
pub(crate) use member::{Member, on_its_own_thread};
