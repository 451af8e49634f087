//! From the connection flags to a host on the real machine.
#![expect(clippy::disallowed_methods, reason = "this opens the real connections")]

mod access;
mod api_client;
mod identity;
mod kubeconfig;
mod login;
mod programs;
mod socks;

use std::sync::Arc;

use access::RealAccess;
pub(crate) use api_client::open as open_client;
pub(crate) use identity::may_belong_to;
use kube::config::Kubeconfig;
pub(crate) use kubeconfig::{Implicit, context_of, is_relayed, server};
use programs::WithKubeconfig;
use replank_engine::host::{Clock, Host};
use replank_engine::{ClusterId, StepError};
use replank_kubernetes::kind::NamedCluster;
use replank_kubernetes::ssh::Ssh;
use replank_kubernetes::{Cluster, ClusterSettings};
use secrecy::ExposeSecret;

use crate::cli::Global;
use crate::exit::{Exit, Fatal};
use crate::machine::{OpenSsh, RealFiles, RealHttp, RealProcesses, operator};
use crate::progress::eprint;
use crate::{App, Kind};

/// The way to the cluster that the flags name, if they name one.
pub(crate) struct Connection {
    host: Host,
    settings: ClusterSettings,
    pub kubeconfig: Result<Kubeconfig, StepError>,
    /// The cluster that a run belongs to.
    pub cluster: ClusterId,
    /// As far as it is known yet.
    pub kind: Option<Kind>,
    pub implicit: Implicit,
}

impl Connection {
    /// Files are checked, and nothing is contacted.
    pub fn open(global: &Global, app: &App) -> Result<Self, Fatal> {
        let mut host = real_host(global)?;
        global.secrets.iter().for_each(|secret| host.redactor.add(secret.expose_secret()));
        let mut by_flags: Option<(Kind, NamedCluster)> = None;
        for kind in &app.kinds {
            let connected = kind.read_flags(&global.connection_flags, host)?;
            connected.warnings.iter().for_each(|warning| eprint(format!("warning: {warning}")));
            host = connected.host;
            by_flags = connected.cluster.map(|cluster| (kind.clone(), cluster)).or(by_flags);
        }
        let (kind, named) = by_flags.unzip();
        let (name, implied) = named.map(|it| (it.name, it.kubeconfig)).unzip();
        let (file, context) = (&global.connection.kubeconfig, &global.connection.context);
        let locate = |id: &str, mistake| global.locate(id, mistake);
        let (chosen, implicit) =
            kubeconfig::choose(file.as_deref(), context.as_deref(), locate)?.unzip();

        let ca = identity::ca_digest(chosen.iter().chain(implied.iter().flatten()))?;
        let name = name.or_else(|| kubeconfig::server(chosen.as_ref()?));
        let mut settings = app.cluster_settings();
        settings.without_cluster = name.is_none();
        let mut cluster = ClusterId::from(name.unwrap_or_default());
        let kubeconfig = chosen.map(Ok).or(implied).unwrap_or_else(|| {
            Err(StepError::refused("this step needs --kubeconfig or --context")
                .help("name the cluster with one of them; the current context is never assumed"))
        });
        if !settings.without_cluster {
            let config = kubeconfig.as_ref().ok();
            config.into_iter().flat_map(kubeconfig::secrets).for_each(|it| host.redactor.add(&it));
            settings.api_is_relayed = config.is_some_and(kubeconfig::is_relayed);
            cluster.ca = Some(ca);
            let programs = Arc::new(WithKubeconfig::new(config).map_err(|error| {
                let message = format!("cannot keep the kubeconfig in memory for programs: {error}");
                Fatal::new(Exit::Failed, message, "check that /proc is mounted")
            })?);
            settings.access = config.map(|it| Arc::new(RealAccess::new(it, programs.clone())) as _);
            host.processes = programs;
        }
        let kind = global.kind.as_deref().and_then(|name| app.kind_named(name)).or(kind);
        let implicit = implicit.unwrap_or_default();
        Ok(Self { host, settings, kubeconfig, cluster, kind, implicit })
    }

    pub fn has_cluster(&self) -> bool {
        !self.settings.without_cluster
    }

    /// For one run. Its Kubernetes client lasts no longer than the runtime that opens it.
    pub fn host(&self) -> Host {
        let kubeconfig = self.kubeconfig.clone();
        let open = move || api_client::open(kubeconfig.clone());
        self.host.clone().with_client(Cluster::new(self.settings.clone(), open))
    }
}

fn real_host(global: &Global) -> Result<Host, Fatal> {
    let mut host = Host::isolated(Clock::system()).with_client(ssh(global)?);
    let http = RealHttp::new(global.connection.ca_file.as_deref());
    host.http = Arc::new(http.map_err(|it| global.locate("ca_file", it))?);
    host.web = host.http.clone();
    host.files = Arc::new(RealFiles);
    host.processes = Arc::new(RealProcesses);
    host.operator = operator();
    Ok(host)
}

fn ssh(global: &Global) -> Result<Ssh, Fatal> {
    let args = &global.connection;
    // OpenSSH would only warn of a missing key, and then try others.
    for (id, file) in [("ssh_config", &args.ssh_config), ("ssh_key", &args.ssh_key)] {
        if let Some((file, Err(error))) =
            file.as_ref().map(|file| (file, std::fs::File::open(file)))
        {
            let message = format!("cannot read {}: {error}", file.display());
            let help = format!("check --{}", id.replace('_', "-"));
            return Err(global.locate(id, Fatal::invalid(message, help)));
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
