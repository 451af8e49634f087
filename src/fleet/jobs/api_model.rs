//! An apimodel and the files beside it that a run reads and writes. They travel both ways.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use replank_engine::host::Files;

use super::archive::{Archive, digest_of};
use crate::machine::RealFiles;

const TEMPLATES: [&str; 2] = ["azuredeploy.json", "azuredeploy.parameters.json"];

/// The path of an apimodel on the operator's machine.
pub(super) struct ApiModel(pub PathBuf);

impl ApiModel {
    pub fn folder(&self) -> &Path {
        self.0.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub fn name(&self) -> &Path {
        self.0.file_name().unwrap_or_default().as_ref()
    }

    /// Whether a run may write this path of the folder: the apimodel, its backups, and its kept templates.
    pub fn is_written(&self, path: &Path) -> bool {
        let first = path.iter().next().unwrap_or_default().to_string_lossy();
        let stem = format!("{}.", self.0.file_stem().unwrap_or_default().to_string_lossy());
        let versioned = first.strip_prefix(&stem).filter(|it| it.starts_with(char::is_numeric));
        path == self.name()
            || versioned.is_some_and(|it| it.ends_with(".json") || it.ends_with(".templates"))
    }

    /// The rest of the folder stays behind. It may hold other clusters' files.
    pub fn copy_into(&self, archive: &mut Archive, folder: &Path) -> io::Result<()> {
        for path in RealFiles.list(self.folder())? {
            let name = Path::new(path.file_name().unwrap_or_default());
            if self.is_written(name) || TEMPLATES.iter().any(|it| name == Path::new(it)) {
                archive.copy(&path, &folder.join(name))?;
            }
        }
        Ok(())
    }

    /// Writes what a run has changed, and is safe to repeat. `replaced` has the digests of what that run was given.
    ///
    /// If a file has been edited meanwhile, it writes nothing and gives that file.
    pub fn write_back(
        &self,
        changed: &Archive,
        replaced: &BTreeMap<PathBuf, String>,
    ) -> io::Result<Option<PathBuf>> {
        let mut due = Vec::new();
        for (name, file) in changed.0.iter().filter(|(name, _)| self.is_written(name)) {
            let path = self.folder().join(name);
            match digest_of(&path)? {
                Some(now) if now == file.digest() => {}
                Some(now) if Some(&now) != replaced.get(name) => return Ok(Some(path)),
                _ => due.push((name, path, file)),
            }
        }
        // An apimodel vouches for the templates beside it, and the cluster's own for all else.
        due.sort_by_key(|(name, ..)| (*name == self.name(), name.ends_with("apimodel.json")));
        for (name, path, file) in due {
            let mut folder = self.folder().to_owned();
            for part in name.parent().into_iter().flatten() {
                folder.push(part);
                RealFiles.private_folder(&folder, &self.0)?;
            }
            RealFiles.replace(&path, &file.content, &self.0)?;
            file.date(&path)?;
        }
        Ok(None)
    }
}
