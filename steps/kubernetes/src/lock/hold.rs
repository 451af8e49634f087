//! `kube/lock`, and what a run knows of the lock.

use std::time::Duration;

use http::StatusCode;
use k8s_openapi::api::core::v1::Namespace;
use replank_engine::host::Deadline;
use replank_engine::{Context, Effect, ErrorKind, Outcome, Release, Step, StepError};

use super::lease::{DURATION_SECONDS, Kind, Reading};
use crate::autoscaler::resume::resume_at_end_if_paused;
use crate::steering::Skips;
use crate::{Cluster, Kube, KubeError};

const RENEW_EVERY: Duration = Duration::from_secs(10);
/// Well inside the lock's duration, so that no one else can have taken it in the meantime.
const TRUSTED_FOR: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// How long an API that keeps failing may put off the decision whether a holder is dead.
const WATCH_LIMIT: Duration = Duration::from_secs(600);
pub(super) const RACES: usize = 5;
const HELD: &str = "kube/lock";

/// What this process knows of the lock.
#[derive(Default)]
pub(crate) struct LockState {
    kind: Option<Kind>,
    pub(super) held: bool,
    /// Whether etcd is being restored, so that the lock is neither read nor renewed.
    pub(super) is_set_aside: bool,
    /// For whom, and until when, it is known that no other run has the cluster.
    clear: Option<(String, Deadline)>,
    /// A reading that stayed the same for a whole duration.
    expired: Option<Reading>,
}

/// Takes the cluster's lock until the enclosing block ends, so that one run at a time changes it.
///
/// If another run holds it and keeps renewing it, this one exits with code 5. One that has stopped
/// renewing is waited out, for 60 seconds. A run that loses the lock changes nothing more.
/// Through the lock, `replank status`, `pause`, `skip` and `approve` reach the run from any machine.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Which nodes `replank skip` may take out of the `skippable` loops: `any`, `workers` or `none`.
    #[serde(default)]
    skips: Skips,
}

pub(super) struct Lock;

impl Step for Lock {
    const NAME: &'static str = "kube/lock";
    // It changes only its own Lease, so a run that is refused after taking it has touched nothing.
    const EFFECT: Effect = Effect::Waits;
    const HELD: bool = true;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { skips }: Inputs) -> Result<(), StepError> {
        let (kube, run) = (Kube::of(context).await?, context.run_name());
        let cluster = Cluster::of(context)?;
        cluster.exchange().limit_skips(context, skips);
        let mut state = cluster.lock.lock().await;
        // A workflow that includes another which also locks: the outer hold covers both.
        if state.held {
            return Ok(());
        }
        if context.recall_for_run::<bool>(HELD)?.is_some() {
            cluster.contact.note_earlier_answer();
        }
        let kind = state.kind(&kube).await?;
        tie_to_cluster(&kube).await?;
        for _ in 0..RACES {
            let first = kind.read(&kube).await?;
            let reading = state.wait_until_free(context, &kube, kind, first).await?;
            give_way_to_a_later_run(context, &reading)?;
            let deadline = context.clock().deadline(TRUSTED_FOR);
            let annotations = cluster.exchange().take_over(context, &reading.annotations);
            if kind.write(&kube, &reading, &run, true, &annotations).await? {
                cluster.exchange().begin(context, &annotations);
                (state.held, state.clear) = (true, Some((run, deadline)));
                context.remember_for_run(HELD, &true)?;
                drop(state);
                context
                    .hold(|release| keep(context.clone(), kube.without_retries(), kind, release))?;
                return match reading.holder.filter(|holder| *holder != context.run_name()) {
                    Some(_dead) => resume_at_end_if_paused(context, &kube).await,
                    None => Ok(()),
                };
            }
        }
        Err(locked("another run keeps taking the cluster's lock".to_owned()))
    }
}

