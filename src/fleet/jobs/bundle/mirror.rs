//! Where the operator's files go in a pod.
//!
//! They keep their places to one another, since they name each other by relative paths. Where the whole lies on the
//! operator's machine makes no difference, so that a run can be resumed from another.

use std::io;
use std::path::{Component, Path, PathBuf};

use crate::fleet::jobs::layout::FILES;

pub(super) struct Mirror {
    working_folder: PathBuf,
    /// The deepest folder that holds them all.
    top: PathBuf,
}

impl Mirror {
    /// Of `folder`, and these files and folders.
    pub fn of<'a>(folder: &Path, paths: impl Iterator<Item = &'a Path>) -> io::Result<Self> {
        let working_folder = std::env::current_dir()?;
        let mut top = plain(&working_folder.join(folder));
        for path in paths.map(|it| plain(&working_folder.join(it))) {
            while !path.starts_with(&top) && top.pop() {}
        }
        Ok(Self { working_folder, top })
    }

    /// Its path in the bundle.
    pub fn place(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = plain(&self.working_folder.join(path));
        let inside = path.iter().skip(self.top.iter().count());
        PathBuf::from_iter(Path::new(FILES).iter().chain(inside))
    }
}

/// Without `.` and `..`. No link is followed, as none is where workflows name one another.
pub(super) fn plain(absolute: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in absolute.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

/// The way from a folder of the bundle to another of its paths.
pub(super) fn from(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.iter().zip(path).take_while(|(one, other)| one == other).count();
    let up = folder.iter().skip(shared).map(|_| Component::ParentDir.as_os_str());
    PathBuf::from_iter(
        [Component::CurDir.as_os_str()].into_iter().chain(up).chain(path.iter().skip(shared)),
    )
}
