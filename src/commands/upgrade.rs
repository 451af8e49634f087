//! `replank upgrade`: `replank run upgrade`, with aks-engine's flags.

mod through_minors;

use replank_engine::Registry;

use super::arguments::Arguments;
use crate::cli::{AuthArg, ConnectionArgs, Global, UpgradeArgs};
use crate::connect::subscription;
use crate::exit::{Exit, Fatal};
use crate::machine::terminal;
use crate::progress::eprint;

const PIPELINE: &str = "upgrade";

pub(super) fn upgrade(
    args: &UpgradeArgs,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    let mut arguments = Arguments::of(&global.profile, args.inputs(), &args.options.inputs)?;
    let given = &mut arguments.given;
    require_flags(&global.connection, given.has("version"))?;
    if given.has("template_dir") {
        for (input, flag) in
            [("generator", "--generator"), ("upgrade_windows_vhd", "--upgrade-windows-vhd")]
        {
            if given.has(input) {
                eprint(format!(
                    "warning: {flag} cannot apply, since the templates in --template-dir are used as they are"
                ));
            }
        }
    }
    if given.has("pools") && given.text("control_plane_only") == Some("true") {
        return Err(Fatal::invalid(
            "--pools cannot apply, since --control-plane-only leaves every pool as it is",
            "give one of them; --pools master,NAME does the masters and then that pool",
        ));
    }
    if !(args.options.yes || args.dry_run || given.has("confirm")) && terminal::someone_is_there() {
        given.set("confirm", "true");
    }
    match args.through_minors {
        true => through_minors::upgrade(arguments, args, global, registry),
        false => run_or_plan(arguments, args, global, registry),
    }
}

fn run_or_plan(
    arguments: Arguments,
    args: &UpgradeArgs,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    match args.dry_run {
        true => super::plan::plan(PIPELINE, arguments, global, registry),
        false => super::run::run(PIPELINE, arguments, &args.options, global, registry),
    }
}

fn require_flags(connection: &ConnectionArgs, has_version: bool) -> Result<(), Fatal> {
    let subscription = subscription(connection);
    let flags = [
        ("--upgrade-version", has_version),
        ("--api-model", connection.api_model_path().is_some()),
        ("--subscription-id", subscription.is_some()),
        ("--resource-group", connection.resource_group.is_some()),
    ];
    let missing = flags.into_iter().filter(|(_, given)| !given).map(|(flag, _)| flag);
    let for_sign_in = connection.missing_for_sign_in();
    let help = match connection.chosen_auth_method() {
        AuthArg::ClientSecret if !for_sign_in.is_empty() => {
            "to sign in without a secret, give --auth-method client_certificate, cli or managed_identity; see `replank upgrade --help`"
        }
        _ => "see `replank upgrade --help`",
    };
    let missing: Vec<&str> = missing.chain(for_sign_in).collect();
    if !missing.is_empty() {
        return Err(Fatal::invalid(format!("`upgrade` needs {}", missing.join(", ")), help));
    }
    if let (None, Some(chosen)) = (&connection.subscription_id, subscription) {
        eprint(format!("The subscription is {chosen}, the Azure CLI's choice."));
    }
    Ok(())
}
