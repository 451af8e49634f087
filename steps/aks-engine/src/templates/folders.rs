//! Where a cluster's own templates are, near its apimodel, and whether that has been edited since.
//!
//! | Folder | Holds |
//! |---|---|
//! | The apimodel's own | What the operator generated |
//! | `apimodel.VERSION.templates` | What the last finished run at that version deployed |
//! | `apimodel.VERSION.templates/DIGEST` | One output of the generator, which never changes |

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use replank_engine::host::Files;
use replank_engine::{Context, StepError, Version};

use super::recipe::edits::apply_edits;
use super::{FILES, Templates};
use crate::Azure;
use crate::apimodel::ApiModel;

/// Files that were generated or copied together are written within this time, in any order.
const WRITTEN_TOGETHER: Duration = Duration::from_secs(2);

/// The apimodel's own folder.
pub(crate) fn beside(api_model: &Path) -> PathBuf {
    let folder = api_model.parent().filter(|it| !it.as_os_str().is_empty());
    folder.unwrap_or(Path::new(".")).to_owned()
}

/// Where `aks-engine/save-apimodel` keeps the templates that the cluster last got at this version.
pub(crate) fn kept_folder(api_model: &Path, version: &Version) -> PathBuf {
    api_model.with_extension(format!("{version}.templates"))
}

pub(crate) fn is_beside(api_model: &Path, dir: &Path) -> bool {
    absolute(dir) == absolute(&beside(api_model))
}

pub(super) fn is_own(api_model: &Path, version: &Version, dir: &Path) -> bool {
    is_beside(api_model, dir)
        || absolute(dir).starts_with(absolute(&kept_folder(api_model, version)))
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The templates that the cluster's machines of `version` were built from. No generator runs.
///
/// They deploy the apimodel's present service principal, and none of its other edits.
pub(crate) fn own(context: &Context, version: &Version) -> Result<Templates, StepError> {
    let (files, path) = (&*context.host().files, Azure::of(context)?.api_model_path()?);
    let (kept, beside) = (kept_folder(path, version), beside(path));
    // An upgrade that has not finished has built machines from one of these.
    let mut unsaved = files.list(&kept).unwrap_or_default();
    unsaved.sort_by_key(|dir| std::cmp::Reverse(generated_at(files, dir)));
    let deployed = match is_later(generated_at(files, &beside), generated_at(files, &kept)) {
        true => [beside.clone(), kept],
        false => [kept, beside.clone()],
    };
    let mut folders = deployed.into_iter().chain(unsaved);
    let found = folders.find_map(|dir| Templates::load(context, dir, version).ok());
    found.map_or_else(|| Templates::load(context, beside, version), Ok)
}

fn generated_at(files: &dyn Files, dir: &Path) -> Option<SystemTime> {
    files.modified(&dir.join(FILES[1])).ok()
}

fn is_later(one: Option<SystemTime>, other: Option<SystemTime>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one > other + WRITTEN_TOGETHER)
}

/// The apimodel to generate the cluster's [`own`] templates again from, if the operator has edited it since they were made.
pub(crate) fn edited_model(
    context: &Context,
    templates: &Templates,
) -> Result<Option<ApiModel>, StepError> {
    let (files, path) = (&*context.host().files, Azure::of(context)?.api_model_path()?);
    let (current, dir) = (ApiModel::of(context)?, &templates.dir);
    let generated = templates.open(context)?;
    let (mut wanted, mut is_newer) = (generated.model.json().clone(), false);
    let saved = kept_folder(path, current.version()).join(FILES[0]);
    if current.version() == generated.model.version() {
        wanted.clone_from(current.json());
        // The apimodel beside them is the edited file itself, so only its age tells.
        is_newer =
            is_beside(path, dir) && is_later(files.modified(path).ok(), generated_at(files, dir));
    } else if let Ok(saved) = ApiModel::read(files, &saved) {
        apply_edits(saved.json(), current.json(), &mut wanted);
    }
    let is_edited = is_newer || wanted != *generated.model.json() || generated.mismatch().is_some();
    is_edited.then(|| ApiModel::from_json(wanted)).transpose().map_err(|reason| {
        let version = &templates.version;
        StepError::refused(format!(
            "the apimodel's edits do not fit the one of {version}: {reason}"
        ))
        .help(format!("generate the templates for {version} yourself, and name their folder"))
    })
}

/// Makes `dir` a private folder with these [`FILES`]. One that is already so is not written.
pub(crate) fn write_folder(
    files: &dyn Files,
    dir: &Path,
    contents: &[Vec<u8>; 3],
    like: &Path,
) -> io::Result<()> {
    files.private_folder(dir, like)?;
    // The apimodel goes last, since it vouches for the other two.
    for (path, content) in FILES.map(|name| dir.join(name)).iter().zip(contents).rev() {
        if files.read(path).ok().as_ref() != Some(content) {
            files.replace(path, content, like)?;
        }
    }
    Ok(())
}
