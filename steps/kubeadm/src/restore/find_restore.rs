//! `kubeadm/find-restore`.

use std::time::Duration;

use futures::future::join_all;
use replank_engine::{Context, Effect, Step, StepError};
use replank_kubernetes::ssh::Remote;

use super::model::{Place, Restore};
use super::node::record::Record;
use super::node::{files, manifests};
use super::tool::manifest_path;
use crate::control_plane::discovery::find_control_plane;

const SSH_PATIENCE: Duration = Duration::from_secs(5);
/// The run's note of the members' machines, since nothing names them once the control plane has stopped.
/// No window may hold up what brings the API back. The plan that follows says anew what is half done.
const RESTORE: &str = "the restore";
const PLACES: &str = "kubeadm/restore places";

/// Looks on the control-plane nodes for a restore that a run has left unfinished. It needs no API.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The control-plane hosts, as `ssh` takes them, for when the API does not answer.
    #[serde(default)]
    hosts: Vec<String>,
}

#[derive(Default, serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// A restore that has begun to move data, and can only be finished.
    restore: Option<Restore>,
    /// The machines on which a restore has left something. Without `restore`, that can be taken back.
    places: Vec<Place>,
}

pub(super) struct FindRestore;

impl Step for FindRestore {
    const NAME: &'static str = "kubeadm/find-restore";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        // What needs the API next says why there is none.
        let places = control_plane_places(context, &inputs.hosts).await.unwrap_or_default();
        let look = async |place: &Place| {
            let remote = place.remote(context)?.retrying_for(SSH_PATIENCE);
            let is_touched = !manifests::stopped(&remote).await?.is_empty()
                || files::exists(&remote, &manifest_path()).await?;
            Ok::<_, StepError>((Record::read(&remote).await?, is_touched))
        };
        let looks = join_all(places.iter().map(look)).await;
        let records = looks.iter().flatten().filter_map(|(record, _)| record.as_ref());
        if let Some(record) = Record::latest(records).filter(|it| !it.is_finished) {
            let places = record.restore.places();
            context.note_half_done([RESTORE.to_owned()]);
            return Ok(Outputs { restore: Some(record.restore), places });
        } else if !looks.iter().flatten().any(|(_, is_touched)| *is_touched) {
            return Ok(Outputs::default());
        }
        context.note_half_done([RESTORE.to_owned()]);
        let answering = places.into_iter().zip(&looks).filter(|(_, look)| look.is_ok());
        let places = answering.map(|(place, _)| place).collect();
        Ok(Outputs { restore: None, places })
    }
}

pub(super) fn remember_places(context: &Context, places: &[Place]) -> Result<(), StepError> {
    context.remember_for_run(PLACES, &places)
}

/// Those that `hosts` names, or else those that this run has found before, or else any that can be found.
pub(super) async fn control_plane_places(
    context: &Context,
    hosts: &[String],
) -> Result<Vec<Place>, StepError> {
    if !hosts.is_empty() {
        return Ok(hosts
            .iter()
            .map(|it| Place { node: it.clone(), address: it.clone() })
            .collect());
    } else if let Some(places) = context.recall_for_run(PLACES)? {
        return Ok(places);
    }
    let found = find_control_plane(context, &[]).await?.hosts;
    for it in &found {
        if let Some(places) = manifests::stopped_with(&it.host.remote).await? {
            return Ok(places);
        }
    }
    Ok(found.iter().map(|it| place_of(&it.host.remote)).collect())
}

pub(super) fn place_of(remote: &Remote) -> Place {
    Place { node: remote.name.clone(), address: remote.address().to_owned() }
}
