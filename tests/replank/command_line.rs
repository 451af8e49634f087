//! The binary, on workflows that need no cluster.

use std::process::{Child, Command, Stdio};

use replank::rehearsal::twin::samples;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::left_out::shared_folder;
use crate::loopback::write_output;
use crate::samples::SampleParts;
use crate::workdir::{Ran, Workdir, repository, until};

#[test]
fn a_rehearsal_needs_nothing_leaves_nothing_and_repeats_itself() {
    let workdir = Workdir::new();
    let words = [
        "Replaced: 8 VMs",
        "k8s-web-31415926-0 (1.33.4) by k8s-web-31415926-3 (1.34.3)",
        "Simulated duration: 1h",
        "Harm: none",
    ];
    let first = workdir.run("rehearse upgrade").expect(0, &words);
    assert!(
        first
            .stderr
            .lines()
            .all(|line| line.starts_with("2026-01-10T") || line.starts_with("2026-01-11T"))
    );
    assert!(workdir.files().is_empty());
    let [one, again, other] = ["", "", "--seed 7"]
        .map(|flag| workdir.run(&format!("rehearse upgrade --output json {flag}")));
    assert!(one.stdout == again.stdout && one.stdout != other.stdout);
    let last = one.events().pop().unwrap();
    assert_eq!(
        (&last["event"], &last["status"], &last["rehearsal"]["harm"]),
        (&json!("run_finished"), &json!("succeeded"), &json!([]))
    );
}

#[test]
fn a_rehearsal_from_a_folder_leaves_it_as_it_was() {
    let (workdir, sample) = (Workdir::new(), samples::get("one-master").unwrap());
    write_output(&workdir.path().join("mine/before"), sample.before());
    write_output(&workdir.path().join("mine/after"), sample.after());
    let files = workdir.files();
    workdir
        .run("rehearse upgrade --cluster mine --max-surge 0")
        .expect(0, &["Replaced: 3 VMs", "Harm: none"]);
    assert!(workdir.files() == files);
    workdir
        .run("rehearse upgrade --cluster mine/before")
        .expect(2, &["mine/before/before/azuredeploy.json", "should each hold"]);
    workdir.run("rehearse upgrade --cluster minimol").expect(2, &["did you mean `minimal`?"]);
}

#[test]
fn a_large_cluster_in_a_folder_meets_no_made_up_quota() {
    let (mut workdir, sample) = (Workdir::new(), samples::get("one-master").unwrap());
    let size = sample.before().apimodel["properties"]["masterProfile"]["vmSize"].as_str().unwrap();
    for (side, output) in [("before", sample.before()), ("after", sample.after())] {
        write_output(&workdir.path().join("mine").join(side), output);
        for name in ["apimodel.json", "azuredeploy.json", "azuredeploy.parameters.json"] {
            let file = format!("mine/{side}/{name}");
            let larger = workdir.read(&file).replace(size, "Standard_D128s_v6");
            workdir = workdir.file(&file, larger);
        }
    }
    workdir
        .run("rehearse upgrade --cluster mine")
        .expect(0, &["Replaced: 3 VMs", "the quota of cores"]);
}

#[test]
fn real_generator_output_is_rehearsed_where_it_is_at_hand() {
    let Some(folder) = shared_folder("clusters/hub-ha", "rehearsing the generator's own output")
    else {
        return;
    };
    Workdir::new()
        .run(&format!("rehearse upgrade --cluster '{}'", folder.display()))
        .expect(0, &["Replaced: 6 VMs", "Harm: none"]);
}

#[test]
fn a_rehearsal_starts_no_program() {
    let workdir = Workdir::new()
        .file("w.yaml", "steps: { a: { uses: core/exec, with: { command: [touch, trace] } } }");
    workdir.run("rehearse w.yaml").expect(1, &["cannot start programs"]);
    assert_eq!(workdir.files().len(), 1);
}

