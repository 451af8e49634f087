//! The inputs and hooks that a command gives its pipeline.

use std::collections::BTreeMap;

use replank_engine::{Given, Inputs, Pipeline, Problems, Registry, Setting};

use crate::cli::InputArgs;
use crate::exit::Fatal;
use crate::profile::Profile;
use crate::progress::eprint;
use crate::workflows::Workflows;

#[derive(Clone)]
pub(super) struct Arguments {
    pub given: Given,
    pub hooks: Option<String>,
}

impl Arguments {
    /// Each outranks those before it: the profile, `--inputs`, the flags that stand for inputs, `--set`.
    pub fn of(
        profile: &Profile,
        flags: BTreeMap<String, String>,
        args: &InputArgs,
    ) -> Result<Self, Fatal> {
        let mut given = Given::default();
        if let Some(args) = &profile.hook_args {
            given.set_hook_args(args, &Workflows).map_err(Problems::from)?;
        }
        let files = args.files.iter().map(|file| Setting::read(file, &Workflows));
        for inputs in profile.inputs.clone().map(Ok).into_iter().chain(files) {
            given.set_all(&inputs?, &Workflows).map_err(Problems::from)?;
        }
        flags.iter().for_each(|(name, value)| given.set(name, value));
        for assignment in &args.assignments {
            // The text is not repeated, since it may be a secret that lacks its name.
            let (name, value) = (assignment.split_once('='))
                .filter(|(name, _)| !name.contains([':', ' ']))
                .ok_or_else(|| {
                    Fatal::invalid("a --set has no `=` after its key", "write --set KEY=VALUE")
                })?;
            given.set(name, value);
        }
        Ok(Self { given, hooks: args.hooks.clone().or_else(|| profile.hooks.clone()) })
    }

    /// A profile serves every pipeline of its cluster, so it may hold inputs that only the others take.
    pub fn load(
        &mut self,
        name: &str,
        profile: &Profile,
        registry: &Registry,
    ) -> Result<Pipeline, Problems> {
        let pipeline = load(name, &self.given, registry)?;
        let takes = |pipeline: &Pipeline, input: &str| {
            pipeline.inputs().iter().any(|field| field.name == input)
        };
        let in_profile =
            profile.inputs.iter().flat_map(|inputs| inputs.entries().unwrap_or_default());
        for input in in_profile.filter(|input| !takes(&pipeline, input.name())) {
            let mut others = (Workflows::every_pipeline().into_iter()).filter_map(|(_, file)| {
                Pipeline::load(&file, Given::default(), &Workflows, registry).ok()
            });
            if self.given.is_from(&input) && others.any(|other| takes(&other, input.name())) {
                self.given.unset(input.name());
            }
        }
        Ok(pipeline)
    }

    /// Reports the mistakes of the hooks and of the inputs together.
    pub fn bind(&self, pipeline: Pipeline) -> Result<(Pipeline, Inputs), Problems> {
        let inputs = pipeline.bind(&self.given);
        Problems::join(self.hook_up(pipeline), inputs)
    }

    pub fn hook_up(&self, pipeline: Pipeline) -> Result<Pipeline, Problems> {
        match &self.hooks {
            Some(file) => pipeline.with_hooks(file, &self.given, &Workflows),
            None => Ok(pipeline),
        }
    }
}

pub(super) fn load(name: &str, given: &Given, registry: &Registry) -> Result<Pipeline, Problems> {
    Workflows::hidden_by(name).into_iter().for_each(eprint);
    Pipeline::load(name, given, &Workflows, registry)
}
