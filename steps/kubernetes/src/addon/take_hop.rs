//! `addon/take-hop`.

use std::time::Duration;

use replank_engine::{Context, Effect, Map, Step, StepError, TimeSpan, Value};

use super::Catalog;
use super::loaded::{Hop, LoadedMigration, Standing, refusal, refuse_on_blockers};
use super::record::Record;
use super::watch::HopWatcher;
use crate::Kube;

/// Unless `verify` asks for longer, with `wait`.
const VERIFY_LIMIT: Duration = Duration::from_secs(600);

/// Takes one hop of a migration: calls its `apply`, and then its `verify` until that holds.
///
/// It passes over a hop that has been made, finishes one that was begun, and refuses from any other
/// version. Each object is saved in the cluster before it is first written. Give it `addon/undo-hop` as its `undo`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// From `addon/find-hops` or `addon/survey`.
    hop: Hop,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// What the script has noted with `addon/note`.
    notes: Map,
}

pub(super) struct TakeHop(pub Catalog);

impl Step for TakeHop {
    const NAME: &'static str = "addon/take-hop";
    const EFFECT: Effect = Effect::Changes;
    // A roll takes as long as the cluster is large, and each of its waits has a limit of its own.
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(24 * 60));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, Inputs { hop }: Inputs) -> Result<Outputs, StepError> {
        let Hop { addon, to, .. } = &hop;
        HopWatcher::forbid_nesting(context)?;
        let kube = Kube::of(context).await?;
        let (loaded, rule) = LoadedMigration::of_hop(context, &self.0, &hop)?;
        let standing = loaded.standing(context).await.map_err(refusal)?;
        let Some(Standing { version: from, under_way }) = standing else {
            return Err(StepError::refused(format!("{addon} is no longer installed"))
                .help("install it again, or start anew with --fresh"));
        };
        if from >= *to {
            context.log(format!("{addon} runs {from} already"));
            return Ok(Outputs { notes: Map::new() });
        }
        if !rule.from.contains(&from) {
            return Err(StepError::refused(format!(
                "{addon} runs {from}, but the hop to {to} starts from {}",
                rule.from
            ))
            .help("start anew with --fresh, which finds the way from there"));
        }
        let (record, saved) = match under_way {
            Some(mut record) => {
                context.log(format!("going on with the hop of {addon} from {from}"));
                let copies = record.copies().read(&kube).await?;
                record.to = to.clone();
                (record, copies.into_iter().map(|it| it.identity).collect())
            }
            None => {
                refuse_on_blockers(&loaded.check(context, &rule, &from, to).await?)?;
                (Record::begin(context, &kube, &hop, from.clone()).await?, Default::default())
            }
        };
        record.write(&kube).await?;

        let given = loaded.given(&from, to, record.notes.clone());
        let watch = HopWatcher::start(context, record, Some(saved))?;
        if loaded.script.run(context, &rule.apply, &given).await? == Value::Bool(false) {
            return Err(StepError::failed(format!("`{}` returned false", rule.apply)));
        }
        let record = watch.record.lock().await.clone();
        let given = loaded.given(&from, to, record.notes.clone());
        loaded.script.until_true(context, &rule.verify, &given, VERIFY_LIMIT).await?;
        // Otherwise the next run would take the same hop again.
        let running = loaded.detect(context).await?;
        if running.as_ref().is_none_or(|running| running < to) {
            let running = running.map_or("nothing".to_owned(), |it| it.to_string());
            return Err(StepError::failed(format!(
                "`{}` holds, but `detect` gives {running} and not {to}",
                rule.verify
            ))
            .help("`verify` should wait until the new version runs everywhere"));
        }
        record.end(&kube).await?;
        context.log(format!(
            "{addon} runs {to}; `{}` lists what it replaced",
            record.copies().command()
        ));
        Ok(Outputs { notes: record.notes })
    }
}
