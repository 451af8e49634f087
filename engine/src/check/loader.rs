//! Follows `uses` from file to file.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::checker::check_workflow;
use super::code::Code;
use super::compiled::Workflow;
use super::hooks::{HookCall, check_hooks};
use super::locate::Origin;
use super::pipeline::Pipeline;
use super::script::ScriptChecker;
use super::signature::Signature;
use crate::expr::first_statement;
use crate::script::{Hooks, Role};
use crate::suggestion::{OTHER_STEPS, suggest, suggest_or};
use crate::workflow::{Problem, Problems, Reporter, SourceSet, Sources, Yaml, read_text};
use crate::{Registry, limits};

/// The file behind each input of type `workflow`.
pub(super) type Bindings = BTreeMap<String, String>;

/// A mistake and its advice, for the caller to place.
pub(super) type Unplaced = (String, String);

/// A file that is being loaded. It has no bindings where only its signature is wanted.
type Inclusion = (Origin, Option<Bindings>);

pub(super) struct Loader<'a> {
    pub sources: &'a dyn Sources,
    pub registry: &'a Registry,
    pub named: BTreeMap<String, String>,
    /// The cluster's.
    pub kind: Option<String>,
    progress: RefCell<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub read: SourceSet,
    pub including: Vec<Inclusion>,
    pub needs_kind: bool,
    /// Those that verdicts list.
    pub checks: BTreeSet<String>,
    parsed: BTreeMap<String, Option<Arc<Yaml>>>,
    signatures: BTreeMap<Origin, Option<Arc<Signature>>>,
    workflows: BTreeMap<(Origin, Bindings), Option<Arc<Workflow>>>,
    problems: Vec<Problem>,
}

impl<'a> Loader<'a> {
    pub fn new(sources: &'a dyn Sources, registry: &'a Registry) -> Self {
        let (named, kind) = (sources.pipelines(), sources.kind());
        Self { sources, registry, named, kind, progress: RefCell::default() }
    }

