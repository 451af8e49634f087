//! The way to one cluster's Azure resources and apimodel.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use replank_engine::host::Host;
use replank_engine::{Context, StepError, StepPath};
use replank_kubernetes::lock::check::{Needs, check_lock};
use secrecy::SecretString;
use tokio::sync::OnceCell;

use crate::apimodel::ApiModel;
use crate::azure::{
    Arm, ArmSettings, AzureCli, ClientCertificate, Cloud, Credential, IdentitySystem,
    ManagedIdentity,
};
use crate::templates::LastOpened;

/// The connection flags. Any may be missing, until a step needs it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// `--api-model`.
    pub api_model: Option<PathBuf>,
    /// `--subscription-id`.
    pub subscription: Option<String>,
    /// `--resource-group`.
    pub resource_group: Option<String>,
    /// `--location`, in lower case and without spaces. It matters only if the apimodel names none.
    pub location: Option<String>,
    /// `--azure-env`. Without it, the apimodel's custom cloud, or else the cloud of its location.
    pub azure_env: Option<String>,
    /// `--identity-system`. Without it, the one that the apimodel gives its nodes.
    pub identity_system: Option<IdentitySystem>,
    /// `--auth-method`.
    pub auth_method: AuthMethod,
    /// `--client-id`.
    pub client_id: Option<String>,
    /// `--client-secret`.
    pub client_secret: Option<SecretString>,
    /// `--language`.
    pub language: Option<String>,
    /// PEM files of root certificates for the generator to trust, such as `--ca-file`.
    pub ca_files: Vec<PathBuf>,
}

/// How to sign in to Azure.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum AuthMethod {
    /// With the client id and secret.
    #[default]
    ClientSecret,
    /// With the client id and this certificate.
    ClientCertificate(ClientCertificate),
    /// With the Azure CLI's login.
    AzureCli,
    /// With this VM's identity: the one of the client id, if there is one.
    ManagedIdentity,
}

impl Settings {
    fn credential(&self, host: &Host) -> Result<Credential, StepError> {
        let client_id = || required(&self.client_id, "--client-id").cloned();
        Ok(match &self.auth_method {
            AuthMethod::ClientSecret => Credential::ClientSecret {
                client_id: client_id()?,
                secret: required(&self.client_secret, "--client-secret")?.clone(),
            },
            AuthMethod::ClientCertificate(certificate) => Credential::ClientCertificate {
                client_id: client_id()?,
                certificate: certificate.clone(),
            },
            AuthMethod::AzureCli => Credential::AzureCli(AzureCli::new(host)),
            AuthMethod::ManagedIdentity => {
                Credential::ManagedIdentity(ManagedIdentity::new(host, self.client_id.clone()))
            }
        })
    }
}

/// The host's client for `aks-engine/*` steps. It signs in when a step first needs Azure.
pub struct Azure {
    settings: Settings,
    arm: OnceCell<Arm>,
    /// The steps that may write to Azure while the Kubernetes API is down.
    repairs: Mutex<BTreeSet<StepPath>>,
    /// As first seen. They tell the suffix of the cluster's names, which never changes.
    pub(crate) master_names: OnceCell<Vec<String>>,
    pub(crate) templates: LastOpened,
}

