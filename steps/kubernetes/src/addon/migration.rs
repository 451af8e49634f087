//! A migration's folder: its YAML file, its script and its manifests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use replank_engine::host::Files;
use replank_engine::{
    Library, Map, Problem, Problems, Registry, Setting, Sources, StepError, Version, decode_text,
    suggest,
};

use super::route::{Phase, Rule};
use super::versions::Range;

pub(crate) const DETECT: &str = "detect";
pub(crate) const TARGET: &str = "target";
const KEYS: [&str; 5] = ["addon", "description", "script", "boot_files", "hops"];
const HOP_KEYS: [&str; 9] =
    ["from", "to", "phase", "reversible", "description", "check", "apply", "verify", "undo"];
/// It has to fit into a label, and into the names of Secrets.
const LONGEST_NAME: usize = 40;

/// What each function of a migration is given.
#[derive(Clone, serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Given {
    pub addon: String,
    pub from: Option<Version>,
    pub to: Option<Version>,
    pub manifest: Option<String>,
    pub manifests: BTreeMap<String, String>,
    pub values: Map,
    pub notes: Map,
}

pub(crate) type Script = Library<Given>;

/// A migration whose YAML file has been checked.
pub(crate) struct Migration {
    pub file: String,
    pub addon: String,
    /// Its names in the control-plane nodes' folder of addons.
    pub boot_files: Vec<String>,
    pub rules: Vec<Rule>,
    script: String,
    /// Each function that the file names, with the place where it does.
    named: Vec<(String, Setting)>,
}

/// Text files, as the engine's checks want them.
pub(super) struct Texts<'a>(pub &'a dyn Files);

impl Sources for Texts<'_> {
    fn read(&self, file: &str) -> Result<String, String> {
        decode_text(&self.0.read(Path::new(file)).map_err(|error| error.to_string())?)
    }

    fn pipelines(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

fn has_ending(file: &Path, endings: &[&str]) -> bool {
    file.extension().is_some_and(|it| endings.iter().any(|ending| it == *ending))
}

/// Whether it is a YAML file with a key that only migrations have.
pub(crate) fn is_migration(files: &dyn Files, file: &Path) -> bool {
    let is_own_key = |line: &str| line.starts_with("addon:") || line.starts_with("hops:");
    has_ending(file, &["yaml", "yml"])
        && Texts(files).read(&file.to_string_lossy()).is_ok_and(|text| text.lines().any(is_own_key))
}

/// The migrations at `place`, which is the file of one, its folder, or a folder of such folders.
pub(crate) fn files_at(files: &dyn Files, place: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = match files.list(place) {
        Ok(entries) => entries,
        Err(_) if files.read(place).is_ok() => return Ok(vec![place.to_owned()]),
        Err(error) => return Err(format!("cannot read {}: {error}", place.display())),
    };
    let mut found = Vec::from_iter(entries.iter().filter(|it| is_migration(files, it)).cloned());
    if found.is_empty() {
        let inside = entries.iter().flat_map(|folder| files.list(folder).unwrap_or_default());
        found.extend(inside.filter(|it| is_migration(files, it)));
    }
    match found.is_empty() {
        true => Err(format!("{} holds no YAML file with `addon` and `hops`", place.display())),
        false => Ok(found),
    }
}

/// The keys of one map, and the mistakes that are found in reading them.
struct Keys<'a> {
    owner: &'a Setting,
    entries: Vec<Setting>,
    problems: &'a mut Vec<Problem>,
}

impl<'a> Keys<'a> {
    fn of(owner: &'a Setting, known: &[&str], problems: &'a mut Vec<Problem>) -> Self {
        let entries = owner.entries().map_err(|it| problems.push(it)).unwrap_or_default();
        let unknown = entries.iter().filter(|it| !known.contains(&it.name()));
        problems.extend(unknown.map(|it| {
            it.problem(format!("unknown key `{}`", it.name()), suggest(it.name(), known))
        }));
        Self { owner, entries, problems }
    }

    fn get(&self, key: &str) -> Option<&Setting> {
        self.entries.iter().find(|it| it.name() == key)
    }

    fn need(&mut self, key: &str, help: &str) {
        if self.get(key).is_none() {
            self.problems.push(self.owner.problem(format!("the key `{key}` is missing"), help));
        }
    }

    fn optional<T>(
        &mut self,
        key: &str,
        help: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        let setting = self.get(key)?;
        let text = setting.written().ok_or_else(|| format!("`{key}` must be one value"));
        let read = text.and_then(parse).map_err(|message| setting.problem(message, help));
        read.map_err(|it| self.problems.push(it)).ok()
    }

    fn required<T>(
        &mut self,
        key: &str,
        help: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        self.need(key, help);
        self.optional(key, help, parse)
    }

    fn items(&mut self, key: &str) -> Vec<Setting> {
        let items = self.get(key).map(Setting::items).transpose();
        items.map_err(|it| self.problems.push(it)).unwrap_or_default().unwrap_or_default()
    }
}

