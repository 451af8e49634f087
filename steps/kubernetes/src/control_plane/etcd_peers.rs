//! Which members etcd has besides the control-plane nodes, from the metrics of those that answer.
//!
//! The metrics port has no member list. But each member probes every other, started or not, and counts its
//! probes by peer. The count of a member that was removed is still shown, and stands still.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const PROBES: &str = "etcd_network_peer_round_trip_time_seconds_count{";
const OWN_ID: &str = "etcd_server_id{";
/// etcd 3.3 to 3.6 count a probe at least every 30 s.
const REMOVED_AFTER: Duration = Duration::from_secs(40);

/// What one member's metrics say of its peers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Probes {
    own_id: Option<String>,
    /// By peer's ID. Only a change matters, so the count stays text.
    counts: BTreeMap<String, String>,
}

impl Probes {
    /// `None` if they name no peer, as in a member's first seconds.
    pub fn from_metrics(metrics: &str) -> Option<Self> {
        let series = |name: &'static str, label: &'static str| {
            metrics.lines().filter_map(move |line| {
                let (labels, value) = line.strip_prefix(name)?.split_once("} ")?;
                let text = labels.split(',').find_map(|pair| pair.strip_prefix(label))?;
                Some((text.trim_matches('"').to_owned(), value.to_owned()))
            })
        };
        let own_id = series(OWN_ID, "server_id=").next().map(|(id, _)| id);
        let counts = BTreeMap::from_iter(series(PROBES, "To="));
        (!counts.is_empty()).then_some(Self { own_id, counts })
    }
}

/// One round of answers, by control-plane node. They date from some time between `asked` and `answered`.
pub(crate) struct Round {
    pub answers: BTreeMap<String, Probes>,
    pub asked: Duration,
    pub answered: Duration,
}

/// Tells members from removed ones, over several rounds.
#[derive(Default)]
pub(crate) struct PeerWatch {
    /// By control-plane node and peer: the count, and when it was first seen.
    counts: BTreeMap<(String, String), (String, Duration)>,
}

impl PeerWatch {
    /// The ID of each member beyond the control-plane nodes. A peer is one until it is seen to have been removed.
    pub fn further_members(&mut self, nodes: usize, round: &Round) -> Vec<String> {
        let (mut members, mut strangers) = (0, BTreeSet::new());
        for (member, probes) in &round.answers {
            let mut peers = Vec::new();
            for (peer, count) in &probes.counts {
                let now = (count.clone(), round.answered);
                let seen = self.counts.entry((member.clone(), peer.clone())).or_insert(now.clone());
                if seen.0 != *count {
                    *seen = now;
                }
                if round.asked.saturating_sub(seen.1) < REMOVED_AFTER {
                    peers.push(peer.as_str());
                }
            }
            members = members.max(peers.len() + 1);
            strangers.extend(peers);
        }
        strangers.retain(|id| round.answers.values().all(|it| it.own_id.as_deref() != Some(id)));
        let strangers = Vec::from_iter(strangers);
        match members.saturating_sub(nodes) {
            further if further == strangers.len() => {
                strangers.iter().map(|&id| id.into()).collect()
            }
            // A control-plane node that is silent has not said which ID is its own.
            further => vec![strangers.join(" or "); further],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each answer is a member's ID, and its count for each peer.
    fn round(seconds: [u64; 2], answers: &[(&str, &[(&str, u32)])]) -> Round {
        let probes = |(id, counts): &(&str, &[(&str, u32)])| {
            let lines =
                counts.iter().map(|(peer, count)| format!("{PROBES}To=\"{peer}\"}} {count}\n"));
            let metrics = format!("{OWN_ID}server_id=\"{id}\"}} 1\n{}", String::from_iter(lines));
            (format!("master-{id}"), Probes::from_metrics(&metrics).unwrap())
        };
        let [asked, answered] = seconds.map(Duration::from_secs);
        Round { answers: answers.iter().map(probes).collect(), asked, answered }
    }

    #[test]
    fn metrics_that_name_no_peer_are_no_answer() {
        let others = "etcd_network_peer_round_trip_time_seconds_sum{To=\"b\"} 0.1\n";
        for metrics in ["", "{\"kind\":\"Status\"}", "etcd_server_id{server_id=\"a\"} 1\n", others]
        {
            assert_eq!(Probes::from_metrics(metrics), None, "{metrics}");
        }
    }

    #[test]
    fn a_silent_node_is_no_further_member_and_hides_none() {
        let further = |answers| PeerWatch::default().further_members(3, &round([0, 0], answers));
        assert_eq!(further(&[("a", &[("b", 1), ("c", 1)])]), [""; 0]);
        let (a, b) = ([("b", 1), ("c", 1), ("x", 1)], [("a", 1), ("c", 1), ("x", 1)]);
        let answers = [("a", &a[..]), ("b", &b), ("c", &[("a", 1), ("b", 1)])];
        assert_eq!(further(&answers), ["x"]);
        assert_eq!(further(&answers[..2]), ["c or x"]);
    }

    #[test]
    fn a_peer_counts_until_its_probes_have_surely_stood_still() {
        let mut watch = PeerWatch::default();
        let mut further = |seconds: [u64; 2], count| {
            let peers = [("b", seconds[0] as u32), ("c", seconds[0] as u32), ("x", count)];
            watch.further_members(3, &round(seconds, &[("a", &peers)])).len()
        };
        assert_eq!(further([0, 10], 7), 1);
        assert_eq!(further([15, 60], 7), 1, "a slow answer may date from its start");
        assert_eq!(further([60, 60], 8), 1);
        assert_eq!(further([99, 99], 8), 1);
        assert_eq!(further([100, 100], 8), 0);
        assert_eq!(further([105, 105], 9), 1);
    }
}
