//! The objects that a cluster has in the management cluster.

use jiff::Timestamp;
use k8s_openapi::DeepMerge;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use k8s_openapi::{ByteString, Resource};
use kube::ResourceExt;
use replank_engine::{ClusterId, StepError};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::bundle::Bundle;
use super::layout::{BUNDLE_KEY, HOME, ROOT, SECRET, VOLUME};
use super::settings::Settings;
use crate::workflows::OWN_WORKFLOWS;

/// The label that has the name of a cluster's Job, on all its objects.
pub(super) const JOB: &str = "replank/job";
/// The label that has the name of a Job's Secret, on that Job and its pods.
pub(super) const LAUNCH: &str = "replank/launch";
/// The annotation that has a digest of a Job's pipeline and inputs, without their secrets.
pub(super) const INPUTS: &str = "replank/inputs";
/// The annotation that has the time from which a Job's run starts nothing new.
pub(super) const STOP_AT: &str = "replank/stop-at";
/// The annotation that has the cluster's kind, which a cluster whose API is down cannot tell.
pub(super) const KIND: &str = "replank/kind";
pub(super) const CONTAINER: &str = "replank";
/// After SIGTERM, a machine that is being rebuilt is finished first.
pub(super) const GRACE_SECONDS: u64 = 3600;
/// The exit codes of a run that has ended, and that another pod would not change.
pub(super) const FINAL_CODES: [i32; 5] = [1, 2, 3, 4, 5];
/// The one that the Containerfile has.
const USER: u32 = 65532;

/// The name of a cluster's Job and volume. It is the same on every machine, and differs for another fleet's `prod`.
pub(super) fn job_name(cluster: &str, id: &ClusterId) -> String {
    let lower = cluster.to_ascii_lowercase();
    let words = lower.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let readable = format!("{:.32}", Vec::from_iter(words).join("-"));
    let digest = Sha256::digest(json!([cluster, id.name, id.ca]).to_string());
    format!("{}-{digest:.10x}", readable.trim_end_matches('-')).trim_start_matches('-').to_owned()
}

/// One Job of a cluster, and what belongs to it alone.
pub(super) struct Objects<'a> {
    pub settings: &'a Settings,
    pub bundle: &'a Bundle,
    pub job: &'a str,
    /// The name of the Secret and of the account. A new Job gets a new one, so it never meets those of the last.
    pub launch: &'a str,
    pub operator: &'a str,
}

