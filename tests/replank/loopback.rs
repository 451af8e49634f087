//! The twin behind real sockets, for the binary: Azure and Kubernetes over TLS, with a private CA.

mod machines;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
pub use machines::ServedMachines;
use replank::rehearsal::twin::{
    AzureDescription, ConnectionError, Delays, Description, Endpoint, GeneratorOutput,
    SampleTemplates, Twin, samples,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::{TlsAcceptor, rustls};
use tower::ServiceExt;

pub const KUBE_TOKEN: &str = "kube-token-do-not-log";
const LOOPBACK: &str = "127.0.0.1";

/// Whether the resource group shows the cluster's VMs.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Full,
    Empty,
}

/// The servers last as long as this does.
pub struct Served {
    pub twin: Twin,
    pub description: AzureDescription,
    /// Values in the apimodel, by their place under `properties`, that lead to these servers.
    local: Vec<(&'static str, &'static str, String)>,
    pages: Pages,
    runtime: tokio::runtime::Runtime,
}

/// What Kubernetes serves besides the twin, by path.
type Pages = Arc<Mutex<Vec<(String, Value)>>>;

/// Serves `minimal`, quick enough for the real clock, and writes the operator's files into `dir`.
pub fn serve(dir: &Path, group: Group) -> Served {
    serve_at(LOOPBACK, dir, group)
}

/// [`serve`], at another address of this machine.
pub fn serve_at(ip: &str, dir: &Path, group: Group) -> Served {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listen = || runtime.block_on(TcpListener::bind((ip, 0))).unwrap();
    let (azure, kubernetes) = (listen(), listen());
    let address = |listener: &TcpListener| listener.local_addr().unwrap().to_string();
    let url = |listener: &TcpListener| format!("https://{}", address(listener));

    let Pki { ca, admin, admin_key, tls } = Pki::at(ip);
    write_kubeconfig(dir, &ca, &url(&kubernetes));
    let local = vec![
        ("/customCloudProfile/environment", "resourceManagerEndpoint", url(&azure)),
        ("/customCloudProfile/environment", "activeDirectoryEndpoint", url(&azure)),
        ("/masterProfile", "fqdn", address(&kubernetes)),
        ("/certificateProfile", "caCertificate", ca),
        ("/certificateProfile", "kubeConfigCertificate", admin),
        ("/certificateProfile", "kubeConfigPrivateKey", admin_key),
    ];

    let sample = samples::get("minimal").unwrap();
    let mut description = sample.description;
    hurry(&mut description);
    let twin = runtime.block_on(async { Twin::new(description.clone()) }).unwrap();
    let description = description.azure().unwrap().clone();
    let (pages, secret) = (Pages::default(), description.client_secret.clone());
    runtime.spawn(accept(azure, tls.clone(), twin.cloud(), Front::Azure { group, secret }));
    runtime.spawn(accept(kubernetes, tls, twin.kubernetes(), Front::Kubernetes(pages.clone())));
    let served = Served { twin, description, local, pages, runtime };
    let SampleTemplates { before, after } = sample.templates.unwrap();
    served.write(&dir.join("before"), before);
    served.write(&dir.join("after"), after);
    served
}

/// Serves the Kubernetes API of plain machines for as long as the runtime lasts, and writes its `kubeconfig` into `dir`.
pub fn serve_plain(dir: &Path, description: Description) -> (Twin, tokio::runtime::Runtime) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let Pki { ca, tls, .. } = Pki::new();
    write_kubeconfig(dir, &ca, &format!("https://{}", listener.local_addr().unwrap()));
    let twin = runtime.block_on(async { Twin::new(description) }).unwrap();
    runtime.spawn(accept(listener, tls, twin.kubernetes(), Front::Kubernetes(Pages::default())));
    (twin, runtime)
}

