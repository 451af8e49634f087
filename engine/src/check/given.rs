//! What a user gives for a pipeline's inputs, before their types are known.

use std::collections::BTreeMap;

use super::locate::is_yaml;
use crate::workflow::{Problem, Setting, Sources, has_prefix};

/// Inputs from flags and files. Of two for one name, the later counts.
#[derive(Clone, Default)]
pub struct Given {
    pub(super) inputs: BTreeMap<String, Source>,
    pub(super) hook_args: BTreeMap<String, Written>,
}

#[derive(Clone)]
pub(super) enum Source {
    Text(String),
    File(Box<Written>),
}

#[derive(Clone)]
pub(super) struct Written {
    pub setting: Setting,
    /// What `{ env: NAME }` or `{ file: PATH }` leads to. For an input of type `map` it is only a map.
    pub elsewhere: Option<Result<String, Problem>>,
}

impl Given {
    /// Gives an input as text. A list is `[a, b]` or `a,b`, and a map is `{a: 1}`.
    pub fn set(&mut self, name: &str, text: &str) {
        self.inputs.insert(name.to_owned(), Source::Text(text.to_owned()));
    }

    /// Gives the inputs under a setting, which is a map. Paths in it are relative to its file.
    pub fn set_all(&mut self, inputs: &Setting, sources: &dyn Sources) -> Result<(), Problem> {
        self.inputs
            .extend(written(inputs, sources)?.map(|(name, it)| (name, Source::File(Box::new(it)))));
        Ok(())
    }

    /// Gives what hooks see as `args`. A value from `env` or `file` is a secret.
    pub fn set_hook_args(&mut self, args: &Setting, sources: &dyn Sources) -> Result<(), Problem> {
        self.hook_args.extend(written(args, sources)?);
        Ok(())
    }

    /// Whether this input has been given.
    pub fn has(&self, name: &str) -> bool {
        self.inputs.contains_key(name)
    }

    /// Whether the input of this setting's name has its value from that setting.
    pub fn is_from(&self, setting: &Setting) -> bool {
        matches!(self.inputs.get(setting.name()), Some(Source::File(it)) if it.setting.is(setting))
    }

    /// Takes back what was given for an input.
    pub fn unset(&mut self, name: &str) {
        self.inputs.remove(name);
    }

    /// What was given for an input, if it is written as one value.
    pub fn text(&self, name: &str) -> Option<&str> {
        match self.inputs.get(name)? {
            Source::Text(text) => Some(text),
            Source::File(written) => written.setting.written(),
        }
    }

    /// [`Given::text`], as a path from the working folder.
    pub fn path(&self, name: &str) -> Option<String> {
        match self.inputs.get(name)? {
            Source::Text(text) => Some(text.clone()),
            Source::File(written) => Some(written.setting.locate(written.setting.written()?)),
        }
    }

    /// Each input as it would name a workflow. Nothing else here decides what [`Pipeline::load`](crate::Pipeline::load) gives.
    pub fn references(&self) -> BTreeMap<String, String> {
        let reference = |source: &Source| match source {
            Source::Text(text) => Some(text.clone()),
            Source::File(written) => Some(written.workflow(written.setting.written()?)),
        };
        self.inputs
            .iter()
            .filter_map(|(name, source)| Some((name.clone(), reference(source)?)))
            .collect()
    }
}

impl Written {
    /// A file is relative to the one that names it. A named pipeline is not.
    pub fn workflow(&self, reference: &str) -> String {
        match is_yaml(reference) && !has_prefix(reference) {
            true => self.setting.locate(reference),
            false => reference.to_owned(),
        }
    }
}

fn written(
    map: &Setting,
    sources: &dyn Sources,
) -> Result<impl Iterator<Item = (String, Written)>, Problem> {
    Ok(map.entries()?.into_iter().map(|setting| {
        (setting.name().to_owned(), Written { elsewhere: setting.kept_elsewhere(sources), setting })
    }))
}

impl From<&BTreeMap<String, String>> for Given {
    fn from(texts: &BTreeMap<String, String>) -> Self {
        let inputs = texts.iter().map(|(name, text)| (name.clone(), Source::Text(text.clone())));
        Self { inputs: inputs.collect(), hook_args: BTreeMap::new() }
    }
}

impl From<BTreeMap<String, String>> for Given {
    fn from(texts: BTreeMap<String, String>) -> Self {
        Self::from(&texts)
    }
}

impl From<&Given> for Given {
    fn from(given: &Given) -> Self {
        given.clone()
    }
}
