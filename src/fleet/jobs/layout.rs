//! What the operator's machine and a pod agree on: where things are in the pod, and what its Secret holds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use replank_fleet::Ending;
use serde::{Deserialize, Serialize};

/// The folders below are in this one, and a bundle's paths start from it.
pub(super) const ROOT: &str = "/replank";
/// Where the Secret is mounted.
pub(super) const SECRET: &str = "secret";
/// In memory. It has the profile and the credentials.
pub(super) const HOME: &str = "home";
/// Where the cluster's volume is mounted.
pub(super) const VOLUME: &str = "volume";
/// The run's state folder.
pub(super) const STATE: &str = "volume/state";
/// The operator's workflows and other files, placed to one another as they were.
pub(super) const FILES: &str = "volume/files";
/// The apimodel's folder, which a run writes to.
pub(super) const API_MODEL: &str = "volume/apimodel";
pub(super) const PROFILE: &str = "home/profile.yaml";
pub(super) const TASK: &str = "task.json";

/// The Secret's only key, until the run has ended.
pub(super) const BUNDLE_KEY: &str = "bundle";
/// The keys that then take its place: a [`Report`], and the changed files of the apimodel's folder.
pub(super) const REPORT_KEY: &str = "report";
pub(super) const FILES_KEY: &str = "files";

/// What the pod is to do with the files of its bundle.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    /// Of the replank that made the bundle, and checked the cluster.
    pub version: String,
    /// Its name in the fleet's file.
    pub cluster: String,
    /// The name of the Secret, which no other Job shares.
    pub secret: String,
    /// The fleet's run and the digest of the inputs. Jobs that share it are tries at the same thing.
    pub work: String,
    /// The run's working folder.
    pub folder: PathBuf,
    /// Those of `replank run`, besides the profile, the state folder and the two below.
    pub arguments: Vec<String>,
    pub wait: bool,
    pub fresh: bool,
}

/// What the pod leaves in its Secret.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub ending: Ending,
    /// The digest that each changed file had in the bundle. A new file has none.
    pub replaced: BTreeMap<PathBuf, String>,
    /// What else the run has written, which stays on the volume.
    pub left: Vec<PathBuf>,
}
