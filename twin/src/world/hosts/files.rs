//! The programs that read, copy and move files. Folders and modes are not kept.

use ring::digest::{SHA256, digest};

use super::{Outcome, Session};

const WRITABLE_BY_ALL: [&str; 2] = ["/tmp/", "/home/"];

impl Session<'_> {
    pub(super) fn file_command(&mut self, words: &[&str]) -> Option<Outcome> {
        let done = |result: Result<(), _>| result.map(|()| String::new());
        Some(match *words {
            ["cat", "/proc/sys/kernel/random/boot_id"] => {
                Ok(format!("{}\n", self.world.cloud.vms.get(self.key)?.live_guest()?.boot_id))
            }
            ["sha256sum", "--", path] => self.read(path).map(|text| {
                let digest = digest(&SHA256, text.as_bytes());
                let hex =
                    String::from_iter(digest.as_ref().iter().map(|byte| format!("{byte:02x}")));
                format!("{hex}  {path}\n")
            }),
            ["test", "-s" | "-x", path] => {
                done(self.read(path).map(drop).map_err(|_| (1, String::new())))
            }
            ["chmod", _, "--", path] => {
                done(self.read(path).and_then(|text| self.write(path, text)))
            }
            ["install", "-d", "-m", _, "--", _] => done(self.needs_root()),
            ["install", "-D", "-m", _, "--", "/dev/null", path] => {
                done(self.write(path, String::new()))
            }
            ["install", "-m", _, "--", from, to] | ["cp", from, to] => {
                done(self.read(from).and_then(|text| self.write(to, text)))
            }
            ["mv", "-f", "-T", "--", from, to] => done(
                self.read(from).and_then(|text| self.write(to, text)).map(|()| self.remove(from)),
            ),
            ["dd", target, ..] => done(self.write(
                target.strip_prefix("of=")?,
                String::from_utf8_lossy(self.stdin).into_owned(),
            )),
            ["rm", "-f" | "-rf", "--", path] => {
                done(self.may_write(path).map(|()| self.remove(path)))
            }
            ["grep", "-R", option @ ("-H" | "-l"), text, folder] => {
                self.grep(option == "-l", text, folder)
            }
            _ => return None,
        })
    }

    pub(super) fn read(&mut self, path: &str) -> Result<String, (i32, String)> {
        self.host()
            .files
            .get(path)
            .cloned()
            .ok_or_else(|| (1, format!("{path}: No such file or directory")))
    }

    pub(super) fn write(&mut self, path: &str, text: String) -> Result<(), (i32, String)> {
        self.may_write(path).map(|()| drop(self.host().files.insert(path.to_owned(), text)))
    }

    fn may_write(&self, path: &str) -> Result<(), (i32, String)> {
        if WRITABLE_BY_ALL.iter().any(|folder| path.starts_with(folder)) {
            Ok(())
        } else {
            self.needs_root()
        }
    }

    fn remove(&mut self, path: &str) {
        self.host().files.retain(|name, _| name != path && !name.starts_with(&format!("{path}/")));
    }

    fn grep(&mut self, only_names: bool, wanted: &str, folder: &str) -> Outcome {
        let within =
            self.host().files.iter().filter(|(path, _)| path.starts_with(&format!("{folder}/")));
        let mut lines = Vec::from_iter(within.flat_map(|(path, text)| {
            let lines = text.lines().filter(|line| line.contains(wanted));
            lines.map(
                move |line| {
                    if only_names { format!("{path}\n") } else { format!("{path}:{line}\n") }
                },
            )
        }));
        lines.dedup();
        if lines.is_empty() { Err((1, String::new())) } else { Ok(lines.concat()) }
    }
}
