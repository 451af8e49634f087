//! Loads a pipeline for one kind of cluster, or for each.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use replank_engine::{Field, Given, Pipeline, Problems};

use crate::App;
use crate::cli::UPGRADE;
use crate::in_place::FileOrText;
use crate::workflows::Workflows;

/// By all that decides what is loaded: the name, the kind, and the inputs that may name workflows.
pub(crate) type Loaded =
    Arc<Mutex<BTreeMap<(String, Option<String>, BTreeMap<String, String>), Pipeline>>>;

impl App {
    /// The same program, which loads each pipeline only once.
    pub(crate) fn sharing_pipelines(&self) -> Self {
        Self { loaded: Some(Loaded::default()), ..self.clone() }
    }

    /// The workflows as a cluster of this kind sees them.
    pub(crate) fn workflows(&self, kind: Option<&str>) -> Workflows {
        Workflows::new(&self.kinds, kind)
    }

    pub(crate) fn load(
        &self,
        name: &str,
        given: &Given,
        kind: Option<&str>,
    ) -> Result<Pipeline, Problems> {
        let workflows = self.workflows(kind);
        let sources = FileOrText::new(name, "(in place).yaml", &workflows);
        let load = || Pipeline::load(sources.file, given, &sources, &self.registry);
        let Some(loaded) = &self.loaded else { return load() };
        let key = (name.to_owned(), kind.map(str::to_owned), given.references());
        match loaded.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(place) => Ok(place.insert(load()?).clone()),
        }
    }

    /// The pipeline that is `upgrade --through-minors` as one run.
    pub(crate) fn through_minors_of(&self, name: &str) -> Option<&'static str> {
        let mut pipelines = self.kinds.iter().filter_map(|kind| kind.pipeline_through_minors());
        pipelines.find(|own| name == UPGRADE || name == *own)
    }

    /// The pipeline for `kind`, or else for each kind that it suits. That is one at least.
    ///
    /// A workflow need not suit every kind. But a mistake in a file that only one kind reads is a mistake all the same.
    pub(crate) fn variants(
        &self,
        name: &str,
        given: &Given,
        kind: Option<&str>,
    ) -> Result<Vec<Pipeline>, Problems> {
        match self.load(name, given, kind) {
            Err(problems) if problems.needs_kind() => {}
            other => return other.map(|only| vec![only]),
        }
        let (mut suited, mut failures) = (Vec::new(), Vec::new());
        for kind in &self.kinds {
            match self.load(name, given, Some(kind.name())) {
                Ok(pipeline) => suited.push(pipeline),
                Err(problems) => failures.push(problems),
            }
        }
        let sound = BTreeSet::from_iter(
            suited.iter().flat_map(|it| it.sources().files.keys()).map(String::as_str),
        );
        let is_in_own_file = |problems: &Problems| {
            let mut files = problems.iter().filter_map(|problem| Some(problem.place()?.0));
            files.any(|file| !sound.contains(file))
        };
        failures.retain(|problems| suited.is_empty() || is_in_own_file(problems));
        match failures.into_iter().min_by_key(|problems| problems.iter().len()) {
            Some(problems) => Err(problems),
            None => Ok(suited),
        }
    }
}

/// The inputs that a pipeline has for any kind of cluster, each once.
pub(crate) fn inputs_of_any(variants: &[Pipeline]) -> Vec<Field> {
    let mut seen = BTreeSet::new();
    let inputs = variants.iter().flat_map(Pipeline::inputs);
    inputs.filter(|input| seen.insert(&input.name)).cloned().collect()
}
