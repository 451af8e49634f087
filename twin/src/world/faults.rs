//! The faults in force.

use std::time::Duration;

use super::{World, cloud_key};
use crate::{Fault, Outcome};

#[derive(Default)]
pub(crate) struct Faults {
    pub throttled_until: Duration,
    pub unreachable_until: Duration,
    /// How often tokens were expired; one issued under a lower count is no longer good.
    pub token_epoch: u64,
    pub(super) template_rejection: Option<String>,
    /// Those that wait for a VM or a request.
    armed: Vec<Fault>,
}

fn names(part: &str, whole: &str) -> bool {
    cloud_key(whole).contains(&cloud_key(part))
}

impl Faults {
    /// Counts a request against every fault that it matches, and gives the first that strikes.
    pub fn outcome_for(&mut self, request_method: &str, path: &str) -> Option<Outcome> {
        let mut struck = None;
        for fault in &mut self.armed {
            if let Fault::Request { method, path_contains, skip, times, outcome } = fault
                && (method.is_empty() || method.eq_ignore_ascii_case(request_method))
                && names(path_contains, path)
            {
                if *skip > 0 {
                    *skip -= 1;
                } else if *times > 0 && struck.is_none() {
                    *times -= 1;
                    struck = Some(*outcome);
                }
            }
        }
        struck
    }

    pub(super) fn fails_deployment(&mut self, name: &str) -> bool {
        self.armed.iter_mut().any(|fault| match fault {
            Fault::FailDeployment { vm, times } if *times > 0 && names(vm, name) => {
                *times -= 1;
                true
            }
            _ => false,
        })
    }

    pub(super) fn never_joins(&self, name: &str) -> bool {
        self.armed.iter().any(|it| matches!(it, Fault::NodeNeverJoins { vm } if names(vm, name)))
    }

    pub(super) fn api_server_lifetime(&self, name: &str) -> Option<Duration> {
        self.armed.iter().find_map(|fault| match fault {
            Fault::UnhealthyAfter { vm, after } if names(vm, name) => Some(*after),
            _ => None,
        })
    }

    pub(super) fn boots_old_version(&self, name: &str) -> bool {
        self.armed.iter().any(|it| matches!(it, Fault::BootsOldVersion { vm } if names(vm, name)))
    }
}

impl World {
    pub fn inject(&mut self, fault: Fault) {
        match fault {
            Fault::RejectTemplate { message } => self.faults.template_rejection = Some(message),
            Fault::Throttle { duration } => {
                self.faults.throttled_until = self.clock.after(duration)
            }
            Fault::ApiOutage { duration } => {
                self.faults.unreachable_until = self.clock.after(duration);
            }
            Fault::ExpireTokens => self.faults.token_epoch += 1,
            Fault::PowerOff { vm } => {
                let keys = self.cloud.vms.keys().filter(|key| names(&vm, key));
                for key in keys.cloned().collect::<Vec<_>>() {
                    self.power_off(&key);
                }
            }
            Fault::EtcdMemberDown { vm: part } => {
                let vms = self.cloud.vms.values_mut().filter(|vm| names(&part, &vm.name));
                vms.filter_map(|vm| vm.guest.as_mut()).for_each(|guest| guest.etcd_stopped = true);
            }
            Fault::FailDeployment { .. }
            | Fault::NodeNeverJoins { .. }
            | Fault::BootsOldVersion { .. }
            | Fault::UnhealthyAfter { .. }
            | Fault::Request { .. } => self.faults.armed.push(fault),
        }
        self.settle();
    }

    pub fn clear_faults(&mut self) {
        self.faults = Faults { token_epoch: self.faults.token_epoch, ..Faults::default() };
        let guests = self.cloud.vms.values_mut().filter_map(|vm| vm.guest.as_mut());
        guests.for_each(|guest| guest.etcd_stopped = false);
        self.settle();
    }
}
