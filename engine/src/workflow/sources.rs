//! Where workflow text comes from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::limits::FILE_BYTES;

/// The folder that the workflows inside the program appear to be in.
pub const BUILT_IN: &str = "<built-in>/";

/// Starts the name of a file or a step that each kind of cluster has its own of.
pub(crate) const OF_THE_KIND: &str = "kind:";

/// Starts the name of a file inside the program.
pub(crate) const SHIPPED: &str = "replank:";

/// Whether `reference` means the same wherever it is written.
pub(crate) fn has_prefix(reference: &str) -> bool {
    reference.starts_with(OF_THE_KIND) || reference.starts_with(SHIPPED)
}

/// The files that workflows are loaded from.
pub trait Sources {
    /// The text of a file, or why there is none.
    fn read(&self, file: &str) -> Result<String, String>;

    /// The file of each named pipeline, by name.
    fn pipelines(&self) -> BTreeMap<String, String>;

    /// Whether the file is there, even if it cannot be read.
    fn has(&self, file: &str) -> bool {
        self.read(file).is_ok()
    }

    /// The kind of the cluster, if it is known. Its workflows are in the folder of its name under [`BUILT_IN`].
    fn kind(&self) -> Option<String> {
        None
    }

    /// Every kind of cluster, if they are known.
    fn kinds(&self) -> Vec<String> {
        Vec::new()
    }

    /// A variable of the environment, which a [`Setting`](crate::Setting) can name.
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }
}

/// The file with Unix line ends, so that where it was saved makes no difference.
pub(crate) fn read_text(sources: &dyn Sources, file: &str) -> Result<String, String> {
    match sources.read(file)? {
        text if text.len() > FILE_BYTES => {
            Err(format!("it is larger than {} MiB", FILE_BYTES >> 20))
        }
        text => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

/// Sources held in memory. A run pins its workflow as one of these.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceSet {
    /// The text of each file.
    pub files: BTreeMap<String, String>,
    /// The file of each named pipeline.
    pub pipelines: BTreeMap<String, String>,
    /// The kind of cluster, unless the workflow depends on none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
}

impl Sources for SourceSet {
    fn read(&self, file: &str) -> Result<String, String> {
        self.files.get(file).cloned().ok_or_else(|| "there is no such file".to_owned())
    }

    fn pipelines(&self) -> BTreeMap<String, String> {
        self.pipelines.clone()
    }

    fn kind(&self) -> Option<String> {
        self.kind.clone()
    }
}

/// The file that `reference` names when it is written in `from`. One file gets one name, however
/// it is reached, so that a workflow that includes itself is noticed.
pub(crate) fn relative_to(from: &str, reference: &str) -> String {
    let folder =
        from.rsplit_once('/').filter(|_| !reference.starts_with('/')).map(|(folder, _)| folder);
    let joined =
        folder.map_or_else(|| reference.to_owned(), |folder| format!("{folder}/{reference}"));
    let mut parts = Vec::new();
    for (index, part) in joined.split('/').enumerate() {
        match part {
            "." => {}
            "" if index > 0 => {}
            ".." if parts.last().is_some_and(|last| !matches!(*last, ".." | "")) => {
                parts.truncate(parts.len() - 1)
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
