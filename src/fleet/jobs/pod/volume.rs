//! A cluster's volume, as its pod sees it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::fleet::jobs::archive::{Archive, File, digest_of, files_at};
use crate::fleet::jobs::layout::{API_MODEL, FILES, Task, VOLUME};

const RECORD: &str = "volume/record.json";
const LOCK: &str = "volume/lock";

/// How many events each run of the journal has.
pub(super) type Position = BTreeMap<i64, usize>;

/// What one pod leaves for the next.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The Secret of the last Job that had a pod.
    secret: String,
    /// Where the journal stood before that Job.
    start: Position,
    /// That Job's work, until it has left its result.
    unreported: Option<String>,
    /// The digest of each file as the operator is known to have it.
    operators: BTreeMap<PathBuf, String>,
}

pub(super) struct Volume {
    root: PathBuf,
    record: Record,
    _lock: fs::File,
}

impl Volume {
    /// It waits for the last pod, which lives on for a moment if it was deleted by force.
    pub fn open(root: &Path) -> io::Result<Self> {
        let lock = fs::File::create(root.join(LOCK))?;
        lock.lock()?;
        let record = match File::read(&root.join(RECORD)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Record::default(),
            file => serde_json::from_slice(&file?.content)?,
        };
        Ok(Self { root: root.to_owned(), record, _lock: lock })
    }

    /// Where the journal stood before the last Job, if that had the same work and its result has not got out.
    pub fn unreported_start(&self, task: &Task) -> Option<&Position> {
        (self.record.unreported.as_ref() == Some(&task.work)).then_some(&self.record.start)
    }

    /// Where the journal stood before this Job, which is `now` for its first pod.
    pub fn start_of(&mut self, task: &Task, now: Position) -> io::Result<Position> {
        if self.record.secret != task.secret {
            (self.record.secret, self.record.start) = (task.secret.clone(), now);
            self.record.unreported = Some(task.work.clone());
            self.save()?;
        }
        Ok(self.record.start.clone())
    }

    /// Writes the bundle's files, but not over one that a run has changed and the operator has yet to get.
    pub fn receive(&mut self, bundle: &Archive) -> io::Result<()> {
        let mut sent = BTreeMap::new();
        for (name, file) in bundle.0.iter().filter(|(name, _)| name.starts_with(VOLUME)) {
            let (path, digest) = (self.root.join(name), file.digest());
            let is_old_news = self.record.operators.get(name) == Some(&digest);
            if !(is_old_news && digest_of(&path)?.is_some_and(|it| it != digest)) {
                file.write(&path)?;
            }
            sent.insert(name.clone(), digest);
        }
        for (name, digest) in &self.record.operators {
            let path = self.root.join(name);
            if !sent.contains_key(name) && digest_of(&path)?.as_ref() == Some(digest) {
                fs::remove_file(&path)?;
                // An empty folder would still pass for a migration or a version's templates.
                path.ancestors().skip(1).try_for_each(fs::remove_dir).ok();
            }
        }
        self.record.operators = sent;
        self.save()
    }

    /// The files of the apimodel's folder that differ from the bundle's, by their paths in that folder.
    pub fn changed(&self, bundle: &Archive) -> io::Result<Archive> {
        let mut changed = Archive::default();
        for name in self.files_in(API_MODEL)? {
            let file = File::read(&self.root.join(&name))?;
            if bundle.0.get(&name).is_none_or(|sent| sent.content != file.content) {
                changed.add(name.strip_prefix(API_MODEL).map_err(io::Error::other)?, file);
            }
        }
        Ok(changed)
    }

    /// The other files that runs have made.
    pub fn left(&self, bundle: &Archive) -> io::Result<Vec<PathBuf>> {
        let made = self.files_in(FILES)?.into_iter().filter(|name| !bundle.0.contains_key(name));
        Ok(made.filter_map(|name| Some(name.strip_prefix(VOLUME).ok()?.to_owned())).collect())
    }

    /// From now on, what a bundle has in place of these files is the operator's wish.
    pub fn note_reported(&mut self, changed: &Archive) -> io::Result<()> {
        let digests =
            changed.0.iter().map(|(name, it)| (Path::new(API_MODEL).join(name), it.digest()));
        self.record.operators.extend(digests);
        self.record.unreported = None;
        self.save()
    }

    fn files_in(&self, folder: &str) -> io::Result<Vec<PathBuf>> {
        let folder = self.root.join(folder);
        let files = if folder.try_exists()? { files_at(&folder)? } else { Vec::new() };
        Ok(files
            .iter()
            .filter_map(|it| Some(it.strip_prefix(&self.root).ok()?.to_owned()))
            .collect())
    }

    fn save(&self) -> io::Result<()> {
        File::new(serde_json::to_vec(&self.record)?).write(&self.root.join(RECORD))
    }
}
