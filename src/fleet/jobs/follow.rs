//! Follows a Job until no pod of it will run any more, and says what is waited for meanwhile.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use replank_engine::{StepError, TimeSpan};

use super::claim;
use super::job::ClusterJob;
use super::objects::GRACE_SECONDS;
use super::standing::{self, Cause, Standing};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Why a Job is followed no further.
pub(super) enum End {
    /// With how its last pod ended.
    Ended(String),
    Stopped,
    Stuck {
        what: String,
        after: TimeSpan,
    },
}

/// A running pod has no deadline here, since each wait of its run has its own.
pub(super) async fn follow(cluster: &ClusterJob<'_>, followed: &Job) -> Result<End, StepError> {
    let ClusterJob { context, api, name, settings, .. } = cluster;
    let (clock, limit) = (context.clock(), settings.start_timeout);
    let (mut last, mut since) = (None, clock.deadline(limit));
    loop {
        let job = api.get::<Job>(name).await?.filter(|it| it.uid() == followed.uid());
        let job = job.unwrap_or_else(|| standing::as_deleted(followed));
        let standing = standing::of(&job, &cluster.pods(&job).await?);
        if last.replace(std::mem::discriminant(&standing)) != last {
            since = clock.deadline(limit);
        }
        let (what, limit) = match standing {
            Standing::Ended(how) => return Ok(End::Ended(how)),
            Standing::Stopped => return Ok(End::Stopped),
            Standing::Running { pod } => {
                let line = api.last_line(&pod).await;
                let said = line.as_deref().map_or(pod.as_str(), without_time);
                (format!("its run ({said})"), Duration::MAX)
            }
            Standing::Stopping { pod, node } => (
                format!("the pod {pod} on {node} to stop"),
                limit.saturating_add(Duration::from_secs(GRACE_SECONDS)),
            ),
            Standing::Starting { what, cause: Cause::Hopeless } => (what, Duration::ZERO),
            Standing::Starting { what, cause: Cause::Said } => (what, limit),
            Standing::Starting { what, cause: Cause::InEventsOf(uid) } => {
                let said = claim::obstacle(api, name).await?.or(api.warning(&uid).await);
                (format!("{what}{}", said.map(|it| format!(" ({it})")).unwrap_or_default()), limit)
            }
        };
        if since.elapsed() >= limit {
            return Ok(End::Stuck { what, after: TimeSpan(limit) });
        }
        context.waiting(what);
        clock.sleep((since.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
    }
}

fn without_time(line: &str) -> &str {
    let parts = line.split_once(' ').filter(|(time, _)| time.parse::<Timestamp>().is_ok());
    parts.map_or(line, |(_, text)| text)
}
