//! The check `hand_edits` on the two addons that kubeadm upgrades with the last control-plane node.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Finding, StepError};
use replank_kubernetes::{Kube, SYSTEM};

use super::addons::foreign_fields;
use super::on_node::CHECK;
use crate::control_plane::config::ClusterConfig;
use crate::upgrade::arguments::Options;

pub(crate) async fn addon_edits(
    kube: &Kube,
    config: &ClusterConfig,
    options: &Options,
) -> Result<Vec<Finding>, StepError> {
    let dns = kube.get::<Deployment>(SYSTEM, "coredns").await?.map(|it| it.metadata);
    let proxy = kube.get::<DaemonSet>(SYSTEM, "kube-proxy").await?.map(|it| it.metadata);
    let mut findings = Vec::new();
    for (name, section, metadata) in [("coredns", "dns", dns), ("kube-proxy", "proxy", proxy)] {
        let fields = Vec::from_iter(metadata.iter().flat_map(foreign_fields));
        if fields.is_empty()
            || config.is_disabled(section)
            || !options.runs(&format!("addon/{name}"))
        {
            continue;
        }
        let problem = format!(
            "kubeadm would replace it, and undo what was set in its pods' `{}`",
            fields.join("`, `")
        );
        let otherwise = format!(
            "give --set control_plane_arguments=--skip-phases=addon/{name} and upgrade it yourself, or waive this and make the change again afterwards"
        );
        // A patch that repeats an edit does not become its owner, so it cannot be told from one that lacks it.
        let (severity, fix) = match (name, &options.patches) {
            ("coredns", Some(folder)) => (
                Warning,
                format!("check that a patch for `corednsdeployment` in {folder} has that"),
            ),
            ("coredns", None) => {
                (Blocker, format!("record that as a patch for `corednsdeployment`; or {otherwise}"))
            }
            _ => (Blocker, otherwise),
        };
        findings.push(severity.finding(CHECK, format!("kube-system/{name}"), problem, fix));
    }
    Ok(findings)
}
