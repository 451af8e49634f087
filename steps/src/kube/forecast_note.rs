//! How the forecast reaches the drains and the report.

use std::collections::BTreeSet;

use replank_engine::{Context, StepError};

use crate::decide::workloads::WorkloadId;
use crate::decide::workloads::outage::Forecast;
use crate::decide::workloads::readings::FORECAST;

const NOTE: &str = "named-outages";

/// Names these outages. From then on, no drain of the run causes one that it could have avoided and that is not named.
pub(crate) fn announce(context: &Context, forecast: &Forecast) -> Result<(), StepError> {
    let mut all = named(context)?.unwrap_or_default();
    all.extend(forecast.outages.iter().map(|outage| outage.workload.clone()));
    observe(context, forecast);
    context.remember_for_run(NOTE, &all)
}

pub(super) fn observe(context: &Context, forecast: &Forecast) {
    context.observe_json(FORECAST, forecast);
}

/// `None` if the run has made no forecast.
pub(super) fn named(context: &Context) -> Result<Option<BTreeSet<WorkloadId>>, StepError> {
    context.recall_for_run(NOTE)
}
