//! Everything that is printed about a run. It is all made from events.

mod fleet;
mod live;
mod log;
mod overview;
mod screen;
mod sighting;
mod stdout;
mod summary;
mod transcript;
mod wording;

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use console::style;
pub(crate) use fleet::{cluster_errors, detail, standing_table, table, tally};
use jiff::Timestamp;
use log::{Detail, Line, Log};
pub use overview::Overview;
use replank_engine::{Event, EventKind, Outline, RunState, TimeSpan};
pub(crate) use screen::{Prompt, Screen};
pub(crate) use sighting::{how_far, progress_lines, run_title, sighting_lines};
pub(crate) use stdout::{lost_output, note_printed, print, print_document};
pub(crate) use summary::{outputs_text, pending_text, skipped_text, verdict_text};
pub(crate) use transcript::Transcript;
pub(crate) use wording::{describe, pool_of};

use crate::cli::{Global, Output};

/// Progress on stderr: live at a terminal, and a timestamped log otherwise. With `--output json`, events on stdout too.
struct Progress {
    output: Output,
    /// What this process has done of the run.
    run: Arc<Mutex<RunState>>,
    /// A fleet has none, since its lines need nothing but their event.
    log: Option<Log>,
    verbose: bool,
    live: Option<live::Live>,
}

impl Progress {
    /// Without `steps`, it is that of a fleet.
    fn new(global: &Global, steps: Option<&[Outline]>) -> Self {
        let at_terminal = console::Term::stderr().is_term() && !console::is_dumb();
        let detail = match (global.verbose, at_terminal) {
            (true, _) => Detail::EveryStep,
            (false, true) => Detail::Terminal,
            (false, false) => Detail::Pipe,
        };
        let run = Arc::<Mutex<RunState>>::default();
        let view: live::View = match steps {
            Some(_) => |run, now, columns, rows| Overview::of(run).lines(now, columns, rows),
            None => fleet::overview,
        };
        let live = at_terminal.then(|| live::Live::new(run.clone(), view));
        let log = steps.map(|steps| Log::new(detail, steps));
        Self { output: global.output, verbose: global.verbose, run, log, live }
    }

    fn show(&mut self, event: &Event) {
        // The verdict is the command's to print, since it may have more to say.
        if self.output == Output::Json && !matches!(event.kind, EventKind::RunFinished(_)) {
            self.above_the_display(|| print(event.to_plain_json()));
        }
        if let EventKind::RunStarted { .. } = event.kind {
            *lock(&self.run) = RunState::default();
        }
        self.show_long_waits(event.time);
        lock(&self.run).apply(event);
        self.live.iter().for_each(live::Live::note_event);
        let lines = match &mut self.log {
            Some(log) => log.lines(&lock(&self.run), event),
            None => Vec::from_iter(fleet::line(&lock(&self.run), event)),
        };
        lines.iter().for_each(|line| self.print(line));
    }

    /// For an event of one cluster of a fleet, and the `lines` of its own log.
    fn show_of(&self, cluster: &str, event: &Event, lines: Vec<String>) {
        self.above_the_display(|| {
            if self.output == Output::Json {
                let mut json = event.to_plain_json();
                json["member"] = cluster.into();
                print(json);
            }
            let lines = lines.iter().filter_map(|line| line.split_once(' '));
            lines
                .for_each(|(time, text)| eprint(format!("{time} [{}] {text}", printable(cluster))));
        });
    }

    fn show_long_waits(&mut self, now: Timestamp) {
        let lines = self.log.as_mut().map(|log| log.long_waits(&lock(&self.run), now));
        lines.iter().flatten().for_each(|line| self.print(line));
    }

    fn print(&self, line: &Line) {
        if let Some(live) = &self.live {
            return live.print(line);
        }
        eprint(line.plain());
    }

    fn above_the_display(&self, print: impl FnOnce()) {
        match &self.live {
            Some(live) => live.suspend(print),
            None => print(),
        }
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// To the second, once it is more than one.
pub(crate) fn between(start: Timestamp, end: Timestamp) -> TimeSpan {
    let exact = start.duration_until(end).unsigned_abs();
    match exact.as_secs() {
        0 => TimeSpan(Duration::from_millis(exact.subsec_millis().into())),
        seconds => TimeSpan::seconds(seconds),
    }
}

/// In its two largest units, as in `2h 5m`.
pub(crate) fn rounded(time: Duration) -> String {
    TimeSpan(time).rounded()
}

/// Progress or an error, on stderr, in one write.
pub(crate) fn eprint(text: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("{text}\n").as_bytes()).ok();
}

pub(crate) fn error_text(message: &str, help: Option<&str>) -> String {
    let help =
        help.map(|help| format!("\n {} {}", style("help:").for_stderr().cyan(), printable(help)));
    format!(
        "{} {}{}",
        style("error:").for_stderr().red().bold(),
        printable(message),
        help.unwrap_or_default()
    )
}

/// Text from a cluster or a program must not steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    console::strip_ansi_codes(text)
        .chars()
        .filter(|letter| !letter.is_control() || matches!(letter, '\n' | '\t'))
        .collect()
}
