//! Files as people save them give the same result as a clean one, or a message that names the cause.
//! So do those that replank 0.1.0 saved, in `stored/`. No change to replank may need an edit of them.

use replank::engine::Journal;
use serde_json::{Value, json};

use crate::fixture::{Fixture, OLD};
use crate::workdir::{Workdir, repository};

const FILES: [(&str, &str); 5] = [
    (
        "w.yaml",
        r#"inputs:
  to: { type: version }
  pause: { type: duration }
steps:
  hook: { uses: core/hook, with: { name: look } }
  inline:
    uses: core/script
    with:
      source: |
        `é
        b`
  file: { uses: ./s.rhai, needs: inline }
outputs:
  all: ["${{ inputs.to }}", "${{ inputs.pause }}", "${{ steps.inline.outputs.value }}", "${{ steps.file.outputs.value }}"]
"#,
    ),
    ("s.rhai", "// é\n`c\nd`\n"),
    ("h.rhai", "// é\nfn look(ctx) {\n  log(`saw ${ctx.inputs.to}`);\n}\n"),
    ("in.yaml", "to: 1.30\n"),
    ("p.yaml", "hooks: h.rhai\ninputs:\n  pause: 1h30m\n"),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn run(save: impl Fn(&str, &str) -> Vec<u8>) -> crate::workdir::Ran {
    let workdir = FILES
        .iter()
        .fold(Workdir::new(), |workdir, (name, text)| workdir.file(name, save(name, text)));
    workdir.run("run w.yaml --inputs in.yaml --profile p.yaml")
}

#[test]
fn every_encoding_and_line_end_gives_the_same_result() {
    let ways: [fn(&str, &str) -> Vec<u8>; 8] = [
        |_, text| text.into(),
        |_, text| format!("\u{feff}{text}").into(),
        |_, text| text.replace('\n', "\r\n").into(),
        |_, text| text.trim_end().into(),
        |_, text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes),
        |_, text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |name, text| {
            if name.ends_with(".yaml") {
                format!("# A comment.\n---\n{text}...\n")
            } else {
                text.to_owned()
            }
            .into()
        },
        |_, text| text.replace("1h30m", "90 min").replace("to: 1.30", "to: v1.30").into(),
    ];
    for save in ways {
        assert_eq!(
            run(save).expect(0, &["hook: saw 1.30"]).stdout,
            "all: 1.30, 1h30m, é\nb, c\nd\n"
        );
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let latin = |text: &str| text.chars().map(|letter| letter as u8).collect();
    run(|_, text| latin(text)).expect(2, &["it is not UTF-8 text; save it as UTF-8"]);
    run(|_, text| utf16(&text.replace('é', "e"), u16::to_le_bytes))
        .expect(2, &["it has NUL characters", "save it as UTF-8"]);
    run(|_, text| {
        utf16(&format!("\u{feff}{text}"), u16::to_le_bytes).split_last().unwrap().1.into()
    })
    .expect(2, &["it is not UTF-16LE text"]);
    run(|_, text| text.replace("\n  hook", "\n\thook").into()).expect(2, &["w.yaml:5", "tab"]);
    run(|_, text| text.replace("outputs:\n", "---\noutputs:\n").into())
        .expect(2, &["one workflow"]);
    run(|_, text| text.replace("1h30m", "90").into())
        .expect(2, &["`90` is not a duration with a unit"]);
    run(|_, text| text.replace("`c\nd`", "“c”").into()).expect(2, &["typographic quote"]);
}

fn stored(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/replank/stored/{name}"))).unwrap()
}

fn with_journal(sql: &str) -> Workdir {
    let workdir = Workdir::new();
    let journal = rusqlite::Connection::open(workdir.path().join("journal.sqlite")).unwrap();
    journal.execute_batch(sql).unwrap();
    workdir
}

#[test]
fn a_stored_journal_of_format_1_is_shown_reported_and_resumed() {
    let sql = stored("journal-1.sql");
    let workdir = with_journal(&sql).file("night.yaml", stored("night.yaml")).file("go", "");
    let run = |line: &str| workdir.run(&format!("{line} --state-dir ."));
    run("status").expect(0, &["run 1   succeeded", "run 2   abandoned", "run 3   crashed"]);
    run("status 3").expect(0, &["cut short work", "pending cleanup: core/exec (defer of pause)"]);
    for (number, step) in [(1, "drain"), (2, "flaky"), (3, "each[b]")] {
        run(&format!("report {number} --format junit")).expect(0, &[step]);
    }
    let inputs = "--set to=1.30 --set share=33% --set token=another";
    run(&format!("run night.yaml {inputs} --set rest=2m")).expect(2, &["`rest` was 1m30s"]);
    run(&format!("run night.yaml {inputs} --set rest=90s"))
        .expect(0, &["resuming run 3", "kept: 30, 90, 3"]);
    assert_eq!(workdir.read("log"), "work with another\nresume\n");

    // That release stored a reply of any depth that it could parse.
    let deep = ["[".repeat(127), "]".repeat(127)].concat();
    let note = r#"{"event":"observed","name":"reply","value":DEEP,"time":"2026-01-10T22:00:00Z","path":"","attempt":1}"#;
    let insert =
        format!("INSERT INTO events (run, event) VALUES (3, '{}');", note.replace("DEEP", &deep));
    with_journal(&format!("{sql} {insert}"))
        .run("status 3 --state-dir .")
        .expect(0, &["cut short work"]);

    let later = with_journal(&format!("{sql} PRAGMA user_version = 1000;"));
    later.run("status --state-dir .").expect(1, &["format 1000", "use the newer replank"]);
}

/// Gives the stored run's ids those of this twin, and leaves in it what that run left. The journal is in the folder.
async fn left_by_the_stored_upgrade(fixture: &Fixture) -> Workdir {
    let system = fixture.kube("GET", "/api/v1/namespaces/kube-system", Value::Null).await;
    let vm = format!("Microsoft.Compute/virtualMachines/{}", fixture.vm("master-0"));
    let vm = fixture.azure("GET", &vm, Value::Null).await["properties"].take();
    let ids = [
        ("cluster", &system["metadata"]["uid"]),
        ("vm", &vm["vmId"]),
        ("os_disk", &vm["storageProfile"]["osDisk"]["name"]),
    ];
    let then: Value = serde_json::from_str(&stored("upgrade-1.json")).unwrap();
    let [sql, left] = ["upgrade-1.sql", "upgrade-1.json"].map(|name| {
        ids.iter().fold(stored(name), |text, (key, now)| {
            text.replace(then["ids"][key].as_str().unwrap(), now.as_str().unwrap())
        })
    });
    let left: Value = serde_json::from_str(&left).unwrap();
    for request in left["kubernetes"].as_array().unwrap() {
        let [method, path] = ["method", "path"].map(|key| request[key].as_str().unwrap());
        fixture.kube(method, path, request["body"].clone()).await;
    }
    for (disk, tags) in left["disk_tags"].as_object().unwrap() {
        fixture
            .azure("PATCH", &format!("Microsoft.Compute/disks/{disk}"), json!({"tags": tags}))
            .await;
    }
    fixture.delete_vm("master-0").await;
    with_journal(&sql)
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_that_the_first_release_left_unfinished_is_shown_and_finished() {
    let mut fixture = Fixture::of("minimal");
    let workdir = left_by_the_stored_upgrade(&fixture).await;
    let run = |line: &str| workdir.run(&format!("{line} --state-dir ."));
    run("status").expect(0, &["run 1   crashed"]);
    run("status 1").expect(0, &["aks-engine/restore-vm", "kube/resume-autoscaler"]);
    run("report 1 --format junit").expect(0, &["masters[k8s-master-14142135-0]", "cut short"]);

    fixture.rehearsal.use_journal(Journal::open(&workdir.path().join("journal.sqlite")).unwrap());
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(fixture.said(&format!("{} was brought back at {OLD}", fixture.vm("master-0"))));
    assert_eq!(fixture.autoscaler_replicas().await, 1);
    run("status").expect(0, &["run 1   abandoned", "run 2   succeeded"]);
}

#[test]
fn a_stored_snapshot_of_format_1_is_rehearsed() {
    let snapshot = stored("snapshot-1.json");
    let later = snapshot.replace(r#""format": 1"#, r#""format": 1000"#);
    let workdir = Workdir::new().file("stored.json", snapshot).file("later.json", later);
    workdir
        .run("rehearse upgrade --cluster stored.json --max-surge 0")
        .expect(3, &["[webhooks] webhook guard.example", "once Deployment own/a is down"]);
    workdir
        .run("rehearse upgrade --cluster stored.json")
        .expect(0, &["Replaced: 4 VMs", "k8s-web-14142135-0 (1.33.4) by", "Harm: none"]);
    workdir.run("rehearse upgrade --cluster later.json").expect(2, &["it has format 1000"]);
}
