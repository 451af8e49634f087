//! replank from the outside: its binary, and its pipelines on the twin.
#![expect(clippy::disallowed_methods, reason = "tests set up real files, processes and servers")]

/// The sweeps spend a quarter of their time in the system's allocator. The binary keeps it, as it takes less memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

mod abandoned;
mod access;
mod addresses;
mod authoring;
mod autoscalers;
mod bad_input;
mod cloud_errors;
mod command_line;
mod control_plane;
mod defaults;
mod described;
mod desk;
mod discovery;
mod docs;
mod drains;
mod examples;
mod extensions;
mod faults;
mod finished_nodes;
mod first_reboot;
mod flags;
mod generator;
mod guards;
mod hooks;
mod identities;
mod interruption;
mod kube_steps;
mod kubeadm;
mod kubeconfigs;
mod left_out;
mod lock;
mod loopback;
mod migrations;
mod over_the_wire;
mod own_tags;
mod passed_on;
mod plan;
mod preflight;
mod probes;
mod profiles;
mod progress;
mod protection;
mod refresh;
mod reports;
mod rollback;
mod saved_files;
mod scale_sets;
mod scripted_reads;
mod selection;
mod shapes;
mod snapshots;
mod speed;
mod ssh;
mod stage;
mod stubs;
mod sweeps;
mod unavailable;
mod unix;
mod upgrade_test;
mod upgrades;
mod verify;
mod way_back;
