//! From a name in a workflow to the file that it means.

use super::loader::{Loader, Unplaced};
use crate::suggestion::suggest;
use crate::workflow::{BUILT_IN, OF_THE_KIND, SHIPPED, relative_to};

/// A file, and the kind of cluster that it is loaded for.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin {
    pub file: String,
    pub kind: Option<String>,
}

impl Origin {
    /// A file that this one names.
    pub fn leads_to(&self, file: String) -> Self {
        Self { file, kind: self.kind.clone() }
    }
}

pub(super) fn is_yaml(reference: &str) -> bool {
    reference.ends_with(".yaml") || reference.ends_with(".yml")
}

impl Loader<'_> {
    /// The file of a named pipeline, or else of a path that is written in `from`.
    pub fn locate(&self, from: &Origin, reference: &str) -> Result<String, Unplaced> {
        if let Some(file) = self.named.get(reference) {
            self.progress().read.pipelines.insert(reference.to_owned(), file.clone());
            return Ok(file.clone());
        }
        if let Some(path) = reference.strip_prefix(SHIPPED) {
            let file = relative_to(BUILT_IN, path);
            let is_shipped = file.starts_with(BUILT_IN) && self.sources.has(&file);
            let help = "`replank show upgrade --to FOLDER` writes out an upgrade's files, under their names";
            return (is_shipped.then_some(file))
                .ok_or_else(|| (format!("replank ships no file `{path}`"), help.to_owned()));
        }
        let Some(name) = reference.strip_prefix(OF_THE_KIND) else {
            return Ok(relative_to(&from.file, reference));
        };
        let kind = self.kind_of(from)?;
        self.file_of_kind(from, kind, name).ok_or_else(|| lacks(kind, name))
    }

    /// [`Loader::locate`]. With `optional`, `None` means that the kind lacks the file.
    pub fn locate_optional(
        &self,
        from: &Origin,
        reference: &str,
        optional: bool,
    ) -> Result<Option<String>, Unplaced> {
        let Some(name) = reference.strip_prefix(OF_THE_KIND).filter(|_| optional) else {
            return self.locate(from, reference).map(Some);
        };
        match self.file_of_kind(from, self.kind_of(from)?, name) {
            None => {
                self.some_kind_has(from, name, |kind| self.file_of_kind(from, kind, name).is_some())
            }
            found => Ok(found),
        }
    }

    /// The step that `kind:NAME` means. With `optional`, `None` means that the kind lacks it.
    pub fn step_of_kind(
        &self,
        from: &Origin,
        name: &str,
        optional: bool,
    ) -> Result<Option<String>, Unplaced> {
        let kind = self.kind_of(from)?;
        let step = |kind: &str| {
            Some(format!("{kind}/{name}")).filter(|it| self.registry.get(it).is_some())
        };
        match step(kind) {
            None if optional => self.some_kind_has(from, name, |kind| step(kind).is_some()),
            None => {
                let own =
                    self.registry.names().filter_map(|it| it.strip_prefix(kind)?.strip_prefix('/'));
                Err((format!("the kind `{kind}` has no step `{name}`"), suggest(name, own)))
            }
            found => Ok(found),
        }
    }

    fn kind_of<'o>(&self, from: &'o Origin) -> Result<&'o str, Unplaced> {
        let Some(kind) = &from.kind else {
            self.progress().needs_kind = true;
            return Err(("the kind of cluster is not known".to_owned(), String::new()));
        };
        self.note_kind(kind);
        Ok(kind)
    }

    /// The cluster's own kind outranks one that a file names.
    pub fn note_kind(&self, kind: &str) {
        let noted = &mut self.progress().read.kind;
        if noted.is_none() || self.kind.as_deref() == Some(kind) {
            *noted = Some(kind.to_owned());
        }
    }

    /// A user's files may have a kind's folder beside them. No file that lies about changes a built-in one.
    fn file_of_kind(&self, from: &Origin, kind: &str, name: &str) -> Option<String> {
        let including =
            Vec::from_iter(self.progress().including.iter().map(|it| it.0.file.clone()));
        let own = std::iter::once(&from.file).chain(including.iter().rev());
        let beside = own.map(String::as_str).take_while(|file| !file.starts_with(BUILT_IN));
        let path = format!("{kind}/{name}");
        beside.chain([BUILT_IN]).map(|it| relative_to(it, &path)).find(|it| self.sources.has(it))
    }

    /// A misspelt name must not pass for something that the kind lacks.
    fn some_kind_has(
        &self,
        from: &Origin,
        name: &str,
        has: impl Fn(&str) -> bool,
    ) -> Result<Option<String>, Unplaced> {
        let kinds = self.sources.kinds();
        // A program may leave out the kind that a built-in file has in mind.
        if kinds.is_empty() || from.file.starts_with(BUILT_IN) || kinds.iter().any(|it| has(it)) {
            return Ok(None);
        }
        Err((format!("no kind of cluster has `{name}`"), "check its spelling".to_owned()))
    }
}

fn lacks(kind: &str, name: &str) -> Unplaced {
    let help = format!("write {kind}/{name}, or add `optional: true` if a kind may lack it");
    (format!("the kind `{kind}` has no `{name}`"), help)
}
