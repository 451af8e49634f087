//! The state folder: the journal, and a lock on each run so that two processes cannot resume one.
#![expect(clippy::disallowed_methods, reason = "the state folder is replank's own, and no step's")]

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use replank_engine::{ClusterId, Journal, RunState};
use sha2::{Digest, Sha256};

use crate::exit::{Exit, Fatal};

const JOURNAL: &str = "journal.sqlite";

pub(crate) struct StateDir(PathBuf);

impl StateDir {
    pub fn locate(chosen: Option<&Path>) -> Result<Self, Fatal> {
        let default = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("replank"));
        let dir = chosen.map(Path::to_owned).or_else(default);
        dir.map(Self).ok_or_else(|| {
            Fatal::invalid(
                "there is no home folder to keep the journal in",
                "name a folder with --state-dir",
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates nothing.
    pub fn existing_journal(&self) -> Result<Option<Journal>, Fatal> {
        let file = self.0.join(JOURNAL);
        file.try_exists()
            .map_err(|error| self.unusable(&error))?
            .then(|| self.journal())
            .transpose()
    }

    pub fn journal(&self) -> Result<Journal, Fatal> {
        self.create()?;
        let file = self.0.join(JOURNAL);
        Journal::open(&file).map_err(|error| match Fatal::from(error) {
            Fatal::Plain { exit, message, help } => {
                Fatal::Plain { exit, message: format!("{}: {message}", file.display()), help }
            }
            other => other,
        })
    }

    /// The lock lasts until the file is closed, which the system does however the process ends.
    pub fn lock(&self, pipeline: &str, cluster: &ClusterId) -> Result<File, Fatal> {
        self.create()?;
        let file = File::create(self.lock_file(pipeline, cluster))
            .map_err(|error| self.unusable(&error))?;
        // A run that has no CA on record is locked by its cluster's name alone.
        let is_free =
            || cluster.ca.is_none() || !self.is_locked(pipeline, &cluster.name.as_str().into());
        match file.try_lock() {
            Ok(()) if is_free() => Ok(file),
            Err(TryLockError::Error(error)) => Err(self.unusable(&error)),
            Ok(()) | Err(TryLockError::WouldBlock) => Err(Fatal::new(
                Exit::Locked,
                format!(
                    "another process on this machine is running `{pipeline}`{}",
                    if cluster.name.is_empty() { "" } else { " on this cluster" }
                ),
                "let it finish, or stop it; `replank status` shows how far it is",
            )),
        }
    }

    /// Whether a process is at work on the run now. Its events look the same after a crash.
    pub fn is_running(&self, run: &RunState) -> bool {
        !run.has_ended() && self.is_locked(&run.pipeline, &run.cluster_id())
    }

    fn is_locked(&self, pipeline: &str, cluster: &ClusterId) -> bool {
        File::open(self.lock_file(pipeline, cluster))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn lock_file(&self, pipeline: &str, cluster: &ClusterId) -> PathBuf {
        let parts = [pipeline, &cluster.name].into_iter().chain(cluster.ca.as_deref());
        self.0.join(format!("{:.16x}.lock", Sha256::digest(Vec::from_iter(parts).join("\n"))))
    }

    fn create(&self) -> Result<(), Fatal> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .map_err(|error| self.unusable(&error))
    }

    fn unusable(&self, error: &std::io::Error) -> Fatal {
        let message = format!("cannot use the state folder {}: {error}", self.0.display());
        Fatal::new(Exit::Failed, message, "make it writable, or name another with --state-dir")
    }
}
