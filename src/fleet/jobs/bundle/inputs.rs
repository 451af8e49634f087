//! A run's inputs and `hook_args`, as the profile in its pod has them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use replank_engine::{BUILT_IN, Given, Inputs, Pipeline, Problems, Type, Value};
use serde_json::{Value as Json, json};

use super::mirror;
use crate::exit::Fatal;
use crate::fleet::jobs::api_model::ApiModel;
use crate::fleet::jobs::archive::{Archive, File};
use crate::fleet::jobs::layout::{API_MODEL, HOME};
use crate::fleet::jobs::settings::Settings;
use crate::profile::Profile;
use crate::workflows::UserFiles;

/// Those that the profile and the fleet give. The pod has the same defaults.
pub(super) struct GivenInputs(BTreeMap<String, Input>);

enum Input {
    Plain(Json),
    Secret(String),
    /// A file or a folder, which has to come along.
    File(PathBuf),
}

impl GivenInputs {
    pub fn of(
        pipeline: &Pipeline,
        values: &Inputs,
        given: &Given,
        profile: &Profile,
        settings: &Settings,
        api_model: Option<&ApiModel>,
    ) -> Result<Self, Fatal> {
        let mut inputs = BTreeMap::new();
        for (name, value) in values.iter() {
            let (text, field) =
                (value.to_string(), pipeline.inputs().iter().find(|it| it.name == *name));
            let is_in_pod = text.starts_with('/') && settings.is_in_pod(&text);
            if is_written_to(pipeline, name, value) && !is_in_pod {
                let message = format!(
                    "the input `{name}` is a place on this machine, to which a Job cannot write"
                );
                let help = "run this without `jobs`; or give it a path at which `jobs.pod` mounts a volume, and list that under `jobs.in_pod`";
                return Err(Fatal::invalid(message, help));
            }
            let Some(setting) =
                profile.each_input().find(|it| it.name() == name && given.is_from(it))
            else {
                continue;
            };
            let is_users_workflow =
                pipeline.sources().files.contains_key(&text) && !text.starts_with(BUILT_IN);
            let input = match (field.map(|it| it.ty.required()), value) {
                (_, Value::Secret(_)) => {
                    Input::Secret(setting.text(&UserFiles).map_err(Problems::from)?)
                }
                (Some(Type::Workflow), _) if is_users_workflow => Input::File(text.into()),
                (Some(Type::Path), Value::String(_)) if !is_in_pod => {
                    let kept = api_model
                        .filter(|_| name == "template_dir")
                        .and_then(|it| inside(it, &text));
                    kept.map_or(Input::File(text.into()), |it| Input::Plain(json!(it)))
                }
                _ => Input::Plain(value.to_plain_json()),
            };
            inputs.insert(name.clone(), input);
        }
        Ok(Self(inputs))
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.values().filter_map(|input| match input {
            Input::File(path) => Some(path.as_path()),
            Input::Plain(_) | Input::Secret(_) => None,
        })
    }

    /// `place` says where a file is in the pod.
    pub fn for_pod(&self, place: impl Fn(&Path) -> PathBuf, with_secrets: bool) -> Json {
        let value = |input: &Input| match input {
            Input::Plain(value) => value.clone(),
            Input::Secret(text) => json!(with_secrets.then_some(text)),
            Input::File(path) => json!(place(path)),
        };
        self.0.iter().map(|(name, input)| (name.clone(), value(input))).collect()
    }
}

/// A backup or a kubeconfig that was written in a pod would never reach the operator.
fn is_written_to(pipeline: &Pipeline, input: &str, value: &Value) -> bool {
    match input {
        "backup_dir" => *value != Value::Null,
        "new_kubeconfig" => true,
        "to" => pipeline.name() == "etcd-backup",
        _ => false,
    }
}

/// The way from the pod's profile to templates that travel with the apimodel, and count as the cluster's own there.
fn inside(model: &ApiModel, folder: &str) -> Option<PathBuf> {
    let plain = |path: &Path| std::path::absolute(path).ok().map(|it| mirror::plain(&it));
    let folder = plain(folder.as_ref())?;
    let inside = folder.strip_prefix(plain(model.folder())?).ok()?;
    (inside.as_os_str().is_empty() || model.is_written(inside))
        .then(|| mirror::from(HOME.as_ref(), &Path::new(API_MODEL).join(inside)))
}

/// One that is kept in a variable or a file stays in a file, since that is what makes it a secret.
pub(super) fn hook_args(profile: &Profile, archive: &mut Archive) -> Result<Json, Problems> {
    let layers = profile.hook_args.iter().map(|it| it.entries()).collect::<Result<Vec<_>, _>>()?;
    let last = BTreeMap::from_iter(layers.iter().flatten().map(|it| (it.name(), it)));
    let mut args = json!({});
    for (number, (name, setting)) in last.into_iter().enumerate() {
        args[name] = match setting.text(&UserFiles) {
            Ok(secret) if setting.written().is_none() => {
                let file = format!("hook-args/{number}");
                archive.add(Path::new(HOME).join(&file), File::new(secret));
                json!({"file": file})
            }
            _ => setting.value()?.to_plain_json(),
        };
    }
    Ok(args)
}
