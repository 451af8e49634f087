//! The manual is held to the product.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use replank::engine::{Declaration, Field};

use crate::workdir::Workdir;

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
    (["docs", "docs/contributing"].into_iter())
        .flat_map(|folder| fs::read_dir(root().join(folder)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().is_some_and(|it| it == "md"))
        .chain(["README.md", "CHANGELOG.md"].map(|name| root().join(name)))
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
}

/// Each code block's label, such as `yaml profile`, and its text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A folder with the files that the page tells its reader to save: the blocks with a label such as `yaml NAME.yaml`.
fn readers_folder(page: &str) -> Workdir {
    let snapshot = "{format: 1, version: 1.33.4, kubeadm: true, pools: [{name: web, count: 1}]}";
    let files = blocks(page).filter_map(|(label, text)| Some((label.split_once(' ')?.1, text)));
    (files.filter(|(name, _)| name.contains('.')))
        .fold(Workdir::new().file("prod.json", snapshot), |workdir, (name, text)| {
            workdir.file(name, text)
        })
}

#[test]
fn every_workflow_script_and_profile_in_the_manual_works() {
    let gate = "steps: { gate: { uses: core/gate, with: { file: s.rhai } } }";
    let mut found = 0;
    for (_, page) in pages() {
        for (label, text) in blocks(&page) {
            let line = match label {
                "yaml" => "rehearse w.yaml",
                "yaml cluster" => "rehearse upgrade --cluster w.yaml",
                "yaml stubs" => "rehearse gate.yaml --stubs w.yaml",
                "yaml profile" => "check upgrade --profile w.yaml",
                "rhai" => "rehearse gate.yaml",
                _ => continue,
            };
            let workdir = (readers_folder(&page).file("w.yaml", text).file("gate.yaml", gate))
                .file("s.rhai", if label == "rhai" { text } else { "true" });
            workdir
                .file("gates.rhai", "")
                .file("secrets/token", "a token")
                .run(line)
                .expect(0, &[]);
            found += 1;
        }
    }
    assert!(found >= 6, "{found}");
}

#[test]
fn the_fleet_of_the_manual_is_understood() {
    let page = read("docs/fleets.md");
    let (_, fleet) = blocks(&page).find(|(label, _)| *label == "yaml fleet").unwrap();
    let files = ["dev.yaml", "prod-berlin.yaml", "prod-oslo.yaml", "error-rate.rhai"];
    let workdir = Workdir::new()
        .file("fleet.yaml", fleet.replace("{ profile", "{ snapshot: kubeadm, profile"));
    let workdir = files
        .iter()
        .fold(workdir, |it, file| it.file(file, if file.ends_with("rhai") { "true" } else { "" }));
    workdir.run("fleet rehearse fleet.yaml").expect(0, &["on a fleet: succeeded"]);
}

/// A command that needs a real cluster is only read, which `--help` at its end brings about.
#[test]
fn every_command_in_the_manual_works_or_is_at_least_accepted() {
    let id = "00000000-0000-0000-0000-000000000000";
    let mut seen = BTreeSet::new();
    for (_, page) in pages() {
        let workdir = readers_folder(&page);
        for (_, text) in blocks(&page).filter(|(label, _)| *label == "sh") {
            let text = text.replace("\\\n", "").replace("$SUBSCRIPTION", id).replace("$CLIENT", id);
            for line in text.lines().filter_map(|line| line.strip_prefix("replank ")) {
                let line = line.split(" #").next().unwrap().trim();
                let is_local = line.starts_with("rehearse ") || line.starts_with("check ");
                let line = if is_local { line.to_owned() } else { format!("{line} --help") };
                if seen.insert(line.clone()) {
                    workdir.run(&line).expect(0, &[]);
                }
            }
        }
    }
    assert!(seen.len() >= 25, "{seen:?}");
}

/// `…` stands for whatever is left out.
#[test]
fn the_readme_shows_what_its_commands_print() {
    let readme = read("README.md");
    let sessions = Vec::from_iter(blocks(&readme).filter(|(label, _)| *label == "console"));
    assert_eq!(sessions.len(), 2);
    for (_, text) in sessions {
        let (line, printed) = text.strip_prefix("$ replank ").unwrap().split_once('\n').unwrap();
        let parts = Vec::from_iter(printed.split(['\n', '…']).map(str::trim));
        Workdir::new().run(line).expect(0, &parts);
    }
}

