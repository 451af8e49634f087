//! An unmanaged disk takes no tags, so its VM's NIC holds them. A NIC outlives its VM, and is deleted last.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use url::form_urlencoded;

use crate::azure::{Disk, Nic, ResourceId, Tags};

const PREFIX: &str = "replank-blob-";
const URL: &str = "url";
/// The most that the value of a tag holds.
const PART: usize = 256;

/// The blobs that the NIC has tags for.
pub(crate) fn blobs_on(nic: &Nic) -> impl Iterator<Item = Disk> {
    let mut packed = BTreeMap::<&str, String>::new();
    for (key, part) in &nic.tags {
        if let Some((blob, _)) = key.strip_prefix(PREFIX).and_then(|key| key.split_once('-')) {
            packed.entry(blob).or_default().push_str(part);
        }
    }
    packed.into_values().filter_map(|packed| {
        let mut tags: Tags = form_urlencoded::parse(packed.as_bytes()).into_owned().collect();
        let id = ResourceId::from(tags.remove(URL)?.as_str());
        Some(Disk {
            name: id.name().to_owned(),
            id,
            tags,
            location: nic.location.clone(),
            ..Disk::default()
        })
    })
}

/// The NIC's tags, with `tags` as all of the blob's. With none, the blob is forgotten.
pub(crate) fn with_blob(nic: &Nic, blob: &ResourceId, tags: &Tags) -> Tags {
    let hash = format!("{:x}", Sha256::digest(blob.as_str().to_lowercase()));
    let prefix = format!("{PREFIX}{}-", &hash[..8]);
    let mut all = nic.tags.clone();
    all.retain(|key, _| !key.starts_with(&prefix));
    if !tags.is_empty() {
        let packed = form_urlencoded::Serializer::new(String::new())
            .append_pair(URL, blob.as_str())
            .extend_pairs(tags)
            .finish();
        let parts =
            packed.as_bytes().chunks(PART).map(|part| String::from_utf8_lossy(part).into_owned());
        all.extend(parts.enumerate().map(|(number, part)| (format!("{prefix}{number:02}"), part)));
    }
    all
}
