//! replank from the outside: its binary, and its pipelines on the twin.
#![expect(clippy::disallowed_methods, reason = "tests set up real files, processes and servers")]

mod access;
mod authoring;
mod bad_input;
mod cloud_errors;
mod command_line;
mod control_plane;
mod desk;
mod discovery;
mod docs;
mod drains;
mod examples;
mod faults;
mod flags;
mod generator;
mod guards;
mod hooks;
mod interruption;
mod kube_steps;
mod loopback;
mod over_the_wire;
mod plan;
mod preflight;
mod profiles;
mod refresh;
mod rollback;
mod saved_files;
mod scale_sets;
mod scripted_reads;
mod shapes;
mod speed;
mod stage;
mod stubs;
mod sweeps;
mod upgrades;
mod verify;
