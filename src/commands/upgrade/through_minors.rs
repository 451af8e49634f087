//! `--through-minors`: one run for each minor version. Each saves the apimodel, so the same command goes on from there.

use replank_kubernetes::plan::minors::hops_through_minors;
use std::path::Path;
use std::time::Duration;

use replank_aks_engine::{ApiModel, Generator};
use replank_engine::host::Host;
use replank_engine::{Given, Registry, Version};

use super::{PIPELINE, run_or_plan};
use crate::cli::{Global, UpgradeArgs};
use crate::commands::arguments::Arguments;
use crate::commands::runtime;
use crate::connect::{api_model, connect};
use crate::exit::{Exit, Fatal};
use crate::machine::Signals;
use crate::progress::eprint;
use crate::state::StateDir;

/// Long enough for the runtime to deliver a signal that has already come.
const A_MOMENT: Duration = Duration::from_millis(10);

pub(super) fn upgrade(
    mut arguments: Arguments,
    args: &UpgradeArgs,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    let target =
        arguments.given.text("version").and_then(|version| version.parse::<Version>().ok());
    let (Some(target), Some(model)) = (target, api_model(&global.connection)?) else {
        // The pipeline says what is wrong.
        return run_or_plan(arguments, args, global, registry);
    };
    let (host, cluster) = connect(&global.connection)?;
    let runtime = runtime()?;
    let mut signals = runtime.block_on(async { Signals::listen() }).map_err(|error| {
        Fatal::new(
            Exit::Failed,
            format!("cannot listen for signals: {error}"),
            "check the limits on open files",
        )
    })?;
    let interrupted = || {
        Fatal::new(
            Exit::Interrupted,
            "stopped between two runs",
            "run the same command again to go on",
        )
    };
    let mut hops = runtime.block_on(async {
        tokio::select! {
            hops = find_hops(&host, &model, &target, &arguments.given) => hops,
            () = signals.next() => Err(interrupted()),
        }
    })?;
    // A run that died just after it saved the apimodel has a little left to do.
    let current = model.version();
    if *current < target
        && !args.options.fresh
        && unfinished_version(global, &cluster.name)?.as_ref() == Some(current)
    {
        hops.insert(0, current.clone());
    }

    let way: Vec<String> = hops.iter().map(Version::to_string).collect();
    for (number, version) in (1..).zip(&way) {
        if runtime.block_on(async { tokio::time::timeout(A_MOMENT, signals.next()).await.is_ok() })
        {
            return Err(interrupted());
        }
        eprint(format!(
            "Run {number} of {}: to {version}, on the way {}",
            way.len(),
            way.join(" > ")
        ));
        arguments.given.set("version", version);
        match run_or_plan(arguments.clone(), args, global, registry)? {
            Exit::Done if args.dry_run && way.len() > 1 => {
                eprint("The later runs are unknown until this one is done.");
                break;
            }
            Exit::Done => {}
            stopped => return Ok(stopped),
        }
    }
    Ok(Exit::Done)
}

/// All of the way is known to be there before the first run.
async fn find_hops(
    host: &Host,
    model: &ApiModel,
    target: &Version,
    given: &Given,
) -> Result<Vec<Version>, Fatal> {
    if let Ok(direct) = hops_through_minors(model.version(), target, &[]) {
        return Ok(direct);
    }
    let (available, source, help) = match &given.path("template_dir") {
        Some(dir) => (
            folders(host, Path::new(dir))?,
            format!("{dir} has no folder"),
            "put each version's templates in a folder of its name, such as DIR/1.34.3",
        ),
        None => (
            Generator::new(host, model, given.path("generator").as_deref().map(Path::new))
                .versions()
                .await?,
            "the generator has no templates".to_owned(),
            "upgrade as far as this release of it goes, then name another with --generator; or use --template-dir",
        ),
    };
    let lacking = |version: String| Fatal::invalid(format!("{source} for {version}"), help);
    let hops = hops_through_minors(model.version(), target, &available).map_err(lacking)?;
    if available.contains(target) && target.patch().is_some() {
        Ok(hops)
    } else {
        Err(lacking(target.to_string()))
    }
}

fn folders(host: &Host, dir: &Path) -> Result<Vec<Version>, Fatal> {
    let paths = host.files.list(dir).map_err(|error| {
        Fatal::invalid(format!("cannot read {}: {error}", dir.display()), "check --template-dir")
    })?;
    let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
    Ok(names
        .filter_map(|name| name.parse().ok().filter(|it: &Version| it.to_string() == name))
        .collect())
}

/// The version that the cluster's unfinished upgrade is going to.
fn unfinished_version(global: &Global, wanted: &str) -> Result<Option<Version>, Fatal> {
    let Some(journal) = StateDir::locate(global.state_dir.as_deref())?.existing_journal()? else {
        return Ok(None);
    };
    for run in journal.runs()? {
        let run = journal.state(run)?;
        if run.pipeline == PIPELINE && run.cluster == wanted && !run.is_closed() {
            return Ok(run.inputs.get("version").and_then(|it| it.to_string().parse().ok()));
        }
    }
    Ok(None)
}
