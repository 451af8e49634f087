//! All that one cluster's run reads, made to stand by itself in a pod.

mod connection;
mod inputs;
mod kubeconfig;
mod mirror;
mod ssh;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use replank_engine::{BUILT_IN, Given, Pipeline, Problems, SourceSet, StepError, TimeSpan};
use serde_json::json;
use sha2::{Digest, Sha256};

use self::inputs::GivenInputs;
use self::mirror::Mirror;
use super::api_model::ApiModel;
use super::archive::{Archive, File, LARGEST_PACKED};
use super::layout::{API_MODEL, HOME, PROFILE, TASK, Task};
use super::settings::Settings;
use crate::App;
use crate::cli::{Global, WindowArgs};
use crate::exit::Fatal;
use crate::fleet::Member;
use crate::workflows::UserFiles;

/// What the fleet's command says of every run.
#[derive(Clone)]
pub(super) struct Options {
    /// A name, or a file's path from the working folder.
    pub pipeline: String,
    pub window: WindowArgs,
    pub stop_at: Option<Timestamp>,
    pub wait: bool,
    pub yes: bool,
    pub fresh: bool,
}

pub(super) struct Bundle {
    /// Without the apimodel's files, which an earlier Job's result may yet change.
    archive: Archive,
    pub task: Task,
    pub api_model: Option<ApiModel>,
    /// Of the pipeline and the inputs, without their secrets. It is the same on every machine.
    pub digest: String,
    /// The cluster's, if the pipeline depends on it.
    pub kind: Option<String>,
    /// The folder of the user's named pipelines, from the run's working folder.
    pub named_pipelines: PathBuf,
}

impl Bundle {
    /// `global` is the cluster's own. The cluster is asked for its kind, unless that has it.
    pub fn read(
        options: &Options,
        settings: &Settings,
        global: &Global,
        app: &App,
    ) -> Result<Self, Fatal> {
        let (arguments, mut connection) = Member::open(&options.pipeline, global, app)?;
        let (given, hooks) = (arguments.given.clone(), arguments.hooks.clone());
        let (pipeline, values) =
            arguments.prepare(&options.pipeline, &mut connection, global, app)?;
        let mut archive = Archive::default();
        let (flags, api_model) = connection::pack(&pipeline, settings, global, app, &mut archive)?;
        let inputs = GivenInputs::of(
            &pipeline,
            &values,
            &given,
            &global.profile,
            settings,
            api_model.as_ref(),
        )?;

        let workflows = pipeline.sources().files.keys().filter(|it| !it.starts_with(BUILT_IN));
        let files = workflows.chain(&hooks).map(Path::new).chain(inputs.files());
        let files = Vec::from_iter(files.chain(settings.files.iter().map(PathBuf::as_path)));
        let mirror = Mirror::of(&settings.folder, files.iter().copied()).map_err(unreadable)?;
        for path in files {
            archive
                .copy(path, &mirror.place(path))
                .map_err(|error| unreadable(error).help(IN_POD))?;
        }
        check_workflows(&pipeline, &given, &mirror, app)?;

        let folder = mirror.place(&settings.folder);
        let from_profile = |file: &Path| mirror::from(HOME.as_ref(), &mirror.place(file));
        let mut profile = json!({
            "connection": flags,
            "inputs": inputs.for_pod(from_profile, true),
            "hook_args": inputs::hook_args(&global.profile, &mut archive)?,
        });
        if let Some(file) = &hooks {
            profile["hooks"] = json!(from_profile(file.as_ref()));
        }
        if let Some(webhook) = &global.profile.webhook {
            profile["webhook"] = json!(webhook.text(&UserFiles).map_err(Problems::from)?);
        }
        archive.add(PROFILE, File::new(format!("{profile:#}")));

        let from_folder = |file: &Path| mirror::from(&folder, &mirror.place(file));
        let is_named = pipeline.sources().pipelines.contains_key(&options.pipeline);
        let name = match is_named || pipeline.file().starts_with(BUILT_IN) {
            true => options.pipeline.clone(),
            false => from_folder(pipeline.file().as_ref()).display().to_string(),
        };
        let digest = Sha256::digest(json!([name, inputs.for_pod(from_folder, false)]).to_string());
        Ok(Self {
            named_pipelines: named_pipelines(&pipeline)?.map_or("workflows".into(), from_folder),
            task: Task {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                cluster: global.profile.name.clone(),
                secret: String::new(),
                work: String::new(),
                arguments: options.arguments(name, global),
                wait: options.wait,
                fresh: options.fresh,
                folder,
            },
            digest: format!("{digest:.16x}"),
            kind: pipeline.kind().map(str::to_owned),
            archive,
            api_model,
        })
    }

