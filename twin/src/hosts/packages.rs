//! apt and dnf, with Kubernetes' packages: one repository for each minor version, and held or excluded once installed.

use std::time::Duration;

use super::{Exit, Shell};
use crate::PackageManager;
use crate::cluster::release_of;

pub(super) const PROGRAMS: [&str; 3] = ["kubeadm", "kubectl", "kubelet"];
const CHANNEL: &str = "core:/stable:/";
/// It holds `valid`, or else the key counts as expired.
const KEYRING: &str = "/etc/apt/keyrings/kubernetes-apt-keyring.gpg";
const LOCK: &str = "/var/lib/dpkg/lock-frontend";
const DNF_CACHE: &str = "/var/cache/dnf";

type Done = Result<(), (i32, String)>;

fn minor_of(version: &str) -> String {
    let (major, minor) = release_of(version);
    format!("v{major}.{minor}")
}

fn repository_file(manager: PackageManager) -> &'static str {
    match manager {
        PackageManager::Apt => "/etc/apt/sources.list.d/kubernetes.list",
        PackageManager::Dnf => "/etc/yum.repos.d/kubernetes.repo",
    }
}

/// The minor version that a repository's file names.
fn channel_of(text: &str) -> &str {
    text.split_once(CHANNEL).and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default()
}

