//! The connection flags of an aks-engine cluster, in aks-engine's own spelling.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use replank_engine::StepError;
use replank_engine::host::{Files, Host};
use replank_kubernetes::kind::{Connected, ConnectionFlags, NamedCluster};
use secrecy::SecretString;

use super::environment;
use crate::azure::{ClientCertificate, Cloud, IdentitySystem};
use crate::{ApiModel, AuthMethod, Azure, Settings};

/// What says where an aks-engine cluster is, and how to sign in to its cloud.
#[derive(Args)]
pub struct Flags {
    /// The apimodel.json that aks-engine wrote for the cluster; it implies a kubeconfig
    #[arg(short = 'm', long, value_name = "FILE")]
    api_model: Option<PathBuf>,
    /// The folder that holds apimodel.json, in place of --api-model
    #[arg(long, value_name = "DIR")]
    deployment_dir: Option<PathBuf>,
    /// The cluster's subscription [default: the Azure CLI's choice]
    #[arg(short = 's', long, value_name = "UUID")]
    subscription_id: Option<String>,
    /// The cluster's resource group
    #[arg(short = 'g', long, value_name = "NAME")]
    pub resource_group: Option<String>,
    /// The cluster's region, which must be the apimodel's
    #[arg(short = 'l', long, value_name = "NAME")]
    pub location: Option<String>,
    /// AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud or AzureStackCloud [default: by the apimodel]
    #[arg(long, value_name = "NAME", value_parser = azure_env)]
    azure_env: Option<String>,
    /// Who issues tokens [default: by the apimodel]
    #[arg(long, value_enum, ignore_case = true)]
    identity_system: Option<IdentityArg>,
    /// How to sign in [default: client_secret, or client_certificate if only that is given]
    #[arg(long, value_enum, ignore_case = true, value_name = "METHOD")]
    auth_method: Option<AuthArg>,
    /// The service principal, or the user-assigned identity, to sign in as
    #[arg(long, value_name = "UUID")]
    client_id: Option<String>,
    /// Its secret
    #[arg(
        long,
        env = "REPLANK_CLIENT_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "SECRET"
    )]
    client_secret: Option<SecretString>,
    /// Its certificate, in PEM
    #[arg(long, value_name = "FILE")]
    certificate_path: Option<PathBuf>,
    /// The certificate's RSA key, in PEM
    #[arg(long, value_name = "FILE")]
    private_key_path: Option<PathBuf>,
    /// The language of Azure's messages
    #[arg(long, default_value = "en-us", value_name = "TAG")]
    language: String,
    /// The roots that the generator is to trust.
    #[arg(skip)]
    pub ca_files: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum IdentityArg {
    AzureAd,
    Adfs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum AuthArg {
    ClientSecret,
    ClientCertificate,
    Cli,
    #[value(alias = "msi")]
    ManagedIdentity,
    // aks-engine has it, so it is read, to be told why not.
    #[value(hide = true)]
    Device,
}

impl Flags {
    /// Those of a command.
    pub fn of(flags: &ConnectionFlags) -> Result<Self, StepError> {
        Ok(Self { ca_files: environment::ca_files(flags.ca_file.clone()), ..flags.read()? })
    }

    /// The apimodel, by either flag.
    pub fn api_model_path(&self) -> Option<PathBuf> {
        self.api_model.clone().or_else(|| Some(self.deployment_dir.as_ref()?.join("apimodel.json")))
    }

    pub(super) fn connect(&self, host: Host) -> Result<Connected, StepError> {
        if self.api_model.is_some() && self.deployment_dir.is_some() {
            return Err(StepError::refused(
                "--api-model and --deployment-dir both name the apimodel",
            )
            .help("give one of them"));
        }
        let (files, api_model) = (&*host.files, self.api_model_path());
        let model = api_model.as_ref().map(|path| ApiModel::read(files, path)).transpose()?;
        let settings = Settings {
            api_model,
            subscription: self.subscription(files),
            resource_group: self.resource_group.clone(),
            location: self.checked_location(model.as_ref())?,
            azure_env: self.azure_env.clone(),
            identity_system: self.identity_system.map(|system| match system {
                IdentityArg::AzureAd => IdentitySystem::EntraId,
                IdentityArg::Adfs => IdentitySystem::Adfs,
            }),
            auth_method: self.sign_in(files)?,
            client_id: self.client_id.clone(),
            client_secret: self.client_secret.clone(),
            language: Some(self.language.clone()),
            ca_files: self.ca_files.clone(),
        };
        let cluster = model.map(|model| named_cluster(&model, &settings));
        let mut connected = Connected::from(host.with_client(Azure::new(settings)));
        connected.cluster = cluster;
        if self.has_certificate() && self.method() != AuthArg::ClientCertificate {
            let warning = "--certificate-path and --private-key-path apply only to --auth-method client_certificate";
            connected.warnings.push(warning.to_owned());
        }
        Ok(connected)
    }

    /// Refuses an upgrade that lacks a flag. Gives a note if the subscription is not the operator's own word.
    pub(super) fn check_upgrade(&self, files: &dyn Files) -> Result<Option<String>, StepError> {
        let subscription = self.subscription(files);
        let for_sign_in = self.missing_for_sign_in();
        let help = match self.method() {
            AuthArg::ClientSecret if !for_sign_in.is_empty() => {
                "to sign in without a secret, give --auth-method client_certificate, cli or managed_identity; see `replank upgrade --help`"
            }
            _ => "see `replank upgrade --help`",
        };
        let mut missing = lacking([
            ("--api-model", self.api_model_path().is_some()),
            ("--subscription-id", subscription.is_some()),
            ("--resource-group", self.resource_group.is_some()),
        ]);
        missing.extend(for_sign_in);
        if !missing.is_empty() {
            let message =
                format!("`upgrade` needs {} for an aks-engine cluster", missing.join(", "));
            return Err(StepError::refused(message).help(help));
        }
        let chosen = subscription.filter(|_| self.subscription_id.is_none());
        Ok(chosen.map(|it| format!("The subscription is {it}, the Azure CLI's choice.")))
    }

    /// As in aks-engine, the Azure CLI's choice stands in for the flag.
    fn subscription(&self, files: &dyn Files) -> Option<String> {
        let chosen = || self.resource_group.as_ref().and_then(|_| environment::subscription(files));
        self.subscription_id.clone().or_else(chosen)
    }

    fn checked_location(&self, model: Option<&ApiModel>) -> Result<Option<String>, StepError> {
        let squeezed = |location: &str| location.to_lowercase().replace(' ', "");
        match (self.location.as_deref(), model.and_then(ApiModel::location)) {
            (Some(given), Some(own)) if squeezed(given) != squeezed(own) => Err(
                StepError::refused(format!("--location is {given}, but the apimodel's is {own}"))
                    .help("check --location and --api-model"),
            ),
            (given, _) => Ok(given.map(squeezed)),
        }
    }

    fn has_certificate(&self) -> bool {
        self.certificate_path.is_some() || self.private_key_path.is_some()
    }

    fn method(&self) -> AuthArg {
        match self.auth_method {
            // As in aks-engine, where `cli` is the default.
            Some(AuthArg::Cli) if self.client_id.is_some() && self.client_secret.is_some() => {
                AuthArg::ClientSecret
            }
            Some(method) => method,
            None if self.has_certificate() && self.client_secret.is_none() => {
                AuthArg::ClientCertificate
            }
            None => AuthArg::ClientSecret,
        }
    }

    fn missing_for_sign_in(&self) -> Vec<&'static str> {
        let id = ("--client-id", self.client_id.is_some());
        match self.method() {
            AuthArg::ClientSecret => {
                lacking([id, ("--client-secret", self.client_secret.is_some())])
            }
            AuthArg::ClientCertificate => lacking([
                id,
                ("--certificate-path", self.certificate_path.is_some()),
                ("--private-key-path", self.private_key_path.is_some()),
            ]),
            AuthArg::Cli | AuthArg::ManagedIdentity | AuthArg::Device => Vec::new(),
        }
    }

    fn sign_in(&self, files: &dyn Files) -> Result<AuthMethod, StepError> {
        match (self.method(), &self.certificate_path, &self.private_key_path) {
            (AuthArg::ClientSecret, ..) => Ok(AuthMethod::ClientSecret),
            (AuthArg::ClientCertificate, Some(certificate), Some(key)) => {
                Ok(AuthMethod::ClientCertificate(ClientCertificate::read(files, certificate, key)?))
            }
            (AuthArg::ClientCertificate, ..) => Err(StepError::refused(format!(
                "signing in with a certificate needs {}",
                self.missing_for_sign_in().join(", ")
            ))
            .help("one PEM file that holds the certificate and its key may be named twice")),
            (AuthArg::Cli, ..) => Ok(AuthMethod::AzureCli),
            (AuthArg::ManagedIdentity, ..) => Ok(AuthMethod::ManagedIdentity),
            (AuthArg::Device, ..) => Err(StepError::refused(
                "--auth-method device cannot apply: a run outlasts a token, and nobody may be there to sign in again",
            )
            .help("run `az login --use-device-code`, and use --auth-method cli")),
        }
    }
}

fn lacking<const N: usize>(flags: [(&'static str, bool); N]) -> Vec<&'static str> {
    flags.into_iter().filter(|(_, is_given)| !is_given).map(|(flag, _)| flag).collect()
}

fn named_cluster(model: &ApiModel, settings: &Settings) -> NamedCluster {
    let (subscription, group) = (&settings.subscription, &settings.resource_group);
    let parts = [subscription.as_deref(), group.as_deref(), Some(model.dns_prefix())];
    let kubeconfig = model.kubeconfig(settings.location.as_deref()).and_then(|json| {
        serde_json::from_value(json).map_err(|_| "its values do not fit one".to_owned())
    });
    NamedCluster {
        name: Vec::from_iter(parts.into_iter().flatten()).join("/").to_lowercase(),
        kubeconfig: kubeconfig.map_err(|reason| {
            StepError::refused(format!("cannot make a kubeconfig from the apimodel: {reason}"))
                .help("add --kubeconfig to the command")
        }),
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