/// What a link calls a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_its_heading() {
    for (file, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (name, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if name.is_empty() { file.clone() } else { file.with_file_name(name) };
            let has_heading = || {
                let page = fs::read_to_string(&target).unwrap();
                page.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let leads = target.exists() && (wanted.is_empty() || has_heading());
            assert!(leads, "{}: {link}", file.display());
        }
    }
}

fn read(file: &str) -> String {
    fs::read_to_string(root().join(file)).unwrap()
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read("README.md");
    let names = pages().map(|(file, _)| file.strip_prefix(root()).unwrap().display().to_string());
    let unlisted = names.filter(|it| it != "README.md" && !readme.contains(&format!("]({it})")));
    assert_eq!(Vec::from_iter(unlisted), [""; 0]);
}

/// The text of every Rust file under these paths, without the unit tests further down.
fn sources(paths: &[&str]) -> String {
    fn under(path: &Path) -> String {
        match fs::read_dir(path) {
            Ok(entries) => (entries.map(|entry| entry.unwrap().path()))
                .filter(|path| path.file_stem().is_some_and(|it| it != "tests"))
                .map(|path| under(&path))
                .collect(),
            Err(_) if path.extension().is_some_and(|it| it == "rs") => {
                fs::read_to_string(path).unwrap()
            }
            Err(_) => String::new(),
        }
    }
    paths.iter().map(|path| under(&root().join(path))).collect()
}

/// What is in backticks in one column of the tables whose heading for it is `heading`.
fn quoted_in_column<'a>(page: &'a str, heading: &str) -> Vec<&'a str> {
    let mut quoted = Vec::new();
    for table in page.split("\n\n").filter(|paragraph| paragraph.starts_with('|')) {
        let mut rows = table.lines().map(|row| row.split('|'));
        if let Some(column) = rows.next().unwrap().position(|cell| cell.trim() == heading) {
            let cells = rows.map(|mut row| row.nth(column).unwrap());
            quoted.extend(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
        }
    }
    assert!(!quoted.is_empty(), "no table has a column `{heading}`");
    quoted
}

#[test]
fn every_check_is_explained_and_no_other() {
    let page = read("docs/checks.md");
    let explained = BTreeSet::from_iter(quoted_in_column(&page, "Check"));
    assert_eq!(explained, replank::App::new().registry().checks());
}

#[test]
fn every_page_that_the_source_names_exists() {
    let code = sources(&["src", "engine/src", "steps", "rehearsal/src", "twin/src", "examples"]);
    let names = code.split("docs/").skip(1).filter_map(|rest| Some(rest.split_once(".md")?.0));
    let pages = Vec::from_iter(names.filter(|name| !name.contains(char::is_whitespace)));
    assert!(!pages.is_empty());
    for name in pages {
        assert!(root().join(format!("docs/{name}.md")).exists(), "{name}");
    }
}

#[test]
fn every_message_that_the_manual_quotes_is_in_the_source() {
    let (code, page) =
        (sources(&["src", "engine/src", "steps", "rehearsal/src"]), read("docs/recovering.md"));
    let parts = quoted_in_column(&page, "It says").into_iter().flat_map(|it| it.split('…'));
    assert_eq!(Vec::from_iter(parts.filter(|part| !code.contains(part.trim()))), [""; 0]);
}

#[test]
fn every_dependency_has_its_reason() {
    let (manifest, page) = (read("Cargo.toml"), read("docs/contributing/architecture.md"));
    let (_, rest) = manifest.split_once("[workspace.dependencies]").unwrap();
    let lines = rest.lines().take_while(|line| !line.starts_with('['));
    let names = lines.filter_map(|line| Some(line.split_once(" = ")?.0));
    assert_eq!(
        BTreeSet::from_iter(names.filter(|name| !name.starts_with("replank-"))),
        BTreeSet::from_iter(quoted_in_column(&page, "Library")),
    );
}
