//! Whether a command is the same one again: a run pins its workflow's text and its inputs.

use std::collections::{BTreeMap, BTreeSet};

use crate::RunState;
use crate::check::Pipeline;
use crate::journal::UnfinishedRun;
use crate::value::{Map, Value};
use crate::workflow::{BUILT_IN, SourceSet};

/// A change that is allowed is only told, in the first line of the log.
const LONGEST_CHANGE: usize = 200;

/// How a command differs from the unfinished run, in words.
#[derive(Debug, Default)]
pub(super) struct Differences {
    pub allowed: Vec<String>,
    pub forbidden: Vec<String>,
    /// It is a built-in pipeline that another release started. Those go by the cluster, so a new run finishes its work.
    pub is_of_another_release: bool,
}

pub(super) fn compare(
    old: &UnfinishedRun,
    state: &RunState,
    new: &Pipeline,
    new_inputs: &Map,
) -> Differences {
    let mut differences = Differences::default();
    let (before, after) = (texts(&old.entry, &old.sources), texts(&new.entry, &new.sources));
    let is_built_in = old.entry == new.entry && new.entry.starts_with(BUILT_IN);
    differences.is_of_another_release = is_built_in && before != after;
    let files = before.keys().chain(after.keys()).filter(|_| !is_built_in);
    for file in files.collect::<BTreeSet<_>>() {
        let name = if file.is_empty() { &new.entry } else { *file };
        differences.forbidden.extend(match (before.get(file), after.get(file)) {
            (Some(before), Some(after)) => {
                first_difference(before, after).map(|line| format!("{name}, {line}"))
            }
            (Some(_), None) => Some(format!("{name} is no longer used")),
            (None, _) => Some(format!("{name} is new")),
        });
    }
    for (name, after) in new_inputs {
        // A run that died before its first event has no inputs on record.
        let Some(before) = state.inputs.get(name).filter(|before| *before != after) else {
            continue;
        };
        // The first release recorded a list that was left out as an empty one.
        let was_left_out = matches!(before, Value::List(items) if items.is_empty());
        if differences.is_of_another_release && was_left_out && *after == Value::Null {
            continue;
        }
        let is_secret = [before, after].iter().any(|value| matches!(value, Value::Secret(_)));
        let may_change = is_secret || new.workflow.tunable.contains(name);
        let list = if may_change { &mut differences.allowed } else { &mut differences.forbidden };
        let values = format!("was {before}, and is now {after}");
        let is_shown = !may_change || values.len() <= LONGEST_CHANGE;
        list.push(format!("the input `{name}` {}", if is_shown { &values } else { "has changed" }));
    }
    let hooks = new.hooks.as_ref().map(|hooks| hooks.identity());
    if state.name.is_some() && state.hooks != hooks {
        let [before, after] = [&state.hooks, &hooks].map(|it| it.as_deref().unwrap_or("none"));
        differences.allowed.push(format!("the hooks were {before}, and are now {after}"));
    }
    differences
}

/// By path from the entry's folder, so that a run can be resumed from another working folder.
fn texts<'a>(entry: &str, sources: &'a SourceSet) -> BTreeMap<&'a str, &'a str> {
    let folder = &entry[..entry.rfind('/').map_or(0, |slash| slash + 1)];
    let name =
        |file: &'a str| if file == entry { "" } else { file.strip_prefix(folder).unwrap_or(file) };
    sources.files.iter().map(|(file, text)| (name(file), text.as_str())).collect()
}

fn first_difference(before: &str, after: &str) -> Option<String> {
    let (before, after): (Vec<&str>, Vec<&str>) =
        (before.lines().collect(), after.lines().collect());
    let at =
        (0..before.len().max(after.len())).find(|line| before.get(*line) != after.get(*line))?;
    let show = |lines: &[&str]| {
        lines.get(at).map_or("the end".to_owned(), |line| format!("`{}`", line.trim()))
    };
    Some(format!("line {}: was {}, and is now {}", at + 1, show(&before), show(&after)))
}
