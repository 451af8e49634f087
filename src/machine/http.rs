//! HTTP over rustls. `HTTPS_PROXY` and `NO_PROXY` are honoured, except for link-local addresses.

use std::error::Error;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use replank_engine::host::{BodyLimit, Http, HttpError};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::exit::Fatal;

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// Several times the largest page that Azure gives.
const LARGEST_BODY: usize = 64 << 20;
/// Where systems keep their roots. They are read even when `SSL_CERT_FILE` names a private one.
const SYSTEM_ROOTS: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is what kube brings; one provider is enough"
)]
pub(crate) fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) struct RealHttp {
    extra_roots: Vec<CertificateDer<'static>>,
    /// Made at the first request, since reading the system's roots takes longer than many workflows do.
    client: OnceLock<Result<reqwest::Client, HttpError>>,
    /// Through a proxy, a managed identity's token would be the proxy's own, and travel in clear.
    direct_client: OnceLock<Result<reqwest::Client, HttpError>>,
}

impl RealHttp {
    pub fn new(ca_file: Option<&Path>) -> Result<Self, Fatal> {
        let read = |path: &Path| {
            let roots = CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let reason = roots
                .as_ref()
                .err()
                .map_or("it holds no PEM certificate".to_owned(), ToString::to_string);
            roots.ok().filter(|roots| !roots.is_empty()).ok_or_else(|| {
                let help = "on a Hub VM the root certificate is /var/lib/waagent/Certificates.pem";
                Fatal::invalid(format!("cannot use --ca-file {}: {reason}", path.display()), help)
            })
        };
        Ok(Self {
            extra_roots: ca_file.map(read).transpose()?.unwrap_or_default(),
            client: OnceLock::new(),
            direct_client: OnceLock::new(),
        })
    }

    fn build(&self, builder: reqwest::ClientBuilder) -> Result<reqwest::Client, HttpError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.extra_roots.iter().cloned());
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if std::env::var_os("SSL_CERT_FILE").is_some() {
            let bundle = SYSTEM_ROOTS.iter().map(PathBuf::from).find(|path| path.exists());
            roots.add_parsable_certificates(
                rustls_native_certs::load_certs_from_paths(bundle.as_deref(), None).certs,
            );
        }
        let tls = rustls::ClientConfig::builder_with_provider(tls_provider().into())
            .with_safe_default_protocol_versions();
        let tls = tls.map_err(|error| HttpError::Unsendable(error.to_string()))?;
        builder
            .tls_backend_preconfigured(tls.with_root_certificates(roots).with_no_client_auth())
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_LIMIT)
            .user_agent(concat!("replank/", env!("CARGO_PKG_VERSION")))
            .build()
            .map_err(classify)
    }
}

#[async_trait]
impl Http for RealHttp {
    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let address = request.uri().host().and_then(|host| host.parse::<Ipv4Addr>().ok());
        let client = match address.is_some_and(|address| address.is_link_local()) {
            true => {
                self.direct_client.get_or_init(|| self.build(reqwest::Client::builder().no_proxy()))
            }
            false => self.client.get_or_init(|| self.build(reqwest::Client::builder())),
        };
        let client = client.clone()?;
        let asked_for = request.extensions().get().map(|BodyLimit(bytes)| *bytes);
        let mut reply =
            client.execute(request.try_into().map_err(classify)?).await.map_err(classify)?;
        let (status, headers) = (reply.status(), reply.headers().clone());
        let mut body = Vec::new();
        while body.len() <= asked_for.unwrap_or(LARGEST_BODY)
            && let Some(piece) = reply.chunk().await.map_err(classify)?
        {
            body.extend_from_slice(&piece);
        }
        if asked_for.is_none() && body.len() > LARGEST_BODY {
            let reason = format!("its answer is larger than {} MiB", LARGEST_BODY >> 20);
            return Err(HttpError::Unsendable(reason));
        }
        let mut response = http::Response::new(body.into());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

fn classify(error: reqwest::Error) -> HttpError {
    let error = error.without_url();
    // An I/O error hides what it wraps from `source`.
    let causes =
        std::iter::successors(Some(&error as &(dyn Error + 'static)), |cause| match cause
            .downcast_ref::<std::io::Error>(
        ) {
            Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => (*cause).source(),
        });
    let innermost = causes.last().unwrap_or(&error);
    match innermost.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(_)) => HttpError::Untrusted(innermost.to_string()),
        _ if error.is_builder() => HttpError::Unsendable(innermost.to_string()),
        _ if error.is_connect() => HttpError::Unreachable(innermost.to_string()),
        _ => HttpError::Connection(innermost.to_string()),
    }
}