fn write_kubeconfig(dir: &Path, ca: &str, server: &str) {
    fs::write(dir.join("ca.pem"), ca).unwrap();
    let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {"token": KUBE_TOKEN}}],
        "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority": "ca.pem"}}]});
    fs::write(dir.join("kubeconfig"), format!("{kubeconfig:#}")).unwrap();
}

impl Served {
    /// Writes the generator's output, as it would be for the cluster at these addresses.
    pub fn write(&self, dir: &Path, mut output: GeneratorOutput) {
        for (parent, key, value) in &self.local {
            output.apimodel["properties"].pointer_mut(parent).unwrap()[key] = json!(value);
        }
        write_output(dir, &output);
    }

    pub fn publish(&self, path: &str, page: Value) {
        self.pages.lock().unwrap().insert(0, (path.to_owned(), page));
    }

    /// The flags that say where the cluster is, without its kubeconfig or a credential.
    pub fn flags(&self) -> String {
        let AzureDescription { subscription, resource_group, .. } = &self.description;
        format!("-m before/apimodel.json -s {subscription} -g {resource_group} --ca-file ca.pem")
    }

    /// A profile's `connection`, for a file in the folder that it has written to.
    pub fn connection(&self) -> Value {
        let AzureDescription { subscription, resource_group, client_id, client_secret, .. } =
            &self.description;
        json!({"api_model": "before/apimodel.json", "kubeconfig": "kubeconfig", "ca_file": "ca.pem",
            "subscription_id": subscription, "resource_group": resource_group,
            "client_id": client_id, "client_secret": client_secret})
    }

    pub fn credential(&self) -> String {
        let AzureDescription { client_id, client_secret, .. } = &self.description;
        format!("--client-id {client_id} --client-secret {client_secret}")
    }

    /// A token for Azure, as another program would have got it.
    pub fn token(&self) -> String {
        let AzureDescription { client_id, client_secret, audience, .. } = &self.description;
        let form = format!(
            "grant_type=client_credentials&client_id={client_id}&client_secret={client_secret}&resource={audience}"
        );
        let request = http::Request::post("/adfs/oauth2/token").body(form).unwrap();
        let grant: Value = self.runtime.block_on(async {
            let reply = self.twin.cloud().oneshot(request).await.unwrap();
            serde_json::from_slice(&reply.into_body().collect().await.unwrap().to_bytes()).unwrap()
        });
        grant["access_token"].as_str().unwrap().to_owned()
    }

    /// No request so far has changed anything but the lock.
    #[track_caller]
    pub fn assert_untouched(&self) {
        let requests = self.twin.requests().into_iter();
        let changes = requests.filter(|it| it.changes() && !it.path.contains("/leases"));
        assert_eq!(changes.collect::<Vec<_>>(), []);
    }
}

struct Pki {
    ca: String,
    admin: String,
    admin_key: String,
    tls: TlsAcceptor,
}

impl Pki {
    fn new() -> Self {
        Self::at(LOOPBACK)
    }

    fn at(ip: &str) -> Self {
        let ca_key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "a private root");
        let ca = params.self_signed(&ca_key).unwrap();
        let issuer = rcgen::Issuer::new(params, ca_key);
        let [(server, server_key), (admin, admin_key)] = [ip, "admin"].map(|name| {
            let key = rcgen::KeyPair::generate().unwrap();
            let params = rcgen::CertificateParams::new([name.to_owned()]).unwrap();
            (params.signed_by(&key, &issuer).unwrap(), key)
        });

        #[allow(deprecated, reason = "the provider that the product uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add(ca.der().clone()).unwrap();
        let clients = rustls::server::WebPkiClientVerifier::builder_with_provider(
            roots.into(),
            provider.clone(),
        );
        let tls = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.allow_unauthenticated().build().unwrap())
            .with_single_cert(
                vec![server.der().clone()],
                server_key.serialize_der().try_into().unwrap(),
            );
        let tls = TlsAcceptor::from(Arc::new(tls.unwrap()));
        Self { ca: ca.pem(), admin: admin.pem(), admin_key: admin_key.serialize_pem(), tls }
    }
}

