//! The time left, by the machines that are done.

use std::time::Duration;

use jiff::Timestamp;

use super::{Bar, CONTROL_PLANE, Member, Overview};

impl Overview<'_> {
    /// How long the remaining machines or items should take. `None` until one is done, and once all are.
    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        let is_control_plane = |bar: &&Bar| bar.name == CONTROL_PLANE;
        let usual = pace(self.bars.iter().filter(|bar| !is_control_plane(bar)))
            .or(pace(self.bars.iter()))?;
        let left = |bar: &Bar| bar.time_left(pace([bar].into_iter()).unwrap_or(usual), now);
        let control_plane: Duration = self.bars.iter().filter(is_control_plane).map(left).sum();
        let others = self.bars.iter().filter(|bar| !is_control_plane(bar));
        // Without a plan, each bar is of a loop that has started.
        let at_once = self.pools_at_once.unwrap_or(self.bars.len());
        Some(control_plane + side_by_side(others.map(left), at_once)).filter(|left| !left.is_zero())
    }
}

impl Bar {
    fn time_left(&self, each: Duration, now: Timestamp) -> Duration {
        let left = |member: &Member| match member {
            Member::Waiting => each,
            // One that is overdue still has a while to go.
            Member::UnderWay { since } => {
                each.saturating_sub(since.duration_until(now).unsigned_abs()).max(each / 20)
            }
            Member::Done { .. } | Member::Failed => Duration::ZERO,
        };
        if !self.batches.is_empty() {
            let slowest = |batch: &Vec<String>| {
                batch.iter().filter_map(|it| self.members.get(it)).map(left).max()
            };
            return self.batches.iter().filter_map(slowest).sum();
        }
        let mut jobs = Vec::from_iter(self.members.values().map(left).filter(|it| !it.is_zero()));
        jobs.sort();
        let mut jobs = jobs.into_iter();
        // A pool is led by one machine alone.
        let is_led = self.is_pool && self.done() == 0 && self.under_way() <= 1;
        let canary = is_led.then(|| jobs.next()).flatten().unwrap_or_default();
        canary + side_by_side(jobs, self.window.max(self.under_way()))
    }
}

/// The median, so that one machine which waited all night for a gate does not count.
fn pace<'a>(bars: impl Iterator<Item = &'a Bar>) -> Option<Duration> {
    let members = bars.flat_map(|bar| bar.members.values());
    let mut times = Vec::from_iter(members.filter_map(|member| match member {
        Member::Done { took } => Some(*took),
        _ => None,
    }));
    times.sort();
    times.get(times.len() / 2).copied()
}

/// How long jobs take if each starts as soon as one of `places` is free.
fn side_by_side(jobs: impl Iterator<Item = Duration>, places: usize) -> Duration {
    let mut free_at = Vec::new();
    for job in jobs {
        if free_at.len() < places {
            free_at.push(job);
        } else if let Some(soonest) = free_at.iter_mut().min() {
            *soonest += job;
        }
    }
    free_at.into_iter().max().unwrap_or_default()
}
