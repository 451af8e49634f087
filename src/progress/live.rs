//! At a terminal: the board, drawn again and again, under a line for each thing that is over.

use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use console::{Term, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use jiff::Timestamp;
use replank_engine::{ErrorKind, Event, EventKind, Level, StepPath, TimeSpan};

use super::{Board, eprint, plain, printable};

const TICK: Duration = Duration::from_millis(500);
/// For the lines that are over.
const ROWS_LEFT_FREE: u16 = 4;

pub(super) struct Live {
    screen: MultiProgress,
    bar: ProgressBar,
    shown: Arc<Mutex<Shown>>,
}

#[derive(Default)]
struct Shown {
    board: Board,
    /// When the last event came: by the run's clock, and by the screen's.
    last_event: Option<(Timestamp, Duration)>,
}

impl Shown {
    fn text(&self, elapsed: Duration) -> String {
        let Some((time, seen)) = self.last_event else { return String::new() };
        let now = time.checked_add(elapsed.saturating_sub(seen)).unwrap_or(time);
        let (rows, columns) = Term::stderr().size();
        let rows = rows.saturating_sub(ROWS_LEFT_FREE).max(1);
        self.board.lines(now, columns.saturating_sub(1).into(), rows.into()).join("\n")
    }
}

impl Live {
    pub fn new() -> Self {
        let shown = Arc::new(Mutex::new(Shown::default()));
        let drawn = shown.clone();
        let draw = move |state: &ProgressState, out: &mut dyn Write| {
            let text = drawn.lock().unwrap_or_else(PoisonError::into_inner).text(state.elapsed());
            out.write_str(&text).ok();
        };
        let look = ProgressStyle::with_template("{board}");
        let look =
            look.unwrap_or_else(|_| ProgressStyle::default_spinner()).with_key("board", draw);
        let screen = MultiProgress::new();
        let bar = screen.add(ProgressBar::new_spinner().with_style(look));
        bar.enable_steady_tick(TICK);
        Self { screen, bar, shown }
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

    pub fn show(&mut self, event: &Event, took: TimeSpan) {
        let seen = self.bar.elapsed();
        {
            let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
            shown.board.apply(event);
            shown.last_event = Some((event.time, seen));
        }
        let path = &event.path;
        let line = |mark: console::StyledObject<&str>| {
            let place = if path.is_root() {
                String::new()
            } else {
                format!("{} ", style(label(path)).for_stderr().bold())
            };
            Some(format!(
                "{} {place}{}",
                mark.for_stderr(),
                printable(&plain::describe(event, took)?)
            ))
        };
        let lasting = match &event.kind {
            // Items, such as nodes, and the workflow's own steps; the rest would bury them.
            EventKind::StepSucceeded { .. }
                if path.as_str().ends_with(']') || !path.as_str().contains('/') =>
            {
                line(style("✓").green())
            }
            EventKind::StepFailed { error, .. } if error.kind == ErrorKind::Suspended => {
                line(style("‖").yellow())
            }
            EventKind::StepFailed { .. } => line(style("✗").red()),
            EventKind::Log { level: Level::Warning, .. } => line(style("!").yellow()),
            EventKind::Log { .. }
            | EventKind::Approved { .. }
            | EventKind::RunStarted { .. }
            | EventKind::RunAbandoned { .. } => line(style("·").dim()),
            _ => None,
        };
        lasting.into_iter().for_each(|line| self.suspend(|| eprint(line)));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// `pools[web]/nodes[vm-3]/surge/drain` is `vm-3 drain`: the innermost item, and the step.
pub(super) fn label(path: &StepPath) -> String {
    let path = printable(path.as_str());
    match path.rsplit_once('[').and_then(|(before, rest)| Some((before, rest.split_once(']')?))) {
        Some((before, (item, ""))) => {
            format!("{} {item}", before.rsplit('/').next().unwrap_or_default())
        }
        Some((_, (item, rest))) => {
            format!("{item} {}", rest.rsplit('/').next().unwrap_or_default())
        }
        None => path,
    }
}
