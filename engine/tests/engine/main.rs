//! The engine, through its public API, on a paused clock.

mod bench;
mod checking;
mod cleanups;
mod expressions;
mod loops;
mod random_graphs;
mod resuming;
mod running;
mod scripts;
mod stopping;
