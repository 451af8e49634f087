//! `fleet/soak`.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use replank_engine::{Check, Context, Effect, ErrorKind, Step, StepError, TimeSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fleet, Stage};

const LOOKS_IN_A_SOAK: u32 = 20;
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const ASKED_AT_ONCE: usize = 8;

/// Waits out a stage's `soak`, throughout which its gate has to hold for each cluster. Each "not yet" starts it again.
///
/// A resumed run keeps what has passed. With a gate, that is only the time in which the gate was asked.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Inputs {
    /// The stage.
    stage: Stage,
    /// Its clusters that have been changed. If a resumed run has more of them, it soaks again.
    succeeded: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Soaked {
    clusters: Vec<String>,
    began: Timestamp,
    /// For how long the gate has held.
    held: TimeSpan,
    is_over: bool,
}

pub(crate) struct Soak;

impl Step for Soak {
    const NAME: &'static str = "fleet/soak";
    const EFFECT: Effect = Effect::Waits;
    const IN_GATES: bool = false;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let (Inputs { stage, succeeded }, began) = (inputs, context.clock().now());
        let earlier = context.recall_for_run::<Soaked>(&note(&stage))?;
        let mut soaked = earlier.filter(|it| it.clusters == succeeded).unwrap_or(Soaked {
            clusters: succeeded,
            began,
            held: TimeSpan::default(),
            is_over: false,
        });
        if soaked.is_over {
            return Ok(());
        }
        context.remember_for_run(&note(&stage), &soaked)?;
        match &stage.gate {
            Some(gate) => {
                context.unless_stopping(watch(context, &stage, gate, &mut soaked)).await?
            }
            None => context.unless_stopping(wait(context, &stage, soaked.began)).await,
        }
        context.remember_for_run(&note(&stage), &Soaked { is_over: true, ..soaked })
    }
}

fn note(stage: &Stage) -> String {
    format!("fleet/soak of {}", stage.name)
}

async fn wait(context: &Context, Stage { soak, .. }: &Stage, began: Timestamp) {
    let clock = context.clock();
    let end = began.checked_add(soak.0).unwrap_or(Timestamp::MAX);
    while let Ok(left @ Duration { .. }) = clock.now().duration_until(end).try_into()
        && !left.is_zero()
    {
        context.waiting(format!("the soak of {soak} to end, at {end:.0}"));
        clock.sleep(left.min(PAUSES[1])).await;
    }
}

async fn watch(
    context: &Context,
    stage: &Stage,
    gate: &str,
    soaked: &mut Soaked,
) -> Result<(), StepError> {
    let (clock, Stage { soak, gate_every, gate_timeout, .. }) = (context.clock(), stage);
    let usual = (soak.0 / LOOKS_IN_A_SOAK).clamp(PAUSES[0], PAUSES[1]);
    let every = gate_every.map_or(usual, |it| it.0.max(SHORTEST_PAUSE));
    let (mut closed_for, mut was_open) = (Duration::ZERO, None);
    let mut since_last_look = clock.deadline(Duration::MAX);
    loop {
        let answer = ask(context, &soaked.clusters).await;
        let passed =
            std::mem::replace(&mut since_last_look, clock.deadline(Duration::MAX)).elapsed();
        let (is_open, before) = (matches!(answer, Ok(Check::Done(()))), soaked.held);
        let earlier = was_open.replace(is_open);
        match (earlier, is_open) {
            (Some(true), true) => soaked.held.0 += passed,
            (None, true) => {}
            (_, is_open) => {
                closed_for += passed;
                soaked.held.0 = if is_open { soaked.held.0 } else { Duration::ZERO };
            }
        }
        if soaked.held != before {
            context.remember_for_run(&note(stage), soaked)?;
        }
        let left = soak.0.saturating_sub(soaked.held.0);
        match answer.map_err(|it| it.context(format!("the gate {gate}")))? {
            Check::Done(()) if left.is_zero() => return Ok(()),
            Check::Done(()) if earlier == Some(true) => {}
            Check::Done(()) => {
                let end = clock.now().checked_add(left).unwrap_or(Timestamp::MAX);
                context.waiting(format!("the gate {gate} to hold until {end:.0}"));
            }
            Check::Waiting(what) if closed_for >= gate_timeout.0 => {
                return Err(StepError::failed(format!(
                    "the gate {gate} has held the fleet back for {gate_timeout}, and waits for {what}"
                ))
                .help("find out why; the same command then asks it again"));
            }
            Check::Waiting(what) => {
                if !before.0.is_zero() {
                    context.warn(format!("the soak starts again, since {gate} waits for {what}"));
                }
                context.waiting(what);
            }
        }
        clock.sleep(if is_open { every.min(left) } else { every }).await;
    }
}

/// The first answer that is not "open".
async fn ask(context: &Context, clusters: &[String]) -> Result<Check<()>, StepError> {
    let members = &Fleet::of(context)?.members;
    let questions = Vec::from_iter(
        clusters.iter().map(|cluster| async move { (cluster, members.ask_gate(cluster).await) }),
    );
    let mut answers = stream::iter(questions).buffered(ASKED_AT_ONCE);
    while let Some((cluster, answer)) = answers.next().await {
        match answer {
            Ok(Check::Done(())) => {}
            Ok(Check::Waiting(what)) => return Ok(Check::Waiting(format!("{what} in {cluster}"))),
            Err(error) if error.kind == ErrorKind::Suspended => return Err(error),
            Err(error) => {
                return Err(error.with_kind(ErrorKind::Final).context(format!("for {cluster}")));
            }
        }
    }
    Ok(Check::Done(()))
}