/// Renews until the block ends. Nobody can take the lock while the API is away, so that is no reason to stop.
async fn keep(context: Context, kube: Kube, kind: Kind, release: Release) -> Result<(), StepError> {
    let (cluster, clock) = (Cluster::of(&context)?, context.clock());
    while clock.timeout(RENEW_EVERY, release.requested()).await.is_err() {
        if cluster.lock.lock().await.is_set_aside {
            continue;
        }
        let (deadline, attempt) = (clock.deadline(TRUSTED_FOR), cluster.contact.attempt(clock));
        match renew(&context, &kube, kind, None).await {
            Ok(Renewal::Done) => {
                cluster.lock.lock().await.clear = Some((context.run_name(), deadline))
            }
            Ok(Renewal::Lost(error)) => return Err(error),
            Err(error) if error.is_transient() => cluster.contact.note_unanswered(attempt),
            Ok(Renewal::Raced) | Err(_) => {}
        }
    }
    let mut state = cluster.lock.lock().await;
    (state.held, state.clear) = (false, None);
    // A restore that has failed leaves no API to ask.
    let tries = if state.is_set_aside { 1 } else { RACES };
    drop(state);
    let outcome = release.outcome(&context);
    for _ in 0..tries {
        let released = renew(&context, &kube, kind, Some(&outcome)).await;
        if let Ok(Renewal::Done | Renewal::Lost(_)) = released {
            return Ok(());
        }
        clock.sleep(Duration::from_secs(1)).await;
    }
    context.warn(format!(
        "could not release the cluster's lock; it expires in {DURATION_SECONDS} seconds"
    ));
    Ok(())
}

enum Renewal {
    Done,
    Raced,
    Lost(StepError),
}

/// With an `outcome` it releases the lock.
async fn renew(
    context: &Context,
    kube: &Kube,
    kind: Kind,
    outcome: Option<&Outcome>,
) -> Result<Renewal, KubeError> {
    let (reading, run) = (kind.read(kube).await?, context.run_name());
    if reading.holder.as_ref() != Some(&run) {
        let holder = reading.holder.or(reading.last_holder.filter(|last| *last != run));
        return Ok(Renewal::Lost(locked(format!(
            "this run has lost the cluster's lock, to {}",
            holder.as_deref().unwrap_or("nobody")
        ))));
    }
    let exchange = |it: &Cluster| it.exchange().renew(context, &reading.annotations, outcome);
    let annotations = Cluster::of(context).map(exchange).unwrap_or_default();
    Ok(if kind.write(kube, &reading, &run, outcome.is_none(), &annotations).await? {
        Renewal::Done
    } else {
        Renewal::Raced
    })
}

/// Takes in what operators have asked since the last renewal, if this run holds the lock.
pub(super) async fn hear_requests(context: &Context) -> Result<(), StepError> {
    let Ok(cluster) = Cluster::of(context) else { return Ok(()) };
    let state = cluster.lock.lock().await;
    let Some(kind) = state.kind.filter(|_| state.held && !state.is_set_aside) else {
        return Ok(());
    };
    drop(state);
    let reading = kind.read(&Kube::of(context).await?.for_the_lock()).await?;
    if reading.holder == Some(context.run_name()) {
        cluster.exchange().hear(context, &reading.annotations);
    }
    Ok(())
}

/// Why it is not known that this run may change the cluster.
pub(crate) enum Unconfirmed {
    /// The API did not say who has the lock.
    Unreadable(KubeError),
    /// What it said keeps this run out.
    Denied(StepError),
}

impl From<KubeError> for Unconfirmed {
    fn from(error: KubeError) -> Self {
        Self::Unreadable(error)
    }
}

impl From<StepError> for Unconfirmed {
    fn from(error: StepError) -> Self {
        Self::Denied(error)
    }
}

impl From<Unconfirmed> for StepError {
    fn from(unconfirmed: Unconfirmed) -> Self {
        match unconfirmed {
            Unconfirmed::Unreadable(error) => error.into(),
            Unconfirmed::Denied(error) => error,
        }
    }
}

