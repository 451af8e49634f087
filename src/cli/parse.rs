//! Reads the command line. A pipeline's flags are known only once the pipeline is, so it may be read twice.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, FromArgMatches};
use replank_engine::{Given, Pipeline};
use replank_kubernetes::kind::ConnectionFlags;
use secrecy::SecretString;

use super::definition::{
    self, NAMING_A_CLUSTER, connection_flags, connects, flags_of, is_secret, steers,
};
use super::first_reading::FirstReading;
use super::input_flags::{InputFlags, spellings_of};
use super::usage::without_secrets;
use super::{Cli, InputArgs, KindFlag, Output, RehearseArgs, UPGRADE};
use crate::App;
use crate::exit::Fatal;
use crate::profile::Profile;
use crate::progress::{eprint, printable};

/// Why no command is run.
pub(crate) enum Unparsed {
    /// To clap, `--help` and `--version` are errors too.
    Usage(clap::Error),
    /// The pipeline or the profile has mistakes. The flag says whether a program waits for a run's last event.
    Invalid(Fatal, bool),
}

pub(crate) fn parse(mut words: Vec<OsString>, app: &App) -> Result<Cli, Unparsed> {
    let accepted = definition::accepted(app);
    let plain = definition::with_shared_flags(accepted.clone(), app, None);
    let mut parsed = plain.clone().try_get_matches_from(&words);
    let reading = parsed.as_ref().is_err_and(may_concern_inputs);
    let (command, flags) = match reading.then(|| FirstReading::of(&words, &accepted, app)).flatten()
    {
        Some(reading) => {
            let wants_json = reading.flag("output") == Some(Output::Json) && !reading.asks_for_help;
            let (command, flags) = with_inputs(accepted, &reading, app)
                .map_err(|fatal| Unparsed::Invalid(fatal, wants_json))?;
            parsed = command.clone().try_get_matches_from(&words);
            (command, flags)
        }
        None => (plain.clone(), InputFlags::default()),
    };
    let secret_flags = secret_flags(&command);
    let typed = words.clone();
    let usage = |error| Unparsed::Usage(without_secrets(error, &typed, &secret_flags));
    let mut matches = parsed.map_err(usage)?;
    let own_flags = own_flags(&matches, &plain);
    let kind_flags = kind_flags(&own_flags, app);

    let mut profile = Profile::default();
    if let Some(file) = matches.get_one::<String>("profile_file") {
        let cli = Cli::from_arg_matches(&matches).map_err(usage)?;
        let invalid = |problems| Unparsed::Invalid(Fatal::Workflow(problems), cli.gives_events());
        profile = Profile::read(file, &connection_flags(app)).map_err(invalid)?;
        // Its connection is read as flags, so that both are held to the same rules. No other command needs its secrets.
        let name = matches.subcommand_name().unwrap_or_default();
        if connects(name) || steers(name) {
            let is_wanted = |flag: &clap::Arg| {
                connects(name) || NAMING_A_CLUSTER.contains(&flag.get_id().as_str())
            };
            let flags = profile.flags(&matches, is_wanted).map_err(invalid)?;
            words.splice(1..1, flags.into_iter().map(OsString::from));
            matches = command.clone().try_get_matches_from(words).map_err(usage)?;
        }
    }

    let mut cli = Cli::from_arg_matches(&matches).map_err(usage)?;
    let global = &mut cli.global;
    let secrets = command.get_arguments().filter(|flag| is_secret(flag));
    global.secrets = (secrets
        .filter_map(|it| matches.get_one::<SecretString>(it.get_id().as_str())))
    .cloned()
    .collect();
    global.input_flags = matches.subcommand().map(|(_, own)| flags.read(own)).unwrap_or_default();
    if let super::Command::Rehearse(args) = &mut cli.command {
        if args.through_minors {
            let message =
                format!("--through-minors is for `{UPGRADE}`, and not for `{}`", args.pipeline);
            let refusal = || Unparsed::Invalid(Fatal::invalid(message, "leave it out"), false);
            args.pipeline = app.through_minors_of(&args.pipeline).ok_or_else(refusal)?.to_owned();
        }
        global.input_flags.extend(args.flags());
        profile.has_stand_ins = args.stand_in_secrets;
    }
    global.own_flags = own_flags;
    global.connection_flags = ConnectionFlags::new(matches, global.connection.ca_file.clone());
    (global.profile, global.kind_flags, global.secret_flags) = (profile, kind_flags, secret_flags);
    Ok(cli)
}

fn may_concern_inputs(error: &clap::Error) -> bool {
    let word = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    error.kind() == ErrorKind::DisplayHelp
        || (error.kind() == ErrorKind::UnknownArgument && word.starts_with('-'))
}

