//! Where migrations come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use replank_engine::host::Files;
use replank_engine::{Problems, Registry, StepError, suggest};

use super::migration::{Migration, files_at, is_migration, mistaken};

/// In front of a name, it rules out a folder.
const SHIPPED: &str = "shipped:";

/// The shipped migrations, and the user's.
///
/// A migration is code, as a workflow is. So it and its manifests are read from where workflows
/// are, in a rehearsal too, and not from the files of a step's context.
#[derive(Clone)]
pub struct Catalog {
    pub(super) files: Arc<dyn Files>,
    shipped: PathBuf,
}

impl Catalog {
    /// `shipped` is a folder among `files` that has a folder for each shipped migration.
    pub fn new(files: impl Files + 'static, shipped: impl Into<PathBuf>) -> Self {
        Self { files: Arc::new(files), shipped: shipped.into() }
    }

    /// Checks each migration at `place`, and its script. `None` if there is none there.
    pub fn check(&self, place: &Path, registry: &Registry) -> Option<Result<(), Problems>> {
        let files = &*self.files;
        let mut found = files_at(files, place).ok()?;
        found.retain(|file| is_migration(files, file));
        let check =
            |file: &PathBuf| Migration::read(files, file)?.script(files, registry).map(drop);
        found.iter().map(check).reduce(|all, next| Problems::join(all, next).map(drop))
    }

    pub(super) fn read(&self, file: &Path) -> Result<Migration, StepError> {
        Migration::read(&*self.files, file).map_err(mistaken)
    }

    /// The migrations at `place`, which are for different addons.
    pub(super) fn all_at(&self, place: &Path) -> Result<Vec<Migration>, StepError> {
        let files = files_at(&*self.files, place).map_err(|reason| {
            StepError::refused(reason)
                .help("name a migration's folder, or a folder of such folders")
        })?;
        let mut all = Vec::<Migration>::new();
        for file in files {
            let next = self.read(&file)?;
            if let Some(other) = all.iter().find(|it| it.addon == next.addon) {
                let message =
                    format!("{} and {} are both for {}", other.file, next.file, next.addon);
                return Err(StepError::refused(message).help("put an addon's hops into one file"));
            }
            all.push(next);
        }
        Ok(all)
    }

    pub(super) fn shipped(&self) -> Result<Vec<Migration>, StepError> {
        self.all_at(&self.shipped)
    }

    /// A name that fits both a shipped migration and a folder of the user's is refused.
    pub(super) fn one(&self, name_or_place: &str) -> Result<Migration, StepError> {
        let mut shipped = self.shipped()?;
        let name = name_or_place.strip_prefix(SHIPPED).unwrap_or(name_or_place);
        if let Some(position) = shipped.iter().position(|it| it.addon == name) {
            let own = files_at(&*self.files, Path::new(name_or_place)).unwrap_or_default();
            if own.iter().any(|file| is_migration(&*self.files, file)) {
                return Err(StepError::refused(format!(
                    "`{name}` is ambiguous: it names a shipped migration, and your own in ./{name}"
                ))
                .help(format!("give `./{name}` for yours, or `{SHIPPED}{name}`")));
            }
            return Ok(shipped.swap_remove(position));
        }
        if let Err(reason) = files_at(&*self.files, Path::new(name_or_place)) {
            let names = suggest(name_or_place, shipped.iter().map(|it| &it.addon));
            return Err(StepError::refused(format!(
                "there is no migration `{name_or_place}`: {reason}"
            ))
            .help(format!("give a folder, or a shipped migration: {names}")));
        }
        let [only] = <[_; 1]>::try_from(self.all_at(Path::new(name_or_place))?).map_err(|all| {
            StepError::refused(format!("{name_or_place} holds {} migrations", all.len()))
                .help("name the folder of one")
        })?;
        Ok(only)
    }
}
