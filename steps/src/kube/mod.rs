//! The `kube/*` steps, a file each. They need only a kubeconfig, and know no cloud.

pub(crate) mod apply;
mod autoscalers;
mod carry_over;
mod check_control_plane;
mod control_plane;
mod controllers;
mod cordon;
pub(crate) mod delete;
mod delete_node;
mod drain;
mod etcd;
mod etcd_layout;
mod exclude_from_load_balancers;
pub(crate) mod external_etcd;
mod finished;
pub(crate) mod forecast_note;
mod forget;
mod get;
mod guards;
mod inspect_apis;
mod inspect_outcome;
mod inspect_workloads;
pub(crate) mod kinds;
mod lease;
mod list;
mod lock;
mod lock_check;
mod logs;
mod mark_outdated;
mod monitor;
mod node_needs;
mod node_poll;
mod nodes;
mod note_finished;
pub(crate) mod object;
mod operation;
mod patch;
mod pause_autoscaler;
mod plan_nodes;
pub(crate) mod proxy;
mod quorum;
mod recall;
mod record_baseline;
mod recreate;
mod remember;
mod replica_watch;
mod reserve_node;
mod restore_node;
mod resume_autoscaler;
mod roll_daemons;
pub(crate) mod rollout;
mod save_node;
pub(crate) mod store;
mod uncordon;
mod unmark;
mod verify_versions;
pub(crate) mod wait;
mod wait_displaced;
mod wait_node;
pub(crate) mod workload_cache;
mod write;

pub(crate) use autoscalers::describe_pause;
pub(crate) use carry_over::{carry_over, registration};
pub(crate) use control_plane::{
    Ports, api_server_pods, etcd_cluster_version, look_at_masters, masters,
};
pub(crate) use controllers::wait_for_controllers;
pub(crate) use drain::displaced::unverified_nodes;
pub(crate) use drain::{DrainOptions, drain, guard_drained, guard_late_pods, guard_local_data};
pub(crate) use etcd_layout::{Layout, kubeadm_config};
pub(crate) use finished::{Finished, finished_names, guard_finished, look_for_failed};
pub(crate) use guards::{guard_quorum, guard_sparing, master_turn};
pub(crate) use lock::LockState;
pub(crate) use lock_check::{Needs, check_lock, check_lock_with};
pub(crate) use node_needs::{nodes_to_drain_last, nodes_to_keep_named};
pub(crate) use node_poll::NodePoll;
pub(crate) use nodes::{
    delete_node, existing_node, no_such_node, obstacle_to_service, pods_on, update_all_nodes,
    update_node,
};
pub(crate) use quorum::QuorumWatch;
use replank_engine::Registry;
pub(crate) use replica_watch::ReplicaWatch;
pub(crate) use save_node::save_node;
pub(crate) use unmark::owe_uncordon;
pub(crate) use wait_node::wait_for_node;

pub(crate) const SYSTEM: Option<&str> = Some("kube-system");

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .guarded_by(lock_check::LockCheck)
        .with(apply::Apply)
        .with(carry_over::CarryOver)
        .with(check_control_plane::CheckControlPlane)
        .with(cordon::Cordon)
        .with(delete::Delete)
        .with(delete_node::DeleteNode)
        .with(drain::Drain)
        .with(exclude_from_load_balancers::ExcludeFromLoadBalancers)
        .with(forget::Forget)
        .with(get::Get)
        .with(inspect_apis::InspectApis)
        .with(inspect_outcome::InspectOutcome)
        .with(inspect_workloads::InspectWorkloads)
        .with(list::List)
        .with(lock::Lock)
        .with(logs::Logs)
        .with(mark_outdated::MarkOutdated)
        .with(patch::Patch)
        .with(monitor::Monitor)
        .with(note_finished::NoteFinished)
        .with(operation::NameOperation)
        .with(pause_autoscaler::PauseAutoscaler)
        .with(plan_nodes::PlanNodes)
        .with(proxy::Proxy)
        .with(recall::Recall)
        .with(record_baseline::RecordBaseline)
        .with(remember::Remember)
        .with(reserve_node::ReserveNode)
        .with(restore_node::RestoreNode)
        .with(resume_autoscaler::ResumeAutoscaler)
        .with(rollout::Rollout)
        .with(save_node::SaveNode)
        .with(uncordon::Uncordon)
        .with(unmark::Unmark)
        .with(verify_versions::VerifyVersions)
        .with(wait::Wait)
        .with(wait_displaced::WaitDisplaced)
        .with(wait_node::WaitNode)
}
