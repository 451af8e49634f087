//! Files that travel between the operator's machine and a pod, as a compressed tar.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use replank_engine::host::Files;
use sha2::{Digest, Sha256};

use crate::machine::RealFiles;

/// What Kubernetes lets a Secret hold, less room for a run's ending.
pub(super) const LARGEST_PACKED: usize = (1 << 20) - (32 << 10);
/// No more than this shrinks to [`LARGEST_PACKED`], short of a file that was made to.
const LARGEST_UNPACKED: usize = 32 << 20;

/// Regular files, by their relative paths.
#[derive(Default)]
pub(super) struct Archive(pub BTreeMap<PathBuf, File>);

#[derive(Clone, PartialEq, Eq)]
pub(super) struct File {
    pub content: Vec<u8>,
    /// In seconds. An apimodel that is newer than its templates counts as edited.
    modified: u64,
    is_program: bool,
}

impl File {
    pub fn new(content: impl Into<Vec<u8>>) -> Self {
        Self { content: content.into(), modified: 0, is_program: false }
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        let (content, metadata) = (RealFiles.read(path).map_err(at(path))?, fs::metadata(path)?);
        let modified = metadata.mtime().try_into().unwrap_or_default();
        Ok(Self { content, modified, is_program: metadata.mode() & 0o100 != 0 })
    }

    pub fn digest(&self) -> String {
        format!("{:x}", Sha256::digest(&self.content))
    }

    /// In one step, and for its owner alone, as ssh demands of a key.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(&self.content)?;
            let mode = if self.is_program { 0o700 } else { 0o600 };
            draft.as_file().set_permissions(Permissions::from_mode(mode))?;
            draft.as_file().sync_all()?;
            draft.persist(path)?;
            self.date(path)
        };
        write().map_err(at(path))
    }

    /// Gives the file at `path` this one's time.
    pub fn date(&self, path: &Path) -> io::Result<()> {
        let time = UNIX_EPOCH.checked_add(Duration::from_secs(self.modified));
        fs::File::open(path)?.set_modified(time.ok_or(io::ErrorKind::InvalidData)?)
    }
}

/// The digest of a file, or `None` if there is no such file.
pub(super) fn digest_of(path: &Path) -> io::Result<Option<String>> {
    match File::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Ok(Some(file?.digest())),
    }
}

/// The file itself, or every file under the folder.
pub(super) fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !fs::metadata(path).map_err(at(path))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = RealFiles.list(path).map_err(at(path))?;
    let inside = entries.iter().filter(|it| !it.ends_with(".git")).map(|it| files_at(it));
    Ok(inside.collect::<io::Result<Vec<_>>>()?.concat())
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl Archive {
    pub fn add(&mut self, name: impl Into<PathBuf>, file: File) {
        self.0.insert(name.into(), file);
    }

    /// Adds a file, or a folder's files, under `name`. It gives up on what could never fit a Secret.
    pub fn copy(&mut self, from: &Path, name: &Path) -> io::Result<()> {
        let mut size = self.size();
        for path in files_at(from)? {
            size += usize::try_from(fs::metadata(&path)?.len()).unwrap_or(LARGEST_UNPACKED);
            if size > LARGEST_UNPACKED {
                return Err(at(from)(io::Error::other("it is far larger than a Secret's 1 MiB")));
            }
            let inside = path.strip_prefix(from).map_err(io::Error::other)?;
            self.add(PathBuf::from_iter(name.iter().chain(inside)), File::read(&path)?);
        }
        Ok(())
    }

    /// The files under `folder`, by their paths from it.
    pub fn under(&self, folder: impl AsRef<Path>) -> impl Iterator<Item = (&Path, &File)> {
        self.0.iter().filter_map(move |(name, it)| Some((name.strip_prefix(&folder).ok()?, it)))
    }

    fn size(&self) -> usize {
        self.0.values().map(|file| file.content.len()).sum()
    }

    pub fn pack(&self) -> io::Result<Vec<u8>> {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for (name, file) in &self.0 {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.content.len() as u64);
            header.set_mtime(file.modified);
            header.set_mode(if file.is_program { 0o700 } else { 0o600 });
            tar.append_data(&mut header, name, &file.content[..])?;
        }
        tar.into_inner()?.finish()
    }

    /// Refuses a link, and a path that could lead out of the folder that it is written to.
    pub fn unpack(packed: &[u8]) -> io::Result<Self> {
        let mut tar = tar::Archive::new(GzDecoder::new(packed).take(2 * LARGEST_UNPACKED as u64));
        let mut archive = Self::default();
        for entry in tar.entries()? {
            let mut entry = entry?;
            let (name, header) = (entry.path()?.into_owned(), entry.header());
            let is_plain = name.components().all(|part| matches!(part, Component::Normal(_)));
            if !is_plain || !header.entry_type().is_file() {
                return Err(at(&name)(io::Error::other("it is no plain file of the archive")));
            }
            let (modified, is_program) = (header.mtime()?, header.mode()? & 0o100 != 0);
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            archive.add(name, File { content, modified, is_program });
        }
        Ok(archive)
    }
}
