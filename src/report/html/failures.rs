//! Each failure, with its log.

use maud::{Markup, html};
use replank_engine::{Event, RunState, StepStatus};

use super::prose;
use crate::progress::rounded;
use crate::report::excerpt::excerpt;

const MOST_UNFOLDED: usize = 5;
const MOST_WITH_LOGS: usize = 200;

/// Those that stand come first, then those that a later attempt has overtaken.
pub(super) fn section(run: &RunState, events: &[Event]) -> Markup {
    let failed = run.attempts().iter().filter(|it| it.is_origin && it.status == StepStatus::Failed);
    let mut failures = Vec::from_iter(failed.filter_map(|step| Some((step, step.error.as_ref()?))));
    failures.sort_by_key(|(step, _)| !run.is_latest(step));
    html! {
        @if !failures.is_empty() {
            section #failures {
                h2 { "Failures" }
                @for (position, (step, error)) in failures.into_iter().enumerate() {
                    @let stands = run.is_latest(step);
                    details open[stands && position < MOST_UNFOLDED] {
                        summary {
                            @if stands { span .badge.failed { "failed" } } @else { span .badge.stopped { "tried again" } }
                            " " code { (step.path.as_str()) } " " small { "at " (rounded(step.end)) }
                        }
                        p .message { (prose(&error.message)) }
                        @if let Some(help) = &error.help { p .quiet { (prose(help)) } }
                        @if position < MOST_WITH_LOGS { pre { (excerpt(events, step).join("\n")) } }
                    }
                }
            }
        }
    }
}
