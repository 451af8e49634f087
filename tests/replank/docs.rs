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

#[test]
fn every_workflow_in_the_manual_rehearses() {
    let pages = fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root().join("README.md")]);
    let mut found = 0;
    for page in pages.map(|page| fs::read_to_string(page).unwrap()) {
        for block in page.split("```yaml\n").skip(1) {
            Desk::new()
                .file("w.yaml", block.split("```").next().unwrap())
                .run("rehearse w.yaml")
                .expect(0, &["Harm: none"]);
            found += 1;
        }
    }
    assert!(found >= 2);
}
