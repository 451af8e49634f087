//! What a rehearsal found, for people and for programs.

use jiff::Timestamp;
use replank_engine::{Status, TimeSpan};
use serde_json::{Value, json};

use crate::progress::{between, outputs_text};
use crate::rehearsal::outages;
use crate::rehearsal::{FaultOutcome, RehearsalOutcome, Replaced, Resumption, Unjudged};
use crate::report::Rehearsed;

const INSIDES: &str =
    "what runs inside containers, the network, and what the boot scripts really do";
const AZURE: &str =
    "Azure's real pace and errors: the twin's are estimates, never compared with real Azure";
const HOSTS: &str = "your hosts: their SSH servers, packages and disks, and kubeadm's own checks";
const UNLIKE: &str = "Unlike a rehearsal without faults";
const REQUESTS_NAMED: usize = 5;

/// What this rehearsal says nothing about.
pub(super) fn not_modelled(result: &RehearsalOutcome) -> Vec<String> {
    let stubbed = match result.stubbed_calls {
        0 => None,
        calls => Some(format!("programs and web servers: stubs answered {calls} call(s)")),
    };
    let refused = result.unmodelled_requests.iter().take(REQUESTS_NAMED);
    let refused = refused.map(|request| format!("{request}, which the twin refused"));
    let hosts = (result.ssh_commands > 0).then_some(HOSTS);
    let azure = result.is_on_azure.then_some(AZURE);
    let general = [Some(INSIDES), azure, hosts].into_iter().flatten().map(str::to_owned);
    general.chain(result.caveats.clone()).chain(stubbed).chain(refused).collect()
}

pub(in crate::commands) fn to_json(result: &RehearsalOutcome) -> Value {
    json!({
        "replaced": result.replaced,
        "simulated_seconds": result.simulated.as_secs(),
        "harm": result.harm,
        "not_judged": result.not_judged,
        "accepted": result.accepted,
        "outages": result.outages,
        "ssh_commands": result.ssh_commands,
        "azure_requests": result.azure_requests,
        "throttled_requests": result.throttled_requests,
        "faults": result.faults,
        "difference": result.difference,
        "approvals": result.approvals,
        "resumptions": result.resumptions,
        "nights": result.nights,
        "retried_for_seconds": result.retried_for.map(|it| it.as_secs()),
        "missing_stubs": result.missing_stubs,
        "broken_stub": result.broken_stub,
        "not_modelled": not_modelled(result),
    })
}

pub(super) fn lines(result: &RehearsalOutcome, start: Timestamp) -> Vec<String> {
    let RehearsalOutcome { replaced, outcome, harm, difference, .. } = result;
    let mut lines = vec![match result.ssh_commands {
        commands if replaced.is_empty() && (commands > 0 || !result.is_on_azure) => {
            format!("Commands over SSH: {commands}")
        }
        _ => format!("Replaced: {} VMs", replaced.len()),
    }];
    lines.extend(replaced.iter().map(replacement));
    lines.extend(section("Outputs", outputs_text(&outcome.outputs)));
    let notes = notes(result, start).into_iter();
    lines.extend(notes.flat_map(|(heading, items)| section(heading, items)));
    lines.push(format!("Simulated duration: {}", TimeSpan(result.simulated)));
    lines.extend(nights(result));
    lines.extend(difference.iter().map(|it| format!("{UNLIKE}, {it}")));
    lines.extend(outages::lines(&outages::tally(&result.outages), &result.outages));
    lines.extend(not_judged(&result.not_judged));
    let verdict = match result.not_judged.is_empty() {
        true => "Harm: none",
        false => "Harm: not judged, since the twin cannot tell those effects; it saw no other harm",
    };
    lines.extend(harm.is_empty().then(|| verdict.to_owned()));
    lines.extend(section("Harm", harm.iter().map(ToString::to_string).collect()));
    lines
}

