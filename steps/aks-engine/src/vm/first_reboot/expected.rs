//! Whether a new machine reboots after its deployment has ended.

use std::time::Duration;

use serde_json::Value;

use crate::apimodel::ApiModel;
use crate::json::{at, text};

/// The provisioning script ends with `shutdown -r 1` where a reboot is required.
const AFTER_PROVISIONING: Duration = Duration::from_secs(60);
/// The extension `windows-patches` schedules one.
const AFTER_WINDOWS_PATCHES: Duration = Duration::from_secs(5 * 60);
/// For the shutdown to reach the kubelet, whose next heartbeat is then from the new boot.
const SHUTDOWN: Duration = Duration::from_secs(30);

/// How long after its deployment a machine of the pool may still go down, if it may at all.
pub(crate) fn time_to_first_reboot(model: &ApiModel, pool: &str) -> Option<Duration> {
    let profile = model.profile(pool);
    let is = |value: &Value, word| value.as_str().is_some_and(|it| it.eq_ignore_ascii_case(word));
    if is(at(profile, &["osType"]), "Windows") {
        // Its own script reboots at once, before any kubelet has started.
        let mut extensions = at(profile, &["extensions"]).as_array().into_iter().flatten();
        let is_patched = extensions.any(|it| is(at(it, &["name"]), "windows-patches"));
        return is_patched.then_some(AFTER_WINDOWS_PATCHES + SHUTDOWN);
    }
    let is_prebuilt = text(profile, &["distro"]).is_some_and(|it| it.starts_with("aks"));
    let upgrades_packages = model.property(&["linuxProfile", "runUnattendedUpgradesOnBootstrap"])
        == true
        && model.property(&["featureFlags", "blockOutboundInternet"]) != true;
    let network = model.property(&["orchestratorProfile", "kubernetesConfig", "networkPlugin"]);
    (!is_prebuilt || upgrades_packages || is(network, "cilium"))
        .then_some(AFTER_PROVISIONING + SHUTDOWN)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn seconds(pool: Value, more: Value) -> Option<u64> {
        let mut properties = json!({
            "orchestratorProfile": {"orchestratorVersion": "1.33.4"},
            "masterProfile": {"count": 1, "dnsPrefix": "shop"},
            "certificateProfile": {"caCertificate": "a placeholder"},
            "agentPoolProfiles": [pool],
        });
        properties["agentPoolProfiles"][0]["name"] = json!("web");
        for (key, value) in more.as_object().unwrap() {
            properties[key] = value.clone();
        }
        let model = ApiModel::from_json(json!({ "properties": properties })).unwrap();
        time_to_first_reboot(&model, "web").map(|it| it.as_secs())
    }

    #[test]
    fn only_a_machine_that_may_reboot_is_waited_for() {
        let prebuilt = json!({"distro": "aks-ubuntu-22.04"});
        let upgrades = json!({"runUnattendedUpgradesOnBootstrap": true});
        let offline = json!({"blockOutboundInternet": true});
        let cilium = json!({"orchestratorVersion": "1.33.4", "kubernetesConfig": {"networkPlugin": "cilium"}});
        let patched = json!({"osType": "Windows", "extensions": [{"name": "windows-patches"}]});
        for (pool, more, expected) in [
            (&prebuilt, json!({}), None),
            (&json!({"distro": "ubuntu-22.04"}), json!({}), Some(90)),
            (&prebuilt, json!({"linuxProfile": upgrades}), Some(90)),
            (&prebuilt, json!({"linuxProfile": upgrades, "featureFlags": offline}), None),
            (&prebuilt, json!({"orchestratorProfile": cilium}), Some(90)),
            (&json!({"osType": "Windows"}), json!({"linuxProfile": upgrades}), None),
            (&patched, json!({}), Some(330)),
        ] {
            assert_eq!(seconds(pool.clone(), more.clone()), expected, "{pool} {more}");
        }
    }
}
