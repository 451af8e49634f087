//! The containers of pods and of workloads. Pure.

use std::collections::BTreeMap;

use replank_engine::{StepError, suggest};
use serde_json::{Value, json};

use super::versions::split_image;
use super::writes::describe;

const LISTS: [&str; 2] = ["containers", "initContainers"];

fn all(object: &Value) -> impl Iterator<Item = &Value> {
    let pod = object.pointer("/spec/template/spec").unwrap_or(&object["spec"]);
    LISTS.into_iter().filter_map(|list| pod[list].as_array()).flatten()
}

pub(crate) fn image_of<'a>(object: &'a Value, container: &str) -> Option<&'a str> {
    all(object).find(|it| it["name"] == container)?["image"].as_str()
}

pub(crate) fn no_such_container(objects: &[Value], container: &str) -> StepError {
    let place = if let [only] = objects { describe(only) } else { "the manifest".to_owned() };
    let known = objects.iter().flat_map(all).filter_map(|it| it["name"].as_str());
    StepError::failed(format!("{place} has no container `{container}`"))
        .help(suggest(container, known))
}

/// The strategic merge patch that gives a workload these images, unless it has them. `:TAG` keeps the repository.
pub(crate) fn image_patch(
    workload: &Value,
    images: &BTreeMap<String, String>,
) -> Result<Option<Value>, StepError> {
    if let Some(name) = images.keys().find(|name| image_of(workload, name).is_none()) {
        return Err(no_such_container(std::slice::from_ref(workload), name));
    }
    let change = |container: &Value| {
        let (name, old) = (container["name"].as_str()?, container["image"].as_str()?);
        let given = images.get(name)?;
        let image =
            format!("{}{given}", if given.starts_with(':') { split_image(old).0 } else { "" });
        (image != old).then(|| json!({"name": name, "image": image}))
    };
    let changes = |list: &str| {
        let containers = workload["spec"]["template"]["spec"][list].as_array()?;
        let changes = Vec::from_iter(containers.iter().filter_map(change));
        (!changes.is_empty()).then(|| (list.to_owned(), json!(changes)))
    };
    let pod = serde_json::Map::from_iter(LISTS.into_iter().filter_map(changes));
    Ok((!pod.is_empty()).then(|| json!({"spec": {"template": {"spec": pod}}})))
}
