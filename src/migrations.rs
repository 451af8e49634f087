//! Finds migrations: the shipped ones, inside the binary, and the user's folders.

use std::io;
use std::path::{Path, PathBuf};

use replank_engine::BUILT_IN;
use replank_engine::host::Files;
use replank_kubernetes::addon::Catalog;

use crate::machine::RealFiles;
use crate::workflows::EMBEDDED;

pub(crate) fn catalog() -> Catalog {
    Catalog::new(ReadOnly, Path::new(BUILT_IN).join("addons"))
}

struct ReadOnly;

impl Files for ReadOnly {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let Ok(inside) = path.strip_prefix(BUILT_IN) else { return RealFiles.read(path) };
        Ok(EMBEDDED.get_file(inside).ok_or(io::ErrorKind::NotFound)?.contents().to_vec())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let Ok(inside) = folder.strip_prefix(BUILT_IN) else { return RealFiles.list(folder) };
        let entries = EMBEDDED.get_dir(inside).ok_or(io::ErrorKind::NotFound)?.entries();
        let mut paths =
            Vec::from_iter(entries.iter().map(|it| Path::new(BUILT_IN).join(it.path())));
        paths.sort();
        Ok(paths)
    }

    fn replace(&self, _: &Path, _: &[u8], _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }
}
