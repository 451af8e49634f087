//! Usage errors, which quote the word that is wrong unless it may be a secret.

use std::ffi::OsString;

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};

use super::Cli;

const SET: &str = "--set";

/// `error`, or one that does not repeat what was meant as the value of `--set` or of one of `secret_flags`.
pub(super) fn without_secrets(
    error: clap::Error,
    words: &[OsString],
    secret_flags: &[String],
) -> clap::Error {
    let words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
    let quoted =
        [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue];
    let quoted =
        Vec::from_iter(quoted.into_iter().filter_map(|it| Some(error.get(it)?.to_string())));
    // Of `-abc`, clap quotes `-a`.
    let is_quoted = |word: &String| {
        quoted.iter().any(|it| it == word || it.starts_with('-') && word.starts_with(it))
    };
    for (at, word) in words.iter().enumerate() {
        let flag = word.split('=').next().unwrap_or_default();
        if (flag == SET || secret_flags.iter().any(|it| it == flag))
            && meant_as_value(&words[at..]).iter().any(is_quoted)
        {
            let value = if flag == SET { " KEY=VALUE" } else { "=SECRET" };
            let message = format!(
                "unexpected word after {flag}, which is not shown since it may be a secret\n\n  \
                 tip: write {flag}{value} with no space around the `=`, and quote a value that has spaces"
            );
            return Cli::command().error(ErrorKind::UnknownArgument, message);
        }
    }
    let stray = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    match stray.split_once('=').filter(|_| !stray.starts_with('-')) {
        Some((key, _)) => {
            let message = format!(
                "unexpected argument '{key}=…', whose value is not shown since it may be a secret\n\n  \
                 tip: to give an input, write --set {key}=VALUE"
            );
            Cli::command().error(ErrorKind::UnknownArgument, message)
        }
        None => error,
    }
}

/// Of the words that start with the flag: those up to the next flag, and a value that looks like one.
fn meant_as_value(words: &[String]) -> &[String] {
    let lacks_value =
        |assignment: &str| assignment.split_once('=').is_none_or(|it| it.1.is_empty());
    let value_at = match (words[0].as_str(), words.get(1)) {
        (SET, Some(assignment)) if lacks_value(assignment) => 2,
        (flag, _) => usize::from(lacks_value(flag.strip_prefix("--set=").unwrap_or(flag))),
    };
    let next_flag = (value_at + 1..words.len()).find(|at| words[*at].starts_with('-'));
    &words[1..next_flag.unwrap_or(words.len())]
}
