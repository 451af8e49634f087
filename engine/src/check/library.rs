//! Checks a file of functions that a step calls.

use std::collections::BTreeMap;

use super::code::Code;
use super::loader::Loader;
use super::script::ScriptChecker;
use crate::expr::first_statement;
use crate::script::Role;
use crate::value::Type;
use crate::{Problems, Registry, Sources};

/// The file's text, and how many parameters each of its public functions takes.
pub(crate) fn check_library(
    file: &str,
    entries: &[&str],
    map: &Type,
    sources: &dyn Sources,
    registry: &Registry,
) -> Result<(String, BTreeMap<String, usize>), Problems> {
    Loader::new(sources, registry).alone(file, |reporter| {
        let code = Code { reporter, text: &reporter.text, within: 0..reporter.text.len() };
        let Some(script) = ScriptChecker::parse(code, Role::Unknown, registry) else {
            return Default::default();
        };
        if let Some(at) = first_statement(&script.ast) {
            let help = "put it inside a function; only a `const` belongs outside";
            reporter.report(&script.code.place(at, ""), "this file only defines functions", help);
        }
        script.check(None, |it| Vec::from_iter(entries.contains(&&*it.name).then(|| map.clone())));
        let mut public = Vec::from_iter(script.definitions.iter().filter(|it| !it.private));
        // Of several functions with one name, the one that takes the fewest counts.
        public.sort_by_key(|it| std::cmp::Reverse(it.parameters.len()));
        let functions = public.iter().map(|it| (it.name.clone(), it.parameters.len()));
        (reporter.text.to_string(), functions.collect())
    })
}
