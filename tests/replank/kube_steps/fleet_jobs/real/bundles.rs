//! What travels to a pod and back, and what is refused since it cannot.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};

use replank::rehearsal::twin::samples;
use serde_json::{Value, json};

use crate::kube_steps::fleet_jobs::management::{Management, ended, with_management};
use crate::kube_steps::harness::*;
use crate::loopback::{Group, KUBE_TOKEN, Served, ServedMachines, serve};
use crate::workdir::{Workdir, repository};

const RUN: &str = "fleet run fleet.yaml";

fn write(workdir: &Workdir, name: &str, content: impl AsRef<[u8]>) {
    let file = workdir.path().join(name);
    fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, content)).unwrap();
}

fn make_key(workdir: &Workdir, name: &str, passphrase: &str) {
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", name]);
    assert!(keygen.current_dir(workdir.path()).status().unwrap().success());
}

/// Every object, every log and every file on a volume but those that were sent.
async fn records(management: &Management) -> String {
    let mut text = management.logs().concat();
    for collection in ["jobs", "pods", "persistentvolumeclaims", "serviceaccounts", "secrets"] {
        text.push_str(&json!(management.list(collection).await).to_string());
    }
    let files =
        management.node.files().into_iter().map(|(path, it)| (path.display().to_string(), it));
    let kept = files.filter(|(path, _)| {
        path.contains("/volumes/")
            && !path.contains("/apimodel/")
            && !path.contains("/files/after/")
    });
    text.extend(kept.map(|(_, content)| String::from_utf8_lossy(&content).into_owned()));
    text
}

/// A fleet of one aks-engine cluster, whose run waits for the file `go` on the node and then saves the apimodel.
fn saving_fleet(management: &Management, workdir: &Workdir, served: &Served) {
    let mut connection = served.connection();
    connection["client_secret"] = json!({"env": "SECRET"});
    let profile = json!({"connection": connection, "inputs": {"template_dir": "after"}});
    write(workdir, "prod.yaml", profile.to_string());
    write(workdir, "before/other-cluster.json", "do-not-log");
    let wait = "echo >>runs; until [ -e go ]; do sleep 0.1; [ -d $PWD ] || exit 1; done";
    let workflow = json!({"inputs": {"template_dir": {"type": "path"}}, "sequence": {
        "wait": {"uses": "core/exec", "with": {"command": ["sh", "-c", wait], "dir": management.node.path()}},
        "load": {"uses": "aks-engine/load-templates", "with": {"version": VERSION, "dir": "${{ inputs.template_dir }}"}},
        "save": {"uses": "aks-engine/save-apimodel", "with": {"templates": "${{ steps.load.outputs }}"}},
    }});
    write(workdir, "save.yaml", workflow.to_string());
    let fleet = json!({"pipeline": "save.yaml", "clusters": {"prod": {"profile": "prod.yaml"}}});
    management.write_fleet(workdir, fleet);
}

fn start(workdir: &Workdir, served: &Served) -> Child {
    workdir.command(RUN).env("SECRET", &served.description.client_secret).spawn().unwrap()
}

fn api_model(workdir: &Workdir) -> (String, Value) {
    let model: Value = serde_json::from_str(&workdir.read("before/apimodel.json")).unwrap();
    (text(&model["properties"]["orchestratorProfile"]["orchestratorVersion"]).to_owned(), model)
}

#[test]
fn a_new_apimodel_comes_back_and_never_over_an_edit() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    with_management(async |management| {
        saving_fleet(management, &workdir, &served);
        let command = start(&workdir, &served);
        management.running_pod().await;
        let edited = workdir.read("before/apimodel.json").replacen('{', r#"{"note": "mine","#, 1);
        write(&workdir, "before/apimodel.json", &edited);
        write(&management.node, "go", "");
        ended(command).await.expect(1, &["apimodel.json was edited meanwhile"]);
        assert_eq!(workdir.read("before/apimodel.json"), edited);

        ended(start(&workdir, &served)).await.expect(0, &[]);
        let (version, model) = api_model(&workdir);
        assert_eq!((version.as_str(), text(&model["note"])), (VERSION, "mine"));
        assert_eq!(workdir.read("before/apimodel.1.33.4.json"), edited);
        let template = workdir.path().join("before/apimodel.1.34.3.templates/azuredeploy.json");
        assert_eq!(template.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert!(!records(management).await.contains("do-not-log"));
        assert!(management.node.files().keys().all(|it| !it.ends_with("other-cluster.json")));
    });
}

#[test]
fn a_success_that_a_pod_could_not_report_is_brought_by_the_next_and_not_repeated() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    with_management(async |management| {
        saving_fleet(management, &workdir, &served);
        let command = start(&workdir, &served);
        let pod = management.running_pod().await;
        until("it has begun", async || !management.node.read("runs").is_empty()).await;
        let secret = format!("secrets/{}", text(&pod["spec"]["serviceAccountName"]));
        management.site.api.delete(&management.site.path(&secret)).await;
        write(&management.node, "go", "");
        ended(command).await.expect(1, &["the Job's Secret is gone"]);
        assert_eq!(api_model(&workdir).0, "1.33.4");

        ended(start(&workdir, &served)).await.expect(0, &[]);
        assert_eq!(
            (api_model(&workdir).0.as_str(), management.node.read("runs").len()),
            (VERSION, 1)
        );
    });
}

