//! `kubeadm/check-folder`.

use replank_engine::{Context, Effect, Step, StepError, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::api::existing_node;
use replank_kubernetes::ssh::Remote;

/// Fails unless the folder that was uploaded to `/var/lib/replank/VERSION` holds that version's programs, and the node can load its images.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node.
    node: String,
    /// The version.
    version: Version,
    /// The folder on this machine, for messages.
    folder: String,
    /// The `files` of `ssh/upload`.
    files: Vec<String>,
    /// From `kubeadm/read-host`.
    runtime: String,
    /// Likewise.
    importer: String,
    /// Likewise.
    import_command: Vec<String>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The files that hold images.
    images: Vec<String>,
}

pub(super) struct CheckFolder;

impl Step for CheckFolder {
    const NAME: &'static str = "kubeadm/check-folder";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { node, version, folder, files, runtime, importer, import_command } = inputs;
        let staged = |program: &str| format!("/var/lib/replank/{version}/{program}");
        if !["kubeadm", "kubelet", "kubectl"].into_iter().all(|it| files.contains(&staged(it))) {
            return Err(StepError::failed(format!(
                "{folder} has to hold kubeadm, kubelet and kubectl"
            )));
        }
        let images = Vec::from_iter(files.into_iter().filter(|file| file.ends_with(".tar")));
        if import_command.is_empty() && !images.is_empty() {
            return Err(StepError::failed(format!(
                "{node} runs {runtime}, and lacks `{importer}` to load images with"
            ))
            .help(format!(
                "install that there, or take the images out of {folder} and bring them yourself"
            )));
        }
        let node = existing_node(&Kube::of(context).await?, &node).await?;
        let said = Remote::of_node(context, &node)?
            .insist(true, &[&staged("kubelet"), "--version"])
            .await?;
        if !said.trim().ends_with(&format!(" v{version}")) {
            return Err(StepError::failed(format!("the kubelet in {folder} is not {version}")));
        }
        Ok(Outputs { images })
    }
}
