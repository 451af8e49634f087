//! `--after`: which pipeline runs first, and which of the inputs are for it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, Zoned};
use replank_engine::{Given, Pipeline, Status, Version};

use super::setup::{complete_inputs, stubs_of};
use crate::App;
use crate::cli::{Global, RehearseArgs};
use crate::commands::arguments::{Arguments, refuse_pipeline_of_other_kind, takes};
use crate::exit::{Exit, Fatal};
use crate::machine::RealFiles;
use crate::rehearsal::snapshot::Snapshot;
use crate::rehearsal::{RehearsalOutcome, Scenario, Sequel, SimulatedCluster};

/// What `--after` takes to run nothing first.
pub(in crate::commands) const NONE: &str = "none";
const VERSION: &str = "version";
/// The inputs that say how a cluster can be worked on at all, so that both pipelines get them.
const SHARED: [&str; 2] = ["install", "skip_checks"];
/// How long before `--at` the first pipeline starts.
const LEAD: SignedDuration = SignedDuration::from_hours(24);

/// The pipeline that runs before the rehearsed one.
pub(super) struct First {
    pub name: String,
    sequel: Option<&'static Sequel>,
    /// The `version` that the user gave.
    asked: Option<Version>,
}

/// That pipeline with its inputs.
pub(super) struct Prepared {
    first: First,
    pipeline: Pipeline,
    arguments: Arguments,
}

impl First {
    pub fn of(args: &RehearseArgs, given: &Given) -> Option<Self> {
        let sequel = Sequel::of(&args.pipeline);
        let name = args.after.as_deref().or(sequel.map(|it| it.after)).filter(|it| *it != NONE)?;
        let asked = given.text(VERSION).and_then(|it| it.parse().ok());
        Some(Self { name: name.to_owned(), sequel, asked })
    }

    /// When the cluster's clock starts, so that the rehearsed pipeline starts at `--at`.
    pub fn start(first: Option<&Self>, args: &RehearseArgs) -> Option<Timestamp> {
        let at = args.at.as_ref().map(Zoned::timestamp)?;
        Some(if first.is_some() { at - LEAD } else { at })
    }

    fn goes_back(&self) -> bool {
        self.sequel.is_some_and(|it| it.goes_back)
    }

    /// The versions that a sample has to start and end at, if those are not its own.
    pub fn versions_of(&self, sample: &SimulatedCluster) -> Option<[String; 2]> {
        let (asked, own) = (self.asked.as_ref().filter(|_| self.goes_back())?, sample.version()?);
        let next = || format!("{}.{}.0", asked.major(), asked.minor().saturating_add(1));
        match asked.cmp(&own) {
            std::cmp::Ordering::Greater => Some([own.to_string(), asked.to_string()]),
            std::cmp::Ordering::Equal => None,
            std::cmp::Ordering::Less => Some([asked.to_string(), next()]),
        }
    }

    /// Leaves in `given` only a version that the snapshot can be upgraded to. `false` if nothing is to run first after all.
    ///
    /// A snapshot that is newer than the version to go back to was taken after the upgrade, so the twin starts before that.
    pub fn fit(&self, snapshot: &mut Snapshot, given: &mut Given, has_own_templates: bool) -> bool {
        let Some((asked, own)) = self.asked.as_ref().zip(snapshot.version()) else { return true };
        if *asked < own && asked.patch().is_some() && self.goes_back() {
            // They are those of the old version, and an upgrade would need others.
            if has_own_templates {
                return false;
            }
            snapshot.rewind_to(asked);
            given.set(VERSION, &own.to_string());
        } else if *asked <= own {
            given.unset(VERSION);
        }
        true
    }

