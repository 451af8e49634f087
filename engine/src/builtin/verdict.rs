//! `core/verdict`.

use std::collections::BTreeSet;

use crate::{
    Context, Effect, ErrorKind, Finding, FindingGroup, Findings, Severity, Step, StepError,
    Waivers, suggest,
};

/// Reports every finding, and refuses if one is a blocker.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The `findings` of any number of checks, joined with `+`.
    findings: Vec<Finding>,
    /// What the operator has waived, each as `CHECK` or `CHECK:OBJECT`. Those findings are recorded as waived.
    #[serde(default)]
    skip: Waivers,
    /// The checks that no step declares, such as a script's. With this list, even an empty one, a waiver of an unknown check is refused.
    checks: Option<Vec<String>>,
    /// Those of them that another verdict judges. A waiver of theirs that matches nothing here gets no warning.
    #[serde(default)]
    elsewhere: Vec<String>,
    /// The checks whose blockers count as warnings.
    #[serde(default)]
    warn_only: Vec<String>,
    /// Whether the run has a half-upgraded node to bring back. The checks that must not keep it down then only warn.
    #[serde(default)]
    repairs: bool,
    /// Fail instead of refusing, as a check of finished work should.
    #[serde(default)]
    fail: bool,
}

#[derive(serde::Serialize)]
struct Judged {
    #[serde(flatten)]
    finding: Finding,
    waived: bool,
}

pub(crate) struct Verdict;

impl Step for Verdict {
    const NAME: &'static str = "core/verdict";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        let Inputs { mut findings, skip, checks, mut elsewhere, warn_only, repairs, fail } = inputs;
        let known =
            checks.map(|own| Vec::from_iter(context.session.known_checks().into_iter().chain(own)));
        refuse_malformed(&skip, known, &findings)?;
        elsewhere.extend(context.session.checks_judged_elsewhere().into_iter().map(str::to_owned));
        let only_warns = |check: &String| {
            warn_only.contains(check)
                || repairs && context.registry().only_warns_while_repairing(check)
        };
        for finding in findings.iter_mut().filter(|it| only_warns(&it.check)) {
            finding.severity = Severity::Warning;
        }
        findings.sort_by_key(|finding| finding.severity);
        findings.dedup();
        let judged = Vec::from_iter(findings.iter().map(|finding| judge(finding, &skip)));
        context.observe_json("findings", &judged);

        let (waived, standing): (Vec<_>, Vec<_>) =
            findings.iter().partition(|finding| finding.is_waived(&skip));
        let (blockers, warnings): (Vec<_>, Vec<_>) =
            standing.into_iter().partition(|finding| finding.severity == Severity::Blocker);
        let [waived, warnings, blockers] = [waived, warnings, blockers].map(FindingGroup::all);
        let operator = &context.host().operator;
        let said = [
            FindingGroup::lines(&waived, |it| format!("waived by {operator}: {it}")),
            FindingGroup::lines(&warnings, |it| format!("{it}; {}", it.fix())),
            unmatched(&skip, &findings, &elsewhere),
        ];
        said.into_iter().flatten().for_each(|line| context.warn(line));

        let count = match blockers.len() {
            0 => return Ok(Findings::from_iter(findings)),
            1 => "1 blocker".to_owned(),
            count => format!("{count} blockers"),
        };
        let lines = FindingGroup::lines(&blockers, |it| {
            format!("{it}\n    {}", or_waive(it.fix(), &it.waiver()))
        });
        let kind = if fail { ErrorKind::Final } else { ErrorKind::Refused };
        Err(StepError::new(kind, format!("{count}:\n  {}", lines.join("\n  "))).help(
            "fix each or waive it; --skip-check with only the name in the brackets waives a whole check",
        ))
    }
}

fn judge(finding: &Finding, skip: &Waivers) -> Judged {
    let (mut finding, waived) = (finding.clone(), finding.is_waived(skip));
    if finding.severity == Severity::Blocker && !waived {
        finding.remedy = or_waive(&finding.remedy, &finding.waiver());
    }
    Judged { finding, waived }
}

fn or_waive(fix: &str, waiver: &str) -> String {
    format!("{fix} (to waive: --skip-check {waiver})")
}

fn refuse_malformed(
    skip: &Waivers,
    checks: Option<Vec<String>>,
    findings: &[Finding],
) -> Result<(), StepError> {
    if let Some(mut known) = checks {
        known.extend(findings.iter().map(|finding| finding.check.clone()));
        if let Some((name, _)) = skip.iter().find(|(name, _)| known.iter().all(|it| it != name)) {
            return Err(StepError::refused(format!("there is no check `{name}` to waive"))
                .help(suggest(name, BTreeSet::from_iter(known))));
        }
    }
    // It is what an unset variable leaves, and must not be taken for the whole check.
    match skip.iter().find(|(_, object)| object.is_some_and(|it| it.trim().is_empty())) {
        Some((check, _)) => {
            Err(StepError::refused(format!("the waiver `{check}:` names no object"))
                .help(format!("give `{check}:OBJECT` for one object, or `{check}` for all")))
        }
        None => Ok(()),
    }
}

/// A warning for each waiver of one object that matches no finding.
fn unmatched(skip: &Waivers, findings: &[Finding], elsewhere: &[String]) -> Vec<String> {
    let warning = |(check, object): (&str, Option<&str>)| {
        let object = object?;
        let of_check = findings.iter().filter(|finding| finding.check == check);
        let names = BTreeSet::from_iter(of_check.flat_map(Finding::names));
        if names.contains(object) || elsewhere.iter().any(|it| it == check) {
            return None;
        }
        let advice = match names.is_empty() {
            true => "that check has found nothing".to_owned(),
            false => suggest(object, &names),
        };
        Some(format!("the waiver `{check}:{object}` matches no finding; {advice}"))
    };
    skip.iter().filter_map(warning).collect()
}
