//! A new twin for each case, on a paused clock.

use std::time::Duration;

use replank_engine::host::Clock;
use replank_twin::{Fault, Outcome, Twin, samples};

use super::{AGENTS, Api, Cluster, Platform, Site, VERSION};

const CASE_LIMIT: Duration = Duration::from_secs(3600);

pub struct Simulated {
    twin: Twin,
    api: Api,
    clock: Clock,
}

pub fn run(case: impl AsyncFnOnce(&Simulated)) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let mut description =
            samples::get_at("three-masters", VERSION, VERSION).unwrap().description;
        (description.workloads, description.nodes) = (Vec::new(), Vec::new());
        description.autoscaler = None;
        let clock = Clock::simulated(description.start);
        let twin = Twin::new(description).unwrap();
        let api = Api(kube::Client::new(twin.kubernetes(), "default"));
        let cluster = Simulated { twin, api, clock };
        tokio::time::timeout(CASE_LIMIT, case(&cluster)).await.expect("the case did not end");
    });
}

pub fn on_site(case: impl AsyncFnOnce(&Site)) {
    run(async |cluster| {
        let nodes = [AGENTS[0], AGENTS[1], AGENTS[2]].map(str::to_owned);
        let platform = Platform::Twin(cluster.twin.clone());
        let site = Site::open("shop", nodes, cluster.api.clone(), cluster.clock, platform).await;
        Box::pin(case(&site)).await;
    });
}

/// The twin asks for no credentials, so it is told to answer as RBAC would.
pub(super) fn forbid_evictions(twin: &Twin) {
    twin.inject(Fault::Request {
        method: "POST".to_owned(),
        path_contains: "/eviction".to_owned(),
        skip: 0,
        times: u32::MAX,
        outcome: Outcome::Status(403),
    });
}

impl Cluster for Simulated {
    const A_WHILE: &str = "45s";

    fn api(&self) -> &Api {
        &self.api
    }

    fn clock(&self) -> Clock {
        self.clock
    }

    async fn power_off(&self, agent: &str) {
        self.twin.inject(Fault::PowerOff { vm: agent.to_owned() });
    }

    async fn reboot(&self, agent: &str) {
        self.twin.reboot(agent);
    }

    async fn stop_etcd(&self, master: &str) {
        self.twin.inject(Fault::EtcdMemberDown { vm: master.to_owned() });
    }

    async fn add_etcd_member(&self) {
        self.twin.add_etcd_member();
    }

    async fn remove_etcd_member(&self) {
        self.twin.remove_etcd_member();
    }
}
