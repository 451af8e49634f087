//! `addon/find-hops`.

use replank_engine::{Context, Effect, Step, StepError, Version};

use super::Catalog;
use super::boot_files::BootFiles;
use super::loaded::{Hop, LoadedMigration, Materials, refusal, refuse_on_blockers};
use super::route::is_past;

/// Finds the hops from the version of an addon that runs to the target, and refuses if there is no way.
///
/// A hop that an earlier run left half made comes first. The check of each hop runs too.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// A shipped migration's name, or the folder of your own. Where a name is both, write `shipped:NAME` or `./NAME`.
    migration: String,
    /// The addon's version to go to. Without it, the one that the migration chooses.
    to: Option<Version>,
    #[serde(flatten)]
    materials: Materials,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The addon's name.
    addon: String,
    /// The version that it starts from, or nothing if it is not installed.
    installed: Option<Version>,
    /// For `addon/take-hop`, in order. Each has `name`, `addon`, `from`, `to`, `phase` and `reversible`.
    hops: Vec<Hop>,
}

pub(super) struct FindHops(pub Catalog);

impl Step for FindHops {
    const NAME: &'static str = "addon/find-hops";
    const EFFECT: Effect = Effect::Reads;
    // It runs scripts, which could otherwise nest without end.
    const IN_GATES: bool = false;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { migration, to, materials } = inputs;
        let boot_data = BootFiles::new(materials.template_dir.clone());
        let is_chosen = to.is_some() || materials.manifest.is_some();
        let loaded = LoadedMigration::open(
            context,
            &self.0,
            self.0.one(&migration)?,
            materials,
            &boot_data,
        )?;
        let addon = loaded.migration.addon.clone();
        let Some(standing) = loaded.standing(context).await.map_err(refusal)? else {
            context.warn(format!("{addon} is not installed, so there is nothing to migrate"));
            return Ok(Outputs { addon, installed: None, hops: Vec::new() });
        };
        let installed = standing.version.clone();
        let target = match to {
            Some(to) => to,
            None if !is_chosen && is_past(&loaded.migration.rules, &installed) => installed.clone(),
            None => loaded.target(context).await.map_err(refusal)?,
        };
        let (hops, findings) = loaded.plan(context, &standing, &target).await?;
        refuse_on_blockers(&findings)?;
        findings.iter().for_each(|it| context.warn(format!("{}; {}", it.problem, it.remedy)));
        for hop in &hops {
            loaded.announce(context, hop, "");
        }
        if hops.is_empty() {
            context.log(format!("{addon} runs {installed}, so there is no hop to take"));
        }
        Ok(Outputs { addon, installed: Some(installed), hops })
    }
}
