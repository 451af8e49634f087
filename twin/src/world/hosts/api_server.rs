//! An API server's process, and the kubelets that keep their connections to it.

use std::time::Duration;

use super::{Outcome, Session};
use crate::Harm;

const FIRST_ID: u32 = 1000;

#[derive(Default)]
pub(super) struct Process {
    restarts: u32,
    back_at: Option<Duration>,
    /// Its clients went to the other servers as it stopped, and stay there until one of those does.
    is_deserted: bool,
}

impl Process {
    pub fn is_restarting(&self) -> bool {
        self.back_at.is_some()
    }
}

impl Session<'_> {
    pub(super) fn api_server_command(&mut self, words: &[&str]) -> Option<Outcome> {
        let runs = self.vm()?.api_server().is_some();
        Some(match *words {
            ["pgrep" | "pkill", .., "--exact", "kube-apiserver"] if !runs => {
                Err((1, String::new()))
            }
            ["pgrep", .., "--exact", "kube-apiserver"] => {
                Ok(format!("{}\n", FIRST_ID + self.host().api_server.restarts))
            }
            ["pkill", .., "--exact", "kube-apiserver"] => self.needs_root().map(|()| {
                self.stop_api_server();
                let back_at = self.world.clock.after(self.world.description.delays.static_pod);
                self.host().api_server.back_at = Some(back_at);
                String::new()
            }),
            _ => return None,
        })
    }

    pub(super) fn stop_api_server(&mut self) {
        self.blame_for_lapsed_lease();
        self.unseat_leaders();
        self.guest().into_iter().for_each(|guest| guest.api_server_dead = true);
        self.world.hosts.all.values_mut().for_each(|host| host.api_server.is_deserted = false);
        let process = &mut self.host().api_server;
        (process.restarts, process.is_deserted) = (process.restarts + 1, true);
    }

    pub(super) fn revive_api_server(&mut self) {
        if self.host().api_server.back_at.is_some_and(|moment| self.world.clock.reached(moment)) {
            self.host().api_server.back_at = None;
            self.guest().into_iter().for_each(|guest| guest.api_server_dead = false);
        }
    }

    /// Records the harm of stopping this master's etcd member now. With one master there is nowhere else to go.
    pub(super) fn blame_for_stalled_clients(&mut self) {
        let has_clients = self.vm().is_some_and(|vm| vm.api_server().is_some())
            && !self.host().api_server.is_deserted;
        if has_clients && self.world.cloud.masters().count() > 1 {
            self.world.record(Harm::KubeletsStalled { master: self.key.to_owned() });
        }
    }
}
