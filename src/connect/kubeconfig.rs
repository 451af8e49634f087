//! The way to the Kubernetes API: the kubeconfig that is named, or else the one that the apimodel implies.

use std::path::Path;
use std::time::Duration;

use kube::client::AuthError;
use kube::config::{AuthInfo, Cluster, ExecInteractiveMode, KubeConfigOptions, Kubeconfig};
use replank_aks_engine::ApiModel;
use replank_engine::host::Files;
use replank_engine::{StepError, TimeSpan, decode_text};
use secrecy::ExposeSecret;

use super::{login, socks};
use crate::exit::Fatal;
use crate::machine::{RealFiles, tls_provider};

/// A credential plugin that takes longer is most likely waiting for a person.
const LOGIN_LIMIT: Duration = Duration::from_secs(60);
/// Masking a test cluster's token, such as `admin`, would change the names in every step's outputs.
const SHORTEST_MASKED: usize = 16;

/// The file's current context alone, with absolute paths, so that it means the same to any program in any folder.
pub(super) fn read(path: &Path) -> Result<Kubeconfig, Fatal> {
    let bad = |reason: &str| {
        let help = "leave --kubeconfig out, to use the administrator's certificate in the apimodel";
        Fatal::invalid(format!("cannot use the kubeconfig {}: {reason}", path.display()), help)
    };
    let bytes = RealFiles.read(path).map_err(|error| bad(&error.to_string()))?;
    let text = decode_text(&bytes).map_err(|reason| bad(&reason))?;
    // A parser's message quotes the file, which holds keys.
    let mut config =
        Kubeconfig::from_yaml(&text).map_err(|_| bad("it is not a kubeconfig in YAML or JSON"))?;
    keep_current_context(&mut config);
    let file = std::path::absolute(path).map_err(|error| bad(&error.to_string()))?;
    anchor_paths(&mut config, file.parent().unwrap_or(Path::new("/")));

    server(&config).ok_or_else(|| bad("its current context names no server"))?;
    if let Some(user) = config.auth_infos.first_mut().and_then(|it| it.auth_info.as_mut()) {
        if needs_a_person(user) {
            return Err(bad(
                "its user signs in interactively, and nobody may be there when the token expires",
            ));
        }
        user.exec
            .iter_mut()
            .for_each(|plugin| plugin.interactive_mode = Some(ExecInteractiveMode::Never));
    }
    Ok(config)
}

fn keep_current_context(config: &mut Kubeconfig) {
    config.contexts.retain(|it| Some(&it.name) == config.current_context.as_ref());
    let context = config.contexts.first().and_then(|it| it.context.clone()).unwrap_or_default();
    config.clusters.retain(|it| it.name == context.cluster);
    config.auth_infos.retain(|it| Some(&it.name) == context.user.as_ref());
}

pub(super) fn cluster(config: &Kubeconfig) -> Option<&Cluster> {
    config.clusters.first()?.cluster.as_ref()
}

pub(super) fn server(config: &Kubeconfig) -> Option<String> {
    cluster(config)?.server.as_deref().map(login::removed_from)
}

/// Whether its server is a port of this machine, or is reached through a proxy.
pub(super) fn is_relayed(config: &Kubeconfig) -> bool {
    let server = server(config).and_then(|it| it.parse::<http::Uri>().ok());
    let host = server.as_ref().and_then(http::Uri::host).unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|it| it.is_loopback())
        || cluster(config).is_some_and(|it| it.proxy_url.is_some())
        || ["HTTPS_PROXY", "https_proxy"].into_iter().any(is_set)
}

/// What an error or a program might print of it.
pub(super) fn secrets(config: &Kubeconfig) -> Vec<String> {
    let urls = cluster(config).into_iter().flat_map(|it| [&it.server, &it.proxy_url]).flatten();
    let passwords = urls.filter_map(|url| Some(login::of(url)?.1));
    let users = config.auth_infos.iter().filter_map(|it| it.auth_info.as_ref());
    let credentials = users.flat_map(|it| [&it.token, &it.password, &it.client_key_data]).flatten();
    (passwords.flat_map(|it| [it.to_owned(), login::decoded(it)]))
        .chain(
            credentials
                .map(|it| it.expose_secret().to_owned())
                .filter(|it| it.len() >= SHORTEST_MASKED),
        )
        .collect()
}

/// aks-engine writes the provider `azure` for a cluster with an `aadProfile`.
fn needs_a_person(user: &AuthInfo) -> bool {
    user.auth_provider.as_ref().is_some_and(|provider| provider.name == "azure")
        || user
            .exec
            .as_ref()
            .is_some_and(|plugin| plugin.interactive_mode == Some(ExecInteractiveMode::Always))
}

/// A relative path in a kubeconfig starts from the file's own folder.
fn anchor_paths(config: &mut Kubeconfig, folder: &Path) {
    let clusters = config.clusters.iter_mut().filter_map(|it| it.cluster.as_mut());
    let authorities = clusters.filter_map(|cluster| cluster.certificate_authority.as_mut());
    let users = config.auth_infos.iter_mut().filter_map(|it| it.auth_info.as_mut());
    let credentials = users.flat_map(|user| {
        let plugin = user.exec.as_mut().and_then(|plugin| plugin.command.as_mut());
        let plugin = plugin.filter(|command| command.contains('/'));
        [
            user.client_certificate.as_mut(),
            user.client_key.as_mut(),
            user.token_file.as_mut(),
            plugin,
        ]
    });
    for path in authorities.chain(credentials.flatten()).filter(|path| !path.is_empty()) {
        *path = folder.join(&*path).display().to_string();
    }
}

pub(super) fn implied_by(
    model: Option<&ApiModel>,
    location: Option<&str>,
) -> Result<Kubeconfig, StepError> {
    let refuse =
        |message: String| StepError::refused(message).help("add --kubeconfig to the command");
    let model = model.ok_or_else(|| refuse("this step needs --kubeconfig".to_owned()))?;
    let config = model.kubeconfig(location).and_then(|json| {
        serde_json::from_value(json).map_err(|_| "its values do not fit one".to_owned())
    });
    config.map_err(|reason| refuse(format!("cannot make a kubeconfig from the apimodel: {reason}")))
}

pub(super) async fn open(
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
