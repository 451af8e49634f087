//! Who is in etcd's member list, and what a member's metrics tell of that.

use std::fmt::Write;

use crate::cluster::Cluster;

const FIRST_STARTED_ID: usize = 0xa0;
const FIRST_UNSTARTED_ID: usize = 0xf0;
/// How often etcd counts a probe of a peer that answers, and of one that does not.
const SECONDS_PER_PROBE: [u64; 2] = [30, 5];

impl Cluster {
    pub fn add_etcd_member(&mut self) {
        self.etcd.unstarted += 1;
        self.settle();
    }

    pub fn remove_etcd_member(&mut self) {
        if let Some(left) = self.etcd.unstarted.checked_sub(1) {
            self.etcd.unstarted = left;
            self.etcd.removals.push(self.clock.now);
            self.settle();
        }
    }

    /// Each member's ID, and its name if it has ever started.
    pub fn etcd_members(&self) -> impl Iterator<Item = (usize, Option<&str>)> {
        let started = self.etcd.members.keys().map(|name| Some(name.as_str()));
        let unstarted = std::iter::repeat_n(None, self.etcd.unstarted);
        let first_unstarted = FIRST_UNSTARTED_ID + self.etcd.removals.len();
        (FIRST_STARTED_ID..).zip(started).chain((first_unstarted..).zip(unstarted))
    }

    /// `None` unless that node's member runs.
    pub fn etcd_metrics(&self, node: &str) -> Option<String> {
        let machine = self.machines.get(node)?;
        let (version, booted_at) = (machine.etcd()?, machine.running()?.booted_at);
        let (major, minor) = self.etcd.version;
        let mut text = String::new();
        let mut show = |name: &str, labels: String, value: u64| {
            writeln!(text, "{name}{labels} {value}").ok();
        };
        show("etcd_cluster_version", format!(r#"{{cluster_version="{major}.{minor}"}}"#), 1);
        show("etcd_server_has_leader", String::new(), 1);
        show("etcd_server_version", format!(r#"{{server_version="{version}"}}"#), 1);
        let members = self.etcd_members().map(|(id, name)| (id, name, self.clock.now));
        // A member keeps the count of a removed one until it restarts.
        let removed = (FIRST_UNSTARTED_ID..).zip(&self.etcd.removals);
        let removed = removed.filter(|(_, at)| **at >= booted_at).map(|(id, at)| (id, None, *at));
        for (id, name, until) in members.chain(removed) {
            if name == Some(node) {
                show("etcd_server_id", format!(r#"{{server_id="{id:x}"}}"#), 1);
            } else {
                let period = SECONDS_PER_PROBE[usize::from(name.is_none())];
                let count = 1 + until.saturating_sub(booted_at).as_secs() / period;
                let labels = format!(r#"{{To="{id:x}"}}"#);
                show("etcd_network_peer_round_trip_time_seconds_count", labels, count);
            }
        }
        Some(text)
    }
}
