//! A cluster's connection, as the profile in its pod has it.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use replank_engine::{Outline, Pipeline, Problems, StepError};

use super::{kubeconfig, mirror, ssh, unreadable};
use crate::App;
use crate::cli::{Global, connection_flags};
use crate::connect::context_of;
use crate::exit::Fatal;
use crate::fleet::jobs::api_model::ApiModel;
use crate::fleet::jobs::archive::{Archive, File};
use crate::fleet::jobs::layout::{API_MODEL, HOME};
use crate::fleet::jobs::settings::Settings;
use crate::workflows::UserFiles;

type Flags = BTreeMap<String, String>;

/// Adds the files that the flags name. Their paths in the flags start from the pod's profile.
pub(super) fn pack(
    pipeline: &Pipeline,
    settings: &Settings,
    global: &Global,
    app: &App,
    archive: &mut Archive,
) -> Result<(Flags, Option<ApiModel>), Fatal> {
    let (mut flags, mut api_model, args) = (Flags::new(), None, &global.connection);
    let home = Path::new(HOME);
    for flag in connection_flags(app) {
        let key = flag.get_long().unwrap_or_default().replace('-', "_");
        let Some(setting) = global.profile.setting(flag.get_id().as_str()) else { continue };
        let text = setting.text(&UserFiles).map_err(Problems::from)?;
        let path = PathBuf::from(setting.locate(&text));
        match key.as_str() {
            "kubeconfig" | "context" | "ssh_config" => {}
            "api_model" => api_model = Some(ApiModel(path)),
            "deployment_dir" => api_model = Some(ApiModel(path.join("apimodel.json"))),
            "ssh_key" => _ = flags.insert(key, ssh::KEY.to_owned()),
            _ if flag.get_value_parser().type_id() == TypeId::of::<PathBuf>() => {
                archive.copy(&path, &home.join(&key)).map_err(unreadable)?;
                flags.insert(key.clone(), key);
            }
            _ => _ = flags.insert(key, text),
        }
    }
    if let Some(config) = context_of(args.kubeconfig.as_deref(), args.context.as_deref())? {
        archive.add(home.join("kubeconfig"), kubeconfig::pack(&config, settings)?);
        flags.insert("kubeconfig".to_owned(), "kubeconfig".to_owned());
    }
    if let Some(model) = &api_model {
        let place = mirror::from(home, &Path::new(API_MODEL).join(model.name()));
        flags.insert("api_model".to_owned(), place.display().to_string());
        for_azure(&mut flags, settings)?;
    }
    trust_as_here(&mut flags, archive)?;

    // An aks-engine run takes any SSH flag as a wish to use SSH, and does without otherwise.
    let is_named = args.ssh_config.is_some() || flags.keys().any(|it| it.starts_with("ssh_"));
    let is_needed = api_model.is_none() && uses_ssh(&pipeline.outline());
    if is_named || is_needed {
        if !ssh::pack(args, archive)? && (is_needed || api_model.is_some()) {
            let help =
                "name one without a passphrase in the profile, as `ssh_key` or in its `ssh_config`";
            return Err(Fatal::invalid(
                "its Job would have no SSH key, since no agent and no default key comes along",
                help,
            ));
        }
        flags.insert("ssh_config".to_owned(), ssh::CONFIG.to_owned());
    }
    Ok((flags, api_model))
}

fn uses_ssh(steps: &[Outline]) -> bool {
    let is_remote = |uses: &String| uses.starts_with("ssh/") || uses.starts_with("kubeadm/");
    steps.iter().any(|step| step.uses.as_ref().is_some_and(is_remote) || uses_ssh(&step.steps))
}

/// What a run on this machine would take from the environment and from the Azure CLI.
fn for_azure(flags: &mut Flags, settings: &Settings) -> Result<(), StepError> {
    if let Ok(secret) = std::env::var("REPLANK_CLIENT_SECRET") {
        flags.entry("client_secret".to_owned()).or_insert(secret);
    }
    let has = |key: &str| flags.contains_key(key);
    let is_cli = flags.get("auth_method").is_some_and(|it| it.eq_ignore_ascii_case("cli"));
    if is_cli && !(has("client_id") && has("client_secret")) && !settings.is_in_pod("az") {
        return Err(StepError::refused(
            "it signs in through the Azure CLI, which does not come along",
        )
        .help("give the profile a client secret or a certificate"));
    }
    if has("resource_group") && !has("subscription_id") {
        return Err(StepError::refused("its Job cannot ask the Azure CLI for the subscription")
            .help("give the profile a `subscription_id`"));
    }
    Ok(())
}

/// The roots of `SSL_CERT_FILE` join those of `ca_file`.
fn trust_as_here(flags: &mut Flags, archive: &mut Archive) -> Result<(), StepError> {
    let roots = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from).filter(|it| it.is_file());
    let Some(roots) = roots else { return Ok(()) };
    let place = Path::new(HOME).join("ca_file");
    let own = archive.0.remove(&place).map(|it| it.content).unwrap_or_default();
    archive
        .add(place, File::new([File::read(&roots).map_err(unreadable)?.content, own].join(&b'\n')));
    flags.insert("ca_file".to_owned(), "ca_file".to_owned());
    Ok(())
}
