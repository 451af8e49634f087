//! `replank snapshot`.

use std::path::Path;

use replank_engine::{Registry, Step};
use replank_kubernetes::files::read_json;

use super::document::write_document;
use super::recognise::no_cluster;
use super::single_step::run_step;
use crate::App;
use crate::cli::Global;
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::machine::RealFiles;
use crate::progress::eprint;
use crate::rehearsal::snapshot::Capture;

pub(super) fn snapshot(to: Option<&Path>, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let flags = replank_aks_engine::Flags::of(&global.connection_flags)?;
    let (path, asks_azure) = (flags.api_model_path(), flags.resource_group.is_some());
    let connection = Connection::open(global, app)?;
    if !connection.has_cluster() {
        return Err(no_cluster("snapshot", app));
    }
    let host = connection.host();
    if !asks_azure {
        eprint(
            "warning: without --resource-group Azure is not asked, so the snapshot has no quota",
        );
    }
    let apimodel = path.map(|path| read_json(&RealFiles, &path)).transpose()?;
    let (result, taken) = std::sync::mpsc::channel();
    let registry = Registry::core().with(Capture { apimodel, asks_azure, result });
    run_step(Capture::NAME, &[], host, &registry)?;
    let snapshot = taken
        .try_recv()
        .map_err(|_| Fatal::new(Exit::Failed, "no snapshot was taken", "try again"))?;
    write_document(&snapshot.to_text(), to)?;
    eprint(format!("The snapshot holds {}.", snapshot.contents()));
    Ok(Exit::Done)
}
