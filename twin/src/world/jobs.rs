//! The Job controller.

use serde_json::{Value, json};

use super::store::condition;
use super::workloads::{Orders, pod_from, status_with};
use super::{Key, Kind, World};
use crate::json::Lookup;

impl World {
    pub(super) fn keep_jobs(&mut self) {
        self.stirred(Kind::Job).iter().for_each(|key| self.keep_job(key));
    }

    fn keep_job(&mut self, key: &Key) {
        let is_open =
            |job: &&Value| ["Complete", "Failed"].iter().all(|end| condition(job, end) != "True");
        let Some(job) = self.store.get(Kind::Job, key).filter(is_open) else { return };
        let setting =
            |name: &str, default| job["spec"][name].as_u64().map_or(default, |it| it as usize);
        let pods = || self.pods_of(job).map(|(_, pod)| &pod["status"]);
        let in_phase = |phase: &str| pods().filter(|status| status["phase"] == phase).count();
        let (succeeded, failed) = (in_phase("Succeeded"), in_phase("Failed"));
        let containers = pods().flat_map(|status| status["containerStatuses"].items());
        let restarts: u64 = containers.filter_map(|it| it["restartCount"].as_u64()).sum();
        let mut active = self.members_of(job);
        active.retain(|pod| !pod.terminating);

        let left = setting("completions", 1).saturating_sub(succeeded);
        let end = if left == 0 {
            Some(json!({ "type": "Complete", "status": "True" }))
        } else if failed + restarts as usize > setting("backoffLimit", 6) {
            Some(json!({
                "type": "Failed", "status": "True", "reason": "BackoffLimitExceeded",
                "message": "Job has reached the specified backoff limit",
            }))
        } else {
            None
        };
        let runs = end.is_none() && job["spec"]["suspend"] != true;
        let wanted = if runs { left.min(setting("parallelism", 1)) } else { 0 };
        let counts = [("active", wanted), ("succeeded", succeeded), ("failed", failed)];
        let mut status = status_with(job, &counts);
        status.put(&["observedGeneration"], Value::Null);
        status.put(&["conditions"], end.map_or(Value::Null, |end| json!([end])));
        let stop = active.iter().skip(wanted).map(|pod| pod.key.clone()).collect();
        let new_pod = |_| pod_from(Kind::Job, job, &[("job-name", &key.name)]);
        let start = (active.len()..wanted).map(new_pod).collect();
        self.carry_out(Kind::Job, key, Orders { status, stop, start });
    }
}
