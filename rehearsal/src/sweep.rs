//! Proof by exhaustion: rehearses once for every place where a run can be killed or a request can fail.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::{Method, StatusCode};
use replank_engine::{StepError, on_every_core};
use replank_twin::Machine;
use serde::Serialize;

use crate::faults::{Disruption, Moment};
use crate::run::{UndisturbedRun, rehearse_against};
use crate::{FleetScenario, PlannedFault, RehearsalOutcome, Scenario, SimulatedCluster, Unjudged};

/// How many of the places a sweep tries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Depth {
    /// The first of each kind: each step, and each route.
    Quick,
    /// Every crash.
    Crashes,
    /// Every failed request.
    Faults,
    /// Every one of both.
    Full,
}

/// What a sweep found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SweepReport {
    /// How many runs were killed and resumed.
    pub crashes: usize,
    /// How many had one request fail.
    pub faults: usize,
    /// Those that did not end as an undisturbed run does.
    pub failures: Vec<SweepFailure>,
    /// The [`RehearsalOutcome::not_judged`] of the undisturbed run, and of any case.
    pub not_judged: Vec<Unjudged>,
}

/// One case that did not end well.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SweepFailure {
    /// What was made to go wrong.
    pub case: String,
    /// The `--fault` that makes it go wrong again, with the same cluster, inputs and seed.
    pub fault: String,
    /// What came of it.
    pub problem: String,
}

#[derive(Clone, Copy)]
struct Case {
    index: usize,
    disruption: Disruption,
    /// The run is finished from a machine that has no journal.
    elsewhere: bool,
}

/// Kills the run before and after each journal commit and each changing request, and resumes it, with
/// the journal and without. Then it fails each request in turn, with a 500, a 429 and a lost reply.
///
/// Every case must leave the cluster as an undisturbed run does, with no harm and no VM made twice.
/// It uses every core, and tells `progress` how many cases are done, out of how many.
pub fn sweep(
    cluster: impl Into<SimulatedCluster>,
    scenario: &Scenario,
    depth: Depth,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<SweepReport, StepError> {
    Ok(Sweep::new(cluster, scenario, depth)?.run(progress))
}

/// The cases of a [`sweep`], which can be counted and thinned out before they are run.
pub struct Sweep<'a> {
    cases: Vec<Case>,
    moments: Vec<Moment>,
    not_judged: Vec<Unjudged>,
    rehearse: Rehearse<'a>,
    objection: Objection<'a>,
}

/// Rehearses with one fault. It gives what went wrong, and what was not judged.
type Rehearse<'a> = Box<
    dyn Fn(&[PlannedFault], Objection<'_>) -> Result<(Option<String>, Vec<Unjudged>), StepError>
        + Sync
        + 'a,
>;

/// What else is wrong with a case that has ended well.
type Objection<'a> = &'a (dyn Fn(&RehearsalOutcome) -> Option<String> + Sync);

impl<'a> Sweep<'a> {
    /// Rehearses once, undisturbed, to learn where the run can go wrong.
    pub fn new(
        cluster: impl Into<SimulatedCluster>,
        scenario: &'a Scenario,
        depth: Depth,
    ) -> Result<Self, StepError> {
        Self::with_faults(cluster, scenario, depth, &[])
    }

    /// [`Sweep::new`], on a cluster that has these faults in every case. Each must [suit a sweep](PlannedFault::suits_a_sweep).
    pub fn with_faults(
        cluster: impl Into<SimulatedCluster>,
        scenario: &'a Scenario,
        depth: Depth,
        faults: &[PlannedFault],
    ) -> Result<Self, StepError> {
        let cluster = cluster.into();
        let mut undisturbed = UndisturbedRun::take(&cluster, scenario, faults)?;
        if let Some(idle) = undisturbed.result.idle_fault() {
            return Err(StepError::refused(format!("--fault {} never struck", idle.fault))
                .help("rehearse without --sweep first"));
        }
        if let Some(problem) = undisturbed.result.problem() {
            let help = match &undisturbed.result.missing_stubs {
                Some(entries) => format!("add this to the file of --stubs:\n{entries}"),
                None => "rehearse without --sweep first".to_owned(),
            };
            return Err(undisturbed_failure(&problem).help(help));
        }
        let moments = std::mem::take(&mut undisturbed.moments);
        let (cases, not_judged) =
            (cases(&moments, &undisturbed.machines, depth), undisturbed.result.not_judged.clone());
        let rehearse: Rehearse<'a> = Box::new(move |faults, objection| {
            let result = rehearse_against(&cluster, scenario, faults, Some(&undisturbed), |_| {})?;
            Ok((result.problem().or_else(|| objection(&result)), result.not_judged))
        });
        Ok(Self { cases, moments, not_judged, rehearse, objection: &|_| None })
    }

    /// [`Sweep::new`], for a fleet. Its places are those of its own run and of every cluster's, and a crash kills them all.
    pub fn of_fleet(scenario: &'a FleetScenario, depth: Depth) -> Result<Self, StepError> {
        let mut undisturbed = scenario.undisturbed()?;
        if let Some(problem) = undisturbed.problem() {
            return Err(undisturbed_failure(&problem).help("rehearse without --sweep first"));
        }
        let moments = std::mem::take(&mut undisturbed.moments);
        let (cases, not_judged) =
            (cases(&moments, &undisturbed.machines, depth), undisturbed.not_judged.clone());
        let rehearse: Rehearse<'a> = Box::new(move |faults, _| {
            let result = scenario.disturbed(faults, Some(&undisturbed), Arc::new(()))?;
            Ok((result.problem(), result.not_judged))
        });
        Ok(Self { cases, moments, not_judged, rehearse, objection: &|_| None })
    }

    /// Also fails each case of which `objection` has something to say.
    pub fn objecting(self, objection: Objection<'a>) -> Self {
        Self { objection, ..self }
    }

    /// How many of its cases kill the run.
    pub fn crashes(&self) -> usize {
        self.cases.iter().filter(|case| case.disruption.is_crash()).count()
    }

    /// How many of its cases fail a request.
    pub fn faults(&self) -> usize {
        self.cases.len() - self.crashes()
    }

    /// Keeps at most `each` crashes and as many failed requests, which `seed` chooses.
    pub fn choose(self, each: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cases = [true, false]
            .map(|crash| {
                let of_the_kind = self.cases.iter().filter(|it| it.disruption.is_crash() == crash);
                random.choose_multiple(of_the_kind.copied(), each)
            })
            .concat();
        cases.sort_by_key(|case| case.index);
        Self { cases, ..self }
    }

    /// Runs its cases on every core, and tells `progress` how many are done, out of how many.
    pub fn run(&self, progress: &(dyn Fn(usize, usize) + Sync)) -> SweepReport {
        let Self { cases, moments, rehearse, objection, .. } = self;
        let done = AtomicUsize::new(0);
        let ends = on_every_core(cases, |&case| {
            let fault = PlannedFault::at_moment(case.index, case.disruption, case.elsewhere);
            let result = rehearse(std::slice::from_ref(&fault), *objection);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, cases.len());
            let (problem, not_judged) = result.unwrap_or_else(|it| (Some(it.message), Vec::new()));
            let (case, fault) = (describe(case, &moments[case.index]), fault.to_string());
            (problem.map(|problem| SweepFailure { case, fault, problem }), not_judged)
        });
        let (failures, of_cases): (Vec<_>, Vec<_>) = ends.into_iter().unzip();
        let mut not_judged = self.not_judged.clone();
        of_cases.into_iter().flatten().for_each(|it| it.add_to(&mut not_judged));
        SweepReport {
            crashes: self.crashes(),
            faults: self.faults(),
            failures: failures.into_iter().flatten().collect(),
            not_judged,
        }
    }
}