    /// Takes the inputs that only the first pipeline has out of `arguments`, and gives the rehearsed one its `version`.
    ///
    /// `all` is what was given, before the profile's inputs were sorted out for the `rehearsed` pipeline.
    pub fn prepare(
        self,
        mut all: Arguments,
        (rehearsed, arguments): (&Pipeline, &mut Arguments),
        cluster: &SimulatedCluster,
        (args, global, app): (&RehearseArgs, &Global, &App),
    ) -> Result<Prepared, Fatal> {
        let kind = Some(cluster.kind.name());
        let in_profile = global.profile.each_input();
        let in_profile = Vec::from_iter(in_profile.filter(|it| all.given.is_from(it)));
        let as_given = app.load(&self.name, &all.given, kind)?;
        let is_shared = |name: &str| {
            name.split('.').next().is_some_and(|it| SHARED.contains(&it))
                || in_profile.iter().any(|it| it.name() == name)
                || as_given.inputs().iter().any(|it| it.name == name && it.required)
        };
        let own = || rehearsed.inputs().iter().map(|input| input.name.as_str());
        own().filter(|name| !is_shared(name)).for_each(|name| all.given.unset(name));
        if self.asked.is_some() || self.goes_back() {
            all.given.unset(VERSION);
        }
        all.hooks = None;

        // A slot that has been emptied takes its workflow's inputs with it.
        let pipeline = app.load(&self.name, &all.given, kind)?;
        refuse_pipeline_of_other_kind(&self.name, &pipeline, kind)?;
        all.pass_over_others_inputs(&pipeline, &global.profile, app);
        own().filter(|name| !takes(&pipeline, name)).for_each(|name| all.given.unset(name));
        let only_first = pipeline.inputs().iter().filter(|it| !takes(rehearsed, &it.name));
        only_first.for_each(|input| arguments.given.unset(&input.name));

        let before = cluster.version();
        let newer = self.asked.as_ref().filter(|it| Some(*it) > before.as_ref());
        if let Some(newer) = newer.filter(|_| takes(&pipeline, VERSION)) {
            all.given.set(VERSION, &newer.to_string());
        }
        let version = before.filter(|_| self.goes_back() && newer.is_some()).or(self.asked.clone());
        if let Some(version) = version.filter(|_| takes(rehearsed, VERSION)) {
            arguments.given.set(VERSION, &version.to_string());
        }

        complete_inputs(&pipeline, &mut all.given, cluster, args, global);
        Ok(Prepared { first: self, pipeline, arguments: all })
    }
}

impl Prepared {
    /// Runs it on the cluster, and passes its outputs on in `given`. Says in words what has run.
    pub fn run(
        self,
        cluster: &mut SimulatedCluster,
        given: &mut Given,
        args: &RehearseArgs,
        app: &App,
    ) -> Result<String, Fatal> {
        let Self { first: First { name, sequel, .. }, pipeline, arguments } = self;
        let (pipeline, inputs) = arguments.bind(pipeline, app)?;
        let version = inputs.iter().find(|(input, _)| *input == VERSION);
        let target =
            version.and_then(|(_, it)| Some(format!(" to {}", it.to_plain_json().as_str()?)));
        cluster.assume_files(&inputs, &RealFiles);
        let sources = Arc::new(app.workflows(Some(cluster.kind.name())));
        let scenario = Scenario::new(pipeline, inputs, sources)
            .with_stubs(stubs_of(args)?.sparing_own_commands());
        let result = cluster.run_first(&scenario, args.at.as_ref().map(Zoned::timestamp))?;
        refuse_bad_end(&name, &result)?;

        let outputs = result.outcome.outputs.to_plain_json();
        if let Some(sequel) = sequel.filter(|it| it.after == scenario.name()) {
            for input in sequel.drops {
                let caveat =
                    format!("your input `{input}`: what {name} left on the twin stands in");
                cluster.caveats.extend(given.has(input).then_some(caveat));
                given.unset(input);
            }
            for (input, output) in sequel.takes {
                outputs[output].as_str().into_iter().for_each(|value| given.set(input, value));
            }
        }
        Ok(format!("{}{}", scenario.name(), target.unwrap_or_default()))
    }
}

/// A pipeline that goes back does so by default to the version that the cluster starts at.
pub(super) fn give_way_back(args: &RehearseArgs, cluster: &SimulatedCluster, given: &mut Given) {
    let is_open = Sequel::of(&args.pipeline).is_some_and(|it| it.goes_back) && !given.has(VERSION);
    if let Some(version) = cluster.version().filter(|_| is_open) {
        given.set(VERSION, &version.to_string());
    }
}

fn refuse_bad_end(name: &str, result: &RehearsalOutcome) -> Result<(), Fatal> {
    let Some(problem) = result.problem() else { return Ok(()) };
    let help = match &result.missing_stubs {
        Some(entries) => format!("add this to the file of --stubs:\n\n{entries}"),
        None => format!(
            "`replank rehearse {name}` on the same cluster shows more; --set gives it an input, and `--after {NONE}` leaves it out"
        ),
    };
    let exit = if result.status() == Status::Refused { Exit::Refused } else { Exit::Failed };
    let message = format!("`{name}`, which runs first, did not end well: {problem}");
    Err(Fatal::new(exit, result.redact(&message), help))
}
