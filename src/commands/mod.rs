//! The commands, a file each.

mod check;
mod list;
mod rehearse;
mod run;
mod status;
mod upgrade;

use std::collections::BTreeMap;

use replank_engine::Registry;
use serde_json::json;

use crate::cli::{Cli, Command, InputArgs, Output};
use crate::exit::{Exit, Fatal};
use crate::progress::{eprint, print};

pub(crate) fn dispatch(Cli { command, global }: Cli, registry: &Registry) -> Exit {
    let runs = matches!(command, Command::Upgrade(_) | Command::Run { .. } | Command::Rehearse(_));
    let result = match command {
        Command::Upgrade(args) => upgrade::upgrade(&args, &global, registry),
        Command::Run { pipeline, options } => {
            run::run(&pipeline, BTreeMap::new(), &options, &global, registry)
        }
        Command::Rehearse(args) => rehearse::rehearse(&args, &global, registry),
        Command::Check { pipelines } => Ok(check::check(&pipelines, global.output, registry)),
        Command::List => list::list(global.output, registry),
        Command::Status { run } => status::status(run, &global),
    };
    result.unwrap_or_else(|fatal| {
        eprint(fatal.render());
        // A program that reads the events can count on this last line, however the command ends.
        if runs && global.output == Output::Json {
            let status = match fatal.exit() {
                Exit::Invalid => "invalid",
                Exit::Locked => "locked",
                Exit::Interrupted => "interrupted",
                _ => "failed",
            };
            let failure = json!({"path": "", "error": {"kind": "final", "message": fatal.message()}});
            print(json!({"event": "run_finished", "status": status, "outputs": {}, "failures": [failure]}));
        }
        fatal.exit()
    })
}

/// Adds what `--set` gives to the inputs that come from flags.
fn with_assignments(
    mut given: BTreeMap<String, String>,
    args: &InputArgs,
) -> Result<BTreeMap<String, String>, Fatal> {
    for assignment in &args.assignments {
        // The text is not repeated, since it may be a secret that lacks its name.
        let (name, value) = assignment
            .split_once('=')
            .ok_or_else(|| Fatal::invalid("a --set has no `=`", "write --set KEY=VALUE"))?;
        given.insert(name.to_owned(), value.to_owned());
    }
    Ok(given)
}

fn runtime(paused: bool) -> Result<tokio::runtime::Runtime, Fatal> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    // A rehearsal's runtime has no I/O driver, so it could not open a socket if it tried.
    if paused {
        builder.enable_time().start_paused(true)
    } else {
        builder.enable_all()
    };
    builder.build().map_err(|error| {
        Fatal::new(Exit::Failed, format!("cannot start: {error}"), "check the limits on open files")
    })
}
