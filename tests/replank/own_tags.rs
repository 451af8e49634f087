//! The tags that an operator has put on VMs, NICs and OS disks.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;
use serde_json::{Value, json};

use crate::fixture::{Fixture, NEW, sleep};

const VMS: &str = "Microsoft.Compute/virtualMachines";
const IN_PLACE: [(&str, &str); 1] = [("max_surge", "0")];

/// The paths of a VM, its NIC and, if that is managed, its OS disk.
async fn parts(fixture: &Fixture, vm: &str) -> Vec<String> {
    let path = format!("{VMS}/{vm}");
    let properties = &fixture.azure("GET", &path, Value::Null).await["properties"];
    let nic = &properties["networkProfile"]["networkInterfaces"][0]["id"];
    let disk = &properties["storageProfile"]["osDisk"]["managedDisk"]["id"];
    let ids = [nic, disk].into_iter().filter_map(Value::as_str).map(str::to_owned);
    [path].into_iter().chain(ids).collect()
}

async fn tags_of(fixture: &Fixture, path: &str) -> Value {
    fixture.azure("GET", path, Value::Null).await["tags"].clone()
}

async fn add_tags(
    fixture: &Fixture,
    path: &str,
    added: impl IntoIterator<Item = (String, String)>,
) {
    let mut tags = tags_of(fixture, path).await;
    added.into_iter().for_each(|(name, value)| tags[name] = json!(value));
    fixture.azure("PATCH", path, json!({ "tags": tags })).await;
}

/// Gives each part of each VM an `owner` of its own, and two tags that are easy to mishandle.
async fn tag_everything(fixture: &Fixture) {
    for machine in fixture.twin().machines() {
        for (number, path) in parts(fixture, &machine.name).await.iter().enumerate() {
            let tags = [
                ("owner".to_owned(), format!("{number} of {}", machine.name)),
                ("[note]".to_owned(), format!("[{}]", "é".repeat(254))),
                ("empty".to_owned(), String::new()),
            ];
            add_tags(fixture, path, tags).await;
        }
    }
}

/// For each VM, the values of these tags on each of its parts.
async fn values(fixture: &Fixture, names: &[&str]) -> Vec<String> {
    let mut all = Vec::new();
    for machine in fixture.twin().machines() {
        let mut values = Vec::new();
        for path in parts(fixture, &machine.name).await {
            let tags = tags_of(fixture, &path).await;
            values.extend(names.iter().map(|name| tags[name].clone()));
        }
        all.push(json!(values).to_string());
    }
    all.sort();
    all
}

async fn own_values(fixture: &Fixture) -> Vec<String> {
    values(fixture, &["owner", "[note]", "empty"]).await
}

