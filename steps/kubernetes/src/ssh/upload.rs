//! `ssh/upload`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use replank_engine::host::{Files, Stdin};
use replank_engine::{Context, Effect, Step, StepError, TimeSpan};
use sha2::{Digest, Sha256};

use super::client::{Remote, RemoteCommand};
use super::target::{ONE_OF, Target};

/// It ends a walk through a link that leads back to its own folder.
const DEEPEST: usize = 16;
const PIECE: u64 = 1 << 20;

/// Copies a file, or a folder with all that it holds, to a machine.
///
/// Each file is checked by its SHA-256 and then takes its place in one step. One that is there already is not sent.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    target: Target,
    /// The file or folder on this machine.
    from: PathBuf,
    /// Its whole path on that one. Missing folders are made.
    to: String,
    /// The files' mode, in octal.
    #[serde(default = "default_mode")]
    mode: String,
    /// Write as root.
    #[serde(default)]
    sudo: bool,
}

fn default_mode() -> String {
    "644".to_owned()
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The path of each file on that machine.
    files: Vec<String>,
    /// How many had to be sent.
    sent: usize,
}

pub(super) struct Upload;

impl Step for Upload {
    const NAME: &'static str = "ssh/upload";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(60));
    const ONE_OF: &'static [&'static str] = ONE_OF;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { target, from, to, mode, sudo } = inputs;
        if !(3..=4).contains(&mode.len()) || !mode.chars().all(|digit| digit.is_digit(8)) {
            return Err(StepError::refused(format!("`{mode}` is not a mode"))
                .help("give three or four octal digits, as in `mode: \"755\"`"));
        }
        if to.is_empty() || to.ends_with('/') {
            return Err(StepError::refused(format!("`to` is `{to}`, which lacks its last name"))
                .help("give the whole path that the file or folder is to have"));
        }
        let mut copies = Vec::new();
        find(&*context.host().files, &from, to, 0, &mut copies)?;
        let (remote, _) = target.open(context).await?;
        let uploader = Uploader { context, remote, mode, sudo };
        let mut sent = 0;
        for (file, path) in &copies {
            sent += usize::from(uploader.copy(file, path).await?);
        }
        Ok(Outputs { files: copies.into_iter().map(|(_, path)| path).collect(), sent })
    }
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> StepError {
    StepError::refused(format!("cannot read {}: {error}", path.display())).help("check the path")
}

/// Adds each file under `from`, with the path that it is to have.
fn find(
    files: &dyn Files,
    from: &Path,
    to: String,
    depth: usize,
    found: &mut Vec<(PathBuf, String)>,
) -> Result<(), StepError> {
    let Ok(entries) = files.list(from) else {
        files.open(from).map_err(|error| unreadable(from, error))?;
        found.push((from.to_owned(), to));
        return Ok(());
    };
    if depth == DEEPEST {
        return Err(unreadable(from, format!("it is more than {DEEPEST} folders deep")));
    }
    entries.iter().try_for_each(|entry| {
        let name = entry.file_name().and_then(|name| name.to_str());
        let name = name.ok_or_else(|| unreadable(entry, "its name is not UTF-8"))?;
        find(files, entry, format!("{to}/{name}"), depth + 1, found)
    })
}

struct Uploader<'a> {
    context: &'a Context,
    remote: Remote,
    mode: String,
    sudo: bool,
}

impl Uploader<'_> {
    /// Whether the file had to be sent.
    async fn copy(&self, file: &Path, path: &str) -> Result<bool, StepError> {
        let Self { context, remote, mode, sudo } = self;
        let digest = Some(self.own_digest(file).await?);
        if self.digest(path).await? == digest {
            return remote.insist(*sudo, &["chmod", mode, "--", path]).await.map(|_| false);
        }
        context.waiting(format!("{} to arrive on {}", file.display(), remote.name));
        let draft = format!("{path}.replank-part");
        // Private from the start, since it may hold a key.
        remote.insist(*sudo, &["install", "-D", "-m", "600", "--", "/dev/null", &draft]).await?;
        let write =
            RemoteCommand::of(*sudo, &["dd", &format!("of={draft}"), "bs=1M", "conv=fsync"]);
        let written = remote
            .run(RemoteCommand { stdin: Some(Stdin::File(file.to_owned())), ..write })
            .await?;
        if written.code != 0 || self.digest(&draft).await? != digest {
            remote.ask(*sudo, &["rm", "-f", "--", &draft]).await?;
            return Err(match written.code {
                0 => StepError::transient(format!("{path} arrived damaged on {}", remote.name)),
                _ => remote.complaint("dd", &written),
            });
        }
        remote.insist(*sudo, &["chmod", mode, "--", &draft]).await?;
        let moved = remote.ask(*sudo, &["mv", "-f", "-T", "--", &draft, path]).await?;
        // After a lost reply, the second try fails because the first has moved it.
        if moved.code == 0 || self.digest(path).await? == digest {
            return Ok(true);
        }
        remote.ask(*sudo, &["rm", "-f", "--", &draft]).await?;
        Err(remote.complaint("mv", &moved))
    }

    /// `None` if it cannot be read, which only means that it is sent.
    async fn digest(&self, path: &str) -> Result<Option<String>, StepError> {
        let output = self.remote.ask(self.sudo, &["sha256sum", "--", path]).await?;
        // The line starts with a backslash if the name had to be escaped.
        let digest = output.stdout.lines().next_back().and_then(|line| line.split(' ').next());
        Ok(digest.filter(|_| output.code == 0).map(|it| it.trim_start_matches('\\').to_owned()))
    }

    /// In pieces, since a large file would hold up the renewals of the lock.
    async fn own_digest(&self, path: &Path) -> Result<String, StepError> {
        let mut file = self.context.host().files.open(path).map_err(|it| unreadable(path, it))?;
        let mut digest = Sha256::new();
        while io::copy(&mut (&mut file).take(PIECE), &mut digest)
            .map_err(|it| unreadable(path, it))?
            > 0
        {
            tokio::task::yield_now().await;
        }
        Ok(format!("{:x}", digest.finalize()))
    }
}
