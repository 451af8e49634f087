//! The command that resumes a run, for `status` and `approve` to show.

use replank_engine::{Pipeline, Type};

use crate::connect::Implicit;

/// Secrets are masked by their place, however short they are. What the shell chose is spelt out.
pub(super) fn resume_command(
    words: impl Iterator<Item = String>,
    pipeline: &Pipeline,
    secret_flags: &[String],
    implicit: &Implicit,
) -> String {
    let secret_inputs =
        pipeline.inputs().iter().filter(|input| *input.ty.required() == Type::Secret);
    let prefixes = secret_inputs
        .flat_map(|input| [format!("{}=", input.name), format!("--set={}=", input.name)]);
    let prefixes = Vec::from_iter(prefixes.chain(secret_flags.iter().map(|it| format!("{it}="))));
    let mut words = Vec::from_iter(words.filter(|word| word != "--fresh"));
    let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let context = implicit.context.iter().flat_map(|name| ["--context".to_owned(), name.clone()]);
    words.splice(end_of_flags..end_of_flags, context);

    let mut follows_a_secret_flag = false;
    let shown = words.iter().map(|word| {
        let masked = match prefixes.iter().find(|prefix| word.starts_with(*prefix)) {
            _ if follows_a_secret_flag => "***".to_owned(),
            Some(prefix) => format!("{prefix}***"),
            None => quoted(word),
        };
        follows_a_secret_flag = secret_flags.contains(word);
        masked
    });
    let variable = implicit.variable.iter().map(|list| format!("KUBECONFIG={}", quoted(list)));
    Vec::from_iter(variable.chain(shown)).join(" ")
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}
