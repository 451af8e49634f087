//! What stops a run from outside: signals, and `--stop-after`.

use std::io;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::{Timestamp, Zoned, civil};
use replank_engine::TimeSpan;
use tokio::signal::unix::{Signal, SignalKind, signal};

static HAS_SEEN_CTRL_C: AtomicBool = AtomicBool::new(false);

/// Ctrl-C, SIGTERM and SIGHUP, which all mean the same to a run on this machine.
pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let hangup = (!ignores_hangups()).then(|| signal(SignalKind::hangup())).transpose()?;
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup,
        })
    }

    /// Whether [`Signals::next`] has ever returned for a Ctrl-C.
    pub fn has_seen_ctrl_c() -> bool {
        HAS_SEEN_CTRL_C.load(Ordering::Relaxed)
    }

    pub async fn next(&mut self) {
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            _ = self.interrupt.recv() => HAS_SEEN_CTRL_C.store(true, Ordering::Relaxed),
            _ = self.terminate.recv() => {}
            Some(()) = hangup => {}
        }
    }
}

/// Under `nohup` the run is meant to outlast its terminal, and listening would undo that.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 == 1)
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum StopAfter {
    Duration(Duration),
    /// The next time that the local clock shows this.
    TimeOfDay(civil::Time),
    Instant(Timestamp),
}

impl StopAfter {
    pub fn remaining(self) -> Duration {
        self.remaining_at(&Zoned::now())
    }

    pub fn remaining_at(self, now: &Zoned) -> Duration {
        let then = match self {
            Self::Duration(duration) => return duration,
            Self::Instant(instant) => Ok(instant),
            Self::TimeOfDay(time) => {
                let day = if time > now.time() { Ok(now.date()) } else { now.date().tomorrow() };
                day.and_then(|day| day.to_datetime(time).to_zoned(now.time_zone().clone()))
                    .map(|then| then.timestamp())
            }
        };
        then.ok()
            .and_then(|then| now.timestamp().duration_until(then).try_into().ok())
            .unwrap_or_default()
    }
}

impl FromStr for StopAfter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time_of_day = || {
            civil::Time::strptime("%H:%M", text)
                .or_else(|_| civil::Time::strptime("%H:%M:%S", text))
        };
        (text.parse().map(|TimeSpan(duration)| Self::Duration(duration)).ok())
            .or_else(|| text.parse().map(Self::Instant).ok())
            .or_else(|| time_of_day().map(Self::TimeOfDay).ok())
            .ok_or(
                "give a duration (4h), a time of day (05:30) or a timestamp (2027-01-09T05:30:00Z)",
            )
    }
}
