//! `--context`: where it is looked for, and what it reaches.

use std::sync::LazyLock;

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::workdir::{Ran, Workdir};

const WORKFLOW: &str = r#"
steps:
  look: { uses: core/exec, with: { command: [sh, -c, 'cat "$KUBECONFIG" > seen; echo ran >> log'] } }
  ask: { uses: core/approve, needs: [look], with: { message: go on } }
"#;

/// Its port is bound but not listening, so that a look at the cluster's lock reaches nothing else.
fn server(context: &str) -> String {
    static SOCKETS: LazyLock<[TcpSocket; 3]> = LazyLock::new(|| {
        [(); 3].map(|()| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            socket
        })
    });
    let index = ["dev", "prod", "other"].iter().position(|name| *name == context).unwrap();
    format!("https://{}", SOCKETS[index].local_addr().unwrap())
}

/// Each context has a cluster and a user of its name.
fn kubeconfig(names: &[&str], token: &str) -> String {
    let each = |key: &str, value: &dyn Fn(&str) -> Value| {
        Value::from_iter(names.iter().map(|name| json!({"name": name, key: value(name)})))
    };
    let config = json!({
        "current-context": names[0],
        "contexts": each("context", &|name| json!({"cluster": name, "user": name})),
        "clusters": each("cluster", &|name| json!({"server": server(name)})),
        "users": each("user", &|name| json!({"tokenFile": format!("{token}-of-{name}")})),
    });
    config.to_string()
}

fn workdir() -> Workdir {
    (Workdir::new().file("w.yaml", WORKFLOW))
        .file(".kube/config", kubeconfig(&["dev", "prod"], "home"))
        .file("a/config", kubeconfig(&["dev"], "first"))
        .file("b/config", kubeconfig(&["prod", "dev"], "second"))
}

fn run(workdir: &Workdir, variable: &str, line: &str) -> Ran {
    Ran::of(workdir.command(line).env("KUBECONFIG", variable).spawn().unwrap())
}

#[test]
fn a_context_is_of_the_named_file_or_else_of_the_variable_or_else_of_the_home_folder() {
    let workdir = workdir().file("site/prod.yaml", "connection: { context: prod }");
    for (variable, flags, token) in [
        ("", "--context prod", ".kube/home-of-prod"),
        ("a/config", "--context dev -b b/config", "b/second-of-dev"),
        ("a/config", "-b b/config", "b/second-of-prod"),
        // The first file to have a name counts, and one that is not there is passed over.
        ("gone:a/config::b/config", "--context dev", "a/first-of-dev"),
        ("gone:a/config::b/config", "--context prod", "b/second-of-prod"),
        ("", "--profile site/prod.yaml", ".kube/home-of-prod"),
        ("", "--profile site/prod.yaml --context dev", ".kube/home-of-dev"),
    ] {
        run(&workdir, variable, &format!("run w.yaml --yes {flags}")).expect(0, &[]);
        let seen: Value = serde_json::from_str(&workdir.read("seen")).unwrap();
        let file = workdir.path().canonicalize().unwrap().join(token);
        let name = token.rsplit('-').next().unwrap();
        assert_eq!(seen["users"], json!([{"name": name, "user": {"tokenFile": file}}]), "{flags}");
        assert_eq!((&seen["current-context"], &seen["clusters"][1]), (&json!(name), &Value::Null));
    }
}

#[test]
fn the_current_context_is_never_assumed() {
    let workdir =
        workdir().file("look.yaml", "steps: { a: { uses: kube/list, with: { kind: Node } } }");
    run(&workdir, "a/config", "run look.yaml").expect(3, &["needs --kubeconfig or --context"]);
    run(&workdir, "a/config", "upgrade -k 1.34.3").expect(2, &["--context", "never assumed"]);
    run(&workdir, "", "run w.yaml --context prd").expect(2, &["no context `prd`", "`prod`?"]);
    run(&workdir, "", "run w.yaml --context ''").expect(2, &["a value is required"]);
    run(&workdir, "a/config", "run w.yaml --context prod")
        .expect(2, &["a/config: it has no context"]);
    let workdir = workdir.file("b/config", "users: [hunter22");
    let ran = run(&workdir, "a/config:b/config", "run w.yaml --context dev");
    assert!(!ran.expect(2, &["b/config: it is not a kubeconfig"]).stderr.contains("hunter22"));
    assert_eq!(workdir.read("log"), "");
}

#[test]
fn each_context_has_its_own_run_and_the_command_that_resumes_it_names_the_cluster() {
    let workdir = workdir();
    run(&workdir, "a/config:b/config", "run w.yaml --context dev").expect(4, &[]);
    run(&workdir, "", "run w.yaml -b b/config").expect(4, &[]);
    let [dev, prod] = ["dev", "prod"].map(|context| format!("w  {}\n", server(context)));
    workdir.run("status").expect(0, &[&dev, &prod]);
    let resume = |number| {
        let ran = workdir.run(&format!("approve {number} --output json")).expect(0, &[]);
        ran.events()[0]["next_command"].as_str().unwrap().to_owned()
    };
    let commands = [resume(1), resume(2)];

    // Neither the next shell's variable nor the file's current context is the same.
    let workdir = workdir.file("b/config", kubeconfig(&["other", "prod"], "second"));
    for command in commands {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &command])
            .current_dir(workdir.path())
            .env_clear()
            .env("HOME", workdir.path());
        let output = shell.env("KUBECONFIG", "gone").output().unwrap();
        assert!(output.status.success(), "{command}: {output:?}");
    }
    assert_eq!(workdir.read("log"), "ran\nran\n");
}
