//! `addon/undo-hop`.

use replank_engine::{Context, Effect, ErrorKind, Step, StepError, TimeSpan};

use super::Catalog;
use super::loaded::{Hop, LoadedMigration};
use super::record::Record;
use super::restore::restore;
use super::route::is_under_way;
use super::watch::HopWatcher;
use crate::Kube;

/// After a hop has failed: calls its `undo`, if it has one, and restores what a reversible hop wrote.
///
/// An irreversible hop stays half made, with its copies, and the next run goes on with it. So does one that cannot be undone.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// As `addon/take-hop` was given it.
    hop: Hop,
}

pub(super) struct UndoHop(pub Catalog);

impl Step for UndoHop {
    const NAME: &'static str = "addon/undo-hop";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(24 * 60));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { hop }: Inputs) -> Result<(), StepError> {
        HopWatcher::forbid_nesting(context)?;
        let kube = Kube::of(context).await?;
        let record = Record::read(&kube, &hop.addon).await?;
        let is_this =
            |it: &Record| it.to == hop.to && is_under_way(&hop.from, &hop.to, Some(&it.from));
        let Some(record) = record.filter(is_this) else { return Ok(()) };
        let copies = record.copies().command();
        match self.undo(context, &hop, record).await {
            Err(error) if matches!(error.kind, ErrorKind::Locked | ErrorKind::Suspended) => Err(error),
            // If it stayed pending, the hop could never be tried again.
            Err(error) => Err(context.give_up(error.context(format!("could not undo the hop to {}", hop.name)).help(
                format!("the same command again goes on with the hop; `{copies}` lists the objects as they were"),
            ))),
            Ok(()) => {
                if Record::read(&kube, &hop.addon).await?.is_some() {
                    context.warn(format!(
                        "the hop to {} is irreversible, and stays half made. The same command again goes on with it; `{copies}` lists the objects as they were",
                        hop.name
                    ));
                }
                Ok(())
            }
        }
    }
}

impl UndoHop {
    async fn undo(&self, context: &Context, hop: &Hop, record: Record) -> Result<(), StepError> {
        let (loaded, rule) = LoadedMigration::of_hop(context, &self.0, hop)?;
        if let Some(undo) = &rule.undo {
            let _watch = HopWatcher::start(context, record.clone(), None)?;
            let given = loaded.given(&record.from, &record.to, record.notes.clone());
            loaded.script.run(context, undo, &given).await?;
        }
        let kube = Kube::of(context).await?;
        // One that has neither written nor noted anything has not begun.
        match rule.reversible
            || record.notes.is_empty() && record.copies().read(&kube).await?.is_empty()
        {
            true => restore(context, &record).await,
            false => Ok(()),
        }
    }
}
