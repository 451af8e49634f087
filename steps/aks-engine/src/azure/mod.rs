//! The client of Azure Resource Manager, for Azure and Azure Stack Hub alike.
//!
//! Every request goes through `transport`, the one place that signs, retries and times out, on the
//! host's own HTTP and clock. `docs/aks-engine.md` describes the behaviour from the outside.

mod api_version;
mod azure_cli;
mod blobs;
mod cause;
mod certificate;
mod cloud;
mod compute;
mod credential;
mod deployments;
mod entra_id;
mod error;
mod help;
mod id;
mod key_vaults;
mod locks;
mod managed_identity;
mod message;
mod model;
mod network;
mod operation;
mod pace;
mod read;
mod region;
mod roles;
mod scale_sets;
mod sdk;
mod shared_list;
mod snapshots;
#[cfg(test)]
mod tests;
mod token;
mod transport;

use std::fmt;
use std::sync::Arc;

pub(crate) use azure_cli::AzureCli;
pub use certificate::ClientCertificate;
pub use cloud::Cloud;
pub(crate) use credential::Credential;
pub use deployments::{Deployment, DeploymentState};
pub use error::ArmError;
use http::HeaderValue;
use id::Group;
pub use id::ResourceId;
pub use key_vaults::KeyVault;
pub use locks::Lock;
pub(crate) use managed_identity::ManagedIdentity;
use message::{Reply, Request};
pub use model::{AttachedDisk, Disk, Nic, Power, Provisioning, Resource, Tags, Vm};
pub use region::{Image, Usage};
use replank_engine::host::Host;
pub use roles::{Permissions, RoleAssignment};
pub use scale_sets::{Instance, ScaleSet};
use shared_list::SharedList;
pub use token::IdentitySystem;
use token::Tokens;
use transport::{Transport, WriteCheck};
use url::Url;

/// Where to connect, and as whom.
#[derive(Debug, Clone)]
pub(crate) struct ArmSettings {
    /// The endpoints.
    pub cloud: Cloud,
    /// Whether the cloud is Azure Stack Hub.
    pub on_hub: bool,
    /// Who issues tokens.
    pub identity_system: IdentitySystem,
    /// The Entra ID tenant. Without it, Resource Manager is asked. AD FS has none.
    pub tenant: Option<String>,
    /// What to sign in with.
    pub credential: Credential,
    /// The subscription of calls that take a name.
    pub subscription: String,
    /// The resource group of calls that take a name.
    pub resource_group: String,
    /// The language of Azure's messages, such as `en-us`. Empty leaves it to Azure.
    pub language: String,
}

/// A client for one resource group. Clones share their token and their throttling.
///
/// Dropping a call stops the waiting, not the operation in Azure.
#[derive(Clone)]
pub struct Arm {
    transport: Transport,
    shared: Arc<Shared>,
}

struct Shared {
    endpoint: Url,
    on_hub: bool,
    subscription: String,
    resource_group: String,
    group: Group,
    tokens: Tokens,
    disks: SharedList<Disk>,
}

impl Arm {
    /// Checks the settings and hides the secret from all output. Sends nothing.
    pub(crate) fn new(host: &Host, settings: ArmSettings) -> Result<Self, ArmError> {
        settings.credential.hide_in(&host.redactor);
        Self::from_settings(host, settings)
            .map_err(|error| error.during("set up the Azure client", &host.redactor))
    }

    fn from_settings(host: &Host, settings: ArmSettings) -> Result<Self, ArmError> {
        let language = match settings.language.trim() {
            "" => None,
            language => Some(HeaderValue::from_str(language).map_err(|_| {
                ArmError::invalid(format!("{language:?} is not a language such as `en-us`"))
            })?),
        };
        let group = Group::new(&settings.subscription, &settings.resource_group)?;
        let shared = Shared {
            tokens: Tokens::new(&settings, &group)?,
            disks: SharedList::new(),
            endpoint: settings.cloud.resource_manager,
            on_hub: settings.on_hub,
            subscription: settings.subscription,
            resource_group: settings.resource_group,
            group,
        };
        Ok(Self { transport: Transport::new(host, language), shared: Arc::new(shared) })
    }

    /// A clone that tells `observer` about each wait, in a phrase that follows "waiting for ".
    pub(crate) fn observed_by(&self, observer: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self {
            transport: self.transport.observed_by(Arc::new(observer)),
            shared: self.shared.clone(),
        }
    }

    /// The same client, which sends a write only once `check` has passed.
    pub(crate) fn checked_by(mut self, check: WriteCheck) -> Self {
        self.transport.before_write = Some(check);
        self
    }

    /// The resource group, as it was given.
    pub fn resource_group(&self) -> &str {
        &self.shared.resource_group
    }

    /// The subscription, as it was given.
    pub fn subscription(&self) -> &str {
        &self.shared.subscription
    }

    /// Signs in with another credential, to see whether that works.
    pub(crate) async fn try_credential(&self, credential: Credential) -> Result<(), ArmError> {
        credential.hide_in(&self.transport.redactor);
        self.shared.tokens.with(credential).current(&self.transport).await.map(drop)
    }

    /// The URL of `path`, already escaped, within a resource group.
    fn url(&self, group: &Group, path: &str) -> Url {
        let Group { subscription, name } = group;
        let mut url = self.shared.endpoint.clone();
        url.set_path(&format!("/subscriptions/{subscription}/resourceGroups/{name}/{path}"));
        url
    }

    /// Sends a request and expects a 2xx. Only Resource Manager's own origin gets the token.
    async fn call(&self, request: &Request) -> Result<Reply, ArmError> {
        let ours = request.url.origin() == self.shared.endpoint.origin();
        let reply = self.transport.send(request, ours.then_some(&self.shared.tokens)).await?;
        reply.success().map_err(|error| {
            if ours {
                return error;
            }
            error.with_help(format!(
                "Resource Manager linked to {}, which gets no token; check that {} is the \
                 address by which Resource Manager knows itself",
                request.origin(),
                self.shared.endpoint,
            ))
        })
    }

    /// Runs `work`, and makes its error say what was being done. `doing` follows "could not ".
    async fn doing<T>(
        &self,
        doing: &str,
        work: impl Future<Output = Result<T, ArmError>>,
    ) -> Result<T, ArmError> {
        work.await.map_err(|error| error.during(doing, &self.transport.redactor))
    }
}

impl fmt::Debug for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arm")
            .field("endpoint", &self.shared.endpoint.as_str())
            .field("subscription", &self.subscription())
            .field("resource_group", &self.resource_group())
            .finish_non_exhaustive()
    }
}
