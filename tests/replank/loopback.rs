//! The twin behind real sockets, for the binary: Azure over TLS with a private CA, and Kubernetes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use replank::rehearsal::twin::{Delays, Description, Endpoint, GeneratorOutput, Twin, samples};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::{TlsAcceptor, rustls};
use tower::ServiceExt;

const KUBE_TOKEN: &str = "kube-token-do-not-log";

/// Whether the resource group shows the cluster's VMs.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Full,
    Empty,
}

/// The servers last as long as this does.
pub struct Served {
    pub twin: Twin,
    pub description: Description,
    _runtime: tokio::runtime::Runtime,
}

/// Serves `minimal`, quick enough for the real clock, and writes the operator's files into `dir`.
pub fn serve(dir: &Path, group: Group) -> Served {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listen = || runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (azure, kubernetes) = (listen(), listen());
    let url = |listener: &TcpListener| format!("https://{}", listener.local_addr().unwrap());

    let mut sample = samples::get("minimal").unwrap();
    for (folder, output) in [("before", &mut sample.before), ("after", &mut sample.after)] {
        let environment = &mut output.apimodel["properties"]["customCloudProfile"]["environment"];
        environment["resourceManagerEndpoint"] = json!(url(&azure));
        environment["activeDirectoryEndpoint"] = json!(url(&azure));
        write_output(&dir.join(folder), output);
    }
    let mut description = sample.description;
    hurry(&mut description);

    let ca_key = rcgen::KeyPair::generate().unwrap();
    let mut ca = rcgen::CertificateParams::default();
    ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    ca.distinguished_name.push(rcgen::DnType::CommonName, "a private root");
    fs::write(dir.join("ca.pem"), ca.self_signed(&ca_key).unwrap().pem()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let certificate = certificate.signed_by(&key, &rcgen::Issuer::new(ca, ca_key)).unwrap();
    #[allow(deprecated, reason = "the provider that the product uses")]
    let tls = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = tls
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let tls = TlsAcceptor::from(Arc::new(tls.unwrap()));

    let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {"token": KUBE_TOKEN}}],
        "clusters": [{"name": "c", "cluster": {"server": url(&kubernetes), "certificate-authority": "ca.pem"}}]});
    fs::write(dir.join("kubeconfig"), kubeconfig.to_string()).unwrap();

    let twin = runtime.block_on(async { Twin::new(description.clone()) }).unwrap();
    runtime.spawn(accept(azure, tls.clone(), twin.cloud(), group));
    runtime.spawn(accept(kubernetes, tls, twin.kubernetes(), Group::Full));
    Served { twin, description, _runtime: runtime }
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

async fn accept(listener: TcpListener, tls: TlsAcceptor, endpoint: Endpoint, group: Group) {
    while let Ok((socket, _)) = listener.accept().await {
        let service = endpoint.clone().map_request(move |mut request: http::Request<Incoming>| {
            // The twin has no scale sets, so their list is what an empty group would give.
            if group == Group::Empty {
                let uri = request
                    .uri()
                    .to_string()
                    .replace("/virtualMachines?", "/virtualMachineScaleSets?");
                *request.uri_mut() = uri.parse().unwrap();
            }
            request
        });
        let (tls, service) = (tls.clone(), TowerToHyperService::new(service));
        tokio::spawn(async move {
            socket.set_nodelay(true).ok()?;
            let stream = TokioIo::new(tls.accept(socket).await.ok()?);
            hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.ok()
        });
    }
}
