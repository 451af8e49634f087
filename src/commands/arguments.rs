//! The inputs and hooks that a command gives its pipeline.

use replank_engine::{BUILT_IN, Given, Inputs, Pipeline, Problems};

use super::recognise::recognise;
use crate::App;
use crate::cli::{Global, InputArgs, UPGRADE};
use crate::connect::Connection;
use crate::exit::Fatal;
use crate::profile::Profile;
use crate::progress::eprint;

#[derive(Clone)]
pub(crate) struct Arguments {
    pub given: Given,
    pub hooks: Option<String>,
    /// The inputs that the command line itself gives, each with what to call it.
    typed: Vec<(String, String)>,
}

impl Arguments {
    pub fn of(args: &InputArgs, global: &Global) -> Result<Self, Fatal> {
        let given = args.given(&global.profile, &global.input_flags)?;
        let by_flag = (global.input_flags.keys())
            .map(|name| (name.clone(), format!("--{}", name.replace('_', "-"))));
        let by_set = (args.assignments.iter().filter_map(|it| it.split_once('=')))
            .map(|(name, _)| (name.to_owned(), format!("the input `{name}`")));
        let hooks = match &args.hooks {
            None => global.profile.hooks()?,
            given => given.clone(),
        };
        Ok(Self { given, hooks, typed: by_flag.chain(by_set).collect() })
    }

    /// For a real cluster, which is recognised only if the pipeline depends on its kind.
    pub fn prepare(
        mut self,
        name: &str,
        connection: &mut Connection,
        global: &Global,
        app: &App,
    ) -> Result<(Pipeline, Inputs), Fatal> {
        let known = connection.kind.as_ref().map(|kind| kind.name());
        let pipeline = match self.load(name, known, global, app) {
            Err(Fatal::Workflow(problems)) if problems.needs_kind() => {
                let kind = recognise(name, connection, global, app)?;
                self.load(name, Some(kind.name()), global, app)
            }
            loaded => loaded,
        }?;
        // A user's own steps may reach a cloud, whatever the cluster is.
        if let Some(kind) = pipeline.kind().filter(|_| pipeline.file().starts_with(BUILT_IN)) {
            refuse_flags_of_other_kinds(kind, global)?;
        }
        refuse_pipeline_of_other_kind(name, &pipeline, known)?;
        Ok(self.bind(pipeline, app)?)
    }

    pub fn load(
        &mut self,
        name: &str,
        kind: Option<&str>,
        global: &Global,
        app: &App,
    ) -> Result<Pipeline, Fatal> {
        let loaded = app.load(name, &self.given, kind);
        if !loaded.as_ref().is_err_and(Problems::needs_kind) {
            app.workflows(kind).hidden_by(name).into_iter().for_each(eprint);
        }
        let pipeline = loaded?;
        self.pass_over_others_inputs(&pipeline, &global.profile, app);
        self.refuse_inputs_of_other_kinds(name, &pipeline, app)?;
        for flag in &global.own_flags {
            let input = flag.replace('-', "_");
            let is_users = !pipeline.file().starts_with(BUILT_IN);
            if is_users && takes(&pipeline, &input) && !self.typed.iter().any(|it| it.0 == input) {
                eprint(format!(
                    "warning: --{flag} is replank's own flag; to give the input `{input}`, write --set {input}=VALUE"
                ));
            }
        }
        Ok(pipeline)
    }

    /// A profile serves every pipeline of its cluster, so it may hold inputs that only the others take.
    pub fn pass_over_others_inputs(&mut self, pipeline: &Pipeline, profile: &Profile, app: &App) {
        let in_profile = profile.each_input();
        let mut spare = Vec::from_iter(
            in_profile.filter(|it| !takes(pipeline, it.name()) && self.given.is_from(it)),
        );
        for (_, file) in app.workflows(None).every_pipeline() {
            if spare.is_empty() {
                break;
            }
            for other in app.variants(&file, &Given::default(), None).unwrap_or_default() {
                // `slot.name` is an input only once that slot has its workflow.
                let is_of_a_slot = |name: &str| {
                    name.split_once('.')
                        .is_some_and(|(slot, _)| !takes(pipeline, slot) && takes(&other, slot))
                };
                let taken =
                    spare.extract_if(.., |it| takes(&other, it.name()) || is_of_a_slot(it.name()));
                taken.for_each(|input| self.given.unset(input.name()));
            }
        }
    }

    fn refuse_inputs_of_other_kinds(
        &self,
        name: &str,
        pipeline: &Pipeline,
        app: &App,
    ) -> Result<(), Fatal> {
        let Some(kind) = pipeline.kind() else { return Ok(()) };
        let unknown = |input: &str| self.given.has(input) && !takes(pipeline, input);
        for (input, label) in self.typed.iter().filter(|(input, _)| unknown(input)) {
            for name in [name, UPGRADE] {
                let variants = app.variants(name, &Given::default(), None).unwrap_or_default();
                let takers = variants.iter().filter(|it| takes(it, input));
                let kinds = Vec::from_iter(takers.filter_map(Pipeline::kind));
                if !kinds.is_empty() && !kinds.contains(&kind) {
                    return Err(of_another_kind(label, &kinds.join(" and "), kind));
                }
            }
        }
        Ok(())
    }

    /// Reports the mistakes of the hooks and of the inputs together.
    pub fn bind(&self, pipeline: Pipeline, app: &App) -> Result<(Pipeline, Inputs), Problems> {
        let inputs = pipeline.bind(&self.given);
        Problems::join(self.hook_up(pipeline, app), inputs)
    }

    pub fn hook_up(&self, pipeline: Pipeline, app: &App) -> Result<Pipeline, Problems> {
        match &self.hooks {
            Some(file) => pipeline.with_hooks(file, &self.given, &app.workflows(None)),
            None => Ok(pipeline),
        }
    }
}

pub(super) fn takes(pipeline: &Pipeline, input: &str) -> bool {
    pipeline.inputs().iter().any(|field| field.name == input)
}

pub(super) fn refuse_flags_of_other_kinds(kind: &str, global: &Global) -> Result<(), Fatal> {
    match global.kind_flags.iter().find(|it| it.kind != kind) {
        Some(other) => Err(of_another_kind(&other.flag, other.kind, kind)),
        None => Ok(()),
    }
}

/// A user's own workflow may hold steps for another kind, behind an `if`.
pub(super) fn refuse_pipeline_of_other_kind(
    name: &str,
    pipeline: &Pipeline,
    kind: Option<&str>,
) -> Result<(), Fatal> {
    match pipeline.kind().zip(kind).filter(|_| pipeline.file().starts_with(BUILT_IN)) {
        Some((own, kind)) if own != kind => Err(Fatal::invalid(
            format!("`{name}` is for {own} clusters, and this cluster's kind is {kind}"),
            "`replank list` shows the other pipelines; `upgrade` and `rolling-reboot` serve every kind",
        )),
        _ => Ok(()),
    }
}

fn of_another_kind(what: &str, owners: &str, kind: &str) -> Fatal {
    Fatal::invalid(
        format!("{what} is for {owners} clusters, and this cluster's kind is {kind}"),
        format!("leave it out; `replank upgrade --kind {kind} --help` shows what this kind takes"),
    )
}

/// For a command that has no cluster: the pipeline for `--kind`, or else for each kind that it suits.
pub(super) fn variants(name: &str, global: &Global, app: &App) -> Result<Vec<Pipeline>, Problems> {
    app.workflows(None).hidden_by(name).into_iter().for_each(eprint);
    app.variants(name, &Given::default(), global.kind.as_deref())
}
