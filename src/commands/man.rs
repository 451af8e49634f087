//! `replank man`.

use std::path::Path;

use clap::CommandFactory;

use crate::cli::Cli;
use crate::exit::{Exit, Fatal};

pub(super) fn man(to: Option<&Path>) -> Result<Exit, Fatal> {
    let command = Cli::command().disable_help_subcommand(true);
    let written = match to {
        Some(folder) => clap_mangen::generate_to(command, folder),
        None => clap_mangen::Man::new(command).render(&mut std::io::stdout()),
    };
    written.map(|()| Exit::Done).map_err(|error| {
        let place = to.map_or("stdout".to_owned(), |folder| folder.display().to_string());
        let help = "name a folder that exists, and that you may write to, with --to";
        Fatal::new(Exit::Failed, format!("cannot write the man pages to {place}: {error}"), help)
    })
}
