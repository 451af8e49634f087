//! `--inputs` and `--profile`.

use crate::loopback::{Group, serve};
use crate::workdir::{Ran, Workdir};

const WORKFLOW: &str = r#"inputs:
  token: { type: secret }
  dir: { type: path, default: . }
  a: { type: int, default: 0 }
  b: { type: int, default: 0 }
  c: { type: int, default: 0 }
  fail: { type: bool, default: false }
  labels: { type: map, default: {} }
  part: { type: workflow, default: ./part.yaml }
steps:
  part: { uses: "${{ inputs.part }}" }
  hook: { uses: core/hook, with: { name: look } }
  use:
    uses: core/exec
    with:
      command: [sh, -c, 'printf %s "$1" > seen; echo "$1" >&2; test $2 = false', sh, "${{ inputs.token }}", "${{ inputs.fail }}"]
outputs:
  all: ${{ inputs.dir }} ${{ inputs.a }}${{ inputs.b }}${{ inputs.c }} ${{ inputs.labels }} ${{ steps.part.outputs.from }}
"#;

fn workdir() -> Workdir {
    let part = |from: &str| format!("steps: {{}}\noutputs: {{ from: {from} }}");
    Workdir::new()
        .file("w.yaml", WORKFLOW)
        .file("part.yaml", part("top"))
        .file("site/part.yaml", part("site"))
}

fn run(workdir: &Workdir, line: &str) -> Ran {
    Ran::of(workdir.command(line).env("TOKEN", "from-the-environment").spawn().unwrap())
}