pub(in crate::commands) fn for_report(result: &RehearsalOutcome, start: Timestamp) -> Rehearsed {
    let RehearsalOutcome { harm, difference, missing_stubs, .. } = result;
    let idle = result.idle_fault();
    let problems = (harm.iter().map(|harm| format!("Harm: {harm}")))
        .chain(difference.iter().map(|it| format!("{UNLIKE}, {it}")))
        .chain(missing_stubs.iter().map(|it| format!("The file of --stubs lacks:\n{it}")))
        .chain(result.broken_stub.clone())
        .chain(idle.map(|idle| format!("--fault {} never struck", idle.fault)));
    Rehearsed {
        status: if idle.is_some() { Status::Failed } else { result.status() },
        problems: problems.collect(),
        not_judged: result.not_judged.clone(),
        outages: result.outages.clone(),
        notes: [notes(result, start), vec![("How long it takes", Vec::from_iter(nights(result)))]]
            .concat(),
    }
}

fn notes(result: &RehearsalOutcome, start: Timestamp) -> Vec<(&'static str, Vec<String>)> {
    let asked = result.approvals.iter().map(|it| format!("{}: {}", it.path, it.message));
    vec![
        ("Faults", result.faults.iter().map(|it| strike(it, start)).collect()),
        ("Suspensions", suspensions(result)),
        ("Approvals granted, which a real run would wait for", asked.collect()),
        (
            "Losses that a waiver or an input accepts",
            result.accepted.iter().map(ToString::to_string).collect(),
        ),
        ("Not modelled", not_modelled(result)),
    ]
}

fn nights(RehearsalOutcome { nights, outcome, .. }: &RehearsalOutcome) -> Option<String> {
    let nights =
        nights.map(|count| format!("{count} night{}", if count == 1 { "" } else { "s" }))?;
    Some(match outcome.status {
        Status::Succeeded => format!("It takes {nights}."),
        _ => format!("It was not done after {nights}."),
    })
}

fn suspensions(result: &RehearsalOutcome) -> Vec<String> {
    let resumed =
        result.resumptions.iter().map(|Resumption { suspended, resumed, reason, .. }| {
            let wait = between(*suspended, *resumed).rounded();
            format!("{suspended:.0}, {reason}: resumed {wait} later, at {resumed:.0}")
        });
    let unresumed = result.retried_for.filter(|it| !it.is_zero()).map(|limit| {
        format!(
            "the same command got no further within {}; --resume-within sets that limit",
            TimeSpan(limit)
        )
    });
    resumed.chain(unresumed).collect()
}

pub(in crate::commands) fn not_judged(all: &[Unjudged]) -> impl Iterator<Item = String> + use<> {
    section("Effects that were not judged", all.iter().map(ToString::to_string).collect())
}

fn section(heading: &str, items: Vec<String>) -> impl Iterator<Item = String> + use<> {
    let heading = (!items.is_empty()).then(|| format!("{heading}:"));
    heading.into_iter().chain(items.into_iter().map(|item| format!("  {item}")))
}

fn strike(FaultOutcome { fault, time, detail, .. }: &FaultOutcome, start: Timestamp) -> String {
    let detail = detail.as_ref().map(|detail| format!(", {detail}")).unwrap_or_default();
    match time {
        Some(time) => format!("{fault}: at {}{detail}", between(start, *time)),
        None => format!("{fault}: never struck"),
    }
}

fn replacement(Replaced { name, from, by, to, .. }: &Replaced) -> String {
    let version =
        |version: &Option<String>| version.clone().unwrap_or_else(|| "no kubelet".to_owned());
    match by {
        Some(by) if by == name => {
            format!("  {name} ({}) rebuilt in place ({})", version(from), version(to))
        }
        Some(by) => format!("  {name} ({}) by {by} ({})", version(from), version(to)),
        None => format!("  {name} ({}) by nothing", version(from)),
    }
}
