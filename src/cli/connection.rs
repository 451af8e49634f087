//! The connection flags, which belong to every command.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct ConnectionArgs {
    /// The apimodel.json that aks-engine wrote for the cluster
    #[arg(short = 'm', long, global = true, value_name = "FILE")]
    pub api_model: Option<PathBuf>,
    /// The cluster's kubeconfig; no other is ever read
    #[arg(short = 'b', long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The cluster's subscription
    #[arg(short = 's', long, global = true, value_name = "UUID")]
    pub subscription_id: Option<String>,
    /// The cluster's resource group
    #[arg(short = 'g', long, global = true, value_name = "NAME")]
    pub resource_group: Option<String>,
    /// The cluster's region, which must be the apimodel's
    #[arg(short = 'l', long, global = true, value_name = "NAME")]
    pub location: Option<String>,
    /// AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud or AzureStackCloud [default: by the apimodel]
    #[arg(long, global = true, value_name = "NAME")]
    pub azure_env: Option<String>,
    /// Who issues tokens [default: by the apimodel]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    pub identity_system: Option<IdentityArg>,
    /// How to sign in
    #[arg(long, global = true, value_parser = ["client_secret"], value_name = "METHOD")]
    pub auth_method: Option<String>,
    /// The service principal to sign in as
    #[arg(long, global = true, value_name = "UUID")]
    pub client_id: Option<String>,
    /// Its secret
    #[arg(
        long,
        global = true,
        env = "REPLANK_CLIENT_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "SECRET"
    )]
    pub client_secret: Option<String>,
    /// PEM certificates to trust for Azure, besides the system's and SSL_CERT_FILE
    #[arg(long, global = true, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// The language of Azure's messages
    #[arg(long, global = true, default_value = "en-us", value_name = "TAG")]
    pub language: String,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(crate) enum IdentityArg {
    AzureAd,
    Adfs,
}
