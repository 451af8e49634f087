//! A small model of a Linux host: a few files, systemd's units, a package manager and kubeadm.

mod api_server;
mod disk;
mod etcd;
mod files;
mod kubeadm;
mod kubeadm_files;
mod kubelet;
mod node_lease;
mod packages;
mod systemd;

use std::collections::BTreeMap;
use std::time::Duration;

use super::World;
use crate::{CommandRecord, HostAnswer, HostCommand};

#[derive(Default)]
pub(crate) struct Hosts {
    /// By the key of the VM. A program is a file that holds its name and version, as `kubelet v1.33.4`.
    all: BTreeMap<String, Host>,
    pub commands: Vec<CommandRecord>,
    /// Since when the controller manager and the scheduler have had their leaders. It may be yet to come.
    leaders_since: Duration,
}

#[derive(Default)]
struct Host {
    files: BTreeMap<String, String>,
    units: BTreeMap<String, systemd::Unit>,
    /// The minor version, as `v1.33`, whose packages the package manager has heard of.
    package_index: String,
    /// Until when another program holds the package manager's lock.
    packages_locked_until: Duration,
    /// By path, the MiB of the files that are large enough to count.
    large_files: BTreeMap<String, u64>,
    /// When a machine that is rebooting is back.
    boots_at: Option<Duration>,
    api_server: api_server::Process,
}

/// A program's output, or its exit code and its complaint.
type Outcome = Result<String, (i32, String)>;

/// One command on one machine. Each method gives `None` for a command that is not its own.
struct Session<'a> {
    world: &'a mut World,
    key: &'a str,
    as_root: bool,
    stdin: &'a [u8],
    /// Where Kubernetes' programs and those of the container runtime are looked for.
    path: String,
    /// What a program printed before it failed.
    printed: String,
}

/// As on Red Hat's systems, it lacks /usr/local/bin.
const SUDO_PATH: &str = "/sbin:/bin:/usr/sbin:/usr/bin";

/// The command inside any `systemd-run … --`, `env` and `unshare … sh -c SCRIPT sh`.
pub(crate) fn innermost<'w>(words: &'w [&'w str]) -> &'w [&'w str] {
    match words {
        ["systemd-run", ..] => {
            words.iter().position(|it| *it == "--").map_or(words, |at| innermost(&words[at + 1..]))
        }
        ["unshare", "--mount", "--", "sh", "-c", _, "sh", rest @ ..] => innermost(rest),
        ["env", "-C", _, rest @ ..] => rest,
        ["env", "--", rest @ ..] | ["env", "-i", "--", rest @ ..] => {
            &rest[rest.iter().take_while(|it| it.contains('=')).count()..]
        }
        _ => words,
    }
}

impl World {
    fn host_at(&self, address: &str) -> Option<String> {
        let mut vms = self.cloud.vms.iter().filter(|(_, vm)| vm.pool.is_some() && !vm.windows);
        vms.find(|(key, vm)| *key == address || self.cloud.address_of(vm) == address)
            .map(|it| it.0.clone())
    }

    pub fn run_on_host(&mut self, command: &HostCommand) -> HostAnswer {
        let words = Vec::from_iter(command.words.iter().map(String::as_str));
        let not_modelled = |machine: &str| {
            let is_unit = words.first() == Some(&"systemd-run");
            let words =
                if is_unit { systemd::Launch::parse(&words).map(|it| it.words) } else { None };
            HostAnswer::NotModelled {
                machine: machine.to_owned(),
                words: words.unwrap_or_else(|| command.words.clone()),
            }
        };
        let Some(key) = self.host_at(&command.address) else {
            return not_modelled(&command.address);
        };
        if self.cloud.vms.get(&key).and_then(|vm| vm.live_guest()).is_none() {
            return HostAnswer::Unreachable;
        }
        let (at, name, changes) = (self.clock.elapsed(), command.name(), command.changes());
        self.hosts.commands.push(CommandRecord { at, machine: key.clone(), name, changes });
        let mut session = Session {
            as_root: command.as_root,
            stdin: &command.stdin,
            ..Session::as_root(self, &key)
        };
        let outcome = session.run(&words);
        let stdout = session.printed;
        if changes {
            self.settle();
        }
        match outcome {
            None => not_modelled(&key),
            Some(_) if self.hosts.all.get(&key).is_some_and(|host| host.boots_at.is_some()) => {
                HostAnswer::CutOff
            }
            Some(Ok(stdout)) => HostAnswer::Exited { code: 0, stdout, stderr: String::new() },
            Some(Err((code, stderr))) => HostAnswer::Exited { code, stdout, stderr },
        }
    }

    /// Lets the reboots and the units that are under way go on.
    pub(super) fn run_hosts(&mut self) {
        let is_busy = |host: &Host| {
            host.boots_at.is_some()
                || host.api_server.is_restarting()
                || host.units.values().any(systemd::Unit::is_running)
        };
        let busy = self.hosts.all.iter().filter(|(_, host)| is_busy(host));
        for key in Vec::from_iter(busy.map(|(key, _)| key.clone())) {
            Session::as_root(self, &key).carry_on();
        }
    }
}

impl<'a> Session<'a> {
    fn as_root(world: &'a mut World, key: &'a str) -> Self {
        let (path, printed) = (SUDO_PATH.to_owned(), String::new());
        Self { world, key, as_root: true, stdin: &[], path, printed }
    }

    fn host(&mut self) -> &mut Host {
        self.world.hosts.all.entry(self.key.to_owned()).or_default()
    }

    fn run(&mut self, words: &[&str]) -> Option<Outcome> {
        match *words {
            ["unshare", ..] => return self.dry_run(words),
            ["env", "-C", folder, "apt-get", "download", .., package] => {
                return Some(self.download(folder, package));
            }
            _ => {}
        }
        let words = if words.first() == Some(&"env") { self.enter(words) } else { words };
        (self.file_command(words))
            .or_else(|| self.disk_command(words))
            .or_else(|| self.kubelet_command(words))
            .or_else(|| self.systemd_command(words))
            .or_else(|| self.etcd_command(words))
            .or_else(|| self.api_server_command(words))
            .or_else(|| self.node_lease_command(words))
            .or_else(|| self.package_command(words))
            .or_else(|| self.kubeadm_command(words))
    }

    /// Gives the innermost command, and takes any PATH that is set for it.
    fn enter<'w>(&mut self, words: &'w [&'w str]) -> &'w [&'w str] {
        let inner = innermost(words);
        let mut outer = words[..words.len() - inner.len()].iter();
        if let Some(path) = outer.find_map(|word| word.strip_prefix("PATH=")) {
            self.path = path.to_owned();
        }
        inner
    }

    /// The version of a program that is given by its name or its path.
    fn version_of(&mut self, program: &str) -> Outcome {
        let folders = self.path.split(':').map(|folder| format!("{folder}/{program}"));
        let paths =
            if program.contains('/') { vec![program.to_owned()] } else { folders.collect() };
        let text = paths.iter().find_map(|path| self.read(path).ok());
        let text = text.ok_or_else(|| (127, format!("{program}: command not found")))?;
        let name = program.rsplit('/').next().unwrap_or(program);
        let version = text.trim().strip_prefix(name).and_then(|rest| rest.strip_prefix(" v"));
        version.map(str::to_owned).ok_or_else(|| (126, format!("{program}: Exec format error")))
    }

    fn needs_root(&self) -> Result<(), (i32, String)> {
        if self.as_root { Ok(()) } else { Err((1, "Permission denied".to_owned())) }
    }
}
