//! `replank list`.

use replank_engine::{BUILT_IN, Pipeline, Sources};
use serde_json::json;

use super::arguments::variants;
use super::steps::field_json;
use crate::App;
use crate::cli::{Global, Output};
use crate::exit::Exit;
use crate::pipelines::inputs_of_any;
use crate::progress::{print, printable};

/// One pipeline's mistakes do not hide the others. `--kind` leaves out those of other kinds.
pub(super) fn list(global: &Global, app: &App) -> Exit {
    let workflows = app.workflows(None);
    let chosen = workflows.pipelines();
    let width = chosen.keys().map(String::len).max().unwrap_or(0);
    for (name, file) in
        workflows.every_pipeline().iter().filter(|(name, file)| chosen.get(name) == Some(file))
    {
        let variants = variants(name, global, app).unwrap_or_default();
        let kinds = Vec::from_iter(variants.iter().filter_map(Pipeline::kind));
        if global.kind.as_deref().is_some_and(|kind| kinds.iter().any(|it| *it != kind)) {
            continue;
        }
        let description = variants.first().map(Pipeline::description);
        let own_file = Some(file).filter(|file| !file.starts_with(BUILT_IN));
        if global.output == Output::Json {
            let inputs = Vec::from_iter(inputs_of_any(&variants).iter().map(field_json));
            print(json!({
                "name": name, "description": description, "inputs": description.map(|_| inputs),
                "kinds": kinds, "file": own_file, "valid": description.is_some(),
            }));
            continue;
        }
        let broken = format!("It has mistakes, which `replank check {name}` shows.");
        let summary = description.unwrap_or(&broken).lines().next().unwrap_or_default();
        let place = own_file.map(|file| format!(" ({file})")).unwrap_or_default();
        print(printable(&format!("{name:width$}  {summary}{place}")));
    }
    Exit::Done
}
