//! Kubernetes objects as people write them.

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error};

const ADDON_MODE: &str = "addonmanager.kubernetes.io/mode";
/// In one text, with every alias expanded. That is about 30 MB of ordinary manifests.
const MOST_VALUES: usize = 2_000_000;
const DEEPEST: usize = 64;

/// The objects in one object, a list, a `List` of any kind, or YAML or JSON text of several documents.
///
/// A problem never quotes the text, which may hold secrets.
pub fn objects_of(manifest: Value) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    gather(manifest, true, &mut objects)?;
    for (index, object) in objects.iter().enumerate() {
        let lacks = |pointer: &&&str| {
            object.pointer(pointer).and_then(Value::as_str).is_none_or(str::is_empty)
        };
        if let Some(field) = ["/apiVersion", "/kind", "/metadata/name"].iter().find(lacks) {
            return Err(format!("object {} has no `{}`", index + 1, field[1..].replace('/', ".")));
        }
    }
    Ok(objects)
}

fn gather(part: Value, may_be_text: bool, objects: &mut Vec<Value>) -> Result<(), String> {
    match part {
        Value::Null => Ok(()),
        Value::String(text) if may_be_text => gather(Value::Array(parse(&text)?), false, objects),
        Value::Array(parts) => {
            parts.into_iter().try_for_each(|it| gather(it, may_be_text, objects))
        }
        Value::Object(_) if is_list(&part) => gather(items_of(part), false, objects),
        Value::Object(_) => {
            objects.push(part);
            Ok(())
        }
        _ => Err(format!("object {} is not a map", objects.len() + 1)),
    }
}

/// A custom kind may end in `List` too, but has no `items`.
fn is_list(object: &Value) -> bool {
    let kind = object["kind"].as_str().unwrap_or_default();
    kind == "List" || kind.ends_with("List") && object.get("items").is_some()
}

/// The API leaves the kind and the version out of the items of a list such as `RoleList`.
fn items_of(mut list: Value) -> Value {
    let mut items = list["items"].take();
    let kind = list["kind"].as_str().and_then(|it| it.strip_suffix("List")).unwrap_or_default();
    if !kind.is_empty() {
        for item in items.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            item.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
            item.entry("kind").or_insert_with(|| kind.into());
        }
    }
    items
}

/// Like kubectl, it reads `0644` as octal, and takes the last value of a repeated key.
fn parse(text: &str) -> Result<Vec<Value>, String> {
    let budget = serde_saphyr::budget! {
        max_depth: DEEPEST,
        max_nodes: MOST_VALUES,
        max_events: 2 * MOST_VALUES,
        max_documents: MOST_VALUES,
        max_aliases: MOST_VALUES,
        max_anchors: MOST_VALUES,
        max_merge_keys: MOST_VALUES,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget: budget,
    };
    let documents = json_stream_as_yaml(text);
    serde_saphyr::from_multiple_with_options(documents.as_deref().unwrap_or(text), options)
        .map_err(|error| problem_of(&error))
}

/// JSON objects may follow each other with nothing between them, as `jq` prints them.
fn json_stream_as_yaml(text: &str) -> Option<String> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut documents, mut start) = (Vec::new(), 0);
    while let Some(document) = stream.next() {
        document.ok()?;
        documents
            .push(Some(text[start..stream.byte_offset()].trim()).filter(|it| it.starts_with('{'))?);
        start = stream.byte_offset();
    }
    (documents.len() > 1).then(|| documents.join("\n---\n"))
}

fn problem_of(error: &Error) -> String {
    let too_deep = format!("the text nests maps and lists deeper than the limit of {DEEPEST}");
    match error {
        Error::AliasError { error, .. } => problem_of(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep,
        Error::Budget {
            breach: BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. }, ..
        } => {
            format!("the text passes the limit of {MOST_VALUES} keys and values; split it")
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            "the text passes the limit of 64 MiB, or its aliases that of a million values; split it"
                .to_owned()
        }
        // The scanner has a limit of its own on `[` and `{`, and no type for it.
        _ if error.to_string().contains("recursion limit") => too_deep,
        _ => {
            let place = error
                .location()
                .map(|it| format!(" at line {}, column {}", it.line(), it.column()));
            format!("the text is not valid YAML{}", place.unwrap_or_default())
        }
    }
}

/// What the addon manager does to an object once a minute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AddonMode {
    /// It puts back whatever the control-plane nodes' file sets.
    Reconcile,
    /// It makes the object again if it is missing.
    EnsureExists,
}

impl AddonMode {
    pub fn of(object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        let labels = &metadata["labels"];
        match labels[ADDON_MODE].as_str() {
            // A pod or a ReplicaSet may have inherited the label.
            _ if !metadata["ownerReferences"][0].is_null() => None,
            Some("Reconcile") => Some(Self::Reconcile),
            Some("EnsureExists") => Some(Self::EnsureExists),
            None if labels["kubernetes.io/cluster-service"] == "true" => Some(Self::Reconcile),
            _ => None,
        }
    }
}

/// The object without what changes although nobody has changed it.
pub(crate) fn essence(object: &Value) -> Value {
    let mut essence = object.clone();
    for (holder, fields) in
        [("", &["status"][..]), ("/metadata", &["managedFields", "resourceVersion", "generation"])]
    {
        if let Some(Value::Object(members)) = essence.pointer_mut(holder) {
            members.retain(|field, _| !fields.contains(&field.as_str()));
        }
    }
    essence.sort_all_objects();
    essence
}

