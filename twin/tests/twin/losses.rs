//! The harm of evicting a pod that should stay, and of deleting a machine that holds data.

use replank_twin::Harm;
use serde_json::{Value, json};

use crate::objects::*;
use crate::operator::*;

const SAFE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn folder(path: &str, read_only: bool) -> Value {
    mounting(json!({ "hostPath": { "path": path } }), read_only)
}

/// Evicts every pod of the first agent once, and deletes its VM.
async fn harm_of_replacing(operator: Operator) -> Vec<String> {
    let node = operator.vm("web", 0);
    operator.cordon(&node).await;
    for pod in operator.pods(&format!("fieldSelector=spec.nodeName%3D{node}")).await {
        operator.evict(&pod).await;
    }
    sleep(60).await;
    operator.delete(VMS, &node).await;
    operator.harm()
}

#[tokio::test(start_paused = true)]
async fn a_written_folder_is_lost_with_its_machine() {
    let on_first = |name, spec| pod(name, with(spec, json!({ "nodeName": WEB_0 })));
    let operator = cluster([
        on_first("archive", folder("/srv/archive", false)),
        on_first("reader", folder("/srv/archive", true)),
        on_first("logs", folder("/var/log/pods", false)),
        on_first("socket", folder("/srv/agent.sock", false)),
        annotated(on_first("cache", folder("/srv/cache", false)), SAFE, "true"),
        workload("DaemonSet", "agent", 1, folder("/srv/agent", false)),
    ]);
    let lost = format!("Pod default/archive lost its data in the folder /srv/archive on {WEB_0}");
    assert_eq!(harm_of_replacing(operator).await, [lost]);
}

#[tokio::test(start_paused = true)]
async fn a_local_volume_is_lost_with_its_machine_even_if_no_pod_uses_it() {
    let pair =
        |name, node| [volume(name, local_to(node)), claim(name, json!({ "volumeName": name }))];
    let others =
        [workload("StatefulSet", "base", 1, claiming("used")), volume("free", local_to(WEB_0))];
    let operator =
        cluster([pair("used", WEB_0), pair("idle", WEB_0), pair("far", WEB_1), others].concat());
    assert_eq!(
        harm_of_replacing(operator).await,
        [
            format!(
                "PersistentVolumeClaim default/idle lost its data in the local volume idle on {WEB_0}"
            ),
            format!("StatefulSet default/base lost its data in the local volume used on {WEB_0}"),
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_machine_whose_data_disks_outlive_it_loses_nothing() {
    let operator = Operator::of("data-disks", |description| {
        let spec = with(
            folder("/srv/archive", false),
            json!({ "nodeSelector": { "agentpool": "store" } }),
        );
        description.objects = vec![workload("Deployment", "archive", 1, spec)];
    });
    let node = node_of(&operator.only_pod("archive").await).to_owned();
    operator.drain(&node).await;
    operator.delete(VMS, &node).await;
    assert_eq!(operator.twin.harm(), []);
}

#[tokio::test(start_paused = true)]
async fn an_empty_dir_on_disk_is_lost_with_its_pod_unless_it_is_scratch() {
    let on_disk = || mounting(json!({ "emptyDir": {} }), false);
    let operator = cluster([
        workload("StatefulSet", "gauges", 1, on_disk()),
        workload(
            "StatefulSet",
            "memory",
            1,
            mounting(json!({ "emptyDir": { "medium": "Memory" } }), false),
        ),
        workload("Deployment", "shop", 1, on_disk()),
        annotated(pod("marked", on_disk()), &format!("{SAFE}-local-volumes"), "other, data"),
    ]);
    let released = operator.only_pod("shop").await;
    operator
        .patch_pod(&released, json!({ "metadata": { "labels": { "pod-template-hash": null } } }))
        .await;
    for pod in operator.pods("fieldSelector=metadata.namespace%3Ddefault").await {
        assert_eq!(operator.evict(&pod).await.status, 201);
    }
    let harm = operator.harm();
    assert!(
        matches!(&harm[..], [only] if only.starts_with("StatefulSet default/gauges lost its data in the emptyDir data")),
        "{harm:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn evicting_a_marked_pod_is_harm_while_its_mark_lasts() {
    let marked =
        |name, mark, value| annotated(pod(name, json!({ "nodeName": WEB_0 })), mark, value);
    let operator = cluster([
        marked("kept", SAFE, "false"),
        marked("old", "karpenter.sh/do-not-disrupt", "30m"),
        marked("young", "karpenter.sh/do-not-disrupt", "100h"),
    ]);
    let expected = ["kept", "young"]
        .map(|name| format!("pod default/{name} was evicted although it is marked not to be"));
    assert_eq!(harm_of_replacing(operator).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_came_back_is_killed_with_its_machine_unless_it_did_so_twice() {
    for (rounds, killed) in [(1, 2), (2, 0)] {
        let operator = cluster([workload("Deployment", "net", 2, clinging_to(WEB_0))]);
        operator.cordon(WEB_0).await;
        for _ in 0..rounds {
            for pod in operator.pods_of("net").await {
                operator.evict(&pod).await;
            }
            sleep(60).await;
        }
        operator.delete(VMS, WEB_0).await;
        let harm = operator.twin.harm();
        assert!(
            harm.len() == killed && harm.iter().all(|it| matches!(it, Harm::PodKilled { .. })),
            "{harm:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_starts_before_the_eviction_counts_as_a_return() {
    for (rounds, killed) in [(1, 1), (2, 0)] {
        let operator = cluster([workload("Deployment", "net", 1, clinging_to(WEB_0))]);
        operator.cordon(WEB_0).await;
        for _ in 0..rounds {
            let pod = operator.only_pod("net").await;
            let release = json!({ "metadata": { "labels": { "pod-template-hash": null } } });
            operator.patch_pod(&pod, release).await;
            sleep(15).await;
            operator.evict(&pod).await;
            sleep(60).await;
        }
        operator.delete(VMS, WEB_0).await;
        assert_eq!(operator.harm().len(), killed);
    }
}
