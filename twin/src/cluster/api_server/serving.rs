//! Which kinds a server serves, and under which versions.

use serde_json::Value;

use super::status::Status;
use crate::cluster::{Cluster, Kind};

/// Every kind under every version that a server of this minor serves, with a custom kind's definition.
pub(super) fn served(
    cluster: &Cluster,
    minor: u32,
) -> impl Iterator<Item = (Kind, String, &Value)> {
    let builtin = Kind::BUILTIN.iter().flat_map(move |kind| {
        let versions = kind.versions().iter().filter(move |(_, minors)| minors.contains(&minor));
        versions.map(|(version, _)| (*kind, (*version).to_owned(), &Value::Null))
    });
    builtin.chain(cluster.custom_kinds())
}

/// The answer for a version, or for one of its resources, that is not served.
///
/// Kubernetes has more than the twin, so only what the twin knows to be absent is a 404.
pub(super) fn absence(api_version: &str, plural: Option<&str>, minor: u32) -> Status {
    let group = api_version.split('/').next().unwrap_or_default();
    let is_known = Kind::BUILTIN.iter().any(|kind| {
        plural.is_none_or(|plural| kind.plural() == plural)
            && kind.versions().iter().any(|(version, _)| *version == api_version)
    });
    let has_group =
        Kind::BUILTIN.iter().flat_map(|kind| kind.versions()).any(|(version, minors)| {
            version.split('/').next() == Some(group) && minors.contains(&minor)
        });
    if is_known && has_group {
        Status::not_served()
    } else if is_known || (group.contains('.') && !group.ends_with(".k8s.io")) {
        Status::unrouted()
    } else {
        Status::not_modelled(format!("{api_version} {}", plural.unwrap_or("and its kinds")))
    }
}

pub(super) fn kind_at(
    cluster: &Cluster,
    minor: u32,
    api_version: &str,
    plural: &str,
) -> Result<Kind, Status> {
    let serves = |kind: &Kind| {
        let mut versions = kind.versions().iter();
        kind.plural() == plural
            && versions.any(|(version, minors)| *version == api_version && minors.contains(&minor))
    };
    let custom = || {
        let mut kinds = cluster.custom_kinds();
        Some(kinds.find(|(kind, version, _)| kind.plural() == plural && version == api_version)?.0)
    };
    let kind = Kind::BUILTIN.iter().copied().find(serves).or_else(custom);
    kind.ok_or_else(|| absence(api_version, Some(plural), minor))
}
