//! The whole command line: replank's own flags, those of each kind of cluster, and what each command's help shows.

use std::any::TypeId;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Args, Command, CommandFactory};
use replank_engine::Given;
use replank_kubernetes::ClusterKind;
use secrecy::SecretString;

use super::input_flags::InputFlags;
use super::{Cli, ConnectionArgs, ROUTE, UPGRADE};
use crate::App;

/// Every command accepts the shared flags, so that one list of them can serve a whole script. None is shown yet.
pub(super) fn accepted(app: &App) -> Command {
    let names = PossibleValuesParser::new(app.kinds.iter().map(|kind| kind.name()));
    (Cli::command().mut_arg("kind", |flag| flag.value_parser(names)))
        .args(app.kinds.iter().flat_map(|kind| flags_of(&**kind)))
        .mut_args(|flag| flag.hide(true))
}

/// Shows in each command's help the shared flags that it uses. With a `kind`, those of the others are left out.
pub(super) fn with_shared_flags(command: Command, app: &App, kind: Option<&str>) -> Command {
    let others = app.kinds.iter().filter(|it| kind.is_some_and(|kind| kind != it.name()));
    let foreign = Vec::from_iter(others.flat_map(|kind| flags_of(&**kind)));
    let shared =
        Vec::from_iter(command.get_arguments().filter(|it| !foreign.contains(it)).cloned());
    let with_used = |command: Command, name: &str| {
        let used = shared.iter().filter(|flag| uses(name, flag.get_id().as_str()));
        command.args(used.map(|flag| flag.clone().hide(false)))
    };
    command.mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        with_used(command, &name).mut_subcommands(|inner| {
            let name = format!("{name} {}", inner.get_name());
            with_used(inner, &name)
        })
    })
}

fn uses(command: &str, flag: &str) -> bool {
    let runs = matches!(command, "upgrade" | "route" | "run" | "plan" | "rehearse");
    match flag {
        "output" => !matches!(command, "snapshot" | "schema" | "report" | "completions" | "man"),
        "state_dir" => {
            matches!(command, "upgrade" | "run" | "fleet run" | "approve" | "status" | "report")
        }
        "profile_file" => runs || steers(command) || matches!(command, "snapshot" | "check"),
        "kind" => {
            runs || matches!(command, "snapshot" | "check" | "list" | "show" | "graph" | "schema")
        }
        "verbose" => runs || matches!(command, "test" | "fleet run" | "fleet rehearse"),
        "debug" => {
            runs || steers(command) || command == "snapshot" || command.starts_with("fleet ")
        }
        _ if steers(command) => NAMING_A_CLUSTER.contains(&flag),
        _ => connects(command),
    }
}

/// All that a command needs to reach the Kubernetes API.
pub(super) const NAMING_A_CLUSTER: [&str; 3] = ["context", "kubeconfig", "api_model"];

/// Whether the command reaches a real cluster, to run something there.
pub(super) fn connects(command: &str) -> bool {
    matches!(command, "upgrade" | "route" | "run" | "plan" | "snapshot")
}

/// Whether it reaches a run through its cluster.
pub(super) fn steers(command: &str) -> bool {
    matches!(command, "status" | "approve" | "pause" | "skip")
}

/// As man pages and completions give it, with the inputs of `upgrade` and `route`.
pub(crate) fn documented(app: &App) -> Command {
    let with_inputs = |command: Command, name: &str| {
        let pipelines = app.variants(name, &Given::default(), None).unwrap_or_default();
        InputFlags::of(&pipelines, &command, name, app, None).add_to(command, name)
    };
    with_shared_flags([UPGRADE, ROUTE].into_iter().fold(accepted(app), with_inputs), app, None)
}

pub(super) fn flags_of(kind: &dyn ClusterKind) -> Vec<Arg> {
    let heading = format!("Connection, for {} clusters", kind.name());
    let command = kind.flags(Command::new(kind.name()));
    command.get_arguments().map(|flag| flag.clone().global(true).help_heading(&heading)).collect()
}

/// The flags that a profile's `connection` can hold.
pub(crate) fn connection_flags(app: &App) -> Vec<Arg> {
    let common = ConnectionArgs::augment_args(Command::new("connection"));
    let of_kinds = app.kinds.iter().flat_map(|kind| flags_of(&**kind));
    common.get_arguments().cloned().chain(of_kinds).collect()
}

pub(super) fn is_secret(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == TypeId::of::<SecretString>()
}
