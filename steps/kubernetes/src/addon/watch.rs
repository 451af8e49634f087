//! Saves each object before a hop's script first writes it, whichever step it writes with.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use futures::future::BoxFuture;
use http::Method;
use replank_engine::{Context, StepError, StepPath};
use serde_json::Value;

use super::copies::Copy;
use super::record::Record;
use super::writes::{as_manifest, written};
use crate::{Cluster, Kube, KubeError};

/// The hops whose scripts this process is running.
#[derive(Default)]
pub(crate) struct Watches(Mutex<Vec<Weak<Watch>>>);

pub(crate) struct Watch {
    step: StepPath,
    pub record: tokio::sync::Mutex<Record>,
    /// The identities that have a copy. `None` while the hop is being undone.
    saved: Option<tokio::sync::Mutex<BTreeSet<String>>>,
}

impl Watch {
    /// It lasts as long as the result does, over the steps that this step's script calls.
    pub fn start(
        context: &Context,
        record: Record,
        saved: Option<BTreeSet<String>>,
    ) -> Result<Arc<Self>, StepError> {
        let (step, saved) = (context.path().clone(), saved.map(Into::into));
        let watch = Arc::new(Self { step, record: record.into(), saved });
        let watches = &Cluster::of(context)?.watches.0;
        let mut watches = watches.lock().unwrap_or_else(PoisonError::into_inner);
        watches.retain(|it| it.strong_count() > 0);
        watches.push(Arc::downgrade(&watch));
        Ok(watch)
    }

    /// The watch over the script that called this step.
    pub fn over(context: &Context) -> Option<Arc<Self>> {
        let watches = &Cluster::of(context).ok()?.watches.0;
        let watches = watches.lock().unwrap_or_else(PoisonError::into_inner);
        let is_over =
            |it: &Arc<Self>| it.step.contains(context.path()) && it.step != *context.path();
        watches.iter().filter_map(Weak::upgrade).find(is_over)
    }

    /// For a step that runs a hop's script, which could otherwise nest without end.
    pub fn forbid_nesting(context: &Context) -> Result<(), StepError> {
        Self::over(context).map_or(Ok(()), |_| {
            Err(StepError::failed("a hop's script cannot take or undo a hop")
                .help("add one to `hops`"))
        })
    }

    pub fn is_undoing(&self) -> bool {
        self.saved.is_none()
    }
}

/// The client calls this before each request. It is boxed since it makes requests itself.
pub(crate) fn before_request<'a>(
    context: &'a Context,
    kube: &'a Kube,
    method: &'a Method,
    url: &'a str,
    body: Option<&'a Value>,
) -> BoxFuture<'a, Result<(), KubeError>> {
    Box::pin(save_first(context, kube, method, url, body))
}

async fn save_first(
    context: &Context,
    kube: &Kube,
    method: &Method,
    url: &str,
    body: Option<&Value>,
) -> Result<(), KubeError> {
    let Some(watch) = Watch::over(context) else { return Ok(()) };
    let (Some(saved), Some(place)) = (&watch.saved, written(method, url, body)) else {
        return Ok(());
    };
    let mut saved = saved.lock().await;
    if saved.contains(&place.identity) {
        return Ok(());
    }
    let live = kube.call_if_present::<Value>(Method::GET, &place.path, None).await?;
    let (identity, object) = (place.identity, live.map(as_manifest));
    let copy = Copy { identity, path: place.path, order: saved.len(), object };
    let copies = watch.record.lock().await.copies();
    copies.add(kube, &copy).await?;
    saved.insert(copy.identity);
    Ok(())
}
