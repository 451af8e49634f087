//! `replank completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::document::write_document;
use crate::cli::Cli;
use crate::exit::{Exit, Fatal};

pub(super) fn completions(shell: Shell) -> Result<Exit, Fatal> {
    // The generator panics if a write fails, so it is not given stdout.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "replank", &mut script);
    write_document(&String::from_utf8_lossy(&script), None).map(|()| Exit::Done)
}
