//! `--through-minors` for a kind that has no pipeline for it: one run for each minor version.
//!
//! The cluster tells how far they got, so the same command goes on from there.

use std::path::Path;
use std::time::Duration;

use replank_engine::{ErrorKind, Version};
use replank_kubernetes::kind::RouteRequest;
use replank_kubernetes::versions::minors_between;

use super::run_or_plan;
use crate::cli::{Global, UPGRADE, UpgradeArgs};
use crate::commands::arguments::Arguments;
use crate::commands::runtime;
use crate::commands::single_step::ask;
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::machine::Signals;
use crate::progress::eprint;
use crate::state::StateDir;
use crate::{App, Kind};

/// Long enough for the runtime to pass on a signal that has already come.
const A_MOMENT: Duration = Duration::from_millis(10);

pub(super) fn upgrade(
    mut arguments: Arguments,
    connection: Connection,
    kind: Kind,
    args: &UpgradeArgs,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let Some(Ok(target)) = arguments.given.text("version").map(str::parse::<Version>) else {
        // The pipeline says what is wrong.
        return run_or_plan(UPGRADE, arguments, connection, args, global, app);
    };
    if let Some(late) = args.via.iter().find(|it| minors_between(it, &target) < 1) {
        let help = "--via names releases of the minor versions before the last";
        return Err(Fatal::invalid(format!("--via {late} is not on the way to {target}"), help));
    }
    let runtime = runtime()?;
    let mut signals = runtime.block_on(async { Signals::listen() }).map_err(|error| {
        let message = format!("cannot listen for signals: {error}");
        Fatal::new(Exit::Failed, message, "check the limits on open files")
    })?;
    let request = RouteRequest {
        target: target.clone(),
        via: args.via.clone(),
        inputs: arguments.given.clone(),
    };
    let asked = kind.clone();
    let route = ask(connection.host(), Some(&mut signals), move |context| async move {
        asked.route(&context, &request).await
    })?;
    let mut route = route.map_err(|error| Fatal::Plain {
        exit: if error.kind == ErrorKind::Refused { Exit::Invalid } else { Exit::Failed },
        message: error.message,
        help: error.help,
    })?;
    // A run that died just after the cluster reached its version has a little left to do.
    if route.from < target
        && route.hops.first() != Some(&route.from)
        && !args.options.answers.fresh
        && unfinished_version(global, &connection.cluster.name)?.as_ref() == Some(&route.from)
    {
        route.hops.insert(0, route.from.clone());
    }

    let folder = route.folder_input.and_then(|input| Some((input, arguments.given.path(input)?)));
    let way: Vec<String> = route.hops.iter().map(Version::to_string).collect();
    let mut opened = Some(connection);
    for (number, version) in (1..).zip(&way) {
        if runtime.block_on(async { tokio::time::timeout(A_MOMENT, signals.next()).await.is_ok() })
        {
            let help = "run the same command again to go on";
            return Err(Fatal::new(Exit::Interrupted, "stopped between two runs", help));
        }
        eprint(format!(
            "Run {number} of {}: to {version}, on the way {}",
            way.len(),
            way.join(" > ")
        ));
        arguments.given.set("version", version);
        if let Some((input, folder)) = &folder {
            arguments.given.set(input, &Path::new(folder).join(version).to_string_lossy());
        }
        // A kind's clients remember what one run has seen.
        let mut connection = opened.take().map_or_else(|| Connection::open(global, app), Ok)?;
        connection.kind = Some(kind.clone());
        match run_or_plan(UPGRADE, arguments.clone(), connection, args, global, app)? {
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

/// The version that the cluster's unfinished upgrade is going to.
fn unfinished_version(global: &Global, wanted: &str) -> Result<Option<Version>, Fatal> {
    let Some(journal) = StateDir::locate(global.state_dir.as_deref())?.existing_journal()? else {
        return Ok(None);
    };
    for run in journal.runs()? {
        let run = journal.state(run)?;
        if run.pipeline == UPGRADE && run.cluster == wanted && !run.is_closed() {
            return Ok(run.inputs.get("version").and_then(|it| it.to_string().parse().ok()));
        }
    }
    Ok(None)
}
