//! `kube/logs`.

use http::Method;
use k8s_openapi::api::core::v1::Pod;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError, TimeSpan};

use crate::Kube;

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
        let options = [
            ("tailLines", Some(tail.to_string())),
            ("limitBytes", Some((LARGEST_LOG + 1).to_string())),
            ("container", container),
            ("sinceSeconds", since.map(|since| since.0.as_secs().max(1).to_string())),
            ("previous", previous.then(|| "true".to_owned())),
        ];
        let options = options.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(options).finish();
        let path = Kube::path::<Pod>(Some(namespace.as_deref().unwrap_or("default")), &pod);
        let log = Kube::of(context)
            .await?
            .send(Method::GET, &format!("{path}/log?{query}"), None)
            .await?;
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
