//! The binary among pipes, signals and limited memory.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::workdir::{Ran, Workdir, until};

const TRIVIAL: &str =
    "steps: { a: { uses: core/assert, with: { that: true } } }\noutputs: { it: 1 }";

/// The shell in the middle dies at once. The program prints as it tidies up, and takes a while.
fn tidying_program() -> Workdir {
    let workflow = "steps:
  work:
    uses: core/exec
    with: { command: [sh, -c, 'sh tidy.sh; true'] }
    undo: { uses: core/exec, with: { command: [sh, -c, 'echo undone >> log'] } }";
    let script = "trap 'echo bye; sleep 0.2; echo tidied >> log; exit' TERM
        echo $$ > up; while :; do sleep 0.05; done";
    Workdir::new().file("w.yaml", workflow).file("tidy.sh", script)
}

#[test]
fn a_program_gets_sigterm_and_time_to_tidy_up_before_the_cleanups() {
    for line in ["run w.yaml", "run w.yaml --kubeconfig config"] {
        let workdir = tidying_program().file("config", kubeconfig(&endless_server()));
        let child = workdir.start(&format!("{line} --verbose"));
        until(|| !workdir.read("up").is_empty());
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        Ran::of(child).expect(130, &["waiting for the programs that were told to stop"]);
        assert_eq!(workdir.read("log"), "tidied\nundone\n");
    }
}

#[test]
fn a_second_signal_kills_a_program_that_does_not_stop() {
    let script = "trap 'echo > asked' TERM; echo $$ > up; while :; do sleep 0.05; done";
    let workdir = tidying_program().file("tidy.sh", script);
    let child = workdir.start("run w.yaml");
    for file in ["up", "asked"] {
        until(|| !workdir.read(file).is_empty());
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    }
    Ran::of(child).expect(130, &["stopped at once"]);
    let stat = format!("/proc/{}/stat", workdir.read("up").trim());
    until(|| std::fs::read_to_string(&stat).ok().is_none_or(|stat| stat.contains(") Z")));
}

#[test]
fn a_usage_error_does_not_repeat_what_may_be_a_secret() {
    let workdir = Workdir::new().file("w.yaml", TRIVIAL);
    for flags in [
        "--set key plum",
        "--set key= plum",
        "--set=key plum",
        "--set key --plum",
        "--set key=ripe plum",
        "--client-secret ripe plum",
        "key=plum",
    ] {
        let ran = workdir.run(&format!("run w.yaml {flags}")).expect(2, &["may be a secret"]);
        assert!(!ran.stderr.contains("plum"), "{ran:?}");
    }
    let ran = workdir.run("run w.yaml --set key:plum==").expect(2, &["no `=` after its key"]);
    assert!(!ran.stderr.contains("plum"), "{ran:?}");
    workdir.run("run w.yaml --set key=value --frsh").expect(2, &["'--frsh'", "--fresh"]);
}

/// With too little memory for what it has to refuse.
fn run_capped(workdir: &Workdir, flag: &str) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 1500000; exec "$0" run w.yaml --state-dir state "$1""#]);
    shell.args([env!("CARGO_BIN_EXE_replank"), flag]).current_dir(workdir.path()).env_clear();
    Ran::of(shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}

/// The URL of a server whose answer for a path with `endless` in it never ends. It knows no other path.
fn endless_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = |mut stream: TcpStream| -> std::io::Result<()> {
        let mut buffer = vec![b'x'; 1 << 20];
        let length = stream.read(&mut buffer)?;
        if !String::from_utf8_lossy(&buffer[..length]).contains("endless") {
            return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n");
        }
        stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n")?;
        loop {
            stream.write_all(&buffer)?;
        }
    };
    std::thread::spawn(move || listener.incoming().for_each(|it| drop(it.and_then(answer))));
    url
}

fn kubeconfig(server: &str) -> String {
    format!(
        "current-context: c
contexts: [{{ name: c, context: {{ cluster: c, user: c }} }}]
clusters: [{{ name: c, cluster: {{ server: '{server}' }} }}]
users: [{{ name: c, user: {{}} }}]"
    )
}

#[test]
fn an_endless_reply_is_refused() {
    let url = endless_server();
    for step in [
        &format!("uses: http/get, with: {{ url: '{url}/endless' }}"),
        "uses: kube/proxy, with: { name: endless }",
    ] {
        let workdir = Workdir::new().file("w.yaml", format!("steps: {{ a: {{ {step} }} }}"));
        run_capped(&workdir.file("config", kubeconfig(&url)), "--kubeconfig=config")
            .expect(1, &["more than 16 MiB"]);
    }
}

#[test]
fn a_script_that_fills_the_memory_is_stopped() {
    for (rest, expected) in [
        ("try { for n in 0..300 { all[`${n}`] = text + n; } } catch { }", "512 MiB of memory"),
        ("for n in 0..300 { all[`${n}`] = text; } `${all}`", "Length of string too large"),
    ] {
        let script = r#"let text = "x"; for n in 0..23 { text += text; } let all = #{};"#;
        let workdir = Workdir::new().file("w.yaml", "steps: { a: { uses: ./s.rhai } }");
        run_capped(&workdir.file("s.rhai", [script, rest].concat()), "--fresh")
            .expect(1, &[expected]);
    }
}

#[test]
fn lost_output_is_a_failure_and_a_reader_that_has_left_is_none() {
    let workdir = Workdir::new().file("w.yaml", TRIVIAL);
    let commands =
        ["run w.yaml", "run w.yaml --output json", "status", "report", "man", "completions zsh"];
    for line in commands.into_iter().chain(["steps", "show w.yaml", "--help"]) {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Ran::of(workdir.command(line).stdout(full).spawn().unwrap())
            .expect(1, &["cannot write to stdout: No space left"]);

        let (_, unread) = std::io::pipe().unwrap();
        let ran = Ran::of(workdir.command(line).stdout(unread).spawn().unwrap()).expect(0, &[]);
        assert!(!ran.stderr.contains("error"), "{line}: {ran:?}");
    }
}