/// Fails unless this run may change the cluster now: it still holds the lock, or no live run does.
pub(crate) async fn confirm(kube: &Kube) -> Result<(), Unconfirmed> {
    let (context, kube) = (kube.context(), &kube.for_the_lock());
    let (lock, run) = (&Cluster::of(context)?.lock, context.run_name());
    let mut state = lock.lock().await;
    let is_clear = |(name, deadline): &(String, Deadline)| *name == run && !deadline.has_passed();
    if state.is_set_aside || state.clear.as_ref().is_some_and(is_clear) {
        return Ok(());
    }
    let kind = state.kind(kube).await?;
    if !state.held {
        tie_to_cluster(kube).await?;
        let first = kind.read(kube).await?;
        give_way_to_a_later_run(
            context,
            &state.wait_until_free(context, kube, kind, first).await?,
        )?;
        state.clear = Some((run, context.clock().deadline(RENEW_EVERY)));
        return Ok(());
    }
    // The wait for the API can be long, and the renewals must go on beside it.
    drop(state);
    for _ in 0..RACES {
        let deadline = context.clock().deadline(TRUSTED_FOR);
        match renew(context, kube, kind, None).await? {
            Renewal::Done => {
                let mut state = lock.lock().await;
                state.clear = state.held.then_some((run, deadline));
                return Ok(());
            }
            Renewal::Lost(error) => return Err(error.into()),
            Renewal::Raced => {}
        }
    }
    Err(StepError::transient("could not confirm that this run still holds the cluster's lock")
        .into())
}

/// The runs of a user who may not read namespaces are told apart by the CA alone.
async fn tie_to_cluster(kube: &Kube) -> Result<(), Unconfirmed> {
    let system = match kube.get::<Namespace>(None, "kube-system").await {
        Err(error) if error.is(StatusCode::FORBIDDEN) => None,
        found => found?,
    };
    let uid = system.and_then(|namespace| namespace.metadata.uid);
    Ok(uid.map_or(Ok(()), |uid| kube.context().tie_to_cluster(&uid))?)
}

impl LockState {
    pub(super) async fn kind(&mut self, kube: &Kube) -> Result<Kind, KubeError> {
        match self.kind {
            Some(kind) => Ok(kind),
            None => Ok(*self.kind.insert(Kind::in_use(kube).await?)),
        }
    }

    /// Clocks are never compared. A holder is dead once its record has stayed the same for a whole
    /// duration, counting only time in which the API answered, since only then could it renew.
    async fn wait_until_free(
        &mut self,
        context: &Context,
        kube: &Kube,
        kind: Kind,
        mut first: Reading,
    ) -> Result<Reading, StepError> {
        let other = first.holder.clone().filter(|holder| *holder != context.run_name());
        let has_expired = self.expired.as_ref().is_some_and(|it| !first.is_renewal_of(it));
        let Some(holder) = other.filter(|_| !has_expired) else {
            return Ok(first);
        };
        context.waiting(format!("the lock of {holder} to expire, if that run has died"));
        let (kube, limit) = (kube.without_retries(), context.clock().deadline(WATCH_LIMIT));
        let mut silent_for = Duration::ZERO;
        while silent_for < Duration::from_secs(DURATION_SECONDS) {
            context.clock().sleep(LOOK_EVERY).await;
            match kind.read(&kube).await {
                Ok(reading) if !reading.is_renewal_of(&first) => {
                    (first, silent_for) = (reading, silent_for + LOOK_EVERY)
                }
                Ok(Reading { holder: Some(holder), .. }) => {
                    return Err(locked(format!("the cluster is locked by {holder}")));
                }
                Ok(released) => return Ok(released),
                Err(error) if limit.has_passed() => return Err(error.into()),
                Err(_) => {}
            }
        }
        context.warn(format!("the lock of {holder} has expired"));
        self.expired = Some(first.clone());
        Ok(first)
    }
}

/// What a run decided and has pending is out of date if another has held the lock since it did.
fn give_way_to_a_later_run(context: &Context, reading: &Reading) -> Result<(), StepError> {
    match reading.last_holder.as_ref().filter(|last| **last != context.run_name()) {
        Some(other) if context.recall_for_run::<bool>(HELD)?.is_some() => {
            Err(context.overtaken(other))
        }
        _ => Ok(()),
    }
}

fn locked(message: String) -> StepError {
    StepError::new(ErrorKind::Locked, message)
        .help("let that run finish, or stop it; then run the same command again")
}
