//! `aks-engine/save-apimodel`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use replank_engine::host::Files;
use replank_engine::{Context, Effect, Step, StepError, Version};

use crate::templates::{FILES, Templates, is_beside, kept_folder, write_folder};
use crate::{ApiModel, Azure};

/// Replaces the apimodel with the generator's, in one step, keeping its file mode and the fields that only it has.
///
/// The old one is first copied to `apimodel.VERSION.json` beside it. No earlier backup is overwritten.
/// The templates are copied to the private folder `apimodel.VERSION.templates`, as the cluster's own.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The backup, unless the apimodel was up to date already.
    backup: Option<PathBuf>,
}

pub(super) struct SaveApiModel;

impl Step for SaveApiModel {
    const NAME: &'static str = "aks-engine/save-apimodel";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { templates }: Inputs,
    ) -> Result<Outputs, StepError> {
        let (path, current) = (Azure::of(context)?.api_model_path()?, ApiModel::of(context)?);
        let upgraded = current.upgraded_to(&templates.open(context)?.model);
        let (files, content) = (&*context.host().files, format!("{upgraded:#}\n").into_bytes());
        let is_unchanged = upgraded == *current.json();
        let save = || {
            // A copy of those beside it would pass their apimodel's edits off as deployed.
            if !(is_unchanged && is_beside(path, &templates.dir)) {
                keep(files, &templates, content.clone(), path)?;
            }
            if is_unchanged {
                return Ok(None);
            }
            let backup = back_up(files, path, current.version())?;
            files.replace(path, &content, path).map(|()| Some(backup))
        };
        let backup = save().map_err(|error: io::Error| {
            StepError::failed(format!(
                "the cluster is upgraded, but {} cannot be saved: {error}",
                path.display()
            ))
            .help("make its folder writable, then run the same command again")
        })?;
        Ok(Outputs { backup })
    }
}

fn keep(files: &dyn Files, templates: &Templates, model: Vec<u8>, path: &Path) -> io::Result<()> {
    let [_, template, parameters] = FILES.map(|name| files.read(&templates.dir.join(name)));
    write_folder(
        files,
        &kept_folder(path, &templates.version),
        &[model, template?, parameters?],
        path,
    )
}

fn back_up(files: &dyn Files, path: &Path, version: &Version) -> io::Result<PathBuf> {
    let (content, stem) =
        (files.read(path)?, path.file_stem().unwrap_or_default().to_string_lossy());
    let mut backup = path.with_file_name(format!("{stem}.{version}.json"));
    for number in 2.. {
        match files.read(&backup) {
            Ok(earlier) if earlier == content => break,
            Ok(_) => backup.set_file_name(format!("{stem}.{version}-{number}.json")),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return files.replace(&backup, &content, path).map(|()| backup);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(backup)
}
