//! Each failure, with its log.

use maud::{Markup, html};

use super::prose;
use crate::progress::rounded;
use crate::report::history::{History, State};

const MOST_UNFOLDED: usize = 5;
const MOST_WITH_LOGS: usize = 200;

/// Those that stand come first, then those that a later attempt has overtaken.
pub(super) fn section(history: &History<'_>) -> Markup {
    let failed = history.spans.iter().filter(|it| it.is_origin && it.state == State::Failed);
    let mut failures = Vec::from_iter(failed.filter_map(|span| Some((span, span.error?))));
    failures.sort_by_key(|(span, _)| !history.stands(span));
    html! {
        @if !failures.is_empty() {
            section #failures {
                h2 { "Failures" }
                @for (position, (span, error)) in failures.into_iter().enumerate() {
                    @let stands = history.stands(span);
                    details open[stands && position < MOST_UNFOLDED] {
                        summary {
                            @if stands { span .badge.failed { "failed" } } @else { span .badge.stopped { "tried again" } }
                            " " code { (span.path.as_str()) } " " small { "at " (rounded(span.end)) }
                        }
                        p .message { (prose(&error.message)) }
                        @if let Some(help) = &error.help { p .quiet { (prose(help)) } }
                        @if position < MOST_WITH_LOGS { pre { (history.log(span).join("\n")) } }
                    }
                }
            }
        }
    }
}
