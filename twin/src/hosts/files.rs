//! The programs that read, copy and move files. Folders and modes are not kept.

use ring::digest::{SHA256, digest};

use super::kubeadm::files::MANIFESTS;
use super::{Exit, Shell};

const WRITABLE_BY_ALL: [&str; 2] = ["/tmp/", "/home/"];

impl Shell<'_> {
    pub(super) fn file_command(&mut self, words: &[&str]) -> Option<Exit> {
        let done = |result: Result<(), _>| result.map(|()| String::new());
        Some(match *words {
            ["cat", "/proc/sys/kernel/random/boot_id"] => {
                Ok(format!("{}\n", self.cluster.machines.get(self.name)?.running()?.boot_id))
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
            ["test", "-d", path] => {
                done(if self.below(path).is_empty() { Err((1, String::new())) } else { Ok(()) })
            }
            ["ls", "-1", "--", folder] => {
                Ok(self.below(folder).into_iter().map(|(name, _)| name + "\n").collect())
            }
            ["tail", "--verbose", "--lines=+1", "--", ref paths @ ..] => {
                let read =
                    |path: &&str| self.read(path).map(|text| format!("==> {path} <==\n{text}\n"));
                let results = Vec::from_iter(paths.iter().map(read));
                self.each_of(results)
            }
            ["grep", "-R", "-h", "-E", r"^\s*(\[|exclude)", ref paths @ ..] => {
                let files = self.host().files.iter();
                let files =
                    files.filter(|(name, _)| paths.iter().any(|path| name.starts_with(path)));
                let lines = files.flat_map(|(_, text)| text.split_inclusive('\n'));
                Ok(lines.filter(|it| it.starts_with('[') || it.starts_with("exclude")).collect())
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

    /// The outcome of a program that goes on after an argument has failed.
    pub(super) fn each_of(&mut self, results: Vec<Exit>) -> Exit {
        let printed = String::from_iter(results.iter().flatten().cloned());
        let errors = results.into_iter().filter_map(Result::err);
        match String::from_iter(errors.map(|(_, said)| said + "\n")) {
            said if said.is_empty() => Ok(printed),
            said => {
                self.printed = printed;
                Err((1, said))
            }
        }
    }

    /// The files in a folder, by their paths from there.
    pub(super) fn below(&mut self, folder: &str) -> Vec<(String, String)> {
        let folder = folder.trim_end_matches('/');
        let within = |(path, text): (&String, &String)| {
            Some((path.strip_prefix(folder)?.strip_prefix('/')?.to_owned(), text.clone()))
        };
        self.host().files.iter().filter_map(within).collect()
    }

    pub(super) fn read(&mut self, path: &str) -> Result<String, (i32, String)> {
        self.host()
            .files
            .get(path)
            .cloned()
            .ok_or_else(|| (1, format!("{path}: No such file or directory")))
    }

    pub(super) fn write(&mut self, path: &str, text: String) -> Result<(), (i32, String)> {
        self.may_write(path)?;
        self.host().files.insert(path.to_owned(), text);
        self.notice_manifest(path);
        Ok(())
    }

    fn may_write(&self, path: &str) -> Result<(), (i32, String)> {
        if WRITABLE_BY_ALL.iter().any(|folder| path.starts_with(folder)) {
            Ok(())
        } else {
            self.needs_root()
        }
    }

    fn remove(&mut self, path: &str) {
        self.host().large_files.remove(path);
        self.host().files.retain(|name, _| name != path && !name.starts_with(&format!("{path}/")));
        if path.starts_with(MANIFESTS) || MANIFESTS.starts_with(path) {
            self.read_manifests();
        }
    }

    fn grep(&mut self, only_names: bool, wanted: &str, folder: &str) -> Exit {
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
