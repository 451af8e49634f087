//! What a kubeconfig decides: whose run it is, where programs are sent, and the way to the server.

use std::io::{Read, Write, copy};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use crate::generator::edit;
use crate::loopback::{Group, KUBE_TOKEN, Served, serve};
use crate::workdir::{Ran, Workdir, until};

const BACK_UP_THEN_ASK: &str = "
steps:
  backup: { uses: core/exec, with: { command: [sh, -c, 'echo backup >> log'] } }
  ask: { uses: core/approve, needs: [backup], with: { message: go on } }
";
const WAIT_THEN_LOCK: &str = "
steps:
  wait: { uses: core/exec, with: { command: [sh, -c, 'touch up; until test -e go; do sleep 0.05; done'] } }
  lock: { uses: kube/lock, needs: [wait] }
";
const LOOK: &str = "steps: { look: { uses: kube/list, with: { kind: Node } } }";

/// Adds the kubeconfig `name`, of a cluster with a CA of its own at an address where nothing answers.
fn with_cluster(workdir: Workdir, name: &str) -> Workdir {
    let ca = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap().cert.pem();
    let cluster =
        json!({"server": "https://127.0.0.1:1", "certificate-authority": format!("{name}.crt")});
    let config = json!({"current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": format!("the-token-of-{name}")}}]});
    workdir.file(&format!("{name}.crt"), ca).file(name, config.to_string())
}

fn east_and_west() -> Workdir {
    with_cluster(with_cluster(Workdir::new(), "east"), "west").file("w.yaml", BACK_UP_THEN_ASK)
}

fn answer_as(served: &Served, uid: Option<&str>) {
    let system = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": uid}});
    served.publish("/api/v1/namespaces/kube-system", system);
}

fn backups(workdir: &Workdir) -> usize {
    workdir.read("log").lines().count()
}

fn shell(script: &str) -> String {
    json!({"steps": {"a": {"uses": "core/exec", "with": {"command": ["sh", "-c", script]}}}})
        .to_string()
}

#[test]
fn two_clusters_behind_one_address_have_a_run_each() {
    let workdir = east_and_west();
    workdir.run("run w.yaml -b east").expect(4, &[]);
    workdir.run("run w.yaml -b west").expect(4, &["run 1 is unfinished on another cluster"]);
    assert_eq!(backups(&workdir), 2);

    // It is the CA that counts, and not the file.
    let (config, ca) = (workdir.read("east"), workdir.read("east.crt"));
    let workdir =
        workdir.file("moved/config", config).file("moved/east.crt", format!("# east\n{ca}"));
    workdir.run("approve 1").expect(0, &["-b east"]);
    workdir.run("run w.yaml -b west").expect(4, &[]);
    workdir.run("run w.yaml -b moved/config").expect(0, &[]);
    assert_eq!(backups(&workdir), 2);
    workdir
        .run("status")
        .expect(0, &["run 1   succeeded", "run 2   suspended", "w  https://127.0.0.1:1\n"]);
}

#[test]
fn clusters_that_share_a_ca_too_are_told_apart_by_their_uid() {
    let workdir = Workdir::new().file("w.yaml", BACK_UP_THEN_ASK);
    let served = serve(workdir.path(), Group::Full);
    for (uid, flags, code, so_far) in [
        (Some("east"), "", 4, 1),
        (Some("west"), "", 4, 2),
        (None, "--yes", 1, 2),
        (Some("east"), "--yes", 0, 2),
        (Some("west"), "--yes", 0, 2),
    ] {
        answer_as(&served, uid);
        workdir.run(&format!("run w.yaml -b kubeconfig {flags}")).expect(code, &[]);
        assert_eq!(backups(&workdir), so_far, "{uid:?} {flags}");
    }
}

#[test]
fn a_run_changes_nothing_once_its_address_leads_to_another_cluster() {
    let workdir = Workdir::new().file("w.yaml", WAIT_THEN_LOCK);
    let served = serve(workdir.path(), Group::Full);
    answer_as(&served, Some("east"));
    let run = workdir.start("run w.yaml -b kubeconfig");
    until(|| workdir.path().join("up").exists());
    answer_as(&served, Some("west"));
    std::fs::write(workdir.path().join("go"), "").unwrap();
    Ran::of(run).expect(5, &["began on the cluster east, but the one that answers is west"]);
    assert!(served.twin.requests().iter().all(|request| !request.changes()));
}

