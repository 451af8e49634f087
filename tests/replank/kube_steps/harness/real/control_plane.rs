//! Starts etcd and kube-apiserver.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::process::{Process, new_folder};
use crate::kube_steps::harness::Api;

const LOOPBACK: &str = "127.0.0.1";
const START_LIMIT: Duration = Duration::from_secs(120);
/// Something else can take a free port before the server does.
const ATTEMPTS: usize = 3;

/// Where the servers listen.
struct Layout {
    members: Vec<Member>,
    api_address: &'static str,
    api_port: u16,
}

impl Layout {
    /// One etcd member, and free ports.
    fn on_loopback() -> Self {
        let held = [(); 4].map(|()| TcpListener::bind((LOOPBACK, 0)).unwrap());
        let [api_port, ports @ ..] = held.map(|it| it.local_addr().unwrap().port());
        Self { members: vec![Member { address: LOOPBACK, ports }], api_address: LOOPBACK, api_port }
    }
}

/// The folders of the two programs, and more flags for the API server.
#[derive(Clone, Copy)]
pub struct Programs<'a> {
    pub etcd: &'a Path,
    pub api_server: &'a Path,
    pub flags: &'a [&'a str],
}

impl<'a> Programs<'a> {
    pub fn at(binaries: &'a Path) -> Self {
        Self { etcd: binaries, api_server: binaries, flags: &[] }
    }
}

struct Member {
    address: &'static str,
    /// For clients, for peers, and for health and metrics.
    ports: [u16; 3],
}

impl Member {
    fn urls(&self) -> [String; 3] {
        self.ports.map(|port| format!("http://{}:{port}", self.address))
    }
}

pub struct ControlPlane {
    /// The address that each master's Node has.
    pub addresses: [&'static str; 3],
    /// The text of an administrator's.
    pub kubeconfig: String,
    config: kube::Config,
    api_server: Process,
    members: Mutex<Vec<Option<Process>>>,
}

impl ControlPlane {
    pub async fn on_loopback(programs: Programs<'_>) -> Self {
        Self::start(programs, [LOOPBACK; 3], Layout::on_loopback).await
    }

