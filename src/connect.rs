//! From the connection flags to a host on the real machine.
#![expect(clippy::disallowed_methods, reason = "this opens the real connections")]

use std::path::Path;
use std::sync::Arc;

use kube::config::{KubeConfigOptions, Kubeconfig};
use replank_engine::StepError;
use replank_engine::host::{Clock, Host};
use replank_steps::clients::arm::IdentitySystem;
use replank_steps::{ApiModel, Connection, Settings};

use crate::cli::{ConnectionArgs, IdentityArg};
use crate::exit::Fatal;
use crate::machine::{RealFiles, RealHttp, RealProcesses, operator, tls_provider};

/// The host, and the name of the cluster that a run belongs to. Files are checked; nothing is contacted.
pub(crate) fn connect(args: &ConnectionArgs) -> Result<(Host, String), Fatal> {
    let model =
        args.api_model.as_deref().map(|path| ApiModel::read(&RealFiles, path)).transpose()?;
    let squeezed = |location: &str| location.to_lowercase().replace(' ', "");
    if let Some((given, own)) =
        args.location.as_deref().zip(model.as_ref().and_then(ApiModel::location))
        && squeezed(given) != squeezed(own)
    {
        return Err(Fatal::invalid(
            format!("--location is {given}, but the apimodel's is {own}"),
            "check --location and --api-model",
        ));
    }
    let kubeconfig = args.kubeconfig.as_deref().map(read_kubeconfig).transpose()?;
    let cluster = match (&model, &kubeconfig) {
        (Some(model), _) => {
            let parts = [
                args.subscription_id.as_deref(),
                args.resource_group.as_deref(),
                Some(model.dns_prefix()),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join("/").to_lowercase()
        }
        (None, Some((_, server))) => server.clone(),
        (None, None) => String::new(),
    };

    let mut settings = Settings::default();
    settings.api_model = args.api_model.clone();
    settings.subscription = args.subscription_id.clone();
    settings.resource_group = args.resource_group.clone();
    settings.azure_env = args.azure_env.clone();
    settings.client_id = args.client_id.clone();
    settings.client_secret = args.client_secret.clone().map(Into::into);
    settings.language = Some(args.language.clone());
    settings.identity_system = args.identity_system.map(|system| match system {
        IdentityArg::AzureAd => IdentitySystem::EntraId,
        IdentityArg::Adfs => IdentitySystem::Adfs,
    });
    let kubeconfig = kubeconfig.map(|(config, _)| config);
    let mut host = Host::isolated(Clock::system())
        .with_client(Connection::new(settings, move || open_kube(kubeconfig.clone())));
    host.http = Arc::new(RealHttp::new(args.ca_file.as_deref())?);
    host.files = Arc::new(RealFiles);
    host.processes = Arc::new(RealProcesses);
    host.operator = operator();
    args.client_secret.iter().for_each(|secret| host.redactor.add(secret));
    Ok((host, cluster))
}

/// The file, and the server of its current context.
fn read_kubeconfig(path: &Path) -> Result<(Kubeconfig, String), Fatal> {
    let bad = |reason: &str| {
        let help = "aks-engine wrote one under _output/, in the folder kubeconfig/";
        Fatal::invalid(format!("cannot use the kubeconfig {}: {reason}", path.display()), help)
    };
    // A parser's message quotes the file, which holds keys.
    let config = Kubeconfig::read_from(path).map_err(|error| match error {
        kube::config::KubeconfigError::ReadConfig(error, _) => bad(&error.to_string()),
        _ => bad("it is not a kubeconfig in YAML or JSON"),
    })?;
    let context = config
        .contexts
        .iter()
        .find(|context| Some(&context.name) == config.current_context.as_ref());
    let name = context.and_then(|context| context.context.as_ref()).map(|context| &context.cluster);
    let cluster = config.clusters.iter().find(|cluster| Some(&cluster.name) == name);
    let server = cluster.and_then(|cluster| cluster.cluster.as_ref()?.server.clone());
    Ok((config, server.ok_or_else(|| bad("its current context names no server"))?))
}

async fn open_kube(kubeconfig: Option<Kubeconfig>) -> Result<kube::Client, StepError> {
    let kubeconfig = kubeconfig.ok_or_else(|| {
        StepError::refused("this step needs --kubeconfig").help("add --kubeconfig to the command")
    })?;
    let bad = |error: &dyn std::error::Error| {
        StepError::refused(format!("cannot use the kubeconfig: {error}"))
            .help("check that `kubectl get nodes` works with it, without a login")
    };
    // This fails only if a provider has been chosen already, which is as good.
    tls_provider().install_default().ok();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
            .await
            .map_err(|error| bad(&error))?;
    // kube's own retries would hang on an eviction that a budget refuses.
    config.default_retry = false;
    kube::Client::try_from(config).map_err(|error| bad(&error))
}
