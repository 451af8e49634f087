//! What the checks found, blockers first.

use maud::{Markup, html};
use replank_engine::Value;

use super::prose;
use crate::report::history::History;

pub(super) fn section(history: &History<'_>) -> Markup {
    html! {
        @if !history.findings.is_empty() {
            section #findings {
                h2 { "Findings" }
                @for (path, findings) in &history.findings {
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
