//! What a Helm 3 release installed. Its Secret also holds the values, so nothing else of it is read.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::files::unpack;

/// The `apiVersion` and `kind` of each object, from the `release` of a Secret.
pub(crate) fn installed_kinds(release: &[u8]) -> Option<Vec<(String, String)>> {
    let bytes = BASE64_STANDARD.decode(release).ok()?;
    let json = if bytes.starts_with(&[0x1f, 0x8b]) { unpack(&bytes)?.into_bytes() } else { bytes };
    let release: Value = serde_json::from_slice(&json).ok()?;
    let hooks = release["hooks"].as_array().into_iter().flatten();
    let manifests = hooks.chain([&release]).filter_map(|it| it["manifest"].as_str());
    // By lines, since a parser's error would quote the manifest, and charts hold Secrets.
    let field = |document: &str, key: &str| {
        let value =
            document.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?;
        Some(value.trim_matches(['"', '\'']).to_owned())
    };
    let documents = manifests.flat_map(|manifest| manifest.split("\n---"));
    Some(documents.filter_map(|it| field(it, "apiVersion:").zip(field(it, "kind:"))).collect())
}
