//! Follows `uses` from file to file.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::pipeline::{Pipeline, Workflow};
use super::scope::Scope;
use crate::Registry;
use crate::suggestion::suggest;
use crate::value::Type;
use crate::workflow::{
    Problem, Problems, Reporter, SourceSet, Sources, WorkflowSyntax, Yaml, relative_to,
};

/// The file behind each input of type `workflow`.
pub(super) type Bindings = BTreeMap<String, String>;

/// A mistake and its advice, for the caller to place.
pub(super) type Unplaced = (String, String);

pub(super) struct Loader<'a> {
    sources: &'a dyn Sources,
    pub registry: &'a Registry,
    named: BTreeMap<String, String>,
    progress: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    read: SourceSet,
    loaded: BTreeMap<(String, Bindings), Option<Arc<Workflow>>>,
    including: Vec<String>,
    problems: Vec<Problem>,
}

/// Checks one file.
pub(super) struct Checker<'a> {
    pub loader: &'a Loader<'a>,
    pub reporter: &'a Reporter,
    pub bindings: Bindings,
}

impl<'a> Loader<'a> {
    pub fn new(sources: &'a dyn Sources, registry: &'a Registry) -> Self {
        Self { sources, registry, named: sources.pipelines(), progress: RefCell::default() }
    }

    pub fn pipeline(
        self,
        name_or_file: &str,
        given: &BTreeMap<String, String>,
    ) -> Result<Pipeline, Problems> {
        let entry = self.locate("", name_or_file);
        let bindings = given
            .iter()
            .map(|(name, reference)| (name.clone(), self.locate("", reference)))
            .collect();
        let workflow = self.workflow(&entry, bindings).map_err(|(message, _)| {
            let pipelines = format!(
                "give a file, or a named pipeline: {}",
                suggest(name_or_file, self.named.keys())
            );
            Problem::unplaced(message, pipelines)
        })?;
        let Progress { read, loaded, problems, .. } = self.progress.into_inner();
        Problems::check(problems)?;
        let workflow = workflow
            .ok_or_else(|| Problem::unplaced(format!("`{entry}` is not a workflow"), "check it"))?;
        let included = loaded
            .into_iter()
            .filter_map(|((file, _), workflow)| Some((file, workflow?)))
            .collect();
        let (sources, included) = (Arc::new(read), Arc::new(included));
        Ok(Pipeline { workflow, entry, sources, included, registry: self.registry.clone() })
    }

    pub fn script(self, file: &str) -> Result<(), Problems> {
        let text = self.read(file).map_err(|(message, help)| Problem::unplaced(message, help))?;
        crate::script::check(&text).map_err(|problem| {
            Problem::unplaced(format!("{file}: invalid script: {problem}"), "mend the script")
                .into()
        })
    }

    pub fn pipeline_names(&self) -> impl Iterator<Item = &str> {
        self.named.keys().map(String::as_str)
    }

    /// The file of a named pipeline, or else of a path that is written in `from`.
    pub fn locate(&self, from: &str, reference: &str) -> String {
        let Some(file) = self.named.get(reference) else { return relative_to(from, reference) };
        self.progress.borrow_mut().read.pipelines.insert(reference.to_owned(), file.clone());
        file.clone()
    }

    pub fn read(&self, file: &str) -> Result<String, Unplaced> {
        let text = self.sources.read(file).map_err(|reason| {
            (
                format!("cannot read `{file}`: {reason}"),
                "a path is relative to the file that it is written in".into(),
            )
        })?;
        self.progress.borrow_mut().read.files.insert(file.to_owned(), text.clone());
        Ok(text)
    }

    /// `Ok(None)` means that the file's mistakes have been reported, and nothing is known of it.
    pub fn workflow(
        &self,
        file: &str,
        bindings: Bindings,
    ) -> Result<Option<Arc<Workflow>>, Unplaced> {
        let key = (file.to_owned(), bindings);
        if let Some(known) = self.progress.borrow().loaded.get(&key) {
            return Ok(known.clone());
        }
        let chain: Vec<String> =
            self.progress.borrow().including.iter().skip_while(|it| *it != file).cloned().collect();
        if !chain.is_empty() {
            let message = format!("`{file}` includes itself: {} → {file}", chain.join(" → "));
            return Err((message, "to repeat steps, use `for_each`".to_owned()));
        }
        let reporter = Reporter::new(file, self.read(file)?);
        self.progress.borrow_mut().including.push(file.to_owned());
        let workflow =
            Yaml::parse(&reporter).map(|yaml| Arc::new(self.check(&yaml, &reporter, &key.1)));
        let mut progress = self.progress.borrow_mut();
        progress.including.pop();
        progress.problems.extend(reporter.into_problems());
        progress.loaded.insert(key, workflow.clone());
        Ok(workflow)
    }

    fn check(&self, yaml: &Yaml, reporter: &Reporter, given: &Bindings) -> Workflow {
        let syntax = WorkflowSyntax::read(yaml, reporter);
        let fields = || syntax.inputs.iter().map(|input| &input.field);
        let bindings =
            fields().filter(|field| *field.ty.required() == Type::Workflow).filter_map(|field| {
                let default = || {
                    field.default.as_ref().map(|it| self.locate(&reporter.file, &it.to_string()))
                };
                Some((field.name.clone(), given.get(&field.name).cloned().or_else(default)?))
            });
        let checker = Checker { loader: self, reporter, bindings: bindings.collect() };
        let inputs = Type::Record(fields().cloned().collect());
        let (body, outputs) = checker.block(&syntax.body, &Scope::Inputs(&inputs));
        let file_name = reporter.file.rsplit('/').next().unwrap_or_default();
        Workflow {
            name: syntax
                .name
                .unwrap_or(file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem))
                .to_owned(),
            description: syntax.description.to_owned(),
            tunable: syntax
                .inputs
                .iter()
                .filter(|input| input.tunable)
                .map(|it| it.field.name.clone())
                .collect(),
            inputs,
            outputs,
            body,
        }
    }
}
