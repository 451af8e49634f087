//! Whether a control-plane node that failed after it was rebuilt goes back to its old version.

use replank_engine::Version;
use replank_kubernetes::versions::minors_between;

/// Why it is built again at the new version instead.
///
/// No kubelet may be newer than an API server. But where several control-plane nodes have failed, the new version is what fails,
/// and a control plane that is behind its workers is better than none.
pub(crate) fn objection_to_going_back(
    old: &Version,
    newest_agent: Option<&Version>,
    failed_masters: usize,
) -> Option<String> {
    let newer = newest_agent.filter(|agent| *agent > old && minors_between(old, agent) > 0)?;
    (failed_masters < 2).then(|| format!("workers run {newer} already"))
}
