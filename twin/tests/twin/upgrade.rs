//! A careful upgrade does no harm, and is the same for the same seed.

use replank_twin::{Twin, samples};
use serde_json::json;

use crate::operator::*;

pub async fn upgrade(operator: &Operator) {
    let old: Vec<_> = operator.twin.machines().into_iter().filter(|it| !it.foreign).collect();
    let (masters, agents): (Vec<_>, Vec<_>) =
        old.iter().partition(|machine| machine.pool.as_deref() == Some("master"));
    for (index, master) in masters.iter().enumerate() {
        let (slice, os_disk) =
            (operator.master_slice(index).await, operator.os_disk(&master.name).await);
        operator.drain(&master.name).await;
        operator.remove(VMS, &master.name).await;
        operator.deploy(slice).await.unwrap();
        operator.remove(DISKS, &os_disk).await;
        operator.patch_node(&master.name, json!({ "spec": { "unschedulable": null } })).await;
        assert_eq!(operator.etcd_health(&master.name).await.body, json!({ "health": "true" }));
        assert_eq!(operator.machine(&master.name).unwrap().data_disks, master.data_disks);
    }
    for agent in agents {
        let pool = agent.pool.as_deref().unwrap();
        let index: usize = agent.name.rsplit('-').next().unwrap().parse().unwrap();
        let os_disk = operator.os_disk(&agent.name).await;
        operator.deploy(operator.slice(pool, index + 20)).await.unwrap();
        sleep(40).await;
        operator.drain(&agent.name).await;
        operator.remove(VMS, &agent.name).await;
        operator.remove(DISKS, &os_disk).await;
        sleep(180).await;
        operator.remove(NICS, &operator.nic(pool, index)).await;
    }

    assert_eq!(operator.twin.harm(), []);
    let profile = &operator.after.apimodel["properties"]["orchestratorProfile"];
    let target = text(&profile["orchestratorVersion"]);
    let new: Vec<_> = operator.twin.machines().into_iter().filter(|it| !it.foreign).collect();
    assert_eq!(new.len(), old.len());
    assert!(new.iter().all(|it| it.ready && it.version.as_deref() == Some(target)), "{new:?}");
    assert_eq!(operator.read("/version").await["gitVersion"], format!("v{target}"));
}

#[tokio::test(start_paused = true)]
async fn every_sample_starts_settled() {
    for name in samples::names().iter().chain([&samples::IMAGE]) {
        let twin = Twin::new(samples::get(name).unwrap().description).unwrap();
        assert_eq!(twin.harm(), []);
        assert_eq!(twin.elapsed().as_secs(), 0);
        assert_eq!(twin.requests(), []);
        assert!(twin.machines().iter().all(|machine| machine.ready != machine.foreign));
        let pods =
            send(twin.kubernetes(), "GET", "/api/v1/pods", &[], String::new()).await.unwrap().body;
        let pods = items(&pods["items"]);
        assert!(pods.iter().all(|pod| readiness(pod) == "True"));
        let autoscalers =
            pods.iter().filter(|it| it["metadata"]["labels"]["app"] == "cluster-autoscaler");
        assert_eq!(autoscalers.count(), 1);
    }
    assert!(samples::get("no-such-sample").is_none());
}

#[tokio::test(start_paused = true)]
async fn three_masters_upgrade_without_harm() {
    let operator = Operator::on_hub();
    upgrade(&operator).await;
    let fewest = ["master", "web", "web2"].map(|pool| operator.twin.fewest_ready(pool));
    assert_eq!(fewest, [2, 3, 2]);
}

#[tokio::test(start_paused = true)]
async fn one_master_upgrades_without_harm() {
    let operator = Operator::on_azure();
    upgrade(&operator).await;
    assert_eq!(operator.twin.fewest_ready("master"), 0);
}

#[tokio::test(start_paused = true)]
async fn the_smallest_and_the_widest_sample_upgrade_without_harm() {
    for (name, fewest) in [("minimal", [2, 1]), ("five-masters", [4, 2])] {
        let operator = Operator::of(name, |description| description.autoscaler = None);
        upgrade(&operator).await;
        assert_eq!(["master", "web"].map(|pool| operator.twin.fewest_ready(pool)), fewest);
    }
}

#[tokio::test(start_paused = true)]
async fn the_seed_decides_the_run() {
    let run = async |seed| {
        let operator = Operator::of("one-master", |it| (it.seed, it.autoscaler) = (seed, None));
        upgrade(&operator).await;
        (operator.twin.requests(), operator.twin.machines(), operator.pods("").await)
    };
    let first = run(1).await;
    assert_eq!(first, run(1).await);
    assert_ne!(first.1, run(2).await.1);
}

#[test]
fn a_twin_outlives_its_runtime() {
    let runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap()
    };
    let operator = runtime().block_on(async {
        let operator = Operator::on_hub();
        sleep(1000).await;
        operator.delete(VMS, &operator.vm("master", 0)).await;
        operator
    });
    assert_eq!(operator.twin.elapsed().as_secs(), 1000);
    runtime().block_on(async {
        assert_eq!(operator.get(VMS, &operator.vm("master", 0)).await.status, 200);
        sleep(96).await;
        assert_eq!(operator.get(VMS, &operator.vm("master", 0)).await.status, 404);
    });
}
