//! The commands, a file each.

mod approve;
mod arguments;
mod check;
mod completions;
mod document;
mod graph;
mod list;
mod man;
mod plan;
mod rehearse;
mod report;
mod run;
mod schema;
mod show;
mod single_step;
mod snapshot;
mod status;
mod steps;
mod upgrade;

use std::ffi::OsString;

use arguments::Arguments;
use clap::{CommandFactory, FromArgMatches, Parser};
use replank_engine::Registry;
use serde_json::json;

use crate::cli::{Cli, Command, Output, without_secrets};
use crate::exit::{Exit, Fatal};
use crate::profile::Profile;
use crate::progress::{eprint, lost_output, note_printed, print};

/// Runs the command that the process was given.
pub(crate) fn main(registry: &Registry) -> Exit {
    let parsed = (Cli::command().try_get_matches())
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let exit = match parsed {
        Ok((cli, matches)) => execute(cli, &matches, registry),
        Err(error) => explain_usage(error),
    };
    let Some(lost) = lost_output() else { return exit };
    eprint(lost.render());
    if exit == Exit::Done { lost.exit() } else { exit }
}

/// To clap, `--help` and `--version` are errors too.
fn explain_usage(error: clap::Error) -> Exit {
    if !error.use_stderr() {
        note_printed(error.print());
        return Exit::Done;
    }
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    without_secrets(error, &Vec::from_iter(words)).print().ok();
    Exit::Invalid
}

fn execute(cli: Cli, matches: &clap::ArgMatches, registry: &Registry) -> Exit {
    crate::logging::start(cli.global.debug);
    let runs = connects(&cli.command) || matches!(cli.command, Command::Rehearse(_));
    let output = cli.global.output;
    with_profile(cli, matches).and_then(|cli| dispatch(cli, registry)).unwrap_or_else(|fatal| {
        eprint(fatal.render());
        // A program that reads the events can count on this last line, however the command ends.
        if runs && output == Output::Json {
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

fn connects(command: &Command) -> bool {
    matches!(command, Command::Upgrade(_) | Command::Run { help: false, .. } | Command::Plan { .. })
}

/// A profile's connection is read as flags, so that both are held to the same rules.
fn with_profile(mut cli: Cli, matches: &clap::ArgMatches) -> Result<Cli, Fatal> {
    let Some(file) = cli.global.profile_file.clone() else { return Ok(cli) };
    let profile = Profile::read(&file)?;
    // No other command needs the profile's secrets.
    if connects(&cli.command) || matches!(cli.command, Command::Snapshot { .. }) {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        words.splice(1..1, profile.flags(matches)?.into_iter().map(OsString::from));
        cli = Cli::try_parse_from(words).map_err(|error| {
            let said = error.render().to_string();
            let reason =
                said.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            Fatal::invalid(
                format!("{file}: {reason}"),
                "each key of `connection` stands for the flag of its name",
            )
        })?;
    }
    cli.global.profile = profile;
    Ok(cli)
}

fn dispatch(Cli { command, global }: Cli, registry: &Registry) -> Result<Exit, Fatal> {
    match command {
        Command::Upgrade(args) => upgrade::upgrade(&args, &global, registry),
        Command::Run { pipeline: Some(name), options, shorthands, help: false } => {
            let arguments = Arguments::of(&global.profile, shorthands.inputs(), &options.inputs)?;
            run::run(&name, arguments, &options, &global, registry)
        }
        Command::Run { pipeline, .. } => list::help(pipeline.as_deref(), registry),
        Command::Plan { pipeline, inputs, shorthands } => {
            let arguments = Arguments::of(&global.profile, shorthands.inputs(), &inputs)?;
            plan::plan(&pipeline, arguments, &global, registry)
        }
        Command::Rehearse(args) => rehearse::rehearse(&args, &global, registry),
        Command::Check { pipelines, inputs } => {
            check::check(&pipelines, &inputs, &global, registry)
        }
        Command::List => Ok(list::list(global.output, registry)),
        Command::Show { pipeline, to } => {
            show::show(&pipeline, to.as_deref(), global.output, registry)
        }
        Command::Steps { name } => steps::steps(name.as_deref(), global.output, registry),
        Command::Graph { pipeline, format, depth } => {
            graph::graph(&pipeline, format, depth, global.output, registry)
        }
        Command::Schema => Ok(schema::schema(registry)),
        Command::Approve { run, step } => approve::approve(run, step.as_deref(), &global),
        Command::Report { run, format, to } => {
            report::report(run, format, to.as_deref(), &global, registry)
        }
        Command::Snapshot { to } => snapshot::snapshot(to.as_deref(), &global),
        Command::Status { run } => status::status(run, &global),
        Command::Completions { shell } => completions::completions(shell),
        Command::Man { to } => man::man(to.as_deref()),
    }
}

fn runtime() -> Result<tokio::runtime::Runtime, Fatal> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| {
        Fatal::new(Exit::Failed, format!("cannot start: {error}"), "check the limits on open files")
    })
}
