//! The seams with the Azure crates: they write requests, and our transport sends them.
//!
//! Each seam is a policy that ends the crate's pipeline before its retries, which run on the wall
//! clock, and before its logging, which in azure_core 0.21 prints whole requests. Replies are read
//! by us: the crates' errors drop `details` and `Retry-After`, and their models reject `linux`.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use azure_core::cloud::{CloudConfiguration, CustomConfiguration};
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::http::policies::{Policy, PolicyResult};
use azure_core::http::{self as identity_http, AsyncRawResponse, ClientOptions, RetryOptions};
use azure_core::time::OffsetDateTime;
use azure_core_mgmt as mgmt;
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions,
    ClientSecretCredential, ClientSecretCredentialOptions,
};
use bytes::Bytes;
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::message::{FORM, JSON, Reply, Request};
use super::token::Proof;
use super::transport::Transport;
use super::{ArmError, Cloud, help};

/// A Compute client whose calls send nothing, and end in the request for [`drafted`] to take.
pub(super) fn compute_client(endpoint: Url) -> azure_mgmt_compute::Client {
    let drafter: Arc<dyn mgmt::Policy> = Arc::new(Drafter);
    let transport = mgmt::TransportOptions::new_custom_policy(drafter.clone());
    let options = mgmt::ClientOptions::new(transport).per_call_policies(vec![drafter]);
    azure_mgmt_compute::Client::new(endpoint, Arc::new(Drafter), Vec::new(), options)
}

/// The request that a builder of [`compute_client`] wrote, at the given API version.
pub(crate) fn drafted<T>(outcome: mgmt::Result<T>, version: &str) -> Result<Request, ArmError> {
    let unwritten = |reason: &str| ArmError::invalid(format!("cannot write the request: {reason}"));
    let error = outcome.err().ok_or_else(|| unwritten("the builder made none"))?;
    let Some(Draft { method, url, body }) = error.downcast_ref() else {
        return Err(unwritten(&error.to_string()));
    };
    let method = method.parse().map_err(|_| unwritten("its method is unknown"))?;
    let request = Request::new(method, url.clone()).version(version);
    Ok(if body.is_empty() { request } else { request.body(JSON, body.clone()) })
}

/// Travels as an error, the only thing that a builder hands back untouched.
#[derive(Debug, thiserror::Error)]
#[error("a request that has yet to be sent")]
struct Draft {
    method: String,
    url: Url,
    body: Bytes,
}

#[derive(Debug)]
struct Drafter;

#[async_trait]
impl mgmt::Policy for Drafter {
    async fn send(
        &self,
        _context: &mgmt::Context,
        request: &mut mgmt::Request,
        _next: &[Arc<dyn mgmt::Policy>],
    ) -> mgmt::PolicyResult {
        let kind = mgmt::error::ErrorKind::Other;
        let mgmt::Body::Bytes(body) = request.body() else {
            return Err(mgmt::Error::message(kind, "its body is a stream"));
        };
        let (method, url) = (request.method().to_string(), request.url().clone());
        Err(mgmt::Error::new(kind, Draft { method, url, body: body.clone() }))
    }
}

/// The builders insist on a credential. They never see the real token.
#[async_trait]
impl mgmt::auth::TokenCredential for Drafter {
    async fn get_token(&self, _scopes: &[&str]) -> mgmt::Result<mgmt::auth::AccessToken> {
        Ok(mgmt::auth::AccessToken::new("unused", OffsetDateTime::UNIX_EPOCH))
    }

    async fn clear_cache(&self) -> mgmt::Result<()> {
        Ok(())
    }
}

/// Has azure_identity ask for a token, and returns Entra ID's reply.
pub(super) async fn ask_entra_id(
    transport: &Transport,
    cloud: &Cloud,
    tenant: &str,
    client_id: &str,
    proof: Proof,
) -> Result<Reply, ArmError> {
    let relay = Arc::new(Relay { transport: transport.clone(), outcome: Mutex::default() });
    let mut authority = CustomConfiguration::default();
    authority.authority_host = cloud.login.to_string();
    let client_options = ClientOptions {
        per_call_policies: vec![relay.clone()],
        transport: Some(identity_http::Transport::with_policy(relay.clone())),
        retry: RetryOptions::none(),
        cloud: Some(Arc::new(CloudConfiguration::Custom(authority))),
        ..ClientOptions::default()
    };
    let rejected = |reason: String| ArmError::invalid(reason).with_help(help::CREDENTIALS);

    // A new one each time, since its cache would keep a token by the wall clock, even after a 401.
    let credential = match proof {
        Proof::Secret(secret) => ClientSecretCredential::new(
            tenant,
            client_id.to_owned(),
            Secret::new(secret.expose_secret().to_owned()),
            Some(ClientSecretCredentialOptions { client_options }),
        )
        .map(|it| it as Arc<dyn TokenCredential>),
        Proof::Assertion(assertion) => ClientAssertionCredential::new(
            tenant.to_owned(),
            client_id.to_owned(),
            Signed(assertion),
            Some(ClientAssertionCredentialOptions { client_options }),
        )
        .map(|it| it as Arc<dyn TokenCredential>),
    }
    .map_err(|error| rejected(error.to_string()))?;
    let verdict = credential.get_token(&[&format!("{}/.default", cloud.audience)], None).await;

    // The reply says more than the verdict: the token's lifetime, or the error's code.
    let outcome = relay.outcome.lock().unwrap_or_else(PoisonError::into_inner).take();
    outcome.unwrap_or_else(|| {
        let reason = verdict.err().map(|error| error.to_string());
        Err(rejected(reason.unwrap_or_else(|| "no token was asked for".to_owned())))
    })
}

#[derive(Debug)]
struct Signed(SecretString);

#[async_trait]
impl ClientAssertion for Signed {
    async fn secret(
        &self,
        _: Option<identity_http::ClientMethodOptions<'_>>,
    ) -> azure_core::Result<String> {
        Ok(self.0.expose_secret().to_owned())
    }
}

struct Relay {
    transport: Transport,
    outcome: Mutex<Option<Result<Reply, ArmError>>>,
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").finish_non_exhaustive()
    }
}

#[async_trait]
impl Policy for Relay {
    async fn send(
        &self,
        _context: &identity_http::Context,
        request: &mut identity_http::Request,
        _next: &[Arc<dyn Policy>],
    ) -> PolicyResult {
        let form = Bytes::from(request.body());
        let request = Request::new(Method::POST, request.url().clone()).body(FORM, form);
        let outcome = self.transport.send(&request, None).await;
        let response = match &outcome {
            Ok(reply) => Ok(AsyncRawResponse::from_bytes(
                reply.status.as_u16().into(),
                identity_http::headers::Headers::new(),
                reply.body.clone(),
            )),
            Err(_) => Err(azure_core::error::ErrorKind::Io.into()),
        };
        *self.outcome.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        response
    }
}
