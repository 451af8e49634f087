//! How the forecast reaches the drains and the report.

use std::collections::{BTreeMap, BTreeSet};

use replank_engine::{Context, StepError};

use crate::Kube;
use crate::drain::displaced;
use crate::workloads::outage::Forecast;
use crate::workloads::readings::FORECAST;
use crate::workloads::{Objects, WorkloadId, is_unschedulable};

const NOTE: &str = "named-outages";
const ROOM: &str = "had-room-for";

/// Names these outages. From then on, no drain of the run causes one that it could have avoided and that is not named.
pub(crate) fn announce(context: &Context, forecast: &Forecast) -> Result<(), StepError> {
    let mut all = named(context)?.unwrap_or_default();
    all.extend(forecast.outages.iter().map(|outage| outage.workload.clone()));
    observe(context, forecast);
    context.remember_for_run(NOTE, &all)
}

pub(crate) fn observe(context: &Context, forecast: &Forecast) {
    context.observe_json(FORECAST, forecast);
}

/// `None` if the run has made no forecast.
pub(crate) fn named(context: &Context) -> Result<Option<BTreeSet<WorkloadId>>, StepError> {
    context.recall_for_run(NOTE)
}

/// The ready replicas of each workload that has a pod which fits no node.
pub(crate) fn short_of_room(objects: &Objects) -> BTreeMap<WorkloadId, u32> {
    let pending = objects.pods.iter().filter(|pod| is_unschedulable(pod)).map(WorkloadId::of);
    pending.map(|it| (it.clone(), objects.pods.ready(&it))).collect()
}

/// Notes what [`short_of_room`] gave before the run's first drain. A pod that an earlier run evicted had room.
pub(crate) async fn note_room(
    context: &Context,
    kube: &Kube,
    mut ready: BTreeMap<WorkloadId, u32>,
) -> Result<(), StepError> {
    if context.recall_for_run::<Vec<(WorkloadId, u32)>>(ROOM)?.is_some() {
        return Ok(());
    }
    if !ready.is_empty() {
        for (workload, earlier) in displaced::noted_ready(context, kube).await? {
            ready.entry(workload).and_modify(|it| *it = earlier.max(*it));
        }
    }
    context.remember_for_run(ROOM, &Vec::from_iter(ready))
}

pub(crate) fn had_room_for(context: &Context) -> Result<BTreeMap<WorkloadId, u32>, StepError> {
    let noted = context.recall_for_run::<Vec<(WorkloadId, u32)>>(ROOM)?;
    Ok(noted.into_iter().flatten().collect())
}
