//! The eviction subresource.

use serde_json::json;

use super::discovery::EVICTION_V1;
use super::objects::check_preconditions;
use super::status::Status;
use super::{Answer, Request, status};
use crate::cluster::controllers::budgets::EvictionDecision;
use crate::cluster::{Key, Kind, is_dry_run};
use crate::json::Lookup;

impl Request<'_> {
    pub(super) fn evict(&mut self, key: &Key) -> Answer {
        let eviction = self.body()?;
        let known_version = match eviction["apiVersion"].text() {
            "" | "policy/v1beta1" => true,
            "policy/v1" => self.minor >= EVICTION_V1,
            _ => false,
        };
        if !known_version || eviction["kind"].filled().is_some_and(|kind| kind != "Eviction") {
            return Err(Status::bad_request(
                "the body cannot be handled as an Eviction of this server",
            ));
        }
        if eviction["metadata"]["name"].text() != key.name {
            return Err(Status::bad_request("name in URL does not match name in Eviction object"));
        }
        if let Some(denial) = self.cluster.refusal_of_eviction(key) {
            return Err(denial.into());
        }
        let pod = self.find(Kind::Pod, key)?;
        match self.cluster.judge_eviction(pod) {
            EvictionDecision::Allowed => {}
            EvictionDecision::SeveralBudgets => {
                let message = "This pod has more than one PodDisruptionBudget, which the eviction \
                               subresource does not support.";
                return Err(Status::new(500, "", message));
            }
            EvictionDecision::Refused { budget, healthy, desired } => {
                let cause = format!(
                    "The disruption budget {budget} needs {desired} healthy pods and has \
                     {healthy} currently"
                );
                let message = "Cannot evict pod as it would violate the pod's disruption budget.";
                let details =
                    json!({ "causes": [{ "reason": "DisruptionBudget", "message": cause }] });
                return Err(Status::new(429, "TooManyRequests", message).with_details(details));
            }
        }
        let options = &eviction["deleteOptions"];
        check_preconditions(Kind::Pod, pod, &options["preconditions"])?;
        if !is_dry_run(self.call) {
            self.cluster.evict(key, options["gracePeriodSeconds"].as_u64());
            self.cluster.run_controllers();
        }
        Ok(status::success(201))
    }
}
