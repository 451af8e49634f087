//! What becomes of a run when its pod, its operator or its Job goes away.

use std::fs;
use std::process::Child;

use http::Method;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use replank::rehearsal::twin::samples;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::kube_steps::fleet_jobs::management::{Management, ended, user, with_management};
use crate::kube_steps::harness::*;
use crate::loopback::ServedMachines;

const RUN: &str = "fleet run fleet.yaml";

/// A fleet of one, whose run notes its first step, waits for the file `go`, and then exits as that file says.
struct Fleet<'a> {
    management: &'a Management,
    cluster: &'a ServedMachines,
}

impl<'a> Fleet<'a> {
    fn new(management: &'a Management, cluster: &'a ServedMachines, jobs: Value) -> Self {
        let in_node = |script: &str| json!({"uses": "core/exec", "with": {"command": ["sh", "-c", script], "dir": management.node.path()}});
        let workflow = json!({"inputs": {"reason": {"type": "string", "default": ""}}, "sequence": {
            "first": in_node("echo first >>steps"),
            "second": in_node("echo second >>steps; until [ -s go ]; do sleep 0.1; [ -d $PWD ] || exit 1; done; exit $(cat go)"),
        }});
        fs::write(cluster.workdir.path().join("work.yaml"), workflow.to_string()).unwrap();
        fs::write(cluster.workdir.path().join("prod.yaml"), "connection: { context: prod }")
            .unwrap();
        let fleet = json!({"pipeline": "work.yaml", "clusters": {"Prod (EU)": {"profile": "prod.yaml"}}, "jobs": jobs});
        management.write_fleet(&cluster.workdir, fleet);
        Self { management, cluster }
    }

    fn start(&self, more: &str) -> Child {
        self.cluster.workdir.start(&format!("{RUN} {more}"))
    }

    async fn has_taken(&self, steps: &str) {
        until(steps, async || self.steps() == steps).await;
    }

    fn steps(&self) -> String {
        Vec::from_iter(self.management.node.read("steps").lines()).join(" ")
    }

    fn let_it_exit_with(&self, code: &str) {
        fs::write(self.management.node.path().join("go"), code).unwrap();
    }

    async fn secret_keys(&self) -> Vec<String> {
        let secrets = self.management.list("secrets").await;
        secrets.iter().flat_map(|it| it["data"].as_object().unwrap().keys().cloned()).collect()
    }
}

fn with_a_cluster(case: impl AsyncFnOnce(&Management, &ServedMachines)) {
    let cluster = ServedMachines::of(samples::get("kubeadm").unwrap());
    with_management(async |management| case(management, &cluster).await);
}

fn send(signal: Signal, command: &Child) {
    kill_process(Pid::from_child(command), signal).unwrap();
}

#[test]
fn a_deleted_pod_and_a_killed_one_are_replaced_and_the_run_resumes() {
    with_a_cluster(async |management, cluster| {
        let (fleet, api) = (Fleet::new(management, cluster, json!({})), &management.site.api);
        let command = fleet.start("--fresh");
        for (steps, grace) in [("first second", 3600), ("first second second", 1)] {
            fleet.has_taken(steps).await;
            let pod = path_of(&management.running_pod().await);
            api.send(Method::DELETE, &pod, json!({"gracePeriodSeconds": grace})).await.unwrap();
        }
        fleet.has_taken("first second second second").await;
        fleet.let_it_exit_with("0");
        ended(command).await.expect(0, &["started the Job prod-eu-", "succeeded"]);
        assert_eq!((management.logs().len(), fleet.secret_keys().await), (3, vec![]));
    });
}

#[test]
fn ctrl_c_stops_the_pod_and_takes_its_credentials_and_the_same_command_resumes() {
    with_a_cluster(async |management, cluster| {
        let fleet = Fleet::new(management, cluster, json!({}));
        let command = fleet.start("");
        fleet.has_taken("first second").await;
        send(Signal::INT, &command);
        ended(command).await.expect(130, &["stopped"]);
        assert!(management.logs()[0].contains("interrupted"), "{:?}", management.logs());
        assert_eq!(fleet.secret_keys().await, [""; 0]);

        fleet.let_it_exit_with("0");
        ended(fleet.start("")).await.expect(0, &[]);
        assert_eq!(fleet.steps(), "first second second");
    });
}

