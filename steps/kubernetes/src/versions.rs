//! Kubernetes' versions, and its skew policy.

use replank_engine::Version;

/// A refusal, and what to do instead.
pub type Objection = (String, String);

/// It is negative if `newer` is the older.
pub fn minors_between(older: &Version, newer: &Version) -> i128 {
    let count =
        |version: &Version| i128::from(version.major()) * 1000 + i128::from(version.minor());
    count(newer) - count(older)
}

/// How far a kubelet may lag behind the API server.
pub fn allowed_lag(kubelet: &Version) -> i128 {
    if (kubelet.major(), kubelet.minor()) < (1, 25) { 2 } else { 3 }
}

/// Why the control plane cannot go to `target` while the machine `name` runs `version`.
pub fn objection_to_hop(
    name: &str,
    is_control_plane: bool,
    version: &Version,
    target: &Version,
) -> Option<Objection> {
    let ahead = minors_between(version, target);
    if version > target {
        let help =
            "to go back, use the `rollback` pipeline; --force allows any version, at your own risk";
        Some((format!("{name} runs {version}, which is newer than {target}"), help.to_owned()))
    } else if is_control_plane && ahead > 1 {
        let help = format!(
            "upgrade to {}.{} first: the API server may never skip one",
            version.major(),
            version.minor() + 1
        );
        Some((format!("{name} runs {version}, so {target} would skip a minor version"), help))
    } else if ahead > allowed_lag(version) {
        let help = "first upgrade the workers to the version that the control-plane nodes run now"
            .to_owned();
        Some((
            format!(
                "the kubelet of {name} runs {version}, which is too old for an API server at {target}"
            ),
            help,
        ))
    } else {
        None
    }
}

/// The release in a version that a distribution has added to, such as `v1.17.5-azs`.
pub fn release(version: &str) -> Option<Version> {
    version.split(['-', '+']).next()?.parse().ok()
}

/// The release in an image's tag.
pub fn image_version(image: &str) -> Option<Version> {
    release(image.trim_matches(['"', '\'']).split('@').next()?.rsplit_once(':')?.1)
}
