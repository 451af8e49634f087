//! Tests that need a program which may not be installed.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Once;

/// If set, a test that cannot run fails.
const EVERYTHING: &str = "REPLANK_TEST_EVERYTHING";

pub fn leave_out(said: &Once, what: &str) {
    assert!(std::env::var_os(EVERYTHING).is_none_or(|it| it.is_empty()), "cannot run {what}");
    // The output of `eprintln!` is hidden when a test passes.
    said.call_once(|| {
        writeln!(std::io::stderr(), "\nLEFT OUT, though shown as ok: {what}").ok();
    });
}

/// The program on the `PATH`. Without it, `test` is left out.
pub fn program(name: &str, test: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|it| it.join(name)).find(|it| it.is_file());
    if found.is_none() {
        leave_out(&Once::new(), &format!("{test}: it needs `{name}` on the PATH"));
    }
    found
}
