//! How often to ask Azure: within its rate limits, and seldom while an operation is known to need more time.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;

/// So that a failure, or an operation that is quicker this time, is still seen soon.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Azure's buckets since 2024, for reads, writes and deletes. A fifth is left for whoever shares the credential.
const BUCKETS: [(u32, Duration); 3] = [
    (200, Duration::from_millis(50)),
    (160, Duration::from_millis(125)),
    (160, Duration::from_millis(125)),
];

#[derive(Default)]
pub(crate) struct Pace {
    /// When each bucket is full again.
    full_at: [Duration; 3],
    /// For each kind of operation, a time within which none has finished.
    unfinished_for: BTreeMap<String, Duration>,
}

impl Pace {
    /// Takes a request's turn, and says how far from `now` that is.
    pub fn turn(&mut self, method: &Method, now: Duration) -> Duration {
        let bucket = match *method {
            Method::GET | Method::HEAD => 0,
            Method::DELETE => 2,
            _ => 1,
        };
        let (size, cost) = BUCKETS[bucket];
        self.full_at[bucket] = self.full_at[bucket].max(now) + cost;
        (self.full_at[bucket] - now).saturating_sub(cost * size)
    }

    /// How long an operation that has run for `elapsed` can be left alone.
    pub fn quiet(&self, doing: &str, elapsed: Duration) -> Duration {
        let known = self.unfinished_for.get(&kind_of(doing)).copied().unwrap_or_default();
        known.saturating_sub(elapsed).min(known / 2).min(LONGEST_PAUSE)
    }

    /// Whether the first look, after `interval`, would be too early, and the second not.
    pub fn takes_two(&self, doing: &str, interval: Duration) -> bool {
        self.unfinished_for
            .get(&kind_of(doing))
            .is_some_and(|known| (interval..2 * interval).contains(known))
    }

    /// An operation succeeded. It was last seen running after `running_at`, and seen done after `done_at`.
    pub fn learn(&mut self, doing: &str, running_at: Duration, done_at: Duration) {
        let known = self.unfinished_for.entry(kind_of(doing)).or_insert(running_at);
        // It was over before the look that came after a long pause, so the next may be too.
        if running_at < *known {
            *known = running_at.max(done_at.min(*known) * 3 / 4);
        }
    }
}

/// The words without what tells one machine of a pool from the next.
fn kind_of(doing: &str) -> String {
    let starts_a_number =
        |(at, _): &(usize, &str)| !doing[..*at].ends_with(|it: char| it.is_ascii_alphanumeric());
    let number = doing.match_indices(|it: char| it.is_ascii_digit()).find(starts_a_number);
    doing[..number.map_or(doing.len(), |(at, _)| at)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_refill_rate() {
        let mut pace = Pace::default();
        let turns =
            Vec::from_iter((0..220).map(|_| pace.turn(&Method::GET, Duration::ZERO).as_millis()));
        assert_eq!((turns[199], turns[200], turns[219]), (0, 50, 1000));
        assert_eq!(pace.turn(&Method::PUT, Duration::ZERO), Duration::ZERO);
        assert_eq!(pace.turn(&Method::GET, Duration::from_secs(2)), Duration::ZERO);
    }

    #[test]
    fn a_look_that_has_been_too_early_is_left_out() {
        let (mut pace, seconds) = (Pace::default(), Duration::from_secs);
        pace.learn("delete disk web-3", seconds(10), seconds(20));
        assert_eq!(
            [5, 10, 11].map(|interval| pace.takes_two("delete disk web-4", seconds(interval))),
            [false, true, false]
        );
    }

    #[test]
    fn each_pool_has_its_own_pace() {
        let kinds = ["k8s-master-31415926-0", "k8s-web-31415926-0", "k8s-web2-31415926-17"]
            .map(|vm| kind_of(&format!("delete VM {vm}")));
        assert_eq!(kinds, ["delete VM k8s-master-", "delete VM k8s-web-", "delete VM k8s-web2-"]);
    }

    #[test]
    fn a_slow_operation_teaches_patience_and_a_quick_one_takes_it_back() {
        let (mut pace, seconds) = (Pace::default(), Duration::from_secs);
        let quiet = |pace: &Pace, elapsed| pace.quiet("deploy web-7", seconds(elapsed)).as_secs();
        pace.learn("deploy master-0", seconds(900), seconds(910));
        assert_eq!(quiet(&pace, 0), 0);
        pace.learn("deploy web-3", seconds(340), seconds(350));
        assert_eq!([0, 300, 340].map(|elapsed| quiet(&pace, elapsed)), [60, 40, 0]);
        pace.learn("deploy web-4", seconds(0), seconds(60));
        assert_eq!([0, 45].map(|elapsed| quiet(&pace, elapsed)), [22, 0]);
    }
}