    /// For a network namespace: a member on each address, an API server on all, and aks-engine's ports.
    pub async fn on_addresses(binaries: &Path, addresses: [&'static str; 3]) -> Self {
        Self::start(Programs::at(binaries), addresses, || Layout {
            members: addresses.map(|address| Member { address, ports: [2379, 2380, 2480] }).into(),
            api_address: "0.0.0.0",
            api_port: 443,
        })
        .await
    }

    async fn start(
        programs: Programs<'_>,
        addresses: [&'static str; 3],
        layout: impl Fn() -> Layout,
    ) -> Self {
        // This fails only if a provider has been chosen already.
        #[allow(deprecated, reason = "it is the provider that replank itself uses")]
        rustls::crypto::ring::default_provider().install_default().ok();
        for _ in 0..ATTEMPTS {
            let layout = layout();
            let members = (layout.members.iter())
                .map(|member| Some(start_etcd(programs.etcd, member, &layout.members)))
                .collect();
            let (api_server, config, kubeconfig) = start_api_server(programs, &layout);
            let mut plane =
                Self { addresses, kubeconfig, config, api_server, members: Mutex::new(members) };
            if plane.comes_up().await {
                return plane;
            }
            plane.processes().for_each(|process| eprintln!("{}\n", process.output()));
        }
        panic!("the control plane in {} does not start", programs.api_server.display());
    }

    fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        self.members.get_mut().unwrap().iter_mut().flatten().chain([&mut self.api_server])
    }

    async fn comes_up(&mut self) -> bool {
        let (api, started) = (self.api(), Instant::now());
        let serves = async |path| api.send(Method::GET, path, Value::Null).await;
        while started.elapsed() < START_LIMIT && !self.processes().any(Process::has_ended) {
            let look = async {
                let mut up = serves("/readyz").await.is_ok();
                for namespace in NAMESPACES {
                    up = up && serves(namespace).await.is_ok_and(|it| it.is_object());
                }
                up
            };
            if tokio::time::timeout(Duration::from_secs(5), look).await == Ok(true) {
                return true;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        false
    }

    /// A client for the current runtime, without retries of its own, as replank makes it.
    pub fn api(&self) -> Api {
        Api(kube::Client::try_from(self.config.clone()).unwrap())
    }

    /// The same, with the rights of another user.
    pub fn api_of(&self, user: &str) -> Api {
        let mut config = self.config.clone();
        config.auth_info.impersonate = Some(user.to_owned());
        Api(kube::Client::try_from(config).unwrap())
    }

    pub fn kubeconfig(&self) -> String {
        let kube::Config { cluster_url, auth_info, .. } = &self.config;
        let authority = self.api_server.file("cert");
        let cluster =
            json!({"server": cluster_url.to_string(), "certificate-authority": authority});
        let context = json!({"name": "c", "context": {"cluster": "c", "user": "u"}});
        let (clusters, users) =
            ([json!({"name": "c", "cluster": cluster})], [json!({"name": "u", "user": auth_info})]);
        json!({"current-context": "c", "contexts": [context], "clusters": clusters, "users": users})
            .to_string()
    }

    /// Kills a member, and gives the positions of those that still run.
    pub fn stop_member(&self, position: usize) -> Vec<usize> {
        assert_ne!(position, 0, "the API server needs the first member");
        let mut members = self.members.lock().unwrap();
        members[position] = None;
        (0..members.len()).filter(|at| members[*at].is_some()).collect()
    }
}

/// The server makes them a moment after it starts.
const NAMESPACES: [&str; 3] = [
    "/api/v1/namespaces/default",
    "/api/v1/namespaces/kube-system",
    "/api/v1/namespaces/kube-node-lease",
];

/// With no environment, so that no proxy or `ETCD_*` setting applies.
pub fn program(binaries: &Path, name: &str) -> Command {
    let mut command = Command::new(binaries.join(name));
    command.env_clear();
    command
}

fn start_etcd(binaries: &Path, member: &Member, all: &[Member]) -> Process {
    let [clients, peers, metrics] = member.urls();
    let cluster = Vec::from_iter(all.iter().map(|it| format!("{}={}", it.address, it.urls()[1])));
    let mut etcd = program(binaries, "etcd");
    // A busy disk or processor must not start an election.
    etcd.args(["--data-dir=data", "--unsafe-no-fsync", "--election-timeout=3000"]).args([
        format!("--name={}", member.address),
        format!("--listen-client-urls={clients}"),
        format!("--advertise-client-urls={clients}"),
        format!("--listen-peer-urls={peers}"),
        format!("--initial-advertise-peer-urls={peers}"),
        format!("--listen-metrics-urls={metrics}"),
        format!("--initial-cluster={}", cluster.join(",")),
    ]);
    Process::start(&mut etcd, new_folder())
}

fn start_api_server(programs: Programs<'_>, layout: &Layout) -> (Process, kube::Config, String) {
    let identity = rcgen::generate_simple_self_signed([LOOPBACK.to_owned()]).unwrap();
    let key = identity.signing_key.serialize_pem();
    let token: String = Sha256::digest(&key).iter().map(|byte| format!("{byte:02x}")).collect();
    let folder = new_folder();
    let users = format!("{token},admin,1,system:masters\n");
    for (file, content) in [("cert", identity.cert.pem()), ("key", key), ("users", users)] {
        std::fs::write(folder.path().join(file), content).unwrap();
    }
    let mut server = program(programs.api_server, "kube-apiserver");
    server.args(programs.flags).args([
        &format!("--etcd-servers={}", layout.members[0].urls()[0]),
        &format!("--bind-address={}", layout.api_address),
        &format!("--secure-port={}", layout.api_port),
        &format!("--advertise-address={LOOPBACK}"),
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=cert",
        "--tls-private-key-file=key",
        "--service-account-key-file=cert",
        "--service-account-signing-key-file=key",
        "--service-account-issuer=replank-tests",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--token-auth-file=users",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--kubelet-preferred-address-types=InternalIP",
        // Both rely on a controller manager.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    ]);
    let url = format!("https://{LOOPBACK}:{}", layout.api_port);
    let cluster = json!({"server": url, "certificate-authority": folder.path().join("cert")});
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
    });
    let mut config = kube::Config::new(url.parse().unwrap());
    config.root_cert = Some(vec![identity.cert.der().to_vec()]);
    config.auth_info.token = Some(token.into());
    config.default_retry = false;
    (Process::start(&mut server, folder), config, kubeconfig.to_string())
}
