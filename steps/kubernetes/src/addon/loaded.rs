//! One migration, with its script and its manifests, before one cluster.

use std::path::PathBuf;
use std::time::Duration;

use replank_engine::{
    Check, Context, ErrorKind, Finding, Map, Severity, StepError, Value, Version,
};

use super::Catalog;
use super::boot_files::BootFiles;
use super::migration::{DETECT, Given, Migration, Script, TARGET, mistaken, read_manifest};
use super::record::Record;
use super::route::{Phase, RouteHop, Rule, is_under_way, newest, route};
use crate::Kube;

/// The name that waives what is found about migrations.
pub(crate) const CHECK: &str = "addon_migrations";
/// How long a function that only looks is asked again while the API does not answer.
const PATIENCE: Duration = Duration::from_secs(300);

/// What a migration works from, besides its own folder.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Materials {
    /// The new version's manifest. Without it, the one in the control-plane nodes' boot data.
    pub manifest: Option<PathBuf>,
    /// The generator's output that has that boot data. Without it, the cluster's own templates.
    pub template_dir: Option<PathBuf>,
    /// What the script sees as `ctx.values`.
    #[serde(default)]
    pub values: Map,
}

/// One hop to take.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Hop {
    /// The addon and the new version, as in `calico 2.6.10`.
    pub name: String,
    pub addon: String,
    /// The migration's file.
    pub migration: PathBuf,
    pub from: Version,
    pub to: Version,
    pub phase: Phase,
    pub reversible: bool,
    #[serde(flatten)]
    pub materials: Materials,
}

/// Where an addon stands.
pub(crate) struct Standing {
    /// What runs or, in the middle of a hop, where that hop began.
    pub version: Version,
    pub under_way: Option<Record>,
}

pub(crate) struct LoadedMigration {
    pub migration: Migration,
    pub script: Script,
    materials: Materials,
    given: Given,
}

impl LoadedMigration {
    pub fn open(
        context: &Context,
        catalog: &Catalog,
        migration: Migration,
        materials: Materials,
        boot_data: &BootFiles,
    ) -> Result<Self, StepError> {
        let files = &*catalog.files;
        let manifest = match &materials.manifest {
            Some(file) => Some(read_manifest(files, file)?),
            None => boot_data.first_of(context, &migration.boot_files)?,
        };
        let given = Given {
            addon: migration.addon.clone(),
            from: None,
            to: None,
            manifest,
            manifests: migration.manifests(files)?,
            values: materials.values.clone(),
            notes: Map::new(),
        };
        let script = migration.script(files, context.registry()).map_err(mistaken)?;
        Ok(Self { migration, script, materials, given })
    }

    /// The files are read again, so a script that has been fixed counts at once.
    pub fn of_hop(
        context: &Context,
        catalog: &Catalog,
        hop: &Hop,
    ) -> Result<(Self, Rule), StepError> {
        let boot_data = BootFiles::new(hop.materials.template_dir.clone());
        let migration = catalog.read(&hop.migration)?;
        let is_it = |rule: &&Rule| rule.leads(&hop.from, &hop.to).as_ref() == Some(&hop.to);
        let rule = migration.rules.iter().find(is_it).filter(|_| migration.addon == hop.addon);
        let rule = rule.cloned().ok_or_else(|| {
            let Hop { addon, from, to, .. } = hop;
            StepError::refused(format!(
                "{} has no hop of {addon} from {from} to {to}",
                migration.file
            ))
            .help("put the hop back, or start anew with --fresh")
        })?;
        Ok((Self::open(context, catalog, migration, hop.materials.clone(), &boot_data)?, rule))
    }

    /// The map of a hop's functions.
    pub fn given(&self, from: &Version, to: &Version, notes: Map) -> Given {
        Given { from: Some(from.clone()), to: Some(to.clone()), notes, ..self.given.clone() }
    }

    async fn look(&self, context: &Context, name: &str, given: &Given) -> Result<Value, StepError> {
        let ask = || async { self.script.look(context, name, given).await.map(Check::Done) };
        context.wait_until(PATIENCE, Duration::from_secs(5), ask).await
    }

    async fn version_from(
        &self,
        context: &Context,
        name: &str,
    ) -> Result<Option<Version>, StepError> {
        let not_one = |what: String| {
            StepError::failed(format!(
                "`{name}` of the {} migration gave {what}",
                self.migration.addon
            ))
            .help("it gives a version, such as version(\"2.6.3\"), or () for none")
        };
        match self.look(context, name, &self.given).await? {
            Value::Null => Ok(None),
            Value::Version(version) => Ok(Some(version)),
            Value::String(text) => text.parse().map(Some).map_err(|_| not_one(format!("`{text}`"))),
            other => Err(not_one(other.kind().to_owned())),
        }
    }

    pub async fn detect(&self, context: &Context) -> Result<Option<Version>, StepError> {
        self.version_from(context, DETECT).await
    }

