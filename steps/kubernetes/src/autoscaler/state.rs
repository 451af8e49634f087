//! Which Deployments run the cluster autoscaler, and whether they are paused.

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;

/// On the Deployment while it is paused: the count that it had. The addon manager leaves it alone.
pub(crate) const PAUSED_FROM: &str = "replank/paused-from";
const PROGRAM: &str = "cluster-autoscaler";
const NAME_LABELS: [&str; 3] = ["app", "k8s-app", "app.kubernetes.io/name"];
const ARCHITECTURES: [&str; 3] = ["-amd64", "-arm64", "-s390x"];

/// Names are matched whole, since what merely goes with the autoscaler, such as its operator, begins with the same words.
pub(crate) fn is_autoscaler(deployment: &Deployment) -> bool {
    let template = deployment.spec.as_ref().map(|spec| &spec.template);
    let pod_labels = template.and_then(|it| it.metadata.as_ref()?.labels.as_ref());
    let labels = pod_labels.into_iter().chain([deployment.labels()]).flatten();
    let labels = labels.filter(|(key, _)| NAME_LABELS.contains(&key.as_str()));
    let containers = template.into_iter().flat_map(|it| &it.spec).flat_map(|it| &it.containers);
    let programs = containers.filter_map(|it| it.image.as_deref()).map(program);
    // The Helm chart puts the cloud's name in front.
    let is_named = |name: &str| {
        name.strip_suffix(PROGRAM).is_some_and(|front| front.is_empty() || front.ends_with('-'))
    };
    deployment.name_any() == PROGRAM
        || paused_from(deployment).is_some()
        || programs.chain(labels.map(|(_, value)| value.as_str())).any(is_named)
}

/// An image's name, without its registry, tag, digest and architecture.
fn program(image: &str) -> &str {
    let last = image.rsplit('/').next().unwrap_or(image);
    let name = last.split([':', '@']).next().unwrap_or(last);
    ARCHITECTURES.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name)
}

/// As `NAMESPACE/NAME`.
pub(crate) fn name(deployment: &Deployment) -> String {
    format!("{}/{}", deployment.namespace().unwrap_or_default(), deployment.name_any())
}

pub(crate) fn replicas(deployment: &Deployment) -> i32 {
    deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1)
}

pub(crate) fn paused_from(deployment: &Deployment) -> Option<i32> {
    deployment.annotations().get(PAUSED_FROM)?.parse().ok()
}
