//! `--cluster`: a sample, a folder of the generator's output, or a snapshot.

use std::path::Path;
use std::sync::Arc;

use replank_engine::host::{Clock, Host};
use replank_engine::{ErrorKind, Given, Sources, StepError, suggest};
use replank_kubernetes::{Cluster, ClusterSettings};

use super::first::First;
use crate::cli::{Global, ROUTE, RehearseArgs};
use crate::commands::single_step::run_step;
use crate::exit::{Exit, Fatal};
use crate::machine::{RealFiles, RealProcesses};
use crate::progress::eprint;
use crate::rehearsal::aks_engine::{BEFORE, cluster_in_folder};
use crate::rehearsal::snapshot::Snapshot;
use crate::rehearsal::{Invocation, SetupError, SimulatedCluster, real_helm};
use crate::workflows::UserFiles;
use crate::{App, Kind};

/// The cluster, with what to call it. Its kind takes the inputs that name real files out of `given`.
pub(super) fn find_cluster(
    args: &RehearseArgs,
    given: &mut Given,
    first: &mut Option<First>,
    global: &Global,
    app: &App,
) -> Result<(String, SimulatedCluster), Fatal> {
    let (name, mut cluster) = named_cluster(args, given, first, global, app)?;
    cluster.use_helm(real_helm());
    args.releases.iter().try_for_each(|release| cluster.add_release(release))?;
    Ok((name, cluster))
}

fn named_cluster(
    args: &RehearseArgs,
    given: &mut Given,
    first: &mut Option<First>,
    global: &Global,
    app: &App,
) -> Result<(String, SimulatedCluster), Fatal> {
    let (kinds, only) = (app.simulated_kinds(), global.kind.as_deref());
    let of_first = first.as_ref().and_then(|it| app.load(&it.name, &Given::default(), None).ok());
    let only = only.or(of_first.as_ref().and_then(|it| it.kind()));
    let likely = likely_kind(global, app);
    let chosen =
        || Some(kinds.sample_for(&args.pipeline, given, only, likely, app.registry())?.to_owned());
    let name = (args.cluster.clone().or_else(chosen))
        .ok_or_else(|| Fatal::invalid("this kind of cluster has no sample", "give --cluster"))?;
    let (path, start) = (Path::new(&name), First::start(first.as_ref(), args));
    let mut cluster = match kinds.sample(&name, None) {
        Some(_) if path.is_file() || path.join(BEFORE).is_dir() => {
            return Err(Fatal::invalid(
                format!("--cluster {name} is ambiguous: it names a sample, and your own ./{name}"),
                format!("give ./{name} for yours; for the sample, rehearse from another folder"),
            ));
        }
        Some(sample) => {
            let versions = first.as_ref().and_then(|it| it.versions_of(&sample));
            versions
                .and_then(|[from, to]| kinds.sample(&name, Some([&from, &to])))
                .unwrap_or(sample)
        }
        None if path.is_dir() && args.snapshot.is_none() => {
            cluster_in_folder(&RealFiles, path).map_err(|it| fatal(it, &name))?
        }
        None if path.exists() || args.snapshot.is_some() => {
            // A route installs nothing, so it needs no machines or templates of its target.
            let mut without_target = given.clone();
            without_target.unset("version");
            let given = if args.pipeline == ROUTE { &mut without_target } else { given };
            let cluster = of_snapshot(&name, args, given, first, global, app)?;
            return Ok((name, cluster));
        }
        None => {
            let help = format!("for a sample, {}", suggest(&name, kinds.sample_names()));
            let message = format!("--cluster {name} is neither a sample nor a folder nor a file");
            return Err(Fatal::invalid(message, help));
        }
    };
    check_kind(&name, cluster.kind.name(), global)?;
    let description = &mut cluster.sample.description;
    description.start = start.unwrap_or(description.start);
    if !global.kind_flags.is_empty()
        || global.connection.kubeconfig.is_some()
        || global.connection.context.is_some()
    {
        eprint(format!("warning: the connection flags are not used; this rehearses on `{name}`"));
    }
    Ok((name, cluster))
}