#[test]
fn a_run_with_no_ca_on_record_is_resumed_unless_its_command_shows_another_ca() {
    let workdir = east_and_west();
    workdir.run("run w.yaml -b east").expect(4, &[]);
    let journal = workdir.path().join(".local/state/replank/journal.sqlite");
    let as_0_1_0_left_it = "UPDATE runs SET cluster = 'https://127.0.0.1:1';
        DELETE FROM events WHERE event ->> 'key' = 'cluster/ca'";
    rusqlite::Connection::open(journal).unwrap().execute_batch(as_0_1_0_left_it).unwrap();

    workdir.run("run w.yaml -b west --yes").expect(0, &["run 1 is unfinished"]);
    assert_eq!(backups(&workdir), 2);
    workdir.run("approve").expect(0, &[]);
    workdir.run("run w.yaml --kubeconfig ./east").expect(0, &[]);
    assert_eq!(backups(&workdir), 2);
    workdir.run("status").expect(0, &["run 1   succeeded"]);
}

#[test]
fn a_program_gets_the_context_of_the_run_and_no_other() {
    let workdir = east_and_west();
    let [mut both, west]: [Value; 2] =
        ["east", "west"].map(|name| serde_json::from_str(&workdir.read(name)).unwrap());
    for list in ["contexts", "clusters", "users"] {
        both[list].as_array_mut().unwrap().insert(0, west[list][0].clone());
    }
    both["clusters"][1]["cluster"]["certificate-authority"] = json!("../east.crt");
    both["users"][1]["user"]["tokenFile"] = json!("");
    let workflow = r#"
steps:
  switch: { uses: core/exec, with: { command: [sh, -c, 'cp west kube/both; ! echo >> "$KUBECONFIG"'] } }
  direct:
    uses: core/exec
    needs: [switch]
    with: { dir: kube, command: [sh, -c, 'tee ../seen < "$KUBECONFIG"; test -z "$HELM_KUBECONTEXT" && stat -Lc %a "$KUBECONFIG" > ../mode'] }
  scripted:
    uses: core/script
    with: { source: 'step("core/exec", #{ command: ["sh", "-c", "cat $KUBECONFIG > scripted"] })' }
  chosen:
    uses: core/exec
    with: { env: { KUBECONFIG: own }, command: [sh, -c, 'test "$KUBECONFIG" = own'] }
"#;
    let workdir = workdir.file("kube/both", both.to_string()).file("w.yaml", workflow);
    let mut command = workdir.command("run w.yaml -b kube/both --output json");
    command.env("KUBECONFIG", "west").env("HELM_KUBECONTEXT", "west");
    let ran = Ran::of(command.spawn().unwrap()).expect(0, &[]);

    let seen = workdir.read("seen");
    assert!(seen.contains("the-token-of-east") && !seen.contains("west"), "{seen}");
    assert_eq!((&workdir.read("scripted"), &*workdir.read("mode")), (&seen, "400\n"));
    let seen: Value = serde_json::from_str(&seen).unwrap();
    assert_eq!(seen["users"][0]["user"]["tokenFile"], Value::Null);
    let ca = seen["clusters"][0]["cluster"]["certificate-authority"].as_str().unwrap();
    assert_eq!(std::fs::read_to_string(ca).unwrap(), workdir.read("east.crt"));
    assert!(!ran.stdout.contains("the-token-of-east"), "{}", ran.stdout);
}

#[test]
fn a_program_gets_the_apimodels_cluster_and_no_key_stays_on_disk() {
    let script = r#"grep -v key-data "$KUBECONFIG" > seen; echo "$KUBECONFIG" > path"#;
    let workdir = Workdir::new()
        .file("tmp/.keep", "")
        .file("w.yaml", shell(&format!("{script}; kill -9 $PPID")));
    let served = serve(workdir.path(), Group::Full);
    let run = |workdir: &Workdir, flags: &str| {
        let mut command = workdir.command(&format!("run w.yaml --fresh {flags}"));
        command.env("KUBECONFIG", "other").env("TMPDIR", workdir.path().join("tmp"));
        Ran::of(command.spawn().unwrap())
    };
    assert_eq!(run(&workdir, &served.flags()).code, None);
    let own: Value = serde_json::from_str(&workdir.read("kubeconfig")).unwrap();
    let seen = workdir.read("seen");
    let server = own["clusters"][0]["cluster"]["server"].as_str().unwrap();
    assert!(seen.contains(server) && seen.contains("client-certificate-data"), "{seen}");
    until(|| !std::path::Path::new(workdir.read("path").trim()).exists());
    let holds_a_key =
        |content: &Vec<u8>| String::from_utf8_lossy(content).contains("client-key-data");
    assert!(!workdir.files().values().any(holds_a_key));

    let workdir = workdir.file("w.yaml", shell(script));
    edit(&workdir, "before/apimodel.json", |model| {
        model["properties"]["certificateProfile"]["kubeConfigPrivateKey"] = json!("/in/a/vault");
    });
    run(&workdir, &served.flags()).expect(0, &[]);
    assert!(workdir.read("seen").contains(".invalid"));

    let workdir = workdir.file("other", "inherited");
    run(&workdir, "").expect(0, &[]);
    assert_eq!(workdir.read("seen"), "inherited\n");
}

