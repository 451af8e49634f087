//! Who owns which field of an object, as `metadata.managedFields` tells.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::patch::merge_key;
use crate::cluster::Kind;
use crate::json::Lookup;

/// The steps to a field: `f:NAME` into a map, `k:{"KEY":VALUE}` into a list, and `.` for a list's item itself.
pub(super) type Path = Vec<String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WriteKind {
    Apply,
    Update,
}

pub(super) struct Manager {
    pub name: String,
    pub operation: WriteKind,
    pub api_version: String,
    pub time: String,
    pub fields: BTreeSet<Path>,
}

/// Every field that can have an owner, with its value.
pub(super) fn fields_of(kind: Kind, object: &Value) -> BTreeMap<Path, &Value> {
    fn walk<'a>(kind: Kind, value: &'a Value, at: Path, found: &mut BTreeMap<Path, &'a Value>) {
        let below = |step: String| [&at[..], &[step]].concat();
        let name = at.last().and_then(|step| step.strip_prefix("f:")).unwrap_or_default();
        if let Some(key) = merge_key(name, value).filter(|_| !kind.is_custom()) {
            for item in value.items() {
                let at = below(format!("k:{}", json!({ key: item[key] })));
                found.insert([&at[..], &[".".to_owned()]].concat(), &Value::Null);
                walk(kind, item, at, found);
            }
        } else if value.members().next().is_some() && (name != "selector" || kind.is_custom()) {
            value
                .members()
                .for_each(|(name, it)| walk(kind, it, below(format!("f:{name}")), found));
        } else if !value.is_null() {
            found.insert(at, value);
        }
    }
    let mut found = BTreeMap::new();
    for (name, value) in object.members() {
        match name.as_str() {
            "apiVersion" | "kind" | "status" => {}
            "metadata" => ["labels", "annotations", "ownerReferences"].iter().for_each(|part| {
                walk(
                    kind,
                    &value[part],
                    vec!["f:metadata".into(), format!("f:{part}")],
                    &mut found,
                );
            }),
            _ => walk(kind, value, vec![format!("f:{name}")], &mut found),
        }
    }
    found
}

/// Removes a field, and the maps and lists that this leaves empty.
pub(super) fn remove_field(value: &mut Value, path: &[String]) {
    let Some((step, rest)) = path.split_first() else { return };
    if let Some(name) = step.strip_prefix("f:") {
        let Some(inner) = value.get_mut(name) else { return };
        remove_field(inner, rest);
        if rest.is_empty() || *inner == json!({}) || *inner == json!([]) {
            value.put(&[name], Value::Null);
        }
    } else if let Some(key) = step.strip_prefix("k:").and_then(|it| it.parse::<Value>().ok())
        && let Some(items) = value.as_array_mut()
        && let Some(at) = items.iter().position(|it| key.members().all(|(k, v)| it[k] == *v))
    {
        match rest {
            [itself] if itself == "." => drop(items.remove(at)),
            _ => remove_field(&mut items[at], rest),
        }
    }
}

pub(super) fn managers_of(object: &Value) -> Vec<Manager> {
    fn paths(tree: &Value, at: Path, found: &mut BTreeSet<Path>) {
        for (step, below) in tree.members() {
            paths(below, [&at[..], std::slice::from_ref(step)].concat(), found);
        }
        if tree.members().next().is_none() && !at.is_empty() {
            found.insert(at);
        }
    }
    let manager = |entry: &Value| {
        let mut fields = BTreeSet::new();
        paths(&entry["fieldsV1"], Path::new(), &mut fields);
        let applies = entry["operation"] == "Apply";
        Manager {
            name: entry["manager"].text().to_owned(),
            operation: if applies { WriteKind::Apply } else { WriteKind::Update },
            api_version: entry["apiVersion"].text().to_owned(),
            time: entry["time"].text().to_owned(),
            fields,
        }
    };
    object["metadata"]["managedFields"].items().iter().map(manager).collect()
}

pub(super) fn set_managers(object: &mut Value, managers: &[Manager]) {
    let entries = Vec::from_iter(managers.iter().map(|manager| {
        let mut tree = json!({});
        for path in &manager.fields {
            tree.put(&Vec::from_iter(path.iter().map(String::as_str)), json!({}));
        }
        json!({
            "manager": manager.name,
            "operation": if manager.operation == WriteKind::Apply { "Apply" } else { "Update" },
            "apiVersion": manager.api_version,
            "time": Some(&manager.time).filter(|time| !time.is_empty()),
            "fieldsType": "FieldsV1",
            "fieldsV1": tree,
        })
    }));
    let entries = crate::json::without_nulls(json!((!entries.is_empty()).then_some(entries)));
    object.put(&["metadata", "managedFields"], entries);
}

/// Takes fields from their owners. One that is left with none is no longer a manager.
pub(super) fn disown(managers: &mut Vec<Manager>, taken: impl Fn(&Path) -> bool) {
    managers.retain_mut(|manager| {
        let had_some = !manager.fields.is_empty();
        manager.fields.retain(|path| !taken(path));
        !(had_some && manager.fields.is_empty())
    });
}

/// After a write that is no apply: the writer owns what it has changed.
pub(super) fn record_update(kind: Kind, old: &Value, new: &mut Value, mut writer: Manager) {
    let mut managers = managers_of(new);
    let (before, after) = (fields_of(kind, old), fields_of(kind, new));
    let changed = after.iter().filter(|(path, value)| before.get(*path) != Some(value));
    writer.fields = changed.map(|(path, _)| path.clone()).collect();
    disown(&mut managers, |path| writer.fields.contains(path) || !after.contains_key(path));
    if !writer.fields.is_empty() {
        let is_same = |it: &Manager| {
            (&it.name, it.operation, &it.api_version)
                == (&writer.name, writer.operation, &writer.api_version)
        };
        if let Some(earlier) = managers.iter().position(is_same) {
            writer.fields.extend(managers.remove(earlier).fields);
        }
        managers.push(writer);
    }
    set_managers(new, &managers);
}
