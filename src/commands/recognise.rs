//! Which kind a real cluster is of: by the flags, or by its unfinished run, or else by asking it.

use replank_engine::{ErrorKind, StepError};
use replank_kubernetes::Kube;

use super::single_step::ask;
use crate::cli::Global;
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::state::StateDir;
use crate::{App, Kind};

/// `needer` is the command or the pipeline that has to know.
pub(super) fn recognise(
    needer: &str,
    connection: &mut Connection,
    global: &Global,
    app: &App,
) -> Result<Kind, Fatal> {
    let kind = match connection.kind.clone() {
        Some(kind) => kind,
        // That kind can say which of its flags are missing.
        None if !connection.has_cluster() => (global.kind_flags.first())
            .and_then(|flag| app.kind_named(flag.kind))
            .ok_or_else(|| no_cluster(needer, app))?,
        None => match pinned(connection, global, app)? {
            Some(kind) => kind,
            None => by_asking(connection, app)?,
        },
    };
    Ok(connection.kind.insert(kind).clone())
}

pub(super) fn no_cluster(needer: &str, app: &App) -> Fatal {
    let of_kinds = app.kinds.iter().filter_map(|kind| kind.naming_flag());
    let flags = Vec::from_iter(of_kinds.chain(["--kubeconfig", "--context"]));
    Fatal::invalid(
        format!("`{needer}` needs {}", flags.join(" or ")),
        "name the cluster with one of them, or with --profile; the current context is never assumed",
    )
}

/// An unfinished run may have left the API down.
fn pinned(connection: &Connection, global: &Global, app: &App) -> Result<Option<Kind>, Fatal> {
    let Ok(state) = StateDir::locate(global.state_dir.as_deref()) else { return Ok(None) };
    let Some(journal) = state.existing_journal()? else { return Ok(None) };
    Ok(journal.pinned_kind(&connection.cluster)?.and_then(|name| app.kind_named(&name)))
}

/// An error from the API is no answer, so it never rules a kind out.
fn by_asking(connection: &Connection, app: &App) -> Result<Kind, Fatal> {
    let kinds = app.cluster_settings().kinds;
    let answer = ask(connection.host(), None, |context| async move {
        let kube = Kube::of(&context).await?;
        for kind in kinds {
            if kind.recognises(&kube).await? {
                return Ok(Some(kind.name()));
            }
        }
        Ok(None)
    })?;
    let server = &connection.cluster.name;
    let name = answer.map_err(|error: StepError| Fatal::Plain {
        exit: if error.kind == ErrorKind::Refused { Exit::Refused } else { Exit::Failed },
        message: format!("cannot tell which kind of cluster {server} is: {}", error.message),
        help: error.help,
    })?;
    name.and_then(|name| app.kind_named(name)).ok_or_else(|| {
        let known = Vec::from_iter(app.kinds.iter().map(|kind| kind.name())).join(", ");
        let by_flag = app.kinds.iter().filter_map(|kind| {
            Some(format!(", or give {} if its kind is {}", kind.naming_flag()?, kind.name()))
        });
        let by_flag = String::from_iter(by_flag);
        Fatal::new(
            Exit::Refused,
            format!("{server} is of no kind of cluster that replank knows ({known}), so nothing was changed"),
            format!("check that --context or --kubeconfig names the right cluster{by_flag}; pipelines that need no kind, such as rolling-reboot, still run on it"),
        )
    })
}
