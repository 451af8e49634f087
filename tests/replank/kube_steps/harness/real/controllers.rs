//! Plays the two controllers that steps wait on, for pods that are selected by their label `app`.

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
            pod["spec"]["nodeName"] = json!(AGENTS[0]);
            api.send(Method::POST, SYSTEM_PODS, pod).await?;
        }
    }
    Ok(())
}