    /// `None` if the addon is not installed.
    pub async fn standing(&self, context: &Context) -> Result<Option<Standing>, StepError> {
        let record = Record::read(&Kube::of(context).await?, &self.migration.addon).await?;
        let running = self.detect(context).await?;
        let under_way = record.filter(|it| is_under_way(&it.from, &it.to, running.as_ref()));
        let version = under_way.as_ref().map(|it| it.from.clone()).or(running);
        Ok(version.map(|version| Standing { version, under_way }))
    }

    /// What the script's `target` gives, or else the newest version that a hop names.
    pub async fn target(&self, context: &Context) -> Result<Version, StepError> {
        let chosen = match self.script.functions().any(|it| it == TARGET) {
            true => self.version_from(context, TARGET).await?,
            false => None,
        };
        chosen.or_else(|| newest(&self.migration.rules).cloned()).ok_or_else(|| {
            StepError::failed(format!(
                "nothing says which version of {} to go to",
                self.migration.addon
            ))
            .help("give the input `to` or `manifest`, or give the script a `fn target(ctx)`")
        })
    }

    /// The hops from where it stands to `target`, with what their checks find.
    pub async fn plan(
        &self,
        context: &Context,
        Standing { version, under_way }: &Standing,
        target: &Version,
    ) -> Result<(Vec<Hop>, Vec<Finding>), StepError> {
        let Migration { addon, rules, file, .. } = &self.migration;
        if let Some(Record { to, .. }) = under_way.as_ref().filter(|it| it.to > *target) {
            return Err(StepError::refused(format!(
                "{addon} is in the middle of a hop from {version} to {to}"
            ))
            .help(format!("finish that, by going to {to}")));
        }
        let legs = route(rules, version, target).ok_or_else(|| {
            let known =
                Vec::from_iter(rules.iter().map(|it| format!("from {} to {}", it.from, it.to)));
            StepError::refused(format!(
                "the migration knows no way from {addon} {version} to {target}"
            ))
            .help(format!("its hops go {}", known.join("; ")))
        })?;
        let (mut hops, mut findings) = (Vec::new(), Vec::new());
        for RouteHop { rule, from, to, phase } in legs {
            // What a hop has left half done is no reason to refuse it.
            if under_way.as_ref().is_none_or(|it| it.from != from) {
                findings.extend(self.check(context, rule, &from, &to).await?);
            }
            hops.push(Hop {
                name: format!("{addon} {to}"),
                addon: addon.clone(),
                migration: file.into(),
                from,
                to,
                phase,
                reversible: rule.reversible,
                materials: self.materials.clone(),
            });
        }
        findings.dedup();
        Ok((hops, findings))
    }

    /// What the hop's `check` finds. An error of the script's is a blocker, so that nothing passes by erring.
    pub async fn check(
        &self,
        context: &Context,
        rule: &Rule,
        from: &Version,
        to: &Version,
    ) -> Result<Vec<Finding>, StepError> {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Found {
            severity: Severity,
            problem: String,
            remedy: String,
        }
        let (Some(name), addon) = (&rule.check, &self.migration.addon) else {
            return Ok(Vec::new());
        };
        let found =
            self.look(context, name, &self.given(from, to, Map::new())).await.and_then(|it| {
                serde_json::from_value::<Option<Vec<Found>>>(it.to_plain_json()).map_err(|error| {
                    StepError::failed(format!("`{name}` gave no findings: {error}"))
                        .help("it gives nothing, or a list of #{ severity, problem, remedy }")
                })
            });
        match found {
            Ok(found) => Ok((found.into_iter().flatten())
                .map(|it| it.severity.finding(CHECK, addon, it.problem, it.remedy))
                .collect()),
            Err(error) if error.kind == ErrorKind::Final => {
                Ok(vec![Severity::Blocker.unless_refused(CHECK, addon, refusal(error))])
            }
            Err(error) => Err(error),
        }
    }

    /// Says one line of the plan, and gives it.
    pub fn announce(&self, context: &Context, hop: &Hop, when: &str) -> String {
        let Hop { addon, from, to, .. } = hop;
        let rule = self.migration.rules.iter().find(|it| it.leads(from, to).as_ref() == Some(to));
        let what = rule.and_then(|it| it.description.as_ref()).map(|it| format!(": {it}"));
        let what = what.unwrap_or_default();
        let finality = if hop.reversible { "" } else { ", which is irreversible" };
        let line = format!("{addon} {from} to {to}{when}{finality}{what}");
        if hop.reversible {
            context.log(&line)
        } else {
            context.warn(&line)
        }
        line
    }
}

/// A script's error before anything has changed.
pub(crate) fn refusal(error: StepError) -> StepError {
    if error.kind == ErrorKind::Final { error.with_kind(ErrorKind::Refused) } else { error }
}

pub(crate) fn refuse_on_blockers(findings: &[Finding]) -> Result<(), StepError> {
    let blockers = Vec::from_iter(findings.iter().filter(|it| it.severity == Severity::Blocker));
    let all = |part: fn(&Finding) -> &str| {
        Vec::from_iter(blockers.iter().map(|it| part(it))).join("; and ")
    };
    match blockers.is_empty() {
        true => Ok(()),
        false => Err(StepError::refused(all(|it| &it.problem)).help(all(|it| &it.remedy))),
    }
}
