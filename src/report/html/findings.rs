//! What the checks found, blockers first.

use std::collections::BTreeMap;

use maud::{Markup, html};
use replank_engine::{RunState, Value};

use super::prose;

pub(super) fn section(run: &RunState) -> Markup {
    let lists = run
        .readings
        .iter()
        .filter(|it| it.name == "findings" && matches!(it.value, Value::List(_)));
    // The last of each `core/verdict`.
    let by_step = BTreeMap::from_iter(lists.map(|it| (&it.path, &it.value)));
    html! {
        @if !by_step.is_empty() {
            section #findings {
                h2 { "Findings" }
                @for (path, findings) in by_step {
                    @match findings {
                        Value::List(findings) if !findings.is_empty() => {
                            h3 { code { (path.as_str()) } }
                            table { @for finding in findings { (row(finding)) } }
                        }
                        _ => { p { code { (path.as_str()) } " found nothing." } }
                    }
                }
            }
        }
    }
}

fn row(finding: &Value) -> Markup {
    let field = |name| finding.get(name).map(Value::to_string).unwrap_or_default();
    let (word, class) = match &*field("severity") {
        _ if finding.get("waived") == Some(&Value::Bool(true)) => ("waived", "stopped"),
        "blocker" => ("blocker", "failed"),
        _ => ("warning", "suspended"),
    };
    html! {
        tr {
            td { span .badge.(class) { (word) } }
            td { code { (field("check")) } }
            td {
                b { (field("object")) } ": " (prose(&field("problem")))
                div .quiet { (prose(&field("remedy"))) }
            }
        }
    }
}
