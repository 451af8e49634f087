//! `replank completions`.

use clap_complete::Shell;

use super::document::write_document;
use crate::App;
use crate::cli::documented;
use crate::exit::{Exit, Fatal};

pub(super) fn completions(shell: Shell, app: &App) -> Result<Exit, Fatal> {
    // The generator panics if a write fails, so it is not given stdout.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut documented(app), "replank", &mut script);
    write_document(&String::from_utf8_lossy(&script), None).map(|()| Exit::Done)
}
