//! `kube/monitor`.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, Effect, Step, StepError, TimeSpan, Value};

use crate::control_plane::control_plane;
use crate::control_plane::members::{HEALTHY_MEMBERS, Ports, api_server_pods};
use crate::nodes::state::is_ready;
use crate::workloads::replica_watch::Watcher;
use crate::{Cluster, Kube};

const READINGS: [&str; 2] = ["ready_nodes", HEALTHY_MEMBERS];
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// Counts the Ready nodes, the healthy etcd members and each workload's ready replicas until its block ends, for the report.
///
/// It never stops a run. While the API does not answer, the counts are recorded as unknown.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The pause between two counts of nodes and members. Replicas are watched, so none of their changes is missed.
    #[serde(default = "default_pause")]
    every: TimeSpan,
    #[serde(flatten)]
    ports: Ports,
}

fn default_pause() -> TimeSpan {
    TimeSpan::minutes(1)
}

pub(super) struct Monitor;

impl Step for Monitor {
    const NAME: &'static str = "kube/monitor";
    const EFFECT: Effect = Effect::Reads;
    const HELD: bool = true;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { every, ports }: Inputs,
    ) -> Result<(), StepError> {
        let (kube, own) = (Kube::of(context).await?.without_retries(), context.clone());
        let watch = async move {
            let mut last = None;
            loop {
                let counts = Some(count(&kube, ports).await);
                if counts != last {
                    for (name, count) in READINGS.into_iter().zip(counts.into_iter().flatten()) {
                        own.observe(name, count.map_or(Value::Null, Value::Int));
                    }
                }
                last = counts;
                own.clock().sleep(every.0.max(SHORTEST_PAUSE)).await;
            }
        };
        let own = context.clone();
        context.hold(|release| async move {
            let replicas = Watcher::join(&own, &Cluster::of(&own)?.replica_watch);
            tokio::select! {
                biased;
                () = release.requested() => {}
                never = watch => never,
                never = replicas.keep_looking() => match never {},
            }
            replicas.leave().await;
            Ok(())
        })
    }
}

async fn count(kube: &Kube, ports: Ports) -> [Option<i64>; 2] {
    let Ok(nodes) = kube.list::<Node>(None, &[]).await else { return [None; 2] };
    let Ok(api_servers) = api_server_pods(kube).await else { return [None; 2] };
    let Ok(layout) = control_plane(kube, &api_servers).await else { return [None; 2] };
    let members = nodes.iter().filter(|node| layout.runs_etcd(node));
    let problems = join_all(members.map(|node| layout.etcd_problem(kube, node, ports))).await;
    let healthy = problems.iter().map(|problem| i64::from(problem.is_none())).sum();
    let ready = nodes.iter().map(|node| i64::from(is_ready(node))).sum();
    [Some(ready), (!problems.is_empty()).then_some(healthy)]
}
