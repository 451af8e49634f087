//! Plays a CSI driver, beside the real controllers that bind volumes and ask for their attachment.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use http::Method;
use serde_json::json;

use crate::kube_steps::harness::*;

const DISKS: usize = 3;
const DETACHING_TAKES: Duration = Duration::from_secs(3);

pub async fn make_disks(api: &Api, class: &str, driver: &str) {
    for disk in (0..DISKS).map(|number| format!("{class}-disk-{number}")) {
        let spec = json!({
            "storageClassName": class,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": driver, "volumeHandle": disk},
        });
        api.create(VOLUMES, json!({"metadata": {"name": disk}, "spec": spec})).await;
    }
}

pub async fn attach(api: Api, class: String) {
    let (ours, mut detaching) = (format!("{class}-disk-"), BTreeMap::new());
    loop {
        tokio::time::sleep(Duration::from_millis(200)).await;
        for attachment in api.list(ATTACHMENTS).await {
            let path = format!("{ATTACHMENTS}/{}", name(&attachment));
            if !text(&attachment["spec"]["source"]["persistentVolumeName"]).starts_with(&ours) {
                continue;
            } else if is_terminating(&attachment) {
                let since = detaching.entry(path.clone()).or_insert_with(Instant::now);
                if since.elapsed() >= DETACHING_TAKES {
                    api.patch(&path, json!({"metadata": {"finalizers": null}})).await;
                }
            } else if attachment["status"]["attached"] != true {
                // It fails if the attachment has just been deleted.
                let hold = json!({"metadata": {"finalizers": ["external-attacher/disks"]}});
                api.send(Method::PATCH, &path, hold).await.ok();
                let attached = json!({"status": {"attached": true}});
                api.send(Method::PATCH, &format!("{path}/status"), attached).await.ok();
            }
        }
    }
}
