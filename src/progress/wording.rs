//! Events and steps, in an operator's words.

use replank_engine::{
    About, ErrorKind, Event, EventKind, Level, LoopItem, RunState, StepPath, Value,
};

/// What follows the step's name in a line about `event`. The journal's own bookkeeping has no words.
pub(crate) fn describe(event: &Event) -> Option<String> {
    Some(match &event.kind {
        EventKind::RunStarted { run, pipeline, resumed, changes, .. } => {
            let changes: String = changes.iter().map(|change| format!("; {change}")).collect();
            let verb = if *resumed { "resuming" } else { "starting" };
            format!("{verb} run {run} of {pipeline}{changes}")
        }
        EventKind::RunAbandoned { run } => format!("gave up run {run}"),
        EventKind::StepStarted { uses: Some(uses), effect: Some(_) } if event.attempt > 1 => {
            format!("started {uses}, attempt {}", event.attempt)
        }
        EventKind::StepStarted { uses: Some(uses), effect: Some(_) } => format!("started {uses}"),
        EventKind::StepSkipped if event.path.enclosing_loop().is_some() => "skipped".to_owned(),
        EventKind::StepSkipped => "skipped, since its `if` is false".to_owned(),
        EventKind::StepStopped => "stopped".to_owned(),
        EventKind::StepFailed { error, retry_in: Some(delay), .. } => {
            format!("failed: {error}; trying again in {delay}")
        }
        EventKind::StepFailed { error, origin, .. } if *origin == event.path => match error.kind {
            ErrorKind::Suspended => format!("suspended: {error}"),
            _ => format!("failed: {error}"),
        },
        EventKind::Approved { by } => format!("approved by {by}"),
        EventKind::PauseRequested { by } => format!("{by} has asked the run to pause"),
        EventKind::SkipRequested(it) => format!("{} has asked the run to skip {}", it.by, it.item),
        EventKind::Notified(it) if it.about == About::Message => it.message.clone(),
        EventKind::Waiting { what } => format!("waiting for {what}"),
        EventKind::Log { level: Level::Warning, message } => format!("warning: {message}"),
        EventKind::Log { message, .. } => message.clone(),
        _ => return None,
    })
}

/// The pool of an item that is a node, as `aks-engine/discover` and the plans give them.
pub(crate) fn pool_of(item: &LoopItem) -> Option<&str> {
    match item.value.get("vm_id").or(item.value.get("boot_id")).and(item.value.get("pool")) {
        Some(Value::String(pool)) => Some(pool),
        _ => None,
    }
}

/// The item that `path` is or lies in, if that is a node.
pub(super) fn node_of<'a>(run: &'a RunState, path: &StepPath) -> Option<(StepPath, &'a LoopItem)> {
    let mut items = path.ancestors().filter_map(|outer| run.item(&outer).map(|item| (outer, item)));
    items.find(|(_, item)| pool_of(item).is_some())
}

/// `pools[web]/nodes[vm-3]/surge/drain` is `vm-3 drain`. A step that is no node's keeps its path.
pub(super) fn label(run: &RunState, path: &StepPath) -> String {
    let Some((item, node)) = node_of(run, path) else {
        // A file's only step often has the name of the step that uses the file.
        let mut names = Vec::from_iter(path.as_str().split('/'));
        names.dedup();
        return names.join("/");
    };
    let inside = &path.without_keys()[item.without_keys().len()..];
    format!("{} {}", node.key, inside.rsplit('/').next().unwrap_or_default()).trim_end().to_owned()
}
