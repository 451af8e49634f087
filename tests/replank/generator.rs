//! Templates from the generator, and `--through-minors`. A script stands in for aks-engine.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use replank::rehearsal::twin::samples;
use serde_json::{Value, json};

use crate::loopback::{Group, Served, serve};
use crate::workdir::{Ran, Workdir, until};

const GENERATE: &str = "run generate.yaml -m before/apimodel.json";
const WORKFLOW: &str = "
inputs:
  version: { type: version, default: 1.34.3 }
  generator: { type: path, optional: true }
  own: { type: bool, default: false }
steps:
  made:
    uses: aks-engine/generate-templates
    with:
      version: ${{ inputs.version }}
      generator: ${{ inputs.generator }}
      only_if_edited: ${{ inputs.own }}
  loaded:
    uses: aks-engine/load-templates
    needs: [made]
    with:
      version: ${{ inputs.version }}
outputs:
  dir: ${{ steps.loaded.outputs.dir }}
";
const OWN: &str = "--set version=1.33.4 --set own=true";
const KEPT: &str = "before/apimodel.1.34.3.templates";
const ETCD: &str = "/properties/orchestratorProfile/kubernetesConfig/etcdVersion";

/// Puts a stand-in on the `PATH` that this returns, under `name`.
pub fn install(workdir: &Workdir, stand_in: &str, name: &str) -> String {
    let (bin, scripts) = (
        workdir.path().join("bin"),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replank/stand_ins"),
    );
    fs::create_dir_all(&bin).unwrap();
    symlink(scripts.join(stand_in), bin.join(name)).unwrap();
    // The tools that a script needs, and none that it stands in for.
    for tool in "basename cat cp grep ls paste sed sleep stat".split(' ') {
        let folders = std::env::var_os("PATH").unwrap();
        let real = std::env::split_paths(&folders).map(|it| it.join(tool)).find(|it| it.exists());
        symlink(real.unwrap(), bin.join(tool)).ok();
    }
    bin.display().to_string()
}

fn json_in(workdir: &Workdir, file: &str) -> Value {
    serde_json::from_str(&workdir.read(file)).unwrap()
}

pub fn edit(workdir: &Workdir, file: &str, change: impl FnOnce(&mut Value)) {
    let mut json = json_in(workdir, file);
    change(&mut json);
    fs::write(workdir.path().join(file), format!("{json:#}")).unwrap();
}

struct Shop {
    workdir: Workdir,
    served: Served,
    path: String,
}

impl Shop {
    /// With a generator of this name that knows 1.34.3 and 1.35.1.
    fn with(generator: &str) -> Self {
        let workdir = Workdir::new().file("generate.yaml", WORKFLOW);
        fs::create_dir(workdir.path().join("tmp")).unwrap();
        let shop = Self {
            served: serve(workdir.path(), Group::Full),
            path: install(&workdir, "generator", generator),
            workdir,
        };
        ["1.34.3", "1.35.1"].into_iter().for_each(|version| shop.stock(version));
        shop
    }

    fn stock(&self, version: &str) {
        let output =
            samples::get_at("minimal", "1.33.4", version).unwrap().templates.unwrap().after;
        self.served.write(&self.workdir.path().join("made").join(version), output);
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.workdir.command(line);
        command.env("PATH", &self.path).env("TMPDIR", self.workdir.path().join("tmp"));
        command
    }

    /// However it ends, it shows no key and leaves no temporary folder.
    #[track_caller]
    fn run(&self, line: &str) -> Ran {
        let ran = Ran::of(self.command(line).spawn().unwrap());
        assert!(
            !format!("{ran:?}").contains("do-not-log") && self.scratch_folders() == 0,
            "{ran:?}"
        );
        ran
    }

    /// The folder that a run of `generate.yaml` gives.
    #[track_caller]
    fn generate(&self, flags: &str, words: &[&str]) -> String {
        let ran = self.run(&format!("{GENERATE} {flags}")).expect(0, words);
        ran.stdout.trim().strip_prefix("dir: ").unwrap().to_owned()
    }

    fn generator_runs(&self) -> usize {
        self.workdir.read("calls").lines().count()
    }

    /// The files beside the apimodel, and below it.
    fn apimodels_folder(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let folder = self.workdir.path().join("before");
        self.workdir.files().into_iter().filter(|(path, _)| path.starts_with(&folder)).collect()
    }

    fn scratch_folders(&self) -> usize {
        fs::read_dir(self.workdir.path().join("tmp")).unwrap().count()
    }

    fn upgrade(&self, flags: &str) -> Ran {
        self.run(&format!(
            "upgrade {} {} --settle 0s {flags}",
            self.served.flags(),
            self.served.credential()
        ))
    }
}

