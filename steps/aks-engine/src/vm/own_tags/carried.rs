//! The tags that an operator has put on a VM, its NIC and its OS disk, and how they reach the next VM.
//!
//! A VM's tags die with it. So before one is deleted to be rebuilt, they are packed into tags on its OS disk.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::azure::Tags;
use crate::inventory::record::{DeletionReason, Record, tag};
use crate::json::at;
use crate::templates::extensions::SINGLE_EXTENSIONS;
use crate::templates::slice::{NIC, VM, add_missing_tags, resource_in, vm_resource};

/// Azure's limit for one resource.
const MOST_TAGS: usize = 50;
/// How many tags of replank's a new VM may get.
const MOST_RECORDS: usize = 5;
/// Azure's limit for one tag's value.
const LONGEST_VALUE: usize = 256;
/// Followed by a number: a part of the packed tags.
const PACKED: &str = "replank-tags-";
/// Above what two resources' tags can come to.
const MOST_UNPACKED_BYTES: u64 = 1 << 20;
/// They describe one VM, so its successor has other values.
const THE_GENERATORS: [&str; 6] = [
    "acsengineVersion",
    "aksEngineVersion",
    "creationSource",
    "orchestrator",
    "poolName",
    "resourceNameSuffix",
];

/// The operator's tags on one VM and its parts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OwnTags {
    pub vm: Tags,
    /// A VM that is rebuilt in place keeps its NIC, so these are never packed.
    #[serde(skip)]
    pub nic: Tags,
    pub os_disk: Tags,
    /// What the VM's record says of the extensions that only one VM of its pool gets.
    pub has_single_extensions: Option<bool>,
}

/// Those that a successor gets: all but the generator's, and replank's records.
pub(crate) fn own(tags: &Tags) -> Tags {
    let mut tags = tags.clone();
    tags.retain(|name, _| !name.to_lowercase().starts_with("replank-") && !is_the_generators(name));
    tags
}

/// Why a new VM of the pool could not hold the operator's tags among these. Azure may find that out only as it makes the VM.
pub(crate) fn objection_to_tags(template: &Value, pool: &str, vm: &Tags) -> Option<String> {
    let generated = at(vm_resource(template, pool)?, &["tags"]);
    let added = own(vm).keys().filter(|name| at(generated, &[name]).is_null()).count();
    let all = generated.as_object().map_or(0, |it| it.len()) + added + MOST_RECORDS;
    (all > MOST_TAGS).then(|| {
        format!(
            "with replank's own, its successor may need {all} tags, and Azure allows {MOST_TAGS}: {} too many",
            all - MOST_TAGS
        )
    })
}

fn is_the_generators(name: &str) -> bool {
    THE_GENERATORS.iter().any(|it| it.eq_ignore_ascii_case(name))
}

/// Unlike `record::tag`, this takes an empty value for a value.
fn value_of<'a>(tags: &'a Tags, name: &str) -> Option<&'a String> {
    tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// `first`, with as many of the others as it lacks and has room for.
fn merged(mut first: Tags, others: &Tags) -> Tags {
    for (name, value) in others {
        if value_of(&first, name).is_none() && first.len() < MOST_TAGS {
            first.insert(name.clone(), value.clone());
        }
    }
    first
}

/// `present` with the tags of `wanted` that it lacks, or `None` if it lacks none.
pub(crate) fn completed(present: &Tags, wanted: &Tags) -> Option<Tags> {
    let lacking = wanted.iter().filter(|(name, _)| value_of(present, name).is_none());
    let mut all = present.clone();
    all.extend(lacking.map(|(name, value)| (name.clone(), value.clone())));
    (all != *present).then_some(all)
}

impl OwnTags {
    /// From the tags of a VM alone.
    pub fn of(vm: &Tags) -> Self {
        let has_single_extensions = tag(vm, SINGLE_EXTENSIONS).map(|it| it == "true");
        Self { vm: own(vm), has_single_extensions, ..Self::default() }
    }

    /// From the tags of an OS disk, with what is packed in them.
    pub fn on(os_disk: &Tags) -> Self {
        let packed = Self::unpack(os_disk).unwrap_or_default();
        Self { os_disk: merged(own(os_disk), &packed.os_disk), ..packed }
    }

    /// `None` if the packed tags are damaged.
    pub fn unpack(os_disk: &Tags) -> Option<Self> {
        let parts = os_disk.iter().filter(|(name, _)| name.starts_with(PACKED));
        let packed: String = parts.map(|(_, part)| part.as_str()).collect();
        if packed.is_empty() {
            return Some(Self::default());
        }
        let (bytes, mut json) = (BASE64_URL_SAFE_NO_PAD.decode(packed).ok()?, Vec::new());
        ZlibDecoder::new(&bytes[..]).take(MOST_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// The tags that hold the VM's and the OS disk's. There are none where there is nothing to hold.
    #[expect(clippy::expect_used, reason = "no input can make it fail")]
    fn pack(&self) -> Tags {
        if *self == Self::default() {
            return Tags::new();
        }
        let json = serde_json::to_vec(self).expect("maps of strings are JSON");
        let mut packer = ZlibEncoder::new(Vec::new(), Compression::best());
        let bytes = packer.write_all(&json).and_then(|()| packer.finish());
        let packed = BASE64_URL_SAFE_NO_PAD.encode(bytes.expect("writing to memory does not fail"));
        let parts = packed.as_bytes().chunks(LONGEST_VALUE).map(String::from_utf8_lossy);
        parts.enumerate().map(|(at, part)| (format!("{PACKED}{at:02}"), part.into())).collect()
    }

    /// Adds them to the VM and the NIC of a slice. A tag that the template names keeps the template's value.
    pub fn add_to(&self, slice: &mut Value) -> Option<()> {
        for (kind, tags) in [(VM, &self.vm), (NIC, &self.nic)] {
            if let Some(resource) = resource_in(slice, kind) {
                add_missing_tags(resource, tags)?;
            }
        }
        Some(())
    }

    /// All the tags of the new OS disk, which Azure made with a copy of the new VM's.
    pub fn for_os_disk(&self, new_vm: &Tags, new_disk: &Tags) -> Tags {
        // One that the old disk shared with its VM follows the VM, whose value the template may change.
        let current = |(name, value): (&String, &String)| {
            let is_shared = value_of(&self.vm, name) == Some(value);
            (name.clone(), value_of(new_vm, name).filter(|_| is_shared).unwrap_or(value).clone())
        };
        merged(self.os_disk.iter().map(current).collect(), new_disk)
    }
}

/// All the tags of the OS disk of a VM that is about to be deleted, or `None` if the record does not fit.
///
/// Azure copies a VM's tags to its new disks, so a disk may be full. Its tags then give way to the record, the
/// generator's first. Those of the operator are packed too.
pub(crate) fn with_record(os_disk: &Tags, record: &Record, vm: &Tags) -> Option<Tags> {
    let mut all = record.tags();
    let earlier = OwnTags::on(os_disk).os_disk;
    if record.reason == DeletionReason::Recreated {
        all.extend(OwnTags { os_disk: earlier.clone(), ..OwnTags::of(vm) }.pack());
    }
    let mut rest = os_disk.clone();
    rest.retain(|name, _| is_the_generators(name));
    (all.len() <= MOST_TAGS).then(|| merged(merged(all, &earlier), &rest))
}
