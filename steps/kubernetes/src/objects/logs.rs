//! `kube/logs`.

use std::pin::pin;

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError, TimeSpan};

use crate::{Kube, KubeError};

const LARGEST_LOG: usize = 16 << 20;

/// Reads the end of a container's log.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The pod's name.
    pod: String,
    /// Its namespace. Without it, `default`.
    namespace: Option<String>,
    /// Needed if the pod has several.
    container: Option<String>,
    /// How many lines, from the end.
    #[serde(default = "default_tail")]
    tail: u32,
    /// Only lines that are newer than this.
    since: Option<TimeSpan>,
    /// Read the container's last run instead, as after a crash.
    #[serde(default)]
    previous: bool,
}

fn default_tail() -> u32 {
    1000
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The lines.
    text: String,
}

pub(super) struct Logs;

impl Step for Logs {
    const NAME: &'static str = "kube/logs";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["pod"], Some("text")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { pod, namespace, container, tail, since, previous } = inputs;
        let params = LogParams {
            container,
            previous,
            tail_lines: Some(tail.into()),
            limit_bytes: (LARGEST_LOG + 1).try_into().ok(),
            since_seconds: since.and_then(|since| since.0.as_secs().max(1).try_into().ok()),
            ..LogParams::default()
        };
        let pods = Kube::of(context).await?.api::<Pod>(namespace.as_deref().or(Some("default")));
        // `Api::logs` fails on a log that is not all UTF-8.
        let stream = pods.log_stream(&pod, &params).await.map_err(KubeError::from)?;
        let mut log = Vec::new();
        (pin!(stream).read_to_end(&mut log).await)
            .map_err(|error| KubeError::from(kube::Error::ReadEvents(error)))?;
        // Kubernetes cuts off the newest lines, so what is left could hide an error.
        if log.len() > LARGEST_LOG {
            return Err(StepError::failed(format!(
                "that much of the log of {pod} is more than {} MiB",
                LARGEST_LOG >> 20
            ))
            .help("lower `tail`, or set `since`"));
        }
        Ok(Outputs { text: String::from_utf8_lossy(&log).into_owned() })
    }
}
