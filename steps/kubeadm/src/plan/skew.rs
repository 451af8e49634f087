//! kubeadm moves a node by one minor version at most, which is less than a kubelet may lag.

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Finding, Version};
use replank_kubernetes::versions::minors_between;

/// For a worker whose kubelet runs `runs`, as the control plane goes from `from` to `target`.
pub(crate) fn worker_skew(
    name: &str,
    runs: &Version,
    from: &Version,
    target: &Version,
    is_upgraded: bool,
) -> Option<Finding> {
    let behind = Some(minors_between(runs, target)).filter(|behind| *behind > 1)?;
    let fix = if minors_between(runs, from) == 1 {
        format!("first upgrade it to the control plane's version, with -k {from}")
    } else {
        "drain it, run `kubeadm reset` on it, and join it again at the control plane's version"
            .to_owned()
    };
    let (severity, problem) = match is_upgraded {
        true => (Blocker, format!("it runs {runs}, {behind} minor versions behind {target}")),
        false => {
            (Warning, format!("it would stay at {runs}, {behind} minor versions behind {target}"))
        }
    };
    let problem = format!("{problem}, and kubeadm upgrades a node by only one");
    Some(severity.finding("version_skew", name, problem, fix))
}
