//! At a terminal: a line for each running step, with how long it has run and what it waits for.

use std::collections::BTreeMap;
use std::time::Duration;

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use replank_engine::{ErrorKind, Event, EventKind, Level, StepPath, TimeSpan};

use super::{eprint, plain, printable};

const TICK: Duration = Duration::from_millis(120);

#[derive(Default)]
pub(super) struct Live {
    screen: MultiProgress,
    running: BTreeMap<StepPath, ProgressBar>,
}

impl Live {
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
            EventKind::StepStarted { uses: Some(uses), effect: Some(_) } => {
                self.start(path, uses);
                None
            }
            EventKind::Waiting { what } => {
                self.running.get(path).inspect(|bar| {
                    bar.set_message(printable(&format!("waiting for {what}")).replace('\n', " "))
                });
                None
            }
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
        if matches!(
            event.kind,
            EventKind::StepSucceeded { .. } | EventKind::StepFailed { .. } | EventKind::StepStopped
        ) {
            // A script that is cut short takes the steps that it called with it.
            for (_, bar) in self.running.extract_if(path.clone().., |other, _| path.contains(other))
            {
                bar.finish_and_clear();
                self.screen.remove(&bar);
            }
        }
        lasting.into_iter().for_each(|line| self.suspend(|| eprint(line)));
    }

    fn start(&mut self, path: &StepPath, uses: &str) {
        let look = ProgressStyle::with_template(
            "{spinner:.cyan} {prefix:.bold} {elapsed_precise:.dim} {wide_msg}",
        );
        let bar = self.screen.add(ProgressBar::new_spinner());
        bar.set_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        bar.set_prefix(label(path));
        bar.set_message(uses.to_owned());
        bar.enable_steady_tick(TICK);
        self.running.insert(path.clone(), bar);
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.running.values().for_each(ProgressBar::finish_and_clear);
    }
}

/// `pools[web]/nodes[vm-3]/surge/drain` is `vm-3 drain`: the innermost item, and the step.
fn label(path: &StepPath) -> String {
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
