//! What a snapshot says of time: how long its Jobs still run, and since when its pods have.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::snapshot::json::owner;

/// The annotation that tells the twin for how many seconds a Job's pod runs.
pub(crate) const RUNS_FOR: &str = "twin.replank/runs-for";
/// For a Job that does not say. It is long enough for the plan to find it running.
pub(super) const ASSUMED_MINUTES: u32 = 10;

/// Keeps the Jobs running into the rehearsal, and tells how many did not say for how long.
pub(super) fn keep_running(objects: &mut [Value]) -> usize {
    let seconds = |of: &Value| of["metadata"]["annotations"].get(RUNS_FOR).cloned();
    let assumed = json!((ASSUMED_MINUTES * 60).to_string());
    let (mut silent, mut lengths) = (0, Vec::new());
    for job in objects.iter_mut().filter(|object| object["kind"] == "Job") {
        let (uid, own) = (job["metadata"]["uid"].clone(), seconds(job));
        let Some(template) = job.pointer_mut("/spec/template") else { continue };
        let said = seconds(template).or(own);
        silent += usize::from(said.is_none());
        let length = said.unwrap_or_else(|| assumed.clone());
        annotate(template, &length);
        lengths.push((uid, length));
    }
    for pod in objects.iter_mut().filter(|it| it["kind"] == "Pod" && owner(it)["kind"] == "Job") {
        let of_job = lengths.iter().find(|(uid, _)| *uid == owner(pod)["uid"]).map(|it| &it.1);
        let length = seconds(pod).unwrap_or_else(|| of_job.unwrap_or(&assumed).clone());
        annotate(pod, &length);
    }
    silent
}

/// What is malformed stays so, for the twin to refuse.
fn annotate(pod: &mut Value, length: &Value) {
    let mut place = pod;
    for name in ["metadata", "annotations", RUNS_FOR] {
        if !place.is_null() && !place.is_object() {
            return;
        }
        place = &mut place[name];
    }
    *place = length.clone();
}

/// Moves the pods' times of start by as much as the twin's clock differs from the snapshot's.
pub(super) fn shift_starts(objects: &mut [Value], by: SignedDuration) {
    for start in objects.iter_mut().filter_map(|object| object.pointer_mut("/status/startTime")) {
        let time = start.as_str().and_then(|text| text.parse::<Timestamp>().ok());
        let seconds = time.map(|time| time.as_second().saturating_add(by.as_secs()));
        *start = json!(seconds.and_then(|it| Timestamp::from_second(it).ok()));
    }
}
