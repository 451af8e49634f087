//! aks-engine's flags, and an upgrade spread over several nights.

use std::path::Path;

use replank::engine::{Outcome, Status};
use serde_json::{Value, json};

use crate::access::{as_saved, in_capitals};
use crate::fixture::{Fixture, NEW, OLD, said};
use crate::loopback::{Group, serve};
use crate::samples::SampleParts;
use crate::workdir::Workdir;

#[test]
fn every_flag_of_aks_engine_is_read_in_its_spelling_and_unit() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    let (subscription, credential) = (&served.description.subscription, served.credential());
    let inputs_of = |flags: String| {
        let line = format!("upgrade {flags} {credential} --stop-after 0s --fresh --output json");
        let ran = workdir.run(&line).expect(4, &[]);
        let started = ran.events().into_iter().find(|event| event["event"] == "run_started");
        let names = [
            "version",
            "vm_timeout",
            "drain_timeout",
            "force",
            "control_plane_only",
            "upgrade_windows_vhd",
            "pools",
            "canary",
        ];
        let inputs = started.unwrap()["inputs"].take();
        (Value::from_iter(names.map(|name| inputs[name].clone())), ran.stderr)
    };
    let (inputs, _) = inputs_of(format!(
        "-m before/apimodel.json -l 'Lo cal' -g minimal -k 1.34.3 -b kubeconfig -s {subscription} -f \
         --vm-timeout -1 --cordon-drain-timeout=-1 --pools a,b --pools c --no-canary"
    ));
    assert_eq!(inputs, json!(["1.34.3", "20m", null, true, false, true, ["a", "b", "c"], false]));
    let (inputs, stderr) = inputs_of(format!(
        "--deployment-dir before --location local --resource-group minimal --upgrade-version 1.34.3 --kubeconfig kubeconfig \
         --vm-timeout 7 --cordon-drain-timeout 9 --force=false --control-plane-only=1 --upgrade-windows-vhd=false \
         --subscription-id {subscription} --azure-env AzureStackCloud --auth-method client_secret --certificate-path a \
         --private-key-path b --identity-system adfs --language de-de --debug --template-dir after"
    ));
    assert_eq!(inputs, json!(["1.34.3", "7m", "9m", false, true, false, null, true]));
    for words in
        ["--upgrade-windows-vhd cannot apply", "apply only to --auth-method client_certificate"]
    {
        assert!(stderr.contains(words), "{stderr}");
    }
}

fn left_outdated(outcome: &Outcome) -> String {
    assert_eq!((outcome.status, said(outcome)), (Status::Succeeded, String::new()));
    outcome.outputs.get("left_outdated").unwrap().to_string()
}

#[tokio::test(start_paused = true)]
async fn the_masters_one_night_and_a_pool_on_each_of_the_next() {
    let fixture = Fixture::of("three-masters");
    let (web, web2) = (["web-0", "web-1", "web-2"], ["web2-0", "web2-1"]);
    for (inputs, remaining, made) in [
        (("control_plane_only", "true"), [&web[..], &web2].concat(), 3),
        (("pools", "web2"), web.to_vec(), 5),
    ] {
        let left = left_outdated(&fixture.upgrade(&[inputs]).await);
        assert_eq!(
            (left.matches("k8s-").count(), fixture.twin().vms_made()),
            (remaining.len(), made)
        );
        for node in &remaining {
            assert!(
                left.contains(&fixture.vm(node)) && fixture.version_of(node).unwrap() == OLD,
                "{left}"
            );
        }
        let names: Vec<String> = remaining.iter().map(|node| fixture.vm(node)).collect();
        assert!(
            fixture.said(&format!(
                "left as they are, since they are out of scope: {}",
                names.join(", ")
            ))
        );
    }
    let outcome = fixture.upgrade(&[("pools", "web")]).await;
    assert_eq!((left_outdated(&outcome).as_str(), fixture.twin().vms_made()), ("[]", 8));
    fixture.assert_upgraded(&outcome).await;
}

#[tokio::test(start_paused = true)]
async fn an_apimodel_as_people_save_it_ends_as_a_clean_one_does() {
    let model = in_capitals(&Fixture::of("minimal").sample.before().apimodel);
    for saved in as_saved(&format!("{model:#}")) {
        let fixture = Fixture::of("minimal");
        let (files, path) = (fixture.rehearsal.files(), Path::new("before/apimodel.json"));
        files.replace(path, &saved, path).unwrap();
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        assert_eq!(fixture.file("before/apimodel.json").unwrap(), fixture.sample.after().apimodel);
        assert_eq!(files.read(Path::new("before/apimodel.1.33.4.json")).unwrap(), saved);
    }
}

#[tokio::test(start_paused = true)]
async fn templates_are_found_in_the_folder_of_their_version() {
    let fixture = Fixture::of("minimal");
    let files = fixture.rehearsal.files();
    for from in files.list(Path::new("after")).unwrap() {
        let to = Path::new("all").join(NEW).join(from.file_name().unwrap());
        files.replace(&to, &files.read(&from).unwrap(), &from).unwrap();
    }
    fixture.assert_upgraded(&fixture.upgrade(&[("template_dir", "all")]).await).await;
}
