//! The key `jobs` of a fleet file.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use replank_engine::{Problem, Problems, Setting, TimeSpan, suggest};
use serde_json::{Value, json};

use crate::workflows::UserFiles;

const KEYS: [&str; 10] = [
    "context",
    "kubeconfig",
    "image",
    "namespace",
    "storage",
    "storage_class",
    "start_timeout",
    "files",
    "in_pod",
    "pod",
];

/// The management cluster, and what the Jobs in it are made of.
#[derive(Default)]
pub(crate) struct Settings {
    pub(super) context: Option<String>,
    pub(super) kubeconfig: Option<PathBuf>,
    pub(super) image: String,
    pub(super) namespace: String,
    pub(super) storage: String,
    pub(super) storage_class: Option<String>,
    /// How long a Job may be without a running pod.
    pub(super) start_timeout: Duration,
    /// The fleet file's folder, which a run in a pod takes for its working folder.
    pub(super) folder: PathBuf,
    /// What to send besides the files that replank knows a run to read.
    pub(super) files: Vec<PathBuf>,
    /// What the pod has already, at the same path or on its `PATH`.
    pub(super) in_pod: Vec<PathBuf>,
    /// Laid over the Job's own.
    pub(super) pod: PodTemplateSpec,
}

impl Settings {
    pub fn read(jobs: &Setting) -> Result<Self, Problems> {
        let mut settings = Self {
            namespace: "replank-fleet".to_owned(),
            storage: "1Gi".to_owned(),
            // Kubernetes waits up to 10 minutes before it replaces a pod, and 6 before it moves a lost node's disk.
            start_timeout: Duration::from_secs(20 * 60),
            folder: jobs.locate(".").into(),
            ..Self::default()
        };
        let entries = jobs.entries()?;
        let mut problems = Vec::from_iter(entries.iter().filter_map(|it| settings.set(it).err()));
        let has = |key: &str| entries.iter().any(|it| it.name() == key);
        if !has("context") && !has("kubeconfig") {
            let help =
                "give its `context` or its `kubeconfig`; the current context is never assumed";
            problems.push(jobs.problem("`jobs` names no management cluster", help));
        }
        if !has("image") {
            let help = "build one from the Containerfile, as docs/fleet-jobs.md shows";
            problems.push(jobs.problem("`jobs` has no `image`", help));
        }
        Problems::check(problems).map(|()| settings)
    }

    fn set(&mut self, setting: &Setting) -> Result<(), Problem> {
        match setting.name() {
            "context" => self.context = Some(text(setting)?),
            "kubeconfig" => self.kubeconfig = Some(path(setting)?),
            "image" => self.image = text(setting)?,
            "namespace" => self.namespace = namespace(setting)?,
            "storage" => self.storage = text(setting)?,
            "storage_class" => self.storage_class = Some(text(setting)?),
            "start_timeout" => {
                let limit = text(setting)?.parse::<TimeSpan>();
                self.start_timeout = limit.map_err(|it| setting.problem(it, "write it as 20m"))?.0;
            }
            "files" => self.files = each(setting, path)?,
            "in_pod" => self.in_pod = each(setting, |it| text(it).map(PathBuf::from))?,
            "pod" => self.pod = pod(setting)?,
            key => {
                let message = format!("unknown key `{key}` in `jobs`");
                return Err(setting.problem(message, suggest(key, KEYS)));
            }
        }
        Ok(())
    }

    pub(super) fn is_in_pod(&self, path: impl AsRef<std::path::Path>) -> bool {
        self.in_pod.iter().any(|it| path.as_ref().starts_with(it))
    }
}

fn text(setting: &Setting) -> Result<String, Problem> {
    let text = Some(setting.text(&UserFiles)?).filter(|it| !it.trim().is_empty());
    text.ok_or_else(|| setting.problem(format!("`{}` is empty", setting.name()), "give it a value"))
}

fn path(setting: &Setting) -> Result<PathBuf, Problem> {
    Ok(setting.locate(&text(setting)?).into())
}

fn each<T>(list: &Setting, read: fn(&Setting) -> Result<T, Problem>) -> Result<Vec<T>, Problem> {
    list.items()?.iter().map(read).collect()
}

fn namespace(setting: &Setting) -> Result<String, Problem> {
    let name = text(setting)?;
    match name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-') {
        true => Ok(name),
        false => Err(setting.problem(
            format!("`{name}` is not the name of a namespace"),
            "such a name has only small letters, digits and hyphens",
        )),
    }
}

fn pod(setting: &Setting) -> Result<PodTemplateSpec, Problem> {
    let help = "write it as a Job's `template`, with `metadata` and `spec`";
    let given = setting.value()?.to_plain_json();
    let pod: PodTemplateSpec = serde_json::from_value(given.clone())
        .map_err(|error| setting.problem(format!("`pod` is no pod template: {error}"), help))?;
    match lost_key(&given, &json!(pod)) {
        Some(key) => Err(setting.problem(format!("a pod template has no `{key}`"), help)),
        None => Ok(pod),
    }
}

/// Kubernetes' types pass over a key that they do not know, so a misspelt one would do nothing.
fn lost_key(given: &Value, kept: &Value) -> Option<String> {
    match given {
        Value::Object(map) => map.iter().find_map(|(key, value)| match kept.get(key) {
            Some(kept) => lost_key(value, kept).map(|inner| format!("{key}.{inner}")),
            None => (*value != json!([])).then(|| key.clone()),
        }),
        Value::Array(items) => items.iter().zip(0..).find_map(|(it, at)| lost_key(it, &kept[at])),
        _ => None,
    }
}
