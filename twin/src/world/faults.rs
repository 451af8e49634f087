//! The faults in force.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Key, World, cloud_key};
use crate::{Fault, Outcome};

#[derive(Default)]
pub(crate) struct Faults {
    pub throttled_until: Duration,
    pub unreachable_until: Duration,
    /// How often tokens were expired; one issued under a lower count is no longer good.
    pub token_epoch: u64,
    pub(super) template_rejection: Option<String>,
    /// The quota of cores, while a fault has lowered it.
    full_quota: Option<u32>,
    /// The pods that were not ready in the cluster that this one copies, and so never become so.
    pub(super) unready_pods: BTreeSet<Key>,
    /// The VMs whose kubelet is going to die: when it started, and how long it has.
    pub(super) doomed_kubelets: BTreeMap<String, (Duration, Duration)>,
    armed: Vec<Armed>,
}

/// A fault that waits for a VM, a pod or a request.
struct Armed {
    fault: Fault,
    /// How many of them it has met.
    met: Cell<u32>,
    /// For a fault that stands for a bad release: the version of the first VM that it met.
    release: OnceCell<String>,
    /// For a fault that lasts a while from then: when it first met something.
    first_met: OnceCell<Duration>,
}

impl Armed {
    fn is_of(&self, version: &str) -> bool {
        self.release.get_or_init(|| version.to_owned()) == version
    }

    /// Counts one more, and says how many came before.
    fn meet(&self) -> u32 {
        self.met.replace(self.met.get().saturating_add(1))
    }
}

/// `web-1` names neither `web-10` nor `web-16180339-0`.
fn names(part: &str, whole: &str) -> bool {
    let (part, whole) = (cloud_key(part), cloud_key(whole));
    let is_digit = |letter: char| letter.is_ascii_digit();
    let ends_in_index = part.trim_end_matches(is_digit).ends_with('-') && part.ends_with(is_digit);
    let splits_index = |at: usize| ends_in_index && whole[at + part.len()..].starts_with(is_digit);
    whole.match_indices(&part).any(|(at, _)| !splits_index(at))
        || matches!(Vec::from_iter(whole.split('-'))[..], [_, pool, _, index] if part == format!("{pool}-{index}"))
}

impl Faults {
    /// Counts a request against every fault that it matches, and gives the first that strikes.
    pub fn outcome_for(&mut self, request_method: &str, path: &str) -> Option<Outcome> {
        let mut struck = None;
        for armed in &self.armed {
            if let Fault::Request { method, path_contains, skip, times, outcome } = &armed.fault
                && (method.is_empty() || method.eq_ignore_ascii_case(request_method))
                && cloud_key(path).contains(&cloud_key(path_contains))
            {
                if armed.met.get() < *skip {
                    armed.meet();
                } else if struck.is_none() && armed.meet() - skip < *times {
                    struck = Some(*outcome);
                }
            }
        }
        struck
    }

    pub fn idle(&self) -> Vec<Fault> {
        self.armed.iter().filter(|it| it.met.get() == 0).map(|it| it.fault.clone()).collect()
    }

    /// The first fault that `applies`, which has then met something.
    fn meet(&self, applies: impl Fn(&Fault) -> bool) -> Option<&Fault> {
        let armed = self.armed.iter().find(|armed| applies(&armed.fault))?;
        armed.meet();
        Some(&armed.fault)
    }

    pub(super) fn fails_deployment(&mut self, name: &str) -> bool {
        self.armed.iter().any(|armed| {
            matches!(&armed.fault, Fault::FailDeployment { vm, times } if names(vm, name) && armed.meet() < *times)
        })
    }

    /// [`Faults::fails_deployment`], for the script that installs `version`.
    pub(super) fn fails_script(&self, name: &str, version: &str) -> bool {
        self.armed.iter().any(|armed| {
            matches!(&armed.fault, Fault::FailDeployment { vm, times } if names(vm, name) && armed.is_of(version) && armed.meet() < *times)
        })
    }

    /// [`Faults::meet`], among the faults of this version's release.
    fn meet_at(&self, version: &str, applies: impl Fn(&Fault) -> bool) -> Option<&Fault> {
        let armed = self.armed.iter().find(|it| applies(&it.fault) && it.is_of(version))?;
        armed.meet();
        Some(&armed.fault)
    }

    pub(super) fn fails_disks(&self, name: &str) -> bool {
        self.armed.iter().any(|armed| {
            matches!(&armed.fault, Fault::FailDisks { vm, times } if names(vm, name) && armed.meet() < *times)
        })
    }

    pub(super) fn never_joins(&self, name: &str) -> bool {
        self.meet(|it| matches!(it, Fault::NodeNeverJoins { vm } if names(vm, name))).is_some()
    }

    pub(super) fn never_initializes(&self, name: &str) -> bool {
        self.meet(|it| matches!(it, Fault::NodeNeverInitialized { vm } if names(vm, name)))
            .is_some()
    }

    pub(super) fn lacks_network(&self, name: &str) -> bool {
        self.meet(|it| matches!(it, Fault::NetworkUnavailable { vm } if names(vm, name))).is_some()
    }

