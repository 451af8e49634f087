//! `replank check`.

use std::path::Path;

use replank_engine::{Problems, Registry, Sources, check_script, on_every_core};
use serde_json::json;

use super::arguments::Arguments;
use crate::cli::{Global, InputArgs, Output};
use crate::exit::{Exit, Fatal};
use crate::migrations::shelf;
use crate::progress::{eprint, print};
use crate::workflows::Workflows;

pub(super) fn check(
    pipelines: &[String],
    args: &InputArgs,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    let (mut exit, output) = (Exit::Done, global.output);
    let arguments = Arguments::of(&global.profile, Default::default(), args)?;
    let check_one = |name: &String| {
        let mut arguments = arguments.clone();
        match shelf().check(Path::new(name), registry) {
            Some(migrations) if !Workflows.pipelines().contains_key(name) => migrations,
            _ if name.ends_with(".rhai") => check_script(name, &Workflows, registry),
            _ => arguments.load(name, &global.profile, registry).and_then(|pipeline| {
                let inputs = pipeline.check_inputs(&arguments.given);
                Problems::join(arguments.hook_up(pipeline), inputs).map(drop)
            }),
        }
    };
    for (name, checked) in pipelines.iter().zip(on_every_core(pipelines, check_one)) {
        let problems = checked.err();
        exit = if problems.is_some() { Exit::Invalid } else { exit };
        match (output, problems) {
            (Output::Human, None) => print(format!("{name}: ok")),
            (Output::Human, Some(problems)) => eprint(Fatal::from(problems).render()),
            (Output::Json, problems) => {
                let problems = problems.iter().flat_map(|problems| problems.iter()).map(|problem| {
                    let (file, line) = problem.place().unzip();
                    json!({"file": file, "line": line, "message": problem.message(), "help": problem.advice()})
                });
                print(json!({"pipeline": name, "problems": problems.collect::<Vec<_>>()}));
            }
        }
    }
    Ok(exit)
}
