//! Proof by exhaustion: rehearses once for every place where a run can be killed or a request can fail.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::{Method, StatusCode};
use http_body_util::{BodyExt, Empty};
use replank_engine::{Outcome, Status, StepError};
use replank_twin::Sample;
use serde::Serialize;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::tripwire::{Mishap, Moment, Tripwire};
use super::{BEFORE, Play, Rehearsal};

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
}

/// One case that did not end well.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SweepFailure {
    /// What was made to go wrong.
    pub case: String,
    /// What came of it.
    pub problem: String,
}

#[derive(Clone, Copy)]
struct Case {
    index: usize,
    mishap: Mishap,
    /// The run is finished from a machine that has no journal.
    elsewhere: bool,
}

/// Kills the run before and after each journal commit and each changing request, and resumes it, with
/// the journal and without. Then it fails each request in turn, with a 500, a 429 and a lost reply.
///
/// Every case must leave the cluster as an undisturbed run does, with no harm and no VM made twice.
/// It uses every core, and tells `progress` how many cases are done, out of how many.
pub fn sweep(
    sample: &Sample,
    play: &Play,
    depth: Depth,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<SweepReport, StepError> {
    let survey = Tripwire::default();
    let expected = simulate(perform(sample, play, &survey, false)).map_err(|problem| {
        StepError::refused(format!("even undisturbed, the rehearsal does not end well: {problem}"))
            .help("rehearse without --sweep first")
    })?;
    let moments = survey.moments();
    let cases = cases(&moments, depth);
    let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        let mut failures = BTreeMap::new();
        while let Some((position, case)) =
            Some(next.fetch_add(1, Ordering::Relaxed)).and_then(|it| Some((it, *cases.get(it)?)))
        {
            let ending = simulate(perform(
                sample,
                play,
                &Tripwire::at(case.index, case.mishap),
                case.elsewhere,
            ));
            if let Some(problem) = ending.map_or_else(Some, |ending| difference(&expected, &ending))
            {
                failures.insert(
                    position,
                    SweepFailure { case: describe(case, &moments[case.index]), problem },
                );
            }
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, cases.len());
        }
        failures
    };
    let failures: BTreeMap<usize, SweepFailure> = std::thread::scope(|scope| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .flat_map(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    });
    let crashes = cases.iter().filter(|case| case.mishap.is_crash()).count();
    Ok(SweepReport {
        crashes,
        faults: cases.len() - crashes,
        failures: failures.into_values().collect(),
    })
}

fn cases(moments: &[Moment], depth: Depth) -> Vec<Case> {
    let (mut cases, mut seen) = (Vec::new(), BTreeSet::new());
    for (index, moment) in moments.iter().enumerate() {
        if !seen.insert(kind_of(moment)) && depth == Depth::Quick {
            continue;
        }
        let mut add = |mishaps: &[Mishap], elsewhere| {
            cases.extend(mishaps.iter().map(|&mishap| Case { index, mishap, elsewhere }))
        };
        let Moment::Request { method, .. } = moment else {
            add(&[Mishap::CrashBefore, Mishap::CrashAfter], false);
            continue;
        };
        add(
            &[
                Mishap::Status(StatusCode::INTERNAL_SERVER_ERROR),
                Mishap::Status(StatusCode::TOO_MANY_REQUESTS),
                Mishap::LostReply,
            ],
            false,
        );
        if method != Method::GET {
            add(&[Mishap::CrashBefore, Mishap::CrashAfter], false);
            // Without the journal only the cluster counts, and it changes only here.
            add(&[Mishap::CrashAfter], true);
        }
    }
    cases.retain(|case| {
        depth != if case.mishap.is_crash() { Depth::Faults } else { Depth::Crashes }
    });
    cases
}

/// The moment without what differs from one machine or pod to the next.
fn kind_of(moment: &Moment) -> String {
    match moment {
        Moment::Commit(contents) => contents.join(" ").split(['[', ']']).step_by(2).collect(),
        Moment::Request { method, path } => {
            let is_name = |part: &&str| {
                part.len() > 4 && part.contains(|letter: char| letter.is_ascii_digit())
            };
            let parts = path.split('/').map(|part| {
                Some(part)
                    .filter(is_name)
                    .map_or(part, |name| if name.contains("master") { "MASTER" } else { "*" })
            });
            format!("{method} {}", parts.collect::<Vec<_>>().join("/"))
        }
    }
}

