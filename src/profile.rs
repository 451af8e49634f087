//! `--profile`: one cluster's connection, inputs, hooks, window and webhook, in a file.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches};
use replank_engine::host::Webhook;
use replank_engine::{Problem, Problems, Setting, Sources, TimeSpan, Window, suggest};

use crate::workflows::UserFiles;

const KEYS: [&str; 7] =
    ["connection", "inputs", "hooks", "hook_args", "window", "node_time", "webhook"];
/// No such name can resolve.
const STAND_IN_WEBHOOK: &str = "https://webhook.invalid/";

#[derive(Default)]
pub(crate) struct Profile {
    connection: Vec<(Arg, Setting)>,
    /// What messages call its cluster.
    pub name: String,
    /// Maps, each laid over those before it. A fleet adds its own.
    pub inputs: Vec<Setting>,
    hooks: Option<Setting>,
    pub hook_args: Vec<Setting>,
    pub window: Option<Window>,
    pub node_time: Option<TimeSpan>,
    pub webhook: Option<Setting>,
    /// What its inputs and `hook_args` keep in the environment or in a file is not read.
    pub has_stand_ins: bool,
}

/// What takes the place of a secret that a rehearsal does without.
pub(crate) const STAND_IN: &str = "stand-in-secret";

struct StandIns;

impl Sources for StandIns {
    fn read(&self, _: &str) -> Result<String, String> {
        Ok(STAND_IN.to_owned())
    }

    fn variable(&self, _: &str) -> Option<String> {
        Some(STAND_IN.to_owned())
    }

    fn pipelines(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

impl Profile {
    /// `flags` are the connection flags. No secret is fetched yet.
    pub fn read(file: &str, flags: &[Arg]) -> Result<Self, Problems> {
        let (mut profile, mut problems) =
            (Self { name: stem(file), ..Self::default() }, Vec::new());
        for setting in Setting::read(file, &UserFiles)?.entries()? {
            match setting.name() {
                "connection" => match setting.entries() {
                    Ok(entries) => entries
                        .into_iter()
                        .for_each(|it| problems.extend(profile.add_flag(it, flags).err())),
                    Err(problem) => problems.push(problem),
                },
                "inputs" => profile.inputs.push(setting),
                "hook_args" => profile.hook_args.push(setting),
                "window" => profile.window = parsed(&setting).map_err(|it| problems.push(it)).ok(),
                "node_time" => {
                    profile.node_time = parsed(&setting).map_err(|it| problems.push(it)).ok()
                }
                "webhook" => profile.webhook = Some(setting),
                "hooks" => match setting.text(&UserFiles) {
                    Ok(_) => profile.hooks = Some(setting),
                    Err(problem) => problems.push(problem),
                },
                key => problems.push(
                    setting
                        .problem(format!("unknown key `{key}` in a profile"), suggest(key, KEYS)),
                ),
            }
        }
        Problems::check(problems).map(|()| profile)
    }

    /// A key is a connection flag's long name, with `_` or `-`.
    fn add_flag(&mut self, setting: Setting, flags: &[Arg]) -> Result<(), Problem> {
        let key = |flag: &Arg| flag.get_long().unwrap_or_default().replace('-', "_");
        let name = setting.name().replace('-', "_");
        let flag = flags.iter().find(|flag| key(flag) == name).ok_or_else(|| {
            setting.problem(
                format!("unknown key `{name}` in `connection`"),
                suggest(&name, flags.iter().map(key)),
            )
        })?;
        if self.connection.iter().any(|(earlier, _)| earlier == flag) {
            return Err(setting.problem(format!("`{name}` is given twice"), "remove one"));
        }
        if setting.written().is_some() {
            as_flag(flag, &setting)?;
        }
        self.connection.push((flag.clone(), setting));
        Ok(())
    }

    /// Where `{ env: NAME }` and `{ file: PATH }` lead, in its inputs and `hook_args`.
    pub fn secrets(&self) -> &'static dyn Sources {
        if self.has_stand_ins { &StandIns } else { &UserFiles }
    }

    /// Each input that it gives.
    pub fn each_input(&self) -> impl Iterator<Item = Setting> {
        self.inputs.iter().flat_map(|it| it.entries().unwrap_or_default())
    }

    pub fn webhook(&self) -> Result<Option<Webhook>, Problems> {
        self.webhook.as_ref().map(|it| webhook(it, &self.name)).transpose()
    }

    /// A rehearsal sends nothing, so it does without a URL that is kept elsewhere and cannot be read.
    pub fn rehearsed_webhook(&self) -> Result<Option<Webhook>, Problems> {
        match self.webhook.as_ref().filter(|it| it.written().is_none()) {
            Some(kept) if self.has_stand_ins || kept.text(&UserFiles).is_err() => {
                Ok(Webhook::new(STAND_IN_WEBHOOK, &self.name))
            }
            _ => self.webhook(),
        }
    }

    /// Its file of hooks.
    pub fn hooks(&self) -> Result<Option<String>, Problems> {
        let Some(setting) = &self.hooks else { return Ok(None) };
        let file = setting.locate(&setting.text(&UserFiles)?);
        if !UserFiles.has(&file) {
            let help = "a path is relative to the profile";
            return Err(setting.problem(format!("there is no file `{file}`"), help).into());
        }
        Ok(Some(file))
    }

    /// Where it gives the flag of this id.
    pub fn setting(&self, id: &str) -> Option<&Setting> {
        self.connection.iter().find(|(flag, _)| flag.get_id() == id).map(|(_, setting)| setting)
    }

    /// Whether it gives the flag of this id.
    pub fn has(&self, id: &str) -> bool {
        self.setting(id).is_some()
    }

    /// The path that it gives for the flag of this id.
    pub fn path(&self, id: &str) -> Result<Option<PathBuf>, Problems> {
        let Some(setting) = self.setting(id) else { return Ok(None) };
        Ok(Some(setting.locate(&setting.text(&UserFiles)?).into()))
    }

    /// The flags that the command line lacks. They outrank the environment, which knows only one cluster.
    pub fn flags(
        &self,
        given: &ArgMatches,
        is_wanted: impl Fn(&Arg) -> bool,
    ) -> Result<Vec<String>, Problems> {
        let (mut words, mut problems) = (Vec::new(), Vec::new());
        for (flag, setting) in self.connection.iter().filter(|(flag, _)| is_wanted(flag)) {
            if given.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine) {
                match as_flag(flag, setting) {
                    Ok(word) => words.extend(word),
                    Err(problem) => problems.push(problem),
                }
            }
        }
        Problems::check(problems).map(|()| words)
    }
}

