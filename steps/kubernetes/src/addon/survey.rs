//! `addon/survey`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use replank_engine::{Context, Effect, Finding, Map, Severity, Step, StepError, suggest};

use super::Catalog;
use super::boot_files::BootFiles;
use super::loaded::{CHECK, Hop, LoadedMigration, Materials};
use super::migration::Migration;
use super::route::{Phase, is_past, newest};

/// Finds the migrations that an upgrade calls for, and their hops.
///
/// A shipped one applies only where the target's boot data brings the addon, and the running version
/// needs a hop to get there. A migration with a blocker has no hops, so waiving the check leaves its addon alone.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The generator's output for the target version. A cluster that has no generator has none.
    template_dir: Option<PathBuf>,
    /// Your own: a migration's folder, or a folder of such folders. One takes the place of a shipped one for the same addon.
    migrations: Option<PathBuf>,
    /// The addons to leave alone.
    #[serde(default)]
    skip: Vec<String>,
    /// By addon, what its script sees as `ctx.values`.
    #[serde(default)]
    values: BTreeMap<String, Map>,
    /// Whether the run leaves outdated workers, so that the hops of `after_nodes` have to wait.
    #[serde(default)]
    leaves_agents: bool,
    /// Whether a machine is half built. Nothing may hold up its repair, so no hop comes before the control-plane nodes.
    #[serde(default)]
    repairs: bool,
}

#[derive(Default, serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// For `core/verdict`, under the check `addon_migrations`.
    findings: Vec<Finding>,
    /// For `addon/take-hop`, in order. Each has `name`, `addon`, `from`, `to`, `phase` and `reversible`.
    hops: Vec<Hop>,
    /// Those of the phase `before_control_plane`, or nothing if it has none.
    first_hops: Option<Vec<Hop>>,
    /// Likewise for `after_control_plane`.
    middle_hops: Option<Vec<Hop>>,
    /// Likewise for `after_nodes`.
    last_hops: Option<Vec<Hop>>,
    /// The names of the hops that wait for a run which leaves no worker outdated.
    waiting: Vec<String>,
    /// A line for each hop, to follow a plan's summary.
    summary: String,
}

impl Outputs {
    fn add(&mut self, hop: Hop) {
        let of_phase = match hop.phase {
            Phase::BeforeControlPlane => &mut self.first_hops,
            Phase::AfterControlPlane => &mut self.middle_hops,
            Phase::AfterNodes => &mut self.last_hops,
        };
        of_phase.get_or_insert_default().push(hop.clone());
        self.hops.push(hop);
    }
}

pub(super) struct FindMigrations(pub Catalog);

impl Step for FindMigrations {
    const NAME: &'static str = "addon/survey";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["addon_migrations"];
    // It runs scripts, which could otherwise nest without end.
    const IN_GATES: bool = false;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let own = inputs.migrations.as_deref().map(|it| self.0.all_at(it)).transpose()?;
        let (own, mut shipped) = (own.unwrap_or_default(), self.0.shipped()?);
        shipped.retain(|it| own.iter().all(|other| other.addon != it.addon));
        let known = Vec::from_iter(shipped.iter().chain(&own).map(|it| &it.addon));
        if let Some(name) =
            inputs.skip.iter().chain(inputs.values.keys()).find(|it| !known.contains(it))
        {
            return Err(StepError::refused(format!("there is no migration for `{name}`"))
                .help(suggest(name, known)));
        }
        let boot_data = BootFiles::new(inputs.template_dir.clone());
        let mut survey = MigrationFinder {
            context,
            catalog: &self.0,
            inputs: &inputs,
            boot_data,
            found: Outputs::default(),
        };
        for (migrations, is_own) in [(shipped, false), (own, true)] {
            for migration in migrations.into_iter().filter(|it| !inputs.skip.contains(&it.addon)) {
                let addon = migration.addon.clone();
                if let Err(error) = survey.consider(migration, is_own).await {
                    // Nobody asked for a shipped one, so not knowing whether it applies stops no upgrade.
                    let severity = if is_own { Severity::Blocker } else { Severity::Warning };
                    survey.found.findings.push(severity.unless_refused(CHECK, addon, error));
                }
            }
        }
        for finding in
            survey.found.findings.iter_mut().filter(|it| it.severity == Severity::Blocker)
        {
            finding.remedy +=
                &format!("; or leave it as it is with --skip-migration {}", finding.object);
        }
        Ok(survey.found)
    }
}

struct MigrationFinder<'a> {
    context: &'a Context,
    catalog: &'a Catalog,
    inputs: &'a Inputs,
    boot_data: BootFiles,
    found: Outputs,
}

impl MigrationFinder<'_> {
    async fn consider(&mut self, migration: Migration, is_own: bool) -> Result<(), StepError> {
        let (context, addon) = (self.context, migration.addon.clone());
        let applies = is_own || self.boot_data.first_of(context, &migration.boot_files)?.is_some();
        // Without the new manifest, only a hop to a fixed version tells that one is too old.
        if !applies && newest(&migration.rules).is_none() {
            return Ok(());
        }
        let materials = Materials {
            manifest: None,
            template_dir: self.inputs.template_dir.clone(),
            values: self.inputs.values.get(&addon).cloned().unwrap_or_default(),
        };
        let loaded =
            LoadedMigration::open(context, self.catalog, migration, materials, &self.boot_data)?;
        let is_due = |version: &_| !is_past(&loaded.migration.rules, version);
        let mut warn = |problem: String, fix: String| {
            self.found.findings.push(Severity::Warning.finding(CHECK, &addon, problem, fix))
        };
        if !applies {
            if let Some(version) = loaded.detect(context).await?.filter(is_due) {
                warn(
                    format!(
                        "{version} runs, and stays, since the target's templates do not bring this addon"
                    ),
                    format!(
                        "to migrate it, run `replank run migrate-addon --set migration={addon} --set manifest=FILE`"
                    ),
                );
            }
            return Ok(());
        }
        let Some(standing) = loaded.standing(context).await?.filter(|it| is_due(&it.version))
        else {
            return Ok(());
        };
        let target = loaded.target(context).await?;
        let (hops, findings) = loaded.plan(context, &standing, &target).await?;
        let is_blocked = findings.iter().any(|it| it.severity == Severity::Blocker);
        if !is_blocked && !hops.is_empty() {
            let irreversible = hops.iter().find(|hop| !hop.reversible);
            let irreversible =
                irreversible.map(|hop| format!(", and the hop to {} is irreversible", hop.to));
            warn(
                format!(
                    "the upgrade migrates it from {} to {target}{}",
                    standing.version,
                    irreversible.unwrap_or_default()
                ),
                format!("to leave it as it is, give --skip-migration {addon}"),
            );
        }
        self.found.findings.extend(findings);
        for mut hop in hops.into_iter().filter(|_| !is_blocked) {
            if self.inputs.repairs {
                hop.phase = hop.phase.max(Phase::AfterControlPlane);
            }
            let waits = hop.phase == Phase::AfterNodes && self.inputs.leaves_agents;
            let when = match hop.phase {
                Phase::BeforeControlPlane => ", before the control-plane nodes",
                Phase::AfterControlPlane => ", after the control-plane nodes",
                Phase::AfterNodes if waits => ", in a later run that leaves no worker outdated",
                Phase::AfterNodes => ", after the workers",
            };
            self.found.summary += &format!("\n{}", loaded.announce(context, &hop, when));
            if waits { self.found.waiting.push(hop.name) } else { self.found.add(hop) }
        }
        Ok(())
    }
}
