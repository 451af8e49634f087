//! Signing in to Entra ID or AD FS, and keeping a token fresh.

use std::time::Duration;

use futures::future::BoxFuture;
use http::{Method, StatusCode};
use replank_engine::host::Deadline;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Mutex, OnceCell};
use url::{Url, form_urlencoded};

use super::id::Group;
use super::message::{FORM, Reply, Request, number, text};
use super::transport::Transport;
use super::{ArmError, ArmSettings, Cloud, Credential, api_version, entra_id, help};

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);
/// For a reply that states none.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(10 * 60);

/// Who issues a cloud's tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdentitySystem {
    /// Microsoft Entra ID, which aks-engine calls `azure_ad`.
    EntraId,
    /// Active Directory Federation Services, on a disconnected Azure Stack Hub.
    Adfs,
}

/// How a service principal shows who it is.
pub(crate) enum Proof {
    Secret(SecretString),
    Assertion(SecretString),
}

/// A new token.
pub(crate) struct Grant {
    pub secret: SecretString,
    pub lifetime: Option<Duration>,
}

impl Grant {
    fn of(reply: Reply) -> Result<Self, ArmError> {
        let reply = reply.success()?;
        let grant = reply.json().unwrap_or_default();
        let secret = text(&grant, "/access_token").ok_or_else(|| {
            ArmError::invalid(format!("the answer from {} holds no token", reply.address))
        })?;
        Ok(Self {
            secret: secret.into(),
            lifetime: number(&grant, "/expires_in").map(Duration::from_secs),
        })
    }
}

/// The source of tokens for a client and its clones.
pub(crate) struct Tokens {
    cloud: Cloud,
    identity_system: IdentitySystem,
    credential: Credential,
    escaped_subscription: String,
    tenant: OnceCell<String>,
    /// Locked during a sign-in, so that concurrent calls share one.
    cached: Mutex<Option<Token>>,
}

struct Token {
    secret: SecretString,
    renewal: Deadline,
}

impl Tokens {
    pub fn new(settings: &ArmSettings, group: &Group) -> Result<Self, ArmError> {
        if let Credential::ClientSecret { client_id, secret } = &settings.credential
            && (client_id.trim().is_empty() || secret.expose_secret().is_empty())
        {
            let error = ArmError::invalid("the client id or the client secret is empty");
            return Err(error.with_help(help::CREDENTIALS));
        }
        let tenant = settings.tenant.clone().filter(|tenant| !tenant.is_empty());
        Ok(Self {
            cloud: settings.cloud.clone(),
            identity_system: settings.identity_system,
            credential: settings.credential.clone(),
            escaped_subscription: group.subscription.clone(),
            tenant: OnceCell::new_with(tenant),
            cached: Mutex::default(),
        })
    }

    /// The same cloud and tenant, for another credential.
    pub fn with(&self, credential: Credential) -> Self {
        let (cloud, escaped_subscription) = (self.cloud.clone(), self.escaped_subscription.clone());
        let (identity_system, tenant) = (self.identity_system, self.tenant.clone());
        Self {
            cloud,
            identity_system,
            credential,
            escaped_subscription,
            tenant,
            cached: Mutex::default(),
        }
    }

