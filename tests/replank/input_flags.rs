//! A pipeline's flags, which come from its inputs, and what help shows.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::workdir::{Ran, Workdir};

const WORKFLOW: &str = r#"description: Paint.
inputs:
  version: { type: version, optional: true }
  drain_timeout: { type: duration, default: 20m, tunable: true, description: How long to wait. }
  coats: { type: int, default: 1 }
  primer: { type: bool, default: true }
  gloss: { type: bool, default: false }
  walls: { type: list, default: [] }
  output: { type: string, default: plain }
  token: { type: secret, optional: true }
  tool: { type: workflow, default: ./brush.yaml }
steps:
  paint: { uses: "${{ inputs.tool }}" }
outputs:
  all: ["${{ inputs.version }}", "${{ inputs.drain_timeout }}", "${{ inputs.coats }}", "${{ inputs.primer }}", "${{ inputs.gloss }}", "${{ inputs.walls }}"]
  tool: ${{ steps.paint.outputs.size }}
"#;

fn workdir() -> Workdir {
    let tool = |input: &str| {
        format!(
            "inputs: {{ {input}: {{ type: int, default: 2 }} }}\nsteps: {{}}\noutputs:\n  size: ${{{{ inputs.{input} }}}}"
        )
    };
    (Workdir::new().file("w.yaml", WORKFLOW))
        .file("brush.yaml", tool("bristles"))
        .file("roller.yaml", tool("roll_width"))
}

fn outputs(ran: Ran) -> Value {
    ran.expect(0, &[]).events().pop().unwrap()["outputs"].take()
}

#[test]
fn each_input_of_a_users_pipeline_is_a_flag() {
    let workdir = workdir().file("in.yaml", "coats: 7\ngloss: true");
    for (line, all) in [
        (
            "run w.yaml -k 1.30 --drain-timeout 5m --coats -2 --no-primer --gloss --walls a,b --walls c",
            json!(["1.30", "5m", -2, false, true, ["a", "b", "c"]]),
        ),
        (
            "run --gloss w.yaml --upgrade-version v1.2.3 --cordon-drain-timeout 9 --primer=0 --walls '[a, 2]'",
            json!(["1.2.3", "9m", 1, false, true, ["a", 2]]),
        ),
        (
            "rehearse --coats 3 w.yaml --inputs in.yaml --gloss=false --drain-timeout 1m --set drain_timeout=2m",
            json!([null, "2m", 3, true, false, []]),
        ),
    ] {
        assert_eq!(outputs(workdir.run(&format!("{line} --output json")))["all"], all, "{line}");
    }
    workdir.run("plan w.yaml --coats 2").expect(0, &["Nothing was changed"]);
    let chosen = workdir.run("run w.yaml --tool roller.yaml --tool.roll-width 9 --output json");
    assert_eq!(outputs(chosen)["tool"], 9);
}

#[test]
fn a_wrong_flag_is_named_before_anything_runs() {
    let workdir = workdir().file("broken.yaml", "stepz: {}");
    for (flags, words) in [
        ("--drain-timout 5m", &["'--drain-timout'", "'--drain-timeout'"][..]),
        ("--drain-timeout 5", &["--drain-timeout <DURATION>", "with a unit"]),
        ("--gloss --no-gloss", &["cannot be used with"]),
        ("--walls ''", &["a value is required"]),
        ("--tool.roll-width 9", &["unexpected argument"]),
        ("--max-surge 1", &["has no input `max_surge`"]),
    ] {
        workdir.run(&format!("run w.yaml {flags}")).expect(2, words);
    }
    let ran = workdir.run("run broken.yaml --coats 2 --output json").expect(2, &["broken.yaml:1"]);
    assert_eq!(ran.events()[0]["status"], "invalid");
    workdir.run("status").expect(0, &["no runs"]);
}

#[test]
fn a_secret_given_by_its_flag_is_neither_shown_nor_stored() {
    let workdir = workdir();
    let stray = workdir.run("run w.yaml --token ripe plum").expect(2, &["may be a secret"]);
    workdir.run("run w.yaml --token 'plum tree' --coats 1").expect(0, &[]);
    workdir.run("run w.yaml --token=plum-tree").expect(0, &[]);
    let stored = String::from_iter(workdir.files().values().map(|it| String::from_utf8_lossy(it)));
    assert!(stored.contains("--token *** --coats 1") && stored.contains("--token=***"));
    assert!(!stray.stderr.contains("plum") && !stored.contains("plum"));
}

#[test]
fn a_file_of_inputs_may_be_a_pipe() {
    let workdir = workdir();
    let mut command = workdir.command("run w.yaml --gloss --inputs /dev/stdin --output json");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"coats: 4").unwrap();
    assert_eq!(outputs(Ran::of(child))["all"][2], 4);
}

#[test]
fn help_shows_only_what_the_command_takes() {
    let workdir = workdir();
    for (line, shown, left_out) in [
        (
            "status",
            &["--state-dir", "--output", "--context"][..],
            &["--client-id", "--ssh-user", "--set"][..],
        ),
        ("report", &["--state-dir"], &["--kubeconfig", "--api-model"]),
        ("check", &["--kind", "--profile"], &["--context", "--client-id", "--state-dir"]),
        ("completions", &[], &["--output", "--debug", "--ssh-user"]),
        ("run", &["--context", "--api-model", "--stop-after"], &["--max-surge", "--force"]),
        (
            "run w.yaml",
            &[
                "Paint.",
                "--drain-timeout",
                "How long to wait",
                "--no-primer",
                "--set KEY=VALUE: output",
            ],
            &["--max-surge", "--context"],
        ),
        ("upgrade", &["-k, ", "--max-surge", "--vm-timeout", "--api-model", "--context"], &[]),
    ] {
        let help = workdir.run(&format!("{line} --help")).expect(0, shown).stdout;
        assert_eq!(left_out.iter().find(|flag| help.contains(*flag)), None, "{line}");
    }
    assert_eq!(workdir.run("help upgrade").stdout, workdir.run("upgrade --help").stdout);
    // One list of connection flags can still serve every command of a script.
    workdir.run("--kubeconfig none list -g prod --state-dir state").expect(0, &["upgrade"]);
}

#[test]
fn a_flag_of_replanks_own_says_that_it_does_not_give_the_input_of_its_name() {
    let workflow = "inputs: { seed: { type: int, default: 1 } }\nsteps: {}";
    let workdir = Workdir::new().file("own.yaml", workflow);
    workdir.run("rehearse own.yaml --seed 4").expect(0, &["write --set seed=VALUE"]);
    let ran = workdir.run("rehearse own.yaml --seed 4 --set seed=2").expect(0, &[]);
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}