#[test]
fn a_job_outlives_its_terminal_and_another_machine_follows_it_but_takes_it_for_no_other_run() {
    with_a_cluster(async |management, cluster| {
        let fleet = Fleet::new(management, cluster, json!({}));
        let command = fleet.start("");
        fleet.has_taken("first second").await;
        send(Signal::HUP, &command);
        ended(command).await.expect(130, &["its Job goes on by itself"]);

        let (folder, usual) =
            (fleet.cluster.workdir.path(), fleet.cluster.workdir.read("fleet.yaml"));
        let other = usual.replacen('{', r#"{"inputs": {"reason": "another"},"#, 1);
        fs::write(folder.join("other.yaml"), other).unwrap();
        let refused = fleet.cluster.workdir.start("fleet run other.yaml");
        ended(refused)
            .await
            .expect(3, &["with another pipeline or other inputs", "delete job prod-eu-"]);

        let mut elsewhere =
            fleet.cluster.workdir.command("fleet run ../fleet.yaml --state-dir elsewhere");
        let log = fs::File::create(folder.join("log")).unwrap();
        let command = elsewhere.current_dir(folder.join(".kube")).stderr(log).spawn().unwrap();
        until("it follows", async || {
            fleet.cluster.workdir.read("log").contains("following the Job")
        })
        .await;
        fleet.let_it_exit_with("0");
        ended(command).await.expect(0, &["succeeded"]);
        assert_eq!((fleet.steps().as_str(), management.logs().len()), ("first second", 1));
    });
}

#[test]
fn a_job_that_ends_unseen_gives_up_its_credentials_and_is_read_and_not_run_again() {
    with_a_cluster(async |management, cluster| {
        let fleet = Fleet::new(management, cluster, json!({}));
        let unseen = async |steps: &str, code: &str| {
            fleet.let_it_exit_with("");
            let command = fleet.start("");
            fleet.has_taken(steps).await;
            send(Signal::KILL, &command);
            ended(command).await;
            fleet.let_it_exit_with(code);
            until("it has reported", async || fleet.secret_keys().await == ["files", "report"])
                .await;
            ended(fleet.start("")).await
        };
        unseen("first second", "7").await.expect(1, &["exited with code 7"]);
        unseen("first second second", "0").await.expect(0, &["succeeded"]);
        assert_eq!((fleet.steps().as_str(), management.logs().len()), ("first second second", 2));
    });
}

#[test]
fn a_pod_reaches_its_own_secret_and_no_other() {
    with_a_cluster(async |management, cluster| {
        let (fleet, site) = (Fleet::new(management, cluster, json!({})), &management.site);
        let command = fleet.start("");
        fleet.has_taken("first second").await;
        let pod = management.running_pod().await;
        let own = text(&pod["spec"]["serviceAccountName"]);
        for (method, path, is_allowed) in [
            ("PATCH", format!("secrets/{own}"), true),
            ("PATCH", "secrets/another".to_owned(), false),
            ("GET", "secrets/another".to_owned(), false),
            ("GET", "secrets".to_owned(), false),
            ("POST", "secrets".to_owned(), false),
            ("POST", "pods".to_owned(), false),
        ] {
            let request = Permission::of(method, &site.path(&path));
            assert_eq!(
                request.is_allowed(&site.api, &user(site, own)).await,
                is_allowed,
                "{request:?}"
            );
        }
        fleet.let_it_exit_with("0");
        ended(command).await.expect(0, &[]);
    });
}

#[test]
fn a_pod_that_does_not_start_in_time_is_given_up_and_starts_no_later() {
    with_a_cluster(async |management, cluster| {
        let nowhere = json!({"spec": {"nodeSelector": {"pool": "none"}}});
        let fleet = Fleet::new(management, cluster, json!({"start_timeout": "0s", "pod": nowhere}));
        ended(fleet.start("")).await.expect(1, &["gave up after 0s of waiting for", "get events"]);
        assert_eq!(management.list("jobs").await[0]["spec"]["suspend"], true);
        assert_eq!(fleet.secret_keys().await, [""; 0]);
    });
}

#[test]
fn the_wait_for_a_pod_says_why_kubernetes_makes_none() {
    with_a_cluster(async |management, cluster| {
        let fleet =
            Fleet::new(management, cluster, json!({"pod": {"spec": {"hostNetwork": true}}}));
        let workdir = &fleet.cluster.workdir;
        let log = fs::File::create(workdir.path().join("log")).unwrap();
        let command = workdir.command(RUN).stderr(log).spawn().unwrap();
        until("it says why", async || workdir.read("log").contains("violates PodSecurity")).await;
        send(Signal::INT, &command);
        ended(command).await.expect(130, &[]);
    });
}

#[test]
fn a_wrong_storage_class_is_named_and_so_is_the_claim_that_it_leaves() {
    with_a_cluster(async |management, cluster| {
        let fleet = Fleet::new(management, cluster, json!({"storage_class": "fast"}));
        let log = fs::File::create(cluster.workdir.path().join("log")).unwrap();
        let command = cluster.workdir.command(RUN).stderr(log).spawn().unwrap();
        until("it says why", async || cluster.workdir.read("log").contains(r#""fast" not found"#))
            .await;
        send(Signal::INT, &command);
        ended(command).await.expect(130, &[]);

        Fleet::new(management, cluster, json!({}));
        ended(fleet.start(""))
            .await
            .expect(1, &["of another storage class", "delete pvc prod-eu-"]);
    });
}

#[test]
fn an_image_without_replank_fails_the_cluster_with_its_last_words() {
    with_a_cluster(async |management, cluster| {
        let fleet = Fleet::new(management, cluster, json!({"image": "registry.example/other:1"}));
        ended(fleet.start("")).await.expect(1, &["left no result", "exited with", "No such file"]);
        assert_eq!(fleet.secret_keys().await, [""; 0]);
    });
}

#[test]
fn a_management_api_that_is_away_is_waited_out() {
    with_a_cluster(async |management, cluster| {
        let (fleet, workdir) = (Fleet::new(management, cluster, json!({})), &cluster.workdir);
        let mut config: Value = serde_json::from_str(&management.kubeconfig).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relayed = json!(format!("https://{}", listener.local_addr().unwrap()));
        let server = std::mem::replace(&mut config["clusters"][0]["cluster"]["server"], relayed);
        fs::write(workdir.path().join("management"), config.to_string()).unwrap();
        let is_up = watch::Sender::new(true);
        tokio::spawn(relay(listener, text(&server).replace("https://", ""), is_up.subscribe()));

        let log = fs::File::create(workdir.path().join("log")).unwrap();
        let command = workdir.command(RUN).stderr(log).spawn().unwrap();
        fleet.has_taken("first second").await;
        is_up.send_replace(false);
        until("it says so", async || {
            workdir.read("log").contains("waiting for the management cluster")
        })
        .await;
        fleet.let_it_exit_with("0");
        is_up.send_replace(true);
        ended(command).await.expect(0, &["succeeded"]);
    });
}

/// Drops every connection while the server is to seem down.
async fn relay(listener: TcpListener, server: String, is_up: watch::Receiver<bool>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let (mut server, mut is_up) = (TcpStream::connect(&server).await.unwrap(), is_up.clone());
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = is_up.wait_for(|it| !it) => {}
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
            }
        });
    }
}

