//! The overview as lines that fit a terminal.

use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};
use jiff::Timestamp;
use replank_engine::Attempt;

use super::{Bar, Member, Overview};
use crate::progress::wording::label;
use crate::progress::{printable, rounded};

const LONGEST_BAR: usize = 40;
/// A shorter one would tell less than the numbers beside it.
const SHORTEST_BAR: usize = 6;
const NUMBERS: usize = "  100/100, 33 under way".len();

impl Overview<'_> {
    /// At most `rows` lines of at most `columns` columns, in colour if stderr takes it.
    pub fn lines(&self, now: Timestamp, columns: usize, rows: usize) -> Vec<String> {
        let widest = self.bars.iter().map(|bar| measure_text_width(&one_line(&bar.name))).max();
        let names = widest.unwrap_or(0).min(columns / 3);
        let mut bars = Vec::from_iter(&self.bars);
        let room = rows.saturating_sub(1) / 2;
        if bars.len() > room {
            bars.sort_by_key(|bar| (bar.under_way() == 0, bar.done() == bar.members.len()));
        }
        let bars =
            at_most(bars.iter().map(|bar| bar.line(names, columns)).collect(), room, "pools");

        // The longest wait is the one to look at.
        let mut running = Vec::from_iter(self.run.running().filter(|step| step.effect.is_some()));
        running.sort_by_key(|step| step.started);
        let steps = running.iter().map(|step| self.step_line(step, now, columns)).collect();
        let steps = at_most(steps, rows.saturating_sub(1 + bars.len()), "steps");
        let lines = [self.headline(now)].into_iter().chain(bars).chain(steps).take(rows);
        lines.map(|line| truncate_str(&line, columns, "…").into_owned()).collect()
    }

    fn step_line(&self, step: &Attempt, now: Timestamp, columns: usize) -> String {
        let doing = match &step.wait {
            Some(what) if columns < 80 => one_line(what),
            Some(what) => format!("waiting for {}", one_line(what)),
            None => one_line(step.uses.as_deref().unwrap_or_default()),
        };
        let (name, time) = (one_line(&label(self.run, &step.path)), since(step.started, now));
        format!("  {} {} {doing}", style(name).for_stderr().bold(), style(time).for_stderr().dim())
    }

    fn headline(&self, now: Timestamp) -> String {
        let pools = || self.bars.iter().filter(|bar| bar.is_pool);
        let (done, all) =
            pools().fold((0, 0), |(done, all), it| (done + it.done(), all + it.members.len()));
        let minutes = |left: Duration| Duration::from_secs(left.as_secs().div_ceil(60).max(1) * 60);
        let parts = [
            Some(format!("{} so far", since(self.run.began, now))),
            self.time_left(now).map(|left| format!("about {} left", rounded(minutes(left)))),
            (all > 0).then(|| format!("{done} of {all} machines done")),
        ];
        style(Vec::from_iter(parts.into_iter().flatten()).join(" · "))
            .for_stderr()
            .bold()
            .to_string()
    }
}

impl Bar {
    fn line(&self, names: usize, columns: usize) -> String {
        let (all, done, under_way) = (self.members.len(), self.done(), self.under_way());
        let name = one_line(&self.name);
        let mut line = pad_str(&name, names, Alignment::Left, Some("…")).into_owned();
        let length = columns.saturating_sub(names + 1 + NUMBERS).min(LONGEST_BAR);
        if length >= SHORTEST_BAR {
            let (full, begun) = (length * done / all, (length * (done + under_way)).div_ceil(all));
            let begun = if under_way == 0 { full } else { begun };
            line += &format!(
                " {}{}{}",
                style("█".repeat(full)).for_stderr().green(),
                style("▒".repeat(begun - full)).for_stderr().cyan(),
                style("·".repeat(length - begun)).for_stderr().dim(),
            );
        }
        line += &format!(" {done}/{all}");
        match self.count(|member| *member == Member::Failed) {
            0 => {}
            failed => {
                line += &format!(", {}", style(format!("{failed} failed")).for_stderr().red())
            }
        }
        if under_way > 0 {
            line += &format!(", {under_way} under way");
        }
        line
    }
}

fn since(start: Timestamp, now: Timestamp) -> String {
    rounded(Duration::from_secs(start.duration_until(now).unsigned_abs().as_secs()))
}

fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

fn at_most(mut lines: Vec<String>, room: usize, what: &str) -> Vec<String> {
    if lines.len() > room {
        let hidden = lines.split_off(room.saturating_sub(1)).len();
        lines.extend((room > 0).then(|| format!("  and {hidden} more {what}")));
    }
    lines
}
