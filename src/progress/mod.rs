//! Everything that is printed about a run. It is all made from events.

mod board;
mod live;
mod plain;
mod screen;
mod stdout;
mod summary;

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

pub use board::Board;
pub(crate) use board::pool_of;
use console::style;
use jiff::Timestamp;
use live::label;
pub(crate) use plain::describe;
use replank_engine::{Event, EventKind, StepPath, TimeSpan};
pub(crate) use screen::{Prompt, Screen};
pub(crate) use stdout::{lost_output, note_printed, print, print_document};
pub(crate) use summary::{outputs_text, verdict_text};

use crate::cli::Output;

/// Progress on stderr: live at a terminal, and a line an event otherwise. With `--output json`, events on stdout too.
struct Progress {
    output: Output,
    live: Option<live::Live>,
    started: BTreeMap<StepPath, Timestamp>,
}

impl Progress {
    pub fn new(output: Output) -> Self {
        let at_terminal = console::Term::stderr().is_term() && !console::is_dumb();
        Self { output, live: at_terminal.then(live::Live::new), started: BTreeMap::new() }
    }

    pub fn show(&mut self, event: &Event) {
        // The verdict is the command's to print, since it may have more to say.
        if self.output == Output::Json && !matches!(event.kind, EventKind::RunFinished(_)) {
            match &self.live {
                Some(live) => live.suspend(|| print(event.to_plain_json())),
                None => print(event.to_plain_json()),
            }
        }
        let took = self
            .started
            .get(&event.path)
            .map(|started| between(*started, event.time))
            .unwrap_or_default();
        if let EventKind::StepStarted { .. } = event.kind {
            self.started.insert(event.path.clone(), event.time);
        }
        match &mut self.live {
            Some(live) => live.show(event, took),
            None => plain::show(event, took),
        }
    }

    /// A line of the command's own, above any live display.
    pub fn note(&self, text: &str) {
        match &self.live {
            Some(live) => live.suspend(|| eprint(text)),
            None => eprint(text),
        }
    }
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
