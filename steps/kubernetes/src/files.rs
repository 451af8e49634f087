//! Reading files that users and other tools have written.

use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use replank_engine::host::Files;
use replank_engine::{StepError, decode_text};

/// Far more than any file in boot data or a Helm release.
const LARGEST_FILE: u64 = 16 << 20;

/// A JSON file of the user's. An error gives the place of a mistake but never its text, which may be a key.
pub fn read_json(files: &dyn Files, path: &Path) -> Result<serde_json::Value, StepError> {
    let problem =
        |reason: String| StepError::refused(format!("cannot read {}: {reason}", path.display()));
    let bytes = files.read(path).map_err(|error| problem(error.to_string()))?;
    serde_json::from_str(&decode_text(&bytes).map_err(problem)?)
        .map_err(|error| problem(format!("it is not JSON: {error}")))
}

/// The text in a gzip file.
pub fn unpack(packed: &[u8]) -> Option<String> {
    let mut text = String::new();
    GzDecoder::new(packed).take(LARGEST_FILE).read_to_string(&mut text).ok().map(|_| text)
}