/// The command line of one pipeline, with the flags that it has on any kind of cluster.
fn with_inputs(
    root: Command,
    reading: &FirstReading,
    app: &App,
) -> Result<(Command, InputFlags), Fatal> {
    let FirstReading { command, pipeline: name, .. } = reading;
    let pipelines = app.variants(name, &chosen_workflows(reading, app), None)?;
    let chosen: Option<String> = reading.flag("kind");
    let kind = match &pipelines[..] {
        [only] => only.kind(),
        _ => chosen.as_deref(),
    };
    let mut flags = InputFlags::of(&pipelines, &root, command, app, kind);
    if name != UPGRADE && reading.unknown.iter().any(|(flag, _)| !flags.has(flag)) {
        flags.tolerate(&app.variants(UPGRADE, &Given::default(), None).unwrap_or_default(), app);
    }
    let root = match pipelines.first().filter(|_| reading.asks_for_help && command != name) {
        Some(first) => {
            app.workflows(None).hidden_by(name).into_iter().for_each(eprint);
            let usage = format!("replank {command} {name} [INPUTS] [OPTIONS]");
            let notes = printable(&notes(&pipelines, &flags, command));
            let root = root.mut_subcommand(command, |it| {
                (it.mut_args(|flag| flag.hide(true)).about(printable(first.description())))
                    .override_usage(usage)
                    .after_help(notes)
            });
            flags.add_to(root, command)
        }
        None => definition::with_shared_flags(flags.add_to(root, command), app, kind),
    };
    Ok((root, flags))
}

/// An input that is a workflow brings inputs of its own. Mistakes are left for the command to report.
fn chosen_workflows(reading: &FirstReading, app: &App) -> Given {
    let profile = reading.flag::<String>("profile_file");
    let profile = profile.and_then(|file| Profile::read(&file, &connection_flags(app)).ok());
    // No secret names a workflow.
    let mut profile = profile.unwrap_or_default();
    profile.has_stand_ins = true;
    let flags = reading.unknown.iter().filter_map(|(flag, words)| {
        Some((flag.strip_prefix("--")?.replace('-', "_"), words.first()?.clone()))
    });
    (InputArgs::from_arg_matches(&reading.matches).ok())
        .and_then(|args| args.given(&profile, &flags.collect()).ok())
        .unwrap_or_default()
}

/// What follows the inputs in a pipeline's help.
fn notes(pipelines: &[Pipeline], flags: &InputFlags, command: &str) -> String {
    let line = |heading: &str, names: &mut dyn Iterator<Item = &str>| {
        let mut seen = std::collections::BTreeSet::new();
        let names = Vec::from_iter(names.filter(|name| seen.insert(*name)));
        (!names.is_empty()).then(|| format!("{heading}: {}", names.join(", ")))
    };
    let mut tunable = pipelines.iter().flat_map(|pipeline| {
        pipeline.inputs().iter().map(|it| &*it.name).filter(|it| pipeline.is_tunable(it))
    });
    let is_an_option = |input: &&str| command == "rehearse" && RehearseArgs::INPUTS.contains(input);
    let mut without_flag =
        flags.without_flag.iter().map(String::as_str).filter(|it| !is_an_option(it));
    let lines = [
        line("Only with --set KEY=VALUE", &mut without_flag),
        line("May change on resume", &mut tunable),
        line("Hooks", &mut pipelines.iter().flat_map(Pipeline::hook_names)),
        Some(format!("For the options, see `replank {command} --help`.")),
    ];
    Vec::from_iter(lines.into_iter().flatten()).join("\n\n")
}

fn secret_flags(root: &Command) -> Vec<String> {
    let flags = [root].into_iter().chain(root.get_subcommands()).flat_map(Command::get_arguments);
    flags.filter(|flag| is_secret(flag)).flat_map(spellings_of).collect()
}

fn own_flags(matches: &ArgMatches, root: &Command) -> Vec<String> {
    let Some((name, matches)) = matches.subcommand() else { return Vec::new() };
    let of_command = root.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
    let is_typed = |flag: &&clap::Arg| {
        matches.ids().any(|id| id == flag.get_id())
            && matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let typed = root.get_arguments().chain(of_command).filter(is_typed);
    typed.filter_map(|flag| Some(flag.get_long()?.to_owned())).collect()
}

fn kind_flags(own_flags: &[String], app: &App) -> Vec<KindFlag> {
    let typed = app.kinds.iter().flat_map(|kind| {
        let is_typed = |flag: &clap::Arg| own_flags.iter().any(|it| flag.get_long() == Some(it));
        let flags = flags_of(&**kind).into_iter().filter(is_typed);
        flags.filter_map(|flag| {
            Some(KindFlag { kind: kind.name(), flag: spellings_of(&flag).into_iter().next()? })
        })
    });
    typed.collect()
}
