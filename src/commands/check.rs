//! `replank check`.

use replank_engine::{Pipeline, Registry};
use serde_json::json;

use crate::cli::Output;
use crate::exit::{Exit, Fatal};
use crate::progress::{eprint, print};
use crate::workflows::Workflows;

pub(super) fn check(pipelines: &[String], output: Output, registry: &Registry) -> Exit {
    let mut exit = Exit::Done;
    for name in pipelines {
        let problems = Pipeline::check(name, &Workflows, registry).err();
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
    exit
}
