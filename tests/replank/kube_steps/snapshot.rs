//! A snapshot of the real API server, held to what a real run does.

use serde_json::{Value, json};

use super::harness::*;
use crate::workdir::{Ran, Workdir};

const DRAIN: &str = "
steps:
  drain: { uses: kube/drain, with: { node: k8s-web-31415926-1, timeout: 2s } }
";

/// Beside the case's own runtime, which plays the kubelets.
async fn run(workdir: &Workdir, line: &str) -> Ran {
    let child = workdir.start(line);
    tokio::task::spawn_blocking(|| Ran::of(child)).await.unwrap()
}

fn failures(ran: Ran) -> Value {
    ran.events().pop().unwrap()["failures"].take()
}

#[test]
fn a_budget_that_blocks_a_real_drain_blocks_its_rehearsal_alike() {
    real::shared("", async |cluster| {
        let api = cluster.api();
        for (name, node) in [("db-a", AGENTS[1]), ("db-b", AGENTS[2])] {
            let mut pod = template("db");
            let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "db", "uid": "u", "controller": true});
            pod["metadata"]["name"] = json!(name);
            pod["metadata"]["ownerReferences"] = json!([owner]);
            pod["metadata"]["annotations"] = json!({"note": "do-not-log"});
            pod["spec"]["nodeName"] = json!(node);
            pod["spec"]["containers"][0]["env"] =
                json!([{"name": "PASSWORD", "value": "do-not-log"}]);
            api.create(PODS, pod).await;
        }
        let spec = json!({"minAvailable": 2, "selector": {"matchLabels": {"app": "db"}}});
        api.create(BUDGETS, json!({"metadata": {"name": "db"}, "spec": spec})).await;
        let budget = format!("{BUDGETS}/db");
        until("the pods are counted", async || {
            api.get(&budget).await["status"]["currentHealthy"] == 2
        })
        .await;

        let workdir =
            Workdir::new().file("kubeconfig", cluster.kubeconfig()).file("drain.yaml", DRAIN);
        run(&workdir, "snapshot -b kubeconfig --to cluster.json")
            .await
            .expect(0, &["8 machines in 3 pools"]);
        assert!(!workdir.read("cluster.json").contains("do-not-log"));
        let words = ["default/db-a", "budget"];
        let real =
            run(&workdir, "run drain.yaml -b kubeconfig --output json").await.expect(1, &words);
        let rehearsed =
            run(&workdir, "rehearse drain.yaml --cluster cluster.json --output json").await;
        assert_eq!(failures(rehearsed.expect(1, &words)), failures(real));
        run(&workdir, "rehearse upgrade --cluster cluster.json")
            .await
            .expect(3, &["[budgets]", "default/db"]);

        api.patch(&budget, json!({"spec": {"minAvailable": 1}})).await;
        run(&workdir, "snapshot -b kubeconfig --to cluster.json").await.expect(0, &[]);
        std::fs::write(workdir.path().join("drain.yaml"), DRAIN.replace("2s", "2m")).unwrap();
        run(&workdir, "rehearse drain.yaml --cluster cluster.json").await.expect(0, &[]);
    });
}
