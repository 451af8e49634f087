//! Seeded random clusters, each upgraded whole, to hold the plan to what the twin then sees.
//!
//! The plan names every outage and every wait that ends a run, and it blocks only what cannot go through.

mod apps;
mod nodes;
mod rehearsed;

use std::path::Path;

use serde_json::json;

use self::apps::App;
use self::nodes::Nodes;
use self::rehearsed::Rehearsed;
use crate::manifests::with;
use crate::workdir::Workdir;

/// The number of the first cluster.
const SEED: &str = "REPLANK_TEST_SEED";
/// How many to try from there on.
const COUNT: &str = "REPLANK_TEST_CLUSTERS";
const USUAL_COUNT: u64 = 20;
/// The checks whose warnings say that a drain may wait in vain.
const WAITS: [&str; 2] = ["do_not_evict", "budgets"];
/// The words with which a warning of `outages` says so.
const NO_RETURN: [&str; 2] = ["lose pods for good", "the run then stops"];

#[derive(Clone)]
struct Cluster {
    nodes: Nodes,
    apps: Vec<App>,
}

/// A promise that did not hold, and what was seen.
struct Breach(&'static str, String);

#[derive(Debug, Default)]
struct Tally {
    blockers: usize,
    ended_at_a_named_wait: usize,
    finished: usize,
    /// This and the rest count the apps of the runs that finished.
    went_down: usize,
    stayed_up: usize,
    stayed_up_though_named: usize,
}

impl Cluster {
    fn random(seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        let nodes = Nodes::random(&mut dice);
        let mut apps = apps::random(&mut dice, &nodes);
        apps.retain(|app| !app.objects.is_empty());
        Self { nodes, apps }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.apps.iter().map(|app| app.name)
    }

    fn without(&self, names: &[&str]) -> Self {
        let apps = self.apps.iter().filter(|app| !names.contains(&app.name));
        Self { nodes: self.nodes.clone(), apps: apps.cloned().collect() }
    }

    fn text(&self) -> String {
        let objects = Vec::from_iter(self.apps.iter().flat_map(|app| &app.objects));
        with(self.nodes.describe(), json!({"objects": objects})).to_string()
    }

    fn rehearse(&self, waived: &[&str]) -> Rehearsed {
        let waivers =
            String::from_iter(waived.iter().map(|check| format!(" --skip-check {check}")));
        let line =
            format!("rehearse {}{waivers} --cluster c.json --output json", self.nodes.arguments());
        Rehearsed::of(Workdir::new().file("c.json", self.text()).run(&line))
    }

    /// Tries each blocker, and then the upgrade of what is left.
    fn check(&self, tally: &mut Tally) -> Result<(), Breach> {
        let run = self.rehearse(&[]);
        let blocked =
            Vec::from_iter(self.names().filter(|app| !run.checks("blocker", app).is_empty()));
        if run.code != Some(3) || blocked.is_empty() {
            return self.check_run(&run, tally);
        }
        for app in &blocked {
            let others = Vec::from_iter(blocked.iter().copied().filter(|other| other != app));
            self.without(&others).check_blocker(app, &run.checks("blocker", app))?;
            tally.blockers += 1;
        }
        self.without(&blocked).check(tally)
    }

    /// With its checks waived, the app must really stop the run or come to harm.
    fn check_blocker(&self, app: &str, checks: &[&str]) -> Result<(), Breach> {
        let run = self.rehearse(checks);
        let seen = [Some(run.errors.clone()), run.record("harm"), run.record("accepted")];
        // The room that the other blocked apps took may have been the reason, and another wait may come first.
        let is_shown = seen.iter().flatten().any(|it| it.contains(app))
            || self.failed_at_named_wait(&run)
            || self.rehearse(&[]).checks("blocker", app).is_empty();
        let seen = format!("{app} is blocked by {checks:?}, and without that: {seen:?}");
        is_shown.then_some(()).ok_or(Breach("a blocker where the upgrade goes through", seen))
    }

    fn failed_at_named_wait(&self, run: &Rehearsed) -> bool {
        let is_warned = |app: &&str| {
            run.checks("warning", app).iter().any(|it| WAITS.contains(it))
                || NO_RETURN.iter().any(|words| run.warned(app, words))
        };
        run.failure().is_some_and(|why| self.names().filter(is_warned).any(|app| why.contains(app)))
    }

    fn check_run(&self, run: &Rehearsed, tally: &mut Tally) -> Result<(), Breach> {
        if let Some(app) = self.names().find(|app| run.was_down(app) && !run.named(app)) {
            return Err(Breach("an outage that the plan did not name", app.to_owned()));
        }
        if let Some(harm) = run.record("harm").or(run.record("accepted")) {
            return Err(Breach("harm", harm));
        }
        if self.failed_at_named_wait(run) {
            tally.ended_at_a_named_wait += 1;
            return Ok(());
        }
        if let Some(why) = run.failure() {
            return Err(Breach("a failure that the plan did not foresee", why));
        }
        tally.finished += 1;
        for app in self.names() {
            let is_up = !run.was_down(app);
            tally.went_down += usize::from(!is_up);
            tally.stayed_up += usize::from(is_up);
            tally.stayed_up_though_named += usize::from(is_up && run.named(app));
        }
        Ok(())
    }

    /// Takes out each app that the breach does not need.
    fn shrink(mut self, mut breach: Breach) -> (Self, Breach) {
        for app in Vec::from_iter(self.names()) {
            let smaller = self.without(&[app]);
            if let Err(same) = smaller.check(&mut Tally::default())
                && same.0 == breach.0
            {
                (self, breach) = (smaller, same);
            }
        }
        (self, breach)
    }
}

#[test]
fn the_plan_names_every_outage_and_blocks_only_what_cannot_go_through() {
    let setting = |name| {
        let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
        Some(text.parse::<u64>().unwrap_or_else(|_| panic!("{name} must be a whole number")))
    };
    let (first, count) = (setting(SEED).unwrap_or(0), setting(COUNT).unwrap_or(USUAL_COUNT));
    let (mut tally, mut breaches) = (Tally::default(), 0);
    for seed in (0..count).map(|offset| first.wrapping_add(offset)) {
        let cluster = Cluster::random(seed);
        let Err(breach) = cluster.check(&mut tally) else { continue };
        let (cluster, Breach(what, seen)) = cluster.shrink(breach);
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cluster-{seed}.json"));
        std::fs::write(&file, cluster.text()).unwrap();
        let (arguments, file) = (cluster.nodes.arguments(), file.display());
        println!("{SEED}={seed}: {what}: {seen}\n  replank rehearse {arguments} --cluster {file}");
        breaches += 1;
    }
    println!("{tally:?}");
    assert_eq!(breaches, 0, "of {count} clusters");

    // A plan that named every app, or blocked every cluster, would pass so far. Few clusters say too little of that.
    if count >= USUAL_COUNT && (first == 0 || count >= 10 * USUAL_COUNT) {
        assert!(tally.blockers > 0 && tally.went_down > 0 && tally.finished as u64 >= count / 2);
        assert!(tally.stayed_up_though_named * 4 <= tally.stayed_up);
    }
}