impl Azure {
    /// It contacts nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            arm: OnceCell::new(),
            repairs: Mutex::default(),
            master_names: OnceCell::new(),
            templates: LastOpened::default(),
        }
    }

    pub(crate) fn of(context: &Context) -> Result<&Self, StepError> {
        context.host().client().ok_or_else(|| missing("--api-model"))
    }

    /// Azure, reporting its waits as the step's. For a changing step, it looks at the cluster's lock before each write.
    pub async fn arm(context: &Context) -> Result<Arm, StepError> {
        let azure = Self::of(context)?;
        let arm = azure.arm.get_or_try_init(|| azure.open_arm(context.host())).await?;
        let (observer, writer) = (context.clone(), context.clone());
        let arm = arm.observed_by(move |what| observer.waiting(what));
        Ok(arm.checked_by(Arc::new(move || Box::pin(before_writing_to_azure(writer.clone())))))
    }

    /// Lets this step write to Azure while the Kubernetes API is down, as one that builds the only control-plane node must.
    ///
    /// Nobody can take the lock without the API. Whenever the API answers, another run's lock still stops the step.
    pub fn allow_changes_without_api(context: &Context) -> Result<(), StepError> {
        Self::of(context)?.repairs().insert(context.path().clone());
        Ok(())
    }

    fn repairs(&self) -> MutexGuard<'_, BTreeSet<StepPath>> {
        self.repairs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_api_model(context: &Context) -> bool {
        Self::of(context).is_ok_and(|azure| azure.settings.api_model.is_some())
    }

    pub(crate) fn location(&self) -> Option<&str> {
        self.settings.location.as_deref()
    }

    pub(crate) fn ca_files(&self) -> &[PathBuf] {
        &self.settings.ca_files
    }

    pub(crate) fn api_model_path(&self) -> Result<&Path, StepError> {
        required(&self.settings.api_model, "--api-model").map(PathBuf::as_path)
    }

    async fn open_arm(&self, host: &Host) -> Result<Arm, StepError> {
        let settings = &self.settings;
        let model = settings
            .api_model
            .as_deref()
            .map(|path| ApiModel::read(&*host.files, path))
            .transpose()?;
        let nodes_use_adfs = model.as_ref().is_some_and(ApiModel::uses_adfs);
        let settings = ArmSettings {
            subscription: required(&settings.subscription, "--subscription-id")?.clone(),
            resource_group: required(&settings.resource_group, "--resource-group")?.clone(),
            credential: settings.credential(host)?,
            identity_system: (settings.identity_system).unwrap_or(if nodes_use_adfs {
                IdentitySystem::Adfs
            } else {
                IdentitySystem::EntraId
            }),
            cloud: cloud(host, settings, model.as_ref()).await?,
            on_hub: model.as_ref().is_some_and(ApiModel::is_on_hub),
            tenant: None,
            language: settings.language.clone().unwrap_or_default(),
        };
        Ok(Arm::new(host, settings)?)
    }
}

async fn before_writing_to_azure(context: Context) -> Result<(), StepError> {
    let is_repair = Azure::of(&context)?.repairs().contains(context.path());
    check_lock(&context, if is_repair { Needs::AnswerOrOutage } else { Needs::Answer }).await
}

async fn cloud(
    host: &Host,
    settings: &Settings,
    model: Option<&ApiModel>,
) -> Result<Cloud, StepError> {
    let name = settings.azure_env.as_deref();
    let location = model.and_then(ApiModel::location).or(settings.location.as_deref());
    let by_location = Cloud::name_by_location(location.unwrap_or_default());
    let is_hub = name.is_some_and(|name| name.eq_ignore_ascii_case("AzureStackCloud"));
    match (model.and_then(ApiModel::custom_cloud), name) {
        (Some(_), Some(name)) if !is_hub => Err(StepError::refused(format!(
            "--azure-env is {name}, but the apimodel describes a custom cloud"
        ))
        .help("pass --azure-env AzureStackCloud, or leave the flag out")),
        (Some((resource_manager, Some((login, audience)))), _) => {
            Ok(Cloud::custom(&resource_manager, login, audience)?)
        }
        (Some((resource_manager, None)), _) => Ok(Cloud::discover(host, &resource_manager).await?),
        (None, _) if is_hub => Err(StepError::refused(
            "--azure-env is AzureStackCloud, but no apimodel names its endpoints",
        )
        .help("pass the --api-model that has this cluster's `customCloudProfile`")),
        (None, name) => Cloud::named(name.unwrap_or(by_location)).ok_or_else(|| {
            StepError::refused(format!(
                "--azure-env {} is not a cloud that replank knows",
                name.unwrap_or_default()
            ))
            .help(
                "use AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud or AzureStackCloud",
            )
        }),
    }
}

fn required<'a, T>(setting: &'a Option<T>, flag: &str) -> Result<&'a T, StepError> {
    setting.as_ref().ok_or_else(|| missing(flag))
}

fn missing(flag: &str) -> StepError {
    StepError::refused(format!("this step needs {flag}")).help(format!("add {flag} to the command"))
}
