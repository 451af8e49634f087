//! `replank snapshot`.

use std::path::Path;

use replank_engine::{Registry, Step};
use replank_kubernetes::files::read_json;

use super::document::write_document;
use super::single_step::run_step;
use crate::cli::Global;
use crate::connect::connect;
use crate::exit::{Exit, Fatal};
use crate::machine::RealFiles;
use crate::progress::eprint;
use crate::rehearsal::snapshot::Capture;

pub(super) fn snapshot(
    to: Option<&Path>,
    Global { connection, .. }: &Global,
) -> Result<Exit, Fatal> {
    let (path, asks_azure) = (connection.api_model_path(), connection.resource_group.is_some());
    if path.is_none() && connection.kubeconfig.is_none() {
        let help = "give it the connection flags of `upgrade`, or a --profile";
        return Err(Fatal::invalid("`snapshot` needs --api-model or --kubeconfig", help));
    }
    let (host, _) = connect(connection)?;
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
