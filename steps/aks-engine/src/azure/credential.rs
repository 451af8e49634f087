//! What the client signs in with. It is always the one that was named: there is no chain of fallbacks.

use replank_engine::Redactor;
use secrecy::{ExposeSecret, SecretString};
use url::form_urlencoded;

use super::azure_cli::AzureCli;
use super::certificate::ClientCertificate;
use super::help;
use super::managed_identity::ManagedIdentity;

/// What the client signs in with.
#[derive(Debug, Clone)]
pub(crate) enum Credential {
    /// A service principal and its password.
    ClientSecret {
        /// The application id.
        client_id: String,
        /// The password.
        secret: SecretString,
    },
    /// A service principal and its certificate.
    ClientCertificate {
        /// The application id.
        client_id: String,
        /// The certificate and its key.
        certificate: ClientCertificate,
    },
    /// Whoever is logged in to the Azure CLI.
    AzureCli(AzureCli),
    /// The identity of the Azure VM that replank runs on.
    ManagedIdentity(ManagedIdentity),
}

impl Credential {
    pub(super) fn hide_in(&self, redactor: &Redactor) {
        if let Self::ClientSecret { secret, .. } = self {
            let secret = secret.expose_secret();
            redactor.add(secret);
            // A proxy's error page may quote the form as it was sent.
            redactor.add(&form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>());
        }
    }

    /// What to check when it is turned down.
    pub(super) fn help(&self) -> &'static str {
        match self {
            Self::ClientSecret { .. } => help::CREDENTIALS,
            Self::ClientCertificate { .. } => help::CERTIFICATE,
            Self::AzureCli(_) => help::AZURE_CLI,
            Self::ManagedIdentity(_) => help::MANAGED_IDENTITY,
        }
    }
}
