//! The recipe's part for addons and for the control plane's components.

use serde_json::{Value, json};

use super::{Object, Recipe, child, entries, entry, get, is_at_least, put, remove, set, word};

const NODE_MANAGER: &str = "cloud-node-manager";
const SECURITY_POLICY: &str = "pod-security-policy";

impl Recipe<'_> {
    pub(super) fn addons(&self, config: &mut Object, notes: &mut Vec<String>) {
        self.cloud_addons(config);
        if word(config, "networkPolicy") == "calico" {
            switch(config, "addons", "calico-daemonset", true);
        }
        switch(config, "addons", "azure-cni-networkmonitor", false);
        if !is_at_least(self.target, 25) {
            match entry(config, "addons", SECURITY_POLICY) {
                Some(addon) => super::pin(addon, "enabled", true),
                None => reset(config, "addons", SECURITY_POLICY),
            }
        }
        if let Some(addon) = entry(config, "addons", "cluster-autoscaler") {
            self.autoscaler_pools(addon);
        }
        for list in ["addons", "components"] {
            for entry in entries(config, list) {
                entries(entry, "containers").for_each(|container| remove(container, "image"));
                if list == "components" {
                    child(entry, "config").into_iter().for_each(|it| remove(it, "command"));
                }
                if *get(entry, "enabled") != false && !word(entry, "data").is_empty() {
                    let name = word(entry, "name");
                    notes.push(format!("{name} is given as `data`, so it is not updated"));
                }
            }
        }
        for (key, _) in
            config.iter().filter(|(_, value)| value.as_str().is_some_and(|it| !it.is_empty()))
        {
            let lower = key.to_lowercase();
            if lower.starts_with("custom")
                && ["image", "url"].iter().any(|end| lower.ends_with(end))
            {
                notes.push(format!("`{key}` is pinned in the apimodel, so it is not updated"));
            }
        }
    }

    /// What an external cloud provider needs.
    fn cloud_addons(&self, config: &mut Object) {
        if *get(config, "useCloudControllerManager") != true {
            return;
        }
        let has_windows = self.current.pools.iter().any(|pool| pool.windows);
        if self.current.is_on_hub() {
            reset(config, "addons", NODE_MANAGER);
            reset(config, "components", "cloud-controller-manager");
        } else if is_at_least(self.target, if has_windows { 18 } else { 16 }) {
            for name in ["azuredisk-csi-driver", "azurefile-csi-driver", NODE_MANAGER] {
                if entry(config, "addons", name).is_some_and(|it| *get(it, "enabled") != true) {
                    reset(config, "addons", name);
                }
            }
        }
    }

    /// Early releases had one pair of limits, which were the first pool's.
    fn autoscaler_pools(&self, addon: &mut Object) {
        if *get(addon, "enabled") != true || !get(addon, "pools").is_null() {
            return;
        }
        let mut old_limits = child(addon, "config");
        let pools = self.current.pools.iter().map(|pool| {
            let limits = ["min-nodes", "max-nodes"].map(|key| {
                let old = old_limits.as_mut().and_then(|limits| limits.shift_remove(key));
                (key, old.filter(|it| *it != "").unwrap_or(json!(pool.count.to_string())))
            });
            json!({"name": pool.name, "config": Value::from_iter(limits)})
        });
        let pools = pools.collect();
        set(addon, "pools", pools);
    }
}

pub(super) fn switch(config: &mut Object, list: &str, name: &str, enabled: bool) {
    entry(config, list, name).into_iter().for_each(|it| set(it, "enabled", json!(enabled)));
}

/// Switches it on, with nothing but the generator's defaults.
fn reset(config: &mut Object, list: &str, name: &str) {
    put(config, list, name, json!({"name": name, "enabled": true}));
}
