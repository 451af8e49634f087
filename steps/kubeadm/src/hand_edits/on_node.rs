//! The check `hand_edits` on a node: asks its own kubeadm what it would write, and compares that with what is there.

use std::collections::BTreeMap;

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Finding, StepError};
use replank_kubernetes::versions::image_version;
use serde_json::{Value, json};

use super::files::{
    Comparison, Difference, Writer, compare_kubelet_configs, compare_manifests, places,
};
use crate::control_plane::config::{ClusterConfig, section};
use crate::control_plane::static_pods::{COMPONENTS, ENDPOINT, MANIFESTS, files};
use crate::hosts::host::Host;
use crate::hosts::kubelet::{INSTANCE_CONFIG, KUBEADM_CONFIG};
use crate::upgrade::arguments::{Options, Role};

pub(crate) const CHECK: &str = "hand_edits";
/// kubeadm names it in the config of a node on which systemd-resolved runs.
const RESOLVED: &str = "/run/systemd/resolve/resolv.conf";

pub(crate) struct HandEdits<'a> {
    pub host: &'a Host,
    pub role: Role,
    pub options: &'a Options,
}

impl HandEdits<'_> {
    pub async fn in_manifests(&self, config: &ClusterConfig) -> Result<Vec<Finding>, StepError> {
        let Self { host, options, .. } = self;
        let has_etcd = options.writes_etcd_manifest && config.external_etcd().is_none();
        let components = Vec::from_iter(COMPONENTS.into_iter().chain(has_etcd.then_some("etcd")));
        let paths = Vec::from_iter(components.iter().map(|it| format!("{MANIFESTS}/{it}.yaml")));
        let files = host.files(&Vec::from_iter(paths.iter().map(String::as_str))).await?;

        // At the version that the node has, so that what the upgrade itself changes does not show.
        let api_server = host.parse(&files, &paths[0])?;
        let version_in =
            |pod: &Value| pod["spec"]["containers"][0]["image"].as_str().and_then(image_version);
        let runs = version_in(&api_server).unwrap_or_else(|| config.version.clone());
        let etcd = paths
            .get(COMPONENTS.len())
            .and_then(|path| version_in(&host.parse(&files, path).ok()?));
        let endpoint = api_server["metadata"]["annotations"][ENDPOINT].as_str().unwrap_or_default();
        let file = config.for_node(&host.remote.name, endpoint, &runs, etcd.as_ref()).ok_or_else(
            || {
                StepError::refused(format!("{} lacks the annotation {ENDPOINT}", paths[0])).help(
                    "put it back, with the API server's address and port: kubeadm needs it too",
                )
            },
        )?;
        let phase = |[part, which]: [&'static str; 2]| {
            ["kubeadm", "init", "phase", part, which, "--config=/dev/stdin"]
        };
        let mut written =
            self.dry_run(&phase(["control-plane", "all"]), Some(file.clone())).await?;
        if has_etcd {
            written.extend(self.dry_run(&phase(["etcd", "local"]), Some(file)).await?);
        }

        let wrote_the_file = host.kubeadm_version().await?.minor() == runs.minor();
        let mut findings = Vec::new();
        for (component, path) in components.into_iter().zip(&paths) {
            let extra_flags = &config.extra_flags(component);
            let writer =
                Writer { wrote_the_file, has_patches: options.patches.is_some(), extra_flags };
            let written = host.parse(&written, &format!("{component}.yaml"))?;
            let comparison = compare_manifests(&host.parse(&files, path)?, &written, &writer);
            let (keys, needs_patch) = places(section(component), &comparison.edits);
            let keys = Vec::from_iter(keys).join(" and ");
            let patch = self.as_a_patch(component);
            let fix = match (keys.is_empty(), needs_patch) {
                (true, _) => format!("record that {patch}"),
                (false, false) => format!(
                    "record that under {keys} in the ConfigMap kube-system/kubeadm-config, or {patch}"
                ),
                (false, true) => format!(
                    "record what fits under {keys} in the ConfigMap kube-system/kubeadm-config, and the rest {patch}"
                ),
            };
            findings.extend(self.findings(path, &comparison, fix));
        }
        Ok(findings)
    }

    /// Also gives the config that the kubelet will have. `recorded` is the one in the cluster.
    pub async fn in_kubelet_config(
        &self,
        recorded: &Value,
    ) -> Result<(Vec<Finding>, Value), StepError> {
        let host = self.host;
        let files = host.files(&[KUBEADM_CONFIG, INSTANCE_CONFIG]).await?;
        let on_node = host.parse(&files, KUBEADM_CONFIG)?;
        let instance = host.parse(&files, INSTANCE_CONFIG).unwrap_or_default();
        let words = ["kubeadm", "upgrade", "node", "phase", "kubelet-config"];
        let written = match self.dry_run(&words, None).await {
            Ok(written) => host.parse(&written, "config.yaml")?,
            // A kubeadm that is older than the control plane may not be able to read the cluster's configuration.
            Err(_) if self.options.patches.is_none() && recorded.is_object() => {
                let mut written = recorded.clone();
                if written["resolvConf"].is_null() && on_node["resolvConf"] == RESOLVED {
                    written["resolvConf"] = json!(RESOLVED);
                }
                written
            }
            Err(error) => return Err(error),
        };
        let comparison = compare_kubelet_configs(&on_node, &written, recorded, &instance);
        let fix = format!(
            "record that in the ConfigMap kube-system/kubelet-config, which is for every node, or {}",
            self.as_a_patch("kubeletconfiguration")
        );
        Ok((self.findings(KUBEADM_CONFIG, &comparison, fix), written))
    }

    /// By their names, the files that this command would write.
    async fn dry_run(
        &self,
        words: &[&str],
        stdin: Option<String>,
    ) -> Result<BTreeMap<String, String>, StepError> {
        let patches = self.options.patches.as_ref().map(|folder| format!("--patches={folder}"));
        let words = Vec::from_iter(words.iter().copied().chain(patches.as_deref()));
        let output = self.host.dry_run(&words, stdin).await?;
        if output.code != 0 {
            return Err(self.host.remote.complaint("kubeadm --dry-run", &output));
        }
        let by_name =
            |(path, text): (String, String)| Some((path.rsplit_once('/')?.1.to_owned(), text));
        Ok(files(&output.stdout).into_iter().filter_map(by_name).collect())
    }

    fn as_a_patch(&self, target: &str) -> String {
        match &self.options.patches {
            Some(folder) => format!("as a patch for `{target}` in {folder}"),
            None => format!(
                "as a patch for `{target}` in a folder on the node, and give --set {}=--patches=FOLDER",
                self.role.names().1
            ),
        }
    }

    fn findings(&self, path: &str, comparison: &Comparison, fix: String) -> Vec<Finding> {
        let name = &self.host.remote.name;
        let problem = |all: &[Difference]| {
            let all = Vec::from_iter(all.iter().map(Difference::to_string));
            (!all.is_empty())
                .then(|| format!("kubeadm would write {path} anew, and {}", all.join(", ")))
        };
        let edits = problem(&comparison.edits).map(|it| Blocker.finding(CHECK, name, it, fix));
        let others = problem(&comparison.others)
            .map(|it| Warning.finding(CHECK, name, it, "check that this is meant"));
        edits.into_iter().chain(others).collect()
    }
}
