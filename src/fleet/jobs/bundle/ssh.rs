//! What ssh needs in a pod, which has no agent and no ~/.ssh.
//!
//! Only keys that the profile names travel, itself or through its SSH config. The operator's own stay at home.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use replank_engine::StepError;
use replank_engine::host::Files;

use super::unreadable;
use crate::cli::ConnectionArgs;
use crate::fleet::jobs::archive::{Archive, File};
use crate::fleet::jobs::layout::HOME;
use crate::machine::RealFiles;

/// From the pod's home folder.
pub(super) const CONFIG: &str = ".ssh/config";
pub(super) const KEY: &str = ".ssh/key";
/// OpenSSH's own limit.
const DEEPEST_INCLUDE: usize = 16;

/// Adds a config, with each file that it names. Tells whether a key is among them that needs no passphrase.
pub(super) fn pack(args: &ConnectionArgs, archive: &mut Archive) -> Result<bool, StepError> {
    let mut copy = ConfigCopy { archive, lines: Vec::new(), has_key: false };
    if let Some(key) = &args.ssh_key {
        copy.add_key(key, KEY)?;
    }
    if let Some(config) = &args.ssh_config {
        copy.read(config, "Host *", 0)?;
    }
    // The first value counts, so these are only defaults, and the same as on this machine.
    copy.lines.push("Host *".to_owned());
    copy.lines.extend(login_name().map(|name| format!("User \"{name}\"")));
    copy.add_known_hosts(&[expand("~/.ssh/known_hosts")?, "/etc/ssh/ssh_known_hosts".into()])?;
    let ConfigCopy { archive, lines, has_key } = copy;
    archive.add(Path::new(HOME).join(CONFIG), File::new(lines.join("\n") + "\n"));
    Ok(has_key)
}

struct ConfigCopy<'a> {
    archive: &'a mut Archive,
    lines: Vec<String>,
    has_key: bool,
}

impl ConfigCopy<'_> {
    /// `within` is the `Host` or `Match` line that applies at its start.
    fn read(&mut self, config: &Path, within: &str, depth: usize) -> Result<(), StepError> {
        let text =
            String::from_utf8_lossy(&File::read(config).map_err(unreadable)?.content).into_owned();
        let mut block = within.to_owned();
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            let (keyword, rest) = line.split_once([' ', '\t', '=']).unwrap_or((line, ""));
            let words = shlex::split(rest.trim_start_matches([' ', '\t', '='])).unwrap_or_default();
            let paths = || words.iter().map(|it| expand(it)).collect::<Result<Vec<_>, _>>();
            let copied = match keyword.to_ascii_lowercase().as_str() {
                // A block's lines have no end, so those of a file inside one would apply to more hosts than they do.
                "host" | "match" if !within.eq_ignore_ascii_case("Host *") => Err(cannot_travel(
                    "it starts a block in a file that is included within another",
                )),
                "host" | "match" => {
                    line.clone_into(&mut block);
                    self.lines.push(block.clone());
                    Ok(())
                }
                "include" => paths().and_then(|it| self.include(&it, &block, depth)),
                "identityfile" | "certificatefile" if words != ["none"] => paths()
                    .and_then(|it| it.iter().try_for_each(|it| self.add_identity(keyword, it))),
                "userknownhostsfile" => paths().and_then(|it| self.add_known_hosts(&it)),
                "globalknownhostsfile" if words != ["/dev/null"] && words != ["none"] => {
                    Err(cannot_travel("it names the known hosts of the whole machine"))
                }
                // These name sockets and devices of this machine.
                "identityagent" | "controlmaster" | "controlpath" | "controlpersist"
                | "pkcs11provider" => Ok(()),
                _ => {
                    self.lines.push(line.to_owned());
                    Ok(())
                }
            };
            copied.map_err(|it| it.context(format!("{}, line {number}", config.display())))?;
        }
        Ok(())
    }

    fn include(&mut self, files: &[PathBuf], block: &str, depth: usize) -> Result<(), StepError> {
        for file in files {
            if depth == DEEPEST_INCLUDE || file.to_string_lossy().contains(['*', '?', '[']) {
                return Err(cannot_travel("it includes a pattern, or itself"));
            }
            let file = expand("~/.ssh")?.join(file);
            if file.try_exists().map_err(unreadable)? {
                self.read(&file, block, depth + 1)?;
                self.lines.push(block.to_owned());
            }
        }
        Ok(())
    }

    /// As ssh does, it passes over a file that is not there.
    fn add_identity(&mut self, keyword: &str, path: &Path) -> Result<(), StepError> {
        if path.try_exists().map_err(unreadable)? {
            let name = format!(".ssh/key-{}", self.lines.len());
            self.add_key(path, &name)?;
            self.lines.push(format!("{keyword} ${{HOME}}/{name}"));
        }
        Ok(())
    }

    fn add_key(&mut self, path: &Path, name: &str) -> Result<(), StepError> {
        let key = File::read(path).map_err(unreadable)?;
        self.has_key |= needs_no_passphrase(&String::from_utf8_lossy(&key.content));
        self.archive.add(Path::new(HOME).join(name), key);
        // ssh looks for a key's certificate beside it.
        if let Some(certificate) = if_there(Path::new(&format!("{}-cert.pub", path.display())))? {
            self.archive.add(format!("{HOME}/{name}-cert.pub"), File::new(certificate));
        }
        Ok(())
    }

    fn add_known_hosts(&mut self, files: &[PathBuf]) -> Result<(), StepError> {
        let known = files.iter().filter_map(|it| if_there(it).transpose());
        let known = known.collect::<Result<Vec<_>, _>>()?.join(&b'\n');
        let name = format!(".ssh/known-hosts-{}", self.lines.len());
        self.archive.add(Path::new(HOME).join(&name), File::new(known));
        self.lines.push(format!("UserKnownHostsFile ${{HOME}}/{name}"));
        Ok(())
    }
}

/// ssh goes by the user database, where `USER` may be unset or another's.
fn login_name() -> Option<String> {
    let output = Command::new("id").arg("-un").output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn if_there(path: &Path) -> Result<Option<Vec<u8>>, StepError> {
    match RealFiles.read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        content => content.map(Some).map_err(|it| unreadable(it).context(path.display())),
    }
}

fn expand(word: &str) -> Result<PathBuf, StepError> {
    let in_home = ["~/", "%d/", "${HOME}/"].iter().find_map(|it| word.strip_prefix(it));
    let rest = in_home.unwrap_or(word);
    if rest.contains('%') || rest.contains("${") || rest.starts_with('~') {
        return Err(cannot_travel(&format!("only ssh can tell which file `{word}` is")));
    }
    Ok(in_home.and_then(|_| dirs::home_dir()).unwrap_or_default().join(rest))
}

fn cannot_travel(reason: &str) -> StepError {
    StepError::refused(reason)
        .help("give the profile an `ssh_config` of its own, with plain paths in IdentityFile and UserKnownHostsFile")
}

fn needs_no_passphrase(key: &str) -> bool {
    // In base64, the name of OpenSSH's format and the cipher `none`.
    let is_open = match key.contains("BEGIN OPENSSH") {
        true => key.contains("b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"),
        false => !key.contains("ENCRYPTED"),
    };
    key.contains("PRIVATE KEY-----") && is_open
}
