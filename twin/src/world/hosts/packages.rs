//! apt and dnf, with Kubernetes' packages: one repository for each minor version, and held or excluded once installed.

use super::{Outcome, Session};
use crate::PackageManager;
use crate::world::release_of;

pub(super) const PROGRAMS: [&str; 3] = ["kubeadm", "kubectl", "kubelet"];
const CHANNEL: &str = "core:/stable:/";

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

impl Session<'_> {
    pub(super) fn install_packages(&mut self, manager: PackageManager, version: &str) {
        let host = self.host();
        host.package_index = minor_of(version);
        let url = format!("https://packages.example/{CHANNEL}{}/", host.package_index);
        host.files.insert(repository_file(manager).to_owned(), url);
        let own = if manager == PackageManager::Apt { "apt-get" } else { "dnf" };
        for program in PROGRAMS.into_iter().chain([own]) {
            host.files.insert(format!("/usr/bin/{program}"), format!("{program} v{version}"));
        }
    }

    pub(super) fn package_command(&mut self, words: &[&str]) -> Option<Outcome> {
        let manager = self.world.description.kubeadm?;
        let file = repository_file(manager);
        let has = |option: &str| words.contains(&option);
        let result = match (manager, words) {
            (_, ["sed", "-i", "-E", script, "--", path]) if *path == file => {
                let minor =
                    script.strip_prefix(r"s#(core:/stable:/)v[0-9.]+/#\1")?.strip_suffix("/#g")?;
                self.write(file, format!("https://packages.example/{CHANNEL}{minor}/"))
            }
            (_, ["ctr", "--namespace=k8s.io", "images", "import", path]) => {
                self.read(path).map(drop)
            }
            (PackageManager::Apt, ["apt-mark", "hold", ..]) => Ok(()),
            (PackageManager::Apt, ["apt-get", "update", ..]) => self.read_repository(file),
            (PackageManager::Apt, ["apt-get", "install", ..])
                if !has("--allow-change-held-packages") =>
            {
                Err((100, "E: Held packages were changed".to_owned()))
            }
            (PackageManager::Apt, ["apt-get", "install", rest @ ..]) => {
                self.install(rest, '=', has("--download-only"))
            }
            (PackageManager::Dnf, ["dnf", "install", ..])
                if !has("--setopt=disable_excludes=kubernetes") =>
            {
                Err((1, "All matches were filtered out by exclude filtering".to_owned()))
            }
            (PackageManager::Dnf, ["dnf", "install", rest @ ..]) => self
                .read_repository(file)
                .and_then(|()| self.install(rest, '-', has("--downloadonly"))),
            _ => return None,
        };
        Some(self.needs_root().and(result).map(|()| String::new()))
    }

    fn read_repository(&mut self, file: &str) -> Result<(), (i32, String)> {
        let url = self.read(file)?;
        let minor = url.split_once(CHANNEL).map_or("", |(_, rest)| rest.trim_end_matches('/'));
        self.host().package_index = minor.to_owned();
        Ok(())
    }

    /// A package is asked for as its name, the separator, its version and `-*`.
    fn install(
        &mut self,
        words: &[&str],
        separator: char,
        only_fetches: bool,
    ) -> Result<(), (i32, String)> {
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            let asked = word.strip_suffix("-*").and_then(|it| it.split_once(separator));
            let index = self.host().package_index.clone();
            let (program, version) = (asked
                .filter(|(name, version)| PROGRAMS.contains(name) && minor_of(version) == index))
            .ok_or_else(|| (100, format!("{word} was not found")))?;
            if !only_fetches {
                self.write(&format!("/usr/bin/{program}"), format!("{program} v{version}"))?;
            }
        }
        Ok(())
    }
}
