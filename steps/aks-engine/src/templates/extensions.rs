//! VM extensions: those of the apimodel's `extensionProfiles`, and those that no template has.
//!
//! The generator makes each profile a nested deployment for each VM, after that VM's provisioning script.

use serde_json::Value;

use super::slice::{DEPLOYMENT, EXTENSION, resources_of};
use crate::azure::Vm;
use crate::json::{at, object_mut, set, text};

/// On a new VM of a pool with extensions that are for a single VM: whether it is that one.
pub(crate) const SINGLE_EXTENSIONS: &str = "replank-single-extensions";

/// Names, in lower case and without an index, whose loss nobody would notice: those of any
/// release of the generator, and the one that resets a password.
const EXPENDABLE: [&str; 8] = [
    "cse",
    "cse-agent-",
    "cse-master-",
    "computeakslinuxbilling",
    "computeakswindowsbilling",
    "managedidentityextension",
    "enablevmaccess",
    "vmaccessforlinux",
];

/// The names of the VM's extensions that its successor would lack.
pub(crate) fn added_extensions<'a>(template: &Value, pool: &str, vm: &'a Vm) -> Vec<&'a str> {
    let resources = resources_of(template, pool);
    let generated = resources.filter(|(kind, _)| kind == EXTENSION || kind == DEPLOYMENT);
    // A name is an expression, which ends in the extension's own part.
    let generated = String::from_iter(generated.map(|(_, it)| it.to_string().to_lowercase()));
    let is_added = |name: &&str| {
        let name = name.to_lowercase();
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
        !EXPENDABLE.contains(&stem)
            && [&name, stem].iter().all(|it| !generated.contains(&format!("/{it}'")))
    };
    vm.extensions.iter().map(|id| id.name()).filter(is_added).collect()
}

/// The nested deployments that the template makes for the pool's VMs.
pub(crate) fn nested_deployments<'a>(
    template: &'a Value,
    pool: &str,
) -> impl Iterator<Item = &'a Value> {
    resources_of(template, pool).filter(|(kind, _)| kind == DEPLOYMENT).map(|(_, it)| it)
}

/// The names of those with `singleOrAll: single`, whose count is not computed from the pool's size.
pub(crate) fn single_extensions<'a>(template: &'a Value, pool: &str) -> Vec<&'a str> {
    let is_single = |it: &&Value| text(it, &["copy", "count"]).is_none_or(|n| !n.starts_with('['));
    let singles = nested_deployments(template, pool).filter(is_single);
    singles.filter_map(|it| text(it, &["name"])).collect()
}

/// Takes a nested deployment out of a slice. Each waits for the one before it, so the next takes over its wait.
pub(crate) fn leave_out(slice: &mut Value, name: &str) -> Option<()> {
    let resources = slice.get_mut("resources")?.as_array_mut()?;
    let position = resources.iter().position(|it| text(it, &["name"]) == Some(name))?;
    let dependencies = |it: &Value| at(it, &["dependsOn"]).as_array().cloned().unwrap_or_default();
    let earlier = dependencies(&resources.remove(position));
    for resource in resources {
        let rewired = dependencies(resource)
            .into_iter()
            .flat_map(|on| if on == name { earlier.clone() } else { vec![on] });
        set(object_mut(resource, &[])?, "dependsOn", rewired.collect());
    }
    Some(())
}
