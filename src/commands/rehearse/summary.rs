//! What a rehearsal found, for people and for programs.

use jiff::Timestamp;
use replank_engine::{Status, TimeSpan};
use serde_json::{Value, json};

use crate::outages;
use crate::progress::{between, outputs_text};
use crate::rehearsal::{Performance, Replaced, Strike};
use crate::report::Rehearsed;

const INSIDES: &str =
    "what runs inside containers, the network, and what the boot scripts really do";
const AZURE: &str =
    "Azure's real pace and errors: the twin's are estimates, never compared with real Azure";
const HOSTS: &str = "your hosts: their SSH servers, packages and disks, and kubeadm's own checks";
const UNLIKE: &str = "Unlike a rehearsal without faults";
const REQUESTS_NAMED: usize = 5;

/// What this rehearsal says nothing about.
pub(super) fn not_modelled(performance: &Performance) -> Vec<String> {
    let stubbed = match performance.stubbed_calls {
        0 => None,
        calls => Some(format!("programs and web servers: stubs answered {calls} call(s)")),
    };
    let refused = performance.unmodelled_requests.iter().take(REQUESTS_NAMED);
    let refused = refused.map(|request| format!("{request}, which the twin refused"));
    let hosts = (performance.ssh_commands > 0).then_some(HOSTS);
    let azure = (hosts.is_none() || performance.azure_requests > 0).then_some(AZURE);
    let general = [Some(INSIDES), azure, hosts].into_iter().flatten().map(str::to_owned);
    general.chain(performance.caveats.clone()).chain(stubbed).chain(refused).collect()
}

pub(super) fn to_json(performance: &Performance) -> Value {
    json!({
        "replaced": performance.replaced,
        "simulated_seconds": performance.simulated.as_secs(),
        "harm": performance.harm,
        "accepted": performance.accepted,
        "outages": performance.outages,
        "ssh_commands": performance.ssh_commands,
        "azure_requests": performance.azure_requests,
        "throttled_requests": performance.throttled_requests,
        "faults": performance.faults,
        "difference": performance.difference,
        "approvals": performance.approvals,
        "missing_stubs": performance.missing_stubs,
        "not_modelled": not_modelled(performance),
    })
}

pub(super) fn lines(performance: &Performance, start: Timestamp) -> Vec<String> {
    let Performance { replaced, outcome, harm, difference, .. } = performance;
    let mut lines = vec![match performance.ssh_commands {
        commands @ 1.. if replaced.is_empty() => format!("Commands over SSH: {commands}"),
        _ => format!("Replaced: {} VMs", replaced.len()),
    }];
    lines.extend(replaced.iter().map(replacement));
    lines.extend(section("Outputs", outputs_text(&outcome.outputs)));
    let notes = notes(performance, start).into_iter();
    lines.extend(notes.flat_map(|(heading, items)| section(heading, items)));
    lines.push(format!("Simulated duration: {}", TimeSpan(performance.simulated)));
    lines.extend(difference.iter().map(|it| format!("{UNLIKE}, {it}")));
    lines.extend(outages::lines(&outages::tally(&performance.outages), &performance.outages));
    lines.extend(harm.is_empty().then(|| "Harm: none".to_owned()));
    lines.extend(section("Harm", harm.iter().map(ToString::to_string).collect()));
    lines
}

pub(super) fn for_report(performance: &Performance, start: Timestamp) -> Rehearsed {
    let Performance { harm, difference, missing_stubs, .. } = performance;
    let idle = performance.idle_fault();
    let problems = (harm.iter().map(|harm| format!("Harm: {harm}")))
        .chain(difference.iter().map(|it| format!("{UNLIKE}, {it}")))
        .chain(missing_stubs.iter().map(|it| format!("The file of --stubs lacks:\n{it}")))
        .chain(idle.map(|idle| format!("--fault {} never struck", idle.fault)));
    Rehearsed {
        status: if idle.is_some() { Status::Failed } else { performance.status() },
        problems: problems.collect(),
        outages: performance.outages.clone(),
        notes: notes(performance, start),
    }
}

fn notes(performance: &Performance, start: Timestamp) -> Vec<(&'static str, Vec<String>)> {
    let asked = performance.approvals.iter().map(|it| format!("{}: {}", it.path, it.message));
    vec![
        ("Faults", performance.faults.iter().map(|it| strike(it, start)).collect()),
        ("Approvals granted, which a real run would wait for", asked.collect()),
        (
            "Losses that a waiver or an input accepts",
            performance.accepted.iter().map(ToString::to_string).collect(),
        ),
        ("Not modelled", not_modelled(performance)),
    ]
}

fn section(heading: &str, items: Vec<String>) -> impl Iterator<Item = String> {
    let heading = (!items.is_empty()).then(|| format!("{heading}:"));
    heading.into_iter().chain(items.into_iter().map(|item| format!("  {item}")))
}

fn strike(Strike { fault, time, detail, .. }: &Strike, start: Timestamp) -> String {
    let detail = detail.as_ref().map(|detail| format!(", {detail}")).unwrap_or_default();
    match time {
        Some(time) => format!("{fault}: at {}{detail}", between(start, *time)),
        None => format!("{fault}: never struck"),
    }
}

fn replacement(Replaced { name, from, by, to }: &Replaced) -> String {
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
