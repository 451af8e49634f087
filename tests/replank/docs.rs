//! The manual is held to the product.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use replank::engine::{Declaration, Field};

use crate::desk::Desk;

fn root() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

fn reference() -> String {
    let mut page = "# Steps\n\nGenerated from the steps' declarations by `REPLANK_UPDATE_DOCS=1 tests/run docs`.\n".to_owned();
    for Declaration { name, description, effect, held, timeout, inputs, outputs, .. } in
        replank::App::new().registry().declarations()
    {
        let held = if *held { ", held" } else { "" };
        let timeout = timeout.map(|limit| format!(", times out after {limit}")).unwrap_or_default();
        let effect = format!("{effect:?}").to_lowercase();
        write!(page, "\n## `{name}`\n\n*{effect}{held}{timeout}.* {description}\n").unwrap();
        for (heading, fields) in [("Input", inputs.fields()), ("Output", outputs.fields())] {
            if !fields.is_empty() {
                write!(page, "\n| {heading} | Type | |\n|---|---|---|\n").unwrap();
            }
            for Field { name, ty, required, default, description, .. } in fields {
                let given = match default {
                    Some(default) => format!(", default `{default}`"),
                    None if *required || heading == "Output" => String::new(),
                    None => ", optional".to_owned(),
                };
                writeln!(page, "| `{name}` | {ty}{given} | {description} |").unwrap();
            }
        }
    }
    page
}

#[test]
fn the_step_reference_is_current() {
    let file = root().join("docs/steps.md");
    if std::env::var_os("REPLANK_UPDATE_DOCS").is_some() {
        fs::write(&file, reference()).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == reference(),
        "run REPLANK_UPDATE_DOCS=1 tests/run docs"
    );
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let files = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.extension().is_some_and(|it| it == "md"))
        .chain([root().join("README.md")])
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
}

#[test]
fn every_workflow_script_and_profile_in_the_manual_works() {
    let gate = "steps: { gate: { uses: core/gate, with: { file: s.rhai } } }";
    let mut found = 0;
    for (_, page) in pages() {
        for (kind, text) in
            page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
        {
            let desk =
                Desk::new().file("s.rhai", text).file("gate.yaml", gate).file("w.yaml", text);
            let line = match kind {
                "yaml" => "rehearse w.yaml",
                "yaml cluster" => "rehearse upgrade --cluster w.yaml",
                "yaml stubs" => "rehearse upgrade --cluster minimal --stubs w.yaml",
                "yaml profile" => "check upgrade --profile w.yaml",
                "rhai" if text.contains("(ctx)") => {
                    "rehearse upgrade --cluster minimal --hooks s.rhai"
                }
                "rhai" => "rehearse gate.yaml",
                _ => continue,
            };
            desk.file("gates.rhai", "").file("secrets/token", "a token").run(line).expect(0, &[]);
            found += 1;
        }
    }
    assert!(found >= 8, "{found}");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    for (file, page) in pages() {
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.starts_with("http")) {
            assert!(file.with_file_name(target).exists(), "{}: {target}", file.display());
        }
    }
}