    /// A token that is not about to expire. Boxed, as the transport and the sign-in call each other.
    pub fn current<'a>(
        &'a self,
        transport: &'a Transport,
    ) -> BoxFuture<'a, Result<SecretString, ArmError>> {
        Box::pin(async move {
            let mut cached = self.cached.lock().await;
            if let Some(token) = cached.as_ref().filter(|token| !token.renewal.has_passed()) {
                return Ok(token.secret.clone());
            }
            let token = self.sign_in(transport).await.map_err(|error| {
                let doing = match (&self.credential, self.identity_system) {
                    (Credential::AzureCli(_), _) => "get a token from the Azure CLI",
                    (Credential::ManagedIdentity(_), _) => "get a token for the managed identity",
                    (_, IdentitySystem::EntraId) => "sign in to Entra ID",
                    (_, IdentitySystem::Adfs) => "sign in to AD FS",
                };
                error.during(doing, &transport.redactor)
            })?;
            Ok(cached.insert(token).secret.clone())
        })
    }

    /// Forgets a rejected token, unless another call has replaced it already.
    pub async fn discard(&self, rejected: &SecretString) {
        let mut cached = self.cached.lock().await;
        cached.take_if(|token| token.secret.expose_secret() == rejected.expose_secret());
    }

    async fn sign_in(&self, transport: &Transport) -> Result<Token, ArmError> {
        let audience = &self.cloud.audience;
        let grant = match &self.credential {
            Credential::ClientSecret { client_id, secret } => {
                let proof = |_: &Url| Ok(Proof::Secret(secret.clone()));
                Grant::of(self.ask_as(transport, client_id, proof).await?)
            }
            Credential::ClientCertificate { client_id, certificate } => {
                let proof = |url: &Url| {
                    let assertion = certificate.assertion(client_id, url, transport.clock.now())?;
                    transport.redactor.add(assertion.expose_secret());
                    Ok(Proof::Assertion(assertion))
                };
                Grant::of(self.ask_as(transport, client_id, proof).await?)
            }
            Credential::AzureCli(cli) => cli.grant(audience, &self.escaped_subscription).await,
            Credential::ManagedIdentity(identity) => {
                identity.ask(audience).await.and_then(Grant::of)
            }
        };
        let Grant { secret, lifetime } =
            grant.map_err(|error| error.with_help(self.credential.help()))?;
        transport.redactor.add(secret.expose_secret());
        let lifetime = lifetime.unwrap_or(ASSUMED_LIFETIME);
        let renewal = transport.clock.deadline(lifetime - RENEWAL_MARGIN.min(lifetime / 2));
        Ok(Token { secret, renewal })
    }

    /// `prove` is given the token's URL.
    async fn ask_as(
        &self,
        transport: &Transport,
        client_id: &str,
        prove: impl FnOnce(&Url) -> Result<Proof, ArmError>,
    ) -> Result<Reply, ArmError> {
        let token_url = |path: &str| {
            let mut url = self.cloud.login.clone();
            url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
            url
        };
        if self.identity_system == IdentitySystem::EntraId {
            let tenant = self.tenant.get_or_try_init(|| self.find_tenant(transport)).await?;
            let proof = prove(&token_url(&format!("{tenant}/oauth2/v2.0/token")))?;
            return entra_id::ask_for_token(transport, &self.cloud, tenant, client_id, proof).await;
        }
        // azure_identity cannot make this one: AD FS has no tenant, and wants `resource`, not `scope`.
        let url = token_url("adfs/oauth2/token");
        let proof = prove(&url)?;
        let proof = match &proof {
            Proof::Secret(secret) => vec![("client_secret", secret.expose_secret())],
            Proof::Assertion(assertion) => {
                vec![
                    ("client_assertion_type", ASSERTION_TYPE),
                    ("client_assertion", assertion.expose_secret()),
                ]
            }
        };
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", client_id)
            .extend_pairs(proof)
            .append_pair("resource", &self.cloud.audience)
            .finish();
        transport.send(&Request::new(Method::POST, url).body(FORM, form), None).await
    }

    /// Resource Manager names a subscription's tenant when it turns away a request with no token.
    async fn find_tenant(&self, transport: &Transport) -> Result<String, ArmError> {
        let mut url = self.cloud.resource_manager.clone();
        url.set_path(&format!("/subscriptions/{}", self.escaped_subscription));
        let request = Request::new(Method::GET, url).version(api_version::SUBSCRIPTIONS);
        let reply = transport.send(&request, None).await?;
        if reply.status != StatusCode::UNAUTHORIZED && !reply.status.is_success() {
            return Err(reply.error());
        }
        let message = match challenged_tenant(&reply) {
            Some(tenant) if tenant.eq_ignore_ascii_case("adfs") => "this cloud uses AD FS".into(),
            Some(tenant) => return Ok(tenant.to_owned()),
            None => format!("the answer from {} names no tenant", reply.address),
        };
        Err(ArmError::invalid(message).with_help(self.credential.help()))
    }
}

fn challenged_tenant(reply: &Reply) -> Option<&str> {
    let (_, rest) = reply.header("www-authenticate")?.split_once("authorization_uri=")?;
    let uri = rest.trim_start_matches('"').split(['"', ',', ' ']).next()?;
    let (_, after_scheme) = uri.split_once("://")?;
    let (_, tenant) = after_scheme.trim_end_matches('/').rsplit_once('/')?;
    Some(tenant)
}
