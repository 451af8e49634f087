//! `replank upgrade`: `replank run upgrade`, with aks-engine's flags.

use replank_engine::Registry;

use crate::cli::{Global, UpgradeArgs};
use crate::exit::{Exit, Fatal};

pub(super) fn upgrade(
    args: &UpgradeArgs,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    let connection = &global.connection;
    let flags = [
        ("--api-model", connection.api_model.is_some()),
        ("--kubeconfig", connection.kubeconfig.is_some()),
        ("--subscription-id", connection.subscription_id.is_some()),
        ("--resource-group", connection.resource_group.is_some()),
        ("--client-id", connection.client_id.is_some()),
        ("--client-secret", connection.client_secret.is_some()),
    ];
    let missing: Vec<&str> =
        flags.into_iter().filter(|(_, given)| !given).map(|(flag, _)| flag).collect();
    if !missing.is_empty() {
        return Err(Fatal::invalid(
            format!("`upgrade` needs {}", missing.join(", ")),
            "see `replank upgrade --help`",
        ));
    }
    let mut given = args.tuning.inputs();
    given.insert("version".to_owned(), args.upgrade_version.to_string());
    given.insert("template_dir".to_owned(), args.template_dir.display().to_string());
    super::run::run("upgrade", given, &args.options, global, registry)
}
