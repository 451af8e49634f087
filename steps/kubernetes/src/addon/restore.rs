//! `addon/restore`.

use http::{Method, StatusCode};
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError, TimeSpan};
use serde_json::Value;

use super::record::Record;
use super::watch::HopWatcher;
use super::writes::describe;
use crate::Kube;
use crate::objects::apply::{ApplyOptions, apply};
use crate::objects::delete::delete;
use crate::objects::kinds::{KindName, is_served};
use crate::objects::object::Target;
use crate::rollout::progress::KINDS;
use crate::rollout::step::roll_out;

/// For each pod of a roll, and each deletion.
const LIMIT: TimeSpan = TimeSpan::minutes(10);
/// Controllers write to an object too, so putting it back can lose a few races.
const ATTEMPTS: usize = 10;

/// Puts back each object that the hop has written, rolls the workloads among them, and deletes what it created.
///
/// A reversible hop does this by itself. It is for the `undo` of an irreversible one that has not yet passed its point of no return.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {}

pub(super) struct Restore;

impl Step for Restore {
    const NAME: &'static str = "addon/restore";
    const EFFECT: Effect = Effect::Changes;
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&[], None));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, _: Inputs) -> Result<(), StepError> {
        let watch = HopWatcher::over(context).filter(|it| it.is_undoing()).ok_or_else(|| {
            StepError::failed("only a hop's `undo` can restore").help("to fail the hop, `throw`")
        })?;
        let record = watch.record.lock().await.clone();
        restore(context, &record).await
    }
}

pub(crate) async fn restore(context: &Context, record: &Record) -> Result<(), StepError> {
    let kube = Kube::of(context).await?;
    let copies = record.copies().read(&kube).await?;
    // In the hop's own order, which gave a workload its settings before it rolled.
    let existed = || copies.iter().filter_map(|copy| Some((&copy.path, copy.object.as_ref()?)));
    for (path, object) in existed() {
        put_back(context, &kube, path, object).await?;
        context.log(format!("restored {}", describe(object)));
    }
    for (_, object) in existed().filter(|(_, it)| KINDS.iter().any(|kind| it["kind"] == *kind)) {
        roll_out(context, &target_of(&kube, object).await?, LIMIT, false).await?;
    }
    // A successor goes only once its predecessor serves again.
    for copy in copies.iter().rev().filter(|copy| copy.object.is_none()) {
        let kind = copy.identity.split('/').next().unwrap_or_default();
        let live = match kube.call_if_present::<Value>(Method::GET, &copy.path, None).await {
            // Its definition is gone, as after a restore that was cut short, and took it along.
            Err(error) if error.is(StatusCode::NOT_FOUND) && !is_served(&kube, kind).await? => None,
            answer => answer?,
        };
        if let Some(live) = live {
            delete(context, &kube, &target_of(&kube, &live).await?, &live, LIMIT).await?;
            context.log(format!("removed {}", describe(&live)));
        }
    }
    // While there is a record, its copies have to be whole.
    record.end(&kube).await?;
    Ok(record.copies().discard(&kube).await?)
}

async fn target_of(kube: &Kube, object: &Value) -> Result<Target, StepError> {
    let (kind, metadata) = (KindName::of(object).find(kube).await?, &object["metadata"]);
    Ok(Target::new(
        kind,
        metadata["namespace"].as_str(),
        metadata["name"].as_str().unwrap_or_default(),
    ))
}

/// Replaces it whole, so that the labels and annotations that the hop added go too.
async fn put_back(
    context: &Context,
    kube: &Kube,
    path: &str,
    object: &Value,
) -> Result<(), StepError> {
    for _ in 0..ATTEMPTS {
        let Some(live) = kube.call_if_present::<Value>(Method::GET, path, None).await? else {
            break;
        };
        let mut body = object.clone();
        if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata
                .insert("resourceVersion".to_owned(), live["metadata"]["resourceVersion"].clone());
        }
        match kube.call::<Value>(Method::PUT, path, Some(&body)).await {
            Err(lost_race) if lost_race.is(StatusCode::CONFLICT) => {}
            Err(immutable) if immutable.is(StatusCode::UNPROCESSABLE_ENTITY) => break,
            result => return Ok(result.map(drop)?),
        }
    }
    // The hop has deleted it, or made it anew.
    let options = ApplyOptions {
        replace: true,
        recreate: true,
        despite_addon_manager: true,
        ..Default::default()
    };
    apply(context, object.clone(), &options).await.map(drop)
}