    /// [`Faults::never_joins`], for a VM that is provisioned at `version`.
    pub(super) fn never_joins_at(&self, name: &str, version: &str) -> bool {
        let applies = |it: &Fault| matches!(it, Fault::NodeNeverJoins { vm } if names(vm, name));
        self.meet_at(version, applies).is_some()
    }

    /// For a master.
    pub(super) fn api_server_lifetime(&self, name: &str, version: &str) -> Option<Duration> {
        let applies =
            |it: &Fault| matches!(it, Fault::UnhealthyAfter { vm, .. } if names(vm, name));
        match self.meet_at(version, applies) {
            Some(Fault::UnhealthyAfter { after, .. }) => Some(*after),
            _ => None,
        }
    }

    pub(super) fn kubelet_lifetime(&self, name: &str, version: &str) -> Option<Duration> {
        let applies =
            |it: &Fault| matches!(it, Fault::KubeletDiesAfter { vm, .. } if names(vm, name));
        match self.meet_at(version, applies) {
            Some(Fault::KubeletDiesAfter { after, .. }) => Some(*after),
            _ => None,
        }
    }

    pub(super) fn is_stuck(&self, key: &Key) -> bool {
        self.meet(|it| matches!(it, Fault::StuckPod { pod } if names(pod, &key.to_string())))
            .is_some()
    }

    pub(super) fn denies_eviction(&self, key: &Key, now: Duration) -> bool {
        self.armed.iter().any(|armed| match &armed.fault {
            Fault::EvictionsDenied { pod, duration } if names(pod, &key.to_string()) => {
                armed.meet();
                now - *armed.first_met.get_or_init(|| now) < *duration
            }
            _ => false,
        })
    }

    pub(super) fn loses_data(&self) -> bool {
        self.meet(|it| *it == Fault::VolumesLoseData).is_some()
    }

    pub(super) fn boots_old_version(&self, name: &str) -> bool {
        self.meet(|it| matches!(it, Fault::BootsOldVersion { vm } if names(vm, name))).is_some()
    }
}

impl World {
    pub fn inject(&mut self, fault: Fault) {
        let mut met = 1;
        match &fault {
            Fault::RejectTemplate { message } => {
                self.faults.template_rejection = Some(message.clone())
            }
            Fault::Throttle { duration } => {
                self.faults.throttled_until = self.clock.after(*duration)
            }
            Fault::ApiOutage { duration } => {
                self.faults.unreachable_until = self.clock.after(*duration);
            }
            Fault::ExpireTokens => self.faults.token_epoch += 1,
            Fault::NoQuota => {
                let quota = &mut self.description.core_quota;
                self.faults.full_quota.get_or_insert(*quota);
                *quota = self.cloud.vms.values().map(|vm| vm.cores).sum::<u32>().min(*quota);
            }
            Fault::PowerOff { vm } => {
                let keys =
                    Vec::from_iter(self.cloud.vms.keys().filter(|key| names(vm, key)).cloned());
                keys.iter().for_each(|key| self.power_off(key));
                met = keys.len().min(1) as u32;
            }
            Fault::EtcdMemberDown { vm: part } => {
                let vms = self
                    .cloud
                    .vms
                    .values_mut()
                    .filter(|vm| vm.is_master() && names(part, &vm.name));
                met = 0;
                for guest in vms.filter_map(|vm| vm.guest.as_mut()) {
                    (guest.etcd_stopped, met) = (true, 1);
                }
            }
            Fault::ComponentDown { vm: part, component } => {
                let keys = self.cloud.master_keys.iter().filter(|key| names(part, key));
                met = 0;
                for key in Vec::from_iter(keys.cloned()) {
                    let guest = self.cloud.vms.get_mut(&key).and_then(|vm| vm.guest.as_mut());
                    guest.into_iter().for_each(|guest| guest.stopped.push(component.clone()));
                    let pod = Key::new("kube-system", &format!("{component}-{key}"));
                    self.timers.restless.wake([pod]);
                    met = 1;
                }
            }
            Fault::KubeletDiesAfter { .. }
            | Fault::FailDeployment { .. }
            | Fault::FailDisks { .. }
            | Fault::NodeNeverJoins { .. }
            | Fault::NodeNeverInitialized { .. }
            | Fault::NetworkUnavailable { .. }
            | Fault::BootsOldVersion { .. }
            | Fault::VolumesLoseData
            | Fault::UnhealthyAfter { .. }
            | Fault::StuckPod { .. }
            | Fault::EvictionsDenied { .. }
            | Fault::Request { .. } => met = 0,
        }
        self.faults.armed.push(Armed {
            fault,
            met: Cell::new(met),
            release: OnceCell::new(),
            first_met: OnceCell::new(),
        });
        self.settle();
    }

    pub fn clear_faults(&mut self) {
        let quota = &mut self.description.core_quota;
        *quota = self.faults.full_quota.unwrap_or(*quota);
        let Faults { token_epoch, unready_pods, .. } = std::mem::take(&mut self.faults);
        self.faults = Faults { token_epoch, unready_pods, ..Faults::default() };
        let guests = self.cloud.vms.values_mut().filter_map(|vm| vm.guest.as_mut());
        guests.for_each(|guest| (guest.etcd_stopped, guest.stopped) = (false, Vec::new()));
        self.settle();
    }
}
