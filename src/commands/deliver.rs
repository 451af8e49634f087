//! A command's document, to a file or to stdout.
#![expect(clippy::disallowed_methods, reason = "the file is the command's own, and no step's")]

use std::io::Write;
use std::path::Path;

use crate::exit::{Exit, Fatal};

pub(super) fn deliver(document: &str, to: Option<&Path>) -> Result<(), Fatal> {
    let written = match to {
        Some(file) => std::fs::write(file, document),
        None => std::io::stdout().write_all(document.as_bytes()),
    };
    written.map_err(|error| {
        let place = to.map_or("to stdout".to_owned(), |file| file.display().to_string());
        let help = "name a file in a folder that exists, and that you may write to";
        Fatal::new(Exit::Failed, format!("cannot write {place}: {error}"), help)
    })
}
