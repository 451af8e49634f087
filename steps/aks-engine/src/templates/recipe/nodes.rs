//! The recipe's part for the masters, the pools and their images.

use serde_json::json;

use super::{Object, Recipe, child, entries, is_at_least, pin, remove, set, word};

/// Hub's distros, oldest first, each with the first minor and patch of Kubernetes that goes with it.
///
/// A release of the generator knows only a few versions, so the version tells which distro the release has.
/// They came with aks-engine v0.63, and with aks-engine-azurestack v0.75.3 and v0.82.
const HUB_DISTROS: [(&str, (u64, u64)); 4] = [
    ("aks-ubuntu-16.04", (0, 0)),
    ("aks-ubuntu-18.04", (18, 18)),
    ("aks-ubuntu-20.04", (23, 15)),
    ("aks-ubuntu-22.04", (29, 15)),
];

impl Recipe<'_> {
    pub(super) fn nodes(&self, properties: &mut Object, notes: &mut Vec<String>) {
        if let Some(master) = child(properties, "masterProfile") {
            self.profile(master, notes);
        }
        for pool in entries(properties, "agentPoolProfiles") {
            self.profile(pool, notes);
            pin(pool, "acceleratedNetworkingEnabled", false);
            pin(pool, "acceleratedNetworkingEnabledWindows", false);
            pin(pool, "auditDEnabled", false);
            if word(pool, "availabilityProfile") != "availabilityset" {
                pin(pool, "vmssOverProvisioningEnabled", false);
            }
        }
        if let Some(windows) = child(properties, "windowsProfile") {
            remove(windows, "provisioningScriptsPackageURL");
            if self.upgrade_windows_vhd && is_the_generators_image(windows) {
                remove(windows, "WindowsSku");
                remove(windows, "imageVersion");
            }
        }
    }

    fn profile(&self, profile: &mut Object, notes: &mut Vec<String>) {
        let old = word(profile, "distro");
        let new = self.distro(&old);
        if new != old {
            notes.push(format!("the distro {old} becomes {new}"));
            set(profile, "distro", json!(new));
        }
        child(profile, "kubernetesConfig").into_iter().for_each(|it| self.kubelet(it, notes));
    }

    fn distro<'a>(&self, old: &'a str) -> &'a str {
        let renamed = match old {
            "aks" | "aks-docker-engine" => "aks-ubuntu-16.04",
            "aks-1804" => "aks-ubuntu-18.04",
            other => other,
        };
        let target = (self.target.minor(), self.target.patch().unwrap_or_default());
        // A distro never goes back, and one that is not in the list stays.
        let from_own = HUB_DISTROS.iter().skip_while(|(name, _)| *name != renamed);
        let newest = from_own.take_while(|(_, since)| *since <= target).last();
        newest.filter(|_| self.current.is_on_hub()).map_or(renamed, |(name, _)| name)
    }

    /// `config` is a `kubernetesConfig`: the cluster's, the masters' or a pool's.
    pub(super) fn kubelet(&self, config: &mut Object, notes: &mut Vec<String>) {
        let Some(flags) = child(config, "kubeletConfig") else { return };
        remove(flags, "--pod-infra-container-image");
        self.cloud_provider(flags, notes);
        let limit = word(flags, "--pod-max-pids").parse::<i64>().ok().filter(|limit| *limit > 0);
        let is_gated = word(flags, "--feature-gates").contains("supportpodpidslimit=true");
        if is_at_least(self.target, 14) && !(is_gated && limit.is_some()) {
            // A pool that sets none has the cluster's.
            if flags.contains_key("--pod-max-pids") {
                set(flags, "--pod-max-pids", json!("-1"));
            }
            notes.extend(
                limit.map(|limit| format!("the kubelet's --pod-max-pids of {limit} is lifted")),
            );
        }
    }
}

fn is_the_generators_image(windows: &Object) -> bool {
    let [publisher, offer, sku] =
        ["WindowsPublisher", "WindowsOffer", "WindowsSku"].map(|key| word(windows, key));
    match (&*publisher, &*offer) {
        ("microsoft-aks", "aks-windows") => sku.contains("ctrd") || sku.contains("smalldisk"),
        ("microsoftwindowsserver", "windowsserver") => true,
        _ => false,
    }
}