#[test]
fn a_pod_has_the_workflows_files_secrets_and_ssh_settings_of_its_cluster_and_no_others() {
    let cluster = ServedMachines::of(samples::get("kubeadm").unwrap());
    with_management(async |management| {
        let workdir = &cluster.workdir;
        write(workdir, ".ssh/known_hosts", "");
        ["prod-key", ".ssh/id_ed25519"].iter().for_each(|name| make_key(workdir, name, ""));
        write(workdir, "hosts", "node ssh-ed25519 AAAA");
        write(workdir, "ssh/config", "Host 10.*\n  Include ~/ssh/keys\n  ProxyJump gate\n");
        write(workdir, "ssh/keys", "IdentityFile=\"~/prod-key\"\nUserKnownHostsFile ~/hosts\n");
        let mut kubeconfig: Value = serde_json::from_str(&workdir.read(".kube/config")).unwrap();
        kubeconfig["users"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "v", "user": {"token": "of-another-cluster"}}));
        write(workdir, ".kube/config", kubeconfig.to_string());

        let script = "#!/bin/sh\ncat \"$1\" >made; ssh -G -F ~/.ssh/config 10.0.0.1 >>made\n";
        write(workdir, "scripts/look", script);
        fs::set_permissions(workdir.path().join("scripts/look"), fs::Permissions::from_mode(0o755))
            .unwrap();
        write(workdir, "notes/today", "the notes\n");
        write(
            workdir,
            "flows/main.yaml",
            "
            inputs: { notes: { type: path }, token: { type: secret }, version: { type: version } }
            sequence:
              nodes: { uses: kube/list, with: { kind: Node } }
              hook: { uses: core/hook, with: { name: ask } }
              part: { uses: ../parts/part.yaml, pass: [notes] }
              named: { uses: named, pass: [token, version] }",
        );
        write(
            workdir,
            "parts/part.yaml",
            "{inputs: {notes: {type: path}}, steps: {look: {uses: core/exec, with: {command: [scripts/look, '${{ inputs.notes }}']}}}}",
        );
        write(workdir, "workflows/named.yaml", "{inputs: {token: {type: secret}, version: {type: version}}, steps: {say: {uses: core/exec,
            with: {command: [sh, -c, 'echo $V; echo $T | tr a-z A-Z'], env: {T: '${{ inputs.token }}', V: 'at ${{ inputs.version }}'}}}}}");
        write(
            workdir,
            "hooks.rhai",
            "fn ask(ctx) { print(`asked ${ctx.args.team} with ${ctx.args.key}`); true }",
        );
        write(workdir, "profiles/key", "key-do-not-log\n");
        write(workdir, "profiles/prod.yaml", "
            connection: { context: prod, ssh_config: ../ssh/config }
            inputs: { notes: ../notes/today, token: { env: TOKEN }, version: 1.30, max_unavailable: 2 }
            hooks: ../hooks.rhai
            hook_args: { team: nobody, key: { file: key } }");
        let prod = json!({"profile": "profiles/prod.yaml", "hook_args": {"team": "shop"}});
        management.write_fleet(workdir, json!({"pipeline": "flows/main.yaml", "clusters": {"prod": prod}, "jobs": {"files": ["scripts"]}}));

        let command =
            workdir.command(&format!("{RUN} --verbose")).env("TOKEN", "token-do-not-log").spawn();
        ended(command.unwrap()).await.expect(0, &["stays on the volume", "files/made"]);
        let records = records(management).await;
        for part in
            ["asked shop with", "at 1.30", "TOKEN-DO-NOT-LOG", "the notes", "proxyjump gate"]
        {
            assert!(records.contains(part), "{part}\n{:?}", management.logs());
        }
        let key = workdir.read("prod-key");
        assert!(!records.contains("do-not-log") && !records.contains(&key));

        let files = management.node.files();
        let in_pod = |text: &str| {
            files.iter().find(|(_, it)| String::from_utf8_lossy(it).contains(text)).map(|it| it.0)
        };
        let mode = in_pod(&key).unwrap().metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        assert!(in_pod(KUBE_TOKEN).is_some() && in_pod("node ssh-ed25519").is_some());
        assert_eq!(
            [in_pod("of-another-cluster"), in_pod(&workdir.read(".ssh/id_ed25519"))],
            [None; 2]
        );
    });
}

