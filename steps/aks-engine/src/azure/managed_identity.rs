//! Tokens from an Azure VM's instance metadata service. Nothing else in replank goes to that address.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderValue, Method};
use replank_engine::host::{Host, Http, HttpError};
use url::Url;

use super::ArmError;
use super::message::{Reply, Request};
use super::transport::Transport;

const TOKEN_URL: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
const API_VERSION: &str = "2018-02-01";

/// One of the identities of the VM that replank runs on.
#[derive(Clone)]
pub(crate) struct ManagedIdentity {
    client_id: Option<String>,
    transport: Transport,
}

impl ManagedIdentity {
    /// `client_id` picks a user-assigned identity. It asks through the host's HTTP.
    pub fn new(host: &Host, client_id: Option<String>) -> Self {
        let mut host = host.clone();
        host.http = Arc::new(Deliberate(host.http));
        Self { client_id, transport: Transport::new(&host, None) }
    }

    pub(super) async fn ask(&self, audience: &str) -> Result<Reply, ArmError> {
        let client_id = self.client_id.as_deref().map(|id| ("client_id", id));
        let url = Url::parse_with_params(
            TOKEN_URL,
            [("resource", audience)].into_iter().chain(client_id),
        );
        let url = url.map_err(|error| ArmError::invalid(error.to_string()))?;
        self.transport.send(&Request::new(Method::GET, url).version(API_VERSION), None).await
    }
}

/// Adds the header by which the service tells a deliberate request from a redirected one.
struct Deliberate(Arc<dyn Http>);

#[async_trait]
impl Http for Deliberate {
    async fn send(
        &self,
        mut request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        request.headers_mut().insert("metadata", HeaderValue::from_static("true"));
        self.0.send(request).await
    }
}

impl fmt::Debug for ManagedIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManagedIdentity")
            .field("client_id", &self.client_id)
            .finish_non_exhaustive()
    }
}
