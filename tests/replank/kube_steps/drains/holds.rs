//! A Job with no retry left, and pods that are marked not to be evicted.

use replank_engine::Status;

use super::*;

on_both!(sites:
    a_job_with_no_retry_left_is_waited_for,
    a_waived_job_is_ended,
    a_job_with_a_retry_left_is_evicted_and_then_has_none,
    marked_pods_stay_until_each_is_waived,
);

const NO_RETRY: &str = "its Job has no retry left";

/// Starts the Job `export`, and gives its pod.
async fn start_job(site: &Site, retries: u32) -> Value {
    let mut template = site.template("export");
    template["spec"]["restartPolicy"] = json!("Never");
    template["metadata"]["annotations"] = json!({"twin.replank/runs-for": "86400"});
    site.create("jobs", "export", json!({"backoffLimit": retries, "template": template})).await;
    let pod = site.wait_for_pods("export", 1).await.remove(0);
    site.pods.start_counting("export").await;
    pod
}

async fn job_is(site: &Site, end: &str) -> bool {
    let job = site.get("jobs/export").await;
    items(&job["status"]["conditions"]).iter().any(|it| it["type"] == end && it["status"] == "True")
}

async fn a_job_with_no_retry_left_is_waited_for(site: &Site) {
    let pod = start_job(site, 0).await;
    let node = node_of(&pod);
    assert_plan_only_warns(site, node, &["do_not_evict"]).await;

    let outcome =
        site.operator().run(&site.drain(json!({"node": node, "timeout": site.a_while()}))).await;
    ended(&outcome, Status::Failed, &[name(&pod), NO_RETRY, "do_not_evict:"]);
    assert_in_service(site, node).await;

    let mut run = site.operator().start(&site.drain(json!({"node": node})));
    run.waits_for(NO_RETRY).await;
    assert_untouched(site, "export", 1).await;
    finish(site, &pod).await;
    succeeded(&run.ends().await);
    until("the Job is complete", async || job_is(site, "Complete").await).await;
}

async fn a_waived_job_is_ended(site: &Site) {
    let pod = start_job(site, 0).await;
    let waiver = format!("do_not_evict:{}/export", site.namespace);

    succeeded(
        &site
            .operator()
            .run(&site.drain(json!({"node": node_of(&pod), "skip_checks": [waiver]})))
            .await,
    );

    until("the Job has failed", async || job_is(site, "Failed").await).await;
}

async fn a_job_with_a_retry_left_is_evicted_and_then_has_none(site: &Site) {
    let first = start_job(site, 1).await;

    succeeded(&site.operator().run(&site.drain(json!({"node": node_of(&first)}))).await);

    let second = site.wait_for_pods("export", 1).await.remove(0);
    let with = json!({"node": node_of(&second), "timeout": site.a_while()});
    ended(
        &site.operator().run(&site.drain(with)).await,
        Status::Failed,
        &[name(&second), NO_RETRY],
    );
    assert!(!job_is(site, "Failed").await);
}

async fn marked_pods_stay_until_each_is_waived(site: &Site) {
    let [node, ..] = site.nodes();
    let marks = [
        ("render", "annotations", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        ("train", "annotations", "karpenter.sh/do-not-disrupt", "true"),
        ("backup", "labels", "cluster.x-k8s.io/drain", "wait-completed"),
    ];
    for (app, place, key, value) in marks {
        let mut spec = site.spec(app);
        spec["template"]["metadata"][place][key] = json!(value);
        site.start("deployments", spec, &[node]).await;
    }
    assert_plan_only_warns(site, node, &["do_not_evict"]).await;

    let outcome =
        site.operator().run(&site.drain(json!({"node": node, "timeout": site.a_while()}))).await;
    for (app, _, key, value) in marks {
        ended(&outcome, Status::Failed, &[&format!("it is marked {key}={value}")]);
        assert_untouched(site, app, 1).await;
    }

    let waivers = marks.map(|(app, ..)| format!("do_not_evict:{}/{app}", site.namespace));
    succeeded(
        &site.operator().run(&site.drain(json!({"node": node, "skip_checks": waivers}))).await,
    );
    for (app, ..) in marks {
        assert_moved_off(site, node, app, 1).await;
        assert_eq!(site.pods.extremes(app).await.fewest_ready, 1);
    }
}
