//! Plays the controllers that steps wait on, for pods that are selected by their label `app`.

use http::Method;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

async fn list(api: &Api, collection: &str) -> Result<Vec<Value>, String> {
    Ok(items(&api.send(Method::GET, collection, Value::Null).await?["items"]).to_vec())
}

async fn live_pods(api: &Api, collection: &str, owner: &Value) -> Result<Vec<Value>, String> {
    let app = text(&owner["spec"]["selector"]["matchLabels"]["app"]);
    let mut pods = list(api, &format!("{collection}?labelSelector=app%3D{app}")).await?;
    pods.retain(|pod| !is_terminating(pod));
    Ok(pods)
}

/// Writes the status of each budget, which has a number as `minAvailable`.
pub async fn report_budgets(api: &Api) -> Result<(), String> {
    for budget in list(api, BUDGETS).await? {
        let pods = live_pods(api, PODS, &budget).await?;
        // An eviction is charged to the budget before its pod starts to terminate.
        let is_spent = |pod: &Value| budget["status"]["disruptedPods"][name(pod)].is_string();
        let healthy = pods.iter().filter(|pod| is_ready(pod) && !is_spent(pod)).count() as u64;
        let desired = budget["spec"]["minAvailable"].as_u64().unwrap();
        let patch = json!({
            "metadata": {"resourceVersion": budget["metadata"]["resourceVersion"]},
            "status": {
                "observedGeneration": budget["metadata"]["generation"],
                "expectedPods": pods.len(),
                "currentHealthy": healthy,
                "desiredHealthy": desired,
                "disruptionsAllowed": healthy.saturating_sub(desired),
            },
        });
        api.send(Method::PATCH, &format!("{BUDGETS}/{}/status", name(&budget)), patch).await?;
    }
    Ok(())
}

/// Gives each Deployment as many pods as it asks for.
pub async fn keep_replicas(api: &Api) -> Result<(), String> {
    for deployment in list(api, DEPLOYMENTS).await? {
        let pods = live_pods(api, SYSTEM_PODS, &deployment).await?;
        let wanted = deployment["spec"]["replicas"].as_u64().unwrap() as usize;
        for surplus in pods.iter().skip(wanted) {
            let path = format!("{SYSTEM_PODS}/{}", name(surplus));
            api.send(Method::DELETE, &path, Value::Null).await?;
        }
        for _ in pods.len()..wanted {
            let mut pod = deployment["spec"]["template"].clone();
            pod["metadata"]["generateName"] = json!(format!("{}-", name(&deployment)));
            pod["metadata"]["labels"]["pod-template-hash"] = json!("1");
            pod["metadata"]["ownerReferences"] = json!([{
                "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{}-1", name(&deployment)),
                "uid": deployment["metadata"]["uid"], "controller": true,
            }]);
            pod["spec"]["nodeName"] = json!(AGENTS[0]);
            api.send(Method::POST, SYSTEM_PODS, pod).await?;
        }
    }
    Ok(())
}

/// Gives each agent a pod of each `OnDelete` DaemonSet, and writes its status.
pub async fn keep_daemons(api: &Api) -> Result<(), String> {
    let mut sets = list(api, DAEMON_SETS).await?;
    sets.retain(|set| set["spec"]["updateStrategy"]["type"] == "OnDelete");
    for set in sets {
        let (metadata, label) = (&set["metadata"], "pod-template-generation");
        let generation = &metadata["annotations"]["deprecated.daemonset.template.generation"];
        let pods = list(api, PODS).await?;
        for agent in
            AGENTS.iter().filter(|it| pods.iter().all(|pod| pod["spec"]["nodeName"] != **it))
        {
            let mut pod = set["spec"]["template"].clone();
            pod["metadata"]["generateName"] = json!(format!("{}-", name(&set)));
            pod["metadata"]["labels"][label] = generation.clone();
            pod["metadata"]["ownerReferences"] = json!([{
                "apiVersion": "apps/v1", "kind": "DaemonSet", "name": name(&set),
                "uid": metadata["uid"], "controller": true,
            }]);
            pod["spec"]["nodeName"] = json!(agent);
            api.send(Method::POST, PODS, pod).await?;
        }
        let ready = pods.iter().filter(|pod| is_ready(pod) && !is_terminating(pod)).count();
        let updated = pods.iter().filter(|pod| pod["metadata"]["labels"][label] == *generation);
        let status = json!({"status": {
            "observedGeneration": metadata["generation"],
            "desiredNumberScheduled": AGENTS.len(),
            "currentNumberScheduled": pods.len(),
            "updatedNumberScheduled": updated.count(),
            "numberReady": ready,
            "numberAvailable": ready,
        }});
        api.send(Method::PATCH, &format!("{DAEMON_SETS}/{}/status", name(&set)), status).await?;
    }
    Ok(())
}
