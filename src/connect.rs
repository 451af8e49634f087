//! From the connection flags to a host on the real machine.
#![expect(clippy::disallowed_methods, reason = "this opens the real connections")]

mod azure_cli;
mod identity;
mod kubeconfig;
mod login;
mod programs;
mod socks;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use identity::may_belong_to;
use programs::WithKubeconfig;
use replank_aks_engine::azure::{ClientCertificate, IdentitySystem};
use replank_aks_engine::{ApiModel, AuthMethod, Azure, Settings};
use replank_engine::ClusterId;
use replank_engine::host::{Clock, Host};
use replank_kubernetes::Cluster;
use replank_kubernetes::ssh::Ssh;

use crate::cli::{AuthArg, ConnectionArgs, IdentityArg};
use crate::exit::{Exit, Fatal};
use crate::machine::{OpenSsh, RealFiles, RealHttp, RealProcesses, operator};
use crate::progress::eprint;

/// The host, and the cluster that a run belongs to. Files are checked; nothing is contacted.
pub(crate) fn connect(args: &ConnectionArgs) -> Result<(Host, ClusterId), Fatal> {
    let model = api_model(args)?;
    let mut settings = Settings::default();
    settings.api_model = args.api_model_path();
    settings.location = location(args, model.as_ref())?;
    settings.subscription = subscription(args);
    settings.resource_group = args.resource_group.clone();
    settings.azure_env = args.azure_env.clone();
    settings.auth_method = auth_method(args)?;
    settings.client_id = args.client_id.clone();
    settings.client_secret = args.client_secret.clone().map(Into::into);
    settings.language = Some(args.language.clone());
    settings.ca_files = ca_files(args);
    settings.identity_system = args.identity_system.map(|system| match system {
        IdentityArg::AzureAd => IdentitySystem::EntraId,
        IdentityArg::Adfs => IdentitySystem::Adfs,
    });

    let mut kubernetes = crate::cluster_settings();
    let named = args.kubeconfig.as_deref().map(kubeconfig::read).transpose()?;
    kubernetes.without_cluster = model.is_none() && named.is_none();
    let mut cluster = ClusterId::from(match (&model, &named) {
        (Some(model), _) => {
            let parts = [
                settings.subscription.as_deref(),
                args.resource_group.as_deref(),
                Some(model.dns_prefix()),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join("/").to_lowercase()
        }
        (None, Some(config)) => kubeconfig::server(config).unwrap_or_default(),
        (None, None) => String::new(),
    });
    // What an apimodel lacks for this matters only to a step that needs Kubernetes.
    let implied = kubeconfig::implied_by(model.as_ref(), settings.location.as_deref());
    let ca = identity::ca_digest(named.iter().chain(&implied))?;
    let kubeconfig = named.map_or(implied, Ok);
    kubernetes.api_is_relayed = kubeconfig.as_ref().is_ok_and(kubeconfig::is_relayed);
    let mut host = Host::isolated(Clock::system()).with_client(ssh(args)?);
    host.http = Arc::new(RealHttp::new(args.ca_file.as_deref())?);
    host.files = Arc::new(RealFiles);
    host.processes = Arc::new(RealProcesses);
    host.operator = operator();
    args.client_secret.iter().for_each(|secret| host.redactor.add(secret));
    if !kubernetes.without_cluster {
        let config = kubeconfig.as_ref().ok();
        config.into_iter().flat_map(kubeconfig::secrets).for_each(|it| host.redactor.add(&it));
        cluster.ca = Some(ca);
        host.processes = Arc::new(WithKubeconfig::new(config).map_err(|error| {
            let message = format!("cannot keep the kubeconfig in memory for programs: {error}");
            Fatal::new(Exit::Failed, message, "check that /proc is mounted")
        })?);
    }
    let connection = Cluster::new(kubernetes, move || kubeconfig::open(kubeconfig.clone()));
    Ok((host.with_client(connection).with_client(Azure::new(settings)), cluster))
}

fn ssh(args: &ConnectionArgs) -> Result<Ssh, Fatal> {
    // OpenSSH would only warn of a missing key, and then try others.
    for (flag, file) in [("--ssh-config", &args.ssh_config), ("--ssh-key", &args.ssh_key)] {
        if let Some((file, Err(error))) =
            file.as_ref().map(|file| (file, std::fs::File::open(file)))
        {
            return Err(Fatal::invalid(
                format!("cannot read {}: {error}", file.display()),
                format!("check {flag}"),
            ));
        }
    }
    let (config, user, key) =
        (args.ssh_config.clone(), args.ssh_user.clone(), args.ssh_key.clone());
    let is_configured =
        config.is_some() || user.is_some() || key.is_some() || args.ssh_address.is_some();
    let mut ssh = Ssh::new(Arc::new(OpenSsh { config, user, key }));
    (ssh.address, ssh.is_configured) =
        (args.ssh_address.map(Into::into).unwrap_or_default(), is_configured);
    Ok(ssh)
}

pub(crate) fn api_model(args: &ConnectionArgs) -> Result<Option<ApiModel>, Fatal> {
    if args.api_model.is_some() && args.deployment_dir.is_some() {
        return Err(Fatal::invalid(
            "--api-model and --deployment-dir both name the apimodel",
            "give one of them",
        ));
    }
    Ok(args.api_model_path().map(|path| ApiModel::read(&RealFiles, &path)).transpose()?)
}

/// The generator reads one `SSL_CERT_FILE`, so the roots of the user's own must be passed on with `--ca-file`.
pub(crate) fn ca_files(args: &ConnectionArgs) -> Vec<PathBuf> {
    let inherited = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from).filter(|it| it.is_file());
    args.ca_file
        .clone()
        .map(|file| inherited.into_iter().chain([file]).collect())
        .unwrap_or_default()
}

