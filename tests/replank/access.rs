//! The ways in to Azure and to Kubernetes, over the wire, and the files that name them.

use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::generator::{edit, install};
use crate::loopback::{Group, KUBE_TOKEN, Served, serve};
use crate::samples::SampleParts;
use crate::workdir::{Ran, Workdir};

const THROWAWAY: &str = include_str!("../../steps/aks-engine/src/azure/tests/throwaway.pem");
/// Of that key, by `openssl rsa -modulus`.
const MODULUS: &str = "nvV-U0WsajrTjqD79ECEsyTXGwjQhFmjB2LD4XXHBYR4z5JEwJbGX-hFbelKCknspVWdm0QVvHdjwGlNmUNjpgPwteN_OID6Kk93OUapZN2nx--jxnB2gjXR8CRXuPfVBKeIGvCfq3zlel3xGFsB6jZf7AXRCxkC_AdXdHFQDLfbyacai8znri5UYPQcZEao4yX081sNAOxXAoKpC0VrVM4IBiXD1VWiFUerdwQUTm4mtFwDtyGP3vjBYr6ygSPUOgA6VeWwLuiJxidsATzAsNz-GRJEoOh-JOStZS1--ZTZgzFs5n5Fr10vo5HW0tHwnuK1KSH1xV0SgPxb0diQjw";
const FOUND: &str = "found 4 machines";

/// `look.yaml` needs both Azure and Kubernetes, and changes neither.
fn cluster() -> (Workdir, Served) {
    let workdir =
        Workdir::new().file("look.yaml", "steps: { look: { uses: aks-engine/discover } }");
    let served = serve(workdir.path(), Group::Full);
    (workdir, served)
}

fn upgrade(served: &Served) -> String {
    format!("upgrade -k 1.34.3 --template-dir after {} {}", served.flags(), served.credential())
}

#[test]
fn a_certificate_or_the_azure_cli_stands_in_for_the_secret() {
    let (workdir, served) = cluster();
    let workdir = workdir.file("both.pem", THROWAWAY);
    let look = format!("run look.yaml {}", served.flags());
    let certificate = format!(
        "{look} --client-id {} --certificate-path both.pem --private-key-path",
        served.description.client_id
    );
    workdir.run(&format!("{certificate} both.pem")).expect(0, &[FOUND]);
    workdir
        .run(&format!("{certificate} ca.pem"))
        .expect(2, &["--private-key-path ca.pem", "no unencrypted RSA key"]);

    let path = install(&workdir, "az", "az");
    let with_az = |workdir: &Workdir, flags: &str| {
        Ran::of(workdir.command(&format!("{look} {flags}")).env("PATH", &path).spawn().unwrap())
    };
    with_az(&workdir, "--auth-method cli").expect(1, &["Please run 'az login'"]);
    with_az(&workdir, &format!("--auth-method cli {}", served.credential())).expect(0, &[FOUND]);
    let workdir = workdir.file("token", served.token());
    let ran = with_az(&workdir, "--auth-method cli --debug").expect(0, &[FOUND]);
    assert!(!ran.stderr.contains("fake-access-token"));
    with_az(&workdir, "").expect(3, &["needs --client-id"]);
}

#[test]
fn the_subscription_defaults_to_the_azure_clis_choice() {
    let (workdir, served) = cluster();
    let subscription = &served.description.subscription;
    let without = |line: String| line.replace(&format!("-s {subscription}"), "");
    workdir.run(&without(upgrade(&served))).expect(2, &["needs --subscription-id"]);
    std::fs::create_dir(workdir.path().join(".azure")).unwrap();
    let clouds =
        format!("[AzureCloud]\nsubscription = other\n\n[Hub]\nsubscription = {subscription}\n");
    let workdir = workdir
        .file(".azure/config", "[core]\nname = x\n[cloud]\nname = Hub\n")
        .file(".azure/clouds.config", clouds);
    workdir
        .run(&without(format!("run look.yaml {} {}", served.flags(), served.credential())))
        .expect(0, &[FOUND]);
    workdir
        .run(&without(format!("{} --stop-after 0s", upgrade(&served))))
        .expect(4, &[&format!("The subscription is {subscription}")]);
}

