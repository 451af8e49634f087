//! The etcd that kubeadm runs: where a member listens, and whether it can take the version that kubeadm gives it.

use k8s_openapi::api::core::v1::Pod;
use replank_engine::Severity::{self, Blocker, Warning};
use replank_engine::Version;
use replank_kubernetes::versions::release;
use url::{Host, Url};

use crate::control_plane::config::ClusterConfig;
use crate::control_plane::static_pods::flag;

/// From which minor version of Kubernetes kubeadm installs which of etcd 3, the newest first.
const DEFAULTS: [(u64, u64); 3] = [(37, 7), (34, 6), (22, 5)];

/// The patch versions of the minor before, which etcd's upgrade guides name.
struct Floor {
    to_minor: u64,
    /// Below this the upgrade is known to break.
    needed: u64,
    advised: u64,
    danger: &'static str,
}

const FLOORS: [Floor; 2] = [
    Floor {
        to_minor: 6,
        needed: 26,
        advised: 32,
        danger: "members that were removed can come back and stop the cluster",
    },
    Floor {
        to_minor: 7,
        needed: 11,
        advised: 11,
        danger: "its members may not work beside upgraded ones",
    },
];

/// Where its own host reaches a member. kubeadm makes its certificate out to `localhost` and to the node's address.
pub(crate) fn client_url(etcd: Option<&Pod>) -> String {
    let listed = etcd.and_then(|pod| flag(pod, "--listen-client-urls")).unwrap_or_default();
    let urls = Vec::from_iter(listed.split(',').filter_map(|url| Url::parse(url).ok()));
    let is_local = |url: &&Url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        host => host == Some(Host::Domain("localhost")),
    };
    match (urls.iter().find(is_local), urls.first()) {
        (Some(url), _) => format!("{}://localhost:{}", url.scheme(), url.port().unwrap_or(2379)),
        (None, Some(url)) => url.origin().ascii_serialization(),
        (None, None) => "https://localhost:2379".to_owned(),
    }
}

/// The minor version of etcd 3 that kubeadm writes into the manifest.
pub(crate) fn wanted_minor(config: &ClusterConfig, kubernetes: &Version) -> Option<u64> {
    match config.etcd_image_tag() {
        Some(tag) => Some(release(tag)?.minor()),
        None => DEFAULTS.iter().find(|(since, _)| kubernetes.minor() >= *since).map(|it| it.1),
    }
}

/// A problem and its fix, if a member that runs `runs` should not be moved to 3.`wanted`.
pub(crate) fn objection_to_move(
    runs: &Version,
    wanted: u64,
    extra_flags: &[&str],
) -> Option<(Severity, String, String)> {
    let moves = format!("kubeadm would move etcd from {runs} to 3.{wanted}");
    let raise = |to: String| {
        format!(
            "set etcd.local.imageTag in the ConfigMap kube-system/kubeadm-config to a tag of {to}, run \
             `kubeadm upgrade node phase control-plane` on one control-plane node at a time, and take the tag out again"
        )
    };
    if wanted <= runs.minor() {
        return None;
    }
    if wanted > runs.minor() + 1 {
        let fix = raise(format!("the newest 3.{}", runs.minor() + 1));
        return Some((Blocker, format!("{moves}, which skips a minor version"), fix));
    }
    let Floor { needed, advised, danger, .. } = FLOORS.iter().find(|it| it.to_minor == wanted)?;
    let (minor, patch) = (runs.minor(), runs.patch().unwrap_or(0));
    let fix = raise(format!("3.{minor}.{advised} or a later patch"));
    let removed = extra_flags.iter().find(|flag| wanted >= 7 && flag.starts_with("experimental-"));
    if patch < *needed {
        Some((Blocker, format!("{moves}, and from below 3.{minor}.{needed} {danger}"), fix))
    } else if let Some(flag) = removed {
        let fix = "replace it in etcd.local.extraArgs with the flag or feature gate of etcd 3.6";
        Some((Blocker, format!("{moves}, which does not start with --{flag}"), fix.to_owned()))
    } else {
        let problem =
            format!("{moves}, and etcd's upgrade guide asks for 3.{minor}.{advised} first");
        (patch < *advised).then_some((Warning, problem, fix))
    }
}
