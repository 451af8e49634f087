//! The connection flags, which belong to every command.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use replank_aks_engine::azure::Cloud;
use replank_kubernetes::ssh::NodeAddress;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct ConnectionArgs {
    /// The apimodel.json that aks-engine wrote for the cluster
    #[arg(short = 'm', long, global = true, value_name = "FILE")]
    pub api_model: Option<PathBuf>,
    /// The folder that holds apimodel.json, in place of --api-model
    #[arg(long, global = true, value_name = "DIR")]
    pub deployment_dir: Option<PathBuf>,
    /// The cluster's kubeconfig; KUBECONFIG is never read [default: made from the apimodel]
    #[arg(short = 'b', long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The cluster's subscription [default: the Azure CLI's choice]
    #[arg(short = 's', long, global = true, value_name = "UUID")]
    pub subscription_id: Option<String>,
    /// The cluster's resource group
    #[arg(short = 'g', long, global = true, value_name = "NAME")]
    pub resource_group: Option<String>,
    /// The cluster's region, which must be the apimodel's
    #[arg(short = 'l', long, global = true, value_name = "NAME")]
    pub location: Option<String>,
    /// AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud or AzureStackCloud [default: by the apimodel]
    #[arg(long, global = true, value_name = "NAME", value_parser = azure_env)]
    pub azure_env: Option<String>,
    /// Who issues tokens [default: by the apimodel]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    pub identity_system: Option<IdentityArg>,
    /// How to sign in [default: client_secret, or client_certificate if only that is given]
    #[arg(long, global = true, value_enum, ignore_case = true, value_name = "METHOD")]
    pub auth_method: Option<AuthArg>,
    /// The service principal, or the user-assigned identity, to sign in as
    #[arg(long, global = true, value_name = "UUID")]
    pub client_id: Option<String>,
    /// Its secret
    #[arg(
        long,
        global = true,
        env = "REPLANK_CLIENT_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "SECRET"
    )]
    pub client_secret: Option<String>,
    /// Its certificate, in PEM
    #[arg(long, global = true, value_name = "FILE")]
    pub certificate_path: Option<PathBuf>,
    /// The certificate's RSA key, in PEM
    #[arg(long, global = true, value_name = "FILE")]
    pub private_key_path: Option<PathBuf>,
    /// PEM certificates to trust for Azure, besides the system's and SSL_CERT_FILE
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// An OpenSSH config file, in place of ~/.ssh/config
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// The user to log in to nodes as [default: by the SSH config]
    #[arg(long, global = true, value_name = "NAME")]
    pub ssh_user: Option<String>,
    /// That user's private key [default: by the SSH config and agent]
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_key: Option<PathBuf>,
    /// Which of a node's addresses SSH is given [default: internal-ip]
    #[arg(long, global = true, value_enum, value_name = "KIND")]
    pub ssh_address: Option<AddressArg>,
    /// The language of Azure's messages
    #[arg(long, global = true, default_value = "en-us", value_name = "TAG")]
    pub language: String,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum AddressArg {
    InternalIp,
    ExternalIp,
    Name,
}

impl From<AddressArg> for NodeAddress {
    fn from(address: AddressArg) -> Self {
        match address {
            AddressArg::InternalIp => Self::InternalIp,
            AddressArg::ExternalIp => Self::ExternalIp,
            AddressArg::Name => Self::Name,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(crate) enum IdentityArg {
    AzureAd,
    Adfs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(crate) enum AuthArg {
    ClientSecret,
    ClientCertificate,
    Cli,
    #[value(alias = "msi")]
    ManagedIdentity,
    // aks-engine has it, so it is read, to be told why not.
    #[value(hide = true)]
    Device,
}

impl ConnectionArgs {
    /// The apimodel, by either flag.
    pub fn api_model_path(&self) -> Option<PathBuf> {
        self.api_model.clone().or_else(|| Some(self.deployment_dir.as_ref()?.join("apimodel.json")))
    }

    pub fn chosen_auth_method(&self) -> AuthArg {
        let has_certificate = self.certificate_path.is_some() || self.private_key_path.is_some();
        match self.auth_method {
            // As in aks-engine, where `cli` is the default.
            Some(AuthArg::Cli) if self.client_id.is_some() && self.client_secret.is_some() => {
                AuthArg::ClientSecret
            }
            Some(method) => method,
            None if has_certificate && self.client_secret.is_none() => AuthArg::ClientCertificate,
            None => AuthArg::ClientSecret,
        }
    }

    /// The flags that the chosen way of signing in needs, and that are not given.
    pub fn missing_for_sign_in(&self) -> Vec<&'static str> {
        let id = ("--client-id", self.client_id.is_some());
        let needed = match self.chosen_auth_method() {
            AuthArg::ClientSecret => vec![id, ("--client-secret", self.client_secret.is_some())],
            AuthArg::ClientCertificate => vec![
                id,
                ("--certificate-path", self.certificate_path.is_some()),
                ("--private-key-path", self.private_key_path.is_some()),
            ],
            AuthArg::Cli | AuthArg::ManagedIdentity | AuthArg::Device => vec![],
        };
        needed.into_iter().filter(|(_, given)| !given).map(|(flag, _)| flag).collect()
    }
}

fn azure_env(name: &str) -> Result<String, &'static str> {
    if name.eq_ignore_ascii_case("AzureGermanCloud") {
        Err(
            "Microsoft closed that cloud in October 2021; Germany's regions are in AzurePublicCloud",
        )
    } else if name.eq_ignore_ascii_case("AzureStackCloud") || Cloud::named(name).is_some() {
        Ok(name.to_owned())
    } else {
        Err("use AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud or AzureStackCloud")
    }
}
