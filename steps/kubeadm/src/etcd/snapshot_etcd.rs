//! `kubeadm/snapshot-etcd`.

use std::num::NonZeroUsize;
use std::time::Duration;

use replank_engine::{Check, Context, Effect, ErrorKind, Step, StepError, TimeSpan};
use replank_kubernetes::Kube;
use replank_kubernetes::control_plane::members::{Ports, look_at_members, member_names};
use replank_kubernetes::nodes::api::existing_node;
use replank_kubernetes::ssh::{Remote, RemoteCommand};

use super::layout::Layout;
use crate::control_plane::progress::cluster_config;
use crate::control_plane::static_pods::{etcd_data, flag};
use crate::hosts::disk::{SNAPSHOT_NAME, surplus_snapshots};
use crate::hosts::disk_space::guard_space;
use crate::hosts::host::Host;

const DRAFT: &str = "replank-snapshot.db";
const PATIENCE: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Saves a snapshot of etcd on the first control-plane node whose member is healthy.
///
/// It holds every Secret, so it stays on that node, where only root can read it. The node needs kubectl, and room for it.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The folder on that node.
    #[serde(default = "default_dir")]
    dir: String,
    /// How many snapshots stay in that folder, this one included. Files of other names are left alone.
    #[serde(default = "default_keep")]
    keep: NonZeroUsize,
}

fn default_keep() -> NonZeroUsize {
    const { NonZeroUsize::new(3).unwrap() }
}

fn default_dir() -> String {
    "/var/lib/replank/etcd".to_owned()
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The node.
    node: String,
    /// The file on it.
    path: String,
}

pub(super) struct SnapshotEtcd;

impl Step for SnapshotEtcd {
    const NAME: &'static str = "kubeadm/snapshot-etcd";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(30));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { dir, keep } = inputs;
        if !dir.starts_with('/') {
            return Err(StepError::refused(format!("`dir` is {dir}")).help("give an absolute path"));
        }
        let kube = Kube::of(context).await?;
        let polling = kube.without_retries();
        let look = || async {
            let members =
                look_at_members(&polling, &member_names(&polling).await?, Ports::default()).await?;
            let healthy = members.into_iter().find(|member| member.etcd);
            Ok(healthy
                .map_or(Check::Waiting("a healthy etcd member".into()), |it| Check::Done(it.name)))
        };
        let node = context.wait_until(PATIENCE, LOOK_EVERY, look).await?;
        let pod = format!("etcd-{node}");
        let unknown = || {
            StepError::refused(format!("no pod kube-system/{pod} tells where etcd keeps its data"))
                .help("take a snapshot yourself, and give --set etcd_snapshot=false")
        };
        let config = cluster_config(&kube).await?;
        let Layout::StaticPods(etcd) = Layout::under_kubeadm(&kube, Some(&config)).await? else {
            return Err(unknown());
        };
        // That is the one folder which both the container and the host can write to, though each may have its own name for it.
        let folders = etcd.pod(&node).and_then(|pod| flag(pod, "--data-dir").zip(etcd_data(pod)));
        let (inside, data) = folders.ok_or_else(unknown)?;
        let (inside, draft) = (format!("{inside}/{DRAFT}"), format!("{data}/{DRAFT}"));
        let name = context.clock().now().strftime(SNAPSHOT_NAME).to_string();
        let path = format!("{dir}/{name}");

        let host =
            Host::open(Remote::of_node(context, &existing_node(&kube, &node).await?)?).await?;
        let remote = &host.remote;
        guard_space(remote, &data, &[&data, &dir]).await?;
        remote.insist(true, &["install", "-d", "-m", "700", "--", &dir]).await?;
        context.waiting(format!("etcd on {node} to write its snapshot"));
        let exec = [
            "kubectl",
            "--kubeconfig=/etc/kubernetes/admin.conf",
            "--namespace=kube-system",
            "exec",
            &pod,
            "--",
        ];
        let access = etcd.access(&node);
        let (etcdctl, save) =
            (["etcdctl", "--endpoints", &access.url], ["snapshot", "save", &inside]);
        let saved = host.run(&[&exec[..], &etcdctl, &access.tls_options(), &save].concat()).await?;
        if saved.code != 0 {
            // It goes through an API server, which may be restarting.
            return Err(remote
                .complaint("etcdctl snapshot save", &saved)
                .with_kind(ErrorKind::Transient));
        }
        // After a lost reply the move fails the second time, so the file itself is the judge.
        let moved =
            remote.run(RemoteCommand::of(true, &["mv", "-f", "-T", "--", &draft, &path])).await?;
        let size = remote.ask(true, &["test", "-s", &path]).await?;
        let left = remote.ask(true, &["test", "-s", &draft]).await?;
        if size.code != 0 || left.code == 0 {
            return Err(remote.complaint("mv", &moved).context("the snapshot was not kept"));
        }
        context.log(format!("etcd's snapshot is {path} on {node}"));
        let names = remote.insist(true, &["ls", "-1", "--", &dir]).await?;
        for old in surplus_snapshots(&names, &name, keep.get()) {
            remote.insist(true, &["rm", "-f", "--", &format!("{dir}/{old}")]).await?;
            context.log(format!("removed the older snapshot {old}"));
        }
        Ok(Outputs { node, path })
    }
}
