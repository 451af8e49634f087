//! The engine, through its public API, on a paused clock.

mod approvals;
mod bench;
mod checking;
mod cleanups;
mod expressions;
mod gates;
mod hooks;
mod http;
mod limits;
mod loops;
mod mangled;
mod pauses;
mod previews;
mod random_graphs;
mod resuming;
mod running;
mod script_checks;
mod scripts;
mod sharing;
mod state;
mod stopping;
mod verdicts;
mod workflow_inputs;
