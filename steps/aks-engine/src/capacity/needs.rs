//! What a pool's VMs need from the region, as far as the template says it plainly.

use serde_json::Value;

use crate::azure::{Image, Usage};
use crate::json::{at, text};
use crate::templates::set_slice::set_resource;
use crate::templates::slice::vm_resource;

/// The name of the region's quota of cores.
pub(crate) const CORES: &str = "cores";
/// Enough for a variable that names a parameter. It also ends a loop.
const MOST_HOPS: usize = 4;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    pub size: Option<String>,
    /// `None` for a custom image.
    pub image: Option<Image>,
}

pub(crate) fn needs_of(template: &Value, parameters: &Value, pool: &str) -> Needs {
    let profile = vm_profile(template, pool);
    let size = text(profile, &["hardwareProfile", "vmSize"])
        .or_else(|| text(set_resource(template, pool)?, &["sku", "name"]));
    let read = |value| plain_text(template, parameters, value);
    let image = || {
        let part = |key| read(text(profile, &["storageProfile", "imageReference", key])?);
        Some(Image {
            publisher: part("publisher")?,
            offer: part("offer")?,
            sku: part("sku")?,
            version: part("version")?,
        })
    };
    Needs { size: size.and_then(read), image: image() }
}

/// The properties of each of the pool's VMs, whether in a scale set or not. Null for an unknown pool.
pub(crate) fn vm_profile<'a>(template: &'a Value, pool: &str) -> &'a Value {
    let of_set =
        || Some(at(set_resource(template, pool)?, &["properties", "virtualMachineProfile"]));
    vm_resource(template, pool)
        .map(|vm| at(vm, &["properties"]))
        .or_else(of_set)
        .unwrap_or(&Value::Null)
}

/// The parameters that the template declares, and that have neither a value nor a default.
pub(crate) fn missing_parameters<'a>(template: &'a Value, parameters: &Value) -> Vec<&'a str> {
    let declared = at(template, &["parameters"]).as_object().into_iter().flatten();
    let has_default = |declaration: &Value| {
        declaration
            .as_object()
            .is_some_and(|it| it.keys().any(|key| key.eq_ignore_ascii_case("defaultValue")))
    };
    let is_given = |name: &str| {
        ["value", "reference"].iter().any(|part| !at(parameters, &[name, part]).is_null())
    };
    declared
        .filter(|(name, it)| !has_default(it) && !is_given(name))
        .map(|(name, _)| name.as_str())
        .collect()
}

/// Follows `[variables('x')]` and `[parameters('x')]`. Anything more computed is ARM's to evaluate.
fn plain_text<'a>(
    template: &'a Value,
    parameters: &'a Value,
    mut value: &'a str,
) -> Option<String> {
    for _ in 0..MOST_HOPS {
        let Some(call) = value.strip_prefix('[') else { return Some(value.to_owned()) };
        value = match call.strip_suffix("')]")?.split_once("('")? {
            ("variables", name) => text(template, &["variables", name])?,
            ("parameters", name) => text(parameters, &[name, "value"])
                .or(text(template, &["parameters", name, "defaultValue"]))?,
            _ => return None,
        };
    }
    None
}

/// `freed` is the cores of a VM that is deleted first. A subscription can be over its quota
/// already, and then even a VM that has just been deleted cannot be made again.
pub(crate) fn core_shortfall(
    Usage { used, limit }: Usage,
    needed: u64,
    freed: u64,
) -> Option<String> {
    let peak = used.saturating_sub(freed) + needed;
    (needed > 0 && peak > limit).then(|| {
        format!(
            "it takes {peak} cores at the peak, and the quota is {limit}: {} short",
            peak - limit
        )
    })
}
