//! `aks-engine/restore-vm`.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, Effect, ErrorKind, Step, StepError, TimeSpan, Version};

use super::build::default_deployment_timeout;
use super::site::Site;
use super::templates::{Generated, Templates};
use crate::Connection;
use crate::clients::KubeError;
use crate::clients::arm::{Provisioning, Tags};
use crate::decide::names::{MASTER, Slot};
use crate::decide::node::{is_ready, kubelet_version};
use crate::decide::record::Fate;
use crate::decide::slice::Build;
use crate::kube::{Ports, etcd_cluster_version, fence, look_at_masters, wait_for_node};

const BOOT_LIMIT: TimeSpan = TimeSpan::minutes(20);
const START_UP: Duration = Duration::from_secs(60);
const HEALTHY_FOR: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Brings back the VM that `aks-engine/recreate-vm` deleted, from its old OS disk, if the new one is not healthy.
///
/// It needs evidence: a new VM that cannot be asked is left as it is, since our own link may be what failed.
/// A master gets its live etcd disk, never the snapshot, and is not restored once etcd's version has moved on.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    pub templates: Templates,
    /// The VM.
    pub name: String,
    /// The `vmId` of the VM that was deleted.
    pub vm_id: String,
    /// Restore without evidence against the new VM.
    #[serde(default)]
    pub force: bool,
}

pub(super) struct RestoreVm;

impl Step for RestoreVm {
    const NAME: &'static str = "aks-engine/restore-vm";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(240));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Inputs { templates, name, vm_id, force } = inputs;
        let slot = templates.slot(&name)?;
        let _turn = if slot.is_master() {
            Some(Connection::of(context)?.master_turn.lock().await)
        } else {
            None
        };
        let mut site = Site::look(context, slot).await?;
        // A machine that is down is brought back without the API too, but never under another run's hands.
        if !site.is_lone_master()?
            && let Err(error) = fence(context).await
            && error.kind == ErrorKind::Locked
        {
            return Err(error);
        }
        let failed = site.settle_deployment(default_deployment_timeout()).await?;
        if let Some(old) =
            site.vm_known_as(&vm_id).filter(|vm| vm.provisioning == Provisioning::Deleting)
        {
            site.delete(old, &vm_id, Fate::Recreated).await?;
            site.look_again().await?;
        }
        let kept = site
            .kept_disks()
            .find(|(_, record)| record.vm_id == vm_id && record.fate == Fate::Recreated);
        let Some((os_disk, record)) = kept.map(|(disk, record)| (disk.id.clone(), record)) else {
            return site.delete_kept_disks(|record| record.fate == Fate::Discarded).await;
        };
        // Whatever the folder holds by now will do: only the VM's frame is taken from it.
        let generated = Generated::read(context, &templates.dir, &templates.version)?;
        let (etcd_disk, keeps_nic) = (site.etcd_disk(), site.nic().await?.is_some());
        let build = Build {
            keeps_nic,
            etcd_disk: etcd_disk.as_ref(),
            tags: &Tags::new(),
            restores: Some((&os_disk, &record)),
        };
        let deployment = generated.deployment(&site.slot, build)?;

        if let Some(new) = site.vm.clone() {
            site.successor_of(&vm_id).ok_or_else(|| site.occupied())?;
            let evidence = match (force, Site::is_well_built(&new, &generated, failed)) {
                (true, _) => Some("it was asked for".to_owned()),
                (false, false) => Some("its deployment failed".to_owned()),
                (false, true) => evidence_against(&site, &templates.version).await?,
            };
            let Some(evidence) = evidence else {
                context.log(format!("the new {name} is healthy, so it stays"));
                return Ok(());
            };
            refuse_if_etcd_has_moved_on(&site, &generated, &vm_id).await?;
            context.warn(format!("bringing back the old {name}: {evidence}"));
            site.arm.validate(&site.slot.deployment(), &deployment).await?;
            site.discard_attempt(&new).await?;
        }
        site.arm
            .deploy(&site.slot.deployment(), &deployment, default_deployment_timeout().0)
            .await?;
        site.look_again().await?;
        site.delete_kept_disks(|record| record.fate == Fate::Discarded).await?;
        wait_for_node(context, &name, None, None, BOOT_LIMIT).await?;
        context.warn(format!("{name} is back as it was"));
        Ok(())
    }
}

/// What is wrong with the new machine, or `None` if it stays healthy. It may still be starting, so
/// it gets a while to come up, but none to recover from a relapse.
async fn evidence_against(site: &Site<'_>, target: &Version) -> Result<Option<String>, StepError> {
    let clock = site.context.clock();
    let (start_up, mut healthy) = (clock.deadline(START_UP), None);
    loop {
        site.context.waiting(format!("a verdict on the new {}", site.name));
        let fault = fault(site, target).await.map_err(|error| {
            error.context(format!(
                "cannot tell whether the new {} is healthy, so it stays",
                site.name
            ))
        })?;
        match fault {
            Some(_) if healthy.is_some() || start_up.has_passed() => return Ok(fault),
            None if healthy.get_or_insert(clock.deadline(HEALTHY_FOR)).has_passed() => {
                return Ok(None);
            }
            _ => clock.sleep(LOOK_EVERY).await,
        }
    }
}

/// No answer is an error, and never evidence.
async fn fault(site: &Site<'_>, target: &Version) -> Result<Option<String>, StepError> {
    let kube = Connection::kube(site.context).await?;
    let node = match kube.get::<Node>(None, &site.name).await {
        Err(KubeError::NoAnswer { refused: true, .. }) if site.is_lone_master()? => {
            return Ok(Some("its API server refuses connections".into()));
        }
        answer => answer?,
    };
    let masters = if site.slot.is_master() { std::slice::from_ref(&site.name) } else { &[] };
    let member = look_at_masters(&kube, masters, Ports::default()).await?.pop();
    Ok(match (node.filter(is_ready), member) {
        (None, _) => Some("its Node is missing or not Ready".into()),
        (Some(node), _) if kubelet_version(&node).as_ref() != Some(target) => {
            Some(format!("its kubelet does not run {target}"))
        }
        (_, Some(member)) if !member.is_healthy() => Some(member.problems.join(", ")),
        (_, Some(member)) if member.version.as_ref() != Some(target) => {
            Some(format!("its API server does not run {target}"))
        }
        _ => None,
    })
}

/// The cluster's version rises once its last member is new, and an older member then cannot read the data.
async fn refuse_if_etcd_has_moved_on(
    site: &Site<'_>,
    generated: &Generated,
    vm_id: &str,
) -> Result<(), StepError> {
    let model = Connection::api_model(site.context)?;
    let versions = model
        .etcd_version()
        .zip(generated.model.etcd_version())
        .filter(|(old, new)| new.minor() > old.minor());
    let Some((old, _)) = versions.filter(|_| site.slot.is_master()) else { return Ok(()) };
    for peer in (0..model.masters).filter(|index| *index != site.slot.index) {
        let (kube, peer) = (
            Connection::kube(site.context).await?,
            Slot::new(MASTER, &site.slot.suffix, peer).name(),
        );
        if etcd_cluster_version(&kube, &peer, Ports::default())
            .await
            .is_some_and(|spoken| spoken.minor() <= old.minor())
        {
            return Ok(());
        }
    }
    Err(StepError::failed(format!(
        "the old {} is not restored, since etcd may have moved on from {old}",
        site.name
    ))
    .help(format!(
        "repair the new master; etcd's data from before it is in the snapshot {}",
        site.snapshot_name(vm_id)
    )))
}
