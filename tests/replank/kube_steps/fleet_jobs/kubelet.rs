//! Plays the kubelet of a fleet's pods, whose containers become processes of the binary.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::management::kubeconfig_of;
use crate::kube_steps::harness::*;

/// A pod of another image starts as a program that is no replank.
pub const IMAGE: &str = "registry.example/replank:1";

pub struct Kubelet {
    pub site: Site,
    /// It has `volumes/CLAIM`, `pods/CLAIM` for the root of that claim's pod, and `logs/POD`.
    pub folder: PathBuf,
    /// The image's `PATH`.
    pub path: String,
}

/// No container outlives the test.
struct Container {
    process: Child,
    was_told_to_stop: bool,
}

impl Drop for Container {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

impl Kubelet {
    pub async fn run(self) {
        let mut containers = BTreeMap::new();
        loop {
            tokio::time::sleep(Duration::from_millis(150)).await;
            for pod in self.site.api.list(&self.site.path("pods")).await {
                if !node_of(&pod).is_empty() {
                    self.tend(&pod, &mut containers).await;
                }
            }
        }
    }

    async fn tend(&self, pod: &Value, containers: &mut BTreeMap<String, Container>) {
        let is_over = ["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"]));
        match (containers.get_mut(name(pod)), is_terminating(pod)) {
            (_, true) if is_over => self.site.api.delete(&path_of(pod)).await,
            (_, false) if is_over => {}
            (None, true) => self.report(pod, "Failed", json!({"waiting": {}})).await,
            (None, false) => {
                let Some(process) = self.start(pod).await else { return };
                containers
                    .insert(name(pod).to_owned(), Container { process, was_told_to_stop: false });
                self.report(pod, "Running", json!({"running": {}})).await;
            }
            (Some(container), is_deleted) => match container.process.try_wait().unwrap() {
                Some(status) => {
                    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
                    let log = fs::read_to_string(self.folder.join("logs").join(name(pod))).unwrap();
                    // Dated long ago, so that the Job controller does not make the test wait out its backoff.
                    let exit = json!({"exitCode": code, "finishedAt": "2020-01-01T00:00:00Z", "message": (code != 0).then_some(log)});
                    let phase = if code == 0 { "Succeeded" } else { "Failed" };
                    self.report(pod, phase, json!({"terminated": exit})).await;
                }
                None if is_deleted && !container.was_told_to_stop => {
                    let is_forced = pod["metadata"]["deletionGracePeriodSeconds"] == 1;
                    let signal = if is_forced { Signal::KILL } else { Signal::TERM };
                    kill_process(Pid::from_child(&container.process), signal).unwrap();
                    container.was_told_to_stop = true;
                }
                None => {}
            },
        }
    }

    /// `None` while its Secret is missing.
    async fn start(&self, pod: &Value) -> Option<Child> {
        let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
        let mut volumes = items(&spec["volumes"]).iter();
        let claim = volumes.find_map(|it| it["persistentVolumeClaim"]["claimName"].as_str())?;
        let root = self.folder.join("pods").join(claim);
        fs::remove_dir_all(&root).ok();
        for mount in items(&container["volumeMounts"]) {
            let volume = items(&spec["volumes"]).iter().find(|it| it["name"] == mount["name"])?;
            self.mount(volume, &root.join(&text(&mount["mountPath"])[1..])).await?;
        }
        let account = kubeconfig_of(&self.site, text(&spec["serviceAccountName"])).await;
        fs::write(root.join("account"), account).unwrap();

        let in_root = |word: &Value| match text(word).strip_prefix('/') {
            Some(path) => root.join(path).into_os_string(),
            None => text(word).into(),
        };
        let mut command = Command::new(match text(&container["image"]) {
            IMAGE => env!("CARGO_BIN_EXE_replank"),
            _ => "/bin/sh",
        });
        command.args(items(&container["command"])[1..].iter().map(in_root)).current_dir(&root);
        command.env_clear().env("PATH", &self.path).env("TMPDIR", root.join("tmp"));
        command.envs(
            items(&container["env"]).iter().map(|it| (text(&it["name"]), in_root(&it["value"]))),
        );
        fs::create_dir_all(self.folder.join("logs")).unwrap();
        let log = fs::File::create(self.folder.join("logs").join(name(pod))).unwrap();
        command
            .env("KUBECONFIG", root.join("account"))
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        Some(command.spawn().unwrap())
    }

    async fn mount(&self, volume: &Value, at: &Path) -> Option<()> {
        fs::create_dir_all(at).unwrap();
        if let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() {
            let disk = self.folder.join("volumes").join(claim);
            fs::create_dir_all(&disk).and_then(|()| fs::remove_dir(at)).unwrap();
            symlink(disk, at).unwrap();
        } else if let Some(secret) = volume["secret"]["secretName"].as_str() {
            for (key, value) in
                self.site.get(&format!("secrets/{secret}")).await["data"].as_object()?
            {
                fs::write(at.join(key), BASE64_STANDARD.decode(text(value)).unwrap()).unwrap();
            }
        }
        Some(())
    }

    async fn report(&self, pod: &Value, phase: &str, state: Value) {
        let container = json!({"name": "replank", "state": state, "image": "", "imageID": "", "ready": false, "restartCount": 0});
        let status = json!({"status": {"phase": phase, "containerStatuses": [container]}});
        self.site
            .api
            .send(Method::PATCH, &format!("{}/status", path_of(pod)), status)
            .await
            .unwrap();
    }
}
