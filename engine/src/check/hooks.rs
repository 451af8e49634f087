//! Checks a file of hooks against the places that call them.

use std::collections::BTreeSet;

use super::code::Code;
use super::script::ScriptChecker;
use crate::Registry;
use crate::expr::{Definition, Uses};
use crate::script::{Hooks, ON_FAILURE, Role};
use crate::suggestion::suggest;
use crate::value::{Field, Type};
use crate::workflow::Reporter;

/// A place where a pipeline calls a hook.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct HookCall {
    /// `None` where it is computed.
    pub name: Option<String>,
    /// The hook's map.
    pub map: Type,
    /// Those of the named pipelines around it, the innermost first.
    inputs: Vec<Field>,
    /// A cleanup may run in a later process, which knows only the inputs of the run.
    is_in_cleanup: bool,
}

impl HookCall {
    pub(super) fn new(name: Option<String>, map: Type) -> Self {
        Self { name, map, inputs: Vec::new(), is_in_cleanup: false }
    }

    pub(super) fn in_cleanup(self) -> Self {
        Self { is_in_cleanup: true, ..self }
    }

    pub(super) fn after_a_failure() -> Self {
        let pending = Field::new("owed", Type::List(Box::new(Type::String)));
        let fields = ["status", "step", "error"].map(|name| Field::new(name, Type::String));
        Self::new(
            Some(ON_FAILURE.to_owned()),
            Type::Record(fields.into_iter().chain([pending]).collect()),
        )
    }

    /// Adds the inputs of a pipeline further out.
    pub(super) fn sees(&mut self, inputs: &Type) {
        if !self.is_in_cleanup {
            self.add_inputs(inputs);
        }
    }

    fn add_inputs(&mut self, inputs: &Type) {
        for input in inputs.fields() {
            if self.inputs.iter().all(|inner| inner.name != input.name) {
                self.inputs.push(input.clone());
            }
        }
    }

    /// Adds what every hook's map holds.
    pub(super) fn of_run(mut self, inputs: &Type) -> Self {
        self.add_inputs(inputs);
        if let Type::Record(fields) = &mut self.map {
            let inputs = Type::Record(std::mem::take(&mut self.inputs));
            let always = [("inputs", inputs), ("cluster", Type::String), ("args", Type::Any)];
            fields.extend(always.map(|(name, ty)| Field::new(name, ty)));
        }
        self
    }

    /// Says which `hook_args` there are.
    pub(super) fn with_args<'a>(mut self, names: impl Iterator<Item = &'a String>) -> Self {
        if let Type::Record(fields) = &mut self.map
            && let Some(args) = fields.iter_mut().rfind(|field| field.name == "args")
        {
            args.ty = Type::Record(names.map(|name| Field::new(name, Type::Any)).collect());
        }
        self
    }

    fn may_call(&self, function: &str) -> bool {
        self.name.as_deref().is_none_or(|name| name == function)
    }
}

/// `own` are the calls of the pipeline that is to run. `others` gives those of the named pipelines, if it is needed.
pub(super) fn check_hooks(
    reporter: &Reporter,
    registry: &Registry,
    own: &[HookCall],
    others: impl Fn() -> Vec<HookCall>,
) -> Option<Hooks> {
    let code = Code { reporter, text: &reporter.text, within: 0..reporter.text.len() };
    let script = ScriptChecker::parse(code, Role::Gate, registry)?;
    let maps = |calls: &[HookCall], it: &Definition| {
        Vec::from_iter(
            calls.iter().filter(|call| call.may_call(&it.name)).map(|call| call.map.clone()),
        )
    };
    let top = Uses::of(&script.ast);
    let helpers: BTreeSet<&str> = (script.definitions.iter().map(|it| &it.uses).chain([&top]))
        .flat_map(|uses| {
            uses.calls.iter().map(|it| &it.name).chain(uses.references.iter().map(|it| &it.root))
        })
        .map(|name| name.text.as_str())
        .collect();
    let is_accounted_for = |it: &Definition| {
        it.private || helpers.contains(it.name.as_str()) || !maps(own, it).is_empty()
    };
    let others =
        if script.definitions.iter().all(is_accounted_for) { Vec::new() } else { others() };
    let mut hooks = Hooks {
        file: reporter.file.clone(),
        source: reporter.text.to_string(),
        functions: Default::default(),
        uncalled: Vec::new(),
    };
    for definition @ Definition { name, parameters, private, .. } in &script.definitions {
        let report = |message: String, help: String| {
            reporter.report(&place_of(name, &reporter.text), message, help)
        };
        let is_named = own.iter().any(|call| call.name.as_ref() == Some(name));
        match maps(own, definition).is_empty() {
            false if *private && is_named => report(
                format!("the hook `{name}` is private, so it would never be called"),
                "remove `private`".to_owned(),
            ),
            false if parameters.len() > 1 && is_named => report(
                format!("the hook `{name}` takes one map, not {} arguments", parameters.len()),
                format!("write `fn {name}(ctx)`"),
            ),
            false if !private && parameters.len() <= 1 => {
                hooks.functions.extend([(name.clone(), !parameters.is_empty())])
            }
            _ if is_accounted_for(definition) => {}
            _ if others.iter().any(|call| call.name.as_ref() == Some(name)) => {
                hooks.uncalled.push(name.clone())
            }
            _ => {
                let known: BTreeSet<&String> =
                    own.iter().chain(&others).filter_map(|call| call.name.as_ref()).collect();
                report(format!("no pipeline calls a hook `{name}`"), suggest(name, known));
            }
        }
    }
    if let Some(at) = crate::expr::first_statement(&script.ast) {
        let help = "put it inside a hook, such as `fn before_node(ctx) { … }`; only a `const` belongs outside";
        reporter.report(&script.code.place(at, ""), "a file of hooks only defines functions", help);
    }
    script.check(None, |it| match it.private {
        true => Vec::new(),
        false => {
            Some(maps(own, it)).filter(|maps| !maps.is_empty()).unwrap_or_else(|| maps(&others, it))
        }
    });
    Some(hooks)
}

/// rhai keeps no position for a function's name.
fn place_of(function: &str, text: &str) -> crate::workflow::Span {
    let is_definition = |at: &usize| {
        text[..*at].trim_end().ends_with("fn")
            && text[at + function.len()..].trim_start().starts_with('(')
    };
    text.match_indices(function)
        .map(|(at, _)| at)
        .find(is_definition)
        .map_or(0..0, |at| at..at + function.len())
}