fn hurry(description: &mut Description) {
    let moment = Duration::from_millis(100);
    description
        .workloads
        .iter_mut()
        .for_each(|workload| workload.grace_period = Duration::from_secs(1));
    description.autoscaler = None;
    description.delays = Delays {
        vm_create: moment,
        vm_delete: moment,
        extension: moment,
        disk_delete: moment,
        nic_delete: moment,
        nic_reservation: Duration::ZERO,
        small_write: Duration::ZERO,
        retry_after: Duration::from_secs(1),
        node_register: moment,
        node_ready: moment,
        pod_start: moment,
        ..description.delays
    };
}

pub fn write_output(
    dir: &Path,
    GeneratorOutput { apimodel, template, parameters }: &GeneratorOutput,
) {
    fs::create_dir_all(dir).unwrap();
    for (name, json) in [
        ("apimodel.json", apimodel),
        ("azuredeploy.json", template),
        ("azuredeploy.parameters.json", parameters),
    ] {
        fs::write(dir.join(name), format!("{json:#}")).unwrap();
        fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o640)).unwrap();
    }
}

/// What real servers do and the twin does not.
#[derive(Clone)]
enum Front {
    Azure { group: Group, secret: String },
    Kubernetes(Pages),
}

impl Front {
    async fn answer(
        self,
        endpoint: Endpoint,
        request: http::Request<Incoming>,
        has_certificate: bool,
    ) -> Result<http::Response<Full<Bytes>>, ConnectionError> {
        let (mut head, body) = request.into_parts();
        let mut body = body.collect().await.map_err(|_| ConnectionError::BrokenBody)?.to_bytes();
        let reply = |status: u16, page: &Value| {
            Ok(http::Response::builder().status(status).body(page.to_string().into()).unwrap())
        };
        match self {
            Self::Azure { group, secret } => {
                // An empty group is one in which nothing of the kind is found.
                if group == Group::Empty && head.uri.path().ends_with("/virtualMachines") {
                    return reply(200, &json!({"value": []}));
                }
                // The twin knows only secrets. The client's own tests verify the assertion.
                let form = String::from_utf8_lossy(&body).into_owned();
                if form.contains("&client_assertion=ey") {
                    let form = form.replace("&client_assertion=", "&seen=");
                    body = format!("{form}&client_secret={secret}").into();
                    head.headers.remove("content-length");
                }
            }
            Self::Kubernetes(pages) => {
                let bearer = head.headers.get("authorization");
                if !has_certificate && bearer.is_none_or(|it| *it != format!("Bearer {KUBE_TOKEN}"))
                {
                    return reply(
                        401,
                        &json!({"kind": "Status", "code": 401, "message": "Unauthorized"}),
                    );
                }
                if let Some((_, page)) =
                    pages.lock().unwrap().iter().find(|it| it.0 == head.uri.path())
                {
                    return reply(page["code"].as_u64().map_or(200, |code| code as u16), page);
                }
            }
        }
        endpoint.oneshot(http::Request::from_parts(head, Full::new(body))).await
    }
}

async fn accept(listener: TcpListener, tls: TlsAcceptor, endpoint: Endpoint, front: Front) {
    while let Ok((socket, _)) = listener.accept().await {
        let (tls, endpoint, front) = (tls.clone(), endpoint.clone(), front.clone());
        tokio::spawn(async move {
            socket.set_nodelay(true).ok()?;
            let stream = tls.accept(socket).await.ok()?;
            let has_certificate = stream.get_ref().1.peer_certificates().is_some();
            let service = hyper::service::service_fn(|request| {
                front.clone().answer(endpoint.clone(), request, has_certificate)
            });
            let connection = hyper::server::conn::http1::Builder::new();
            connection.serve_connection(TokioIo::new(stream), service).await.ok()
        });
    }
}
