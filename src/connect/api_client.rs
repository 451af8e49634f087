//! Opens the Kubernetes client, and says in an operator's terms why it cannot be opened.

use std::time::Duration;

use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig};
use replank_engine::{StepError, TimeSpan};

use super::socks;
use crate::machine::tls_provider;

/// A credential plugin that takes longer is most likely waiting for a person.
const LOGIN_LIMIT: Duration = Duration::from_secs(60);

pub(crate) async fn open(
    kubeconfig: Result<Kubeconfig, StepError>,
) -> Result<kube::Client, StepError> {
    let bad = |reason: &dyn std::fmt::Display| {
        StepError::refused(format!("cannot use the kubeconfig: {reason}"))
            .help("check that `kubectl get nodes` works with it, without a login")
    };
    // This fails only if a provider has been chosen already, which is as good.
    tls_provider().install_default().ok();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig?, &KubeConfigOptions::default())
            .await
            .map_err(|error| bad(&error))?;
    // kube's own retries would hang on an eviction that a budget refuses.
    config.default_retry = false;
    // This runs the credential plugin, if there is one, and blocks until it ends.
    let opening = tokio::task::spawn_blocking(|| socks::open_client(config));
    let opened = tokio::time::timeout(LOGIN_LIMIT, opening).await.map_err(|_| {
        bad(&format!("its credential plugin gave no answer in {}", TimeSpan(LOGIN_LIMIT)))
    })?;
    opened.map_err(|error| bad(&error))?.map_err(|error| match *error {
        // kube's own messages for these quote the plugin's standard output, where its token is.
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => bad(&format!(
            "{cmd} ended with {}: {}",
            out.status,
            String::from_utf8_lossy(&out.stderr).trim()
        )),
        kube::Error::Auth(AuthError::AuthExecParse(_)) => bad(&"its plugin printed no credential"),
        // The TLS library keeps the cause only as text.
        kube::Error::RustlsTls(error) if error.to_string().contains("UnsupportedCertVersion") => {
            bad(&"its client certificate is X.509 version 1, and only version 3 can be used").help(
                "sign its request again with an extension, as by `openssl x509 -req -in user.csr -CA ca.crt \
                 -CAkey ca.key -days 365 -extfile <(echo extendedKeyUsage=clientAuth) -out user.crt`; \
                 on a kubeadm cluster, `kubeadm kubeconfig user` makes a new one",
            )
        }
        other => bad(&other),
    })
}
