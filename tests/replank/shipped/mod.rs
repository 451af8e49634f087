//! The shipped workflows: what `check` sees in them, and how users build on them.

mod kinds;
mod misspelt;
mod slots;

use crate::desk::Desk;

/// The path of a file of the test's own, as `--set` takes it.
fn path(desk: &Desk, file: &str) -> String {
    desk.path().join(file).display().to_string()
}
