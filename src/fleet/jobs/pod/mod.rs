//! `replank fleet job`: what a Job's pod does.

mod volume;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use replank_engine::{ErrorKind, EventKind, Outcome, Status, StepError};
use replank_fleet::Ending;
use serde_json::json;

use self::volume::{Position, Volume};
use super::archive::{Archive, File, LARGEST_PACKED};
use super::ending;
use super::layout::{
    API_MODEL, BUNDLE_KEY, FILES_KEY, HOME, PROFILE, REPORT_KEY, Report, SECRET, STATE, TASK, Task,
};
use super::management::Management;
use crate::App;
use crate::commands::{dispatch, runtime};
use crate::exit::{Exit, Fatal};
use crate::fleet::member::parse_command;
use crate::machine::tls_provider;
use crate::progress::{eprint, error_text};
use crate::state::StateDir;

/// After that, the next pod tries. It finds the ending in the journal.
const PATIENCE: Duration = Duration::from_secs(10 * 60);
/// An exit code after which Kubernetes starts another pod, though not without end.
const TRY_AGAIN: i32 = 75;
/// Of a message, and of the list of files that stay on the volume. Both must fit beside the apimodel's files.
const LONGEST_TEXT: usize = 2000;
const MOST_LEFT: usize = 20;

/// Starts or resumes the run of the bundle under `root`, and puts its result in the bundle's place.
///
/// Any pod may be the last, or the one after a pod that died at any point.
pub(crate) fn run_in_pod(root: &Path, app: &App) -> Result<Exit, Fatal> {
    let secret = root.join(SECRET);
    if let Ok(report) = File::read(&secret.join(REPORT_KEY)) {
        let report: Report =
            serde_json::from_slice(&report.content).map_err(|it| unusable(it.into()))?;
        return Ok(report.ending.status.into());
    }
    let (bundle, task) = read_bundle(&secret).map_err(|error| {
        Fatal::invalid(
            format!("cannot read the Job's Secret: {error}"),
            "this command is for the pods that `replank fleet run` starts, of the same release",
        )
    })?;
    let version = env!("CARGO_PKG_VERSION");
    if task.version != version {
        let message =
            format!("the image has replank {version}, and the fleet is run with {}", task.version);
        return Err(Fatal::invalid(message, "build the image from the same release"));
    }
    let mut volume = Volume::open(root).map_err(unusable)?;
    volume.receive(&bundle).map_err(unusable)?;
    bundle
        .under(HOME)
        .try_for_each(|(name, file)| file.write(&root.join(HOME).join(name)))
        .map_err(unusable)?;

    let state = StateDir::locate(Some(&root.join(STATE)))?;
    // Running a finished pipeline again would reboot every node a second time.
    let earlier = volume.unreported_start(&task).map(|it| outcome_since(it, &state)).transpose()?;
    if let Some(success) = earlier.flatten().filter(|it| it.status == Status::Succeeded) {
        return report(Ending::from(&success), &task, &bundle, &mut volume);
    }
    let start = volume.start_of(&task, position(&state)?).map_err(unusable)?;
    let ending = match outcome_since(&start, &state)?.filter(|it| is_final(it, &task)) {
        Some(outcome) => Ending::from(&outcome),
        None => run(&task, root, &start, &state, app),
    };
    if ending.status == Status::Interrupted {
        return Ok(Exit::Interrupted);
    }
    report(ending, &task, &bundle, &mut volume)
}

fn read_bundle(secret: &Path) -> io::Result<(Archive, Task)> {
    let bundle = Archive::unpack(&File::read(&secret.join(BUNDLE_KEY))?.content)?;
    let task = bundle.0.get(Path::new(TASK)).ok_or(io::ErrorKind::InvalidData)?;
    let task = serde_json::from_slice(&task.content)?;
    Ok((bundle, task))
}

fn run(task: &Task, root: &Path, start: &Position, state: &StateDir, app: &App) -> Ending {
    let run = || {
        let folder = root.join(&task.folder);
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::env::set_current_dir(folder))
            .map_err(unusable)?;
        // A later pod must resume the fresh run, and not give that up too.
        let is_fresh = task.fresh && position(state)?.keys().all(|run| start.contains_key(run));
        let mut words = Vec::from_iter(["replank", "run"].map(OsString::from));
        words.extend(task.arguments.iter().map(OsString::from));
        words.extend([
            "--profile".into(),
            root.join(PROFILE).into(),
            "--state-dir".into(),
            state.path().into(),
        ]);
        words.extend(
            [task.wait.then_some("--wait"), is_fresh.then_some("--fresh")]
                .into_iter()
                .flatten()
                .map(OsString::from),
        );
        let mut cli = parse_command(words, app)?;
        cli.global.profile.name.clone_from(&task.cluster);
        let exit = dispatch(cli, app)?;
        let outcome = outcome_since(start, state)?;
        outcome.ok_or_else(|| Fatal::new(exit, "its journal has no ending", "see the pod's log"))
    };
    match run() {
        Ok(outcome) => Ending::from(&outcome),
        Err(fatal) => {
            eprint(fatal.render());
            let status = match fatal.exit() {
                Exit::Interrupted => Status::Interrupted,
                Exit::Refused => Status::Refused,
                _ => Status::Failed,
            };
            let error = fatal.into_error();
            Ending { help: error.help, ..ending(status, error.message, "") }
        }
    }
}

