//! `calico-2.6-to-3` with the etcd datastore, and stand-ins for Calico's programs.

use std::io;
use std::sync::{Arc, Mutex};

use replank::engine::host::{Command, CommandOutput, Processes};

use super::calico::v3_manifest;
use super::*;
use crate::workdir::Workdir;

#[derive(Default)]
struct Programs {
    missing: &'static str,
    /// The call that fails, or with `hangs` never ends, the first time.
    trouble: Mutex<Option<&'static str>>,
    hangs: bool,
    /// Each call but `--help`, with the pods' tags at that time.
    calls: Mutex<Vec<String>>,
    fixture: Mutex<Option<Fixture>>,
}

#[async_trait::async_trait]
impl Processes for Programs {
    async fn run(&self, Command { program, args, .. }: Command) -> io::Result<CommandOutput> {
        if program == self.missing {
            return Err(io::ErrorKind::NotFound.into());
        }
        let fixture = self.fixture.lock().unwrap().clone().unwrap();
        let mut tags = fixture.tags("calico-node").await;
        tags.iter_mut().for_each(|tag| tag.retain(|letter| letter != '!'));
        tags.dedup();
        if args != ["--help"] {
            self.calls.lock().unwrap().push(format!(
                "{program} {} at {}",
                args.join(" "),
                tags.join("+")
            ));
        }
        let is_troubled = self.trouble.lock().unwrap().take_if(|verb| *verb == args[0]).is_some();
        if is_troubled && self.hangs {
            std::future::pending::<()>().await;
        }
        Ok(CommandOutput {
            stdout: format!("output of {}", args[0]),
            code: is_troubled.into(),
            ..Default::default()
        })
    }
}

struct Site {
    fixture: Fixture,
    programs: Arc<Programs>,
    workdir: Workdir,
}

impl Site {
    fn new(programs: Programs, change: impl FnOnce(&mut Value)) -> Self {
        let mut fixture = Fixture::with(CALICO, |sample| {
            calico_node(sample)["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] =
                json!("etcdv2");
        });
        let mut manifest = v3_manifest(&fixture.sample, "v3.1.1");
        change(manifest.iter_mut().find(|it| it["kind"] == "DaemonSet").unwrap());
        let programs = Arc::new(Programs { fixture: Some(fixture.clone()).into(), ..programs });
        fixture.rehearsal.run_programs(programs.clone());
        Self { fixture, programs, workdir: Workdir::new().file("v3.yaml", documents(&manifest)) }
    }

    async fn migrate(&self, fixture: &Fixture, more: &[(&str, &str)]) -> Outcome {
        let manifest = self.workdir.path().join("v3.yaml");
        fixture.run(CALICO, &[&[("manifest", manifest.to_str().unwrap())], more].concat()).await
    }

    fn calls(&self) -> Vec<String> {
        self.programs.calls.lock().unwrap().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn etcd_is_migrated_between_the_two_rolls_and_resources_are_converted() {
    let site = Site::new(Programs::default(), |_| {});
    let inputs =
        [("resources", "[my pool.yaml]"), ("calico_upgrade", "./up"), ("apiconfigv1", "v1.cfg")];
    let outputs = site.fixture.assert_done(&site.migrate(&site.fixture, &inputs).await);
    assert_eq!(outputs["converted"], json!({"my pool.yaml": "output of convert"}));
    assert_eq!(
        site.calls(),
        [
            "calicoctl convert -f my pool.yaml -o yaml at v2.6.10",
            "./up dry-run --apiconfigv1=v1.cfg at v2.6.10",
            "./up start --no-prompts --apiconfigv1=v1.cfg at v2.6.10",
            "./up complete --no-prompts --apiconfigv1=v1.cfg at v3.1.1",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn complete_does_not_wait_for_pods_that_cannot_be_ready_before_it() {
    // On the twin, a web server whose probed page is missing runs and is not ready.
    let site = Site::new(Programs::default(), |daemons| {
        let container = &mut daemons["spec"]["template"]["spec"]["containers"][0];
        container["command"] = json!(["httpd", "-f"]);
        container["readinessProbe"] = json!({"httpGet": {"path": "/ready", "port": 80}});
    });
    site.fixture.assert_stopped(
        &site.migrate(&site.fixture, &[]).await,
        Status::Failed,
        &["is not ready"],
    );
    // And past `complete` there is no way back.
    assert_eq!(site.calls().last().unwrap(), "calico-upgrade complete --no-prompts at v3.1.1");
    assert_eq!(site.fixture.tags("calico-node").await, ["v3.1.1!"; 3]);
}

#[tokio::test(start_paused = true)]
async fn without_calicos_programs_nothing_is_changed() {
    for missing in ["calico-upgrade", "calicoctl"] {
        let site = Site::new(Programs { missing, ..Default::default() }, |_| {});
        let outcome = site.migrate(&site.fixture, &[("resources", "a.yaml")]).await;
        site.fixture.assert_refused_untouched(&outcome, &[&format!("needs the program {missing}")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_before_complete_is_aborted_and_2_6_10_runs_again() {
    let crashing = |daemons: &mut Value| {
        daemons["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["false"])
    };
    let failing =
        |verb| Site::new(Programs { trouble: Some(verb).into(), ..Default::default() }, |_| {});
    for (site, words, last) in [
        (failing("dry-run"), "exited with code 1", "dry-run"),
        (failing("start"), "exited with code 1", "abort"),
        (Site::new(Programs::default(), crashing), "calico-node 3.1.1 to start", "abort"),
    ] {
        site.fixture.assert_stopped(
            &site.migrate(&site.fixture, &[]).await,
            Status::Failed,
            &[words],
        );
        assert!(
            site.calls().last().unwrap().starts_with(&format!("calico-upgrade {last}")),
            "{:?}",
            site.calls()
        );
        assert_eq!(site.fixture.tags("calico-node").await, ["v2.6.10"; 3]);
        assert!(!site.fixture.said("half made"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_that_was_cut_short_is_made_again_from_any_machine() {
    let site = Site::new(
        Programs { trouble: Some("start").into(), hangs: true, ..Default::default() },
        |_| {},
    );
    tokio::select! {
        () = site.fixture.until(|_| site.calls().len() == 2) => {}
        outcome = site.migrate(&site.fixture, &[]) => panic!("it ended before the crash: {outcome:?}"),
    }
    site.fixture.assert_done(&site.migrate(&site.fixture.elsewhere(), &[]).await);
    assert_eq!(
        site.calls()[2..],
        [
            "calico-upgrade start --no-prompts --ignore-v3-data at v2.6.10",
            "calico-upgrade complete --no-prompts at v3.1.1",
        ]
    );
}
