//! `rehearse --at`, and rehearsals that go on after a suspension.

use serde_json::{Value, json};

use crate::workdir::{Ran, Workdir};

/// A pipeline that runs this script and gives the time after it.
fn script(source: &str) -> Workdir {
    let source = format!("{source}; `${{now()}}`");
    let pipeline = json!({
        "steps": { "script": { "uses": "core/script", "with": { "source": source } } },
        "outputs": { "now": "${{ steps.script.outputs.value }}" },
    });
    Workdir::new().file("w.yaml", pipeline.to_string())
}

fn count(ran: &Ran, event: &str) -> usize {
    ran.events().iter().filter(|it| it["event"] == event).count()
}

fn last(ran: &Ran) -> Value {
    ran.events().pop().unwrap()
}

const REHEARSE: &str = "rehearse ./w.yaml --cluster minimal";

#[test]
fn scripts_and_the_cluster_start_at_the_time_that_is_given() {
    let workdir = script(
        r#"let born = time(kube::list("Node")[0].metadata.creationTimestamp);
           if born > now() || now() - born > duration("2days") { throw `a node from ${born}` }"#,
    );
    for at in ["2031-03-04T05:06:00Z", "2031-03-04T07:06+02:00"] {
        workdir.run(&format!("{REHEARSE} --at {at}")).expect(0, &["2031-03-04T05:06:00"]);
    }
}

#[test]
fn a_start_without_a_zone_or_sense_is_refused() {
    for (at, words) in [
        ("2031-03-04T05:06", "it has no zone"),
        ("2031-03-04", "it has no zone"),
        ("2031-02-30T05:06Z", "give a date, a time and a zone"),
        ("tonight", "give a date, a time and a zone"),
        ("0001-01-01T00:00Z", "the years 2000 to 2199"),
    ] {
        Workdir::new().run(&format!("rehearse upgrade --at {at}")).expect(2, &["--at", words]);
    }
}

#[test]
fn a_suspended_rehearsal_resumes_when_its_window_opens_and_shows_no_try_before() {
    let workdir =
        script(r#"if !now().is_between("01:30", "05:00") { suspend("not in the window") }"#);
    let said =
        "2031-03-04T22:00:00Z, not in the window: resumed 3h 30m later, at 2031-03-05T01:30:00Z";
    workdir.run(&format!("{REHEARSE} --at 2031-03-04T22:00Z")).expect(0, &[said]);
    let ran =
        workdir.run(&format!("{REHEARSE} --at 2031-03-04T22:00Z --output json")).expect(0, &[]);
    assert_eq!((count(&ran, "run_started"), count(&ran, "run_finished")), (2, 1));
    assert_eq!(last(&ran)["rehearsal"]["resumptions"][0]["resumed"], "2031-03-05T01:30:00Z");
}

#[test]
fn one_whose_condition_does_not_come_in_time_ends_as_it_was_suspended() {
    let workdir = script(r#"if now().weekday == "Friday" { suspend("not on a Friday") }"#);
    let on_friday = |flags| workdir.run(&format!("{REHEARSE} --at 2026-01-09T10:00:00Z {flags}"));
    on_friday("")
        .expect(4, &["not on a Friday", "no further within 12h", "Simulated duration: 0s"]);
    assert_eq!(count(&on_friday("--output json").expect(4, &[]), "run_started"), 1);
    on_friday("--resume-within 1day").expect(0, &["resumed 14h later"]);
    on_friday("--resume-within 1year").expect(2, &["at most 62 days"]);
}

#[test]
fn an_upgrade_goes_on_where_its_hook_suspended_it() {
    let hooks =
        r#"fn before_node(ctx) { if now().is_between("22:05", "22:30") { suspend("a pause") } }"#;
    let cluster = "{ format: 1, version: 1.33.4, pools: [{ name: master, count: 1 }, { name: web, count: 1 }] }";
    let workdir = Workdir::new().file("h.rhai", hooks).file("c.yaml", cluster);
    let words = ["a pause: resumed", "at 2026-01-10T22:30:00Z", "Replaced: 2 VMs", "Harm: none"];
    workdir.run("rehearse upgrade --cluster c.yaml --hooks h.rhai").expect(0, &words);
}

#[test]
fn a_run_waits_longer_once_it_has_rebooted_a_machine_and_not_for_a_mere_command() {
    let gate = r#"if now() < time("2026-01-11T11:00:00Z") { suspend("not before 11") }"#;
    let reboot = json!({ "uses": "ssh/reboot", "with": { "node": "worker-0" } });
    let command = json!({ "uses": "ssh/run", "with": { "node": "worker-0", "command": ["work"] } });
    for (change, code, said) in [(reboot, 0, "at 2026-01-11T11:00:00Z"), (command, 4, "within 12h")]
    {
        let pipeline = json!({ "sequence": {
            "drain": { "uses": "kube/drain", "with": { "node": "worker-0" } },
            "change": change,
            "gate": { "uses": "core/script", "with": { "source": gate } },
        } });
        let workdir = Workdir::new()
            .file("w.yaml", pipeline.to_string())
            .file("s.yaml", "exec: [{ command: [ssh, '**'] }]");
        workdir.run("rehearse w.yaml --stubs s.yaml").expect(code, &[said]);
    }
}

#[test]
fn after_stop_after_the_command_is_given_again_at_the_same_time_of_day() {
    let slow = |needs: &[&str]| json!({ "uses": "core/exec", "needs": needs, "with": { "command": ["work"] } });
    let pipeline = json!({ "steps": { "a": slow(&[]), "b": slow(&["a"]), "c": slow(&["b"]) } });
    let workdir = (Workdir::new().file("w.yaml", pipeline.to_string()))
        .file("s.yaml", "exec: [{ command: [work], takes: 5m }]");
    for (stop_after, nights) in [("2m", 2), ("23:12", 2), ("2031-03-04T22:12:00Z", 1)] {
        let flags = format!("--stubs s.yaml --at 2031-03-04T23:10+01:00 --stop-after {stop_after}");
        let ran = workdir.run(&format!("{REHEARSE} {flags} --output json")).expect(0, &[]);
        let resumptions = last(&ran)["rehearsal"]["resumptions"].take();
        assert_eq!(resumptions.as_array().unwrap().len(), nights, "{stop_after}: {resumptions}");
        let first = json!({
            "suspended": "2031-03-04T22:15:00Z", "resumed": "2031-03-05T22:10:00Z", "reason": "--stop-after",
        });
        assert_eq!(resumptions[0], first);
    }
    workdir
        .run(&format!("{REHEARSE} --stubs s.yaml --stop-after 2m --resume-within 0s"))
        .expect(4, &[]);
}