/// Whether the Job has no more to do.
fn is_final(outcome: &Outcome, task: &Task) -> bool {
    outcome.status != Status::Interrupted && !(task.wait && outcome.resume_at.is_some())
}

fn position(state: &StateDir) -> Result<Position, Fatal> {
    let journal = state.journal()?;
    journal.runs()?.into_iter().map(|run| Ok((run, journal.events(run)?.len()))).collect()
}

/// How the run that has moved on since `start` has ended, unless it was cut short.
fn outcome_since(start: &Position, state: &StateDir) -> Result<Option<Outcome>, Fatal> {
    let moved = position(state)?.into_iter().rfind(|(run, events)| start.get(run) != Some(events));
    let Some((run, _)) = moved else { return Ok(None) };
    let new = state.journal()?.events(run)?.into_iter().skip(start.get(&run).copied().unwrap_or(0));
    Ok(new.fold(None, |outcome, event| match event.kind {
        EventKind::RunStarted { .. } => None,
        EventKind::RunFinished(outcome) => Some(outcome),
        _ => outcome,
    }))
}

fn report(
    mut ending: Ending,
    task: &Task,
    bundle: &Archive,
    volume: &mut Volume,
) -> Result<Exit, Fatal> {
    let mut changed = volume.changed(bundle).map_err(unusable)?;
    let mut files = changed.pack().map_err(unusable)?;
    if files.len() > LARGEST_PACKED {
        let message = format!(
            "the run has {}, but its new templates are more than a Secret holds",
            ending.status
        );
        ending = super::ending(
            Status::Failed,
            message,
            "copy the folder apimodel from its volume over your own",
        );
        changed = Archive::default();
        files = changed.pack().map_err(unusable)?;
    }
    ending.message = ending.message.map(|text| format!("{text:.LONGEST_TEXT$}"));
    let sent = bundle.under(API_MODEL).filter(|(name, _)| changed.0.contains_key(*name));
    let replaced = BTreeMap::from_iter(sent.map(|(name, file)| (name.to_owned(), file.digest())));
    let left = volume.left(bundle).map_err(unusable)?.into_iter().take(MOST_LEFT).collect();
    let (exit, report) =
        (ending.status.into(), json!(Report { ending, replaced, left }).to_string());
    // Without an owner, the result outlasts the Job.
    let patch = json!({
        "metadata": {"ownerReferences": null},
        "data": {BUNDLE_KEY: null, REPORT_KEY: ByteString(report.into()), FILES_KEY: ByteString(files)},
    });
    match runtime()?.block_on(patch_secret(&task.secret, &patch)) {
        Ok(true) => volume.note_reported(&changed).map(|()| exit).map_err(unusable),
        Ok(false) => Err(Fatal::new(
            Exit::Failed,
            "the Job's Secret is gone",
            "run `replank fleet run` again",
        )),
        Err(error) if error.kind == ErrorKind::Transient => {
            eprint(error_text(&error.message, Some("let the pods reach that cluster's API")));
            std::process::exit(TRY_AGAIN)
        }
        Err(error) => {
            Err(Fatal::new(Exit::Failed, error.message, "let the pod use its service account"))
        }
    }
}

async fn patch_secret(name: &str, patch: &serde_json::Value) -> Result<bool, StepError> {
    let unreachable = |reason: String| {
        StepError::failed(format!("cannot reach the management cluster from the pod: {reason}"))
    };
    // This fails only if a provider has been chosen already, which is as good.
    tls_provider().install_default().ok();
    let config = kube::Config::infer().await.map_err(|it| unreachable(it.to_string()))?;
    let namespace = config.default_namespace.clone();
    let client = kube::Client::try_from(config).map_err(|it| unreachable(it.to_string()))?;
    let waiting = |what: &str| eprint(format!("waiting for {what}"));
    Management { client, namespace, patience: PATIENCE, waiting: &waiting }
        .patch::<Secret>(name, patch)
        .await
}

fn unusable(error: io::Error) -> Fatal {
    let help = "check that the volume has room, and that the pod's user may write to it";
    Fatal::new(Exit::Failed, format!("cannot use the Job's volume: {error}"), help)
}
