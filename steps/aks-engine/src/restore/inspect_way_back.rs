//! `aks-engine/inspect-way-back`.

use std::collections::BTreeSet;

use futures::future::join_all;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Findings, Step, StepError};

use crate::plan::{Plan, Replacement};
use crate::templates::Templates;
use crate::vm::guarded::{GuardedVm, slot_of};

/// The check `way_back`: whether each control-plane node, and each worker that is rebuilt in place, could be built again at the version that it runs.
///
/// That version's templates must be beside the apimodel, or in `apimodel.VERSION.templates` there, and pass as `aks-engine/validate-vm` has it.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The outputs of `aks-engine/plan`.
    plan: Plan,
    /// Whether the lack of a way back is a blocker, and not a warning.
    #[serde(default = "crate::yes")]
    required: bool,
}

pub(super) struct InspectWayBack;

impl Step for InspectWayBack {
    const NAME: &'static str = "aks-engine/inspect-way-back";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["way_back"];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        let Inputs { templates, plan, required } = &inputs;
        let mut seen = BTreeSet::new();
        let machines = plan.masters.iter().chain(plan.pools.values().flat_map(|pool| &pool.nodes));
        let samples = machines
            .filter(|it| it.in_place && !plan.under_way.contains(&it.name))
            .filter(|it| seen.insert((&it.pool, &it.version)));
        let inspect = async |machine: &Replacement| {
            let validation = async {
                let guarded =
                    GuardedVm::look(context, slot_of(context, templates, &machine.name)?).await?;
                guarded.validate_way_back(templates, machine.version.as_ref()).await
            };
            let error = validation.await.err()?;
            let (problem, fix) = (error.message, error.help.unwrap_or("try again".to_owned()));
            let severity = if *required { Blocker } else { Warning };
            Some(severity.finding("way_back", format!("pool {}", machine.pool), problem, fix))
        };
        Ok(join_all(samples.map(inspect)).await.into_iter().flatten().collect())
    }
}