/// A file's name without its folder and its ending.
pub(crate) fn stem(file: &str) -> String {
    Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// `subject` is what its messages are about.
pub(crate) fn webhook(setting: &Setting, subject: &str) -> Result<Webhook, Problems> {
    Webhook::new(setting.text(&UserFiles)?.trim(), subject).ok_or_else(|| {
        let help = "give its URL, or `{ env: NAME }` or `{ file: PATH }`";
        setting.problem("`webhook` is not an http or https URL", help).into()
    })
}

pub(crate) fn parsed<T: FromStr<Err: ToString>>(setting: &Setting) -> Result<T, Problem> {
    let text = setting.text(&UserFiles)?;
    text.parse().map_err(|why: T::Err| {
        let shown = setting.written().map(|it| format!(" `{it}`")).unwrap_or_default();
        setting.problem(
            format!(
                "`{}` cannot be{}",
                setting.name(),
                if shown.is_empty() { " that" } else { &shown }
            ),
            why.to_string(),
        )
    })
}

/// The setting as a word of the command line, which the flag is known to take. A switch that is off has none.
fn as_flag(flag: &Arg, setting: &Setting) -> Result<Option<String>, Problem> {
    let (long, text) = (flag.get_long().unwrap_or_default(), setting.text(&UserFiles)?);
    let is_path = flag.get_value_parser().type_id() == TypeId::of::<PathBuf>();
    let word = match (flag.get_action().takes_values(), text.as_str()) {
        (false, "false") => return Ok(None),
        (false, "true") => format!("--{long}"),
        _ if is_path => format!("--{long}={}", setting.locate(&text)),
        _ => format!("--{long}={text}"),
    };
    let alone = clap::Command::new("profile").no_binary_name(true).arg(flag);
    let Err(error) = alone.try_get_matches_from([&word]) else { return Ok(Some(word)) };
    let help = format!("it stands for --{long}; see `replank upgrade --help`");
    let said = error.render().to_string();
    let reason = said.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    Err(setting.problem(Vec::from_iter(reason.split_whitespace()).join(" "), help))
}
