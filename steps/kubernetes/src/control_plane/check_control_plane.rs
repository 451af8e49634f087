//! `kube/check-control-plane`.

use std::time::Duration;

use replank_engine::host::Deadline;
use replank_engine::{
    Check, Context, Effect, ErrorKind, Step, StepError, TimeSpan, Value, Version,
};
use tokio::sync::Mutex;

use super::members::{HEALTHY_MEMBERS, Ports, member_names};
use super::quorum::Member;
use super::watch::QuorumWatch;
use crate::Kube;

/// A long hold is sampled less often.
const LOOK_EVERY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

/// Refuses unless every control-plane node is healthy within the timeout: its etcd member, API server, controller manager, scheduler and Node.
///
/// With `spare` it asks only whether the rest can do without one control-plane node, and with `master` only about that one.
/// The kind of cluster decides how etcd is asked: on `etcd_port`, or over SSH.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Every control-plane node, dead ones too, since quorum counts them. Without it, those that the kind of cluster knows of.
    masters: Option<Vec<String>>,
    /// A control-plane node that is about to be taken down. A healthy one stays while another is not. A lone control-plane node can always be spared.
    spare: Option<String>,
    /// The one control-plane node that must be healthy.
    master: Option<String>,
    /// The version that the API servers in question must run.
    version: Option<Version>,
    /// For how long on end all this must be so.
    #[serde(default)]
    hold: TimeSpan,
    /// How long it may take to become so.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
    #[serde(flatten)]
    ports: Ports,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(2)
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The control-plane nodes, as last seen.
    members: Vec<Member>,
}

pub(super) struct CheckControlPlane;

impl Step for CheckControlPlane {
    const NAME: &'static str = "kube/check-control-plane";
    const EFFECT: Effect = Effect::Waits;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let names = match &inputs.masters {
            Some(names) if names.is_empty() => {
                return Err(StepError::refused("`masters` is empty, so nothing would be checked")
                    .help(
                        "name the control-plane nodes, or leave `masters` out to check them all",
                    ));
            }
            Some(names) => names.clone(),
            None => {
                let look = || async { member_names(&kube).await.map(Check::Done) };
                context.wait_briskly(inputs.timeout.0, LOOK_EVERY[1], look).await?
            }
        };
        if let Some(stranger) =
            inputs.spare.iter().chain(&inputs.master).find(|name| !names.contains(name))
        {
            return Err(StepError::refused(format!(
                "{stranger} is not one of the control-plane nodes ({})",
                names.join(", ")
            )));
        }
        let (sound_since, last_count) = (Mutex::new(None::<Deadline>), Mutex::new(None));
        let quorum = QuorumWatch::new(kube.without_retries(), inputs.ports);
        let look = || async {
            // Taken out first, so that a look that fails starts the hold again.
            let since = sound_since.lock().await.take();
            let (members, objection) = quorum.look(&names, inputs.spare.as_deref()).await?;
            let count = members.iter().map(|member| i64::from(member.etcd)).sum();
            if last_count.lock().await.replace(count) != Some(count) {
                context.observe(HEALTHY_MEMBERS, Value::Int(count));
            }
            let mut objections = inputs.faults(&members);
            objections.extend(objection);
            if !objections.is_empty() {
                return Ok(Check::Waiting(format!("the control plane: {}", objections.join("; "))));
            }
            let held = *sound_since
                .lock()
                .await
                .insert(since.unwrap_or(context.clock().deadline(inputs.hold.0)));
            Ok(match held.has_passed() {
                true => Check::Done(Outputs { members }),
                false => {
                    Check::Waiting(format!("the control plane to stay healthy for {}", inputs.hold))
                }
            })
        };
        let every = (inputs.hold.0 / 6).clamp(LOOK_EVERY[0], LOOK_EVERY[1]);
        let result =
            context.wait_briskly(inputs.timeout.0.saturating_add(inputs.hold.0), every, look).await;
        result.map_err(|error| match error.kind {
            ErrorKind::Transient => error.with_kind(ErrorKind::Refused).help(
                "look at the control-plane nodes that it names, then run the same command again",
            ),
            _ => error,
        })
    }
}

impl Inputs {
    fn faults(&self, members: &[Member]) -> Vec<String> {
        let in_question = members.iter().filter(|it| {
            self.master.as_ref().map_or(self.spare.is_none(), |name| *name == it.name)
        });
        let faults = in_question.filter_map(|member| match (&self.version, &member.version) {
            _ if !member.is_healthy() => Some(member.describe()),
            (Some(wanted), Some(runs)) if wanted != runs => {
                Some(format!("{}: its API server runs {runs}, not {wanted}", member.name))
            }
            (Some(_), None) => {
                Some(format!("{}: its API server's version is not known", member.name))
            }
            _ => None,
        });
        faults.collect()
    }
}
