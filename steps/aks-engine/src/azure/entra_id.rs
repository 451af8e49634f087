//! Entra ID's token request, which `azure_identity` makes through our transport.
//!
//! The relay ends the crate's pipeline before its retries, which run on the wall clock, and before its logging.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use azure_core::cloud::{CloudConfiguration, CustomConfiguration};
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::http::policies::{Policy, PolicyResult};
use azure_core::http::{self as identity_http, AsyncRawResponse, ClientOptions, RetryOptions};
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions,
    ClientSecretCredential, ClientSecretCredentialOptions,
};
use bytes::Bytes;
use http::Method;
use secrecy::{ExposeSecret, SecretString};

use super::message::{FORM, Reply, Request};
use super::token::Proof;
use super::transport::Transport;
use super::{ArmError, Cloud, help};

/// Has azure_identity ask for a token, and returns Entra ID's reply.
pub(super) async fn ask_for_token(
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
    let token = credential.get_token(&[&format!("{}/.default", cloud.audience)], None).await;

    // The reply says more than the token: the token's lifetime, or the error's code.
    let outcome = relay.outcome.lock().unwrap_or_else(PoisonError::into_inner).take();
    outcome.unwrap_or_else(|| {
        let reason = token.err().map(|error| error.to_string());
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
