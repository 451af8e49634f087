//! kubeadm, the kubelet that it leaves to others, and what it puts in the cluster.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Outcome, Session};
use crate::json::Lookup;
use crate::world::manifests::CONTROL_PLANE;
use crate::world::{Guest, Key, Kind, Vm, World, release_of};
use crate::{Harm, PackageManager};

pub(super) const ETCD_DATA: &str = "/var/lib/etcd";
const MANIFESTS: &str = "/etc/kubernetes/manifests";
const SYSTEM: &str = "kube-system";
const CONFIG: &str = "kubeadm-config";
const ETCD_IMAGE: &str = "registry.example/etcd:3.5.21-0";
const LEASE_SECONDS: u64 = 15;
const RENEWAL_SECONDS: u64 = 2;
/// How long kubeadm waits for a static pod to change.
const STATIC_POD_PATIENCE: Duration = Duration::from_secs(300);

/// A `kubeadm upgrade` that is under way.
pub(super) struct Upgrade {
    version: String,
    applies: bool,
    next: Stage,
    due: Duration,
}

#[derive(Clone, Copy)]
enum Stage {
    StopEtcd,
    StopApiServer,
    StartComponents,
    RollBack,
    Finish,
}

fn manifest(component: &str, image: &str) -> (String, String) {
    (format!("{MANIFESTS}/{component}.yaml"), format!("    image: {image}\n"))
}

impl World {
    /// Turns the machines that have just been deployed into a kubeadm cluster.
    pub(in crate::world) fn adopt_for_kubeadm(&mut self, manager: PackageManager) {
        let own = self.cloud.vms.iter().filter_map(|(key, vm)| {
            Some((key.clone(), vm.guest.as_ref()?.kubelet_version.clone(), vm.is_master()))
        });
        for (key, version, is_master) in Vec::from_iter(own) {
            let mut session = Session { world: self, key: &key, as_root: true, stdin: &[] };
            session.install_packages(manager, &version);
            if is_master {
                session.write_manifests(&version);
                session.world.configure_kubeadm(&version);
            }
        }
        self.renew_leader_leases();
    }

    fn configure_kubeadm(&mut self, version: &str) {
        let text = format!(
            "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v{version}\n"
        );
        self.put_in_system(
            Kind::ConfigMap,
            CONFIG,
            "data",
            json!({ "ClusterConfiguration": text }),
        );
    }

    fn put_in_system(&mut self, kind: Kind, name: &str, section: &str, value: Value) {
        let key = Key::new(SYSTEM, name);
        if self.store.get(kind, &key).is_none() {
            self.create(kind, json!({ "metadata": { "name": name, "namespace": SYSTEM } }));
        }
        self.store.set(kind, &key, &[section], value);
    }

    fn configured_version(&self) -> Option<String> {
        let config = self.store.get(Kind::ConfigMap, &Key::new(SYSTEM, CONFIG))?;
        let (_, rest) =
            config["data"]["ClusterConfiguration"].text().split_once("kubernetesVersion: v")?;
        rest.lines().next().map(str::to_owned)
    }

    /// Like the kubelets' own, they are written only before a read.
    pub fn renew_leader_leases(&mut self) {
        let since = self.hosts.leaders_since;
        let Some(age) =
            self.clock.now.checked_sub(since).filter(|_| self.description.kubeadm.is_some())
        else {
            return;
        };
        let renewed = since + Duration::from_secs(age.as_secs() - age.as_secs() % RENEWAL_SECONDS);
        let stamp = |moment| format!("{:.6}", self.clock.timestamp(moment));
        let spec = json!({
            "holderIdentity": "a-control-plane-node", "leaseDurationSeconds": LEASE_SECONDS,
            "acquireTime": stamp(since), "renewTime": stamp(renewed),
        });
        for component in ["kube-controller-manager", "kube-scheduler"] {
            self.put_in_system(Kind::Lease, component, "spec", spec.clone());
        }
    }

