//! The context that the flags name, as a kubeconfig of its own.

use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster, ExecInteractiveMode, Kubeconfig};
use replank_engine::host::Files;
use replank_engine::{decode_text, suggest};
use secrecy::ExposeSecret;

use super::login;
use crate::exit::Fatal;
use crate::machine::RealFiles;

/// Masking a test cluster's token, such as `admin`, would change the names in every step's outputs.
const SHORTEST_MASKED: usize = 16;

/// What chose the cluster without being on the command line, and may differ in the next shell.
#[derive(Default)]
pub(crate) struct Implicit {
    /// `KUBECONFIG`, if the context was looked for there.
    pub variable: Option<String>,
    /// The current context of a file that has several.
    pub context: Option<String>,
}

/// That context alone, with absolute paths, so that it means the same to any program in any folder.
///
/// `None` without either flag: the current context of the user's shell is never assumed.
/// `locate` places a mistake where the flag of that id got its value.
pub(super) fn choose(
    file: Option<&Path>,
    context: Option<&str>,
    locate: impl Fn(&str, Fatal) -> Fatal,
) -> Result<Option<(Kubeconfig, Implicit)>, Fatal> {
    let mut implicit = Implicit::default();
    let files = match (file, context) {
        (None, None) => return Ok(None),
        (Some(file), _) => vec![file.to_owned()],
        (None, Some(_)) => {
            implicit.variable = std::env::var("KUBECONFIG").ok().filter(|list| !list.is_empty());
            default_files(implicit.variable.as_deref())
        }
    };
    let source = Vec::from_iter(files.iter().map(|file| file.display().to_string())).join(":");
    let bad = |reason: &str, help: &str| locate("kubeconfig", unusable(&source, reason, help));
    let mut config = Kubeconfig::default();
    // As kubectl does, this passes over a file of the list that is not there.
    for file in files.iter().filter(|it| files.len() == 1 || it.try_exists().unwrap_or(true)) {
        config = (config.merge(read(file).map_err(|it| locate("kubeconfig", it))?))
            .map_err(|error| bad(&error.to_string(), "check its `kind` and `apiVersion`"))?;
    }

    let names = Vec::from_iter(config.contexts.iter().map(|it| it.name.clone()));
    let current = config.current_context.take().filter(|name| !name.is_empty());
    implicit.context = current.clone().filter(|_| context.is_none() && names.len() > 1);
    let name = (context.map(str::to_owned).or(current))
        .ok_or_else(|| bad("it has no current context", "name one with --context"))?;
    if !names.contains(&name) {
        let mistake =
            unusable(&source, &format!("it has no context `{name}`"), &suggest(&name, &names));
        return Err(locate("context", mistake));
    }
    keep_only(&mut config, &name);
    if server(&config).is_none() {
        return Err(bad(&format!("its context `{name}` names no server"), "check its `cluster`"));
    }
    if let Some(user) = config.auth_infos.first_mut().and_then(|it| it.auth_info.as_mut()) {
        if needs_a_person(user) {
            return Err(bad(
                "its user signs in interactively, and nobody may be there when the token expires",
                "use an administrator's certificate or token, or leave --kubeconfig out if the other flags imply one",
            ));
        }
        user.exec
            .iter_mut()
            .for_each(|plugin| plugin.interactive_mode = Some(ExecInteractiveMode::Never));
    }
    Ok(Some((config, implicit)))
}

/// [`choose`], where no flag is to blame for a mistake.
pub(crate) fn context_of(
    file: Option<&Path>,
    context: Option<&str>,
) -> Result<Option<Kubeconfig>, Fatal> {
    Ok(choose(file, context, |_, mistake| mistake)?.map(|(config, _)| config))
}

fn default_files(variable: Option<&str>) -> Vec<PathBuf> {
    match variable {
        Some(list) => std::env::split_paths(list).filter(|it| !it.as_os_str().is_empty()).collect(),
        None => Vec::from_iter(dirs::home_dir().map(|home| home.join(".kube/config"))),
    }
}

fn read(file: &Path) -> Result<Kubeconfig, Fatal> {
    let help = "check that `kubectl get nodes` works with it";
    let bad = |reason: &str| unusable(&file.display().to_string(), reason, help);
    // kube would read a file of any length, and panics on UTF-16 that is cut off.
    let bytes = RealFiles.read(file).map_err(|error| bad(&error.to_string()))?;
    let text = decode_text(&bytes).map_err(|reason| bad(&reason))?;
    let config = match std::path::absolute(file) {
        Ok(file) if file.is_file() => {
            Kubeconfig::read_from(&file).map(|it| without_empty_paths(it, &file))
        }
        // A pipe can be read only once, and has no folder for paths to start from.
        _ => Kubeconfig::from_yaml(&text),
    };
    // A parser's message quotes the file, which holds keys.
    config.map_err(|_| bad("it is not a kubeconfig in YAML or JSON"))
}

/// kube turns an empty path into the file's folder, where kubectl takes it for no path.
fn without_empty_paths(mut config: Kubeconfig, file: &Path) -> Kubeconfig {
    let clusters = config.clusters.iter_mut().filter_map(|it| it.cluster.as_mut());
    let users = config.auth_infos.iter_mut().filter_map(|it| it.auth_info.as_mut());
    let of_users =
        users.flat_map(|it| [&mut it.client_certificate, &mut it.client_key, &mut it.token_file]);
    for path in clusters.map(|it| &mut it.certificate_authority).chain(of_users) {
        path.take_if(|path| Some(Path::new(path)) == file.parent());
    }
    config
}

fn unusable(source: &str, reason: &str, help: &str) -> Fatal {
    Fatal::invalid(format!("cannot use the kubeconfig {source}: {reason}"), help)
}

/// Programs get this kubeconfig, and must find no other cluster's credentials in it.
fn keep_only(config: &mut Kubeconfig, name: &str) {
    config.current_context = Some(name.to_owned());
    config.contexts.retain(|it| it.name == name);
    let context = config.contexts.first().and_then(|it| it.context.clone()).unwrap_or_default();
    config.clusters.retain(|it| it.name == context.cluster);
    config.auth_infos.retain(|it| Some(&it.name) == context.user.as_ref());
}

pub(super) fn cluster(config: &Kubeconfig) -> Option<&Cluster> {
    config.clusters.first()?.cluster.as_ref()
}

pub(crate) fn server(config: &Kubeconfig) -> Option<String> {
    cluster(config)?.server.as_deref().map(login::removed_from)
}

/// Whether its server is a port of this machine, or is reached through a proxy.
pub(crate) fn is_relayed(config: &Kubeconfig) -> bool {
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

/// The provider `azure` signs in by a device code.
fn needs_a_person(user: &AuthInfo) -> bool {
    user.auth_provider.as_ref().is_some_and(|provider| provider.name == "azure")
        || user
            .exec
            .as_ref()
            .is_some_and(|plugin| plugin.interactive_mode == Some(ExecInteractiveMode::Always))
}
