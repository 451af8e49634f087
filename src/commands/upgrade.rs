//! `replank upgrade`: `replank run upgrade`, which asks first at a terminal, and can go through several versions.

mod through_minors;

use replank_engine::Version;

use super::arguments::{Arguments, refuse_flags_of_other_kinds};
use super::recognise::{no_cluster, recognise};
use crate::cli::{Global, UPGRADE, UpgradeArgs};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::machine::terminal;
use crate::progress::eprint;
use crate::{App, Kind};

pub(super) fn upgrade(args: &UpgradeArgs, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let mut arguments = Arguments::of(&args.options.inputs, global)?;
    if !arguments.given.has("version") {
        let help = "give the version to upgrade to, as in -k 1.34.3";
        return Err(Fatal::invalid("`upgrade` needs --upgrade-version", help));
    }
    let mut connection = Connection::open(global, app)?;
    let kind = check_upgrade(&arguments, &mut connection, global, app)?;
    let given = &mut arguments.given;
    if !(args.options.answers.yes || args.dry_run || given.has("confirm"))
        && terminal::someone_is_there()
    {
        given.set("confirm", "true");
    }
    match (args.through_minors, kind.pipeline_through_minors()) {
        (false, _) => run_or_plan(UPGRADE, arguments, connection, args, global, app),
        (true, None) => through_minors::upgrade(arguments, connection, kind, args, global, app),
        (true, Some(pipeline)) => {
            if !args.via.is_empty() {
                given
                    .set("via", &Vec::from_iter(args.via.iter().map(Version::to_string)).join(","));
            }
            run_or_plan(pipeline, arguments, connection, args, global, app)
        }
    }
}

/// Recognises the cluster, and has its kind look at the flags.
pub(crate) fn check_upgrade(
    arguments: &Arguments,
    connection: &mut Connection,
    global: &Global,
    app: &App,
) -> Result<Kind, Fatal> {
    let kind = recognise(UPGRADE, connection, global, app)?;
    refuse_flags_of_other_kinds(kind.name(), global)?;
    let notes =
        kind.check_upgrade(&global.connection_flags, &arguments.given, &connection.host())?;
    notes.into_iter().for_each(eprint);
    if connection.has_cluster() { Ok(kind) } else { Err(no_cluster(UPGRADE, app)) }
}

fn run_or_plan(
    pipeline: &str,
    arguments: Arguments,
    connection: Connection,
    args: &UpgradeArgs,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    match args.dry_run {
        true => super::plan::plan(pipeline, arguments, connection, global, app),
        false => super::run::run(pipeline, arguments, connection, &args.options, global, app),
    }
}
