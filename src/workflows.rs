//! Finds workflows: the named pipelines inside the binary, and the user's files.

use std::collections::BTreeMap;
use std::path::Path;

use include_dir::{Dir, include_dir};
use replank_engine::host::Files;
use replank_engine::{Sources, decode_text};

use crate::machine::RealFiles;

static EMBEDDED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/workflows");
/// The folder that embedded files appear to be in.
const BUILT_IN: &str = "<built-in>/";

pub(crate) struct Workflows;

impl Sources for Workflows {
    fn read(&self, file: &str) -> Result<String, String> {
        match file.strip_prefix(BUILT_IN) {
            Some(path) => decode_text(
                EMBEDDED.get_file(path).ok_or("there is no such built-in file")?.contents(),
            ),
            None => {
                decode_text(&RealFiles.read(Path::new(file)).map_err(|error| error.to_string())?)
            }
        }
    }

    fn pipelines(&self) -> BTreeMap<String, String> {
        let files = EMBEDDED.files().filter_map(|file| file.path().to_str());
        files
            .filter_map(|file| {
                Some((file.strip_suffix(".yaml")?.to_owned(), format!("{BUILT_IN}{file}")))
            })
            .collect()
    }
}
