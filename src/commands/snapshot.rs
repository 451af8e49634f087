//! `replank snapshot`.

use std::path::Path;

use replank_engine::{ErrorKind, StepError};
use replank_kubernetes::Kube;

use super::document::write_document;
use super::recognise::no_cluster;
use super::single_step::ask;
use crate::App;
use crate::cli::Global;
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::progress::eprint;
use crate::rehearsal::snapshot::Snapshot;

pub(super) fn snapshot(to: Option<&Path>, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let snapshot = take(global, app)?;
    write_document(&snapshot.to_text(), to)?;
    eprint(format!("The snapshot holds {}.", snapshot.contents()));
    Ok(Exit::Done)
}

pub(super) fn take(global: &Global, app: &App) -> Result<Snapshot, Fatal> {
    let connection = Connection::open(global, app)?;
    if !connection.has_cluster() {
        return Err(no_cluster("snapshot", app));
    }
    let (known, kinds) = (connection.kind.clone(), app.simulated_kinds());
    let (is_told, flags) = (global.kind.is_some(), global.connection_flags.clone());
    let taken = ask(connection.host(), None, move |context| async move {
        let (kube, is_named) = (Kube::of(&context).await?, known.is_some());
        let kind = match is_told {
            true => known,
            false => kinds.recognise(&kube, known).await?,
        };
        let kind =
            kind.ok_or_else(|| StepError::failed("this replank knows no kind of cluster"))?;
        if !is_named && !kind.recognises_by_listing(&kube).await? {
            eprint(format!(
                "warning: this cluster is of no kind that replank knows, so it is rehearsed as one of {}; --kind chooses another",
                kind.name()
            ));
        }
        Snapshot::take(&context, &*kind, &flags).await
    })?;
    taken.map_err(|StepError { kind, message, help, .. }| {
        let exit = if kind == ErrorKind::Refused { Exit::Refused } else { Exit::Failed };
        Fatal::Plain { exit, message, help }
    })
}
