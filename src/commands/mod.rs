//! The commands, a file each.

mod approve;
mod arguments;
mod check;
mod completions;
mod document;
mod fleet;
mod graph;
mod launch;
mod list;
mod man;
mod plan;
mod recognise;
mod rehearse;
mod report;
mod resume_command;
mod route;
mod run;
mod schema;
mod show;
mod single_step;
mod snapshot;
mod status;
mod steer;
mod steps;
mod test;
mod upgrade;

pub(crate) use arguments::Arguments;
pub(crate) use launch::Launch;
use serde_json::json;
pub(crate) use upgrade::check_upgrade;

use crate::App;
use crate::cli::{Cli, Command, Unparsed, parse};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::progress::{eprint, lost_output, note_printed, print};

/// Runs the command that the process was given.
pub(crate) fn main(app: &App) -> Exit {
    let exit = match parse(std::env::args_os().collect(), app) {
        Ok(cli) => {
            crate::logging::start(cli.global.debug);
            let gives_events = cli.gives_events();
            dispatch(cli, app).unwrap_or_else(|fatal| give_up(&fatal, gives_events))
        }
        Err(Unparsed::Invalid(fatal, gives_events)) => give_up(&fatal, gives_events),
        Err(Unparsed::Usage(error)) if error.use_stderr() => {
            error.print().ok();
            Exit::Invalid
        }
        Err(Unparsed::Usage(help)) => {
            note_printed(help.print());
            Exit::Done
        }
    };
    let Some(lost) = lost_output() else { return exit };
    eprint(lost.render());
    if exit == Exit::Done { lost.exit() } else { exit }
}

fn give_up(fatal: &Fatal, gives_events: bool) -> Exit {
    eprint(fatal.render());
    // A program that reads the events can count on this last line, however the command ends.
    if gives_events {
        let status = match fatal.exit() {
            Exit::Invalid => "invalid",
            Exit::Refused => "refused",
            Exit::Locked => "locked",
            Exit::Interrupted => "interrupted",
            _ => "failed",
        };
        let failure = json!({"path": "", "error": {"kind": "final", "message": fatal.message()}});
        print(
            json!({"event": "run_finished", "status": status, "outputs": {}, "failures": [failure]}),
        );
    }
    fatal.exit()
}

pub(crate) fn dispatch(Cli { command, global }: Cli, app: &App) -> Result<Exit, Fatal> {
    let (global, registry) = (&global, app.registry());
    match command {
        Command::Upgrade(args) => upgrade::upgrade(&args, global, app),
        Command::Route { format, inputs } => route::route(&inputs, format, global, app),
        Command::Run { pipeline, options } => {
            let arguments = Arguments::of(&options.inputs, global)?;
            run::run(&pipeline, arguments, Connection::open(global, app)?, &options, global, app)
        }
        Command::Plan { pipeline, inputs } => {
            let arguments = Arguments::of(&inputs, global)?;
            plan::plan(&pipeline, arguments, Connection::open(global, app)?, global, app)
        }
        Command::Rehearse(args) => rehearse::rehearse(&args, global, app),
        Command::Fleet(command) => fleet::fleet(&command, global, app),
        Command::Test(args) => test::test(&args, global, app),
        Command::Check { pipelines, inputs } => check::check(&pipelines, &inputs, global, app),
        Command::List => Ok(list::list(global, app)),
        Command::Show { pipeline, to } => show::show(&pipeline, to.as_deref(), global, app),
        Command::Steps { name } => steps::steps(name.as_deref(), global.output, registry),
        Command::Graph { pipeline, format, depth } => {
            graph::graph(&pipeline, format, depth, global, app)
        }
        Command::Schema { of } => Ok(schema::schema(of, global, app)),
        Command::Approve { run, step } => approve::approve(run, step.as_deref(), global, app),
        Command::Pause => steer::pause(global, app),
        Command::Skip { node } => steer::skip(&node, global, app),
        Command::Report { run, format, to } => {
            report::report(run, format, to.as_deref(), global, registry)
        }
        Command::Snapshot { to } => snapshot::snapshot(to.as_deref(), global, app),
        Command::Status { run, watch } => status::status(run, watch, global, app),
        Command::Completions { shell } => completions::completions(shell, app),
        Command::Man { to } => man::man(to.as_deref(), app),
    }
}

pub(crate) fn runtime() -> Result<tokio::runtime::Runtime, Fatal> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| {
        Fatal::new(Exit::Failed, format!("cannot start: {error}"), "check the limits on open files")
    })
}
