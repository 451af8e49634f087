//! The connection flags that every kind of cluster has.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};
use replank_kubernetes::ssh::NodeAddress;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct ConnectionArgs {
    /// The cluster's context: in --kubeconfig, or else in KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub context: Option<String>,
    /// The cluster's kubeconfig; without --context, its current context
    #[arg(short = 'b', long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// PEM certificates to trust for the cloud and for web servers, besides the system's and SSL_CERT_FILE
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// An OpenSSH config file, in place of ~/.ssh/config
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// The user to log in to nodes as [default: by the SSH config]
    #[arg(long, global = true, value_name = "NAME")]
    pub ssh_user: Option<String>,
    /// That user's private key [default: by the SSH config and agent]
    #[arg(long, global = true, value_name = "FILE")]
    pub ssh_key: Option<PathBuf>,
    /// Which of a node's addresses SSH is given [default: internal-ip]
    #[arg(long, global = true, value_enum, value_name = "KIND")]
    pub ssh_address: Option<AddressArg>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum AddressArg {
    InternalIp,
    ExternalIp,
    Name,
}

impl From<AddressArg> for NodeAddress {
    fn from(address: AddressArg) -> Self {
        match address {
            AddressArg::InternalIp => Self::InternalIp,
            AddressArg::ExternalIp => Self::ExternalIp,
            AddressArg::Name => Self::Name,
        }
    }
}