impl Shell<'_> {
    pub(super) fn install_packages(&mut self, manager: PackageManager, version: &str) {
        let host = self.host();
        host.package_index = minor_of(version);
        let url = format!("https://packages.example/{CHANNEL}{}/", host.package_index);
        let (own, source) = match manager {
            PackageManager::Apt => ("apt-get", format!("deb [signed-by={KEYRING}] {url} /\n")),
            PackageManager::Dnf => {
                ("dnf", format!("[kubernetes]\nbaseurl={url}\nexclude={}\n", PROGRAMS.join(" ")))
            }
        };
        host.files.insert(repository_file(manager).to_owned(), source);
        host.files.insert(KEYRING.to_owned(), "valid".to_owned());
        for program in PROGRAMS.into_iter().chain([own, "ctr"]) {
            host.files.insert(format!("/usr/bin/{program}"), format!("{program} v{version}"));
        }
    }

    pub(super) fn package_command(&mut self, words: &[&str]) -> Option<Exit> {
        let manager = self.hosts.packages()?;
        let file = repository_file(manager);
        let has = |option: &str| words.contains(&option);
        let now = self.cluster.clock.now;
        let is_locked = self.host().packages_locked_until > now;
        let result = match (manager, words) {
            (_, ["sed", "-i", "-E", script, "--", path]) if *path == file => {
                let minor =
                    script.strip_prefix(r"s#(core:/stable:/)v[0-9.]+/#\1")?.strip_suffix("/#g")?;
                self.read(file)
                    .and_then(|text| self.write(file, text.replace(channel_of(&text), minor)))
            }
            (_, [program @ ("ctr" | "podman"), "--version"]) => {
                return Some(self.version_of(program));
            }
            (_, ["ctr", _, "--namespace=k8s.io", "images", "import", path]) => {
                self.import("ctr", "containerd", path)
            }
            (_, ["podman", "load", "--input", path]) => self.import("podman", "crio", path),
            (_, ["find", folder, .., "{}", _, ";"] | ["find", folder, .., "{}", ";"]) => {
                self.unpack(folder, words)?
            }
            (PackageManager::Apt, ["flock", LOCK, "sleep", seconds]) => {
                let until = self.cluster.clock.after(Duration::from_secs(seconds.parse().ok()?));
                self.host().packages_locked_until = until;
                Ok(())
            }
            (PackageManager::Apt, ["apt-get" | "apt-mark", ..]) if is_locked => Err((
                100,
                format!(
                    "E: Could not get lock {LOCK}. It is held by process 812 (unattended-upgr)"
                ),
            )),
            (PackageManager::Apt, ["apt-mark", "hold", ..]) => Ok(()),
            (PackageManager::Apt, ["apt-get", "update", ..])
                if self.read(KEYRING).is_ok_and(|it| it == "valid") =>
            {
                self.read_repository(file)
            }
            (PackageManager::Apt, ["apt-get", "update", ..]) => {
                let minor = channel_of(&self.read(file).ok()?).to_owned();
                Err((
                    100,
                    format!(
                        "W: GPG error: https://packages.example/{CHANNEL}{minor}/deb  InRelease: The following signatures were invalid: EXPKEYSIG 0123456789ABCDEF"
                    ),
                ))
            }
            (PackageManager::Apt, ["apt-get", "install", ..])
                if !has("--allow-change-held-packages") =>
            {
                Err((100, "E: Held packages were changed".to_owned()))
            }
            (PackageManager::Apt, ["apt-get", "install", rest @ ..]) => {
                self.install(rest, '=', has("--download-only").then_some("/var/cache/apt/archives"))
            }
            (PackageManager::Dnf, ["dnf", "install", ..]) if self.is_excluded(file, words) => {
                Err((1, "All matches were filtered out by exclude filtering".to_owned()))
            }
            (PackageManager::Dnf, ["dnf", "install", rest @ ..]) => self
                .read_repository(file)
                .and_then(|()| self.install(rest, '-', has("--downloadonly").then_some(DNF_CACHE))),
            _ => return None,
        };
        Some(self.needs_root().and(result).map(|()| String::new()))
    }

    /// `apt-get download`, into that folder.
    pub(super) fn download(&mut self, folder: &str, package: &str) -> Exit {
        self.install(&[package], '=', Some(folder)).map(|()| String::new())
    }

    /// A `find` that has dpkg-deb or rpm unpack the kubelet's package, if it finds one.
    fn unpack(&mut self, folder: &str, words: &[&str]) -> Option<Done> {
        let root = match *words {
            [.., "dpkg-deb", "--extract", "{}", root, ";"] => root,
            _ => words
                .iter()
                .skip_while(|it| **it != "rpm")
                .find_map(|it| it.strip_prefix("--root="))?,
        };
        let package =
            self.below(folder).into_iter().find(|(name, _)| name.ends_with("kubelet.package"));
        Some(
            package.map_or(Ok(()), |(_, program)| {
                self.write(&format!("{root}/usr/bin/kubelet"), program)
            }),
        )
    }

    fn import(&mut self, program: &str, runtime: &str, path: &str) -> Done {
        self.version_of(program)?;
        match self.kubelet_line().contains(&format!("/{runtime}.sock")) {
            true => self.read(path).map(drop),
            false => Err((1, format!("{program}: {runtime} does not run here"))),
        }
    }

    fn is_excluded(&mut self, file: &str, words: &[&str]) -> bool {
        let text = self.read(file).unwrap_or_default();
        let id = text.lines().next().unwrap_or_default().trim_matches(['[', ']']);
        let lifted = words.iter().find_map(|it| it.strip_prefix("--setopt=disable_excludes="));
        text.contains("\nexclude=") && !lifted.is_some_and(|ids| ids.split(',').any(|it| it == id))
    }

    fn read_repository(&mut self, file: &str) -> Done {
        self.host().package_index = channel_of(&self.read(file)?).to_owned();
        Ok(())
    }

    /// A package is asked for as its name, the separator, its version and `-*`. With `cache` it is only fetched, to there.
    fn install(&mut self, words: &[&str], separator: char, cache: Option<&str>) -> Done {
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            let asked = word.strip_suffix("-*").and_then(|it| it.split_once(separator));
            let index = self.host().package_index.clone();
            let (program, version) = (asked
                .filter(|(name, version)| PROGRAMS.contains(name) && minor_of(version) == index))
            .ok_or_else(|| (100, format!("{word} was not found")))?;
            let path =
                cache.map_or(format!("/usr/bin/{program}"), |it| format!("{it}/{program}.package"));
            self.write(&path, format!("{program} v{version}"))?;
        }
        Ok(())
    }
}
