//! Reads a fleet's file.

use std::collections::BTreeMap;
use std::str::FromStr;

use replank_engine::{
    Given, Inputs, Pipeline, Problem, Problems, Setting, Sources, Window, suggest,
};
use replank_fleet::Stage;
use serde_json::json;
use wildmatch::WildMatch;

use super::{Member, stages};
use crate::App;
use crate::cli::{FleetArgs, UPGRADE};
use crate::exit::Fatal;
use crate::profile::parsed;
use crate::workflows::UserFiles;

const KEYS: [&str; 8] =
    ["pipeline", "inputs", "hook_args", "window", "webhook", "clusters", "stages", "jobs"];
const CLUSTER_KEYS: [&str; 5] = ["profile", "snapshot", "inputs", "hook_args", "window"];
const MOST_CLUSTERS: usize = 500;

pub(crate) struct FleetFile {
    /// As the command names it.
    pub file: String,
    /// A name, or a file's path from the working folder.
    pub pipeline: String,
    /// Without those of `--except`.
    pub clusters: Vec<Member>,
    pub stages: Vec<Stage>,
    pub webhook: Option<Setting>,
    pub jobs: Option<Setting>,
    version: Option<String>,
    /// It matters only to a command that goes through the stages.
    unstaged: Option<Problem>,
}

/// A map whose keys are known.
pub(super) struct Keys(BTreeMap<String, Setting>);

impl Keys {
    pub fn of(map: &Setting, what: &str, known: &[&str]) -> Result<Self, Problems> {
        let entries = map.entries()?;
        let unknown = entries.iter().filter(|it| !known.contains(&it.name())).map(|it| {
            it.problem(format!("unknown key `{}` in {what}", it.name()), suggest(it.name(), known))
        });
        Problems::check(unknown.collect())?;
        Ok(Self(entries.into_iter().map(|it| (it.name().to_owned(), it)).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.0.get(key)
    }

    pub fn parse<T: FromStr<Err: ToString>>(&self, key: &str) -> Result<Option<T>, Problem> {
        self.get(key).map(parsed).transpose()
    }

    /// For a type whose own errors are Rust's.
    pub fn parse_as<T: FromStr>(&self, key: &str, wanted: &str) -> Result<Option<T>, Problem> {
        let parse = |setting: &Setting| {
            let text = setting.text(&UserFiles)?;
            let problem =
                || setting.problem(format!("`{key}` cannot be that"), format!("give {wanted}"));
            text.parse().map_err(|_| problem())
        };
        self.get(key).map(parse).transpose()
    }

    /// [`Keys::path`], of a file that has to be there.
    pub fn file(&self, key: &str) -> Result<Option<String>, Problem> {
        match self.get(key).zip(self.path(key)?) {
            Some((setting, file)) if !UserFiles.has(&file) => {
                let help = "a path is relative to the fleet's file";
                Err(setting.problem(format!("there is no file `{file}`"), help))
            }
            found => Ok(found.map(|(_, file)| file)),
        }
    }

    /// As seen from the working folder.
    pub fn path(&self, key: &str) -> Result<Option<String>, Problem> {
        self.get(key).map(|it| Ok(it.locate(&it.text(&UserFiles)?))).transpose()
    }
}

impl FleetFile {
    pub fn read(FleetArgs { file, except }: &FleetArgs) -> Result<Self, Fatal> {
        let mut fleet = Self::parse(file)?;
        let names = Vec::from_iter(fleet.clusters.iter().map(|it| it.name.clone()));
        for pattern in except {
            let matcher = WildMatch::new(pattern);
            if !names.iter().any(|name| matcher.matches(name)) {
                let message = format!("--except: {file} has no cluster `{pattern}`");
                return Err(Fatal::invalid(message, suggest(pattern, &names)));
            }
            fleet.clusters.retain(|it| !matcher.matches(&it.name));
            fleet
                .stages
                .iter_mut()
                .for_each(|it| it.clusters.retain(|name| !matcher.matches(name)));
        }
        match fleet.clusters.is_empty() {
            true => Err(Fatal::invalid("--except leaves no cluster", "name fewer")),
            false => Ok(fleet),
        }
    }

    fn parse(file: &str) -> Result<Self, Problems> {
        let whole = Setting::read(file, &UserFiles)?;
        let keys = Keys::of(&whole, "a fleet", &KEYS)?;
        let listed = keys.get("clusters").unwrap_or(&whole);
        let entries = keys.get("clusters").map(Setting::entries).transpose()?.unwrap_or_default();
        if !(1..=MOST_CLUSTERS).contains(&entries.len()) {
            let message = format!(
                "a fleet has 1 to {MOST_CLUSTERS} clusters, and this has {}",
                entries.len()
            );
            let help = "list each under `clusters`, as in `dev: { profile: dev.yaml }`";
            return Err(listed.problem(message, help).into());
        }
        let window = keys.parse("window")?;
        let clusters = all_of(entries.iter().map(|it| member(it, &keys, &window)))?;
        let names = Vec::from_iter(clusters.iter().map(|it| it.name.as_str()));
        let stages = stages::read(keys.get("stages"), &names)?;
        let unstaged = entries.iter().find(|it| {
            stages.iter().all(|stage| !stage.clusters.iter().any(|name| name == it.name()))
        });
        let unstaged = unstaged.map(|it| {
            let help = "add it to a stage, or end with one that has `clusters: [\"*\"]`";
            it.problem(format!("the cluster `{}` is in no stage", it.name()), help)
        });
        let pipeline = match keys.parse::<String>("pipeline")? {
            Some(name) if name.ends_with(".yaml") || name.ends_with(".yml") => whole.locate(&name),
            name => name.unwrap_or_else(|| UPGRADE.to_owned()),
        };
        let inputs = keys.get("inputs").map(Setting::entries).transpose()?.unwrap_or_default();
        let version = inputs.iter().find(|it| it.name() == "version").and_then(Setting::written);
        Ok(Self {
            file: file.to_owned(),
            version: version.map(str::to_owned),
            webhook: keys.get("webhook").cloned(),
            jobs: keys.get("jobs").cloned(),
            pipeline,
            clusters,
            stages,
            unstaged,
        })
    }

    pub fn stage_of(&self, cluster: &str) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.clusters.iter().any(|it| it == cluster))
    }

