//! At a terminal: the overview, drawn again and again, under a line for each thing that is over.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use console::{Term, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use jiff::Timestamp;
use replank_engine::RunState;

use super::log::{Line, LineKind};
use super::{eprint, lock, printable};

const TICK: Duration = Duration::from_millis(500);
/// For the lines that are over.
const ROWS_LEFT_FREE: u16 = 4;

/// Gives the lines for a run at some time, in so many columns and rows.
pub(super) type View = fn(&RunState, Timestamp, usize, usize) -> Vec<String>;

pub(super) struct Live {
    screen: MultiProgress,
    bar: ProgressBar,
    /// When the last event came, by the screen's clock.
    last_event: Arc<Mutex<Duration>>,
}

/// `silence` is the time since its last event.
fn overview(view: View, run: &RunState, silence: Duration) -> String {
    let Some(time) = run.last_event else { return String::new() };
    let now = time.checked_add(silence).unwrap_or(time);
    let (rows, columns) = Term::stderr().size();
    let rows = rows.saturating_sub(ROWS_LEFT_FREE).max(1);
    view(run, now, columns.saturating_sub(1).into(), rows.into()).join("\n")
}

impl Live {
    /// Drawing locks `run`, so nothing here may be called with that lock held.
    pub fn new(run: Arc<Mutex<RunState>>, view: View) -> Self {
        let last_event = Arc::new(Mutex::new(Duration::ZERO));
        let heard = last_event.clone();
        let draw = move |state: &ProgressState, out: &mut dyn Write| {
            let silence = state.elapsed().saturating_sub(*lock(&heard));
            out.write_str(&overview(view, &lock(&run), silence)).ok();
        };
        let look = ProgressStyle::with_template("{overview}");
        let look =
            look.unwrap_or_else(|_| ProgressStyle::default_spinner()).with_key("overview", draw);
        let screen = MultiProgress::new();
        let bar = screen.add(ProgressBar::new_spinner().with_style(look));
        bar.enable_steady_tick(TICK);
        Self { screen, bar, last_event }
    }

    pub fn suspend(&self, print: impl FnOnce()) {
        self.screen.suspend(print);
    }

    pub fn animate(&self, on: bool) {
        self.screen.clear().ok();
        self.screen.set_draw_target(if on {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        });
    }

    pub fn note_event(&self) {
        let now = self.bar.elapsed();
        *lock(&self.last_event) = now;
    }

    pub fn print(&self, Line { kind, subject, text, .. }: &Line) {
        let mark = match kind {
            LineKind::Done => style("✓").green(),
            LineKind::Suspended => style("‖").yellow(),
            LineKind::Failed => style("✗").red(),
            LineKind::Warning => style("!").yellow(),
            LineKind::UnderWay | LineKind::Note => style("·").dim(),
        };
        let subject = match subject.is_empty() {
            true => String::new(),
            false => format!("{} ", style(printable(subject)).for_stderr().bold()),
        };
        self.suspend(|| eprint(format!("{} {subject}{}", mark.for_stderr(), printable(text))));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