/// Reads a length, and that many bytes.
fn counted(stream: &mut TcpStream) -> Vec<u8> {
    let mut bytes = vec![0; next::<1>(stream)[0].into()];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

fn next<const N: usize>(stream: &mut TcpStream) -> [u8; N] {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

/// Serves SOCKS 5, to ports of this machine. Gives its URL, and the login of each connection.
fn socks_proxy() -> (String, mpsc::Receiver<Vec<u8>>) {
    const WITH_LOGIN: u8 = 2;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let (seen, logins) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (_version, methods) = (next::<1>(&mut client), counted(&mut client));
            let mut login = Vec::new();
            if methods.contains(&WITH_LOGIN) {
                client.write_all(&[5, WITH_LOGIN]).unwrap();
                next::<1>(&mut client);
                login = [counted(&mut client), counted(&mut client)].join(&b' ');
                client.write_all(&[1, 0]).unwrap();
            } else {
                client.write_all(&[5, 0]).unwrap();
            }
            seen.send(login).ok();
            let [.., high, low] = next::<10>(&mut client);
            let port = u16::from_be_bytes([high, low]);
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [(client, server), back] {
                thread::spawn(move || copy(&mut from, &mut to).ok());
            }
        }
    });
    (url, logins)
}

#[test]
fn the_server_is_reached_through_a_socks_proxy_with_or_without_a_login() {
    let workdir = Workdir::new().file("w.yaml", LOOK);
    let _served = serve(workdir.path(), Group::Full);
    for (written, sent) in [("", ""), ("ada:hunter%402@", "ada hunter@2")] {
        let (proxy, logins) = socks_proxy();
        let proxy = proxy.replace("//", &format!("//{written}"));
        edit(&workdir, "kubeconfig", |it| it["clusters"][0]["cluster"]["proxy-url"] = json!(proxy));
        let ran = workdir.run("run w.yaml -b kubeconfig --debug").expect(0, &[]);
        assert_eq!(logins.try_recv().unwrap(), sent.as_bytes());
        assert!(!ran.stderr.contains("hunter"), "{}", ran.stderr);
    }
}

#[test]
fn a_certificate_of_version_1_is_named_with_the_way_to_reissue_it() {
    let pem = include_str!("../../steps/aks-engine/src/azure/tests/throwaway.pem");
    let (_, key) = pem.split_once("-----END CERTIFICATE-----\n").unwrap();
    let workdir = with_cluster(Workdir::new(), "east")
        .file("w.yaml", LOOK)
        .file("admin.crt", include_str!("stand_ins/version-1.pem"))
        .file("admin.key", key);
    edit(&workdir, "east", |it| {
        it["users"][0]["user"] =
            json!({"client-certificate": "admin.crt", "client-key": "admin.key"});
    });
    workdir.run("run w.yaml -b east").expect(3, &["X.509 version 1", "-extfile"]);
}

#[test]
fn a_token_that_is_an_ordinary_word_changes_no_output() {
    let workdir = with_cluster(Workdir::new(), "east").file("w.yaml", shell("echo cluster-admins"));
    edit(&workdir, "east", |it| it["users"][0]["user"]["token"] = json!("admins"));
    workdir.run("run w.yaml -b east --output json").expect(0, &["cluster-admins\\n"]);
}

#[test]
fn a_password_in_the_servers_url_is_neither_shown_nor_stored() {
    let workdir = with_cluster(Workdir::new(), "east")
        .file("w.yaml", shell("cat $KUBECONFIG; echo pass@word"));
    edit(&workdir, "east", |it| {
        it["clusters"][0]["cluster"]["server"] = json!("https://ada:pass%40word@127.0.0.1:1");
        it["users"][0]["user"]["token"] = json!(KUBE_TOKEN);
    });
    let ran =
        workdir.run("run w.yaml -b east --output json").expect(0, &["\"https://127.0.0.1:1\""]);
    let journal =
        workdir.files().into_iter().filter(|(path, _)| path.to_string_lossy().contains("journal"));
    let kept = String::from_iter(journal.map(|(_, it)| String::from_utf8_lossy(&it).into_owned()));
    for secret in ["pass%40word", "pass@word\\n", KUBE_TOKEN] {
        assert!(
            ![&ran.stdout, &ran.stderr, &kept].iter().any(|it| it.contains(secret)),
            "{secret}"
        );
    }
}
