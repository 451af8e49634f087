//! A replank with one more step. Try it on the twin:
//!
//! ```sh
//! cargo run --example own-step -- rehearse examples/plugins/own-step.yaml
//! ```

use k8s_openapi::api::core::v1::Node;
use replank::engine::{Context, Effect, Step, StepError};
use replank::steps::Connection;

/// Refuses unless enough nodes take new pods.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Inputs {
    /// How many there must be.
    at_least: usize,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Outputs {
    /// How many there are.
    count: usize,
}

struct CountNodes;

impl Step for CountNodes {
    const NAME: &'static str = "acme/count-nodes";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { at_least }: Inputs,
    ) -> Result<Outputs, StepError> {
        let nodes = Connection::kube(context).await?.list::<Node>(None, &[]).await?;
        let specs = nodes.iter().filter_map(|node| node.spec.as_ref());
        let count = specs.filter(|spec| spec.unschedulable != Some(true)).count();
        if count < at_least {
            return Err(StepError::refused(format!(
                "only {count} nodes take new pods, not {at_least}"
            ))
            .help("uncordon a node, or add one"));
        }
        Ok(Outputs { count })
    }
}

fn main() -> std::process::ExitCode {
    replank::App::new().step(CountNodes).main()
}
