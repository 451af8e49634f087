//! Whether etcd can spare a control-plane node, counting the members that are on no control-plane node too.

use std::future::ready;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use replank_engine::host::Deadline;
use replank_engine::{Check, ErrorKind, StepError};
use tokio::sync::Mutex;

use super::etcd::Access;
use super::etcd_peers::{PeerWatch, Probes, Round};
use super::members::{Ports, etcd_metrics, look_with_layout, member_names};
use super::quorum::{Member, objection_to_sparing};
use crate::{Kube, KubeError};

const STRANGER: &str = "it is on no control-plane node; if `etcdctl member list` shows it, remove it with `etcdctl member remove`";

const PATIENCE: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Waits until the control plane can do without the node `name`, and refuses if that does not come.
///
/// Without `members`, the control plane is asked for them at each look.
pub async fn wait_for_quorum(
    kube: &Kube,
    name: &str,
    members: Option<&[String]>,
) -> Result<(), StepError> {
    wait_for_quorum_unless(kube, name, members, |_| ready(Ok(None))).await
}

/// [`wait_for_quorum`], where `objection` may find a further reason to wait in what was seen.
pub async fn wait_for_quorum_unless<O>(
    kube: &Kube,
    name: &str,
    members: Option<&[String]>,
    objection: impl Fn(Vec<Member>) -> O,
) -> Result<(), StepError>
where
    O: Future<Output = Result<Option<String>, StepError>>,
{
    let watch = QuorumWatch::new(kube.clone(), Ports::default());
    let look = || async {
        let names = match members {
            Some(names) => names.to_vec(),
            None => member_names(kube).await?,
        };
        let (members, quorum) = watch.look(&names, Some(name)).await?;
        let why = objection(members).await?.or(quorum.map(|why| format!("quorum: {why}")));
        Ok(why.map_or(Check::Done(()), Check::Waiting))
    };
    kube.context().wait_until(PATIENCE, LOOK_EVERY, look).await.map_err(|error| match error.kind {
        ErrorKind::Transient => (error.context(format!("{name} cannot be taken down")))
            .with_kind(ErrorKind::Refused)
            .help("repair the other control-plane nodes, then run the same command again"),
        _ => error,
    })
}

/// Lasts for a whole wait, since only time tells a member from one that was removed.
pub struct QuorumWatch {
    kube: Kube,
    ports: Ports,
    started: Deadline,
    peers: Mutex<PeerWatch>,
}

impl QuorumWatch {
    pub(super) fn new(kube: Kube, ports: Ports) -> Self {
        let started = kube.context().clock().deadline(Duration::MAX);
        Self { kube, ports, started, peers: Mutex::default() }
    }

    /// The client that it looks with.
    pub fn kube(&self) -> &Kube {
        &self.kube
    }

    /// The members, and why `spare` cannot go now.
    pub(super) async fn look(
        &self,
        names: &[String],
        spare: Option<&str>,
    ) -> Result<(Vec<Member>, Option<String>), KubeError> {
        let (members, layout) = look_with_layout(&self.kube, names, self.ports).await?;
        let objection = match spare.map(|name| (name, objection_to_sparing(&members, name))) {
            Some((name, None)) => layout.objection_to_sparing(self, &members, name).await,
            judged => judged.and_then(|(_, objection)| objection),
        };
        Ok((members, objection))
    }

    /// Why `name` cannot go, once the etcd members that are on no control-plane node are counted.
    ///
    /// They are read from the others' metrics, or failing that asked for over SSH, with `access`.
    pub async fn objection_from_further_members(
        &self,
        members: &[Member],
        name: &str,
        access: Option<&Access>,
    ) -> Option<String> {
        if members.len() == 1 {
            return None;
        }
        let further = match self.further_members(members, access).await {
            Ok(further) => further,
            Err(why) => return Some(format!("etcd's members are not known ({why})")),
        };
        let further = further.into_iter().map(|name| Member {
            name,
            is_stranger: true,
            problems: vec![STRANGER.to_owned()],
            ..Member::default()
        });
        objection_to_sparing(&Vec::from_iter(members.iter().cloned().chain(further)), name)
    }

    async fn further_members(
        &self,
        members: &[Member],
        access: Option<&Access>,
    ) -> Result<Vec<String>, String> {
        let kube = &self.kube;
        let asked = self.started.elapsed();
        let answers = join_all(members.iter().filter(|it| it.etcd).map(|member| async {
            let metrics = etcd_metrics(kube, &member.name, self.ports).await?;
            Some((member.name.clone(), Probes::from_metrics(&metrics)?))
        }));
        let answers = answers.await.into_iter().flatten().collect();
        let round = Round { answers, asked, answered: self.started.elapsed() };
        if !round.answers.is_empty() {
            let ids = self.peers.lock().await.further_members(members.len(), &round);
            Ok(ids.iter().map(|id| format!("etcd member {id}")).collect())
        } else if let Some(access) = access {
            further_members_over_ssh(kube, members, access).await
        } else {
            Err("no member's metrics name its peers; with an --ssh-* flag it is asked".to_owned())
        }
    }
}

async fn further_members_over_ssh(
    kube: &Kube,
    members: &[Member],
    access: &Access,
) -> Result<Vec<String>, String> {
    let mut why = String::new();
    for member in members.iter().filter(|it| it.etcd) {
        let voters = async {
            let node = kube.get::<Node>(None, &member.name).await?;
            let node = node.ok_or_else(|| crate::nodes::api::no_such_node(&member.name))?;
            access.voters(kube.context(), &node).await
        };
        match voters.await {
            Ok(voters) => {
                let further = voters.len().saturating_sub(members.len());
                let is_stranger = |name: &String| members.iter().all(|it| it.name != *name);
                return Ok(voters.into_iter().filter(is_stranger).take(further).collect());
            }
            Err(error) => why = error.to_string(),
        }
    }
    Err(why)
}
