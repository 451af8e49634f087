//! The leader elections of the control plane. Times are compared only with the cluster's own.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Endpoints, Pod};
use kube::ResourceExt;
use serde_json::Value;

/// A new leader lists the whole cluster before it acts.
const WARM_UP: SignedDuration = SignedDuration::from_secs(15);
/// A pod that has been unready for longer is broken, and waiting will not fix it.
const RESTART: SignedDuration = SignedDuration::from_secs(120);
const DEFAULT_LEASE_SECONDS: u64 = 15;

/// One leader's time in office.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Term {
    acquired: Option<Timestamp>,
    pub renewed: Option<Timestamp>,
    /// For how long a renewal shows that it is alive: longer than it takes to the next.
    pub counts_for: Duration,
}

impl Term {
    fn new(acquired: Option<Timestamp>, renewed: Option<Timestamp>, seconds: Option<u64>) -> Self {
        let counts_for = Duration::from_secs(seconds.unwrap_or(DEFAULT_LEASE_SECONDS).max(3)) / 3;
        Self { acquired, renewed, counts_for }
    }

    pub fn of_lease(lease: Lease) -> Self {
        let spec = lease.spec.unwrap_or_default();
        let seconds = spec.lease_duration_seconds.and_then(|it| it.try_into().ok());
        Self::new(spec.acquire_time.map(|it| it.0), spec.renew_time.map(|it| it.0), seconds)
    }

    /// Where the record was kept before there were Leases.
    pub fn of_endpoints(endpoints: &Endpoints) -> Option<Self> {
        let record = endpoints.annotations().get("control-plane.alpha.kubernetes.io/leader")?;
        let record: Value = serde_json::from_str(record).unwrap_or_default();
        let time = |key: &str| record[key].as_str()?.parse().ok();
        Some(Self::new(
            time("acquireTime"),
            time("renewTime"),
            record["leaseDurationSeconds"].as_u64(),
        ))
    }

    pub fn has_just_begun(&self) -> bool {
        self.acquired.zip(self.renewed).is_some_and(|(from, to)| from.duration_until(to) < WARM_UP)
    }
}

/// Whether the pod stopped being ready only a moment before `now`.
pub(crate) fn is_restarting(pod: &Pod, now: Timestamp) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let since = match conditions.find(|condition| condition.type_ == "Ready") {
        Some(ready) if ready.status == "True" => return false,
        Some(ready) => ready.last_transition_time.as_ref(),
        None => None,
    };
    let since = since.or(pod.metadata.creation_timestamp.as_ref());
    since.is_some_and(|since| since.0.duration_until(now) < RESTART)
}
