//! A fleet's runs as Jobs in a management cluster. Kubernetes places and replaces their pods.
#![expect(clippy::disallowed_methods, reason = "this carries real files to a pod and back")]

mod api_model;
mod archive;
mod bundle;
mod claim;
mod follow;
mod job;
mod layout;
mod management;
mod objects;
mod pod;
mod results;
mod settings;
mod standing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Namespace;
use kube::config::Kubeconfig;
use kube::{Api, ResourceExt};
pub(crate) use pod::run_in_pod;
use replank_engine::{Context, ErrorKind, Setting, Status, StepError, Stopper};
use replank_fleet::{Ending, Runner};
use replank_kubernetes::client::if_present;
use tokio::sync::OnceCell;

use self::bundle::{Bundle, Options};
use self::job::ClusterJob;
use self::management::Management;
use self::settings::Settings;
use super::{FleetFile, Member, on_its_own_thread};
use crate::App;
use crate::cli::{Answers, Global, WindowArgs};
use crate::connect::{Connection, context_of, is_relayed, open_client, server};
use crate::exit::Fatal;
use crate::machine::Signals;

/// How long the management cluster's API may be away: before the first change, and once Jobs may be running.
const SHORT_PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(30 * 60);
const FOLLOW_AGAIN: &str = "the same command follows it again";

pub(crate) struct Jobs {
    settings: Arc<Settings>,
    kubeconfig: Kubeconfig,
    client: OnceCell<kube::Client>,
    clusters: BTreeMap<String, Cluster>,
    options: Options,
    app: App,
    /// The clusters that this process has begun, to which `--fresh` applies no more.
    begun: Mutex<BTreeSet<String>>,
}

struct Cluster {
    member: Member,
    global: Global,
    kubeconfig: Result<Kubeconfig, StepError>,
    /// The name of its Job and of its volume.
    job: String,
}

impl Jobs {
    /// `jobs` is that key of the fleet's file. Nothing is contacted.
    pub fn new(
        jobs: &Setting,
        fleet: &FleetFile,
        (window, answers): (&WindowArgs, &Answers),
        global: &Global,
        app: &App,
    ) -> Result<Self, Fatal> {
        let settings = Settings::read(jobs)?;
        let kubeconfig = context_of(settings.kubeconfig.as_deref(), settings.context.as_deref())?;
        let cluster = |member: &Member| {
            let global = member.global(global, app)?;
            let Connection { cluster: id, kubeconfig, .. } = Connection::open(&global, app)?;
            let job = objects::job_name(&member.name, &id);
            Ok((member.name.clone(), Cluster { member: member.clone(), global, kubeconfig, job }))
        };
        let clusters = fleet.clusters.iter().map(|it| cluster(it).map_err(|fatal| it.blame(fatal)));
        Ok(Self {
            clusters: clusters.collect::<Result<_, Fatal>>()?,
            kubeconfig: kubeconfig.unwrap_or_default(),
            settings: Arc::new(settings),
            client: OnceCell::new(),
            options: Options {
                pipeline: fleet.pipeline.clone(),
                window: window.clone(),
                stop_at: answers
                    .stop_after
                    .and_then(|it| Timestamp::now().checked_add(it.remaining()).ok()),
                wait: answers.wait,
                yes: answers.yes,
                fresh: answers.fresh,
            },
            app: app.sharing_pipelines(),
            begun: Mutex::default(),
        })
    }

    fn cluster(&self, name: &str) -> Result<&Cluster, StepError> {
        self.clusters
            .get(name)
            .ok_or_else(|| StepError::failed(format!("there is no cluster `{name}`")))
    }

