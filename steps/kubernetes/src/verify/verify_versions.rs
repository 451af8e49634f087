//! `kube/verify-versions`.

use std::collections::BTreeMap;
use std::sync::Once;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Check, Context, Effect, Step, StepError, TimeSpan, Version, suggest};

use crate::Kube;
use crate::control_plane::members::{api_server_pods, image_version};
use crate::nodes::state::{is_control_plane, is_ready, kubelet_version, obstacle_to_pods};

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Fails unless the nodes can take pods, and their kubelets and API servers run a version. It reads no tag.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The version. Without it, any will do.
    version: Option<Version>,
    /// The nodes, each of which must exist. Without it, all. An empty list is none.
    nodes: Option<Vec<String>>,
    /// Nodes to leave out.
    #[serde(default)]
    except: Vec<String>,
    /// How long that may take to become so.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(5)
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// How many kubelets were seen at the version.
    kubelets: usize,
    /// How many API servers were.
    api_servers: usize,
}

pub(super) struct VerifyVersions;

impl Step for VerifyVersions {
    const NAME: &'static str = "kube/verify-versions";
    const EFFECT: Effect = Effect::Waits;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?.without_retries();
        let first_look = Once::new();
        let look = || async {
            let nodes: BTreeMap<String, Node> = kube
                .list::<Node>(None, &[])
                .await?
                .into_iter()
                .map(|it| (it.name_any(), it))
                .collect();
            let servers = api_server_pods(&kube).await?;
            let mut names = inputs.nodes.clone().unwrap_or_else(|| nodes.keys().cloned().collect());
            first_look.call_once(|| {
                let is_known = |name: &&String| nodes.contains_key(*name) || names.contains(name);
                for name in inputs.except.iter().filter(|name| !is_known(name)) {
                    let advice = suggest(name, nodes.keys());
                    context.warn(format!("there is no node `{name}` to leave out; {advice}"));
                }
            });
            names.retain(|name| !inputs.except.contains(name));
            let (mut faults, mut api_servers) = (Vec::new(), 0);
            for name in &names {
                let Some(node) = nodes.get(name).filter(|node| is_ready(node)) else {
                    faults.push(format!("{name} is missing or not Ready"));
                    continue;
                };
                faults.extend(obstacle_to_pods(node).map(|obstacle| format!("{name} {obstacle}")));
                let mut running = vec![("kubelet", kubelet_version(node))];
                if servers.contains_key(name) || is_control_plane(node) {
                    running.push(("API server", servers.get(name).and_then(image_version)));
                    api_servers += 1;
                }
                faults.extend(
                    running
                        .into_iter()
                        .filter(|(_, runs)| inputs.version.is_some() && *runs != inputs.version)
                        .map(|(part, runs)| {
                            format!(
                                "the {part} of {name} runs {}",
                                runs.map_or("an unknown version".to_owned(), |it| it.to_string())
                            )
                        }),
                );
            }
            Ok(match faults.is_empty() {
                true => Check::Done(Outputs { kubelets: names.len(), api_servers }),
                false => Check::Waiting(format!(
                    "{} to be running: {}",
                    inputs.version.as_ref().map_or("every node".to_owned(), Version::to_string),
                    faults.join("; ")
                )),
            })
        };
        context.wait_until(inputs.timeout.0, LOOK_EVERY, look).await
    }
}
