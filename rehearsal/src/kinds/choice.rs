//! Finds a sample among the kinds: by its name, or by what a pipeline needs.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use replank_engine::{Given, Outline, Pipeline, Registry};
use replank_kubernetes::{Kube, KubeError};

use super::{SimulatedCluster, SimulatedKind};
use crate::SharedSources;

type SourcesOfKind = Arc<dyn Fn(&str) -> SharedSources + Send + Sync>;

/// The kinds of cluster that a program knows.
#[derive(Clone)]
pub struct Kinds {
    all: Vec<Arc<dyn SimulatedKind>>,
    sources: SourcesOfKind,
}

impl Kinds {
    /// The first kind is the default. `sources` gives the workflows as a kind of that name sees them.
    pub fn new(
        all: Vec<Arc<dyn SimulatedKind>>,
        sources: impl Fn(&str) -> SharedSources + Send + Sync + 'static,
    ) -> Self {
        Self { all, sources: Arc::new(sources) }
    }

    /// The workflows as this kind sees them.
    pub fn sources(&self, kind: &dyn SimulatedKind) -> SharedSources {
        (self.sources)(kind.name())
    }

    /// The kind of a real cluster, for its snapshot. One that no other kind knows is of the `likely` or the default kind.
    pub async fn recognise(
        &self,
        kube: &Kube,
        likely: Option<Arc<dyn SimulatedKind>>,
    ) -> Result<Option<Arc<dyn SimulatedKind>>, KubeError> {
        for kind in self.all.iter().skip(1).rev() {
            if kind.recognises_by_listing(kube).await? {
                return Ok(Some(kind.clone()));
            }
        }
        Ok(likely.or_else(|| self.all.first().cloned()))
    }

    /// The names of every kind's samples.
    pub fn sample_names(&self) -> Vec<&'static str> {
        self.all.iter().flat_map(|kind| kind.sample_names()).collect()
    }

    /// See [`SimulatedKind::sample`].
    pub fn sample(&self, name: &str, versions: Option<[&str; 2]>) -> Option<SimulatedCluster> {
        let of = |kind: &Arc<dyn SimulatedKind>| {
            Some(SimulatedCluster::new(kind.clone(), kind.sample(name, versions)?))
        };
        self.all.iter().find_map(of)
    }

    /// The name of the sample that suits a pipeline best, among those of the kind `only` if that is given.
    ///
    /// `likely` is the kind that the connection flags point to.
    /// For a pipeline that loads for no kind it is the default one, where its mistakes will show.
    pub fn sample_for(
        &self,
        pipeline: &str,
        given: &Given,
        only: Option<&str>,
        likely: Option<&str>,
        registry: &Registry,
    ) -> Option<&'static str> {
        let kinds = || self.all.iter().filter(|kind| only.is_none_or(|name| name == kind.name()));
        let loaded = kinds().filter_map(|kind| {
            let pipeline =
                Pipeline::load(pipeline, given, &*self.sources(&**kind), registry).ok()?;
            Some((kind, pipeline))
        });
        match loaded.min_by_key(|(kind, pipeline)| self.misfit(&***kind, pipeline, given, likely)) {
            Some((kind, pipeline)) => kind.sample_for(&pipeline).or(default_sample(&**kind)),
            None => default_sample(&**kinds().next()?),
        }
    }

    /// The less, the better. Another kind's name and steps weigh most, then the connection, then the given inputs, then any sign of this kind.
    fn misfit(
        &self,
        kind: &dyn SimulatedKind,
        pipeline: &Pipeline,
        given: &Given,
        likely: Option<&str>,
    ) -> impl Ord + use<> {
        let steps = steps_of(pipeline);
        let uses =
            |kind: &dyn SimulatedKind| own_steps(kind).filter(|it| steps.contains(*it)).count();
        let others = self.all.iter().filter(|other| other.name() != kind.name());
        let of_others: usize = others.map(|other| uses(&**other)).sum();
        let inputs = pipeline.inputs().iter().filter(|input| given.has(&input.name)).count();
        let names_another = pipeline.kind().is_some_and(|name| name != kind.name());
        let is_meant =
            pipeline.kind().is_some() || uses(kind) > 0 || kind.sample_for(pipeline).is_some();
        let is_likely = pipeline.kind().is_some() && likely == Some(kind.name());
        (names_another, of_others, Reverse(is_likely), Reverse(inputs), Reverse(is_meant))
    }
}

fn default_sample(kind: &dyn SimulatedKind) -> Option<&'static str> {
    kind.sample_names().first().copied()
}

fn own_steps(kind: &dyn SimulatedKind) -> impl Iterator<Item = &'static str> + use<> {
    let names = |registry: Registry| BTreeSet::from_iter(registry.declarations().map(|it| it.name));
    (&names(kind.register(Registry::core())) - &names(Registry::core())).into_iter()
}

/// What each step `uses`, in the pipeline and in all that it includes.
pub(super) fn steps_of(pipeline: &Pipeline) -> BTreeSet<String> {
    let (mut names, mut left) = (BTreeSet::new(), pipeline.outline());
    while let Some(Outline { uses, steps, .. }) = left.pop() {
        names.extend(uses);
        left.extend(steps);
    }
    names
}
