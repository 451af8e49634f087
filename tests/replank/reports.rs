//! `replank report` and `rehearse --report`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::left_out::program;
use crate::workdir::{Ran, Workdir};

const MARKUP: &str = r#"</pre></title>"><img src=x><script>document.title='ran'</script>]]>&amp;"#;

/// `slow` and `then` decide how long it takes.
const TWO_WAYS: &str = "
steps:
  slow: { uses: core/sleep, with: { duration: 10m } }
  quick:
    uses: core/sleep
    for_each: { items: [a, b] }
    with: { duration: 5m }
  then: { uses: core/sleep, needs: slow, with: { duration: 20m } }
  never: { uses: core/sleep, if: false, with: { duration: 1m } }
";

/// What the browser makes of the report and of the XML, as a page beside them finds it.
const INSPECTOR: &str = r#"<!doctype html><body><script>
const frame = (file, width) => new Promise(loaded => {
  const it = Object.assign(document.createElement('iframe'), { src: file, width, height: 900 });
  it.onload = () => loaded(it.contentDocument);
  document.body.append(it);
});
Promise.all([frame('r.html', 1200), frame('r.html', 420), frame('odd.html', 1200)]).then(([page, narrow, odd]) => {
  const all = (doc, selector) => [...doc.querySelectorAll(selector)];
  const request = new XMLHttpRequest();
  request.open('GET', 'odd.xml', false);
  request.send();
  const xml = new DOMParser().parseFromString(request.responseText, 'application/xml');
  const style = page.defaultView.getComputedStyle(page.body);
  const facts = {
    first: page.body.firstElementChild.querySelector('h1').textContent,
    headings: all(page, 'h2').map(it => it.textContent),
    lanes: all(page, '.lane > span').map(it => it.textContent),
    failed: all(page, '.amiss > span').map(it => it.textContent),
    drawn: ['.lane i', '.lane u', '.reading path', '.workload path', 'g.failed rect'].map(
      selector => all(page, selector).some(it => it.getBoundingClientRect().width > 5)),
    colours: [style.color, style.backgroundColor],
    overflows: [page, narrow, odd].map(it => it.documentElement.scrollWidth > it.documentElement.clientWidth),
    fetched: [page, odd].flatMap(it => it.defaultView.performance.getEntriesByType('resource')).length,
    intruders: all(odd, 'img, script').length + all(xml, 'parsererror, img, script').length,
    texts: [odd.querySelector('.problem').textContent, xml.querySelector('failure').getAttribute('message')],
  };
  document.body.textContent = 'FACTS' + encodeURIComponent(JSON.stringify(facts)) + 'FACTS';
});
</script>"#;

fn browse(chromium: &std::path::Path, workdir: &Workdir, flags: &[&str]) -> Value {
    let mut command = Command::new(chromium);
    // With no name resolving, the browser's own services stay off the network too.
    command.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--no-proxy-server",
    ]);
    command.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]);
    command.args(["--allow-file-access-from-files", "--user-data-dir=browser", "--dump-dom"]);
    command.args(flags).arg(format!("file://{}/inspector.html", workdir.path().display()));
    command.current_dir(workdir.path()).env("HOME", workdir.path());
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let ran = Ran::of(child.unwrap()).expect(0, &["<body>FACTS"]);
    let mut parts = ran.stdout.split("FACTS").nth(1).unwrap().split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn chromium_shows_the_report_in_light_and_dark_and_takes_no_text_for_markup() {
    let Some(chromium) = program("chromium", "the report in a browser") else { return };
    let step = json!({"uses": "core/assert", "for_each": {"items": [MARKUP]}, "with": {"that": false, "message": format!("{MARKUP}\u{7}")}});
    let odd = json!({"name": "odd", "steps": {"odd": step}}).to_string();
    let workdir = Workdir::new().file("inspector.html", INSPECTOR).file("odd.yaml", odd);
    workdir
        .run("rehearse upgrade --cluster minimal --fault never-joins:vm=web --report r.html")
        .expect(1, &[]);
    workdir
        .run("rehearse odd.yaml --cluster minimal --report odd.html --report odd.xml")
        .expect(1, &[]);

    let facts = browse(&chromium, &workdir, &[]);
    let masters = [0, 1, 2].map(|index| format!("k8s-master-14142135-{index}"));
    let headings = [
        "What to do next",
        "Timeline",
        "Workloads",
        "Findings",
        "Failures",
        "Faults",
        "Not modelled",
        "Graph",
    ];
    assert_eq!(
        (&facts["first"], &facts["headings"]),
        (&json!("The rehearsal failed"), &json!(headings))
    );
    assert_eq!(json!(facts["lanes"].as_array().unwrap()[..3]), json!(masters));
    assert_eq!(facts["failed"], json!(["k8s-web-14142135-0"]));
    assert_eq!(facts["drawn"], json!([true, true, true, true, true]));
    assert_eq!(facts["overflows"], json!([false, false, false]));
    assert_eq!((&facts["fetched"], &facts["intruders"]), (&json!(0), &json!(0)));
    assert!(
        facts["texts"].as_array().unwrap().iter().all(|it| it.as_str().unwrap().ends_with(MARKUP)),
        "{facts}"
    );
    assert_eq!(facts["colours"], json!(["rgb(27, 34, 41)", "rgb(255, 255, 255)"]));
    let dark = browse(&chromium, &workdir, &["--blink-settings=preferredColorScheme=0"]);
    assert_eq!(dark["colours"], json!(["rgb(228, 234, 240)", "rgb(17, 22, 28)"]));
}

