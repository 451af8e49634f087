//! What a kind of cluster takes from the command line, and what it gives back.

use std::path::PathBuf;

use clap::{ArgMatches, FromArgMatches};
use kube::config::Kubeconfig;
use replank_engine::StepError;
use replank_engine::host::Host;

/// The connection flags of a command, with those of its profile.
#[derive(Clone, Default)]
pub struct ConnectionFlags {
    matches: ArgMatches,
    /// `--ca-file`, which the host's HTTP client trusts already.
    pub ca_file: Option<PathBuf>,
}

impl ConnectionFlags {
    /// `matches` are those of a command that has the flags of every kind.
    pub fn new(matches: ArgMatches, ca_file: Option<PathBuf>) -> Self {
        Self { matches, ca_file }
    }

    /// The flags that [`ClusterKind::flags`](super::ClusterKind::flags) added.
    pub fn read<T: FromArgMatches>(&self) -> Result<T, StepError> {
        T::from_arg_matches(&self.matches).map_err(|error| StepError::failed(error.to_string()))
    }
}

/// What a kind makes of its connection flags.
#[non_exhaustive]
pub struct Connected {
    /// The host, with the kind's clients.
    pub host: Host,
    /// The cluster, if the flags name one. It is then of this kind, and is not asked.
    pub cluster: Option<NamedCluster>,
    /// For the operator.
    pub warnings: Vec<String>,
}

impl From<Host> for Connected {
    fn from(host: Host) -> Self {
        Self { host, cluster: None, warnings: Vec::new() }
    }
}

/// A cluster that a kind's own flags name.
pub struct NamedCluster {
    /// What its runs are kept under. Hooks see what follows the last `/`.
    pub name: String,
    /// It serves if no flag names another. An error matters only to a step that needs the API.
    pub kubeconfig: Result<Kubeconfig, StepError>,
}

/// Another way to write the flag of an input, in any pipeline that has that input.
#[derive(Debug, Clone, Copy)]
pub struct Spelling {
    /// The input's name.
    pub input: &'static str,
    /// How its flag may be written.
    pub form: Form,
}

/// The form of a [`Spelling`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// One letter, as in `-k`.
    Short(char),
    /// Another long name, without its hyphens.
    Long(&'static str),
    /// A long name under which a bare number is in minutes, and -1 is the default.
    Minutes(&'static str),
}
