//! One cluster's connection. Each client is opened when a step first needs it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::Namespace;
use replank_engine::host::{Clock, Files, Host};
use replank_engine::{Context, StepError, StepPath, decode_text};
use secrecy::SecretString;
use tokio::sync::{Mutex, OnceCell};

use super::Kube;
use super::arm::{
    Arm, ArmSettings, AzureCli, ClientCertificate, Cloud, Credential, IdentitySystem,
    ManagedIdentity,
};
use super::contact::Contact;
use crate::ApiModel;
use crate::addon::Watches;
use crate::aks_engine::LastOpened;
use crate::decide::drain::Drains;
use crate::kube::workload_cache::WorkloadCache;
use crate::kube::{LockState, Needs, NodePoll, ReplicaWatch, check_lock};

/// Every rerun waits this long during an outage, before its first step.
const UID_LIMIT: Duration = Duration::from_secs(5);

/// The connection flags. Any may be missing, until a step needs it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// `--api-model`.
    pub api_model: Option<PathBuf>,
    /// Whether the API is reached through a tunnel or a proxy, so that a refused connection says nothing of the cluster.
    pub api_is_relayed: bool,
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
    /// Neither `--api-model` nor `--kubeconfig` is given, so there is no lock to look at.
    pub without_cluster: bool,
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

type OpenKube = Box<dyn Fn() -> BoxFuture<'static, Result<kube::Client, StepError>> + Send + Sync>;

/// The clients of one cluster, and what the steps of one process agree on about it.
pub struct Connection {
    settings: Settings,
    open_kube: OpenKube,
    arm: OnceCell<Arm>,
    kube: OnceCell<kube::Client>,
    pub(crate) contact: Arc<Contact>,
    /// The steps that may write to Azure while the API is down.
    repairs: std::sync::Mutex<BTreeSet<StepPath>>,
    /// Held while a master is down, so that no workflow can take two at once.
    pub(crate) master_turn: Mutex<()>,
    /// Held while the autoscaler is changed, so that keeping it paused cannot race with resuming it.
    pub(crate) autoscaler_turn: Mutex<()>,
    /// The workers that this run is taking down, which count towards `max_unavailable` before they are seen to be down.
    pub(crate) reserved_nodes: Mutex<BTreeSet<String>>,
    pub(crate) lock: Mutex<LockState>,
    /// As first seen. They tell the suffix of the cluster's names, which never changes.
    pub(crate) master_names: OnceCell<Vec<String>>,
    pub(crate) finished: Mutex<crate::kube::Finished>,
    pub(crate) node_poll: Mutex<NodePoll>,
    pub(crate) workloads: Mutex<WorkloadCache>,
    drains: std::sync::Mutex<Drains>,
    pub(crate) replica_watch: ReplicaWatch,
    pub(crate) templates: LastOpened,
    pub(crate) watches: Watches,
}