fn describe(Case { index, mishap, elsewhere }: Case, moment: &Moment) -> String {
    let what = match moment {
        Moment::Commit(contents) => {
            format!("the commit of {}", contents.last().map_or("a report", String::as_str))
        }
        Moment::Request { method, path } => format!("{method} {path}"),
    };
    format!(
        "#{index}, {mishap} {what}{}",
        if elsewhere { ", resumed without the journal" } else { "" }
    )
}

/// Each case has a runtime, and so a clock, of its own.
fn simulate<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.map_err(|error| error.to_string())?.block_on(work)
}

/// Facts about a cluster that do not depend on the way there.
type Ending = BTreeMap<&'static str, Value>;

async fn perform(
    sample: &Sample,
    play: &Play,
    tripwire: &Tripwire,
    elsewhere: bool,
) -> Result<Ending, String> {
    let rehearsal = Rehearsal::new(sample.clone()).map_err(|error| error.message)?;
    let first = tokio::select! {
        biased;
        () = tripwire.crashed() => None,
        result = rehearsal.prepare_with(play, tripwire).execute() => Some(result).filter(|_| !tripwire.has_crashed()),
    };
    let outcome: Outcome = match first {
        Some(result) => result,
        None if elsewhere => {
            rehearsal
                .elsewhere("a colleague")
                .map_err(|error| error.message)?
                .prepare(play)
                .execute()
                .await
        }
        None => rehearsal.prepare(play).execute().await,
    }
    .map_err(|error| error.to_string())?;
    let failures =
        outcome.failures.iter().map(|failure| format!("{}: {}", failure.path, failure.error));
    let problems: Vec<String> =
        failures.chain(rehearsal.twin().harm().iter().map(ToString::to_string)).collect();
    if outcome.status != Status::Succeeded || !problems.is_empty() {
        return Err(format!("the run {}: {}", outcome.status, problems.join("; ")));
    }
    ending(&rehearsal).await
}

async fn ending(rehearsal: &Rehearsal) -> Result<Ending, String> {
    let twin = rehearsal.twin();
    let sorted = |mut facts: Vec<Value>| {
        facts.sort_by_cached_key(Value::to_string);
        Value::Array(facts)
    };
    let machines = twin.machines().into_iter().map(|it| {
        json!([it.pool, it.version, it.api_server_version, it.ready, it.data_disks.len()])
    });
    let request = http::Request::get("/api/v1/nodes")
        .body(Empty::<bytes::Bytes>::new())
        .map_err(|error| error.to_string())?;
    let reply = twin.kubernetes().oneshot(request).await.map_err(|error| error.to_string())?;
    let Ok(body) = reply.into_body().collect().await;
    let nodes: Value =
        serde_json::from_slice(&body.to_bytes()).map_err(|error| error.to_string())?;
    let keys = |map: &Value| {
        map.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<BTreeSet<_>>()
    };
    let nodes = nodes["items"].as_array().into_iter().flatten();
    let nodes = nodes.map(|node| {
        json!([
            keys(&node["metadata"]["labels"]),
            keys(&node["metadata"]["annotations"]),
            node["spec"]["taints"].as_array().filter(|it| !it.is_empty()),
            node["spec"]["unschedulable"] == true
        ])
    });
    let api_model = rehearsal
        .files()
        .read(&Path::new(BEFORE).join("apimodel.json"))
        .map_err(|error| error.to_string())?;
    Ok(Ending::from([
        ("machines", sorted(machines.collect())),
        ("nodes' labels, annotations, taints and cordons", sorted(nodes.collect())),
        ("number of VMs made", json!(twin.vms_made())),
        ("number of snapshots", json!(twin.snapshots().len())),
        ("apimodel's size", json!(api_model.len())),
    ]))
}

fn difference(expected: &Ending, found: &Ending) -> Option<String> {
    let (name, found) = found.iter().find(|(name, found)| expected.get(*name) != Some(found))?;
    Some(format!("the {name} came out as {found}, not {}", expected.get(name)?))
}
