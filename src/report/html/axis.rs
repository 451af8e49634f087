//! The axis of time that the charts share.

use std::time::Duration;

use maud::{Markup, html};
use replank_engine::RunState;

use super::percent;
use crate::progress::rounded;

const MOST_TICKS: u64 = 9;
const TICK_SECONDS: [u64; 14] = [1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];

fn tick(run: &RunState) -> Duration {
    let seconds = run.elapsed.as_secs();
    let tick = TICK_SECONDS.into_iter().find(|tick| seconds / tick < MOST_TICKS);
    Duration::from_secs(tick.unwrap_or(seconds.div_ceil(MOST_TICKS * 3600) * 3600))
}

/// The style that gives a section's tracks a line at each tick.
pub(super) fn grid(run: &RunState) -> String {
    format!("--tick:{:.3}%", percent(tick(run), run))
}

pub(super) fn row(run: &RunState) -> Markup {
    let ticks = (0..).map(|count| tick(run) * count);
    let ticks = ticks.take_while(|time| *time < run.elapsed.mul_f64(0.97));
    let is_covered = |time: &Duration| {
        let distance = |resume: &Duration| percent(*time, run) - percent(*resume, run);
        run.resumes.iter().any(|resume| (-5.0..8.0).contains(&distance(resume)))
    };
    let at = |time| format!("left:{:.2}%", percent(time, run));
    html! {
        .row.axis {
            span {}
            div {
                @for time in ticks.filter(|time| !is_covered(time)) { span style=(at(time)) { (rounded(time)) } }
                @for time in &run.resumes {
                    b style=(at(*time)) title="The run was resumed here. The pause is left out." { "resumed" }
                }
            }
        }
    }
}
