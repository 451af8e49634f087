//! What a kubeadm host says of itself.

use replank_engine::{StepError, Version};

use crate::clients::Remote;
use crate::decide::kubeadm::MANIFESTS;
use crate::decide::node::release;

/// Refuses unless `program`, asked with `arguments`, says that it is `version`.
pub(super) async fn guard_installed(
    remote: &Remote,
    program: &str,
    arguments: &[&str],
    version: &Version,
) -> Result<(), StepError> {
    let said = remote.insist(true, &[&[program], arguments].concat()).await?;
    let found = said.split_whitespace().next_back().unwrap_or("nothing");
    if release(found).as_ref() == Some(version) {
        return Ok(());
    }
    Err(StepError::refused(format!("the {program} on {} is {found}, not {version}", remote.name))
        .help("check the workflow that installs it, and that no other copy comes first on root's PATH"))
}

/// For `decide::kubeadm::manifest_images`.
pub(super) async fn manifest_lines(remote: &Remote) -> Result<String, StepError> {
    remote.insist(true, &["grep", "-R", "-H", "image:", MANIFESTS]).await
}