/// The kind whose flags are given, also by a profile. A kubeconfig alone points to a kind that needs nothing else.
fn likely_kind(global: &Global, app: &App) -> Option<&'static str> {
    let Global { profile, connection, kind_flags, .. } = global;
    let is_in_profile = |kind: &&Kind| {
        let flags = kind.flags(clap::Command::new(kind.name()));
        flags.get_arguments().any(|flag| profile.has(flag.get_id().as_str()))
    };
    let has_kubeconfig = connection.kubeconfig.is_some()
        || connection.context.is_some()
        || profile.has("kubeconfig")
        || profile.has("context");
    let needs_no_more = |kind: &&Kind| has_kubeconfig && kind.naming_flag().is_none();
    let otherwise =
        || app.kinds.iter().find(is_in_profile).or(app.kinds.iter().find(needs_no_more));
    kind_flags.first().map(|flag| flag.kind).or_else(|| Some(otherwise()?.name()))
}

fn check_kind(name: &str, kind: &str, global: &Global) -> Result<(), Fatal> {
    match global.kind.as_ref().filter(|asked| *asked != kind) {
        Some(asked) => Err(Fatal::invalid(
            format!("--kind is {asked}, but the kind of --cluster {name} is {kind}"),
            "leave out --kind, since the cluster tells its kind",
        )),
        None => Ok(()),
    }
}

fn of_snapshot(
    file: &str,
    args: &RehearseArgs,
    given: &mut Given,
    first: &mut Option<First>,
    global: &Global,
    app: &App,
) -> Result<SimulatedCluster, Fatal> {
    let invalid = |why: String| {
        let help = "`replank snapshot` writes such a file, and docs/rehearsing.md has its format";
        Fatal::invalid(format!("--cluster {file}: {why}"), help)
    };
    let text = args.snapshot.clone().map_or_else(|| UserFiles.read(file), Ok);
    let mut snapshot = text.and_then(|text| Snapshot::parse(&text)).map_err(invalid)?;
    let kind = app.kind_named(snapshot.kind()).ok_or_else(|| {
        let help = suggest(snapshot.kind(), app.kinds.iter().map(|kind| kind.name()));
        Fatal::invalid(
            format!("--cluster {file}: this replank knows no kind `{}`", snapshot.kind()),
            help,
        )
    })?;
    check_kind(file, kind.name(), global)?;
    let has_own_templates =
        given.has("template_dir") || given.has("generator") || !global.kind_flags.is_empty();
    first.take_if(|first| !first.fit(&mut snapshot, given, has_own_templates));

    let no_cluster =
        || std::future::ready(Err(StepError::failed("a rehearsal reaches no cluster")));
    let mut host = Host::isolated(Clock::system())
        .with_client(Cluster::new(ClusterSettings::default(), no_cluster));
    (host.files, host.processes) = (Arc::new(RealFiles), Arc::new(RealProcesses));
    let mut invocation = Invocation {
        given,
        flags: &global.connection_flags,
        path_in_profile: &|flag| global.profile.path(flag).map_err(|it| setup_error(it.into())),
        host,
        run_step: &|uses, with, host| {
            run_step(uses, with, host, app.registry()).map_err(setup_error)
        },
    };
    let start = First::start(first.as_ref(), args);
    snapshot.simulate(kind, start, &mut invocation).map_err(|error| fatal(error, file))
}

fn setup_error(fatal: Fatal) -> SetupError {
    let (exit, error) = (fatal.exit(), fatal.into_error());
    match exit {
        Exit::Invalid => SetupError::Invalid(error),
        Exit::Refused => SetupError::Step(error.with_kind(ErrorKind::Refused)),
        _ => SetupError::Step(error),
    }
}

fn fatal(error: SetupError, cluster: &str) -> Fatal {
    match error {
        SetupError::Invalid(error) => error.into(),
        SetupError::Unfit(error) => error.context(format!("cannot simulate {cluster}")).into(),
        SetupError::Step(StepError { kind, message, help, .. }) => {
            let exit = if kind == ErrorKind::Refused { Exit::Refused } else { Exit::Failed };
            Fatal::Plain { exit, message, help }
        }
    }
}