    /// Makes a static pod's mirror what kubeadm's would be.
    pub(in crate::world) fn dress_for_kubeadm(
        &self,
        pod: &mut Value,
        component: &str,
        node: &Value,
    ) {
        let container = &mut pod["spec"]["containers"][0];
        if component == "etcd" {
            container["image"] = json!(ETCD_IMAGE);
            container["command"] = json!(["etcd", format!("--data-dir={ETCD_DATA}")]);
        } else if component == "kube-apiserver" {
            container["command"] =
                json!(["kube-apiserver", "--etcd-servers=https://127.0.0.1:2379"]);
            let endpoint = format!("{}:6443", node["status"]["addresses"][0]["address"].text());
            let note = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
            pod.put(&["metadata", "annotations", note], json!(endpoint));
        }
    }
}

impl Session<'_> {
    pub(super) fn kubeadm_command(&mut self, words: &[&str]) -> Option<Outcome> {
        self.world.description.kubeadm?;
        match *words {
            ["kubeadm", "version", "--output=short"] => {
                Some(self.version_of("kubeadm").map(|it| format!("v{it}\n")))
            }
            ["kubelet", "--version"] => {
                Some(self.version_of("kubelet").map(|it| format!("Kubernetes v{it}\n")))
            }
            [path, "--version"] if path.ends_with("/kubelet") => {
                Some(self.program_at(path, "kubelet"))
            }
            _ => None,
        }
    }

    fn version_of(&mut self, program: &str) -> Outcome {
        let said = self.program_at(&format!("/usr/bin/{program}"), program)?;
        Ok(said.trim_start_matches("Kubernetes v").to_owned())
    }

    fn program_at(&mut self, path: &str, program: &str) -> Outcome {
        let text = self.read(path).map_err(|(_, missing)| (127, missing))?;
        let version = text.trim().strip_prefix(program).and_then(|rest| rest.strip_prefix(" v"));
        version
            .map(|it| format!("Kubernetes v{it}"))
            .ok_or_else(|| (126, format!("{path}: Exec format error")))
    }

    pub(super) fn vm(&mut self) -> Option<&mut Vm> {
        self.world.cloud.vms.get_mut(self.key)
    }

    pub(super) fn guest(&mut self) -> Option<&mut Guest> {
        self.vm()?.guest.as_mut()
    }

    fn write_manifests(&mut self, version: &str) {
        let components =
            CONTROL_PLANE.map(|it| manifest(it, &format!("registry.example/{it}:v{version}")));
        self.host().files.extend(components.into_iter().chain([manifest("etcd", ETCD_IMAGE)]));
    }

    /// `None` unless the words are a `kubeadm upgrade`.
    pub(super) fn begin_upgrade(
        &mut self,
        words: &[&str],
    ) -> Option<Result<Upgrade, (i32, String)>> {
        let configured = self.world.configured_version()?;
        let (version, applies) = match *words {
            ["kubeadm", "upgrade", "apply", version, "--yes", ..] => {
                (version.strip_prefix('v')?, true)
            }
            ["kubeadm", "upgrade", "node", ..] => (&*configured, false),
            _ => return None,
        };
        let own = match self.version_of("kubeadm") {
            Ok(own) => own,
            Err(failure) => return Some(Err(failure)),
        };
        let is_master = self.vm()?.is_master();
        let running = self
            .world
            .cloud
            .masters()
            .filter_map(|vm| vm.guest.as_ref()?.api_server_version.as_deref());
        let oldest = running.map(release_of).min()?;
        let complaint = if applies && !is_master {
            "the admin.conf of a control-plane node is missing".to_owned()
        } else if !self.world.api_works() || self.world.faults.fails_deployment(self.key) {
            "error execution phase preflight: the cluster did not answer".to_owned()
        } else if release_of(version) > release_of(&own) {
            format!(
                "v{version} is at least one minor release higher than the kubeadm minor release"
            )
        } else if release_of(version).1 > oldest.1 + 1 {
            format!("v{version} is too high; kubeadm can upgrade only 1 minor version at a time")
        } else {
            let next = if is_master { Stage::StopEtcd } else { Stage::Finish };
            let due = self.world.clock.after(self.world.description.delays.small_write);
            return Some(Ok(Upgrade { version: version.to_owned(), applies, next, due }));
        };
        Some(Err((1, complaint)))
    }

    /// etcd restarts, and then the other static pods. Gives the outcome once there is one.
    pub(super) fn continue_upgrade(
        &mut self,
        upgrade: &mut Upgrade,
        log: &mut String,
    ) -> Option<Outcome> {
        while self.world.clock.reached(upgrade.due) {
            let restart = self.world.description.delays.static_pod;
            let (next, takes, line) = match upgrade.next {
                Stage::StopEtcd => {
                    self.blame_for_stalled_clients();
                    self.unseat_leaders();
                    self.guest()?.etcd_stopped = true;
                    (Stage::StopApiServer, restart, "[upgrade/staticpods] Restarting etcd")
                }
                Stage::StopApiServer => {
                    let is_shadowed = self.has_second_api_server_manifest();
                    self.guest()?.etcd_stopped = false;
                    if !is_shadowed {
                        self.stop_api_server();
                    }
                    let line =
                        "[upgrade/staticpods] Waiting for the kubelet to restart kube-apiserver";
                    if is_shadowed {
                        (Stage::RollBack, STATIC_POD_PATIENCE, line)
                    } else {
                        (Stage::StartComponents, restart, line)
                    }
                }
                Stage::RollBack => {
                    let said = "the static pod's hash did not change; the old manifests have been put back";
                    return Some(Err((1, said.to_owned())));
                }
                Stage::StartComponents => {
                    self.start_components(&upgrade.version)?;
                    (Stage::Finish, restart, "[upgrade/staticpods] Restarting the controllers")
                }
                Stage::Finish => {
                    if upgrade.applies {
                        self.world.configure_kubeadm(&upgrade.version);
                    }
                    return Some(Ok(format!(
                        "[upgrade] This node is upgraded to v{}\n",
                        upgrade.version
                    )));
                }
            };
            *log += &format!("{line}\n");
            (upgrade.next, upgrade.due) = (next, self.world.clock.after(takes));
        }
        None
    }

    fn has_second_api_server_manifest(&mut self) -> bool {
        let read =
            |path: &str| path.strip_prefix(MANIFESTS).is_some_and(|name| !name.starts_with("/."));
        let files = self
            .host()
            .files
            .iter()
            .filter(|(path, text)| read(path) && text.contains("/kube-apiserver:"));
        files.count() > 1
    }

    fn start_components(&mut self, version: &str) -> Option<()> {
        self.guest()?.api_server_dead = false;
        self.unseat_leaders();
        self.write_manifests(version);
        self.world.set_versions(self.key, None, Some(version));
        for component in CONTROL_PLANE {
            self.world.remove(Kind::Pod, &Key::new(SYSTEM, &format!("{component}-{}", self.key)));
        }
        Some(())
    }

    /// As if this master had led both elections, which is the worst case.
    pub(super) fn unseat_leaders(&mut self) {
        if self.vm().is_some_and(|vm| vm.is_master()) {
            self.world.renew_leader_leases();
            self.world.hosts.leaders_since =
                self.world.clock.after(Duration::from_secs(LEASE_SECONDS));
        }
    }

    /// The kubelet comes back as whatever is installed. Outside a kubeadm cluster that never changes.
    pub(super) fn restart_kubelet(&mut self) {
        let (key, installed) = (self.key, self.version_of("kubelet").ok());
        let running = self.guest().map(|guest| guest.kubelet_version.clone()).unwrap_or_default();
        let version =
            installed.filter(|it| *it != running && !self.world.faults.boots_old_version(key));
        if let Some(version) = &version {
            if release_of(version) != release_of(&running) {
                self.world.blame_for_pods_on(key);
            }
            let servers = self
                .world
                .cloud
                .masters()
                .filter_map(|vm| vm.guest.as_ref()?.api_server_version.as_deref());
            if servers.map(release_of).any(|server| server < release_of(version)) {
                self.world.record(Harm::KubeletAheadOfApiServer { node: key.to_owned() });
            }
            self.world.set_versions(key, Some(version), None);
        }
        self.world.send_last_heartbeats(key);
        self.unseat_leaders();
        let joins = !self.world.faults.never_joins(key);
        if let Some(guest) = self.guest() {
            (guest.registered_at, guest.joins) = (None, joins);
        }
        self.world.stir(key);
    }
}