    /// Loads one of the workflows of `workflows/fleet/`, and gives it this fleet.
    pub fn workflow(&self, file: &str, app: &App) -> Result<(Pipeline, Inputs), Fatal> {
        let is_left = |it: &Member| self.stage_of(&it.name).is_none();
        if let Some(problem) = self.unstaged.clone().filter(|_| self.clusters.iter().any(is_left)) {
            return Err(Problems::from(problem).into());
        }
        // So that the same file from another working folder is the same work.
        let name = self.pipeline.rsplit('/').next().unwrap_or_default();
        let version = self.version.as_ref().map(|it| format!(" to {it}")).unwrap_or_default();
        let mut given = Given::default();
        given.set("work", &format!("{name}{version}"));
        given.set(
            "stage_order",
            &json!(Vec::from_iter(self.stages.iter().map(|it| &it.name))).to_string(),
        );
        let stages = BTreeMap::from_iter(self.stages.iter().map(|it| (&it.name, it)));
        given.set("stages", &json!(stages).to_string());
        let pipeline = app.load(file, &Given::default(), None)?;
        let inputs = pipeline.bind(given)?;
        Ok((pipeline, inputs))
    }
}

fn member(entry: &Setting, fleet: &Keys, usual: &Option<Window>) -> Result<Member, Problems> {
    let name = checked_name(entry, entry.name())?;
    let own = Keys::of(entry, &format!("the cluster `{name}`"), &CLUSTER_KEYS)?;
    let (profile, snapshot) = (own.file("profile")?, own.path("snapshot")?);
    if profile.is_none() && snapshot.is_none() {
        let help = "give it a `profile`, or to rehearse it, a `snapshot`";
        return Err(entry.problem(format!("nothing says where `{name}` is"), help).into());
    }
    // What is no file may be a sample.
    let written =
        own.get("snapshot").and_then(Setting::written).filter(|it| !it.contains(['.', '/']));
    let snapshot = snapshot.map(|file| match written {
        Some(sample) if !UserFiles.has(&file) => sample.to_owned(),
        _ => file,
    });
    let layers = |key| [fleet, &own].into_iter().filter_map(|it| it.get(key).cloned()).collect();
    Ok(Member {
        inputs: layers("inputs"),
        hook_args: layers("hook_args"),
        window: own.parse("window")?,
        usual_window: usual.clone(),
        name,
        profile,
        snapshot,
    })
}

pub(super) fn checked_name(place: &Setting, name: &str) -> Result<String, Problem> {
    match name.trim().is_empty() || name.contains(|it: char| it.is_control() || "*?,".contains(it))
    {
        true => {
            Err(place.problem(format!("{name:?} cannot be a name"), "leave out `*`, `?` and `,`"))
        }
        false => Ok(name.to_owned()),
    }
}

/// Every value, or else every mistake.
pub(super) fn all_of<T>(
    results: impl Iterator<Item = Result<T, Problems>>,
) -> Result<Vec<T>, Problems> {
    let mut all = Ok(Vec::new());
    for next in results {
        all = Problems::join(all, next).map(|(mut all, next)| {
            all.push(next);
            all
        });
    }
    all
}
