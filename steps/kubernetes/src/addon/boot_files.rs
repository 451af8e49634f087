//! The addons' manifests that a kind of cluster gives its control-plane nodes as they boot.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use replank_engine::{Context, StepError};

use crate::Cluster;

/// The templates are read only once a file is asked for.
pub(super) struct BootFiles {
    template_dir: Option<PathBuf>,
    files: OnceLock<BTreeMap<String, String>>,
}

impl BootFiles {
    /// Without a folder, those of the version that runs.
    pub fn new(template_dir: Option<PathBuf>) -> Self {
        Self { template_dir, files: OnceLock::new() }
    }

    /// The text of the first of these files that there is.
    pub fn first_of(
        &self,
        context: &Context,
        names: &[String],
    ) -> Result<Option<String>, StepError> {
        if !names.is_empty() && self.files.get().is_none() {
            let mut files = BTreeMap::new();
            for kind in &Cluster::of(context)?.settings.kinds {
                files.extend(kind.addon_manifests(context, self.template_dir.as_deref())?);
            }
            self.files.set(files).ok();
        }
        Ok(names.iter().find_map(|name| self.files.get()?.get(name).cloned()))
    }
}
