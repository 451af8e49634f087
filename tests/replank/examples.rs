//! The examples work. Those that have a file of tests are in `users_tests`.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::workdir::{Ran, Workdir, repository};

#[test]
fn a_rust_step_runs_in_a_binary_of_its_own() {
    let program = Path::new(env!("CARGO_BIN_EXE_replank")).with_file_name("examples/own-step");
    assert!(program.exists(), "`cargo test` builds the example only without --test; use tests/run");
    let workflow = repository("examples/plugins/own-step.yaml");
    let run = |arguments: &[&str]| {
        Ran::of(
            Command::new(&program)
                .args(arguments)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    };
    run(&["rehearse", &workflow]).expect(0, &["nodes: 8"]);
    run(&["rehearse", &workflow, "--set", "at_least=9"]).expect(3, &["only 8 nodes take new pods"]);
    run(&["steps", "acme/count-nodes"]).expect(0, &["How many there must be."]);
    Workdir::new()
        .run(&format!("check '{workflow}'"))
        .expect(2, &["unknown step `acme/count-nodes`"]);
}

#[test]
fn the_fleet_is_rehearsed_as_its_first_line_says() {
    let text = std::fs::read_to_string(repository("examples/fleet/fleet.yaml")).unwrap();
    let line = text.split('`').nth(1).unwrap().strip_prefix("replank ").unwrap();
    let line = line.replace("examples/", &repository("examples/"));
    let said =
        ["waiting for an error rate under 1% in dev", "on a fleet: succeeded", "before: prod"];
    Workdir::new().run(&line).expect(0, &said);
}
