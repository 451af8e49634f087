//! `replank man`.

use std::path::Path;

use crate::App;
use crate::cli::documented;
use crate::exit::{Exit, Fatal};
use crate::progress::note_printed;

pub(super) fn man(to: Option<&Path>, app: &App) -> Result<Exit, Fatal> {
    let command = documented(app).disable_help_subcommand(true);
    let Some(folder) = to else {
        note_printed(clap_mangen::Man::new(command).render(&mut std::io::stdout()));
        return Ok(Exit::Done);
    };
    clap_mangen::generate_to(command, folder).map(|()| Exit::Done).map_err(|error| {
        let message = format!("cannot write the man pages to {}: {error}", folder.display());
        let help = "name a folder that exists, and that you may write to, with --to";
        Fatal::new(Exit::Failed, message, help)
    })
}
