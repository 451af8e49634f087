//! `core/verdict`.

use crate::{Context, Effect, ErrorKind, Finding, Findings, Severity, Step, StepError, suggest};

/// Reports every finding, and refuses if one is a blocker.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The `findings` of any number of checks, joined with `+`.
    findings: Vec<Finding>,
    /// The checks that the operator has waived. Their findings are recorded as waived.
    #[serde(default)]
    skip: Vec<String>,
    /// The names that `skip` may hold, besides those of the findings. Without it, any.
    checks: Option<Vec<String>>,
    /// The checks whose blockers count as warnings.
    #[serde(default)]
    warn_only: Vec<String>,
    /// Fail instead of refusing, as a check of finished work should.
    #[serde(default)]
    fail: bool,
}

#[derive(serde::Serialize)]
struct Judged<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    waived: bool,
}

pub(crate) struct Verdict;

impl Step for Verdict {
    const NAME: &'static str = "core/verdict";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        let Inputs { mut findings, skip, checks, warn_only, fail } = inputs;
        if let Some(mut known) = checks {
            known.extend(findings.iter().map(|finding| finding.check.clone()));
            if let Some(name) = skip.iter().find(|name| !known.contains(name)) {
                return Err(StepError::refused(format!("there is no check `{name}` to waive"))
                    .help(suggest(name, known)));
            }
        }
        for finding in findings.iter_mut().filter(|it| warn_only.contains(&it.check)) {
            finding.severity = Severity::Warning;
        }
        findings.sort_by_key(|finding| finding.severity);
        findings.dedup();
        let judged = Vec::from_iter(
            findings
                .iter()
                .map(|finding| Judged { finding, waived: skip.contains(&finding.check) }),
        );
        context.observe_json("findings", &judged);

        let mut blockers = Vec::new();
        for Judged { finding, waived } in judged {
            match (waived, finding.severity) {
                (true, _) => {
                    context.warn(format!("waived by {}: {finding}", context.host().operator))
                }
                (_, Severity::Warning) => context.warn(format!("{finding}; {}", finding.remedy)),
                (_, Severity::Blocker) => {
                    blockers.push(format!("\n  {finding}\n    {}", finding.remedy))
                }
            }
        }
        let count = match blockers.len() {
            0 => return Ok(Findings::from_iter(findings)),
            1 => "1 blocker".to_owned(),
            count => format!("{count} blockers"),
        };
        let kind = if fail { ErrorKind::Final } else { ErrorKind::Refused };
        Err(StepError::new(kind, format!("{count}:{}", blockers.concat())).help(
            "mend each, or waive a check by the name in its brackets, as in --skip-check NAME",
        ))
    }
}
