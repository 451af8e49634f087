//! The claim of a cluster's volume, which outlasts its Jobs. replank neither changes nor deletes one.

use std::time::Duration;

use k8s_openapi::api::core::v1::PersistentVolumeClaim as Claim;
use kube::ResourceExt;
use replank_engine::{Check, Context, ErrorKind, StepError};

use super::management::Management;

/// A deleted claim stays for as long as the last Job's pods do.
const DELETION_LIMIT: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Fails if [`provide`] would, and changes nothing.
pub(super) async fn try_out(api: &Management<'_>, wanted: &Claim) -> Result<(), StepError> {
    match api.get::<Claim>(&wanted.name_any()).await? {
        Some(claim) => refuse_unbound_misfit(api, &claim, wanted),
        None => api.try_out(wanted).await,
    }
}

pub(super) async fn provide(
    context: &Context,
    api: &Management<'_>,
    wanted: &Claim,
) -> Result<(), StepError> {
    let name = wanted.name_any();
    let look = || async {
        Ok(match api.get::<Claim>(&name).await? {
            Some(claim) if is_deleted(&claim) => {
                Check::Waiting(format!("the deleted claim {name} to go"))
            }
            claim => Check::Done(claim),
        })
    };
    let claim = context.wait_until(DELETION_LIMIT, LOOK_EVERY, look).await;
    match claim.map_err(|error| error.with_kind(ErrorKind::Final))? {
        Some(claim) => refuse_unbound_misfit(api, &claim, wanted),
        None => api.create(wanted).await.map(drop),
    }
}

/// Why the claim has no volume, which the scheduler does not say.
pub(super) async fn obstacle(
    api: &Management<'_>,
    name: &str,
) -> Result<Option<String>, StepError> {
    let uid = api.get::<Claim>(name).await?.filter(|it| !is_bound(it)).and_then(|it| it.uid());
    let Some(uid) = uid else { return Ok(None) };
    Ok(api.warning(&uid).await.map(|it| format!("its claim has no volume: {it}")))
}

/// A claim's class cannot be changed, so a corrected `storage_class` would otherwise wait in vain again.
fn refuse_unbound_misfit(
    api: &Management<'_>,
    claim: &Claim,
    wanted: &Claim,
) -> Result<(), StepError> {
    let class = |it: &Claim| it.spec.as_ref()?.storage_class_name.clone();
    let (name, own) = (claim.name_any(), class(claim));
    if is_bound(claim) || is_deleted(claim) || class(wanted).is_none_or(|it| Some(it) == own) {
        return Ok(());
    }
    Err(StepError::refused(format!(
        "its claim {name} has no volume, and is of another storage class than `jobs` names"
    ))
    .help(format!(
        "it holds nothing, so delete it with `kubectl -n {} delete pvc {name}`",
        api.namespace
    )))
}

fn is_bound(claim: &Claim) -> bool {
    claim.spec.as_ref().and_then(|it| it.volume_name.as_ref()).is_some_and(|it| !it.is_empty())
}

fn is_deleted(claim: &Claim) -> bool {
    claim.metadata.deletion_timestamp.is_some()
}
