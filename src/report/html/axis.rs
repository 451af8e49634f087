//! The axis of time that the charts share.

use std::time::Duration;

use maud::{Markup, html};

use super::percent;
use crate::progress::rounded;
use crate::report::history::History;

const MOST_TICKS: u64 = 9;
const TICK_SECONDS: [u64; 14] = [1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];

fn tick(history: &History<'_>) -> Duration {
    let seconds = history.length.as_secs();
    let tick = TICK_SECONDS.into_iter().find(|tick| seconds / tick < MOST_TICKS);
    Duration::from_secs(tick.unwrap_or(seconds.div_ceil(MOST_TICKS * 3600) * 3600))
}

/// The style that gives a section's tracks a line at each tick.
pub(super) fn grid(history: &History<'_>) -> String {
    format!("--tick:{:.3}%", percent(tick(history), history))
}

pub(super) fn row(history: &History<'_>) -> Markup {
    let ticks = (0..).map(|count| tick(history) * count);
    let ticks = ticks.take_while(|time| *time < history.length.mul_f64(0.97));
    let is_covered = |time: &Duration| {
        let distance = |resume: &Duration| percent(*time, history) - percent(*resume, history);
        history.resumes.iter().any(|resume| (-5.0..8.0).contains(&distance(resume)))
    };
    let at = |time| format!("left:{:.2}%", percent(time, history));
    html! {
        .row.axis {
            span {}
            div {
                @for time in ticks.filter(|time| !is_covered(time)) { span style=(at(time)) { (rounded(time)) } }
                @for time in &history.resumes {
                    b style=(at(*time)) title="The run was resumed here. The pause is left out." { "resumed" }
                }
            }
        }
    }
}
