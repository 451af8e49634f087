//! Steering a run through its lock.

use serde_json::{Value, json};

use crate::kube_steps::harness::*;
use crate::workdir::{Ran, Workdir};

on_both!(shared: what_the_inputs_leave_out_is_passed_over_by_a_skippable_loop);

async fn what_the_inputs_leave_out_is_passed_over_by_a_skippable_loop(cluster: &impl Cluster) {
    let workflow = json!({"sequence": {
        "out": {"uses": "kube/left-out", "with": {"except": [AGENTS[0]]}},
        "each": {"for_each": {"items": AGENTS[..2], "as": "node", "skippable": true}, "uses": "kube/cordon", "pass": ["node"]},
    }});
    succeeded(&Operator::new(cluster, "ada").run(&workflow.to_string()).await);
    for (node, is_cordoned) in AGENTS.into_iter().zip([false, true]) {
        assert_eq!(cluster.api().settings(node).await["cordoned"], is_cordoned);
    }
}

mod real_binary {
    use super::*;

    /// A node's turn lasts as long as there is a file `hold`.
    const PATCH: &str = "inputs: { nodes: { type: list } }
sequence:
  lock: { uses: kube/lock }
  nodes:
    for_each: { items: '${{ inputs.nodes }}', as: node, skippable: true }
    turn: 1m
    sequence:
      drain: { uses: kube/drain, pass: [node], with: { evict_unmanaged_pods: true }, defer: { uses: kube/uncordon, pass: [node] } }
      act: { uses: core/exec, with: { command: [sh, -c, 'echo $0 >> acted; while [ -e hold ]; do sleep 0.1; done', '${{ node }}'] } }";

    fn start_as(user: &str, workdir: &Workdir, line: &str) -> tokio::task::JoinHandle<Ran> {
        let line = format!("{line} --kubeconfig kubeconfig --state-dir {user}");
        let mut command = tokio::process::Command::from(workdir.command(&line));
        let child = command.env("USER", user).kill_on_drop(true).spawn().unwrap();
        tokio::spawn(async { Ran::from(child.wait_with_output().await.unwrap()) })
    }

    pub mod real {
        use super::*;

        #[test]
        fn a_second_process_watches_a_run_skips_its_stuck_node_and_pauses_it() {
            crate::kube_steps::harness::real::shared("", async |cluster| {
                let (api, [stuck, next, last, ..]) = (cluster.api(), AGENTS);
                let mut pod = template("clingy");
                pod["metadata"]["name"] = json!("clingy");
                pod["spec"]["nodeName"] = json!(stuck);
                api.create(PODS, pod).await;
                let budget =
                    json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "clingy"}}});
                api.create(BUDGETS, json!({"metadata": {"name": "clingy"}, "spec": budget})).await;
                until("the pod is ready", async || {
                    is_ready(&api.get(&format!("{PODS}/clingy")).await)
                })
                .await;

                let workdir = Workdir::new()
                    .file("kubeconfig", cluster.kubeconfig())
                    .file("patch.yaml", PATCH)
                    .file("hold", "");
                let bob = async |line: &str| start_as("bob", &workdir, line).await.unwrap();
                let job = format!("run patch.yaml --nodes {stuck},{next},{last}");
                let run = start_as("ada", &workdir, &job);
                let record = async || {
                    api.send(http::Method::GET, LOCK, Value::Null)
                        .await
                        .unwrap_or_default()
                        .to_string()
                };
                until("the run says what it waits for", async || {
                    run.is_finished() || record().await.contains("clingy")
                })
                .await;
                let watch = start_as("bob", &workdir, "status --watch");
                let waits = format!("nodes[{stuck}]/drain: waiting for pod default/clingy");
                bob("status")
                    .await
                    .expect(0, &["run 1 of patch, by ada@", ": running", "0 of 3 done", &waits]);

                bob(&format!("skip {stuck}")).await.expect(0, &["as it was, and carries on"]);
                until("the next node has its turn", async || !workdir.read("acted").is_empty())
                    .await;
                bob("pause").await.expect(0, &["finishes the nodes under way"]);
                std::fs::remove_file(workdir.path().join("hold")).unwrap();

                let skipped = format!("skipped: {stuck} is left as it was, as bob@");
                run.await.unwrap().expect(4, &["paused by bob@", &skipped]);
                watch
                    .await
                    .unwrap()
                    .expect(0, &[&waits, ": suspended", "paused by bob@", &skipped]);
                assert_eq!(workdir.read("acted"), format!("{next}\n"));
                for node in [stuck, next, last] {
                    assert_eq!(api.settings(node).await["cordoned"], false);
                }
                assert!(!is_terminating(&api.get(&format!("{PODS}/clingy")).await));

                start_as("ada", &workdir, &job).await.unwrap().expect(0, &[&skipped]);
                assert_eq!(workdir.read("acted"), format!("{next}\n{last}\n"));
                let steps =
                    start_as("ada", &workdir, "status 1").await.unwrap().expect(0, &[&skipped]);
                assert!(!steps.stdout.contains("undone"), "{}", steps.stdout);
            });
        }
    }
}
