//! `--window` in the shipped pipelines, and a profile's webhook.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use jiff::Timestamp;
use replank::engine::{Schedule, Status, Window};
use serde_json::Value;

use crate::fixture::{Fixture, NEW, OLD, said};
use crate::workdir::Workdir;

#[test]
fn a_rehearsal_keeps_every_change_inside_the_window_and_counts_the_nights() {
    // Summer time begins in the second night.
    for (sample, window, nights) in [
        ("kubeadm", "01:50-03:05 Europe/Berlin", 1),
        ("kubeadm", "23:55-00:08 Europe/Berlin", 5),
        ("one-master", "Fri-Sun 23:45-00:15 Europe/Berlin", 2),
        ("scale-set", "23:45-00:15 Europe/Berlin", 2),
    ] {
        let line = format!(
            "rehearse upgrade --cluster {sample} --at 2027-03-26T12:00:00Z --window '{window}' --output json"
        );
        let events = Workdir::new().run(&line).expect(0, &[]).events();
        let parsed: Window = window.parse().unwrap();
        for event in events.iter().filter(|it| it["effect"] == "changes") {
            let time: Timestamp = event["time"].as_str().unwrap().parse().unwrap();
            assert!(parsed.opening(time).opens <= time, "{window}: {event}");
        }
        let ends = events.iter().filter(|it| it["event"] == "run_finished");
        assert!(ends.into_iter().all(|it| it["owed"] == serde_json::json!([])));
        assert_eq!(events.last().unwrap()["rehearsal"]["nights"], nights, "{sample} {window}");
    }
}

#[test]
fn a_profile_has_the_window_and_flags_outrank_it() {
    let workdir = Workdir::new().file("p.yaml", "window: Mon 01:00-01:05 UTC");
    let line = "rehearse rolling-reboot --cluster kubeadm --profile p.yaml --nodes worker-0";
    workdir.run(line).expect(1, &["is too short", "--node-time"]);
    workdir.run(&format!("{line} --node-time 3m")).expect(0, &["It takes 1 night."]);
    let anytime = workdir.run(&format!("{line} --no-window")).expect(0, &[]);
    let backup = workdir.run("rehearse etcd-backup --profile p.yaml").expect(0, &[]);
    assert!(![anytime, backup].iter().any(|ran| ran.stdout.contains("Suspensions")));
    let workdir = workdir.file("p.yaml", "window: 22:00-05:00");
    workdir.run(line).expect(2, &["p.yaml:1", "a time zone"]);
}

fn closed() -> Option<Schedule> {
    Some(Schedule { window: "Wed 12:00-18:00 UTC".parse().unwrap(), node_time: None })
}

#[tokio::test(start_paused = true)]
async fn outside_the_window_a_run_only_brings_back_what_a_crash_has_left_down() {
    for (sample, is_elsewhere) in
        [("three-masters", false), ("three-masters", true), ("one-master", true)]
    {
        let fixture = Fixture::of(sample);
        let replicas = fixture.autoscaler_replicas().await;
        let outcome = fixture.prepare("upgrade", &[]).schedule(closed()).execute().await.unwrap();
        fixture.assert_stopped(
            &outcome,
            Status::Suspended,
            &["closed until Wed 2026-01-14 12:00 UTC"],
        );
        assert_eq!(fixture.changes(), [""; 0]);

        fixture.crash_when(&[], |it| it.machine("master-0").is_none()).await;
        let again = if is_elsewhere { fixture.elsewhere() } else { fixture.clone() };
        let outcome = again.prepare("upgrade", &[]).schedule(closed()).execute().await.unwrap();
        fixture.assert_stopped(&outcome, Status::Suspended, &["closed until"]);
        assert_eq!(["master-0", "web-0"].map(|it| fixture.version_of(it).unwrap()), [NEW, OLD]);
        assert_eq!(fixture.autoscaler_replicas().await, replicas);
        fixture.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_outside_the_window_resumes_the_autoscaler_that_a_crash_has_left_paused() {
    for is_elsewhere in [false, true] {
        let fixture = Fixture::of("three-masters");
        let replicas = fixture.autoscaler_replicas().await;
        fixture.crash_when(&[], |it| it.has_started("successor/create")).await;
        let again = if is_elsewhere { fixture.elsewhere() } else { fixture.clone() };
        let outcome = again.prepare("upgrade", &[]).schedule(closed()).execute().await.unwrap();
        assert!(
            outcome.status == Status::Suspended && outcome.resume_at.is_some(),
            "{}",
            said(&outcome)
        );
        assert_eq!(fixture.autoscaler_replicas().await, replicas, "{is_elsewhere}");
        fixture.assert_upgraded(&again.upgrade(&[]).await).await;
    }
}

/// A window that is closed for hours yet.
pub fn closed_now() -> String {
    let hour = Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).hour();
    format!("{:02}:00-{:02}:00 UTC", (hour + 6) % 24, (hour + 8) % 24)
}

/// Its URL, and the body of each POST that it gets.
pub fn chat() -> (String, mpsc::Receiver<Value>) {
    let (listener, (tell, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/hooks/s3cret-path", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut reader = BufReader::new(stream.unwrap());
            let head =
                reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let length =
                head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
            let mut body = vec![0; length.unwrap()];
            reader.read_exact(&mut body).unwrap();
            tell.send(serde_json::from_slice(&body).unwrap()).ok();
            reader.get_mut().write_all(b"HTTP/1.0 200 OK\r\n\r\nok").ok();
        }
    });
    (url, bodies)
}

#[test]
fn a_closed_window_exits_with_4_and_tells_the_webhook_once() {
    let (url, messages) = chat();
    let workflow = "steps: { touch: { uses: core/exec, with: { command: [touch, touched] } } }";
    let profile = format!("window: {}\nwebhook: {{ file: url }}", closed_now());
    let workdir =
        Workdir::new().file("w.yaml", workflow).file("prod.yaml", profile).file("url", url);
    let line = "run w.yaml --profile prod.yaml --state-dir state";
    for _ in 0..2 {
        workdir.run(line).expect(4, &["the window is closed until", "--wait"]);
    }
    assert!(!workdir.path().join("touched").exists());
    let ran = workdir.run(&format!("{line} --no-window --debug")).expect(0, &[]);

    let messages = Vec::from_iter(messages.try_iter());
    assert_eq!(
        Vec::from_iter(messages.iter().map(|it| &it["event"])),
        ["suspended", "started", "succeeded"]
    );
    assert_eq!(messages[2]["text"], "w of prod: succeeded");
    let mut state = workdir
        .files()
        .into_iter()
        .filter(|(path, _)| path.starts_with(workdir.path().join("state")));
    assert!(
        !ran.stderr.contains("s3cret")
            && state.all(|(_, it)| !String::from_utf8_lossy(&it).contains("s3cret"))
    );
}

#[test]
fn a_rehearsal_sends_nothing_and_needs_no_stub_for_the_webhook() {
    let (url, messages) = chat();
    let hooks = "fn after_node(ctx) { notify(`${ctx.node.name} is back`); }";
    let workdir = Workdir::new()
        .file("p.yaml", format!("webhook: {url}\nhooks: h.rhai"))
        .file("h.rhai", hooks);
    let line = "rehearse rolling-reboot --cluster kubeadm --profile p.yaml --nodes worker-0";
    workdir.run(line).expect(0, &["worker-0 is back", "Harm: none"]);
    assert_eq!(messages.try_iter().count(), 0);
    workdir
        .file("p.yaml", "webhook: chat.example/s3cret")
        .run(line)
        .expect(2, &["not an http or https URL"]);
}
