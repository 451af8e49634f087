//! Machines of a plain Ubuntu image, which reboot a minute after their deployment has ended.

use replank::rehearsal::twin::{Harm, Sample};
use serde_json::json;

use crate::fixture::{Fixture, sleep};
use crate::samples::SampleParts;

const WAITING: &str = "the reboot that follows provisioning";

/// As the generator writes it for any distro but `aks-…`.
fn plain_ubuntu(sample: &mut Sample) {
    let after = sample.after_mut();
    let model = after.apimodel.to_string().replace("aks-ubuntu", "ubuntu");
    let template = (after.template.to_string())
        .replace("write_files:", "write_files:\\n- path: /var/run/reboot-required");
    after.apimodel = model.parse().unwrap();
    after.template = template.parse().unwrap();
}

#[tokio::test(start_paused = true)]
async fn nothing_depends_on_a_new_machine_until_it_is_back_from_its_reboot() {
    for (sample, surge) in [("three-masters", "2"), ("one-master", "0"), ("scale-set", "1")] {
        let fixture = Fixture::with(sample, plain_ubuntu);
        let outcome = fixture.upgrade(&[("settle", "1s"), ("max_surge", surge)]).await;
        fixture.assert_upgraded(&outcome).await;
        // Any reboot that was still to come has now killed pods.
        sleep(300).await;
        fixture.assert_upgraded(&outcome).await;
        assert!(fixture.said(WAITING));
    }
}

/// Otherwise the test above would be held to nothing.
#[tokio::test(start_paused = true)]
async fn a_reboot_that_the_apimodel_does_not_foretell_kills_pods() {
    let fixture = Fixture::with("scale-set", |sample| {
        let apimodel = sample.after().apimodel.clone();
        plain_ubuntu(sample);
        sample.after_mut().apimodel = apimodel;
    });
    fixture.upgrade(&[("settle", "1s"), ("max_surge", "1")]).await;
    assert!(fixture.harm().iter().any(|it| matches!(it, Harm::PodKilled { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_the_operator_cordoned_has_a_cordoned_successor() {
    let fixture = Fixture::with("one-master", plain_ubuntu);
    let path = format!("/api/v1/nodes/{}", fixture.vm("web-0"));
    fixture.kube("PATCH", &path, json!({"spec": {"unschedulable": true}})).await;
    fixture.assert_upgraded(&fixture.upgrade(&[("max_surge", "2")]).await).await;
    let mut cordoned = Vec::new();
    for successor in ["web-2", "web-3"] {
        cordoned.push(fixture.node(successor).await["spec"]["unschedulable"] == true);
    }
    assert_eq!(cordoned, [true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_resumed_during_that_minute_waits_too() {
    for pool in ["master", "web"] {
        let fixture = Fixture::with("one-master", plain_ubuntu);
        let waiting = format!("{WAITING}, on k8s-{pool}");
        fixture.crash_when(&[], |fixture| fixture.said(&waiting)).await;
        let outcome = fixture.upgrade(&[]).await;
        sleep(300).await;
        fixture.assert_upgraded(&outcome).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_prebuilt_image_costs_no_wait() {
    let fixture = Fixture::of("scale-set");
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(!fixture.said(WAITING));
}
