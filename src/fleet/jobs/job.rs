//! One cluster's Job: found or started, followed, stopped, and its result taken home.
//!
//! All that is known of it is in the management cluster, so any machine can go on from wherever another stopped.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use replank_engine::{Context, Status, StepError};
use replank_fleet::Ending;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::bundle::Bundle;
use super::follow::{End, follow};
use super::management::Management;
use super::objects::{INPUTS, JOB, LAUNCH, Objects, STOP_AT};
use super::settings::Settings;
use super::standing::{self, Standing};
use super::{claim, ending, results};

/// The annotation that names the fleet's run which has taken an ended Job's result.
const SEEN_BY: &str = "replank/seen-by";
/// The annotation that has the ending of a run that succeeded, in case the fleet dies before it has recorded that.
const SUCCESS: &str = "replank/success";
/// How long a Job is kept for its log, once its result has been taken.
const KEPT_SECONDS: u64 = 7 * 24 * 3600;
/// How often other commands may replace the Job under this one.
const RACES: usize = 5;
const AGAIN: &str = "run the same command again to resume";

pub(super) struct ClusterJob<'a> {
    pub context: &'a Context,
    pub api: &'a Management<'a>,
    pub settings: &'a Settings,
    pub name: &'a str,
    pub bundle: &'a Bundle,
    /// The time that `--stop-after` names.
    pub stop_at: Option<Timestamp>,
}

