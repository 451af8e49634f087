//! What tells the run's cluster from any other, before it is contacted.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::config::{Cluster, Kubeconfig};
use replank_engine::host::Files;
use replank_engine::{ClusterId, UntiedRun};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sha2::{Digest, Sha256};

use super::{kubeconfig, login};
use crate::App;
use crate::cli::{connection_flags, recorded_flags};
use crate::exit::Fatal;
use crate::machine::RealFiles;
use crate::profile::Profile;

/// Of the first kubeconfig that names a CA. It is the same however the certificates are given, ordered or wrapped.
pub(super) fn ca_digest<'a>(
    configs: impl IntoIterator<Item = &'a Kubeconfig>,
) -> Result<String, Fatal> {
    let pem = configs.into_iter().find_map(|config| authority(kubeconfig::cluster(config)?));
    let pem = pem.transpose().map_err(|reason| {
        Fatal::invalid(
            format!("cannot read the kubeconfig's certificate authority: {reason}"),
            "check that `kubectl get nodes` works with it",
        )
    })?;
    let pem = pem.unwrap_or_default();
    let certificates = CertificateDer::pem_slice_iter(&pem).map_while(Result::ok);
    let sorted = Vec::from_iter(BTreeSet::from_iter(certificates.map(|it| it.to_vec())));
    Ok(format!("{:.32x}", Sha256::digest(sorted.concat())))
}

/// None where the system's roots are trusted.
fn authority(cluster: &Cluster) -> Option<Result<Vec<u8>, String>> {
    let [data, file] = [&cluster.certificate_authority_data, &cluster.certificate_authority]
        .map(|field| field.as_deref().filter(|text| !text.is_empty()));
    let decode = |data: &str| {
        let data = String::from_iter(data.split_whitespace());
        BASE64_STANDARD.decode(data).map_err(|_| "it is not base64".to_owned())
    };
    let read = |file| RealFiles.read(Path::new(file)).map_err(|error| format!("{file}: {error}"));
    data.map(decode).or_else(|| file.map(read))
}

/// A run with no CA on record goes by its cluster's name, unless that is an address and the kubeconfig of its own command shows another CA.
pub(crate) fn may_belong_to(cluster: &ClusterId, run: &UntiedRun<'_>, app: &App) -> bool {
    login::removed_from(run.cluster) == cluster.name
        && ca_of_command(run, app).is_none_or(|ca| Some(ca) == cluster.ca)
}

fn ca_of_command(run: &UntiedRun<'_>, app: &App) -> Option<String> {
    let flags = recorded_flags(run.command, app).filter(|_| run.cluster.contains("://"))?;
    let of_profile = || {
        let file = flags.get_one::<String>("profile_file")?;
        Profile::read(file, &connection_flags(app)).ok()?.path("kubeconfig").ok()?
    };
    let file = flags.get_one::<PathBuf>("kubeconfig").cloned().or_else(of_profile)?;
    let (config, _) = kubeconfig::choose(Some(&file), None, |_, mistake| mistake).ok()??;
    ca_digest([&config]).ok()
}
