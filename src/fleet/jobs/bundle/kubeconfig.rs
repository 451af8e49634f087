//! A cluster's context, as a kubeconfig that needs no other file.

use std::path::Path;

use kube::config::Kubeconfig;
use replank_engine::StepError;
use replank_kubernetes::client::certificate::to_data_field;
use serde_json::{Value, json};

use super::unreadable;
use crate::fleet::jobs::archive::File;
use crate::fleet::jobs::settings::Settings;

/// `config` has that context alone.
pub(super) fn pack(config: &Kubeconfig, settings: &Settings) -> Result<File, StepError> {
    let user = config.auth_infos.first().and_then(|it| it.auth_info.as_ref());
    let provider = user.and_then(|it| it.auth_provider.as_ref());
    let plugin = user.and_then(|it| it.exec.as_ref()?.command.as_ref());
    let missing = plugin.filter(|it| !settings.is_in_pod(it)).or(provider.map(|it| &it.name));
    if let Some(program) = missing {
        return Err(StepError::refused(format!(
            "its kubeconfig signs in through `{program}`, which does not come along"
        ))
        .help("use a certificate or a token; or list a plugin under `jobs.in_pod`, if the image has it and it can sign in there"));
    }
    let mut config = json!(config);
    if let Some(cluster) = config.pointer_mut("/clusters/0/cluster") {
        embed(cluster, "certificate-authority")?;
    }
    if let Some(user) = config.pointer_mut("/users/0/user") {
        embed(user, "client-certificate")?;
        embed(user, "client-key")?;
        let is_ours = |file: &str| !settings.is_in_pod(file);
        if user["tokenFile"].as_str().is_some_and(is_ours)
            && let Some(token) = take_file(user, "tokenFile")?
        {
            user["token"] = json!(String::from_utf8_lossy(&token).trim());
        }
    }
    Ok(File::new(config.to_string()))
}

fn embed(section: &mut Value, key: &str) -> Result<(), StepError> {
    let data = format!("{key}-data");
    if section[&data].as_str().is_none_or(str::is_empty)
        && let Some(content) = take_file(section, key)?
    {
        section[data] = json!(to_data_field(&content));
    }
    section.as_object_mut().map(|it| it.remove(key));
    Ok(())
}

fn take_file(section: &mut Value, key: &str) -> Result<Option<Vec<u8>>, StepError> {
    let path = section.as_object_mut().and_then(|it| it.remove(key));
    let read = |path: &str| File::read(Path::new(path)).map(|it| it.content).map_err(unreadable);
    path.as_ref().and_then(Value::as_str).map(read).transpose()
}
