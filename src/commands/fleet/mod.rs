//! `replank fleet`.

mod plan;
mod rehearse;
mod run;
mod status;

use crate::App;
use crate::cli::{FleetCommand, Global};
use crate::exit::{Exit, Fatal};
use crate::fleet::run_in_pod;

pub(super) fn fleet(command: &FleetCommand, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let of_one = ["state-dir", "output", "verbose", "debug"];
    if let Some(flag) = global.own_flags.iter().find(|it| !of_one.contains(&it.as_str())) {
        let help = "give it in the profile of each cluster that needs it";
        return Err(Fatal::invalid(
            format!("--{flag} is for one cluster, and not for a fleet"),
            help,
        ));
    }
    match command {
        FleetCommand::Status(args) => status::status(args, global, app),
        FleetCommand::Plan(args) => plan::plan(args, global, app),
        FleetCommand::Rehearse(args) => rehearse::rehearse(args, global, app),
        FleetCommand::Run(args) => run::run(args, global, app),
        FleetCommand::Job { root } => run_in_pod(root, app),
    }
}