    pub fn progress(&self) -> RefMut<'_, Progress> {
        self.progress.borrow_mut()
    }

    pub fn pipeline(
        self,
        name_or_file: &str,
        given: &BTreeMap<String, String>,
    ) -> Result<Pipeline, Problems> {
        let loaded = self.entry(name_or_file, given);
        let Progress { read, problems, needs_kind, checks, .. } = self.progress.into_inner();
        if needs_kind {
            return Err(Problem::needs_kind(name_or_file).into());
        }
        let (entry, workflow) =
            loaded.map_err(|(message, help)| Problem::unplaced(message, help))?;
        Problems::check(problems)?;
        let workflow = workflow
            .ok_or_else(|| Problem::unplaced(format!("`{entry}` is not a workflow"), "check it"))?;
        let hook_calls = workflow.hook_calls.iter().cloned().chain([HookCall::after_a_failure()]);
        let hook_calls = hook_calls.map(|call| call.of_run(&workflow.inputs)).collect();
        let (sources, checks, registry) = (Arc::new(read), Arc::new(checks), self.registry.clone());
        Ok(Pipeline { workflow, entry, sources, registry, checks, hook_calls, hooks: None })
    }

    fn entry(
        &self,
        name_or_file: &str,
        given: &BTreeMap<String, String>,
    ) -> Result<(String, Option<Arc<Workflow>>), Unplaced> {
        let outside = Origin { file: String::new(), kind: self.kind.clone() };
        let entry = outside.leads_to(self.locate(&outside, name_or_file)?);
        let signature = self.signature(&entry).map_err(|(message, _)| {
            let pipelines = suggest(name_or_file, self.named.keys());
            (message, format!("give a file, or a named pipeline: {pipelines}"))
        })?;
        let Some(signature) = signature else { return Ok((entry.file, None)) };
        let outside = Origin { kind: signature.body.kind.clone(), ..outside };
        let bindings = (given.iter())
            .filter(|(name, _)| signature.is_workflow(name) || name.contains('.'))
            .map(|(name, reference)| Ok((name.clone(), self.locate(&outside, reference)?)));
        let workflow = self.workflow(&entry, bindings.collect::<Result<_, Unplaced>>()?)?;
        Ok((entry.file, workflow))
    }

    pub fn script(self, file: &str) -> Result<(), Problems> {
        self.alone(file, |reporter| {
            let code = Code { reporter, text: &reporter.text, within: 0..reporter.text.len() };
            let Some(script) = ScriptChecker::parse(code, Role::Unknown, self.registry) else {
                return;
            };
            if script.definitions.is_empty() || first_statement(&script.ast).is_some() {
                return script.check(Some(("args", &[])), |_| Vec::new());
            }
            check_hooks(reporter, self.registry, &self.named_hook_calls(), Vec::new);
        })
    }

    pub fn hooks(self, file: &str, calls: &[HookCall]) -> Result<Option<Hooks>, Problems> {
        self.alone(file, |reporter| {
            check_hooks(reporter, self.registry, calls, || self.named_hook_calls())
        })
    }

    /// For every kind of cluster. A named pipeline that has mistakes of its own calls nothing.
    fn named_hook_calls(&self) -> Vec<HookCall> {
        let kinds = BTreeSet::from_iter(self.sources.kinds().into_iter().chain(self.kind.clone()));
        let load = |name: &str, kind: Option<String>| {
            Loader { kind, ..Loader::new(self.sources, self.registry) }
                .pipeline(name, &BTreeMap::new())
        };
        let pipelines = self.named.keys().flat_map(|name| match load(name, None) {
            Err(problems) if problems.needs_kind() => {
                kinds.iter().map(|kind| load(name, Some(kind.clone()))).collect()
            }
            loaded => vec![loaded],
        });
        pipelines.flatten().flat_map(|pipeline| pipeline.hook_calls.to_vec()).collect()
    }

    /// Checks a file that no workflow names.
    pub fn alone<T>(&self, file: &str, check: impl FnOnce(&Reporter) -> T) -> Result<T, Problems> {
        let checked = self
            .in_file(file, check)
            .map_err(|(message, _)| Problem::unplaced(message, "check the path"))?;
        Problems::check(self.progress.take().problems).map(|()| checked)
    }

    /// Reads a file, and keeps the mistakes that `check` reports in it.
    pub fn in_file<T>(
        &self,
        file: &str,
        check: impl FnOnce(&Reporter) -> T,
    ) -> Result<T, Unplaced> {
        let reporter = Reporter::new(file, self.read(file)?);
        let checked = check(&reporter);
        self.progress().problems.extend(reporter.into_problems());
        Ok(checked)
    }

    pub fn read(&self, file: &str) -> Result<String, Unplaced> {
        if let Some(text) = self.progress().read.files.get(file) {
            return Ok(text.clone());
        }
        let text = read_text(self.sources, file).map_err(|reason| {
            (
                format!("cannot read `{file}`: {reason}"),
                "a path is relative to the file that it is written in".into(),
            )
        })?;
        self.progress().read.files.insert(file.to_owned(), text.clone());
        Ok(text)
    }

    pub fn unknown_step(&self, name: &str) -> Unplaced {
        let steps: Vec<&str> = self.registry.names().collect();
        let known = steps.into_iter().chain(self.named.keys().map(String::as_str));
        (format!("unknown step `{name}`"), suggest_or(name, known, OTHER_STEPS))
    }

    /// `Ok(None)` means that the file's mistakes have been reported, and nothing is known of it.
    pub fn signature(&self, origin: &Origin) -> Result<Option<Arc<Signature>>, Unplaced> {
        if let Some(known) = self.progress().signatures.get(origin) {
            return Ok(known.clone());
        }
        let signature = self.include((origin.clone(), None), |yaml, reporter| {
            self.read_signature(yaml, origin, reporter).map(Arc::new)
        })?;
        self.progress().signatures.insert(origin.clone(), signature.clone());
        Ok(signature)
    }

    /// `Ok(None)` means the same as for [`Loader::signature`].
    pub fn workflow(
        &self,
        origin: &Origin,
        bindings: Bindings,
    ) -> Result<Option<Arc<Workflow>>, Unplaced> {
        let key = (origin.clone(), bindings);
        if let Some(known) = self.progress().workflows.get(&key) {
            return Ok(known.clone());
        }
        let Some(signature) = self.signature(origin)? else { return Ok(None) };
        let is_named = self.named.values().any(|file| *file == origin.file);
        let inclusion = (signature.body.clone(), Some(key.1.clone()));
        let workflow = self.include(inclusion, |yaml, reporter| {
            let workflow = check_workflow(self, yaml, reporter, &signature, &key.1, is_named);
            let (message, help) = match &workflow.body {
                body if body.depth > limits::NESTING => too_deep(),
                body if body.size > limits::STEPS => (
                    format!("with its sub-workflows this has more than {} steps", limits::STEPS),
                    "repeat steps with `for_each`".to_owned(),
                ),
                _ => return Some(Arc::new(workflow)),
            };
            reporter.report(&(0..0), message, help);
            None
        })?;
        self.progress().workflows.insert(key, workflow.clone());
        Ok(workflow)
    }

    fn include<T>(
        &self,
        inclusion: Inclusion,
        check: impl FnOnce(&Yaml, &Reporter) -> Option<T>,
    ) -> Result<Option<T>, Unplaced> {
        let file = inclusion.0.file.clone();
        self.may_include(&inclusion)?;
        self.in_file(&file, |reporter| {
            let parse = || Yaml::parse_shared(reporter);
            let yaml = self.progress().parsed.entry(file.clone()).or_insert_with(parse).clone()?;
            self.progress().including.push(inclusion);
            let checked = check(&yaml, reporter);
            self.progress().including.pop();
            checked
        })
    }

    /// With other workflows for its inputs, a file may well be used inside itself.
    fn may_include(&self, inclusion: &Inclusion) -> Result<(), Unplaced> {
        let (including, file) = (&self.progress().including, &inclusion.0.file);
        let cycle = including.iter().skip_while(|it| *it != inclusion);
        let cycle = Vec::from_iter(cycle.map(|(origin, _)| &*origin.file));
        if !cycle.is_empty() {
            let help = match inclusion.1 {
                Some(_) => "to repeat steps, use `for_each`",
                None => "move the inputs that both need into a group of their own",
            };
            return Err((
                format!("`{file}` includes itself: {} → {file}", cycle.join(" → ")),
                help.into(),
            ));
        }
        let alike = including.iter().filter(|it| it.1.is_some() == inclusion.1.is_some());
        if alike.count() >= limits::NESTING { Err(too_deep()) } else { Ok(()) }
    }
}

fn too_deep() -> Unplaced {
    let message = format!("blocks and sub-workflows are nested more than {} deep", limits::NESTING);
    (message, "put steps side by side, and order them with `needs`".to_owned())
}
