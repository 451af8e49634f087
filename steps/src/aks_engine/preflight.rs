//! What the templates would break or lose, although Azure would deploy them.

use replank_engine::{Context, StepError};

use super::templates::Generated;
use crate::Connection;
use crate::decide::flags::{removed_flags, unconfigured_flags};
use crate::decide::names::MASTER;
use crate::kube::api_server_pods;

/// A check that can be waived.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Waiver {
    /// The templates have flags or feature gates that their version has dropped.
    RemovedFlags,
    /// A running API server has flags that are in no apimodel.
    UnconfiguredFlags,
}

pub(super) async fn preflight(
    context: &Context,
    generated: &Generated,
    pool: &str,
    waived: &[Waiver],
) -> Result<(), StepError> {
    let removed = Vec::from_iter(removed_flags(&generated.model, pool));
    if !removed.is_empty() && !waived.contains(&Waiver::RemovedFlags) {
        let version = generated.model.version();
        return Err(StepError::refused(format!("the templates give the pool `{pool}` what {version} has dropped: {}", removed.join(", ")))
            .help("take that out of the apimodel and generate the templates again, or waive this with --skip-check removed_flags"));
    }
    if pool != MASTER || waived.contains(&Waiver::UnconfiguredFlags) {
        return Ok(());
    }
    let (kube, current) = (Connection::kube(context).await?, Connection::api_model(context)?);
    for (node, pod) in api_server_pods(&kube).await? {
        let flags = Vec::from_iter(unconfigured_flags(&pod, [&current, &generated.model]));
        if !flags.is_empty() {
            return Err(StepError::refused(format!("the API server on {node} would lose flags that are in no apimodel: {}", flags.join(", ")))
                .help("add them to `apiServerConfig` and generate the templates again, or waive this with --skip-check unconfigured_flags"));
        }
    }
    Ok(())
}
