//! A program that cannot outlive the tests.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::TempDir;

/// A static is never dropped, and a signal runs no destructor. But however the tests die, this
/// script's input ends. A line says that the process is gone already, and its ID no longer ours.
const KEEPER: &str = r#"read -r _ || kill -9 "$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

pub struct Process {
    child: Child,
    keeper: Child,
    log: PathBuf,
}

pub fn new_folder() -> TempDir {
    TempDir::with_prefix("replank-test-").unwrap()
}

impl Process {
    pub fn file(&self, name: &str) -> PathBuf {
        self.log.with_file_name(name)
    }

    /// Starts `command` in `folder`, which goes when the process does.
    pub fn start(command: &mut Command, folder: TempDir) -> Self {
        let log = folder.path().join("log");
        let output = std::fs::File::create(&log).unwrap();
        command.current_dir(&folder).stdin(Stdio::null());
        let child = (command.stdout(output.try_clone().unwrap()).stderr(output).spawn())
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let keeper = Command::new("sh")
            .args(["-c", KEEPER, "keeper", &child.id().to_string()])
            .arg(folder.keep())
            // Out of reach of a Ctrl-C, after which it has its work to do.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { child, keeper, log }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    /// The end of what it has printed.
    pub fn output(&self) -> String {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(60)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        self.keeper.stdin.take().map(|mut input| input.write_all(b"\n"));
        self.keeper.wait().ok();
    }
}
