//! Runs one test again inside a network namespace, since the node proxy refuses to dial loopback.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::BINARIES;
use super::process::{Process, new_folder};

/// The masters' addresses. They exist only inside the namespace, which has no way out.
pub const ADDRESSES: [&str; 3] = ["10.240.255.5", "10.240.255.6", "10.240.255.7"];
/// Set for the inner run, to the namespace of the outer one.
const OUTSIDE: &str = "REPLANK_TEST_OUTER_NAMESPACE";

fn current() -> Option<PathBuf> {
    std::fs::read_link("/proc/self/ns/net").ok()
}

pub fn is_entered() -> bool {
    std::env::var_os(OUTSIDE).is_some_and(|outside| current().is_some_and(|it| it != outside))
}

pub fn is_available() -> bool {
    enter().arg("true").output().is_ok_and(|output| output.status.success())
}

/// Takes a program and its arguments.
fn enter() -> Command {
    let addresses = ADDRESSES.map(|address| format!("ip address add {address}/32 dev lo"));
    let script = format!(
        r#"PATH="$PATH:/usr/sbin:/sbin"; ip link set lo up; {}; exec "$@""#,
        addresses.join("; ")
    );
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-ec", &script, "namespace"]);
    command
}

/// `test` is its whole path, with the crate's name.
pub fn rerun(test: &str, binaries: &Path) {
    let (_, test) = test.split_once("::").unwrap();
    let mut command = enter();
    command.arg(std::env::current_exe().unwrap()).args(["--exact", test, "--color=never"]);
    command.env(OUTSIDE, current().unwrap()).env(BINARIES, binaries);
    let mut inner = Process::start(&mut command, new_folder());
    let (status, output) = (inner.wait(), inner.output());
    assert!(status.success() && output.contains(" 1 passed"), "in its namespace:\n{output}");
}
