//! `aks-engine/restore-failed`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, ErrorKind, Step, StepError, TimeSpan, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::guards::failed::{Failed, describe};
use replank_kubernetes::guards::finished::{finished_names, look_for_failed};
use replank_kubernetes::guards::sparing::control_plane_turn;
use replank_kubernetes::nodes::save_node::save_node;
use replank_kubernetes::nodes::state::{is_control_plane, is_cordoned, kubelet_version};
use replank_kubernetes::nodes::unmark::defer_uncordon;

use super::criteria::objection_to_going_back;
use super::way_back::{cannot_tell, old_templates};
use crate::azure::{Power, Tags, Vm};
use crate::inventory::record::{REPLACES, REPLACES_ID, identity, tag, tagged_version};
use crate::names::master_names;
use crate::plan::{Plan, Replacement};
use crate::templates::{Generated, Templates};
use crate::vm::guarded::{GuardedVm, slot_of};
use crate::vm::health::HealthCriteria;
use crate::{ApiModel, Azure};

/// How long a machine may take to recover by itself, as from a reboot, after the wait that has failed the run.
const RECOVERY: Duration = Duration::from_secs(180);
const API_PATIENCE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Brings back the machines that stopped serving after the upgrade had finished them, control-plane nodes first, and then fails.
///
/// It is meant as a `defer`. It acts only if its block has failed, which then runs again on resume. A machine is built from its old version's templates.
/// A control-plane node gets the new version again if etcd has moved on, or if workers run that and no other control-plane node has failed.
/// It only names an instance of a scale set, and a VM that is stopped, has your cordon or an ephemeral OS disk, or is of a finished upgrade.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The outputs of `aks-engine/plan`.
    plan: Plan,
    /// Take it as ill health if a lone control-plane node does not answer at all.
    #[serde(default)]
    silent_master_is_broken: bool,
}

pub(super) struct RestoreFailed;

impl Step for RestoreFailed {
    const NAME: &'static str = "aks-engine/restore-failed";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(12 * 60));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        if context.follows_no_failure() {
            return Ok(());
        }
        Azure::allow_changes_without_api(context)?;
        let mut search = Search::new(context, inputs).await?;
        let (mut failed, mut notes) = (Vec::new(), Vec::new());
        while let Some((mut guarded, vm, machine)) = search.next().await? {
            // Before any change, so that the next run plans anew however this one ends.
            context.reset_block()?;
            failed.push(machine);
            let masters =
                failed.iter().filter(|it| it.is_control_plane).count() + search.masters_waiting;
            let restored = match guarded.as_mut().zip(vm) {
                Some((guarded, vm)) => search.restore(guarded, &vm, masters).await,
                None => continue,
            };
            match restored {
                Err(error) if error.kind == ErrorKind::Locked => return Err(error),
                Err(error) => notes.push(format!("; {error}")),
                Ok(()) => {}
            }
        }
        if failed.is_empty() {
            return Ok(());
        }
        let message = format!(
            "after it was rebuilt, a machine failed: {}{}",
            describe(&failed),
            notes.concat()
        );
        Err(context.give_up(StepError::failed(message).help(
            "find out why, since the rest may fail alike; the same command then goes on, with what is broken first",
        )))
    }
}

struct Search<'a> {
    context: &'a Context,
    inputs: Inputs,
    /// The machines that have not been looked into.
    names: BTreeSet<String>,
    lone_master: Option<String>,
    /// Whether the apimodel still names the old version.
    is_unfinished: bool,
    /// As last seen.
    nodes: Vec<Node>,
    /// How many more control-plane nodes had failed at the last look.
    masters_waiting: usize,
}

type Found<'a> = (Option<GuardedVm<'a>>, Option<Vm>, Failed);

impl<'a> Search<'a> {
    async fn new(context: &'a Context, inputs: Inputs) -> Result<Self, StepError> {
        let model = ApiModel::of(context)?;
        let masters = master_names(&inputs.templates.name_suffix, model.masters);
        let mut names = finished_names(context).await?;
        // The apimodel is saved last. Until then, a control-plane node may have been finished before a crash, and have failed since.
        let is_unfinished = *model.version() != inputs.templates.version;
        if is_unfinished {
            names.extend(masters.iter().cloned());
        }
        let lone_master = masters.first().filter(|_| masters.len() == 1).cloned();
        Ok(Self {
            context,
            inputs,
            names,
            lone_master,
            is_unfinished,
            nodes: Vec::new(),
            masters_waiting: 0,
        })
    }