#[test]
fn list_and_check_know_the_named_pipelines() {
    let workdir = Workdir::new();
    workdir
        .run("list")
        .expect(0, &["rollback                Take", "upgrade                 Upgrade"]);
    assert_eq!(workdir.run("list --output json").events()[0]["inputs"][0]["name"], "manifest");
    workdir.run("check upgrade rollback").expect(0, &["upgrade: ok"]);
    let workdir = workdir.file("good.rhai", "args.n + 1").file("bad.rhai", "let = 1");
    workdir
        .run("check good.rhai bad.rhai")
        .expect(2, &["good.rhai: ok", "invalid script", "bad.rhai:1:5"]);
    workdir.run("run upgarde").expect(2, &["did you mean `upgrade`?"]);
}

#[test]
fn check_quotes_the_line_and_run_checks_first() {
    let workflow = "steps:\n  a:\n    uses: core/exec\n    with: { command: [touch, trace] }\n  b:\n    uses: core/sleep\n    with:\n      duration: ${{ steps.a.outputs.stdot }}\n";
    let workdir = Workdir::new().file("w.yaml", workflow);
    let expected = "  × `steps.a.outputs` has no `stdot`
   ╭─[w.yaml:8:37]
 7 │     with:
 8 │       duration: ${{ steps.a.outputs.stdot }}
   ·                                     ─────
   ╰────
  help: did you mean `stdout`?

1 mistake; nothing was run
";
    assert_eq!(workdir.run("check w.yaml").expect(2, &[]).stderr, expected);
    assert_eq!(
        workdir.run("run w.yaml --output json").expect(2, &[]).events()[0]["status"],
        "invalid"
    );
    assert_eq!(workdir.files().len(), 1);
}

