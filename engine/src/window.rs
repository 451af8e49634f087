//! A maintenance window, such as `Mon-Fri 22:00-05:00 Europe/Berlin`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::expr::time_zone;

const EXAMPLE: &str = "as in \"Mon-Fri 22:00-05:00 Europe/Berlin\"";
const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// A weekly opening can fall wholly into the hour that daylight saving leaves out.
const DAYS_AHEAD: usize = 17;

/// The times at which a run may change its cluster, by the clock on the wall in one time zone.
#[derive(Debug, Clone)]
pub struct Window {
    text: String,
    /// The days on which it opens, from Monday.
    days: [bool; 7],
    opens: Time,
    closes: Time,
    zone: TimeZone,
}

/// One stretch of time in which a window is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Opening {
    /// Its first instant.
    pub opens: Timestamp,
    /// The first instant after it.
    pub closes: Timestamp,
}

impl Opening {
    /// How much of it is left at `now`, which is nothing before it opens.
    pub fn left(&self, now: Timestamp) -> Duration {
        let left = now.duration_until(self.closes).try_into().unwrap_or_default();
        if now < self.opens { Duration::ZERO } else { left }
    }
}

impl Window {
    /// The opening that `now` is in, or else the next. Those that touch are one.
    pub fn opening(&self, now: Timestamp) -> Opening {
        let today = self.zone.to_datetime(now).date();
        let first = today.yesterday().unwrap_or(today);
        let days = std::iter::successors(Some(first), |day| day.tomorrow().ok()).take(DAYS_AHEAD);
        let mut openings = days.filter_map(|day| self.on(day)).filter(|it| it.closes > now);
        let never = Opening { opens: Timestamp::MAX, closes: Timestamp::MAX };
        let first = openings.next().unwrap_or(never);
        openings.fold(first, |joined, next| match next.opens <= joined.closes {
            true => Opening { closes: next.closes, ..joined },
            false => joined,
        })
    }

    /// When it next opens after `now`.
    pub fn next_opens(&self, now: Timestamp) -> Timestamp {
        let Opening { opens, closes } = self.opening(now);
        if opens > now { opens } else { self.opening(closes).opens }
    }

    /// A time as the window's own clock shows it.
    pub fn show(&self, time: Timestamp) -> String {
        time.to_zoned(self.zone.clone()).strftime("%a %Y-%m-%d %H:%M %Z").to_string()
    }

    fn on(&self, day: Date) -> Option<Opening> {
        let last = if self.closes > self.opens { day } else { day.tomorrow().ok()? };
        let opens = self.first_shown(day.to_datetime(self.opens))?;
        let closes = self.first_shown(last.to_datetime(self.closes))?;
        (self.days[position(day.weekday())] && opens < closes).then_some(Opening { opens, closes })
    }

    /// When the clock first shows this time, or jumps over it.
    fn first_shown(&self, time: DateTime) -> Option<Timestamp> {
        let instants = self.zone.to_ambiguous_timestamp(time);
        let earlier = instants.earlier().ok()?;
        match instants.offset() {
            AmbiguousOffset::Gap { .. } => Some(self.zone.following(earlier).next()?.timestamp()),
            _ => Some(earlier),
        }
    }
}

fn position(day: Weekday) -> usize {
    day.to_monday_zero_offset().unsigned_abs().into()
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Word processors turn a hyphen into a dash.
        let text = Vec::from_iter(text.split_whitespace()).join(" ").replace('–', "-");
        let (rest, zone) = (text.rsplit_once(' '))
            .filter(|(_, zone)| zone.starts_with(char::is_alphabetic))
            .ok_or_else(|| format!("give the hours and then a time zone, {EXAMPLE}"))?;
        let rest = rest.replace(' ', "");
        let (days, hours) = rest.split_at(rest.find(|it: char| it.is_ascii_digit()).unwrap_or(0));
        let (opens, closes) = (hours.split_once('-'))
            .ok_or_else(|| format!("give the times at which it opens and closes, {EXAMPLE}"))?;
        if opens == closes {
            return Err(format!("it opens and closes at {opens}; a whole day is 00:00-24:00"));
        }
        let closes = if closes == "24:00" { Time::midnight() } else { time_of_day(closes)? };
        let (days, opens, zone) = (days_of(days)?, time_of_day(opens)?, time_zone(zone)?);
        Ok(Self { days, opens, closes, zone, text })
    }
}

fn time_of_day(text: &str) -> Result<Time, String> {
    Time::strptime("%H:%M", text)
        .map_err(|_| format!("`{text}` is not a time of day; give one window, {EXAMPLE}"))
}

fn days_of(text: &str) -> Result<[bool; 7], String> {
    let day = |name: &str| {
        let is_meant = |day: &&str| name.len() >= 3 && day.starts_with(&name.to_lowercase());
        (DAYS.iter().position(is_meant))
            .ok_or_else(|| format!("`{name}` is not a day; write days as in Mon-Fri or Sat,Sun"))
    };
    let mut days = [text.is_empty(); 7];
    for part in text.split(',').filter(|_| !text.is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (day(first)?, day(last)?);
        (first..=first + (last + 7 - first) % 7).for_each(|at| days[at % 7] = true);
    }
    Ok(days)
}