/// Row F6: Azure lets us in, and the cluster does not.
#[test]
fn nothing_is_changed_without_access_to_the_cluster() {
    let (workdir, served) = cluster();
    let good: Value = serde_json::from_str(&workdir.read("kubeconfig")).unwrap();
    let plugin = |mode: &str| {
        let script = format!("echo {KUBE_TOKEN}; echo open a browser >&2; exit 1");
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": mode}})
    };
    for (user, code, words) in [
        (json!({"token": "revoked"}), 1, &["401", "administrator's credential"][..]),
        (
            json!({"auth-provider": {"name": "azure", "config": {}}}),
            2,
            &["interactively", "leave --kubeconfig out"],
        ),
        (plugin("Always"), 2, &["interactively"]),
        (plugin("IfAvailable"), 3, &["open a browser", "without a login"]),
    ] {
        let mut kubeconfig = good.clone();
        kubeconfig["users"][0]["user"] = user;
        std::fs::write(workdir.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
        let ran = workdir.run(&format!("{} -b kubeconfig", upgrade(&served))).expect(code, words);
        assert!(!ran.stderr.contains(KUBE_TOKEN));
    }
    edit(&workdir, "before/apimodel.json", |model| {
        model["properties"]["certificateProfile"]["kubeConfigPrivateKey"] =
            json!("/subscriptions/s/secrets/key");
    });
    workdir
        .run(&format!("run look.yaml {} {}", served.flags(), served.credential()))
        .expect(3, &["cannot make a kubeconfig", "kubeConfigPrivateKey", "add --kubeconfig"]);
    served.assert_untouched();
}

/// Row F9: the apimodel and its templates agree with each other, but their keys were made afresh.
#[test]
fn keys_that_are_not_the_running_clusters_are_refused() {
    let (workdir, served) = cluster();
    let workdir = workdir.file("keys.yaml", "steps: { keys: { uses: aks-engine/inspect-keys } }\noutputs: { found: '${{ steps.keys.outputs.findings.len }}' }");
    for file in ["before/apimodel.json", "after/apimodel.json"] {
        edit(&workdir, file, |it| {
            it["properties"]["certificateProfile"]["apiServerPrivateKey"] = json!(THROWAWAY)
        });
    }
    let publish = |ca: &str, modulus: &str| {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}, "data": {"client-ca-file": ca}});
        served.publish(
            "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication",
            map,
        );
        served.publish(
            "/openid/v1/jwks",
            json!({"keys": [{"kty": "RSA", "n": "AQAB"}, {"kty": "RSA", "n": modulus}]}),
        );
    };
    publish(THROWAWAY, MODULUS);
    workdir.run(&upgrade(&served)).expect(3, &["caCertificate` is not the running cluster's"]);
    let bundle = format!("{THROWAWAY}{}", workdir.read("ca.pem"));
    publish(&bundle, "b3RoZXI");
    workdir
        .run(&upgrade(&served))
        .expect(3, &["apiServerPrivateKey` is not the running cluster's"]);
    served.assert_untouched();
    publish(&bundle, MODULUS);
    workdir.run(&format!("run keys.yaml {}", served.flags())).expect(0, &["found: 0"]);
}

#[tokio::test(start_paused = true)]
async fn keys_that_the_cluster_does_not_publish_are_reported_as_not_compared() {
    let fixture = Fixture::with("minimal", |sample| {
        for output in sample.outputs_mut() {
            let keys = &mut output.apimodel["properties"]["certificateProfile"];
            (keys["caCertificate"], keys["apiServerPrivateKey"]) =
                (json!(THROWAWAY), json!(THROWAWAY));
        }
    });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    for field in ["caCertificate", "apiServerPrivateKey"] {
        assert!(
            fixture.said(&format!("`{field}` is not compared, since the cluster does not publish"))
        );
    }
}

/// `text` as editors and shells save it.
pub fn as_saved(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    [
        text.replace('\n', "\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        windows.clone().into(),
    ]
}

/// Every key in capitals, as aks-engine would still read it.
pub fn in_capitals(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            map.iter().map(|(key, it)| (key.to_uppercase(), in_capitals(it))).collect()
        }
        Value::Array(items) => items.iter().map(in_capitals).collect(),
        other => other.clone(),
    }
}

#[test]
fn kubeconfigs_and_apimodels_are_read_as_people_save_them() {
    let (mut workdir, served) = cluster();
    let look = format!("run look.yaml {} {}", served.flags(), served.credential());
    let json: Value = serde_json::from_str(&workdir.read("kubeconfig")).unwrap();
    let yaml = format!(
        "---\ncurrent-context: c\ncontexts:\n- name: c\n  context: {{cluster: c, user: u}}\nusers:\n- name: u\n  user:\n    token: {KUBE_TOKEN}\n\
         clusters:\n- name: c\n  cluster:\n    certificate-authority: ../ca.pem\n    server: {}\n",
        json["clusters"][0]["cluster"]["server"].as_str().unwrap()
    );
    let model = in_capitals(&serde_json::from_str(&workdir.read("before/apimodel.json")).unwrap());
    for (kubeconfig, model) in as_saved(&yaml).into_iter().zip(as_saved(&format!("{model:#}"))) {
        workdir = workdir.file("before/kubeconfig", kubeconfig).file("before/apimodel.json", model);
        workdir.run(&format!("{look} -b before/kubeconfig")).expect(0, &[FOUND]);
        workdir.run(&look).expect(0, &[FOUND]);
    }
    let workdir = workdir.file("cut-off", [0xff, 0xfe, b'a']);
    workdir.run(&format!("{look} -b cut-off")).expect(2, &["cut-off", "save it as UTF-8"]);
}
