//! `fleet/run`.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use replank_engine::{Context, Effect, Status, Step, StepError, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::places::{Place, Places};
use crate::{Ending, Fleet, Stage, State};

/// A command stays for a window that opens this soon, even without `--wait`.
pub const WORTH_WAITING: SignedDuration = SignedDuration::from_mins(15);
/// A timer stands still while the machine sleeps, and the date does not.
const LOOK_EVERY: Duration = Duration::from_secs(60);
/// What the step says that it waits for while its stage has no room.
pub const QUEUED: &str = "its turn";
/// What it waits for once its cluster's run has started, until the runner says more.
pub const RUNNING: &str = "its run";
/// The reading that says when a cluster's run starts and ends.
pub(crate) const AT_WORK: &str = "at_work";
pub(crate) const WINDOW: &str = "its window, which opens on";

/// Runs the fleet's pipeline on one cluster, once its window is open and its stage has room. It resumes a run that a window has suspended.
///
/// The cluster's failure is an output, for `fleet/finish-stage` to judge.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Inputs {
    /// Its name in the fleet's file.
    cluster: String,
    /// Its stage, all of whose clusters must have this step side by side.
    stage: Stage,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Outputs {
    /// `succeeded`, `failed`, `waiting`, `stopped` or `not_started`.
    pub state: State,
    /// What stopped it, or what it waits for.
    pub message: Option<String>,
    /// What to do about that.
    pub help: Option<String>,
    /// When it can go on, if it waits only for that time.
    #[schemars(with = "Option<String>")]
    pub resume_at: Option<Timestamp>,
    /// The nodes that operators have skipped.
    pub skipped: Vec<String>,
}

/// What the fleet's journal keeps of a cluster that it has begun.
#[derive(Serialize, Deserialize)]
struct Begun {
    /// `None` from the start of a run to its end.
    ending: Option<Ending>,
}

pub(crate) struct RunCluster;

impl Step for RunCluster {
    const NAME: &'static str = "fleet/run";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let member = Member { context, fleet: Fleet::of(context)?, inputs };
        let outputs = member.run().await;
        let has_failed = outputs.as_ref().map_or(true, |it| it.state == State::Failed);
        member.take(if has_failed { Place::Failed } else { Place::Over });
        outputs
    }
}

struct Member<'a> {
    context: &'a Context,
    fleet: &'a Fleet,
    inputs: Inputs,
}

impl Member<'_> {
    async fn run(&self) -> Result<Outputs, StepError> {
        let Self { context, fleet, inputs: Inputs { cluster, .. } } = self;
        let note = format!("fleet/ending of {cluster}");
        let begun = context.recall_for_run::<Begun>(&note)?.map(|it| it.ending);
        let mut ending = begun.clone().flatten();
        // One that was cut short may have a node down, or be running still, so nothing holds it up.
        let mut is_urgent = matches!(begun, Some(None));
        let mut due = match ending.as_ref().map(|it| it.status) {
            Some(Status::Succeeded) => return Ok(Outputs::of(ending)),
            None | Some(Status::Suspended) if !is_urgent => self.next_opening(),
            _ => None,
        };
        loop {
            if let Some(time) = due
                && !self.wait_for_time(time).await
            {
                let message = Some(format!("it waits for {}", self.awaited(time)));
                let (state, resume_at) = (State::Waiting, Some(time));
                return Ok(Outputs {
                    state,
                    message,
                    help: None,
                    resume_at,
                    ..Outputs::of(ending)
                });
            }
            if !std::mem::take(&mut is_urgent) && !self.wait_for_room().await {
                return Ok(Outputs::of(ending));
            }
            self.take(Place::Running);
            context.remember_for_run(&note, &Begun { ending: None })?;
            context.waiting(RUNNING);
            context.observe(AT_WORK, Value::Bool(true));
            let ran = fleet.runner.run(context, cluster, fleet.stopper.clone()).await;
            context.observe(AT_WORK, Value::Bool(false));
            let ran = ran.unwrap_or_else(|StepError { message, help, .. }| Ending {
                status: Status::Failed,
                message: Some(message),
                help,
                resume_at: None,
                skipped: Vec::new(),
            });
            due = ran.resume_at.filter(|_| ran.status == Status::Suspended);
            ending = Some(ran);
            context.remember_for_run(&note, &Begun { ending: ending.clone() })?;
            if due.is_none() {
                return Ok(Outputs::of(ending));
            }
        }
    }

    fn take(&self, place: Place) {
        let cluster = self.inputs.cluster.clone();
        self.fleet.places.send_modify(|places| _ = places.0.insert(cluster, place));
    }

    fn next_opening(&self) -> Option<Timestamp> {
        let now = self.context.clock().now();
        let window = self.fleet.members.window(&self.inputs.cluster)?;
        Some(window.opening(now).opens).filter(|opens| *opens > now)
    }

    fn awaited(&self, time: Timestamp) -> String {
        match self.fleet.members.window(&self.inputs.cluster) {
            Some(window) if window.opening(time).opens == time => {
                format!("{WINDOW} {}", window.show(time))
            }
            _ => "its hooks to let it go on".to_owned(),
        }
    }

    /// `false` if the process is to end first.
    async fn wait_for_time(&self, time: Timestamp) -> bool {
        let (clock, stage) = (self.context.clock(), &self.inputs.stage);
        self.take(Place::Until(time));
        self.context.waiting(self.awaited(time));
        let has_come = async {
            while let Ok(left @ Duration { .. }) = clock.now().duration_until(time).try_into()
                && !left.is_zero()
            {
                clock.sleep(left.min(LOOK_EVERY)).await;
            }
        };
        let is_in_vain = |places: &Places| {
            let horizon = clock.now().checked_add(WORTH_WAITING).unwrap_or(Timestamp::MAX);
            places.has_failed(stage) || !self.fleet.waits && places.is_idle(stage, horizon)
        };
        tokio::select! {
            biased;
            _ = self.until(is_in_vain) => false,
            () = has_come => true,
        }
    }

    /// `false` if it is not to start any more.
    async fn wait_for_room(&self) -> bool {
        let Inputs { cluster, stage } = &self.inputs;
        self.take(Place::Queued);
        self.context.waiting(QUEUED);
        let has_room = |it: &Places| it.may_start(stage, cluster, self.context.clock().now());
        self.until(|places| has_room(places) || places.has_failed(stage)).await
            && !self.fleet.places.borrow().has_failed(stage)
    }

    /// `false` if the fleet stops first. The other clusters' runs bound the wait.
    async fn until(&self, holds: impl Fn(&Places) -> bool) -> bool {
        let mut places = self.fleet.places.subscribe();
        tokio::select! {
            biased;
            () = self.fleet.stopper.stopping() => false,
            held = async { places.wait_for(holds).await.is_ok() } => held,
        }
    }
}

impl Outputs {
    fn of(ending: Option<Ending>) -> Self {
        let state = match ending.as_ref().map(|it| it.status) {
            None => State::NotStarted,
            Some(Status::Succeeded) => State::Succeeded,
            Some(Status::Suspended) => State::Waiting,
            Some(Status::Interrupted) => State::Stopped,
            Some(Status::Failed | Status::Refused | Status::Locked) => State::Failed,
        };
        let (message, help, resume_at, skipped) =
            ending.map(|it| (it.message, it.help, it.resume_at, it.skipped)).unwrap_or_default();
        Self { state, message, help, resume_at, skipped }
    }
}