impl ClusterJob<'_> {
    /// Fails unless a Job could be started. `true` if one has been, and nobody has seen how it ended.
    pub async fn prepare(&self) -> Result<bool, StepError> {
        let launch = self.new_launch();
        let (objects, packed) = (self.objects(&launch), self.pack(&launch)?);
        if let Some(job) = self.api.get::<Job>(self.name).await?
            && self.has_an_answer_to_give(&job).await?
        {
            return Ok(true);
        }
        self.api.try_out(&objects.job(self.stop_at)?).await?;
        claim::try_out(self.api, &objects.claim()?).await?;
        self.api.try_out(&objects.secret(None, packed)?).await?;
        self.api.try_out(&objects.account(None)?).await?;
        self.api.try_out(&objects.role(None)?).await?;
        Ok(false)
    }

    pub async fn run(&self) -> Result<Ending, StepError> {
        for _ in 0..RACES {
            let Some(job) = self.api.get::<Job>(self.name).await? else {
                results::take_all(self).await?;
                match self.start().await? {
                    Some(job) => return self.follow_to_the_end(&job).await,
                    None => continue,
                }
            };
            if !standing::is_stopped(&job) && !self.has_ended(&job).await? {
                if !self.is_this_run(&job) {
                    return Err(self.busy());
                }
                self.context.log(format!("following the Job {}, which is under way", self.name));
                return self.follow_to_the_end(&job).await;
            }
            if let Some(ending) = self.answer_of_earlier(&job).await? {
                return Ok(ending);
            }
            self.api.delete(&job).await?;
        }
        Err(self.busy())
    }

    /// Ends the pod as a signal would end a run here, and takes the credentials away.
    pub async fn stop(&self) -> Result<Ending, StepError> {
        match self.api.get::<Job>(self.name).await? {
            Some(job) if self.is_this_run(&job) && !job.annotations().contains_key(SEEN_BY) => {
                self.set_suspended(&job, true).await?;
                self.follow_to_the_end(&job).await
            }
            _ => Ok(ending(Status::Interrupted, "its Job was not started", AGAIN)),
        }
    }

    /// Whether its run was given this command's `--stop-after`, or an earlier one.
    pub async fn stops_by_itself(&self) -> Result<bool, StepError> {
        let job = self.api.get::<Job>(self.name).await?;
        let own = job.and_then(|it| it.annotations().get(STOP_AT)?.parse::<Timestamp>().ok());
        let is_soon =
            |(own, ours): (Timestamp, _)| own.duration_since(ours) < SignedDuration::from_mins(1);
        Ok(own.zip(self.stop_at).is_some_and(is_soon))
    }

    async fn has_an_answer_to_give(&self, job: &Job) -> Result<bool, StepError> {
        if job.annotations().contains_key(SEEN_BY) || standing::is_stopped(job) {
            return Ok(false);
        }
        if !self.has_ended(job).await? {
            return if self.is_this_run(job) { Ok(true) } else { Err(self.busy()) };
        }
        let secret = self.api.get::<Secret>(launch_of(job)).await?;
        let report = secret.as_ref().map(results::report).transpose()?.flatten();
        let is_wanted = self.is_this_run(job) && !self.bundle.task.fresh;
        Ok(is_wanted && report.is_none_or(|it| is_news(&it.ending)))
    }

    /// `None` if another command was quicker.
    async fn start(&self) -> Result<Option<Job>, StepError> {
        let launch = self.new_launch();
        let (objects, packed) = (self.objects(&launch), self.pack(&launch)?);
        claim::provide(self.context, self.api, &objects.claim()?).await?;
        let Some(job) = self.api.create(&objects.job(self.stop_at)?).await? else {
            return Ok(None);
        };
        self.api.create(&objects.account(Some(&job))?).await?;
        self.api.create(&objects.role(Some(&job))?).await?;
        self.api.create(&objects.binding(Some(&job))?).await?;
        self.api.create(&objects.secret(Some(&job), packed)?).await?;
        if !self.set_suspended(&job, false).await? {
            return Ok(None);
        }
        self.context.log(format!("started the Job {} in {}", self.name, self.api.namespace));
        Ok(Some(job))
    }

    /// The ending of a Job that no longer runs, unless it is one to start anew after.
    async fn answer_of_earlier(&self, job: &Job) -> Result<Option<Ending>, StepError> {
        let is_wanted = self.is_this_run(job) && !self.bundle.task.fresh;
        if let Some(seen_by) = job.annotations().get(SEEN_BY) {
            let success =
                job.annotations().get(SUCCESS).and_then(|it| serde_json::from_str(it).ok());
            results::take_all(self).await?;
            return Ok(success.filter(|_| is_wanted && *seen_by == self.context.run_name()));
        }
        let ending = self.follow_to_the_end(job).await?;
        let answer = Some(ending).filter(|it| is_wanted && is_news(it));
        if answer.is_some() {
            self.context.log(format!("the Job {} ended while nobody followed it", self.name));
        }
        Ok(answer)
    }

    async fn follow_to_the_end(&self, job: &Job) -> Result<Ending, StepError> {
        let end = follow(self, job).await?;
        if let End::Stuck { .. } = end {
            // Left as it is, it might start at any time, long after the fleet has given it up.
            self.set_suspended(job, true).await?;
        }
        let secret = self.api.get::<Secret>(launch_of(job)).await?;
        let reported = secret.as_ref().map(|it| results::take(self, it)).transpose()?.flatten();
        let ending = match reported {
            Some(ending) => ending,
            None => self.ending_without_report(job, end).await?,
        };
        let success = (ending.status == Status::Succeeded).then(|| json!(ending).to_string());
        let seen = json!({
            "metadata": {"uid": job.uid(), "annotations": {SEEN_BY: self.context.run_name(), SUCCESS: success}},
            "spec": {"ttlSecondsAfterFinished": KEPT_SECONDS},
        });
        self.api.patch::<Job>(self.name, &seen).await?;
        if let Some(secret) = secret {
            self.api.delete(&secret).await?;
        }
        Ok(ending)
    }

    async fn ending_without_report(&self, job: &Job, end: End) -> Result<Ending, StepError> {
        let Self { name, api, .. } = self;
        let now = api.get::<Job>(name).await?.filter(|it| it.uid() == job.uid());
        // Another command that followed the Job has taken the report.
        let success = now.as_ref().and_then(|it| it.annotations().get(SUCCESS));
        if let Some(success) = success.and_then(|it| serde_json::from_str(it).ok()) {
            return Ok(success);
        }
        let see = |what: &str| format!("see `kubectl -n {} {what}`; then {AGAIN}", api.namespace);
        Ok(match end {
            End::Stopped => {
                ending(Status::Interrupted, format!("its Job {name} was stopped"), AGAIN)
            }
            End::Ended(how) => ending(
                Status::Failed,
                format!("its Job {name} left no result: {how}"),
                see(&format!("logs job/{name}")),
            ),
            End::Stuck { what, after } => ending(
                Status::Failed,
                format!("gave up after {after} of waiting for {what}"),
                see("get events"),
            ),
        })
    }

    async fn has_ended(&self, job: &Job) -> Result<bool, StepError> {
        Ok(matches!(standing::of(job, &self.pods(job).await?), Standing::Ended(_)))
    }

    pub async fn pods(&self, job: &Job) -> Result<Vec<Pod>, StepError> {
        self.api.labelled(LAUNCH, launch_of(job)).await
    }

    pub async fn secrets(&self) -> Result<Vec<Secret>, StepError> {
        self.api.labelled(JOB, self.name).await
    }

    async fn set_suspended(&self, job: &Job, suspend: bool) -> Result<bool, StepError> {
        let patch = json!({"metadata": {"uid": job.uid()}, "spec": {"suspend": suspend}});
        self.api.patch::<Job>(self.name, &patch).await
    }

    fn is_this_run(&self, job: &Job) -> bool {
        job.annotations().get(INPUTS) == Some(&self.bundle.digest)
    }

    fn pack(&self, launch: &str) -> Result<Vec<u8>, StepError> {
        self.bundle.pack(launch, &self.context.run_name())
    }

    fn new_launch(&self) -> String {
        let moment = format!("{} {}", self.context.host().operator, self.context.clock().now());
        format!("{}-{:.8x}", self.name, Sha256::digest(moment))
    }

    fn objects<'a>(&'a self, launch: &'a str) -> Objects<'a> {
        let Self { settings, bundle, name: job, context, .. } = self;
        Objects { settings, bundle, job, launch, operator: &context.host().operator }
    }

    fn busy(&self) -> StepError {
        let Self { name, api, .. } = self;
        StepError::failed(format!(
            "the Job {name} is at work on this cluster with another pipeline or other inputs"
        ))
        .help(format!(
            "let it end, or stop it with `kubectl -n {} delete job {name}`",
            api.namespace
        ))
    }
}

/// What a suspended or locked run waited for may have come since, so that is no answer to a later command.
fn is_news(ending: &Ending) -> bool {
    matches!(ending.status, Status::Succeeded | Status::Failed | Status::Refused)
}

/// A Job that replank has not made has no such label, and no pod or Secret goes by this name.
fn launch_of(job: &Job) -> &str {
    job.labels().get(LAUNCH).map_or("none", String::as_str)
}