    async fn management<'a>(
        &self,
        patience: Duration,
        waiting: &'a (dyn Fn(&str) + Sync),
    ) -> Result<Management<'a>, StepError> {
        let client = self.client.get_or_try_init(|| open_client(Ok(self.kubeconfig.clone()))).await;
        let client = client.map_err(|it| it.context("the management cluster"))?.clone();
        Ok(Management { client, namespace: self.settings.namespace.clone(), patience, waiting })
    }

    async fn bundle(
        &self,
        cluster: &Cluster,
        api: &Management<'_>,
        fresh: bool,
    ) -> Result<Bundle, StepError> {
        let last = api.get::<Job>(&cluster.job).await?;
        let mut global =
            cluster.member.global(&cluster.global, &self.app).map_err(Fatal::into_error)?;
        global.kind = last.and_then(|it| it.annotations().get(objects::KIND).cloned());
        let (options, settings, app) =
            (Options { fresh, ..self.options.clone() }, self.settings.clone(), self.app.clone());
        on_its_own_thread(move || Bundle::read(&options, &settings, &global, &app)).await
    }

    fn job<'a>(
        &'a self,
        context: &'a Context,
        api: &'a Management<'a>,
        cluster: &'a Cluster,
        bundle: &'a Bundle,
    ) -> ClusterJob<'a> {
        ClusterJob {
            context,
            api,
            bundle,
            settings: &self.settings,
            name: &cluster.job,
            stop_at: self.options.stop_at,
        }
    }

    /// Addresses and authorities say too little: a tunnel hides the one, and a proxy shares the other.
    async fn refuse_management_cluster(
        &self,
        cluster: &Cluster,
        api: &Management<'_>,
    ) -> Result<(), StepError> {
        let uid = api.uid().await?;
        let namespaces = Api::<Namespace>::all(open_client(cluster.kubeconfig.clone()).await?);
        let theirs = management::once(namespaces.get(&api.namespace)).await;
        let is_same = match if_present(theirs) {
            Ok(namespace) => namespace.is_some_and(|it| it.uid() == uid),
            Err(_) => cluster.kubeconfig.as_ref().ok().and_then(server) == server(&self.kubeconfig),
        };
        match is_same {
            true => Err(StepError::refused(
                "it is the management cluster, so its run would drain the Jobs' own nodes",
            )
            .help("take it out of this fleet, and run it without `jobs`")),
            false => Ok(()),
        }
    }

    async fn run_job(
        &self,
        context: &Context,
        name: &str,
        stopper: &Stopper,
    ) -> Result<Ending, StepError> {
        let (cluster, waiting) = (self.cluster(name)?, |what: &str| context.waiting(what));
        let api = self.management(PATIENCE, &waiting).await?;
        let is_first = self.begun.lock().is_ok_and(|mut begun| begun.insert(name.to_owned()));
        let bundle = self.bundle(cluster, &api, self.options.fresh && is_first).await?;
        let job = self.job(context, &api, cluster, &bundle);
        let must_stop = async {
            stopper.stopping().await;
            if !stopper.was_interrupted() && job.stops_by_itself().await? {
                stopper.interrupted().await;
            }
            Ok::<(), StepError>(())
        };
        tokio::select! {
            biased;
            known = must_stop => known?,
            ending = job.run() => return ending,
        }
        let mut ending = job.stop().await?;
        if ending.status == Status::Interrupted && !stopper.was_interrupted() {
            ending.status = Status::Suspended;
        }
        Ok(ending)
    }
}

#[async_trait]
impl Runner for Jobs {
    async fn prepare(&self, context: &Context, name: &str) -> Result<bool, StepError> {
        let (cluster, waiting) = (self.cluster(name)?, |what: &str| context.waiting(what));
        let api = self.management(SHORT_PATIENCE, &waiting).await?;
        self.refuse_management_cluster(cluster, &api).await?;
        if cluster.kubeconfig.as_ref().is_ok_and(is_relayed) {
            context.warn("this machine reaches its API through a local port or a proxy, which a pod has only if `jobs.pod` gives it one");
        }
        let bundle = self.bundle(cluster, &api, self.options.fresh).await?;
        self.job(context, &api, cluster, &bundle).prepare().await
    }

    async fn run(
        &self,
        context: &Context,
        name: &str,
        stopper: Stopper,
    ) -> Result<Ending, StepError> {
        // Only Ctrl-C is somebody's wish to stop. Other signals come from a terminal or a machine that goes away.
        let is_leaving = async {
            stopper.interrupted().await;
            if Signals::has_seen_ctrl_c() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            () = is_leaving => Ok(ending(Status::Interrupted, "its Job goes on by itself", FOLLOW_AGAIN)),
            result = self.run_job(context, name, &stopper) => match result {
                // The Job may be running still, so the cluster has not failed.
                Err(error) if error.kind == ErrorKind::Transient => Ok(ending(Status::Suspended, error.message, FOLLOW_AGAIN)),
                result => result,
            },
        }
    }
}

fn ending(status: Status, message: impl Into<String>, help: impl Into<String>) -> Ending {
    let (message, help) = (Some(message.into()), Some(help.into()));
    Ending { status, message, help, resume_at: None, skipped: Vec::new() }
}