#[test]
fn exec_passes_text_as_text() {
    let workflow = r#"
inputs:
  text: { type: string }
steps:
  echo:
    uses: core/exec
    with:
      command: [sh, -c, 'printf "%s|%s|%s" "$1" "$VALUE" "$(cat)"; basename "$PWD" >&2', sh, "${{ inputs.text }}"]
      env: { VALUE: "${{ inputs.text }}" }
      stdin: ${{ inputs.text }}
      dir: /usr
outputs:
  stdout: ${{ steps.echo.outputs.stdout }}
  stderr: ${{ steps.echo.outputs.stderr }}
"#;
    let utf16: Vec<u8> = "\u{feff}"
        .encode_utf16()
        .chain(workflow.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    let text = "$(touch x); ${{ 1 }}=";
    let ran = Workdir::new()
        .file("w.yaml", utf16)
        .run(&format!("run w.yaml --output json --set 'text={text}'"))
        .expect(0, &[]);
    assert_eq!(
        ran.events().pop().unwrap()["outputs"],
        json!({"stdout": format!("{text}|{text}|{text}"), "stderr": "usr\n"})
    );
}

/// `work` writes its process id and its child's, and then goes on until the file `go` exists.
const SLOW: &str = r#"
inputs:
  n: { type: int, default: 1 }
  token: { type: secret, optional: true }
steps:
  once:
    uses: core/exec
    with: { command: [sh, -c, echo once >> log] }
  pause:
    uses: core/exec
    needs: once
    with: { command: [sh, -c, echo pause >> log] }
    defer: { uses: core/exec, with: { command: [sh, -c, 'echo resume >> log; while [ -e stuck ]; do sleep 0.05; done'] } }
  work:
    uses: core/exec
    needs: pause
    with: { command: [sh, -c, 'sleep 60 >/dev/null 2>&1 & echo $$ $! > pids; until [ -e go ]; do sleep 0.05; done'] }
  after:
    uses: core/exec
    needs: work
    with: { command: [sh, -c, echo after >> log] }
"#;

fn start_slow(flags: &str) -> (Workdir, Child) {
    let workdir = Workdir::new().file("w.yaml", SLOW);
    let child = workdir.start(&format!("run w.yaml {flags}"));
    until(|| workdir.read("pids").ends_with('\n'));
    (workdir, child)
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn log(workdir: &Workdir) -> String {
    workdir.read("log").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_signal_ends_the_children_cleans_up_and_says_how_to_resume() {
    for which in [Signal::INT, Signal::TERM] {
        let (workdir, child) = start_slow("");
        signal(&child, which);
        Ran::of(child).expect(130, &["has cleaned up", "Run the same command again"]);
        let is_gone = |pid: &str| {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .ok()
                .is_none_or(|stat| stat.contains(") Z"))
        };
        until(|| workdir.read("pids").split_whitespace().all(is_gone));
        workdir
            .run("status 1")
            .expect(0, &["interrupted", "done      once", "done      pause\n", "stopped   work"]);
        let workdir = workdir.file("go", "");
        workdir.run("run w.yaml").expect(0, &["resuming run 1"]);
        assert_eq!(log(&workdir), "once pause resume pause after resume");
    }
}

#[test]
fn a_second_signal_exits_at_once_and_the_cleanup_stays_pending() {
    let (workdir, child) = start_slow("");
    let workdir = workdir.file("stuck", "");
    signal(&child, Signal::TERM);
    until(|| log(&workdir).ends_with("resume"));
    signal(&child, Signal::TERM);
    Ran::of(child).expect(130, &["stopped at once"]);
    workdir.run("status 1").expect(0, &["pending cleanup: core/exec (defer of pause)"]);
}

#[test]
fn a_cleanup_that_is_pending_again_is_not_shown_as_done() {
    let (workdir, child) = start_slow("");
    signal(&child, Signal::TERM);
    Ran::of(child).expect(130, &["has cleaned up"]);
    workdir.run("status 1").expect(0, &["done      pause:defer"]);

    let workdir = workdir.file("pids", "");
    let mut resumed = workdir.start("run w.yaml");
    until(|| workdir.read("pids").ends_with('\n'));
    let status = workdir.run("status 1");
    let _workdir = workdir.file("go", "");
    assert!(resumed.wait().unwrap().success());
    status.expect(0, &["pending   pause:defer", "pending cleanup: core/exec (defer of pause)"]);
}

#[test]
fn after_a_kill_status_tells_what_is_pending_and_the_same_command_goes_on() {
    let (workdir, mut child) = start_slow("--set token=abcd");
    workdir.run("run w.yaml").expect(5, &["another process on this machine"]);
    workdir.run("status").expect(0, &["run 1   running"]);
    child.kill().unwrap();
    child.wait().unwrap();
    let workdir = workdir.file("go", "");
    let words = [
        "run 1   crashed",
        "done      pause",
        "cut short work: waiting for `sh`",
        "pending cleanup",
        "run w.yaml --set token=***\n",
    ];
    workdir.run("status 1").expect(0, &words);
    workdir
        .run("run w.yaml --set n=2")
        .expect(2, &["the input `n` was 1, and is now 2", "--fresh"]);
    workdir.run("run w.yaml --set token=wxyz --yes").expect(0, &[]);
    assert_eq!(log(&workdir), "once pause after resume");
    assert_eq!(workdir.run("status --output json").events()[0]["run"]["status"], "succeeded");
    workdir.run("status 2").expect(2, &["there is no run 2"]);
}

#[test]
fn stop_after_starts_nothing_new() {
    let workdir = Workdir::new().file("w.yaml", SLOW).file("go", "");
    workdir.run("run w.yaml --stop-after 2020-01-01T00:00:00Z").expect(4, &["suspended"]);
    assert_eq!(log(&workdir), "");
    workdir.run("run w.yaml --stop-after 4h").expect(0, &["resuming run 1"]);
    workdir.run("run w.yaml --stop-after soon").expect(2, &["a time of day"]);
}

#[test]
fn a_state_folder_that_cannot_be_used_stops_the_run_before_any_effect() {
    let workdir =
        Workdir::new().file("w.yaml", SLOW).file("a-file", "").file("journal.sqlite", [b'x'; 4096]);
    workdir
        .run("run w.yaml --state-dir a-file/state")
        .expect(1, &["cannot use the state folder", "--state-dir"]);
    workdir
        .run("run w.yaml --state-dir .")
        .expect(1, &["./journal.sqlite: the journal is damaged", "move it aside"]);
    assert_eq!(log(&workdir), "");
}

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let workdir = Workdir::new();
    let script = workdir.run("completions bash").expect(0, &[]).stdout;
    let workdir = workdir.file("completions", script);
    let offered = |line: &str| {
        let ask = r#". ./completions; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _replank "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", ask, "bash"]).args(line.split(' ')).current_dir(workdir.path());
        String::from_utf8(bash.output().unwrap().stdout).unwrap()
    };
    assert_eq!(offered("replank reh"), "rehearse\n");
    assert_eq!(offered("replank upgrade --max-s"), "--max-surge\n");
    assert_eq!(offered("replank graph --format m"), "mermaid\n");
    workdir.run("completions csh").expect(2, &["bash", "fish", "zsh"]);
}

#[test]
fn every_command_has_a_man_page_with_every_flag_of_its_help() {
    let workdir = Workdir::new();
    let mut man = workdir.command("man --to .");
    Ran::of(man.env("REPLANK_CLIENT_SECRET", "do-not-log").spawn().unwrap()).expect(0, &[]);
    let first = workdir.run("man").expect(0, &[".TH replank 1", "Exit codes: 0 done"]).stdout;
    assert_eq!(workdir.read("replank.1"), first);
    let help = workdir.run("--help").stdout;
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = commands.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let of_fleet = ["fleet status", "fleet plan", "fleet rehearse", "fleet run"];
    let commands =
        Vec::from_iter(commands.filter(|word| !["", "help"].contains(word)).chain(of_fleet));
    assert_eq!(workdir.files().len(), commands.len() + 1);
    for command in commands {
        let page =
            workdir.read(&format!("replank-{}.1", command.replace(' ', "-"))).replace("\\-", "-");
        let signs_in = ["upgrade", "route", "run", "plan", "snapshot"].contains(&command);
        assert_eq!(page.contains("REPLANK_CLIENT_SECRET"), signs_in, "{page}");
        assert!(!page.contains("do-not-log"), "{page}");
        let help = workdir.run(&format!("{command} --help")).expect(0, &["Usage"]).stdout;
        for flag in help.split(|it: char| !it.is_alphanumeric() && it != '-') {
            assert!(!flag.starts_with("--") || page.contains(flag), "{command} {flag}");
        }
    }
    workdir.run("man --to missing").expect(1, &["cannot write the man pages to missing"]);
}

#[test]
fn the_archive_is_laid_out_as_a_prefix() {
    // The real binary, with its debug information, would take long to compress.
    let stand_in = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_replank"));
    let workdir = Workdir::new().file("stand-in", stand_in);
    let script = r#"chmod +x stand-in; mkdir prefix
        tar -xf "$(REPLANK_BINARY=stand-in "$0" 'out put')" --strip-components=1 -C prefix
        ls 'out put'; prefix/bin/replank --version"#;
    let mut shell = Command::new("sh");
    shell.args(["-ec", script, &repository("scripts/archive")]).current_dir(workdir.path());
    let version = env!("CARGO_PKG_VERSION");
    Ran::of(shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).expect(
        0,
        &[&format!("replank-{version}-"), &format!("linux.tar.gz\nreplank {version}\n")],
    );
    for (file, words) in [
        ("doc/replank/LICENSE", "MIT License"),
        ("man/man1/replank.1", ".TH replank 1"),
        ("man/man1/replank-upgrade.1", r"max\-surge"),
        ("bash-completion/completions/replank", "complete -F _replank"),
        ("zsh/site-functions/_replank", "#compdef replank"),
        ("fish/vendor_completions.d/replank.fish", "complete -c replank"),
    ] {
        assert!(workdir.read(&format!("prefix/share/{file}")).contains(words), "{file}");
    }
}
