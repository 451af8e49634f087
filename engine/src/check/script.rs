//! Checks a script: its syntax, its variables, its functions and the steps that it calls.

use std::collections::BTreeSet;

use rhai::{AST, ParseError, ParseErrorType};

use super::code::{Code, syntax_advice};
use super::scope::follow;
use crate::expr::{
    Argument, Arities, Call, Definition, Name, Reference, Uses, definitions, parser,
};
use crate::script::{FUNCTIONS, Pace, Role};
use crate::step::why_not_callable;
use crate::suggestion::suggest;
use crate::value::Type;
use crate::{Registry, ScriptFunction};

/// A variable that a script is given, and each type that it can have.
pub(super) type Variable<'a> = (&'a str, &'a [Type]);

/// What is declared at the top of a script.
struct Outside<'a> {
    variables: BTreeSet<&'a str>,
    constants: &'a BTreeSet<String>,
}

pub(super) struct ScriptChecker<'a> {
    pub code: Code<'a>,
    pub definitions: Vec<Definition>,
    pub ast: AST,
    registry: &'a Registry,
    role: Role,
    functions: Arities,
}

impl<'a> ScriptChecker<'a> {
    /// `None` if it does not parse, which is reported.
    pub fn parse(code: Code<'a>, role: Role, registry: &'a Registry) -> Option<Self> {
        let ast = parser().compile(code.text).map_err(|error| report_syntax(&code, &error)).ok()?;
        let (definitions, mut functions) = (definitions(&ast), FUNCTIONS.clone());
        for Definition { name, parameters, .. } in &definitions {
            functions.entry(name.clone()).or_default().insert(parameters.len());
        }
        for (step, ScriptFunction { parameters, .. }) in registry.functions() {
            functions.insert(
                ScriptFunction::name_of(step),
                [parameters.len(), parameters.len() + 1].into(),
            );
        }
        Some(Self { code, definitions, ast, registry, role, functions })
    }

    /// `given` is what the top level sees. `parameter` has the types of a function's first parameter, where known.
    pub fn check(&self, given: Option<Variable<'_>>, parameter: impl Fn(&Definition) -> Vec<Type>) {
        let (top, mistakes) = (Uses::of(&self.ast), self.code.reporter.count());
        let outside: BTreeSet<&str> =
            top.declared.iter().map(String::as_str).chain(given.map(|it| it.0)).collect();
        let outside = Outside { variables: outside, constants: &top.constants };
        self.check_part(
            &top,
            Vec::from_iter(given),
            &Outside { variables: BTreeSet::new(), ..outside },
        );
        for definition in &self.definitions {
            let types = parameter(definition);
            let variables = (definition.parameters.iter().enumerate())
                .map(|(index, name)| (name.as_str(), if index == 0 { &types[..] } else { &[] }));
            self.check_part(&definition.uses, variables.collect(), &outside);
        }
        // What is left is a variable that is used before its `let`, or after its block.
        if self.code.reporter.count() == mistakes {
            let mut scope = rhai::Scope::new();
            scope.extend(given.map(|(name, _)| (name, rhai::Dynamic::UNIT)));
            if let Err(error) =
                parser().set_strict_variables(true).compile_with_scope(&scope, self.code.text)
                && let ParseErrorType::VariableUndefined(name) = error.err_type()
                && !self.functions.contains_key(name)
            {
                let place = self.code.place(error.position(), name);
                self.code.reporter.report(
                    &place,
                    format!("`{name}` is not declared here"),
                    "a `let` lasts from its line to the end of its block",
                );
            }
        }
    }

