//! What a pod has left in its Secret, taken to the operator's machine.

use std::io;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use replank_engine::{Status, StepError};
use replank_fleet::Ending;

use super::archive::Archive;
use super::job::ClusterJob;
use super::layout::{FILES_KEY, REPORT_KEY, Report};

fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

/// `None` while the Secret has the bundle.
pub(super) fn report(secret: &Secret) -> Result<Option<Report>, StepError> {
    value(secret, REPORT_KEY).map(serde_json::from_slice).transpose().map_err(|error| {
        StepError::failed(format!(
            "cannot read the result in the Secret {}: {error}",
            secret.name_any()
        ))
        .help("use the replank that started the Job, or delete that Secret")
    })
}

/// Writes the run's files back, and gives its ending. After an error, the Secret must stay.
pub(super) fn take(job: &ClusterJob<'_>, secret: &Secret) -> Result<Option<Ending>, StepError> {
    let Some(Report { ending, replaced, left }) = report(secret)? else { return Ok(None) };
    if !left.is_empty() {
        let names = Vec::from_iter(left.iter().map(|it| it.display().to_string())).join(", ");
        job.context
            .warn(format!("what the run has written stays on the volume {}: {names}", job.name));
    }
    let Some((model, packed)) = job.bundle.api_model.as_ref().zip(value(secret, FILES_KEY)) else {
        return Ok(Some(ending));
    };
    let written = Archive::unpack(packed).and_then(|files| model.write_back(&files, &replaced));
    let edited = written.map_err(|error: io::Error| {
        let folder = model.folder().display();
        StepError::failed(format!(
            "cannot write the Job's apimodel and templates to {folder}: {error}"
        ))
        .help("make that folder writable, and run the same command again; they are kept until then")
    })?;
    Ok(Some(match edited {
        Some(file) if ending.status == Status::Succeeded => super::ending(
            Status::Failed,
            format!(
                "the run succeeded, but {} was edited meanwhile, so the new apimodel is not saved",
                file.display()
            ),
            "run the same command again, which saves it with your edits",
        ),
        _ => ending,
    }))
}

/// For the Secrets of Jobs that are gone, or whose result a command had taken when it died.
pub(super) async fn take_all(job: &ClusterJob<'_>) -> Result<(), StepError> {
    for secret in job.secrets().await? {
        if take(job, &secret)?.is_some() {
            job.api.delete(&secret).await?;
        }
    }
    Ok(())
}
