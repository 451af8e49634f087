//! kubeadm in a rehearsal: plain machines, which its steps reach over SSH.

use std::path::{Path, PathBuf};

use replank_engine::Pipeline;
use replank_kubeadm::Kubeadm;
use replank_twin::{Sample, samples};

use super::choice::steps_of;
use super::{SimulatedKind, sample_of_twin};

/// The folder that an air-gapped site would bring, for `install.folder`.
const PROGRAMS: &str = "after/programs";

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
}