    fn check_part(&self, uses: &Uses, variables: Vec<Variable<'_>>, outside: &Outside<'_>) {
        let types_of = |name: &str| {
            let is_unchanged = !uses.declared.contains(name) && !uses.assigned.contains(name);
            variables.iter().find(|it| it.0 == name && is_unchanged).map_or(&[][..], |it| it.1)
        };
        let known =
            || uses.declared.iter().map(String::as_str).chain(variables.iter().map(|it| it.0));
        for reference in uses.references.iter().take_while(|_| !self.code.reporter.is_full()) {
            let root = reference.root.text.as_str();
            let is_known = match root.strip_prefix("global::") {
                Some(constant) => outside.constants.contains(constant),
                None => {
                    known().any(|it| it == root)
                        || self.definitions.iter().any(|it| it.name == root)
                }
            };
            if !is_known {
                let help = match outside.variables.contains(root) {
                    true => format!(
                        "a function sees only its parameters; pass it in, or make it a `const` and write `global::{root}`"
                    ),
                    false
                        if root
                            .strip_prefix("global::")
                            .is_some_and(|name| outside.variables.contains(name)) =>
                    {
                        "only a `const` can be reached this way".to_owned()
                    }
                    false if root.starts_with("global::") => {
                        suggest(root, outside.constants.iter().map(|it| format!("global::{it}")))
                    }
                    false => suggest(root, known()),
                };
                self.code.report(&reference.root, format!("unknown variable `{root}`"), help);
            }
            let found: Vec<_> =
                types_of(root).iter().map(|ty| follow(ty, &reference.names(), 1)).collect();
            if found.iter().all(Result::is_err)
                && let Some(bad) =
                    found.into_iter().filter_map(Result::err).max_by_key(|bad| bad.at)
                && !uses.tested.contains(&reference.name(bad.at).text)
            {
                self.code.report_bad(reference, bad);
            }
        }
        let type_of = |it: &Reference| {
            types_of(&it.root.text).iter().find_map(|ty| follow(ty, &it.names(), 1).ok())
        };
        uses.comparisons
            .iter()
            .for_each(|comparison| self.code.check_comparison(comparison, type_of));
        for position in &uses.dropped {
            self.code.reporter.report(
                &self.code.place(*position, "false"),
                "this `false` is not returned",
                "write `return false`",
            );
        }
        for call in &uses.calls {
            // In `x.f(y)`, a function of the script's own gets `x` as `this`.
            let is_own = |it: &Definition| {
                it.name == call.name.text && it.parameters.len() == call.arguments.len()
            };
            if !(call.is_method
                && (self.definitions.iter().any(is_own) || uses.keys.contains(&call.name.text)))
            {
                self.code.check_call(call, &self.functions);
                self.check_arguments(call);
            }
        }
    }

    fn check_arguments(&self, call: &Call) {
        let as_function = |(step, _): &(&str, _)| ScriptFunction::name_of(step) == call.name.text;
        match (call.name.text.as_str(), &call.arguments[..]) {
            ("wait", _) if self.role == Role::Script => {
                self.code.report(&call.name, "`wait` is for gates and hooks", "use `wait_until`");
            }
            ("wait" | "wait_until", [.., Argument::Map { entries }]) => {
                self.check_entries(entries, &Pace::options(), "option")
            }
            ("step", [Argument::Text(step), rest @ ..]) => {
                self.check_step(step, &step.text, &[], rest.first())
            }
            (_, arguments) => {
                if let Some((step, function)) = self.registry.functions().find(as_function) {
                    self.check_step(
                        &call.name,
                        step,
                        function.parameters,
                        arguments.get(function.parameters.len()),
                    );
                }
            }
        }
    }

    fn check_step(
        &self,
        place: &Name,
        step: &str,
        by_position: &[&str],
        inputs: Option<&Argument>,
    ) {
        if let Some((message, help)) = why_not_callable(self.registry, step, self.role) {
            return self.code.report(place, message, help);
        }
        let (Some(step), None | Some(Argument::Map { .. })) = (self.registry.get(step), inputs)
        else {
            return;
        };
        let entries = if let Some(Argument::Map { entries }) = inputs { &entries[..] } else { &[] };
        let (wanted, mistakes) = (&step.declaration().inputs, self.code.reporter.count());
        self.check_entries(entries, wanted, "input");
        let is_given = |name: &str| {
            by_position.contains(&name) || entries.iter().any(|(key, _)| key.text == name)
        };
        // After a misspelt key, a missing one is no second mistake.
        let is_spelt_well = self.code.reporter.count() == mistakes;
        for field in
            wanted.fields().iter().filter(|it| is_spelt_well && it.required && !is_given(&it.name))
        {
            self.code.report(
                place,
                format!("the input `{}` is missing", field.name),
                field.advice(),
            );
        }
    }

    fn check_entries(&self, entries: &[(Name, Argument)], wanted: &Type, noun: &str) {
        for (key, value) in entries {
            let problem = match (wanted.entry(&key.text), value) {
                (None, _) => {
                    let help = suggest(&key.text, wanted.fields().iter().map(|field| &field.name));
                    self.code.report(key, format!("unknown {noun} `{}`", key.text), help);
                    continue;
                }
                (Some(ty), Argument::Text(text)) => ty.coerce(text.text.as_str().into()).err(),
                (Some(ty), Argument::Literal(given)) if !ty.may_accept(given) => Some(format!(
                    "expected {}, but got {}",
                    ty.with_article(),
                    given.with_article()
                )),
                _ => None,
            };
            problem.into_iter().for_each(|problem| {
                self.code.report(key, format!("bad `{}`: {problem}", key.text), "")
            });
        }
    }
}

fn report_syntax(code: &Code<'_>, error: &ParseError) {
    let problem = error.err_type().to_string();
    let help = syntax_advice(&problem);
    code.reporter.report(
        &code.place(error.position(), ""),
        format!("invalid script: {problem}"),
        help,
    );
}
