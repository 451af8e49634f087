//! kubeadm in a rehearsal: plain machines, which its steps reach over SSH.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use replank_engine::{Inputs, Pipeline};
use replank_kubeadm::{Kubeadm, value_of};
use replank_kubernetes::{Kube, KubeError};
use replank_twin::{Installer, PackageManager, Sample, samples};
use serde_json::Value;

use super::choice::steps_of;
use super::{Invocation, SetupError, SimulatedKind, sample_of_twin};
use crate::snapshot::{Snapshot, SnapshotMachines};

/// The folder that an air-gapped site would bring, for `install.folder`.
const PROGRAMS: &str = "after/programs";

#[async_trait]
impl SimulatedKind for Kubeadm {
    fn sample_names(&self) -> Vec<&'static str> {
        vec![samples::KUBEADM]
    }

    fn sample(&self, name: &str, versions: Option<[&str; 2]>) -> Option<Sample> {
        (name == samples::KUBEADM).then(|| sample_of_twin(name, versions))?
    }

    /// Its hosts are the ones that have packages, services and files.
    fn sample_for(&self, pipeline: &Pipeline) -> Option<&'static str> {
        steps_of(pipeline).iter().any(|step| step.starts_with("ssh/")).then_some(samples::KUBEADM)
    }

    fn files(&self, sample: &Sample) -> Vec<(PathBuf, Vec<u8>)> {
        let version = &sample.target_version;
        // The twin's hosts tell a program's version by this text.
        let file =
            |name| (Path::new(PROGRAMS).join(name), format!("{name} v{version}").into_bytes());
        ["kubeadm", "kubectl", "kubelet", "images/kubernetes.tar"].map(file).into()
    }

    fn host_files(&self, inputs: &Inputs) -> BTreeMap<String, String> {
        let lists = inputs.iter().filter(|(name, _)| name.ends_with("_arguments"));
        let mut files = BTreeMap::new();
        for (_, list) in lists {
            let replank_engine::Value::List(words) = list else { continue };
            let words = Vec::from_iter(words.iter().map(ToString::to_string));
            let path = |flag| value_of(&words, flag).map(|it| it.trim_end_matches('/'));
            // The twin's hosts have no empty folders.
            files.extend(path("--patches").map(|folder| (format!("{folder}/*"), String::new())));
            let config = "kind: UpgradeConfiguration";
            files.extend(path("--config").map(|file| (file.to_owned(), config.to_owned())));
        }
        files
    }

    /// By what kubeadm notes on its API servers, since a snapshot reads no ConfigMap.
    async fn recognises_by_listing(&self, kube: &Kube) -> Result<bool, KubeError> {
        let selector = [("labelSelector", "component=kube-apiserver")];
        let pods: Vec<Value> =
            kube.list_at("/api/v1/namespaces/kube-system/pods", &selector).await?;
        let mut notes =
            pods.iter().filter_map(|pod| pod["metadata"]["annotations"].as_object()).flatten();
        Ok(notes.any(|(name, _)| name.starts_with("kubeadm.kubernetes.io/")))
    }

    fn machines_of(
        &self,
        snapshot: &Snapshot,
        invocation: &mut Invocation<'_>,
    ) -> Result<SnapshotMachines, SetupError> {
        snapshot.plain_machines(Installer::Kubeadm(PackageManager::Apt), invocation)
    }
}
