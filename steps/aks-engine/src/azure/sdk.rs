//! `azure_mgmt_compute` on our transport, which signs, paces and retries its calls on the run's clock.
//!
//! Answers are read raw, since the crate's models reject what Azure sends, such as `linux` for `Linux`. Its lists
//! come only as those models, where one such VM would fail a whole page, so [`Arm::list`] reads them instead.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use azure_core::time::OffsetDateTime;
use azure_core_mgmt::auth::{AccessToken, TokenCredential};
use azure_core_mgmt::error::ErrorKind;
use azure_core_mgmt::{self as sdk, ClientOptions, HttpClient, RetryOptions, TransportOptions};
use azure_mgmt_compute::Client;
use http::{HeaderMap, StatusCode};

use super::message::{JSON, Reply, Request};
use super::operation::Operation;
use super::read::{Reader, if_present};
use super::{Arm, ArmError};

impl Arm {
    /// A client for reads at this API version.
    pub(super) fn compute(&self, version: &str) -> Client {
        self.client_on(ComputeTransport::Reads(self.clone()), version)
    }

    /// The resource that a call of [`Arm::compute`] has fetched, or `None` if Azure says that it does not exist.
    pub(super) async fn fetched<T>(
        &self,
        answer: sdk::Result<impl Into<sdk::Response>>,
        read: Reader<T>,
    ) -> Result<Option<T>, ArmError> {
        let Some(response) = if_present(answer.map_err(ArmError::from))? else { return Ok(None) };
        let reply = Reply {
            address: self.shared.endpoint.origin().ascii_serialization(),
            status: StatusCode::OK,
            headers: HeaderMap::new(),
            body: response.into().into_body().collect().await?,
        };
        reply.resource(read).map(Some)
    }

    fn client_on(&self, transport: ComputeTransport, version: &str) -> Client {
        // The crate keeps a version that the endpoint names. Its own are too new for Hub.
        let mut endpoint = self.shared.endpoint.clone();
        endpoint.query_pairs_mut().clear().append_pair("api-version", version);
        let options = ClientOptions::new(TransportOptions::new(Arc::new(transport)))
            .retry(RetryOptions::none());
        Client::new(endpoint, Arc::new(SignedByTransport), Vec::new(), options)
    }
}

impl Operation {
    /// Makes a write with a client whose `send` returns once the operation has ended.
    ///
    /// Never await a builder itself: it polls by sending the write again, and takes any 200 for success.
    pub async fn with_compute<T, F: Future<Output = Result<T, ArmError>>>(
        self,
        version: &str,
        limit: Duration,
        write: impl FnOnce(Client) -> F,
    ) -> Result<(), ArmError> {
        let (arm, doing) = (self.arm.clone(), self.doing.clone());
        let client = arm.client_on(ComputeTransport::Writes(self, limit), version);
        arm.doing(&doing, write(client)).await.map(drop)
    }
}

enum ComputeTransport {
    Reads(Arm),
    Writes(Operation, Duration),
}

#[async_trait]
impl HttpClient for ComputeTransport {
    /// An answer that is no 2xx becomes an [`ArmError`] here, since the crate's own error drops the `details`.
    async fn execute_request(&self, call: &sdk::Request) -> sdk::Result<sdk::Response> {
        let (Ok(method), sdk::Body::Bytes(body)) = (call.method().to_string().parse(), call.body())
        else {
            return Err(sdk::Error::message(ErrorKind::Other, "it is no plain HTTP request"));
        };
        let mut request = Request::new(method, call.url().clone());
        if !body.is_empty() {
            request = request.body(JSON, body.clone());
        }
        let reply = match self {
            Self::Reads(arm) => arm.call(&request).await,
            Self::Writes(operation, limit) => operation.clone().run(*limit, Ok(request)).await,
        };
        let Reply { status, body, .. } =
            reply.map_err(|error| sdk::Error::new(ErrorKind::Other, error))?;
        let status = status.as_u16().try_into().unwrap_or(sdk::StatusCode::Ok);
        let body = Box::pin(futures::stream::iter([Ok(body)]));
        Ok(sdk::Response::new(status, sdk::headers::Headers::new(), body))
    }
}

impl fmt::Debug for ComputeTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ComputeTransport").finish_non_exhaustive()
    }
}

impl From<sdk::Error> for ArmError {
    fn from(error: sdk::Error) -> Self {
        (error.into_downcast())
            .unwrap_or_else(|error| Self::invalid(format!("cannot make the request: {error}")))
    }
}

/// The crate logs whole requests, so it never gets the real token.
#[derive(Debug)]
struct SignedByTransport;

#[async_trait]
impl TokenCredential for SignedByTransport {
    async fn get_token(&self, _scopes: &[&str]) -> sdk::Result<AccessToken> {
        Ok(AccessToken::new("unused", OffsetDateTime::UNIX_EPOCH))
    }

    async fn clear_cache(&self) -> sdk::Result<()> {
        Ok(())
    }
}