#[test]
fn the_generator_gets_the_prepared_apimodel_in_a_private_folder() {
    let shop = Shop::with("aks-engine");
    let dir = shop.generate("", &["aks-engine generated the templates for 1.34.3"]);
    let given = shop.workdir.read("given.json");
    assert!(
        given.contains(r#""orchestratorRelease": "1.34""#) && !given.contains("1.33"),
        "{given}"
    );
    assert_eq!(
        shop.workdir.path().join(KEPT).metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    assert_eq!(
        json_in(&shop.workdir, &format!("{dir}/azuredeploy.json")),
        json_in(&shop.workdir, "made/1.34.3/azuredeploy.json")
    );

    install(&shop.workdir, "generator", "aks-engine-azurestack");
    shop.run(GENERATE).expect(0, &[]);
    shop.run(&format!("{GENERATE} --set generator=bin/aks-engine")).expect(0, &[]);
    let calls = ["aks-engine", "aks-engine-azurestack", "aks-engine"]
        .map(|name| format!("{name} generate 700\n"));
    assert_eq!(shop.workdir.read("calls"), calls.concat());
}

#[test]
fn the_clusters_etcd_stays_where_the_generators_is_older_or_too_new() {
    let shop = Shop::with("aks-engine");
    let own = json_in(&shop.workdir, "before/apimodel.json").pointer(ETCD).unwrap().clone();
    for default in ["3.0.1", "3.9.0"] {
        edit(&shop.workdir, "made/1.34.3/apimodel.json", |it| {
            *it.pointer_mut(ETCD).unwrap() = json!(default)
        });
        let dir = shop.generate("", &["etcd stays", default]);
        assert_eq!(
            json_in(&shop.workdir, &format!("{dir}/apimodel.json")).pointer(ETCD),
            Some(&own)
        );
    }
}

#[test]
fn a_generator_that_is_missing_fails_or_describes_another_cluster_is_refused() {
    let shop = Shop::with("elsewhere");
    shop.upgrade("-k 1.34.3")
        .expect(3, &["no aks-engine-azurestack and no aks-engine", "--generator"]);
    shop.upgrade("-k 1.34.3 --generator ./ca.pem").expect(3, &["cannot run", "Permission denied"]);
    let ran = shop
        .upgrade("-k 1.34.9 --generator elsewhere")
        .expect(3, &["no such version", "***", "get-versions"]);
    assert!(!ran.stderr.contains("Usage"));
    for (file, pointer, value, words) in [
        (
            "azuredeploy.json",
            "/parameters/nameSuffix/defaultValue",
            "99999999",
            "name suffix 99999999, where this cluster's is 14142135",
        ),
        (
            "apimodel.json",
            "/properties/certificateProfile/etcdPeerPrivateKeys/2",
            "afresh",
            "etcdPeerPrivateKeys` differs",
        ),
        (
            "apimodel.json",
            "/properties/orchestratorProfile/orchestratorVersion",
            "1.34.4",
            "are for 1.34.4",
        ),
    ] {
        edit(&shop.workdir, &format!("made/1.34.3/{file}"), |it| {
            *it.pointer_mut(pointer).unwrap() = json!(value)
        });
        shop.upgrade("-k 1.34.3 --generator elsewhere").expect(3, &[words]);
        shop.stock("1.34.3");
    }
    assert!(!shop.workdir.path().join(KEPT).exists());
    shop.served.assert_untouched();
}

/// Row F9.
#[test]
fn the_generator_is_never_left_to_make_up_a_key() {
    let shop = Shop::with("aks-engine");
    for (pointer, value, code, words) in [
        (
            "/etcdPeerCertificates",
            json!(["one of three"]),
            3,
            "etcdPeerCertificates`, so the generator would make up",
        ),
        ("/clientPrivateKey", json!(""), 3, "clientPrivateKey`, so the generator would make up"),
        ("", Value::Null, 2, "is not an apimodel"),
    ] {
        edit(&shop.workdir, "before/apimodel.json", |it| {
            *it["properties"]["certificateProfile"].pointer_mut(pointer).unwrap() = value
        });
        shop.upgrade("-k 1.34.3").expect(code, &[words, "_output/"]);
    }
    assert_eq!(shop.workdir.read("calls"), "");
}

#[test]
fn the_folder_of_a_killed_run_goes_with_it_and_that_of_a_live_one_stays() {
    let mut shop = Shop::with("aks-engine");
    shop.workdir = shop.workdir.file("hang", "");
    let mut stuck = shop.command(GENERATE).spawn().unwrap();
    until(|| !shop.workdir.read("given.json").is_empty());
    let beside =
        shop.command(&format!("{GENERATE} --state-dir other --set generator=absent")).spawn();
    Ran::of(beside.unwrap()).expect(3, &["not installed"]);
    assert_eq!(shop.scratch_folders(), 1);
    stuck.kill().unwrap();
    stuck.wait().unwrap();
    until(|| shop.scratch_folders() == 0);
    fs::remove_file(shop.workdir.path().join("hang")).unwrap();

    // As a power cut leaves it.
    fs::create_dir(shop.workdir.path().join("tmp/replank-scratch-old")).unwrap();
    shop.run(&format!("{GENERATE} --state-dir other --set generator=absent")).expect(3, &[]);
}

#[test]
fn several_minors_go_as_one_run_each_and_the_same_command_goes_on() {
    let shop = Shop::with("aks-engine-azurestack");
    // The machines have made the first hop already, which spares this test a minute of real time.
    let oldest = samples::get_at("minimal", "1.32.7", "1.33.4").unwrap().templates.unwrap().before;
    shop.served.write(&shop.workdir.path().join("before"), oldest);
    shop.stock("1.33.4");
    let (twin, flags, credential) =
        (&shop.served.twin, shop.served.flags(), shop.served.credential());
    let command = format!(
        "upgrade {flags} {credential} --settle 0s -k 1.34.3 --through-minors --state-dir state"
    );
    fs::remove_file(shop.workdir.path().join("made/1.34.3/apimodel.json")).unwrap();
    shop.run(&command)
        .expect(3, &["Run 1 of 2: to 1.33.4", "Run 2 of 2: to 1.34.3", "no such version"]);

    shop.stock("1.34.3");
    let mut killed = shop.command(&command).spawn().unwrap();
    until(|| twin.vms_made() > 0);
    killed.kill().unwrap();
    killed.wait().unwrap();
    fs::remove_dir_all(shop.workdir.path().join(KEPT)).unwrap();
    shop.run(&command).expect(0, &["Run 1 of 1: to 1.34.3", "resuming"]);
    assert!(twin.machines().iter().all(|it| it.version.as_deref() == Some("1.34.3")));
    assert_eq!((twin.harm(), twin.vms_made()), (vec![], 4));
    assert_eq!(
        json_in(&shop.workdir, "before/apimodel.json"),
        json_in(&shop.workdir, "made/1.34.3/apimodel.json")
    );

    let state = shop
        .workdir
        .files()
        .into_iter()
        .filter(|(path, _)| path.starts_with(shop.workdir.path().join("state")));
    let state: String =
        state.map(|(_, content)| String::from_utf8_lossy(&content).into_owned()).collect();
    assert!(state.contains("generate-templates"));
    for trace in ["do-not-log", "ZG8tbm90LWxv", "RvLW5vdC1sb", "kby1ub3QtbG", "PRIVATE KEY"] {
        assert!(!state.contains(trace), "{trace}");
    }
}

#[test]
fn a_plan_writes_nothing_and_no_run_replaces_the_templates_of_another() {
    let shop = Shop::with("aks-engine");
    let first = shop.generate("", &[]);
    let in_use = shop.apimodels_folder();
    edit(&shop.workdir, "made/1.34.3/azuredeploy.json", |it| {
        it["variables"]["newer"] = json!(true)
    });

    shop.upgrade("-k 1.34.3 --dry-run").expect(0, &["Nothing was changed"]);
    assert!(shop.generator_runs() == 2 && shop.apimodels_folder() == in_use);

    assert_ne!(shop.generate("", &[]), first);
    let now = shop.apimodels_folder();
    assert!(in_use.iter().all(|file| now.contains(file)));
}

#[test]
fn a_refresh_generates_again_only_once_the_apimodel_is_edited() {
    let shop = Shop::with("aks-engine");
    let refresh = |flags: &str| {
        shop.run(&format!(
            "plan node-refresh {} {} {flags}",
            shop.served.flags(),
            shop.served.credential()
        ))
    };
    let written = |file: &str, time| {
        fs::File::open(shop.workdir.path().join("before").join(file))
            .unwrap()
            .set_modified(time)
            .unwrap()
    };
    let earlier = SystemTime::now() - Duration::from_secs(60);
    ["apimodel.json", "azuredeploy.json"].into_iter().for_each(|file| written(file, earlier));
    refresh("").expect(0, &[]);
    assert_eq!(shop.generator_runs(), 0);

    // Only the file's age tells of this edit.
    edit(&shop.workdir, "before/apimodel.json", |it| {
        it["properties"]["masterProfile"]["osDiskSizeGB"] = json!(77)
    });
    refresh("")
        .expect(3, &["the apimodel has been edited", "no such version", "template_dir=before"]);
    refresh("--set template_dir=before").expect(0, &[]);
    shop.stock("1.33.4");
    refresh("").expect(0, &["generated again"]);
    assert_eq!(
        json_in(&shop.workdir, "given.json"),
        json_in(&shop.workdir, "before/apimodel.json")
    );

    // And only the content of this one, as after a checkout.
    edit(&shop.workdir, "before/apimodel.json", |it| {
        it["properties"]["masterProfile"]["vmSize"] = json!("larger")
    });
    written("apimodel.json", earlier);
    shop.generate(OWN, &["generated again"]);
}

#[test]
fn saved_templates_are_the_clusters_own_and_a_rollback_gets_the_edits_made_since() {
    let mut shop = Shop::with("aks-engine");
    let load = "steps:\n  it: { uses: aks-engine/load-templates, with: { version: 1.34.3 } }\n";
    let save = "steps:\n  it: { uses: aks-engine/load-templates, with: { version: 1.34.3, dir: made } }\n  \
        save: { uses: aks-engine/save-apimodel, with: { templates: '${{ steps.it.outputs }}' } }\n";
    shop.workdir = shop.workdir.file("load.yaml", load).file("save.yaml", save);
    let connection = format!("{} {}", shop.served.flags(), shop.served.credential());
    let run = |command: &str| shop.run(&format!("{command} {connection}"));
    run("run save.yaml").expect(0, &[]);
    run("run load.yaml").expect(0, &[]);
    assert_eq!(shop.generate("--set own=true", &[]), KEPT);
    assert_eq!((shop.generate(OWN, &[]), shop.generator_runs()), ("before".to_owned(), 0));

    edit(&shop.workdir, "before/apimodel.json", |it| {
        it["properties"]["masterProfile"]["osDiskSizeGB"] = json!(77)
    });
    run("run load.yaml").expect(3, &["the apimodel has been edited", KEPT]);
    shop.stock("1.33.4");
    run("plan rollback --set version=1.33.4").expect(0, &["generated again"]);
    let mut expected = json_in(&shop.workdir, "before/apimodel.1.33.4.json");
    expected["properties"]["masterProfile"]["osDiskSizeGB"] = json!(77);
    assert_eq!(json_in(&shop.workdir, "given.json"), expected);
}

#[test]
fn the_templates_of_an_unfinished_upgrade_are_found_by_a_later_run() {
    let mut shop = Shop::with("aks-engine");
    let load = "steps:\n  it: { uses: aks-engine/load-templates, with: { version: 1.34.3 } }\noutputs:\n  dir: ${{ steps.it.outputs.dir }}";
    shop.workdir = shop.workdir.file("load.yaml", load);
    shop.run("run load.yaml -m before/apimodel.json").expect(3, &["in before are for 1.33.4"]);
    let dir = shop.generate("", &[]);
    shop.run("run load.yaml -m before/apimodel.json").expect(0, &[&dir]);
}

#[test]
fn the_generator_trusts_the_ca_file() {
    let shop = Shop::with("aks-engine");
    shop.generate("--ca-file ca.pem", &[]);
    assert_eq!(shop.workdir.read("trusted.pem"), shop.workdir.read("ca.pem"));

    fs::write(shop.workdir.path().join("own.pem"), "the user's own").unwrap();
    let mut both = shop.command(&format!("{GENERATE} --ca-file ca.pem"));
    Ran::of(both.env("SSL_CERT_FILE", "own.pem").spawn().unwrap()).expect(0, &[]);
    assert_eq!(
        shop.workdir.read("trusted.pem"),
        format!("the user's own\n{}", shop.workdir.read("ca.pem"))
    );
}

#[test]
fn the_whole_way_is_checked_first_and_a_run_that_saved_the_apimodel_is_finished() {
    let shop = Shop::with("aks-engine");
    let ready = "--through-minors --template-dir made --stop-after 0s";
    shop.upgrade("-k 1.37.0 --through-minors")
        .expect(2, &["the generator has no templates for 1.36"]);
    shop.upgrade(&format!("-k 1.35.2 {ready}")).expect(2, &["made has no folder for 1.35.2"]);
    shop.upgrade(&format!("-k 1.35.1 {ready}")).expect(4, &["Run 1 of 2: to 1.34.3"]);
    fs::copy(
        shop.workdir.path().join("made/1.34.3/apimodel.json"),
        shop.workdir.path().join("before/apimodel.json"),
    )
    .unwrap();
    shop.upgrade(&format!("-k 1.35.1 {ready}")).expect(4, &["Run 1 of 2: to 1.34.3"]);
    shop.served.assert_untouched();
}
