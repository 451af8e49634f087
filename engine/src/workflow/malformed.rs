//! Says why a file is not YAML, in its author's terms.

use serde_saphyr::Error;
use serde_saphyr::budget::BudgetBreach;

use super::Reporter;
use super::yaml::span_of;
use crate::limits::{YAML_DEPTH, YAML_NODES};

/// Web pages and word processors put these where spaces were.
pub(super) const NO_BREAK_SPACE: char = '\u{a0}';

/// The first that stands for indentation, or for the space after a line's key.
pub(super) fn no_break_space(text: &str) -> Option<usize> {
    let is_syntax = |at: &usize| {
        let before =
            text[..*at].rsplit('\n').next().unwrap_or_default().trim_start_matches([' ', '-']);
        let is_key = |key: &str| {
            key.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-'))
        };
        before.is_empty() || before.strip_suffix(':').is_some_and(is_key)
    };
    text.match_indices(NO_BREAK_SPACE).map(|(at, _)| at).take(1000).find(is_syntax)
}

pub(super) fn report_syntax(error: &Error, reporter: &Reporter) {
    let span = error.location().map_or(0..0, |location| span_of(location, &reporter.text));
    if let Some((message, help)) = limit_behind(error) {
        return reporter.report(&span, message, help);
    }
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = message.split(" at line ").next().unwrap_or_default();
    let line_start =
        reporter.text.get(..span.start).and_then(|before| before.rfind('\n')).unwrap_or(0);
    let line = reporter.text[line_start..].trim_start().lines().next().unwrap_or_default();
    let help = match error {
        Error::MultipleDocuments { .. } => {
            "a file holds one workflow, or one set of inputs; remove the second `---`"
        }
        Error::DuplicateMappingKey { .. } => "rename one, or remove it",
        _ if line.contains("${{") => {
            "YAML reads `{`, `,`, ` #` and `: ` as its own: put the value with `${{ }}` in quotes"
        }
        _ => "",
    };
    reporter.report(&span, format!("invalid YAML: {message}"), help);
}

/// The parser's own words for a limit name its settings, which no user can reach.
fn limit_behind(error: &Error) -> Option<(String, &'static str)> {
    let too_deep = (
        format!("maps and lists are nested more than {YAML_DEPTH} deep"),
        "move a block to a sub-workflow",
    );
    let too_large = format!(
        "with its aliases expanded, this has more than {YAML_NODES} keys and values, or 64 MiB"
    );
    match error {
        Error::AliasError { error, .. } => limit_behind(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. }
        | Error::AliasReplayStackDepthExceeded { .. } => Some(too_deep),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            Some((too_large, "repeat steps with `for_each`"))
        }
        // The scanner has a limit of its own on `[` and `{`, and no type for it.
        other => other.to_string().contains("recursion limit").then_some(too_deep),
    }
}
