//! What may stay on a drained node.

use super::*;

on_both!(sites:
    a_daemon_sets_ephemeral_volume_is_not_waited_for,
    a_daemon_sets_nfs_claim_hides_no_attached_disk,
    a_finished_pod_that_a_finalizer_holds_is_not_waited_for,
);

/// How many volumes the Node lists, and how many VolumeAttachments name it.
async fn attached(site: &Site, node: &str) -> [usize; 2] {
    let listed = items(&site.api.node(node).await["status"]["volumesAttached"]).len();
    let attachments = site.api.list(ATTACHMENTS).await;
    [listed, attachments.iter().filter(|it| it["spec"]["nodeName"] == node).count()]
}

async fn start_daemon(site: &Site, node: &str, volume: Value) {
    let mut spec = site.spec("logs");
    tie_to(&mut spec["template"], node);
    mount(&mut spec["template"], volume);
    site.create("daemonsets", "logs", spec).await;
    site.wait_for_pods("logs", 1).await;
    site.pods.start_counting("logs").await;
}

async fn a_daemon_sets_ephemeral_volume_is_not_waited_for(site: &Site) {
    let ([node, ..], disk) = (site.nodes(), disk_of(site.class_of_disks().await));
    start_daemon(
        site,
        node,
        json!({"name": "spool", "ephemeral": {"volumeClaimTemplate": {"spec": disk}}}),
    )
    .await;
    until("its disk is attached", async || attached(site, node).await == [1, 1]).await;

    succeeded(&site.operator().run(&site.drain(json!({"node": node}))).await);

    assert_eq!(attached(site, node).await, [1, 1]);
    assert_untouched(site, "logs", 1).await;
}

async fn a_daemon_sets_nfs_claim_hides_no_attached_disk(site: &Site) {
    let ([node, ..], share) = (site.nodes(), format!("{}-share", site.name));
    let (size, modes) = (json!({"storage": "1Gi"}), ["ReadWriteMany"]);
    let volume = json!({"capacity": size, "accessModes": modes, "nfs": {"server": "files.example", "path": "/logs"}});
    site.api.create(VOLUMES, json!({"metadata": {"name": share}, "spec": volume})).await;
    let claim = json!({"volumeName": share, "storageClassName": "", "accessModes": modes, "resources": {"requests": size}});
    site.create("persistentvolumeclaims", "share", claim).await;
    site.create("persistentvolumeclaims", "disk", disk_of(site.class_of_disks().await)).await;
    let claimed = |name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    start_daemon(site, node, claimed("share")).await;
    let mut ledger = site.spec("ledger");
    mount(&mut ledger["template"], claimed("disk"));
    site.start("statefulsets", ledger, &[node]).await;
    until("the disk is attached", async || attached(site, node).await == [1, 1]).await;

    succeeded(&site.operator().run(&site.drain(json!({"node": node}))).await);

    assert_eq!(attached(site, node).await, [0, 0]);
    assert_untouched(site, "logs", 1).await;
}

async fn a_finished_pod_that_a_finalizer_holds_is_not_waited_for(site: &Site) {
    let ([node, ..], mut pod) = (site.nodes(), site.template("build"));
    pod["metadata"]["name"] = json!("build");
    pod["metadata"]["finalizers"] = json!(["shop.example/archive-logs"]);
    (pod["spec"]["nodeName"], pod["spec"]["restartPolicy"]) = (json!(node), json!("Never"));
    let pod = site.api.create(&site.path("pods"), pod).await;
    site.wait_for_pods("build", 1).await;
    finish(site, &pod).await;

    succeeded(&site.operator().run(&site.drain(json!({"node": node}))).await);
    site.api.delete(&path_of(&pod)).await;
    succeeded(&site.operator().run(&site.drain(json!({"node": node}))).await);

    assert!(is_terminating(&site.get("pods/build").await));
}