/// The markup of the timeline's row of this name.
fn row<'a>(page: &'a str, name: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!("<span title=\"{name}\">")).expect(name);
    rest.split_once("</div>").unwrap().0
}

#[test]
fn the_critical_path_is_what_the_end_waited_for() {
    let workdir = Workdir::new().file("w.yaml", TWO_WAYS);
    workdir.run("rehearse w.yaml --cluster minimal --report r.html").expect(0, &[]);
    let page = workdir.read("r.html");
    let marked = ["slow", "then", "a", "b"].map(|name| row(&page, name).contains("<u "));
    assert_eq!(marked, [true, true, false, false]);
    assert!(row(&page, "then").contains("left:33.33%;width:66.67%"));
    for node in [r#""done" data-step="quick""#, "quick ×2", r#""skipped" data-step="never""#] {
        assert!(page.contains(node), "{node}");
    }
}

#[test]
fn a_large_cluster_is_folded_but_for_its_failure_and_a_crash_shows_as_a_resume() {
    let workdir = Workdir::new();
    let faults = "--fault crash:step=a-*-1]/surge/drain --fault stuck-pod:pod=none --fault fail-deployment:vm=b-31";
    workdir
        .run(&format!("rehearse upgrade --cluster 2x30 {faults} --report r.html"))
        .expect(2, &[]);
    let page = workdir.read("r.html");
    let timeline = page.split("<section").nth(1).unwrap();
    let groups = timeline.split("<details").skip(1).map(|group| {
        let name = group.split(['<', '>']).skip_while(|part| *part != "b").nth(1);
        (name.unwrap(), group.starts_with(" open"))
    });
    assert_eq!(
        Vec::from_iter(groups),
        [("master", false), ("a", false), ("b", true), ("other steps", false)]
    );
    for words in [
        "The rehearsal failed",
        "stuck-pod:pod=none never struck",
        "resumed once",
        "30 machines",
        "tried again",
    ] {
        assert!(page.contains(words), "{words}");
    }
    assert!(page.contains(r#"data-name="healthy_etcd_members""#) && page.contains("from 2 to 3"));
}

#[test]
fn a_real_run_is_reported_from_the_journal_with_the_command_that_resumes_it() {
    let workflow = "
inputs: { token: { type: secret } }
steps:
  check:
    uses: core/verdict
    with: { findings: [{ check: disks, severity: warning, object: disk 7, problem: it is old, remedy: buy one }] }
  ask: { uses: core/approve, needs: check, with: { message: Go on? } }
  tell:
    uses: core/exec
    needs: ask
    with: { command: [sh, -c, 'echo $0 >&2; exit 4', '${{ inputs.token }}'] }
  last: { uses: core/sleep, needs: tell, with: { duration: 1s } }
";
    let workdir = Workdir::new().file("w.yaml", workflow);
    workdir.run("report").expect(2, &["there are no runs", "--report"]);
    let line = "run w.yaml --set token=hunter22";
    workdir.run(line).expect(4, &[]);
    workdir
        .run("report")
        .expect(0, &["The run is suspended", "run w.yaml --set token=***", "disk 7", "buy one"]);
    workdir
        .run("report --format junit")
        .expect(0, &[r#"<failure message="The run is suspended">"#]);
    workdir.run(&format!("{line} --yes")).expect(1, &[]);
    std::fs::remove_file(workdir.path().join("w.yaml")).unwrap();
    let words = [
        "The run failed",
        "resumed once",
        r#""failed" data-step="tell""#,
        r#""unreached" data-step="last""#,
    ];
    assert!(!workdir.run("report 1").expect(0, &words).stdout.contains("hunter22"));
    workdir.run("report --to r.xml").expect(0, &[]);
    assert!(
        workdir
            .read("r.xml")
            .contains(r#"<testsuites name="w" tests="4" skipped="0" failures="2" errors="0""#)
    );
    workdir.run("report 2").expect(2, &["there is no run 2"]);
    workdir.run("report --to no/such/r.html").expect(1, &["cannot write no/such/r.html"]);
}

#[test]
fn junit_has_a_case_for_each_step_and_item() {
    let workdir = Workdir::new().file("w.yaml", TWO_WAYS);
    workdir.run("rehearse w.yaml --cluster minimal --report r.xml").expect(0, &[]);
    let xml = workdir.read("r.xml");
    for part in [
        r#"<testsuites name="w" tests="6" skipped="1" failures="0" errors="0" time="1800.000">"#,
        r#"<testcase name="quick[b]" classname="w.quick" time="300.000"/>"#,
        r#"<skipped message="its `if` is false"/>"#,
        r#"timestamp="2026-01-10T22:00:00"#,
    ] {
        assert!(xml.contains(part), "{xml}");
    }
}
