//! `replank upgrade` itself, against the twin on loopback.

use std::os::unix::fs::PermissionsExt;

use crate::loopback::{Group, Served, serve};
use crate::workdir::{Ran, Workdir};

fn upgrade_line(Served { description, .. }: &Served) -> String {
    format!(
        "upgrade -m before/apimodel.json -k v1.34.3 -b kubeconfig -s {} -g {} -l {} --azure-env AzureStackCloud \
         --identity-system adfs --client-id {} --client-secret {} --template-dir after --settle 0s --vm-timeout -1",
        description.subscription,
        description.resource_group,
        description.location,
        description.client_id,
        description.client_secret,
    )
}

#[test]
fn an_upgrade_trusts_a_private_ca_keeps_the_file_mode_and_shows_no_secret() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    let line = format!("{} --debug --output json --state-dir state", upgrade_line(&served));
    let ran = Ran::of(workdir.command(&line).env("SSL_CERT_FILE", "ca.pem").spawn().unwrap())
        .expect(0, &["DEBUG", "\nOutages: "]);
    let end = ran.events().pop().unwrap();
    assert_eq!(end["outputs"]["version"], "1.34.3");
    assert!(end["workloads"]["outages"].is_array(), "{end}");
    assert_eq!(served.twin.harm(), []);
    assert!(
        served.twin.machines().iter().all(|machine| machine.version.as_deref() == Some("1.34.3"))
    );
    for (file, version) in
        [("before/apimodel.json", "1.34.3"), ("before/apimodel.1.33.4.json", "1.33.4")]
    {
        assert!(workdir.read(file).contains(&format!(r#""orchestratorVersion": "{version}""#)));
        assert_eq!(
            workdir.path().join(file).metadata().unwrap().permissions().mode() & 0o777,
            0o640
        );
    }

    // Every secret of the sample ends in these words, which base64 can spell in three ways.
    let traces = ["do-not-log", "ZG8tbm90LWxv", "RvLW5vdC1sb", "kby1ub3QtbG", "fake-access-token"];
    assert!(
        traces[1..4]
            .iter()
            .any(|trace| workdir.read("after/azuredeploy.parameters.json").contains(trace))
    );
    let state = workdir
        .files()
        .into_iter()
        .filter(|(path, _)| path.starts_with(workdir.path().join("state")));
    let state: String =
        state.map(|(_, content)| String::from_utf8_lossy(&content).into_owned()).collect();
    let status = workdir.run("status 1 --state-dir state").expect(0, &["succeeded"]).stdout;
    assert!(state.contains("recreate-vm"));
    for (place, text) in [
        ("the state folder", &state),
        ("stdout", &ran.stdout),
        ("stderr", &ran.stderr),
        ("status", &status),
    ] {
        assert_eq!(traces.iter().find(|trace| text.contains(*trace)), None, "in {place}");
    }
}

#[test]
fn bad_input_gets_a_clear_error_and_changes_nothing() {
    let workdir = Workdir::new()
        .file("cut-off.json", r#"{"properties": {"secret": "do-not-log"#)
        .file("short.json", r#"{"properties": {}}"#);
    let served = serve(workdir.path(), Group::Full);
    let line = format!("{} --ca-file ca.pem", upgrade_line(&served));
    let secret = &served.description.client_secret;
    for (from, to, code, words) in [
        ("before/apimodel.json", "absent.json", 2, &["cannot read absent.json", "_output/"][..]),
        ("before/apimodel.json", "cut-off.json", 2, &["cut-off.json: it is not JSON", "line 1"]),
        (
            "before/apimodel.json",
            "short.json",
            2,
            &["short.json is not an apimodel", "orchestratorVersion"],
        ),
        ("-b kubeconfig", "-b cut-off.json", 2, &["cannot use the kubeconfig cut-off.json"]),
        ("-k v1.34.3", "", 2, &["`upgrade` needs --upgrade-version"]),
        (
            "--client-secret ",
            "--language ",
            2,
            &["`upgrade` needs --client-secret", "--auth-method"],
        ),
        ("-1", "-1 --deployment-dir before", 2, &["both name the apimodel"]),
        ("-1", "-1 --auth-method device", 2, &["cannot apply", "az login --use-device-code"]),
        (
            "-1",
            "-1 --auth-method client_certificate",
            2,
            &["--certificate-path, --private-key-path"],
        ),
        ("-1", "-1 --control-plane-only --pools web", 2, &["--pools cannot apply"]),
        ("AzureStackCloud", "AzureGermanCloud", 2, &["closed that cloud"]),
        ("AzureStackCloud", "AzureChinaCloud", 3, &["describes a custom cloud"]),
        ("-l ", "-l west", 2, &["but the apimodel's is"]),
        ("v1.34.3", "latest", 2, &["`latest` is not a version"]),
        ("-1", "-1 --max-surge 150%", 2, &["such as 3 or 33%"]),
        ("--ca-file ca.pem", "--ca-file short.json", 2, &["holds no PEM certificate"]),
        ("--ca-file ca.pem", "", 1, &["certificate", "SSL_CERT_FILE", "--ca-file"]),
        (secret, "wrong-do-not-log", 1, &["could not sign in to AD FS", "--client-secret"]),
        ("v1.34.3", "1.35.0", 3, &["are for 1.34.3, not 1.35.0", "no machine was touched"]),
    ] {
        let ran =
            workdir.run(&format!("{} --debug", line.replacen(from, to, 1))).expect(code, words);
        assert!(!ran.stderr.contains("do-not-log"), "{}", ran.stderr);
    }
    served.assert_untouched();
}

#[test]
fn an_empty_resource_group_is_refused() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Empty);
    let words = ["the resource group minimal is empty", "--resource-group"];
    workdir.run(&format!("{} --ca-file ca.pem", upgrade_line(&served))).expect(3, &words);
    served.assert_untouched();
}

#[test]
fn an_endpoint_that_is_not_there_is_named() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    // Bound but not listening, so that nothing else can be at this port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut model: serde_json::Value =
        serde_json::from_str(&workdir.read("before/apimodel.json")).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    model["properties"]["customCloudProfile"]["environment"]["resourceManagerEndpoint"] =
        format!("https://{address}").into();
    let workdir = workdir.file("before/apimodel.json", model.to_string());
    workdir
        .run(&format!("{} --ca-file ca.pem", upgrade_line(&served)))
        .expect(1, &[&address, "refused", "help:"]);
    assert_eq!(served.twin.vms_made(), 0);
}