    /// The next machine that runs the new version and does not serve, with its VM if that can be rebuilt in place.
    async fn next(&mut self) -> Result<Option<Found<'a>>, StepError> {
        while let Some(suspect) = self.suspect().await? {
            self.names.remove(&suspect.name);
            let templates = &self.inputs.templates;
            let Ok(slot) = slot_of(self.context, templates, &suspect.name) else {
                return Ok(Some((None, None, suspect)));
            };
            let guarded = GuardedVm::look(self.context, slot).await?;
            let is_finished = |vm: &Vm| {
                tagged_version(&vm.tags).as_ref() == Some(&templates.version)
                    && tag(&vm.tags, REPLACES_ID).is_some()
                    && identity(vm, &guarded.disks) == vm.vm_id
                    && guarded.rebuild_record().is_none()
            };
            let Some(vm) = guarded.vm.clone().filter(is_finished) else { continue };
            match guarded.evidence(self.criteria(RECOVERY)).await {
                Ok(None) => {}
                Ok(Some(problem)) => {
                    let stays = self.is_left_alone(&vm) || has_predecessor(&guarded, &vm).await?;
                    return Ok(Some((
                        Some(guarded),
                        (!stays).then_some(vm),
                        Failed { problem, ..suspect },
                    )));
                }
                Err(error) => self.context.warn(cannot_tell(&guarded.name, error).to_string()),
            }
        }
        Ok(None)
    }

    fn criteria(&self, start_up: Duration) -> HealthCriteria<'_> {
        HealthCriteria {
            target: &self.inputs.templates.version,
            start_up,
            healthy_for: Duration::ZERO,
            silence_counts: self.inputs.silent_master_is_broken,
        }
    }

    /// What this run's plan says of the machine that it replaced.
    fn replacement(&self, name: &str) -> Option<&Replacement> {
        self.inputs.plan.replacements().find(|it| it.successor == name)
    }

    /// Someone is at work on one that is stopped or cordoned, and one of a finished upgrade has no old version here.
    fn is_left_alone(&self, vm: &Vm) -> bool {
        let node = self.nodes.iter().find(|node| node.name_any().eq_ignore_ascii_case(&vm.name));
        vm.os_disk.ephemeral
            || vm.power != Some(Power::Running)
            || node.is_some_and(is_cordoned)
            || !self.is_unfinished && self.replacement(&vm.name).is_none()
    }

    fn old_version(&self, name: &str) -> Option<&Version> {
        let ran = self.replacement(name)?.version.as_ref();
        ran.filter(|it| !self.is_unfinished || **it != self.inputs.templates.version)
    }

    /// The first that a look finds fault with. Without an API, that is a lone control-plane node, or else nothing can be known.
    async fn suspect(&mut self) -> Result<Option<Failed>, StepError> {
        if self.names.is_empty() {
            return Ok(None);
        }
        let kube = Kube::of(self.context).await?.without_retries();
        let look = || async {
            Ok(replank_engine::Check::Done(look_for_failed(&kube, &self.names).await?))
        };
        match self.context.wait_until(API_PATIENCE, LOOK_EVERY, look).await {
            Ok((failed, nodes)) => {
                self.masters_waiting =
                    failed.iter().skip(1).filter(|it| it.is_control_plane).count();
                self.nodes = nodes;
                Ok(failed.into_iter().next())
            }
            Err(error) => {
                self.context.warn(format!("the finished machines cannot be looked at: {error}"));
                let name = self.lone_master.take().filter(|name| self.names.contains(name));
                Ok(name.map(|name| Failed {
                    name,
                    is_control_plane: true,
                    problem: error.to_string(),
                }))
            }
        }
    }

    async fn restore(
        &self,
        guarded: &mut GuardedVm<'_>,
        vm: &Vm,
        failed_masters: usize,
    ) -> Result<(), StepError> {
        let (context, name) = (self.context, guarded.name.clone());
        let work = async {
            let _turn = if guarded.slot.is_master() {
                Some(control_plane_turn(context).await?)
            } else {
                None
            };
            let new = self.inputs.templates.open(context)?;
            let from = match self.way_back(guarded, &new, failed_masters).await {
                Ok(old) => Arc::new(old),
                Err(error) => {
                    context.warn(format!("{name} does not go back to its old version: {error}"));
                    guarded.validate(&new, &Tags::new()).await?;
                    new
                }
            };
            if !guarded.is_lone_master()? {
                save_node(context, name.clone(), vm.vm_id.clone()).await?;
                defer_uncordon(context, &name)?;
            }
            guarded.empty_failed(vm).await?;
            // A drain of a dead node takes minutes.
            if guarded.evidence(self.criteria(Duration::ZERO)).await?.is_none() {
                return Err(StepError::failed("it serves again"));
            }
            guarded
                .delete_failed(vm, self.old_version(&name), &self.inputs.templates.version)
                .await?;
            let record = guarded.rebuild_record();
            let record =
                record.ok_or_else(|| StepError::failed("its OS disk is gone, with its record"))?;
            guarded.bring_back(&from, &record).await
        };
        work.await.map_err(|error| error.context(format!("{name} is not brought back")))
    }

    async fn way_back(
        &self,
        guarded: &GuardedVm<'_>,
        new: &Generated,
        failed_masters: usize,
    ) -> Result<Generated, StepError> {
        let old =
            old_templates(self.context, &self.inputs.templates, self.old_version(&guarded.name))?;
        if guarded.slot.is_master() {
            let agents = self.nodes.iter().filter(|node| !is_control_plane(node));
            let newest = agents.filter_map(kubelet_version).max();
            // A lone control-plane node that has failed is every control-plane node.
            let failed_masters =
                if guarded.is_lone_master()? { usize::MAX } else { failed_masters };
            if let Some(why) =
                objection_to_going_back(old.model.version(), newest.as_ref(), failed_masters)
            {
                return Err(StepError::refused(why));
            }
            if guarded.etcd_has_moved_on(&old, new).await? {
                return Err(StepError::refused("etcd may have moved on to its next version"));
            }
        }
        guarded.validate(&old, &Tags::new()).await.map(|()| old)
    }
}

/// Whether the VM that it was made to replace is still there, and so serves in its place.
async fn has_predecessor(guarded: &GuardedVm<'_>, vm: &Vm) -> Result<bool, StepError> {
    let Some(name) = tag(&vm.tags, REPLACES).filter(|name| *name != guarded.name) else {
        return Ok(false);
    };
    let old = guarded.arm.get_vm(name).await?;
    Ok(old.is_some_and(|old| tag(&vm.tags, REPLACES_ID) == Some(&identity(&old, &[]))))
}
