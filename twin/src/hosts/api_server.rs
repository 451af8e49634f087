//! An API server's process, and the kubelets that keep their connections to it.

use std::time::Duration;

use super::{Exit, Shell};
use crate::Harm;

const FIRST_ID: u32 = 1000;

#[derive(Default)]
pub(super) struct Process {
    restarts: u32,
    back_at: Option<Duration>,
    /// Its clients went to the other servers as it stopped, and stay there until one of those does.
    has_no_clients: bool,
}

impl Process {
    pub fn is_restarting(&self) -> bool {
        self.back_at.is_some()
    }
}

impl Shell<'_> {
    pub(super) fn api_server_command(&mut self, words: &[&str]) -> Option<Exit> {
        let runs = self.machine()?.api_server().is_some();
        Some(match *words {
            ["pgrep" | "pkill", .., "--exact", "kube-apiserver"] if !runs => {
                Err((1, String::new()))
            }
            ["pgrep", .., "--exact", "kube-apiserver"] => {
                Ok(format!("{}\n", FIRST_ID + self.host().api_server.restarts))
            }
            ["pkill", .., "--exact", "kube-apiserver"] => self.needs_root().map(|()| {
                self.stop_api_server();
                let back_at = self.cluster.clock.after(self.cluster.settings.delays.static_pod);
                self.host().api_server.back_at = Some(back_at);
                String::new()
            }),
            _ => return None,
        })
    }

    pub(super) fn stop_api_server(&mut self) {
        self.audit_lapsed_lease();
        self.cluster.restart_elections(self.name);
        self.boot().into_iter().for_each(|boot| boot.api_server_dead = true);
        self.hosts.all.values_mut().for_each(|host| host.api_server.has_no_clients = false);
        let process = &mut self.host().api_server;
        (process.restarts, process.has_no_clients) = (process.restarts + 1, true);
    }

    pub(super) fn revive_api_server(&mut self) {
        if self.host().api_server.back_at.is_some_and(|moment| self.cluster.clock.reached(moment)) {
            self.host().api_server.back_at = None;
            self.boot().into_iter().for_each(|boot| boot.api_server_dead = false);
        }
    }

    /// Records the harm of stopping this node's etcd member now. With one control-plane node there is nowhere else to go.
    pub(super) fn audit_stalled_clients(&mut self) {
        let has_clients = self.machine().is_some_and(|machine| machine.api_server().is_some())
            && !self.host().api_server.has_no_clients;
        if has_clients && self.cluster.machines.control_plane().count() > 1 {
            self.cluster.record(Harm::KubeletsStalled { master: self.name.to_owned() });
        }
    }
}