/// As in aks-engine, the Azure CLI's choice stands in for the flag.
pub(crate) fn subscription(args: &ConnectionArgs) -> Option<String> {
    args.subscription_id
        .clone()
        .or_else(|| args.resource_group.as_ref().and_then(|_| azure_cli::subscription()))
}

fn location(args: &ConnectionArgs, model: Option<&ApiModel>) -> Result<Option<String>, Fatal> {
    let squeezed = |location: &str| location.to_lowercase().replace(' ', "");
    match (args.location.as_deref(), model.and_then(ApiModel::location)) {
        (Some(given), Some(own)) if squeezed(given) != squeezed(own) => Err(Fatal::invalid(
            format!("--location is {given}, but the apimodel's is {own}"),
            "check --location and --api-model",
        )),
        (given, _) => Ok(given.map(squeezed)),
    }
}

fn auth_method(args: &ConnectionArgs) -> Result<AuthMethod, Fatal> {
    let method = args.chosen_auth_method();
    let paths = [&args.certificate_path, &args.private_key_path];
    if method != AuthArg::ClientCertificate && paths.iter().any(|path| path.is_some()) {
        eprint(
            "warning: --certificate-path and --private-key-path apply only to --auth-method client_certificate",
        );
    }
    match (method, paths) {
        (AuthArg::ClientSecret, _) => Ok(AuthMethod::ClientSecret),
        (AuthArg::ClientCertificate, [Some(certificate), Some(key)]) => Ok(
            AuthMethod::ClientCertificate(ClientCertificate::read(&RealFiles, certificate, key)?),
        ),
        (AuthArg::ClientCertificate, _) => Err(Fatal::invalid(
            "a certificate needs both --certificate-path and --private-key-path",
            "one PEM file that holds both may be named twice",
        )),
        (AuthArg::Cli, _) => Ok(AuthMethod::AzureCli),
        (AuthArg::ManagedIdentity, _) => Ok(AuthMethod::ManagedIdentity),
        (AuthArg::Device, _) => Err(Fatal::invalid(
            "--auth-method device cannot apply: a run outlasts a token, and nobody may be there to sign in again",
            "run `az login --use-device-code`, and use --auth-method cli",
        )),
    }
}
