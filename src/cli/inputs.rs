//! The flags that give any pipeline its inputs and hooks.

use std::collections::BTreeMap;

use clap::Args;
use replank_engine::{Given, Problems, Setting};

use crate::exit::Fatal;
use crate::profile::Profile;
use crate::workflows::UserFiles;

#[derive(Args, Clone, Default)]
pub(crate) struct InputArgs {
    /// Give the pipeline an input
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub assignments: Vec<String>,
    /// A YAML or JSON file of inputs; a secret in it can be `{ env: NAME }` or `{ file: PATH }`
    #[arg(long = "inputs", value_name = "FILE")]
    pub files: Vec<String>,
    /// A rhai file whose functions are called at the pipeline's hooks
    #[arg(long, value_name = "FILE")]
    pub hooks: Option<String>,
}

impl InputArgs {
    /// Each outranks those before it: the profile, `--inputs`, the `flags` that stand for inputs, `--set`.
    pub fn given(
        &self,
        profile: &Profile,
        flags: &BTreeMap<String, String>,
    ) -> Result<Given, Fatal> {
        let mut given = Given::default();
        for args in &profile.hook_args {
            given.set_hook_args(args, profile.secrets()).map_err(Problems::from)?;
        }
        for inputs in &profile.inputs {
            given.set_all(inputs, profile.secrets()).map_err(Problems::from)?;
        }
        for file in &self.files {
            given.set_all(&Setting::read(file, &UserFiles)?, &UserFiles).map_err(Problems::from)?;
        }
        flags.iter().for_each(|(name, value)| given.set(name, value));
        for assignment in &self.assignments {
            // The text is not repeated, since it may be a secret that lacks its name.
            let (name, value) = (assignment.split_once('='))
                .filter(|(name, _)| !name.contains([':', ' ']))
                .ok_or_else(|| {
                    Fatal::invalid("a --set has no `=` after its key", "write --set KEY=VALUE")
                })?;
            given.set(name, value);
        }
        Ok(given)
    }
}
