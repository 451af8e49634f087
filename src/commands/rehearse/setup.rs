//! From the flags of `rehearse` to what is rehearsed.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use replank_engine::{Event, Given, Pipeline, Problems, Setting, Sources, Type};

use super::cluster::find_cluster;
use super::first::{First, give_way_back};
use super::summary;
use crate::App;
use crate::cli::{Global, InputArgs, RehearseArgs};
use crate::commands::arguments::{Arguments, refuse_pipeline_of_other_kind};
use crate::commands::document::write_document;
use crate::exit::Fatal;
use crate::in_place::{FileOrText, is_in_place};
use crate::machine::{RealFiles, StopAfter};
use crate::profile::STAND_IN;
use crate::rehearsal::{RehearsalOutcome, Scenario, SimulatedCluster, Stubs, rehearse};
use crate::report::{Format, Report, Subject};
use crate::workflows::UserFiles;

/// A rehearsal that is ready to run.
pub(in crate::commands) struct Setup {
    pub cluster_name: String,
    pub cluster: SimulatedCluster,
    pub scenario: Scenario,
    /// What has run first, in words.
    pub after: Option<String>,
    /// Whether a required secret was made up.
    pub has_stand_ins: bool,
}

impl Setup {
    pub fn new(args: &RehearseArgs, global: &Global, app: &App) -> Result<Self, Fatal> {
        let mut arguments = arguments_of(args, global)?;
        let mut first = First::of(args, &arguments.given);
        let (cluster_name, mut cluster) =
            find_cluster(args, &mut arguments.given, &mut first, global, app)?;
        cluster.sample.description.seed = args.seed;
        cluster.sample.description.objects.extend(objects_of(args)?);
        let (kind, all) = (Some(cluster.kind.name()), arguments.clone());
        let pipeline = arguments.load(&args.pipeline, kind, global, app)?;
        refuse_pipeline_of_other_kind(&args.pipeline, &pipeline, kind)?;
        let prepare =
            |it: First| it.prepare(all, (&pipeline, &mut arguments), &cluster, (args, global, app));
        let first = first.map(prepare).transpose()?;
        give_way_back(args, &cluster, &mut arguments.given);
        let has_stand_ins =
            complete_inputs(&pipeline, &mut arguments.given, &cluster, args, global);
        let mut after = None;
        if let Some(first) = first {
            // A mistake should show before the wait, and the hosts' files have to be there from the start.
            let (_, inputs) = arguments.bind(pipeline.clone(), app)?;
            cluster.assume_files(&inputs, &RealFiles);
            after = Some(first.run(&mut cluster, &mut arguments.given, args, app)?);
        }
        let (pipeline, inputs) = arguments.bind(pipeline, app)?;
        cluster.assume_files(&inputs, &RealFiles);
        let schedule = args.window.schedule_of(&args.pipeline, &global.profile);
        let scenario = Scenario::new(pipeline, inputs, Arc::new(app.workflows(kind)))
            .with_stubs(stubs_of(args)?)
            .with_schedule(schedule)
            .with_webhook(global.profile.rehearsed_webhook()?);
        let scenario = with_time_limits(scenario, args, cluster.sample.description.start);
        Ok(Self { cluster_name, cluster, scenario, after, has_stand_ins })
    }

    /// Rehearses once, with the faults. The events are kept if a report needs them.
    pub fn run(
        &self,
        args: &RehearseArgs,
        mut listener: impl FnMut(&Event) + Send + 'static,
    ) -> Result<(RehearsalOutcome, Vec<Event>), Fatal> {
        let ((keep, kept), keeps_events) = (std::sync::mpsc::channel(), !args.reports.is_empty());
        let result = rehearse(&self.cluster, &self.scenario, &args.faults, move |event| {
            listener(event);
            if keeps_events {
                keep.send(event.clone()).ok();
            }
        })?;
        Ok((result, kept.try_iter().collect()))
    }

    pub fn write_reports(
        &self,
        args: &RehearseArgs,
        result: &RehearsalOutcome,
        events: &[Event],
    ) -> Result<(), Fatal> {
        let mut rehearsed = summary::for_report(result, self.start());
        rehearsed.notes.insert(0, ("What ran first", Vec::from_iter(self.after.clone())));
        let report = Report {
            events,
            outline: Some(self.scenario.pipeline().outline()),
            subject: Subject::Rehearsal(rehearsed),
        };
        let mut files = args.reports.iter();
        files.try_for_each(|file| write_document(&report.render(Format::of_file(file)), Some(file)))
    }

