//! Rolling a DaemonSet whose strategy is `OnDelete`, pod by pod.

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::{Node, Pod, Taint, Toleration};
use kube::ResourceExt;
use replank_engine::{Check, Context, StepError, TimeSpan};
use serde_json::{Value, json};

use super::progress::is_behind;
use super::step::{LOOK_EVERY, selector_of};
use crate::Kube;
use crate::nodes::api::update_node;
use crate::nodes::marks::Mark;
use crate::nodes::unmark;
use crate::nodes::unmark::Unmark;
use crate::objects::delete::delete;
use crate::objects::kinds::KindName;
use crate::objects::object::{Target, text};
use crate::workloads::eviction::{is_finished, is_ready};

const HASH: &str = "controller-revision-hash";

/// How a DaemonSet's controller tells its present pods from the others.
struct Present {
    uid: String,
    selector: String,
    generation: String,
    hash: Option<String>,
}

impl Present {
    fn owns(&self, object: &impl ResourceExt) -> bool {
        object.owner_references().iter().any(|owner| owner.uid == self.uid)
    }

    fn has(&self, pod: &Pod) -> bool {
        let label = |name: &str| pod.labels().get(name);
        label("pod-template-generation") == Some(&self.generation)
            || (self.hash.is_some() && label(HASH) == self.hash.as_ref())
    }
}

/// Gives the names of the pods that it deleted.
pub(crate) async fn roll_daemons(
    context: &Context,
    kube: &Kube,
    target: &Target,
    limit: TimeSpan,
    cordon: bool,
) -> Result<Vec<String>, StepError> {
    let pod_kind = KindName::of(&json!({"apiVersion": "v1", "kind": "Pod"})).find(kube).await?;
    let (polling, mut deleted) = (kube.without_retries(), Vec::new());
    while let Some((present, pod)) =
        context.wait_until(limit.0, LOOK_EVERY, || next_pod(&polling, target)).await?
    {
        let (name, node) = (pod.name_any(), node_of(&pod));
        let marks = unmark::Inputs { node: Some(node.to_owned()), marks: vec![Mark::Cordoned] };
        let uncordon = cordon.then(|| context.defer::<Unmark>(&marks)).transpose()?;
        if cordon {
            update_node(kube, node, |node| Mark::Cordoned.put(node)).await?;
        }
        context.log(format!("replacing pod {name} on {node}"));
        let place = Target::new(pod_kind.clone(), target.namespace.as_deref(), &name);
        delete(context, kube, &place, &json!(pod), TimeSpan::seconds(0)).await?;
        let look = || async {
            let on_node = [("fieldSelector", &*format!("spec.nodeName={node}"))];
            let pods = polling.list::<Pod>(target.namespace.as_deref(), &on_node).await?;
            let succeeds = |it: &Pod| present.owns(it) && it.uid() != pod.uid() && is_up(it);
            Ok(
                match pods.iter().any(succeeds) || polling.get::<Node>(None, node).await?.is_none()
                {
                    true => Check::Done(()),
                    false => {
                        Check::Waiting(format!("the new pod of {target} on {node} to be ready"))
                    }
                },
            )
        };
        context.wait_until(limit.0, LOOK_EVERY, look).await?;
        if let Some(uncordon) = uncordon {
            update_node(kube, node, |node| Mark::Cordoned.remove(node)).await?;
            context.dismiss(uncordon);
        }
        deleted.push(name);
    }
    Ok(deleted)
}

/// The outdated pod that may go now, or none if there are no more.
///
/// One that is ready goes only while every other node's is, so a rerun stops where the last run did.
async fn next_pod(
    kube: &Kube,
    target: &Target,
) -> Result<Check<Option<(Present, Pod)>>, StepError> {
    let waiting = |what: String| Ok(Check::Waiting(what));
    let set = target.read(kube).await?.ok_or_else(|| target.is_missing())?;
    let status = &set["status"];
    if is_behind(&set, &status["observedGeneration"]) {
        return waiting(format!("the controller of {target} to see its change"));
    }
    let present = present(kube, target, &set).await?;
    let selected = [("labelSelector", present.selector.as_str())];
    let mut pods = kube.list::<Pod>(target.namespace.as_deref(), &selected).await?;
    pods.retain(|pod| present.owns(pod) && !is_finished(pod));
    if status["numberMisscheduled"].as_u64().is_some_and(|count| count > 0) {
        let nodes = kube.list::<Node>(None, &[]).await?;
        pods.retain(|pod| {
            !nodes.iter().any(|node| node.name_any() == node_of(pod) && repels(node, pod))
        });
    }
    if pods.iter().all(|pod| present.has(pod)) {
        return Ok(Check::Done(None));
    }
    let is_unsettled = |pod: &&Pod| !is_up(pod) && (present.has(pod) || is_leaving(pod));
    if let Some(pod) = pods.iter().find(is_unsettled) {
        return waiting(format!("the new pod of {target} on {} to be ready", node_of(pod)));
    }
    if (pods.len() as u64) < status["desiredNumberScheduled"].as_u64().unwrap_or(0) {
        return waiting(format!("every node to have a pod of {target}"));
    }
    pods.retain(|pod| !present.has(pod));
    let next = pods.into_iter().min_by_key(|pod| (is_ready(pod), node_of(pod).to_owned()));
    Ok(Check::Done(next.map(|pod| (present, pod))))
}

/// After going back to an earlier template, that one's pods are present again. Only their hash shows it.
async fn present(kube: &Kube, target: &Target, set: &Value) -> Result<Present, StepError> {
    let metadata = &set["metadata"];
    let mut present = Present {
        uid: text(&metadata["uid"]).to_owned(),
        selector: selector_of(set),
        generation: match set["spec"]["templateGeneration"].as_u64() {
            Some(under_extensions) => under_extensions.to_string(),
            None => text(&metadata["annotations"]["deprecated.daemonset.template.generation"])
                .to_owned(),
        },
        hash: None,
    };
    let selected = [("labelSelector", present.selector.as_str())];
    let revisions = kube.list::<ControllerRevision>(target.namespace.as_deref(), &selected).await?;
    let newest = revisions.iter().filter(|it| present.owns(*it)).max_by_key(|it| it.revision);
    present.hash = newest.and_then(|revision| revision.labels().get(HASH).cloned());
    if present.hash.is_none() && present.generation.is_empty() {
        return Err(StepError::failed(format!("cannot tell which pods of {target} are outdated")));
    }
    Ok(present)
}

fn node_of(pod: &Pod) -> &str {
    pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).unwrap_or("no node")
}

fn is_leaving(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

fn is_up(pod: &Pod) -> bool {
    is_ready(pod) && !is_leaving(pod)
}

/// Whether a taint that came after the pod would keep its successor away. Such a pod is left running.
fn repels(node: &Node, pod: &Pod) -> bool {
    let covers = |toleration: &Toleration, taint: &Taint| {
        let fits = |own: &Option<String>, theirs: &str| {
            own.as_deref().is_none_or(|it| it.is_empty() || it == theirs)
        };
        let value = |value: &Option<String>| value.clone().unwrap_or_default();
        fits(&toleration.key, &taint.key)
            && fits(&toleration.effect, &taint.effect)
            && (toleration.operator.as_deref() == Some("Exists")
                || value(&toleration.value) == value(&taint.value))
    };
    let tolerations = || pod.spec.iter().flat_map(|spec| spec.tolerations.iter().flatten());
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    taints.any(|taint| {
        taint.effect != "PreferNoSchedule" && !tolerations().any(|it| covers(it, taint))
    })
}
