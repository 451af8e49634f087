//! A command's document, to a file or to stdout.
#![expect(clippy::disallowed_methods, reason = "the file is the command's own, and no step's")]

use std::io::ErrorKind::BrokenPipe;
use std::path::Path;

use crate::exit::{Exit, Fatal};
use crate::progress::print_document;

pub(super) fn write_document(document: &str, to: Option<&Path>) -> Result<(), Fatal> {
    let Some(file) = to else {
        print_document(document.as_bytes());
        return Ok(());
    };
    match std::fs::write(file, document) {
        Err(error) if error.kind() != BrokenPipe => {
            let help = "name a file in a folder that exists, and that you may write to";
            Err(Fatal::new(Exit::Failed, format!("cannot write {}: {error}", file.display()), help))
        }
        _ => Ok(()),
    }
}