impl Connection {
    /// `open_kube` makes the Kubernetes client, whose own retries must be off.
    pub fn new<F>(settings: Settings, open_kube: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<kube::Client, StepError>> + Send + 'static,
    {
        Self {
            settings,
            open_kube: Box::new(move || Box::pin(open_kube())),
            arm: OnceCell::new(),
            kube: OnceCell::new(),
            contact: Arc::default(),
            repairs: std::sync::Mutex::default(),
            master_turn: Mutex::default(),
            finished: Mutex::default(),
            autoscaler_turn: Mutex::default(),
            reserved_nodes: Mutex::default(),
            lock: Mutex::default(),
            master_names: OnceCell::new(),
            node_poll: Mutex::default(),
            workloads: Mutex::default(),
            drains: std::sync::Mutex::default(),
            replica_watch: ReplicaWatch::default(),
            templates: LastOpened::default(),
            watches: Watches::default(),
        }
    }

    /// The connection of the step's host.
    pub fn of(context: &Context) -> Result<&Self, StepError> {
        context
            .host()
            .client()
            .ok_or_else(|| StepError::failed("this run has no connection to a cluster"))
    }

    /// Azure, reporting its waits as the step's. For a changing step, it looks at the cluster's lock before each write.
    pub async fn arm(context: &Context) -> Result<Arm, StepError> {
        let connection = Self::of(context)?;
        let arm = connection.arm.get_or_try_init(|| connection.open_arm(context.host())).await?;
        let (observer, writer) = (context.clone(), context.clone());
        let arm = arm.observed_by(move |what| observer.waiting(what));
        Ok(arm.checked_by(Arc::new(move || Box::pin(before_writing_to_azure(writer.clone())))))
    }

    /// The drains that this process has under way.
    pub(crate) fn drains(&self) -> std::sync::MutexGuard<'_, Drains> {
        self.drains.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn api_is_relayed(&self) -> bool {
        self.settings.api_is_relayed
    }

    /// Lets this step write to Azure while the Kubernetes API is down, as one that builds the only master must.
    ///
    /// Nobody can take the lock without the API. Whenever the API answers, another run's lock still stops the step.
    pub fn allow_changes_without_api(context: &Context) -> Result<(), StepError> {
        Self::of(context)?.repairs().insert(context.path().clone());
        Ok(())
    }

    fn repairs(&self) -> std::sync::MutexGuard<'_, BTreeSet<StepPath>> {
        self.repairs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Kubernetes, reporting its waits as the step's.
    pub async fn kube(context: &Context) -> Result<Kube, StepError> {
        let connection = Self::of(context)?;
        let client = connection.kube.get_or_try_init(&connection.open_kube).await?;
        Ok(Kube::new(client.clone(), context.clone(), connection.contact.clone()))
    }

    /// The UID of `kube-system`, for a run that has reached this address before. It asks once.
    pub(crate) async fn ask_known_address_for_uid(&self, clock: Clock) -> Option<String> {
        self.contact.note_earlier_answer();
        let client = self.kube.get_or_try_init(&self.open_kube).await.ok()?;
        let namespaces = kube::Api::<Namespace>::all(client.clone());
        clock.timeout(UID_LIMIT, namespaces.get("kube-system")).await.ok()?.ok()?.metadata.uid
    }

    pub(crate) fn has_cluster(&self) -> bool {
        !self.settings.without_cluster
    }

    /// The apimodel, read afresh.
    pub fn api_model(context: &Context) -> Result<ApiModel, StepError> {
        ApiModel::read(&*context.host().files, Self::of(context)?.api_model_path()?)
    }

    pub(crate) fn has_api_model(&self) -> bool {
        self.settings.api_model.is_some()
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
    let is_repair = Connection::of(&context)?.repairs().contains(context.path());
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
    setting.as_ref().ok_or_else(|| {
        StepError::refused(format!("this step needs {flag}"))
            .help(format!("add {flag} to the command"))
    })
}

/// A JSON file of the user's. An error gives the place of a mistake but never its text, which may be a key.
pub fn read_json(files: &dyn Files, path: &Path) -> Result<serde_json::Value, StepError> {
    let problem =
        |reason: String| StepError::refused(format!("cannot read {}: {reason}", path.display()));
    let bytes = files.read(path).map_err(|error| problem(error.to_string()))?;
    serde_json::from_str(&decode_text(&bytes).map_err(problem)?)
        .map_err(|error| problem(format!("it is not JSON: {error}")))
}

impl ApiModel {
    /// Reads and checks the file.
    pub fn read(files: &dyn Files, path: &Path) -> Result<Self, StepError> {
        let help =
            "it should be the apimodel.json that aks-engine wrote for this cluster, under _output/";
        Self::from_json(read_json(files, path).map_err(|error| error.help(help))?).map_err(
            |reason| {
                StepError::refused(format!("{} is not an apimodel: {reason}", path.display()))
                    .help(help)
            },
        )
    }
}