#[test]
fn a_run_that_needs_an_approval_waits_and_a_pod_takes_the_flags_of_the_next_command() {
    with_a_cluster(async |management, cluster| {
        let fleet = Fleet::new(management, cluster, json!({}));
        let ask = "steps: { ask: { uses: core/approve, with: { message: Go on } } }";
        fs::write(cluster.workdir.path().join("work.yaml"), ask).unwrap();
        ended(fleet.start("")).await.expect(4, &["waiting", "Go on"]);
        let now = jiff::Timestamp::now();
        let [from, to] = [-6, 6]
            .map(|it| (now + jiff::SignedDuration::from_hours(it)).strftime("%H:%M").to_string());
        let flags = format!("--yes --stop-after 5h --window '{from}-{to} UTC' --node-time 1m");
        ended(fleet.start(&flags)).await.expect(0, &["succeeded"]);
        let job = &management.list("jobs").await[0];
        assert!(job["metadata"]["annotations"]["replank/stop-at"].is_string(), "{job}");
    });
}

#[test]
fn a_pod_tells_the_profiles_webhook_under_the_clusters_name() {
    with_a_cluster(async |management, cluster| {
        let (fleet, listener) = (
            Fleet::new(management, cluster, json!({})),
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
        );
        let webhook = format!("http://{}/do-not-log", listener.local_addr().unwrap());
        let profile = json!({"connection": {"context": "prod"}, "webhook": {"env": "HOOK"}});
        fs::write(cluster.workdir.path().join("prod.yaml"), profile.to_string()).unwrap();
        let heard = watch::Sender::new(String::new());
        tokio::spawn(receive(listener, heard.clone()));
        fleet.let_it_exit_with("7");
        let command = cluster.workdir.command(RUN).env("HOOK", webhook).spawn().unwrap();
        ended(command).await.expect(1, &["exited with code 7"]);
        assert!(heard.borrow().contains("Prod (EU)"), "{}", *heard.borrow());
        assert!(!management.logs().concat().contains("do-not-log"));
    });
}

async fn receive(listener: TcpListener, heard: watch::Sender<String>) {
    while let Ok((stream, _)) = listener.accept().await {
        let note = async |request: http::Request<Incoming>| {
            let body = request.into_body().collect().await?.to_bytes();
            heard.send_modify(|all| all.push_str(&String::from_utf8_lossy(&body)));
            Ok::<_, hyper::Error>(http::Response::new(String::new()))
        };
        let service = hyper::service::service_fn(note);
        http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service)
            .await
            .ok();
    }
}
