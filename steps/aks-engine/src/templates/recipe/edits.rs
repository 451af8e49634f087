//! What an operator has changed in the apimodel since its templates were generated.

use serde_json::{Value, json};

use crate::apimodel::ApiModel;
use crate::capacity::needs::{needs_of, vm_profile};
use crate::json::{at, object_mut, remove, set, spelling, text};
use crate::names::MASTER;

const PRINCIPAL: &str = "servicePrincipalProfile";
/// The service principal's fields, and the parameters that carry them.
const CREDENTIAL: [(&str, &str); 2] =
    [("clientId", "servicePrincipalClientId"), ("secret", "servicePrincipalClientSecret")];
/// Other settings that reach a parameter as they are.
const PLAIN: [(&[&str], &str); 3] = [
    (&["linuxProfile", "adminUsername"], "linuxAdminUsername"),
    (&["windowsProfile", "adminPassword"], "windowsAdminPassword"),
    (&["orchestratorProfile", "kubernetesConfig", "etcdVersion"], "etcdVersion"),
];

/// Gives older templates the service principal of `current`, since theirs may have been revoked.
pub(crate) fn carry_credential(current: &ApiModel, model: &mut ApiModel, parameters: &mut Value) {
    let mut json = model.json().clone();
    for (field, parameter) in CREDENTIAL {
        if let Some(value) = current.property(&[PRINCIPAL, field]).as_str()
            && !value.is_empty()
            && text(parameters, &[parameter, "value"]).is_some()
            && let Some(entry) = object_mut(parameters, &[parameter])
            && let Some(principal) = object_mut(&mut json, &["properties", PRINCIPAL])
        {
            set(entry, "value", json!(value));
            set(principal, field, json!(value));
        }
    }
    if let Ok(changed) = ApiModel::from_json(json) {
        *model = changed;
    }
}

/// Makes `parameters` deploy the service principal that `from` does.
pub(crate) fn copy_deployed_credential(from: &Value, parameters: &mut Value) {
    for (_, name) in CREDENTIAL {
        if let Some((own, entry)) = parameters.get_mut(name).zip(from.get(name)) {
            own.clone_from(entry);
        }
    }
}

/// The client id and the secret that new nodes get, unless they come from a key vault.
pub(crate) fn deployed_credential(parameters: &Value) -> Option<(&str, &str)> {
    let [id, secret] = CREDENTIAL.map(|(_, parameter)| text(parameters, &[parameter, "value"]));
    id.zip(secret)
}

/// A setting of `model` that the template does not deploy. Only a few can be told without the generator.
pub(crate) fn first_mismatch(
    model: &ApiModel,
    template: &Value,
    parameters: &Value,
) -> Option<String> {
    let differs = |wanted: &Value, deployed: Option<&str>| {
        wanted.as_str().zip(deployed).is_some_and(|(wanted, deployed)| wanted != deployed)
    };
    let parameter = |name| text(parameters, &[name, "value"]);
    if let Some((path, _)) =
        PLAIN.iter().find(|(it, name)| differs(model.property(it), parameter(name)))
    {
        return Some(format!("`{}`", path.join(".")));
    }
    let key = at(&model.property(&["linuxProfile", "ssh", "publicKeys"])[0], &["keyData"]);
    if differs(key, parameter("sshRSAPublicKey")) {
        return Some("`linuxProfile.ssh`".to_owned());
    }
    model.pools.iter().map(|pool| pool.name.as_str()).chain([MASTER]).find_map(|pool| {
        let (profile, size) = (model.profile(pool), needs_of(template, parameters, pool).size);
        let setting = match differs(at(profile, &["vmSize"]), size.as_deref()) {
            true => "vmSize",
            false => missing_kubelet_flag(profile, vm_profile(template, pool))?,
        };
        Some(format!("`{setting}` of the pool {pool}"))
    })
}

fn missing_kubelet_flag<'a>(profile: &'a Value, vm: &Value) -> Option<&'a str> {
    let (_, rest) = text(vm, &["osProfile", "customData"])?.split_once("KUBELET_CONFIG=")?;
    let deployed = Vec::from_iter(rest.lines().next()?.split(' '));
    let flags = at(profile, &["kubernetesConfig", "kubeletConfig"]).as_object()?;
    // The template escapes other values.
    let is_plain = |value: &&str| !value.contains([' ', '\'', '"', '\\']);
    let is_missing = |(flag, value): &(&String, &Value)| {
        (value.as_str().filter(is_plain))
            .is_some_and(|value| !deployed.contains(&&*format!("{flag}={value}")))
    };
    flags.iter().find(is_missing).map(|(flag, _)| flag.as_str())
}

/// Makes in `into` the changes that turned `base` into `edited`. Lists of named entries go by name.
pub(crate) fn apply_edits(base: &Value, edited: &Value, into: &mut Value) {
    let name = |entry: &Value| text(entry, &["name"]).map(str::to_owned);
    let named = |list: &[Value], like: &Value| list.iter().position(|it| name(it) == name(like));
    match (base, edited, into) {
        _ if base == edited => {}
        (Value::Object(old), Value::Object(new), Value::Object(into)) => {
            old.keys().filter(|key| at(edited, &[key]).is_null()).for_each(|key| remove(into, key));
            for (key, value) in new.iter().filter(|(key, value)| at(base, &[key]) != *value) {
                let target = into.entry(spelling(into, key).to_owned()).or_insert(Value::Null);
                apply_edits(at(base, &[key]), value, target);
            }
        }
        (Value::Array(old), Value::Array(new), Value::Array(into))
            if old.iter().chain(new).all(|entry| name(entry).is_some()) =>
        {
            into.retain(|entry| named(old, entry).is_none() || named(new, entry).is_some());
            for entry in new.iter().filter(|entry| !old.contains(entry)) {
                let before = named(old, entry).map_or(&Value::Null, |position| &old[position]);
                match named(into, entry) {
                    Some(position) => apply_edits(before, entry, &mut into[position]),
                    None => into.push(entry.clone()),
                }
            }
        }
        (_, _, into) => *into = edited.clone(),
    }
}