#[test]
fn flags_outrank_a_file_of_inputs_which_outranks_the_profile() {
    let profile = "inputs:\n  token: { file: token.txt }\n  dir: out\n  part: part.yaml\n  a: 1\n  b: 1\n  c: 1\n  max_surge: 2\n";
    let workdir =
        workdir().file("site/prod.yaml", profile).file("site/token.txt", "from-a-file\r\n");
    let workdir = workdir.file("in.json", r#"{"b": 2, "c": 2, "labels": {"env": "TOKEN"}}"#);
    run(&workdir, "run w.yaml --profile site/prod.yaml --inputs in.json --set c=3")
        .expect(0, &[r#"all: site/out 123 {"env":"TOKEN"} site"#]);
    assert_eq!(workdir.read("seen"), "from-a-file");
    run(&workdir, "run w.yaml --profile site/prod.yaml --set max_surge=1")
        .expect(2, &["has no input `max_surge`"]);
}

#[test]
fn f43_a_secret_reaches_its_step_and_nothing_else() {
    let profile = "inputs: { token: { env: TOKEN }, fail: true }\nhooks: hooks.rhai\nhook_args: { key: { file: key }, n: 2 }";
    let hooks = "fn look(ctx) { log(ctx.args); print(ctx.args.key); debug(ctx.inputs); }\nfn on_failure(ctx) { log(ctx.error); }";
    let workdir = workdir()
        .file("site/prod.yaml", profile)
        .file("site/hooks.rhai", hooks)
        .file("site/key", "from-the-key-file");
    let ran = run(
        &workdir,
        "run w.yaml --profile site/prod.yaml --debug --output json --state-dir state",
    );
    let ran = ran
        .expect(1, &[r#"hook: {"key":"***","n":2}"#, ":on_failure: `sh` exited with code 1: ***"]);
    assert_eq!(workdir.read("seen"), "from-the-environment");
    let state = workdir
        .files()
        .into_iter()
        .filter(|(path, _)| path.starts_with(workdir.path().join("state")));
    let state: String =
        state.map(|(_, content)| String::from_utf8_lossy(&content).into_owned()).collect();
    let status = workdir.run("status 1 --state-dir state").expect(0, &["failed"]).stdout;
    assert!(
        state.contains("core/exec")
            && ![state, status, ran.stdout, ran.stderr].concat().contains("from-the")
    );
}

#[test]
fn a_mistake_in_a_file_of_settings_shows_its_line_and_no_secret() {
    for (flag, text, expected) in [
        (
            "inputs",
            "token: hunter22\na: many\ndri: x",
            &[
                "bad.yaml:2:1",
                "`many` is not an int",
                "1 │ token: ***",
                "2 │ a: many",
                "bad.yaml:3:1",
                "did you mean `dir`?",
            ][..],
        ),
        (
            "inputs",
            "token: { env: ABSENT }",
            &["`token` has no value: the variable ABSENT is not set"],
        ),
        ("inputs", "token: { file: absent }", &["cannot read `absent`"]),
        ("inputs", "token: [hunter22]", &["expected a secret, but got a list"]),
        ("inputs", "token: \"hunter22\nb: 1", &["invalid YAML", "1 │ token: ***"]),
        ("inputs", "- hunter22", &["must be a map"]),
        (
            "profile",
            "conection: {}\nconnection:\n  client_secert: hunter22",
            &["did you mean `connection`?", "3 │   client_secert: ***", "`client_secret`?"],
        ),
        (
            "profile",
            "connection: { client_secret: hunter22, identity_system: ldap }",
            &["invalid value 'ldap'", "bad.yaml:1:40", " identity_system: ldap"],
        ),
        ("profile", "inputs: { token: hunter22, max_surje: 1 }", &["has no input `max_surje`"]),
    ] {
        let ran = run(&workdir().file("bad.yaml", text), &format!("run w.yaml --{flag} bad.yaml"))
            .expect(2, expected);
        assert!(!ran.stderr.contains("hunter22"), "{}", ran.stderr);
    }
}

#[test]
fn a_profile_is_all_that_an_upgrade_needs() {
    let workdir = Workdir::new()
        .file("site/hooks.rhai", "fn after_upgrade(ctx) { log(`${ctx.cluster} is done`); }");
    let served = serve(&workdir.path().join("site"), Group::Full);
    let cloud = &served.description;
    let profile = format!(
        "connection:
  api_model: before/apimodel.json
  kubeconfig: kubeconfig
  ca-file: ca.pem
  subscription_id: {}
  resource_group: wrong
  client_id: {}
  client_secret: {{ file: secret }}
inputs: {{ version: 1.34.3, template_dir: after, settle: 0s }}
hooks: hooks.rhai
",
        cloud.subscription, cloud.client_id
    );
    let workdir = workdir.file("site/prod.yaml", profile);
    workdir
        .run("rehearse upgrade --profile site/prod.yaml --cluster minimal")
        .expect(0, &[" is done"]);
    workdir.run("upgrade --profile site/prod.yaml").expect(2, &["`client_secret` has no value"]);

    let workdir = workdir.file("site/secret", &cloud.client_secret);
    let mut upgrade =
        workdir.command(&format!("upgrade --profile site/prod.yaml -g {}", cloud.resource_group));
    let ran = Ran::of(upgrade.env("REPLANK_CLIENT_SECRET", "another cluster's").spawn().unwrap());
    let prefix =
        cloud.generated.apimodel["properties"]["masterProfile"]["dnsPrefix"].as_str().unwrap();
    ran.expect(0, &["version: 1.34.3", &format!("{prefix} is done")]);
    assert_eq!(served.twin.harm(), []);
}

#[test]
fn the_inputs_of_a_slot_are_passed_over_by_a_pipeline_without_that_slot() {
    let slot = "inputs: { team: { type: string } }\nsteps: { rest: { uses: core/sleep, with: { duration: 1s } } }";
    let workdir = Workdir::new()
        .file("slot.yaml", slot)
        .file("p.yaml", "inputs: { after_node: slot.yaml, after_node.team: shop }");
    workdir.run("rehearse verify --cluster minimal --profile p.yaml").expect(0, &["succeeded"]);
}

#[test]
fn a_file_or_a_context_that_a_profile_names_in_vain_is_shown_at_its_line() {
    for (text, words) in [
        ("hooks: absent.rhai", ["p.yaml:1:1", "no file `absent.rhai`"]),
        ("connection:\n  kubeconfig: absent", ["p.yaml:2:3", "kubeconfig absent"]),
        ("connection:\n  kubeconfig: empty\n  context: prod", ["p.yaml:3:3", "no context `prod`"]),
        ("connection:\n  ssh_key: absent", ["p.yaml:2:3", "cannot read absent"]),
        ("connection:\n  ca_file: absent", ["p.yaml:2:3", "absent"]),
    ] {
        let workdir = Workdir::new().file("p.yaml", text).file("empty", "kind: Config");
        let workdir =
            workdir.file("w.yaml", "steps: { it: { uses: core/sleep, with: { duration: 0s } } }");
        workdir.run("run w.yaml --profile p.yaml").expect(2, &words);
    }
    let workdir = Workdir::new().file("p.yaml", "connection: { kubeconfig: own }");
    let ran = workdir.run("run verify --profile p.yaml --kubeconfig typed").expect(2, &["typed"]);
    assert!(!ran.stderr.contains("p.yaml"), "{}", ran.stderr);
}
