//! `replank list`, and `replank run NAME --help`.

use clap::CommandFactory;
use replank_engine::{BUILT_IN, Given, Pipeline, Registry, Sources};
use serde_json::json;

use super::steps::{field_json, fields_text};
use crate::cli::{Cli, Output};
use crate::exit::{Exit, Fatal};
use crate::progress::{eprint, print, printable};
use crate::workflows::Workflows;

/// One pipeline's mistakes do not hide the others.
pub(super) fn list(output: Output, registry: &Registry) -> Exit {
    let chosen = Workflows.pipelines();
    let width = chosen.keys().map(String::len).max().unwrap_or(0);
    for (name, file) in
        Workflows::every_pipeline().iter().filter(|(name, file)| chosen.get(name) == Some(file))
    {
        Workflows::hidden_by(name).into_iter().for_each(eprint);
        let pipeline = Pipeline::load(name, Given::default(), &Workflows, registry).ok();
        let description = pipeline.as_ref().map(Pipeline::description);
        let own_file = Some(file).filter(|file| !file.starts_with(BUILT_IN));
        if output == Output::Json {
            let inputs =
                pipeline.as_ref().map(|it| Vec::from_iter(it.inputs().iter().map(field_json)));
            print(
                json!({"name": name, "description": description, "inputs": inputs, "file": own_file, "valid": pipeline.is_some()}),
            );
            continue;
        }
        let broken = format!("It has mistakes, which `replank check {name}` shows.");
        let summary = description.unwrap_or(&broken).lines().next().unwrap_or_default();
        let place = own_file.map(|file| format!(" ({file})")).unwrap_or_default();
        print(printable(&format!("{name:width$}  {summary}{place}")));
    }
    Exit::Done
}

pub(super) fn help(name: Option<&str>, registry: &Registry) -> Result<Exit, Fatal> {
    let Some(name) = name else {
        let mut cli = Cli::command();
        cli.build();
        cli.find_subcommand_mut("run").map(clap::Command::print_help);
        return Ok(Exit::Done);
    };
    let pipeline = super::arguments::load(name, &Given::default(), registry)?;
    let tunable = Vec::from_iter(
        pipeline.inputs().iter().map(|it| &*it.name).filter(|it| pipeline.is_tunable(it)),
    );
    let parts = [
        pipeline.description().to_owned(),
        format!("Usage: replank run {name} [--set KEY=VALUE]... [--inputs FILE] [OPTIONS]"),
        fields_text("Inputs", pipeline.inputs(), true),
        if tunable.is_empty() {
            String::new()
        } else {
            format!("May change on resume: {}", tunable.join(", "))
        },
        format!("Hooks: {}", Vec::from_iter(pipeline.hook_names()).join(", ")),
        "For the options, see `replank run --help`.".to_owned(),
    ];
    print(printable(
        &Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n"),
    ));
    Ok(Exit::Done)
}
