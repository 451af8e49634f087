//! The operator's arguments for `kubeadm upgrade`, by the role of a node.

use replank_engine::Version;
use serde_json::Value;

/// Which `kubeadm upgrade` a node runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// `upgrade apply`, on the first control-plane node.
    Apply,
    /// `upgrade node`, on a further one.
    ControlPlane,
    Worker,
}

#[derive(Debug, Clone, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Arguments {
    /// For every node.
    all: Vec<String>,
    /// For `kubeadm upgrade apply` alone.
    apply: Vec<String>,
    /// For every control-plane node.
    control_plane: Vec<String>,
    /// For every worker.
    workers: Vec<String>,
}

impl Role {
    /// The command, and the input of `kubeadm-upgrade` that holds arguments for this role alone.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Apply => ("kubeadm upgrade apply", "control_plane_arguments"),
            Self::ControlPlane => ("kubeadm upgrade node", "control_plane_arguments"),
            Self::Worker => ("kubeadm upgrade node", "worker_arguments"),
        }
    }
}

impl Arguments {
    pub fn of(&self, role: Role) -> Vec<String> {
        match role {
            Role::Apply => [&self.all[..], &self.control_plane, &self.apply].concat(),
            Role::ControlPlane => [&self.all[..], &self.control_plane].concat(),
            Role::Worker => [&self.all[..], &self.workers].concat(),
        }
    }
}

/// The whole command line of an upgrade.
pub(crate) fn command(
    applies: bool,
    version: &Version,
    ignored_errors: &[String],
    arguments: &[String],
) -> Vec<String> {
    let target = format!("v{version}");
    let verb: &[&str] = if applies { &["apply", &target, "--yes"] } else { &["node"] };
    let words = ["kubeadm", "upgrade"].iter().chain(verb).map(|&word| word.to_owned());
    let ignored = (!ignored_errors.is_empty())
        .then(|| format!("--ignore-preflight-errors={}", ignored_errors.join(",")));
    words.chain(ignored).chain(arguments.iter().cloned()).collect()
}

/// The last value of a flag, written as `--name=VALUE` or as `--name VALUE`.
pub fn value_of<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(at, word)| match word.strip_prefix(name)? {
        "" => words.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}

/// The last value of a flag that is true when it stands alone.
pub(crate) fn switch(words: &[String], name: &str) -> Option<bool> {
    words.iter().rev().find_map(|word| match word.strip_prefix(name)? {
        "" => Some(true),
        rest => Some(!["0", "f", "false"].contains(&&*rest.strip_prefix('=')?.to_lowercase())),
    })
}

/// What the arguments change about the files that kubeadm writes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Options {
    pub patches: Option<String>,
    pub writes_etcd_manifest: bool,
    skipped_phases: Vec<String>,
    /// With this, kubeadm succeeds and upgrades nothing.
    pub only_prints: bool,
}

impl Options {
    /// `file` is the `UpgradeConfiguration` that `--config` names, or null. A flag outranks it.
    pub fn of(role: Role, words: &[String], file: &Value) -> Self {
        let file = &file[if role == Role::Apply { "apply" } else { "node" }];
        let patches = value_of(words, "--patches").or(file["patches"]["directory"].as_str());
        let skipped_phases = match value_of(words, "--skip-phases") {
            Some(phases) => phases.split(',').map(str::to_owned).collect(),
            None => serde_json::from_value(file["skipPhases"].clone()).unwrap_or_default(),
        };
        Self {
            patches: patches.filter(|it| !it.is_empty()).map(str::to_owned),
            writes_etcd_manifest: switch(words, "--etcd-upgrade")
                .unwrap_or(file["etcdUpgrade"] != false),
            skipped_phases,
            only_prints: ["--help", "-h"].iter().any(|name| switch(words, name).is_some())
                || switch(words, "--dry-run").unwrap_or(file["dryRun"] == true),
        }
    }

    /// Whether kubeadm runs a phase, such as `kubelet-config` or `addon/coredns`.
    pub fn runs(&self, phase: &str) -> bool {
        !self.skipped_phases.iter().any(|it| it == phase || phase.split('/').next() == Some(it))
    }
}
