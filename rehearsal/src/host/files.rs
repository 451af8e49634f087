//! A rehearsal's files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use replank_engine::host::Files;

#[derive(Default)]
pub(crate) struct MemoryFiles(Mutex<BTreeMap<PathBuf, Vec<u8>>>);

impl MemoryFiles {
    pub fn add(&self, files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(files);
    }
}

impl Files for MemoryFiles {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let content = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(path).cloned();
        content.ok_or_else(|| {
            io::Error::new(
                io::ErrorKind::NotFound,
                "a rehearsal has only the files of its --cluster",
            )
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let child =
            |path: &PathBuf| Some(folder.join(path.strip_prefix(folder).ok()?.iter().next()?));
        let mut children: Vec<PathBuf> = files.keys().filter_map(child).collect();
        children.dedup();
        if children.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(children) }
    }

    fn private_folder(&self, _: &Path, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn replace(&self, path: &Path, content: &[u8], _: &Path) -> io::Result<()> {
        self.add([(path.to_owned(), content.to_vec())]);
        Ok(())
    }
}