/// `wanted` as the body of a PUT over `live`, keeping what the cluster has assigned or others have attached.
pub(crate) fn replacement(wanted: &Value, live: &Value) -> Value {
    let assigned: &[&str] = match wanted["kind"].as_str().unwrap_or_default() {
        "Service" => &["/spec/clusterIP", "/spec/clusterIPs", "/spec/healthCheckNodePort"],
        "PersistentVolumeClaim" => &["/spec/volumeName", "/spec/storageClassName"],
        "PersistentVolume" => &["/spec/claimRef"],
        "ServiceAccount" => &["/secrets"],
        _ => &["/spec/replicas"],
    };
    let attached =
        ["resourceVersion", "uid", "finalizers", "ownerReferences", "labels", "annotations"]
            .map(|field| format!("/metadata/{field}"));
    let mut body = wanted.clone();
    for pointer in assigned.iter().copied().chain(attached.iter().map(String::as_str)) {
        let Some((holder, field)) = pointer.rsplit_once('/') else { continue };
        if let (Some(kept), Some(Value::Object(holder))) =
            (live.pointer(pointer), body.pointer_mut(holder))
        {
            match (holder.entry(field).or_insert(Value::Null), kept) {
                (own @ Value::Null, _) => *own = kept.clone(),
                (Value::Object(own), Value::Object(kept)) => {
                    kept.iter().for_each(|(key, value)| {
                        own.entry(key).or_insert_with(|| value.clone());
                    })
                }
                _ => {}
            }
        }
    }
    let has_node_ports =
        matches!(wanted["spec"]["type"].as_str(), Some("NodePort" | "LoadBalancer"));
    let ports = body.pointer_mut("/spec/ports").and_then(Value::as_array_mut);
    for port in
        ports.into_iter().flatten().filter(|_| has_node_ports).filter_map(Value::as_object_mut)
    {
        let mut before = live["spec"]["ports"].as_array().into_iter().flatten();
        if let Some(same) = before.find(|it| it.get("port") == port.get("port")) {
            port.entry("nodePort").or_insert_with(|| same["nodePort"].clone());
        }
    }
    body
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_lists_and_objects_are_read() {
        let text = "---\n# nothing\n---\napiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: {name: a}, mode: 0644, word: 'off'}\n";
        let other = json!({"apiVersion": "v1", "kind": "B", "metadata": {"name": "b"}});
        let objects = objects_of(json!([text, other])).unwrap();
        assert_eq!((&objects[0]["mode"], &objects[0]["word"]), (&json!(420), &json!("off")));
        assert_eq!(objects[1..], [other]);
    }

    #[test]
    fn what_kubectl_takes_is_read() {
        let role =
            |name| json!({"metadata": {"name": name}, "apiVersion": "rbac/v1", "kind": "Role"});
        let roles = |items| json!({"apiVersion": "rbac/v1", "kind": "RoleList", "items": items});
        let (a, b) = (role("a"), role("b"));
        for manifest in [
            roles(json!([a, {"metadata": {"name": "b"}}])),
            json!({"kind": "List", "items": [roles(json!([a])), roles(Value::Null), b]}),
            json!(format!("{a:#}\n{}", format!("{b:#}").replace("  ", "\t"))),
            json!(format!(
                "{a}\n---\napiVersion: rbac/v1\nkind: Pod\nkind: Role\nmetadata: {{name: b}}"
            )),
        ] {
            assert_eq!(objects_of(manifest), Ok(vec![a.clone(), b.clone()]));
        }
        let custom =
            json!({"apiVersion": "acme/v1", "kind": "AllowList", "metadata": {"name": "a"}});
        assert_eq!(objects_of(custom.clone()), Ok(vec![custom]));
        let ports = parse("data: {8080: web}").unwrap();
        assert_eq!(ports, [json!({"data": {"8080": "web"}})]);
    }

    #[test]
    fn a_large_text_is_read_and_a_limit_is_named() {
        let document = format!("---\n[{}]\n", "a,".repeat(130));
        assert_eq!(parse(&document.repeat(2000)).unwrap().len(), 2000);
        let deep = format!("{}{}", "[".repeat(DEEPEST + 1), "]".repeat(DEEPEST + 1));
        assert!(parse(&deep).unwrap_err().contains("the limit of 64"));
        let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(40));
        let aliases = format!("- &a0 a\n{}", String::from_iter((0..5).map(level)));
        assert!(parse(&aliases).unwrap_err().contains("passes the limit of"));
    }

    #[test]
    fn a_problem_says_where_and_quotes_nothing() {
        for (manifest, problem) in [
            (json!("a: b\nhunter2: [c\n"), "the text is not valid YAML at line"),
            (json!("hunter2"), "object 1 is not a map"),
            (json!({"apiVersion": "v1", "kind": "A"}), "object 1 has no `metadata.name`"),
        ] {
            let said = objects_of(manifest).unwrap_err();
            assert!(said.starts_with(problem) && !said.contains("hunter2"), "{said}");
        }
    }

    #[test]
    fn a_replacement_keeps_what_the_cluster_assigned() {
        let live = json!({
            "metadata": {"resourceVersion": "7", "labels": {"theirs": "a", "both": "old"}},
            "spec": {"clusterIP": "10.0.0.9", "stale": true, "ports": [{"port": 80, "nodePort": 30080}]},
        });
        let wanted = json!({
            "kind": "Service", "metadata": {"labels": {"both": "new"}},
            "spec": {"type": "NodePort", "ports": [{"port": 80}]},
        });
        let expected = json!({
            "kind": "Service",
            "metadata": {"resourceVersion": "7", "labels": {"theirs": "a", "both": "new"}},
            "spec": {"type": "NodePort", "clusterIP": "10.0.0.9", "ports": [{"port": 80, "nodePort": 30080}]},
        });
        assert_eq!(replacement(&wanted, &live), expected);
    }
}