fn text(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

fn addon_name(name: &str) -> Result<String, String> {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    match name.len() <= LONGEST_NAME && name.split('-').all(is_word) {
        true => text(name),
        false => Err(format!("`{name}` cannot be an addon's name")),
    }
}

fn read_rule(keys: &mut Keys<'_>) -> Option<Rule> {
    const RANGE: &str = "write one version, or a range in quotes, such as \">=2.6.5, <3\"";
    const FUNCTION: &str = "name a function of the script";
    let from = keys.required("from", RANGE, str::parse::<Range>);
    let to = keys.required("to", RANGE, |written| {
        let to: Range = written.parse()?;
        let is_backward = |only: &Version| {
            from.as_ref().is_some_and(|from| from.is_above(only) || from.only() == Some(only))
        };
        match to.only().is_some_and(is_backward) {
            true => Err(format!("a hop leads to a newer version, and {to} is not one")),
            false => Ok(to),
        }
    });
    let phases = format!("it is one of {}", Phase::ALL.map(Phase::name).join(", "));
    let phase = keys.optional("phase", &phases, |name| {
        let known = Phase::ALL.into_iter().find(|phase| phase.name() == name);
        known.ok_or_else(|| format!("`{name}` is not a phase"))
    });
    let reversible = keys.optional("reversible", "write true or false", |word| {
        word.parse().map_err(|_| format!("`{word}` is not a bool"))
    });
    let [description, check, undo] =
        ["description", "check", "undo"].map(|key| keys.optional(key, "", text));
    let [apply, verify] = ["apply", "verify"].map(|key| keys.required(key, FUNCTION, text));
    Some(Rule {
        from: from?,
        to: to?,
        phase: phase.unwrap_or(Phase::AfterNodes),
        reversible: reversible.unwrap_or(true),
        description,
        check,
        apply: apply?,
        verify: verify?,
        undo,
    })
}

impl Migration {
    pub fn read(files: &dyn Files, file: &Path) -> Result<Self, Problems> {
        let file = file.to_string_lossy().into_owned();
        let (whole, mut problems) = (Setting::read(&file, &Texts(files))?.quotable(), Vec::new());
        let mut keys = Keys::of(&whole, &KEYS, &mut problems);
        let naming = format!("give it up to {LONGEST_NAME} small letters, digits and hyphens");
        let addon = keys.required("addon", &naming, addon_name);
        let script = keys.required("script", "name the rhai file", |path| Ok(whole.locate(path)));
        let mut named =
            Vec::from_iter(keys.get("script").map(|it| (DETECT.to_owned(), it.clone())));
        let (boot_files, hops) = (keys.items("boot_files"), keys.items("hops"));
        if hops.is_empty() {
            let help = "list them under `hops`, each with `from`, `to`, `apply` and `verify`";
            problems.push(whole.problem("a migration needs at least one hop", help));
        }
        let mut rules = Vec::new();
        for hop in &hops {
            let mut keys = Keys::of(hop, &HOP_KEYS, &mut problems);
            rules.extend(read_rule(&mut keys));
            let functions = ["check", "apply", "verify", "undo"].map(|key| keys.get(key));
            let functions = functions.into_iter().flatten();
            named.extend(functions.filter_map(|it| Some((it.written()?.to_owned(), it.clone()))));
        }
        let boot_files = boot_files.iter().filter_map(|it| {
            let name = it.written().filter(|name| !name.contains('/')).map(str::to_owned);
            let help = "give its name in /etc/kubernetes/addons, such as coredns.yaml";
            problems.extend(name.is_none().then(|| it.problem("this is not a file's name", help)));
            name
        });
        let boot_files = boot_files.collect();
        Problems::check(problems)?;
        let (addon, script) = (addon.unwrap_or_default(), script.unwrap_or_default());
        Ok(Self { file, addon, boot_files, rules, script, named })
    }

    /// Checks the script, and that it has each function that the file names.
    pub fn script(&self, files: &dyn Files, registry: &Registry) -> Result<Script, Problems> {
        let entries = Vec::from_iter(self.named.iter().map(|it| &*it.0).chain([TARGET]));
        let script = Script::load(&self.script, &entries, &Texts(files), registry)?;
        let missing = self.named.iter().filter(|(name, _)| script.functions().all(|it| it != name));
        let missing = missing.map(|(name, place)| {
            let help = match &**name {
                DETECT => "it gives the lowest version that is running, or () for none".to_owned(),
                _ => suggest(name, script.functions()),
            };
            place.problem(format!("{} has no `fn {name}(ctx)`", self.script), help)
        });
        Problems::check(missing.collect()).map(|()| script)
    }

    /// The text of each YAML or JSON file beside it, by name.
    pub fn manifests(&self, files: &dyn Files) -> Result<BTreeMap<String, String>, StepError> {
        let folder = Path::new(&self.file).parent().filter(|it| !it.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let entries = files.list(folder).map_err(|error| {
            StepError::refused(format!("cannot read {}: {error}", folder.display()))
        })?;
        (entries.iter())
            .filter(|it| has_ending(it, &["yaml", "yml", "json"]) && !is_migration(files, it))
            .map(|file| {
                let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
                Ok((name, read_manifest(files, file)?))
            })
            .collect()
    }
}

pub(crate) fn read_manifest(files: &dyn Files, file: &Path) -> Result<String, StepError> {
    Texts(files).read(&file.to_string_lossy()).map_err(|reason| {
        StepError::refused(format!("cannot read the manifest {}: {reason}", file.display()))
            .help("check the path")
    })
}

pub(crate) fn mistaken(problems: Problems) -> StepError {
    StepError::refused(format!("a migration has mistakes:\n{problems}"))
        .help("`replank check` of its folder shows them in their place")
}
