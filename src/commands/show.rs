//! `replank show`.
#![expect(clippy::disallowed_methods, reason = "the user asked for these files")]

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use replank_engine::{BUILT_IN, Pipeline};
use serde_json::json;

use crate::App;
use crate::cli::{Global, Output};
use crate::exit::{Exit, Fatal};
use crate::progress::{eprint, print};

pub(super) fn show(
    name: &str,
    to: Option<&Path>,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let variants = super::arguments::variants(name, global, app)?;
    let files = own_files(&variants);
    let Some(((entry, text), parts)) = files.split_first() else { return Ok(Exit::Done) };
    if let Some(folder) = to {
        copy(&files, folder)?;
        eprint(format!("Run the copy with `replank run {}`.", folder.join(entry).display()));
    }
    match (global.output, to) {
        (Output::Json, _) => {
            files.iter().for_each(|(file, text)| print(json!({"file": file, "text": text})))
        }
        (Output::Human, Some(folder)) => {
            files.iter().for_each(|(file, _)| print(folder.join(file).display()))
        }
        (Output::Human, None) => {
            print(text.trim_end());
            if !parts.is_empty() {
                eprint(format!(
                    "It uses {} more files. `replank show {name} --to DIR` copies them all.",
                    parts.len()
                ));
            }
        }
    }
    Ok(Exit::Done)
}

/// By their paths from the folder that holds them all, its own file first. A file that is reached by a
/// name or an absolute path is left out, since the copy would still use the original.
fn own_files(variants: &[Pipeline]) -> Vec<(PathBuf, &str)> {
    let entry = variants.first().map(Pipeline::file).unwrap_or_default();
    let all = BTreeMap::from_iter(variants.iter().flat_map(|it| &it.sources().files));
    let is_akin = |file: &str| {
        [BUILT_IN, "/"].iter().all(|root| file.starts_with(root) == entry.starts_with(root))
    };
    let mut files = Vec::from_iter(all.into_iter().filter(|(file, _)| is_akin(file)));
    files.sort_by_key(|(file, _)| *file != entry);
    let absolute = |file: &str| {
        let mut path = std::env::current_dir().unwrap_or_default();
        for part in Path::new(file).components() {
            if part != Component::ParentDir || !path.pop() {
                path.push(part);
            }
        }
        path
    };
    let (start, files) = (
        absolute(entry),
        Vec::from_iter(files.into_iter().map(|(file, text)| (absolute(file), &**text))),
    );
    let folder = start
        .ancestors()
        .skip(1)
        .find(|folder| files.iter().all(|(file, _)| file.starts_with(folder)));
    let within =
        |(file, text): (PathBuf, _)| Some((file.strip_prefix(folder?).ok()?.to_owned(), text));
    files.iter().cloned().filter_map(within).collect()
}

fn copy(files: &[(PathBuf, &str)], folder: &Path) -> Result<(), Fatal> {
    let mut missing = Vec::new();
    for (file, text) in files.iter().map(|(file, text)| (folder.join(file), *text)) {
        match std::fs::read(&file) {
            Ok(present) if present == text.as_bytes() => {}
            Ok(_) => {
                let message =
                    format!("{} exists and differs, so nothing was copied", file.display());
                return Err(Fatal::invalid(message, "name another folder"));
            }
            Err(_) => missing.push((file, text)),
        }
    }
    for (file, text) in missing {
        let write = || -> io::Result<()> {
            std::fs::create_dir_all(file.parent().unwrap_or(folder))?;
            std::fs::File::create_new(&file)?.write_all(text.as_bytes())
        };
        write().map_err(|error| {
            Fatal::new(
                Exit::Failed,
                format!("cannot write {}: {error}", file.display()),
                "name another folder",
            )
        })?;
    }
    Ok(())
}