fn undisturbed_failure(problem: &str) -> StepError {
    StepError::refused(format!("even undisturbed, the rehearsal does not end well: {problem}"))
}

fn cases(moments: &[Moment], machines: &[Machine], depth: Depth) -> Vec<Case> {
    let (mut cases, mut seen) = (Vec::new(), BTreeSet::new());
    for (index, moment) in moments.iter().enumerate() {
        if !seen.insert(kind_of(moment, machines)) && depth == Depth::Quick {
            continue;
        }
        let mut add = |disruptions: &[Disruption], elsewhere| {
            cases.extend(disruptions.iter().map(|&disruption| Case {
                index,
                disruption,
                elsewhere,
            }))
        };
        let Moment::Request { method, .. } = moment else {
            add(&[Disruption::CrashBefore, Disruption::CrashAfter], false);
            continue;
        };
        add(
            &[
                Disruption::Status(StatusCode::INTERNAL_SERVER_ERROR),
                Disruption::Status(StatusCode::TOO_MANY_REQUESTS),
                Disruption::LostReply,
            ],
            false,
        );
        if method != Method::GET {
            add(&[Disruption::CrashBefore, Disruption::CrashAfter], false);
            // Without the journal only the cluster counts, and it changes only here.
            add(&[Disruption::CrashAfter], true);
        }
    }
    cases.retain(|case| {
        depth != if case.disruption.is_crash() { Depth::Faults } else { Depth::Crashes }
    });
    cases
}

/// The moment without what differs from one machine or pod to the next.
fn kind_of(moment: &Moment, machines: &[Machine]) -> String {
    match moment {
        Moment::Commit(contents) => contents.join(" ").split(['[', ']']).step_by(2).collect(),
        // Up to the kind of object that helm writes.
        Moment::Request { path, .. } if path.starts_with("/helm/") => {
            path.split('/').take(5).collect()
        }
        Moment::Request { method, path } => {
            let parts = path.split('/').map(|part| {
                let machine = machines.iter().find(|it| it.name == part);
                let is_name =
                    part.len() > 4 && part.contains(|letter: char| letter.is_ascii_digit());
                match machine.map(|it| it.api_server_version.is_some()) {
                    Some(true) => "CONTROL-PLANE",
                    Some(false) => "*",
                    // The disks and NICs of masters.
                    None if is_name && part.contains("master") => "CONTROL-PLANE",
                    None if is_name => "*",
                    None => part,
                }
            });
            format!("{method} {}", parts.collect::<Vec<_>>().join("/"))
        }
    }
}

fn describe(Case { index, disruption, elsewhere }: Case, moment: &Moment) -> String {
    format!(
        "#{index}, {disruption} {moment}{}",
        if elsewhere { ", resumed without the journal" } else { "" }
    )
}
