//! Who is in etcd's member list, and what a member's metrics tell of that.

use std::fmt::Write;

use super::World;

const FIRST_MASTER_ID: usize = 0xa0;
const FIRST_UNSTARTED_ID: usize = 0xf0;
/// How often etcd counts a probe of a peer that answers, and of one that does not.
const SECONDS_PER_PROBE: [u64; 2] = [30, 5];

impl World {
    pub fn add_etcd_member(&mut self) {
        self.description.unstarted_etcd_members += 1;
        self.settle();
    }

    pub fn remove_etcd_member(&mut self) {
        if let Some(left) = self.description.unstarted_etcd_members.checked_sub(1) {
            self.description.unstarted_etcd_members = left;
            self.etcd_removals.push(self.clock.now);
            self.settle();
        }
    }

    /// Each member's ID, and its name if it has ever started.
    pub(super) fn etcd_members(&self) -> impl Iterator<Item = (usize, Option<&str>)> {
        let masters = self.origin.etcd_disks.keys().map(|name| Some(name.as_str()));
        let unstarted = std::iter::repeat_n(None, self.description.unstarted_etcd_members);
        let first_unstarted = FIRST_UNSTARTED_ID + self.etcd_removals.len();
        (FIRST_MASTER_ID..).zip(masters).chain((first_unstarted..).zip(unstarted))
    }

    /// `None` unless that master's member runs.
    pub fn etcd_metrics(&self, master: &str) -> Option<String> {
        let vm = self.cloud.vms.get(master)?;
        let (version, booted_at) = (vm.etcd()?, vm.live_guest()?.booted_at);
        let (major, minor) = self.etcd_cluster_version;
        let mut text = String::new();
        let mut show = |name: &str, labels: String, value: u64| {
            writeln!(text, "{name}{labels} {value}").ok();
        };
        show("etcd_cluster_version", format!(r#"{{cluster_version="{major}.{minor}"}}"#), 1);
        show("etcd_server_has_leader", String::new(), 1);
        show("etcd_server_version", format!(r#"{{server_version="{version}"}}"#), 1);
        let members = self.etcd_members().map(|(id, name)| (id, name, self.clock.now));
        // A member keeps the count of a removed one until it restarts.
        let removed = (FIRST_UNSTARTED_ID..).zip(&self.etcd_removals);
        let removed = removed.filter(|(_, at)| **at >= booted_at).map(|(id, at)| (id, None, *at));
        for (id, name, until) in members.chain(removed) {
            if name == Some(master) {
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
