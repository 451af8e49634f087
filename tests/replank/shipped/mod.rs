//! The shipped workflows: what `check` sees in them, and how users build on them.

mod kinds;
mod misspelt;
mod slots;

use crate::workdir::Workdir;

/// The path of a file of the test's own, as `--set` takes it.
fn path(workdir: &Workdir, file: &str) -> String {
    workdir.path().join(file).display().to_string()
}