    /// The content of the Secret of this name, for the fleet's run of that name.
    pub fn pack(&self, secret: &str, fleet_run: &str) -> Result<Vec<u8>, StepError> {
        let mut archive = Archive(self.archive.0.clone());
        if let Some(model) = &self.api_model {
            model.copy_into(&mut archive, API_MODEL.as_ref()).map_err(unreadable)?;
        }
        let work = format!("{fleet_run} {}", self.digest);
        let task = Task { secret: secret.to_owned(), work, ..self.task.clone() };
        archive.add(TASK, File::new(json!(task).to_string()));
        let packed = archive.pack().map_err(unreadable)?;
        if packed.len() <= LARGEST_PACKED {
            return Ok(packed);
        }
        let largest = archive.0.iter().max_by_key(|(_, file)| file.content.len());
        let largest =
            PathBuf::from_iter(largest.into_iter().flat_map(|(name, _)| name.iter().skip(2)));
        Err(StepError::refused(format!(
            "its files take {} KiB when compressed, which is more than a Secret holds; the largest is {}",
            packed.len() >> 10,
            largest.display()
        ))
        .help(format!("{IN_POD}; or move the templates of old versions away from the apimodel")))
    }
}

impl Options {
    /// Those of `replank run`.
    fn arguments(&self, pipeline: String, global: &Global) -> Vec<String> {
        let schedule = self.window.schedule_of(&self.pipeline, &global.profile);
        let node_time = schedule.as_ref().and_then(|it| it.node_time).map(TimeSpan);
        let words = [
            Some(pipeline),
            schedule.map(|it| format!("--window={}", it.window)),
            node_time.map(|it| format!("--node-time={it}")),
            self.stop_at.map(|it| format!("--stop-after={it}")),
            self.yes.then(|| "--yes".to_owned()),
            global.verbose.then(|| "--verbose".to_owned()),
        ];
        words.into_iter().flatten().collect()
    }
}

const IN_POD: &str = "put what cannot be sent into the image at the same absolute path, and list that under `jobs.in_pod`";

fn unreadable(error: io::Error) -> StepError {
    StepError::refused(format!("a file cannot be sent to its Job: {error}"))
}

/// Loads the workflows as the pod will find them.
fn check_workflows(
    pipeline: &Pipeline,
    given: &Given,
    mirror: &Mirror,
    app: &App,
) -> Result<(), StepError> {
    let sources = pipeline.sources();
    let moved = |file: &str| match sources.files.contains_key(file) && !file.starts_with(BUILT_IN) {
        true => mirror.place(file).display().to_string(),
        false => file.to_owned(),
    };
    if sources.files.keys().all(|file| moved(file) == *file) {
        return Ok(());
    }
    let in_pod = SourceSet {
        files: sources.files.iter().map(|(file, text)| (moved(file), text.clone())).collect(),
        pipelines: sources
            .pipelines
            .iter()
            .map(|(name, file)| (name.clone(), moved(file)))
            .collect(),
        kind: sources.kind.clone(),
    };
    let mut references = Given::default();
    given.references().iter().for_each(|(input, file)| references.set(input, &moved(file)));
    let loaded = Pipeline::load(&moved(pipeline.file()), references, &in_pod, app.registry());
    loaded.map(drop).map_err(|problems| {
        StepError::refused(format!("its workflows would not load in a pod: {problems}"))
            .help("have them name one another by relative paths")
    })
}

/// The folder of those that are the user's.
fn named_pipelines(pipeline: &Pipeline) -> Result<Option<&Path>, StepError> {
    let files = pipeline.sources().pipelines.values().filter(|it| !it.starts_with(BUILT_IN));
    let mut folders =
        BTreeSet::from_iter(files.filter_map(|it| Path::new(it).parent())).into_iter();
    match (folders.next(), folders.next()) {
        (Some(one), Some(other)) => Err(StepError::refused(format!(
            "it uses named pipelines of both {} and {}",
            one.display(),
            other.display()
        ))
        .help("a Job takes them from one folder; name the others by their paths")),
        (only, _) => Ok(only),
    }
}
