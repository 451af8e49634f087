//! Reads the `stages` of a fleet's file.

use std::collections::BTreeSet;

use replank_engine::{Amount, Problem, Problems, Setting, TimeSpan, suggest};
use replank_fleet::Stage;
use wildmatch::WildMatch;

use super::file::{Keys, all_of, checked_name};
use crate::workflows::UserFiles;

const KEYS: [&str; 9] = [
    "name",
    "clusters",
    "at_once",
    "tolerate",
    "approve",
    "soak",
    "gate",
    "gate_every",
    "gate_timeout",
];
const GATE_TIMEOUT: TimeSpan = TimeSpan::minutes(60);

/// Without any, one stage has all the `clusters`, one at a time.
pub(super) fn read(list: Option<&Setting>, clusters: &[&str]) -> Result<Vec<Stage>, Problems> {
    let items = list.map(Setting::items).transpose()?.unwrap_or_default();
    if items.is_empty() {
        return Ok(vec![plain(
            "all".to_owned(),
            clusters.iter().map(|it| (*it).to_owned()).collect(),
        )]);
    }
    let mut taken = Taken::default();
    all_of(items.iter().map(|item| stage(item, clusters, &mut taken)))
}

/// What earlier stages have.
#[derive(Default)]
struct Taken {
    names: BTreeSet<String>,
    clusters: BTreeSet<String>,
}

fn plain(name: String, clusters: Vec<String>) -> Stage {
    Stage {
        name,
        clusters,
        at_once: 1,
        tolerate: 0,
        approve: false,
        soak: TimeSpan::default(),
        gate: None,
        gate_every: None,
        gate_timeout: GATE_TIMEOUT,
    }
}

fn stage(item: &Setting, known: &[&str], taken: &mut Taken) -> Result<Stage, Problems> {
    let keys = Keys::of(item, "a stage", &KEYS)?;
    let require = |key: &str| {
        let help = "a stage is written as in `{ name: dev, clusters: [dev] }`";
        keys.get(key).ok_or_else(|| item.problem(format!("this stage has no `{key}`"), help))
    };
    let place = require("name")?;
    let name = checked_name(place, &place.text(&UserFiles)?)?;
    if !taken.names.insert(name.clone()) {
        return Err(place.problem(format!("two stages are called `{name}`"), "rename one").into());
    }
    let usual = plain(name, chosen(require("clusters")?, known, &mut taken.clusters)?);
    let size = u32::try_from(usual.clusters.len()).unwrap_or(u32::MAX);
    let at_once = keys.parse::<Amount>("at_once")?.map(|it| it.of(size) as usize);
    if let Some(setting) = keys.get("at_once").filter(|_| at_once == Some(0)) {
        return Err(setting
            .problem("with `at_once: 0`, no cluster could start", "give 1 or more")
            .into());
    }
    let gate = keys.file("gate")?;
    if let Some(it) =
        ["gate_every", "gate_timeout"].iter().find_map(|it| keys.get(it)).filter(|_| gate.is_none())
    {
        return Err(it.problem("this stage has no `gate`", "give it one, or remove this").into());
    }
    Ok(Stage {
        at_once: at_once.unwrap_or(usual.at_once),
        tolerate: keys.parse_as("tolerate", "a whole number")?.unwrap_or(usual.tolerate),
        approve: keys.parse_as("approve", "true or false")?.unwrap_or(usual.approve),
        soak: keys.parse("soak")?.unwrap_or(usual.soak),
        gate_every: keys.parse("gate_every")?,
        gate_timeout: keys.parse("gate_timeout")?.unwrap_or(usual.gate_timeout),
        gate,
        ..usual
    })
}

/// A pattern takes only what no earlier stage has, so that a canary can be named first.
fn chosen(
    list: &Setting,
    known: &[&str],
    taken: &mut BTreeSet<String>,
) -> Result<Vec<String>, Problem> {
    let items = if list.written().is_some() { vec![list.clone()] } else { list.items()? };
    let mut chosen = Vec::new();
    for item in &items {
        let pattern = item.text(&UserFiles)?;
        let matcher = WildMatch::new(&pattern);
        let matching = Vec::from_iter(known.iter().filter(|name| matcher.matches(name)));
        if matching.is_empty() {
            return Err(
                item.problem(format!("there is no cluster `{pattern}`"), suggest(&pattern, known))
            );
        }
        let before = chosen.len();
        chosen.extend(
            matching.into_iter().map(|it| (*it).to_owned()).filter(|it| taken.insert(it.clone())),
        );
        if chosen.len() == before {
            let help = "a cluster is in one stage, and a pattern takes those that are left";
            return Err(item.problem(format!("`{pattern}` is in a stage already"), help));
        }
    }
    match chosen.is_empty() {
        true => Err(list
            .problem("this stage has no clusters", "list their names, or patterns such as prod-*")),
        false => Ok(chosen),
    }
}
