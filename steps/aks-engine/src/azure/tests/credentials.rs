//! Signing in without a secret. The host here has a scripted HTTP and scripted programs, and nothing real.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use replank_engine::host::{Command, CommandOutput, Files, Processes};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};

use super::*;
use crate::apimodel::keys::rsa_key;

const PEM: &str = include_str!("throwaway.pem");
/// By `openssl x509 -outform der | openssl sha1`.
const THUMBPRINT: &str = "bcfP1-fsne021sEVJ51gZCQEEqY";

/// A file's name is its content.
struct Literal;

impl Files for Literal {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(path.as_os_str().as_encoded_bytes().to_vec())
    }

    fn replace(&self, _: &Path, _: &[u8], _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

fn certificate(certificate: &str, key: &str) -> Result<ClientCertificate, StepError> {
    ClientCertificate::read(&Literal, Path::new(certificate), Path::new(key))
}

#[tokio::test(start_paused = true)]
async fn a_certificate_signs_a_new_assertion_for_each_sign_in() {
    let chain = format!("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n{PEM}");
    let saved_on_windows = format!("\u{feff}{}", PEM.replace('\n', "\r\n"));
    for identity_system in [IdentitySystem::Adfs, IdentitySystem::EntraId] {
        let certificate = certificate(&chain, &saved_on_windows).unwrap();
        let credential = Credential::ClientCertificate { client_id: "app".into(), certificate };
        let server = Server::new(vec![empty_list(); 2]);
        let (host, tenant) = (server.host(), Some("tenant".to_owned()));
        let arm =
            Arm::new(&host, ArmSettings { identity_system, tenant, credential, ..settings() })
                .unwrap();
        let mut ids = Vec::new();
        for _ in 0..2 {
            arm.list_vms().await.unwrap();
            let sign_in = server.sign_ins().pop().unwrap();
            let form: BTreeMap<_, _> =
                url::form_urlencoded::parse(sign_in.body.as_bytes()).collect();
            assert_eq!(
                form["client_assertion_type"],
                "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
            );
            assert!(form["client_id"] == "app" && !form.contains_key("client_secret"));
            assert_eq!(host.redactor.redact(&form["client_assertion"]), "***");

            let decode = |part| URL_SAFE_NO_PAD.decode(part).unwrap();
            let (signed, signature) = form["client_assertion"].rsplit_once('.').unwrap();
            let key = rsa_key(PEM).unwrap();
            let verifier = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public());
            verifier.verify(signed.as_bytes(), &decode(signature)).unwrap();
            let (header, claims) = signed.split_once('.').unwrap();
            let [header, claims] =
                [header, claims].map(|it| serde_json::from_slice::<Value>(&decode(it)).unwrap());
            assert_eq!(header, json!({"typ": "JWT", "alg": "RS256", "x5t": THUMBPRINT}));
            let (now, id) = (host.clock.now().as_second(), &claims["jti"]);
            assert_eq!(
                claims,
                json!({"aud": sign_in.url, "iss": "app", "sub": "app", "jti": id, "nbf": now, "exp": now + 600})
            );
            ids.push(id.clone());
            host.clock.sleep(HOUR).await;
        }
        assert_ne!(ids[0], ids[1]);
    }
}

#[test]
fn a_certificate_without_its_key_is_refused() {
    let (only_certificate, key) = PEM.split_at(PEM.find("-----BEGIN RSA").unwrap());
    let stranger = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (first, second, words) in [
        (only_certificate, only_certificate, "no unencrypted RSA key"),
        (key, key, "no PEM certificate for the key"),
        (stranger, key, "no PEM certificate for the key"),
    ] {
        assert!(certificate(first, second).unwrap_err().message.contains(words));
    }
}

#[tokio::test(start_paused = true)]
async fn a_managed_identity_is_asked_for_deliberately_and_its_absence_is_explained() {
    for (client_id, query) in [(None, ""), (Some("mine".to_owned()), "&client_id=mine")] {
        let token = ok(json!({"access_token": "of-the-vm", "expires_in": "86400"}));
        let server = Server::new([token, empty_list()]);
        let credential =
            Credential::ManagedIdentity(ManagedIdentity::new(&server.host(), client_id));
        Arm::new(&server.host(), ArmSettings { credential, ..settings() })
            .unwrap()
            .list_vms()
            .await
            .unwrap();
        let [asked, used] = &server.requests()[..] else { panic!("there are two requests") };
        let url = "http://169.254.169.254/metadata/identity/oauth2/token?api-version=2018-02-01";
        assert_eq!(asked.url, format!("{url}&resource=https%3A%2F%2Faudience.test{query}"));
        assert_eq!((asked.headers["metadata"].as_bytes(), asked.token()), (&b"true"[..], None));
        assert_eq!((used.token(), used.headers.get("metadata")), (Some("of-the-vm"), None));
    }
    let server = Server::new([Answer::Silence]);
    let credential = Credential::ManagedIdentity(ManagedIdentity::new(&server.host(), None));
    let arm = Arm::new(&server.host(), ArmSettings { credential, ..settings() }).unwrap();
    let error = arm.list_vms().await.unwrap_err();
    assert!(!error.is_transient() && server.sign_ins().is_empty());
    assert!(help_of(error).contains("only on an Azure VM"));
}

#[derive(Default)]
struct Az {
    expires_on: i64,
    calls: Mutex<Vec<String>>,
}

#[async_trait]
impl Processes for Az {
    async fn run(&self, command: Command) -> io::Result<CommandOutput> {
        let mut calls = self.calls.lock().unwrap();
        calls.push(format!("{} {}", command.program, command.args.join(" ")));
        let grant =
            json!({"accessToken": format!("cli-{}", calls.len()), "expires_on": self.expires_on});
        Ok(CommandOutput { stdout: grant.to_string(), ..CommandOutput::default() })
    }
}

#[tokio::test(start_paused = true)]
async fn the_azure_cli_is_asked_again_before_its_token_expires() {
    let server = Server::new(vec![empty_list(); 3]);
    let mut host = server.host();
    let az = Arc::new(Az { expires_on: host.clock.now().as_second() + 1800, ..Az::default() });
    host.processes = az.clone();
    let credential = Credential::AzureCli(AzureCli::new(&host));
    let arm = Arm::new(&host, ArmSettings { credential, ..settings() }).unwrap();
    for seconds in [0, 1499, 1] {
        host.clock.sleep(Duration::from_secs(seconds)).await;
        arm.list_vms().await.unwrap();
    }
    let requests = server.requests();
    assert_eq!(
        requests.iter().filter_map(Seen::token).collect::<Vec<_>>(),
        ["cli-1", "cli-1", "cli-2"]
    );
    assert_eq!(host.redactor.redact("cli-1"), "***");
    let call = "az account get-access-token --output=json --resource=https://audience.test --subscription=sub";
    assert_eq!(*az.calls.lock().unwrap(), [call; 2]);
}
