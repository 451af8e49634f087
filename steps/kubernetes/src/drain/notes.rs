//! What a drain tells the later steps of its run, through the journal.

use std::collections::BTreeSet;

use replank_engine::{Context, StepError, Waivers};
use serde::{Deserialize, Serialize};

use crate::forecast::forecast_note;
use crate::workloads::WorkloadId;
use crate::workloads::local_data::LocalData;
use crate::workloads::outage::{Forecast, Outage};
use crate::workloads::readings::{ACCEPTED, Accepted};

const WAIVERS: &str = "drain-waivers";

/// The waivers that the run's last drain, or else its forecast, was given. `given` takes their place.
pub(crate) fn waivers(context: &Context, given: Option<&Waivers>) -> Result<Waivers, StepError> {
    let noted: Waivers = context.recall_for_run(WAIVERS)?.unwrap_or_default();
    match given.filter(|given| **given != noted) {
        Some(given) => context.remember_for_run(WAIVERS, given).map(|()| given.clone()),
        None => Ok(noted),
    }
}

/// For the report: this is lost or ended with the operator's consent.
pub(crate) fn record_accepted(
    context: &Context,
    check: &str,
    workload: &WorkloadId,
) -> Result<(), StepError> {
    let (namespace, name) = (workload.namespace.clone(), workload.name.clone());
    context.observe_json(ACCEPTED, &Accepted { check: check.to_owned(), namespace, name });
    commit_readings(context)
}

/// Names an outage that no plan has named.
pub(crate) fn record_outage(
    context: &Context,
    workload: WorkloadId,
    reason: &str,
) -> Result<(), StepError> {
    let outages = vec![Outage { workload, reason: reason.to_owned(), seconds: None }];
    forecast_note::observe(context, &Forecast { outages });
    commit_readings(context)
}

/// A reading alone could be lost in a crash that follows the eviction. A note is committed at once.
fn commit_readings(context: &Context) -> Result<(), StepError> {
    context.remember("has-readings", &true)
}

/// What the step that takes the machine down could no longer find out.
#[derive(Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Left {
    /// The workloads whose pods came back.
    pub came_back: BTreeSet<WorkloadId>,
    /// What evicted pods had on the node's disk.
    pub data: BTreeSet<LocalData>,
}

impl Left {
    pub fn on(context: &Context, node: &str) -> Result<Self, StepError> {
        Ok(context.recall_for_run(&format!("left-on-{node}"))?.unwrap_or_default())
    }

    /// A volume with the workload that used it before the drain. By now that pod may be gone.
    pub fn as_first_seen(&self, data: &LocalData) -> LocalData {
        self.data.iter().find(|it| it.place == data.place).unwrap_or(data).clone()
    }

    pub fn add(context: &Context, node: &str, more: Self) -> Result<(), StepError> {
        let mut left = Self::on(context, node)?;
        if more.came_back.is_subset(&left.came_back) && more.data.is_subset(&left.data) {
            return Ok(());
        }
        left.came_back.extend(more.came_back);
        left.data.extend(more.data);
        context.remember_for_run(&format!("left-on-{node}"), &left)
    }
}