#[test]
fn a_kubeadm_node_is_rebooted_from_a_pod() {
    let cluster = ServedMachines::of(samples::get("kubeadm").unwrap());
    with_management(async |management| {
        let ssh = fs::read_to_string(repository("tests/replank/stand_ins/ssh")).unwrap();
        write(
            &management.node,
            "bin/ssh",
            ssh.replace("$HOME", &cluster.workdir.path().display().to_string()),
        );
        fs::set_permissions(
            management.node.path().join("bin/ssh"),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
        make_key(&cluster.workdir, "key", "");
        write(&cluster.workdir, "prod.yaml", "connection: { context: prod, ssh_key: key }");
        let node = cluster.twin.machines().pop().unwrap().name;
        let inputs = json!({"nodes": [node], "settle": "0s"});
        management.write_fleet(&cluster.workdir, json!({"pipeline": "rolling-reboot", "inputs": inputs, "clusters": {"prod": {"profile": "prod.yaml"}}}));
        let api = Api(kube::Client::new(cluster.twin.kubernetes(), "default"));
        let before = api.node(&node).await;
        ended(cluster.workdir.command(RUN).env("PATH", &cluster.path).spawn().unwrap())
            .await
            .expect(0, &[]);
        assert_ne!(boot_id(&api.node(&node).await), boot_id(&before));
        assert_eq!(cluster.twin.harm(), []);
    });
}

#[test]
fn what_cannot_work_in_a_pod_is_refused_before_any_job_is_made() {
    let cluster = ServedMachines::of(samples::get("kubeadm").unwrap());
    with_management(async |management| {
        let workdir = &cluster.workdir;
        make_key(workdir, "key", "");
        make_key(workdir, "locked-key", "a passphrase");
        write(workdir, "by-host", "IdentityFile ~/keys/%h");
        write(
            workdir,
            "large",
            Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(1 << 20)),
        );
        write(workdir, "empty.yaml", "steps: {}");
        write(
            workdir,
            "absolute.yaml",
            json!({"steps": {"it": {"uses": workdir.path().join("empty.yaml")}}}).to_string(),
        );
        write(
            workdir,
            "remote.yaml",
            "steps: { it: { uses: ssh/run, with: { host: node, command: [uptime] } } }",
        );
        let mut kubeconfig: Value = serde_json::from_str(&workdir.read(".kube/config")).unwrap();
        let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": KUBE_TOKEN}});
        kubeconfig["users"][0]["user"] = json!({"exec": {"apiVersion": credential["apiVersion"], "command": "echo", "args": [credential.to_string()]}});
        write(workdir, ".kube/plugin", kubeconfig.to_string());

        let prod = |key: &str, value: &str| json!({"context": "prod", key: value});
        let usual = || prod("ssh_key", "key");
        for (pipeline, connection, jobs, code, words) in [
            ("remote.yaml", json!({"context": "prod"}), json!({}), 3, "would have no SSH key"),
            ("remote.yaml", prod("ssh_key", "locked-key"), json!({}), 3, "without a passphrase"),
            (
                "remote.yaml",
                prod("ssh_config", "by-host"),
                json!({}),
                3,
                "by-host, line 1: only ssh can tell",
            ),
            ("etcd-backup", usual(), json!({}), 3, "`to` is a place on this machine"),
            ("absolute.yaml", usual(), json!({}), 3, "by relative paths"),
            (
                "empty.yaml",
                prod("kubeconfig", ".kube/plugin"),
                json!({}),
                3,
                "signs in through `echo`",
            ),
            (
                "empty.yaml",
                json!({"kubeconfig": "management"}),
                json!({}),
                3,
                "it is the management cluster",
            ),
            (
                "empty.yaml",
                usual(),
                json!({"files": ["large"]}),
                3,
                "more than a Secret holds; the largest is large",
            ),
            ("empty.yaml", usual(), json!({"files": ["absent"]}), 3, "absent: No such file"),
            (
                "empty.yaml",
                usual(),
                json!({"namespace": "default"}),
                3,
                "apply examples/fleet/rbac.yaml",
            ),
            ("empty.yaml", usual(), json!({"storage": "much"}), 3, "check `jobs`"),
            ("empty.yaml", usual(), json!({"imag": "x"}), 2, "did you mean `image`"),
            (
                "empty.yaml",
                usual(),
                json!({"pod": {"spec": {"nodeSelecter": {}}}}),
                2,
                "no `spec.nodeSelecter`",
            ),
        ] {
            write(workdir, "prod.yaml", json!({"connection": connection}).to_string());
            management.write_fleet(workdir, json!({"pipeline": pipeline, "jobs": jobs, "clusters": {"prod": {"profile": "prod.yaml"}}}));
            ended(workdir.start(RUN)).await.expect(code, &[words]);
        }
        ended(workdir.start(&RUN.replace("fleet run", "fleet plan")))
            .await
            .expect(2, &["no `spec.nodeSelecter`"]);
        for collection in ["jobs", "persistentvolumeclaims", "secrets"] {
            assert_eq!(management.list(collection).await, [Value::Null; 0]);
        }
        cluster.assert_untouched();
    });
}
