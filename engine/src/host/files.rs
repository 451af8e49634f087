//! The user's files.

use std::io;
use std::path::Path;

use super::Unavailable;

/// Reads and writes whole files.
pub trait Files: Send + Sync {
    /// The file's content. A missing file is [`io::ErrorKind::NotFound`].
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Creates or replaces `path` in one step, so that a crash leaves the old content or the new.
    ///
    /// The file gets the mode of `like`, an existing file that may be `path` itself.
    fn replace(&self, path: &Path, content: &[u8], like: &Path) -> io::Result<()>;
}

impl Files for Unavailable {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(Self::error("read files"))
    }

    fn replace(&self, _: &Path, _: &[u8], _: &Path) -> io::Result<()> {
        Err(Self::error("write files"))
    }
}
