//! The end of a run, for people.

use replank_engine::{Cleanup, ErrorKind, Outcome, Skipped, Status, Value};

use super::{error_text, printable};

/// What went wrong, which cleanups are pending, what was skipped, and what to do next. Empty after a whole success.
pub(crate) fn verdict_text(outcome: &Outcome) -> Vec<String> {
    let failures = outcome.failures.iter().map(|failure| {
        let place =
            if failure.path.is_root() { String::new() } else { format!("{}: ", failure.path) };
        let (message, help) = (format!("{place}{}", failure.error), failure.error.help.as_deref());
        match failure.error.kind {
            ErrorKind::Suspended => printable(
                &[Some(&*message), help].into_iter().flatten().collect::<Vec<_>>().join("; "),
            ),
            _ => error_text(&message, help),
        }
    });
    let pending = outcome.owed.iter().map(|cleanup| printable(&pending_text(cleanup)));
    let verdict = match outcome.status {
        Status::Succeeded => None,
        Status::Failed => Some("The run failed."),
        Status::Refused => Some("The run was refused, and no machine was touched."),
        Status::Suspended => Some("The run is suspended."),
        Status::Locked => Some("Another run holds the cluster, so this one changes nothing more."),
        Status::Interrupted => Some("The run was interrupted, and has cleaned up."),
    };
    let restored = outcome.restored.iter().map(|what| printable(what));
    let skipped = outcome.skipped.iter().map(|it| printable(&skipped_text(it)));
    failures
        .chain(restored)
        .chain(skipped)
        .chain(pending)
        .chain(verdict.map(str::to_owned))
        .collect()
}

pub(crate) fn skipped_text(Skipped { item, by, .. }: &Skipped) -> String {
    format!("skipped: {item} is left as it was, as {by} has asked")
}

pub(crate) fn pending_text(cleanup: &Cleanup) -> String {
    format!("pending cleanup: {cleanup}")
}

/// A workflow's outputs, a line each, leaving out those that are empty. A route is given in its own words.
pub(crate) fn outputs_text(outputs: &Value) -> Vec<String> {
    if let (Some(Value::List(_)), Some(summary)) = (outputs.get("route"), outputs.get("summary")) {
        return summary.to_string().lines().map(printable).collect();
    }
    let mut lines = Vec::new();
    describe("", outputs, &mut lines);
    lines
}

fn describe(name: &str, value: &Value, lines: &mut Vec<String>) {
    let is_plain = |item: &Value| !matches!(item, Value::List(_) | Value::Map(_));
    let text = match value {
        Value::Null => return,
        Value::List(items) if items.is_empty() => return,
        Value::List(items) if items.iter().all(is_plain) => {
            items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
        }
        Value::Map(entries) => {
            let dot = if name.is_empty() { "" } else { "." };
            return entries
                .iter()
                .for_each(|(key, value)| describe(&format!("{name}{dot}{key}"), value, lines));
        }
        other => other.to_string(),
    };
    lines.push(printable(&format!("{name}: {}", text.trim_end())));
}
