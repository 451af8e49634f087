//! What overlaps, in simulated time. Real time is for the benchmarks.

use replank::rehearsal::twin::Api;

use crate::fixture::{Fixture, resize};
use crate::samples::SampleParts;

fn larger(core_quota: u32) -> Fixture {
    Fixture::with("three-masters", |sample| {
        resize(sample, "web", 6);
        sample.azure_mut().core_quota = core_quota;
    })
}

/// The most agents of the cluster that there were at once, in each pool and in all.
async fn peaks(fixture: &Fixture, inputs: &[(&str, &str)]) -> [usize; 3] {
    let peaks = std::cell::Cell::new([0; 3]);
    let watch = fixture.until(|fixture| {
        let machines = fixture.twin().machines();
        let count = |pool: &str| {
            machines.iter().filter(|it| !it.foreign && it.pool.as_deref() == Some(pool)).count()
        };
        let (now, before) =
            ([count("web"), count("web2"), count("web") + count("web2")], peaks.get());
        peaks.set(std::array::from_fn(|at| now[at].max(before[at])));
        false
    });
    tokio::select! {
        outcome = fixture.upgrade(inputs) => fixture.assert_upgraded(&outcome).await,
        () = watch => {}
    }
    assert_eq!([fixture.twin().fewest_ready("web"), fixture.twin().fewest_ready("web2")], [6, 2]);
    peaks.get()
}

#[tokio::test(start_paused = true)]
async fn pools_go_side_by_side_within_the_quota() {
    let surge = ("max_surge", "3");
    assert_eq!(peaks(&larger(100), &[surge]).await, [9, 3, 12]);
    assert_eq!(peaks(&larger(100), &[surge, ("side_by_side", "false")]).await, [9, 3, 11]);

    // Twelve VMs of two cores are there, with the other cluster's.
    let fixture = larger(24 + 4);
    assert_eq!(peaks(&fixture, &[surge]).await, [7, 3, 10]);
    assert!(fixture.said("the quota leaves 4 cores, so the pool web surges by 1, not 3"));
    assert_eq!(peaks(&larger(24 + 2), &[surge]).await, [7, 3, 9]);
}

#[tokio::test(start_paused = true)]
async fn an_old_disk_goes_while_the_next_machine_is_under_way_and_no_deployment_stays() {
    let fixture = Fixture::of("three-masters");
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    let requests =
        Vec::from_iter(fixture.twin().requests().into_iter().filter(|it| it.api == Api::Arm));
    let place = |method: &str, part: &str| {
        requests.iter().position(|it| it.method == method && it.path.contains(part)).unwrap()
    };
    let next_deployment = place("PUT", &format!("deployments/replank-{}", fixture.vm("web-4")));
    assert!(next_deployment < place("DELETE", &format!("disks/{}_", fixture.vm("web-0"))));
    let history =
        fixture.azure("GET", "Microsoft.Resources/deployments", serde_json::Value::Null).await;
    assert!(!history.to_string().contains("replank-"), "{history}");
}

#[tokio::test(start_paused = true)]
async fn the_machines_under_way_share_one_poll_of_their_nodes() {
    let fixture = Fixture::of("1x12");
    fixture
        .assert_upgraded(&fixture.upgrade(&[("max_surge", "100%"), ("canary", "false")]).await)
        .await;
    let successor = format!("/nodes/{}", fixture.vm("a-12"));
    let looks = fixture.twin().requests().iter().filter(|it| it.path.ends_with(&successor)).count();
    // By itself it would be looked for some two hundred times.
    assert!((1..40).contains(&looks), "{looks}");
}
