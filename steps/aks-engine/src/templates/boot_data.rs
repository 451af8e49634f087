//! What a template's boot data installs, whatever its tags say.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use replank_engine::Version;
use replank_kubernetes::files::unpack;
use replank_kubernetes::versions::{image_version, release};
use serde_json::Value;

use crate::capacity::needs::vm_profile;
use crate::json::{at, text};
use crate::names::MASTER;

const CONTROL_PLANE: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// The packed files that cloud-init writes on the pool's machines, by path.
pub(crate) fn files(template: &Value, pool: &str) -> BTreeMap<String, String> {
    let cloud_init = text(vm_profile(template, pool), &["osProfile", "customData"]);
    let file = |entry: &str| {
        let (_, content) = entry.split_once("!!binary |")?;
        let packed =
            BASE64_STANDARD.decode(content.split_whitespace().next()?.split('\'').next()?).ok()?;
        Some((entry.split_whitespace().next()?.trim_matches('"').to_owned(), unpack(&packed)?))
    };
    cloud_init.unwrap_or_default().split("- path:").skip(1).filter_map(file).collect()
}

/// Each component that a new machine of the pool starts, with its version if the template says it plainly.
pub(crate) fn versions(
    template: &Value,
    parameters: &Value,
    pool: &str,
    windows: bool,
) -> Vec<(&'static str, Option<Version>)> {
    let parameter = |name| text(parameters, &[name, "value"]);
    // Before 1.17 one image held every component, and its name was filled in at boot.
    let hyperkube = || image_version(parameter("kubernetesHyperkubeSpec")?);
    let kubelet = match windows {
        true => parameter("kubeBinariesVersion").and_then(release),
        false => script_version(template).or_else(hyperkube),
    };
    let mut versions = vec![("kubelet", kubelet)];
    if pool == MASTER {
        let files = files(template, pool);
        versions.extend(CONTROL_PLANE.map(|component| {
            let manifest = files.get(&format!("/etc/kubernetes/manifests/{component}.yaml"));
            let image =
                manifest.and_then(|it| it.split_once("image:")?.1.split_whitespace().next());
            (component, image.and_then(image_version).or_else(hyperkube))
        }));
    }
    versions
}

fn script_version(template: &Value) -> Option<Version> {
    let script = at(template, &["variables", "provisionScriptParametersCommon"]).as_str()?;
    release(script.split_once("KUBERNETES_VERSION=")?.1.split([' ', '\'']).next()?)
}
