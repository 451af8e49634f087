//! Signing in to Entra ID or AD FS, and keeping a token fresh.

use std::time::Duration;

use futures::future::BoxFuture;
use http::{Method, StatusCode};
use replank_engine::Redactor;
use replank_engine::host::Deadline;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Mutex, OnceCell};
use url::form_urlencoded;

use super::id::Group;
use super::message::{FORM, Reply, Request, number, text};
use super::transport::Transport;
use super::{ArmError, ArmSettings, Cloud, api_version, help, sdk};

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

/// What the client signs in with.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Credential {
    /// A service principal and its password.
    ClientSecret {
        /// The application id.
        client_id: String,
        /// The password.
        secret: SecretString,
    },
}

impl Credential {
    pub(super) fn hide_in(&self, redactor: &Redactor) {
        let Self::ClientSecret { secret, .. } = self;
        let secret = secret.expose_secret();
        redactor.add(secret);
        // A proxy's error page may quote the form as it was sent.
        redactor.add(&form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>());
    }
}

/// The source of tokens for a client and its clones.
pub(super) struct Tokens {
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
        let Credential::ClientSecret { client_id, secret } = &settings.credential;
        if client_id.trim().is_empty() || secret.expose_secret().is_empty() {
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
                let system = match self.identity_system {
                    IdentitySystem::EntraId => "Entra ID",
                    IdentitySystem::Adfs => "AD FS",
                };
                error.during(&format!("sign in to {system}"), &transport.redactor)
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
        let reply = match self.identity_system {
            IdentitySystem::Adfs => transport.send(&self.adfs_request(), None).await?,
            IdentitySystem::EntraId => {
                let tenant = self.tenant.get_or_try_init(|| self.find_tenant(transport)).await?;
                sdk::ask_entra_id(transport, &self.cloud, tenant, &self.credential).await?
            }
        };
        let reply = reply.success().map_err(|error| error.with_help(help::CREDENTIALS))?;
        let grant = reply.json().unwrap_or_default();
        let secret = text(&grant, "/access_token").ok_or_else(|| {
            let message = format!("the answer from {} holds no token", reply.address);
            ArmError::invalid(message).with_help(help::CREDENTIALS)
        })?;
        transport.redactor.add(secret);
        let lifetime = number(&grant, "/expires_in").map_or(ASSUMED_LIFETIME, Duration::from_secs);
        let renewal = transport.clock.deadline(lifetime - RENEWAL_MARGIN.min(lifetime / 2));
        Ok(Token { secret: secret.into(), renewal })
    }

    /// azure_identity cannot make this one: AD FS has no tenant, and wants `resource`, not `scope`.
    fn adfs_request(&self) -> Request {
        let Credential::ClientSecret { client_id, secret } = &self.credential;
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", client_id)
            .append_pair("client_secret", secret.expose_secret())
            .append_pair("resource", &self.cloud.audience)
            .finish();
        let mut url = self.cloud.login.clone();
        url.set_path(&format!("{}/adfs/oauth2/token", url.path().trim_end_matches('/')));
        Request::new(Method::POST, url).body(FORM, form)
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
        Err(ArmError::invalid(message).with_help(help::CREDENTIALS))
    }
}

fn challenged_tenant(reply: &Reply) -> Option<&str> {
    let (_, rest) = reply.header("www-authenticate")?.split_once("authorization_uri=")?;
    let uri = rest.trim_start_matches('"').split(['"', ',', ' ']).next()?;
    let (_, after_scheme) = uri.split_once("://")?;
    let (_, tenant) = after_scheme.trim_end_matches('/').rsplit_once('/')?;
    Some(tenant)
}