impl Objects<'_> {
    pub fn claim(&self) -> Result<PersistentVolumeClaim, StepError> {
        let spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.settings.storage_class,
            "resources": {"requests": {"storage": self.settings.storage}},
        });
        typed(json!({"metadata": self.metadata(self.job), "spec": spec}))
    }

    /// It is suspended, since what its pod needs can be given an owner only once that exists.
    pub fn job(&self, stop_at: Option<Timestamp>) -> Result<Job, StepError> {
        let mut metadata = self.metadata(self.job);
        metadata["labels"][LAUNCH] = json!(self.launch);
        metadata["annotations"][INPUTS] = json!(self.bundle.digest);
        if let Some(kind) = &self.bundle.kind {
            metadata["annotations"][KIND] = json!(kind);
        }
        if let Some(time) = stop_at {
            metadata["annotations"][STOP_AT] = json!(time);
        }
        metadata["annotations"]["replank/operator"] = json!(self.operator);
        let on_exit = |action: &str, codes: &[i32]| json!({"action": action, "onExitCodes": {"containerName": CONTAINER, "operator": "In", "values": codes}});
        // With this policy, Kubernetes starts no pod until the one before it has ended.
        let rules = json!([
            on_exit("FailJob", &FINAL_CODES),
            on_exit("Ignore", &[130, 143]),
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
            // The runtime could not start the container, as when the image has no replank.
            on_exit("FailJob", &[128]),
        ]);
        let spec = json!({"suspend": true, "backoffLimit": 6, "podFailurePolicy": {"rules": rules}, "template": self.pod()});
        let mut job: Job = typed(json!({"metadata": metadata, "spec": spec}))?;
        job.spec.iter_mut().for_each(|it| it.template.merge_from(self.settings.pod.clone()));
        Ok(job)
    }

    fn pod(&self) -> Value {
        let in_root = |folder: &str| format!("{ROOT}/{folder}");
        // The cluster's lock and the journal then name the person.
        let user = self.operator.split('@').next();
        let env = json!([
            {"name": "HOME", "value": in_root(HOME)},
            {"name": "USER", "value": user},
            {"name": OWN_WORKFLOWS, "value": self.bundle.named_pipelines},
        ]);
        let container = json!({
            "name": CONTAINER,
            "image": self.settings.image,
            "command": ["replank", "fleet", "job", ROOT],
            "env": env,
            "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [
                {"name": SECRET, "mountPath": in_root(SECRET), "readOnly": true},
                {"name": VOLUME, "mountPath": in_root(VOLUME)},
                {"name": HOME, "mountPath": in_root(HOME)},
                {"name": "tmp", "mountPath": "/tmp"},
            ],
        });
        let metadata = json!({
            "labels": {JOB: self.job, LAUNCH: self.launch},
            "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"},
        });
        let spec = json!({
            "restartPolicy": "Never",
            "serviceAccountName": self.launch,
            "automountServiceAccountToken": true,
            "enableServiceLinks": false,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            // As process 1, replank would miss a SIGTERM that came before it listens, and would collect orphans.
            "shareProcessNamespace": true,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [
                {"name": SECRET, "secret": {"secretName": self.launch, "defaultMode": 0o440}},
                {"name": VOLUME, "persistentVolumeClaim": {"claimName": self.job}},
                // Keys never reach the node's disk.
                {"name": HOME, "emptyDir": {"medium": "Memory"}},
                {"name": "tmp", "emptyDir": {"medium": "Memory"}},
            ],
        });
        json!({"metadata": metadata, "spec": spec})
    }

    pub fn secret(&self, owner: Option<&Job>, packed: Vec<u8>) -> Result<Secret, StepError> {
        let data = json!({BUNDLE_KEY: ByteString(packed)});
        typed(json!({"metadata": self.owned_by(owner), "data": data}))
    }

    pub fn account(&self, owner: Option<&Job>) -> Result<ServiceAccount, StepError> {
        typed(json!({"metadata": self.owned_by(owner)}))
    }

    pub fn role(&self, owner: Option<&Job>) -> Result<Role, StepError> {
        // Some clusters let only those who may delete an object take its owner off.
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": [self.launch], "verbs": ["patch", "delete"]});
        typed(json!({"metadata": self.owned_by(owner), "rules": [rule]}))
    }

    pub fn binding(&self, owner: Option<&Job>) -> Result<RoleBinding, StepError> {
        typed(json!({
            "metadata": self.owned_by(owner),
            "roleRef": {"apiGroup": Role::GROUP, "kind": Role::KIND, "name": self.launch},
            "subjects": [{"kind": ServiceAccount::KIND, "name": self.launch, "namespace": self.settings.namespace}],
        }))
    }

    fn metadata(&self, name: &str) -> Value {
        json!({
            "name": name,
            "labels": {"app.kubernetes.io/managed-by": "replank", JOB: self.job},
            "annotations": {"replank/cluster": self.bundle.task.cluster},
        })
    }

    fn owned_by(&self, owner: Option<&Job>) -> Value {
        let reference = |job: &Job| json!([{"apiVersion": Job::API_VERSION, "kind": Job::KIND, "name": self.job, "uid": job.uid()}]);
        let mut metadata = self.metadata(self.launch);
        metadata["ownerReferences"] = json!(owner.map(reference));
        metadata
    }
}

fn typed<K: Resource + DeserializeOwned>(object: Value) -> Result<K, StepError> {
    serde_json::from_value(object)
        .map_err(|error| StepError::failed(format!("cannot make a {}: {error}", K::KIND)))
}