    /// What the rehearsal found, for people.
    pub fn summary(&self, result: &RehearsalOutcome) -> Vec<String> {
        let (pipeline, cluster) = (self.scenario.name(), &self.cluster_name);
        let headline = format!("Rehearsal of {pipeline} on {cluster}: {}", result.status());
        let after = Vec::from_iter(self.after.iter().map(|it| format!("After: {it}")));
        [vec![headline], after, summary::lines(result, self.start())].concat()
    }

    fn start(&self) -> Timestamp {
        self.cluster.sample.description.start
    }
}

/// Only a rehearsal takes inputs in place, since a run's command goes into its journal.
pub(in crate::commands) fn arguments_of(
    args: &RehearseArgs,
    global: &Global,
) -> Result<Arguments, Fatal> {
    let (texts, files): (Vec<_>, _) =
        args.inputs.files.iter().cloned().partition(|it| is_in_place(it));
    let mut arguments = Arguments::of(&InputArgs { files, ..args.inputs.clone() }, global)?;
    let read = |argument, name| {
        let sources = FileOrText::new(argument, name, &UserFiles);
        Setting::read(sources.file, &sources)
    };
    for text in &texts {
        arguments.given.set_all(&read(text, "--inputs")?, &UserFiles).map_err(Problems::from)?;
    }
    if let Some(hook_args) = &args.hook_args {
        let hook_args = read(hook_args, "--hook-args")?;
        arguments.given.set_hook_args(&hook_args, &UserFiles).map_err(Problems::from)?;
    }
    Ok(arguments)
}

/// Gives the inputs that the cluster can tell, and stand-ins for secrets. Says whether it made any up.
pub(super) fn complete_inputs(
    pipeline: &Pipeline,
    given: &mut Given,
    cluster: &SimulatedCluster,
    args: &RehearseArgs,
    global: &Global,
) -> bool {
    // What the kind gives an input outranks the profile, whose value is for the real cluster.
    for input in global.profile.each_input() {
        let mut without = given.clone();
        without.unset(input.name());
        cluster.kind.give_inputs(&cluster.sample, pipeline, &mut without);
        if given.is_from(&input) && without.has(input.name()) {
            given.unset(input.name());
        }
    }
    cluster.give_inputs(pipeline, given);
    args.stand_in_secrets && make_up_secrets(pipeline, given)
}

/// Says whether there were any.
fn make_up_secrets(pipeline: &Pipeline, given: &mut Given) -> bool {
    let secrets = pipeline.inputs().iter().filter(|it| it.required && it.ty == Type::Secret);
    let lacking = Vec::from_iter(secrets.filter(|it| !given.has(&it.name)));
    lacking.iter().for_each(|secret| given.set(&secret.name, STAND_IN));
    !lacking.is_empty()
}

fn with_time_limits(mut scenario: Scenario, args: &RehearseArgs, start: Timestamp) -> Scenario {
    if let Some(limit) = args.resume_within {
        scenario = scenario.resuming_within(limit.0);
    }
    let Some(stop_after) = args.stop_after else { return scenario };
    let zone = args.at.as_ref().map_or(TimeZone::UTC, |it| it.time_zone().clone());
    scenario.stopping_after(move |now| match stop_after {
        // An operator would drop a timestamp that has passed.
        StopAfter::Instant(end) if now > start && now >= end => None,
        _ => Some(stop_after.remaining_at(&now.to_zoned(zone.clone()))),
    })
}

/// Those of `--load`.
pub(in crate::commands) fn objects_of(
    args: &RehearseArgs,
) -> Result<Vec<serde_json::Value>, Fatal> {
    let mut all = Vec::new();
    for argument in &args.load {
        let sources = FileOrText::new(argument, "--load", &UserFiles);
        let objects = (sources.read(sources.file))
            .and_then(|text| replank_kubernetes::objects::manifest::objects_of(text.into()));
        all.extend(objects.map_err(|why| {
            let help = "--load takes Kubernetes objects, as `kubectl apply` does";
            Fatal::invalid(format!("cannot load `{}`: {why}", sources.file), help)
        })?);
    }
    Ok(all)
}

pub(in crate::commands) fn stubs_of(args: &RehearseArgs) -> Result<Stubs, Fatal> {
    let Some(argument) = &args.stubs else { return Ok(Stubs::default()) };
    let sources @ FileOrText { file, .. } = &FileOrText::new(argument, "--stubs", &UserFiles);
    let text = (sources.read(file))
        .map_err(|why| Fatal::invalid(format!("cannot read `{file}`: {why}"), "check --stubs"))?;
    Stubs::parse(&text).map_err(|mistake| {
        let help = "stubs are the lists `exec` and `http`; see docs/rehearsing.md";
        Fatal::invalid(format!("{file}: {mistake}"), help)
    })
}