#[tokio::test(start_paused = true)]
async fn the_tags_of_each_vm_nic_and_os_disk_reach_its_successor() {
    for (sample, inputs) in
        [("one-master", &[][..]), ("one-master", &IN_PLACE), ("unmanaged-disks", &[])]
    {
        let fixture = Fixture::of(sample);
        tag_everything(&fixture).await;
        let before = own_values(&fixture).await;
        fixture.assert_upgraded(&fixture.upgrade(inputs).await).await;
        assert_eq!(own_values(&fixture).await, before, "{sample} {inputs:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn tags_outlive_their_vm_without_the_journal_or_the_api() {
    for (sample, vm) in
        [("one-master", "master-0"), ("one-master", "web-1"), ("unmanaged-disks", "master-0")]
    {
        let fixture = Fixture::of(sample);
        tag_everything(&fixture).await;
        let (before, path) = (own_values(&fixture).await, format!("{VMS}/{}", fixture.vm(vm)));
        let is_deleted = |fixture: &Fixture| {
            let requests = fixture.twin().requests();
            requests.iter().any(|it| it.method == "DELETE" && it.path.ends_with(&path))
        };
        fixture.crash_when(&IN_PLACE, is_deleted).await;
        sleep(600).await;
        assert_eq!(fixture.machine(vm), None);
        let elsewhere = fixture.elsewhere();
        elsewhere.assert_upgraded(&elsewhere.upgrade(&IN_PLACE).await).await;
        assert_eq!(own_values(&fixture).await, before, "{sample} {vm}");
    }
}

#[tokio::test(start_paused = true)]
async fn tags_survive_a_failed_attempt_and_a_kill_during_the_deployment() {
    let fixture = Fixture::of("one-master");
    tag_everything(&fixture).await;
    let before = own_values(&fixture).await;
    fixture.inject(Fault::FailDeployment { vm: "master".into(), times: 1 });
    fixture.crash_when(&[], |fixture| fixture.machine("web-2").is_some()).await;
    let elsewhere = fixture.elsewhere();
    elsewhere.assert_upgraded(&elsewhere.upgrade(&[]).await).await;
    assert_eq!(own_values(&fixture).await, before);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_is_brought_back_has_its_tags_even_as_many_as_are_allowed() {
    let fixture = Fixture::of("one-master");
    tag_everything(&fixture).await;
    let more = (0..37).map(|number| (format!("tag-{number}"), "x".to_owned()));
    let master = format!("{VMS}/{}", fixture.vm("master-0"));
    add_tags(&fixture, &master, more).await;
    let (before, old) = (own_values(&fixture).await, fixture.machine("master-0").unwrap());
    fixture.inject(Fault::NodeNeverJoins { vm: "master".into() });
    fixture.assert_stopped(&fixture.upgrade(&[]).await, Status::Failed, &["master"]);
    let back = fixture.machine("master-0").unwrap();
    assert!(back.ready && back.version == old.version && back.vm_id != old.vm_id, "{back:?}");
    assert_eq!(own_values(&fixture).await, before);
    let tags = tags_of(&fixture, &master).await;
    assert!((0..37).all(|number| tags[format!("tag-{number}")] == "x"), "{tags}");
}

#[tokio::test(start_paused = true)]
async fn a_master_whose_deployment_ends_after_a_kill_gets_its_disks_tags() {
    let fixture = Fixture::of("three-masters");
    let disk = parts(&fixture, &fixture.vm("master-0")).await.remove(2);
    add_tags(&fixture, &disk, [("backup".to_owned(), "daily".to_owned())]).await;
    let is_deployed = |fixture: &Fixture| {
        fixture
            .twin()
            .requests()
            .iter()
            .any(|it| it.method == "PUT" && it.path.contains("/deployments/"))
    };
    fixture.crash_when(&[], is_deployed).await;
    sleep(600).await;
    let elsewhere = fixture.elsewhere();
    elsewhere.assert_upgraded(&elsewhere.upgrade(&[]).await).await;
    let disk = parts(&fixture, &fixture.vm("master-0")).await.remove(2);
    assert_eq!(tags_of(&fixture, &disk).await["backup"], "daily");
}

#[tokio::test(start_paused = true)]
async fn the_records_of_replank_and_the_generators_tags_are_not_copied() {
    for inputs in [&[][..], &IN_PLACE] {
        let fixture = Fixture::of("one-master");
        for machine in fixture.twin().machines() {
            let stale = ["replank-run", "Replank-Old", "acsengineVersion"];
            for path in parts(&fixture, &machine.name).await.iter().step_by(2) {
                add_tags(&fixture, path, stale.map(|it| (it.to_owned(), "stale".to_owned()))).await;
            }
        }
        fixture.assert_upgraded(&fixture.upgrade(inputs).await).await;
        for machine in fixture.twin().machines() {
            for path in parts(&fixture, &machine.name).await.iter().step_by(2) {
                let tags = tags_of(&fixture, path).await.to_string();
                assert!(tags.contains(NEW) && !tags.contains("stale"), "{path}: {tags}");
                assert!(!tags.contains("replank-tags"), "{path}: {tags}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_vm_with_too_many_tags_for_its_successor_is_never_deleted() {
    let fixture = Fixture::of("one-master");
    let tags = (0..41).map(|number| (format!("tag-{number}"), "x".to_owned()));
    add_tags(&fixture, &format!("{VMS}/{}", fixture.vm("master-0")), tags).await;
    fixture.assert_stopped(&fixture.upgrade(&[]).await, Status::Refused, &["[tags]", "1 too many"]);
    let waived = fixture.upgrade(&[("skip_checks", "tags,validation,way_back")]).await;
    fixture.assert_stopped(&waived, Status::Failed, &["1 too many"]);
    assert_eq!(fixture.rehearsal.replaced(), []);
}

#[tokio::test(start_paused = true)]
async fn a_vm_and_its_disk_may_be_full_of_tags() {
    let fixture = Fixture::of("one-master");
    let names = Vec::from_iter((0..45).map(|number| format!("tag-{number}")));
    let [vm, _, disk] = &parts(&fixture, &fixture.vm("master-0")).await[..] else { panic!() };
    for (path, names) in [(vm, &names[..40]), (disk, &names[..])] {
        add_tags(&fixture, path, names.iter().map(|it| (it.clone(), format!("{it} of {path}"))))
            .await;
    }
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let before = values(&fixture, &names).await;
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    // The new disk is full too.
    assert_eq!(fixture.upgrade(&[("force", "true")]).await.status, Status::Succeeded);
    assert_eq!(values(&fixture, &names).await, before);
}
