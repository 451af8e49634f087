//! Checks a `uses`, and what it is given.

use std::sync::Arc;

use super::checker::Checker;
use super::compiled::{Call, Callee};
use super::hooks::HookCall;
use super::locate::is_yaml;
use super::pass::{Offer, Passed};
use super::scope::Scope;
use super::values::Typed;
use crate::builtin::{Hook, Script, Verdict};
use crate::expr::Template;
use crate::script::Role;
use crate::step::RegisteredStep;
use crate::value::{Field, Type};
use crate::workflow::{CallSyntax, Entry, OF_THE_KIND, Yaml};
use crate::{Declaration, Effect, Step};

/// Why a `uses` leads to no call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NoCall {
    /// The kind lacks it, or it is an optional input that has not been given. The step is skipped.
    Absent,
    /// It has a mistake, or is a required input that has not been given. The step never runs.
    Unknown,
}

/// What `uses` names.
enum Target<'a> {
    Step(&'a Arc<dyn RegisteredStep>),
    File(String),
    /// An input of type `workflow`, with its file.
    Input(String, String),
}

/// A call, with the scope that it is in and what its `pass` offers.
pub(super) struct Calling<'a> {
    pub call: &'a CallSyntax<'a>,
    pub scope: &'a Scope<'a>,
    pub offers: Vec<Offer>,
}

impl Calling<'_> {
    /// The callee's name, unless it varies, so that an offer may be of use to another.
    pub fn fixed_callee(&self) -> Option<&str> {
        self.call.uses.text().filter(|it| !it.starts_with(OF_THE_KIND) && !it.contains("${{"))
    }
}

impl Checker<'_> {
    pub fn call(&self, call: &CallSyntax<'_>, scope: &Scope<'_>) -> Result<Call, NoCall> {
        let calling = Calling { call, scope, offers: self.offers(call.pass, scope) };
        if let Some(file) = call.uses.text().filter(|text| text.ends_with(".rhai")) {
            return self.call_script(file, &calling).ok_or(NoCall::Unknown);
        }
        let called = self.target(call, scope).and_then(|target| {
            match target {
                Target::Step(step) => Some(self.call_step(step, &calling)),
                Target::File(file) => self.call_workflow(file, None, &calling),
                Target::Input(input, file) => self.call_workflow(file, Some(input), &calling),
            }
            .ok_or(NoCall::Unknown)
        });
        if called.is_err() {
            self.map(call.with, &Type::Any, ("input", &call.uses.span), scope);
        }
        called
    }

    fn target(&self, call: &CallSyntax<'_>, scope: &Scope<'_>) -> Result<Target<'_>, NoCall> {
        let (CallSyntax { uses, optional, .. }, loader) = (call, self.loader);
        let Some(text) = uses.text() else {
            self.reporter.report(
                &uses.span,
                "`uses` must be text",
                "name a step, such as `core/exec`",
            );
            return Err(NoCall::Unknown);
        };
        if text.contains("${{") {
            return self.target_of_input(uses, text, scope);
        }
        let step = |name: &str| loader.registry.get(name).map(Target::Step);
        let found = match (step(text), text.strip_prefix(OF_THE_KIND)) {
            (Some(step), _) => Ok(Some(step)),
            _ if is_yaml(text) || loader.named.contains_key(text) => loader
                .locate_optional(&self.signature.body, text, *optional)
                .map(|it| it.map(Target::File)),
            (_, Some(name)) => {
                loader.step_of_kind(&self.signature.body, name, *optional).map(|it| step(&it?))
            }
            _ => Err(loader.unknown_step(text)),
        };
        self.or_report(&uses.span, found).ok_or(NoCall::Unknown)?.ok_or(NoCall::Absent)
    }

    fn target_of_input(
        &self,
        uses: &Yaml,
        text: &str,
        scope: &Scope<'_>,
    ) -> Result<Target<'_>, NoCall> {
        self.value(uses, &Type::Any, scope);
        let Some(input) = self.workflow_input(uses) else {
            if !self.is_unknown_input(text) {
                self.report_computed(uses);
            }
            return Err(NoCall::Unknown);
        };
        match self.bindings.get(&input) {
            Some(file) => Ok(Target::Input(input, file.clone())),
            None if self.is_optional(&input) => Err(NoCall::Absent),
            None => Err(NoCall::Unknown),
        }
    }

    pub fn is_optional(&self, input: &str) -> bool {
        self.signature.inputs.get(input).is_some_and(|it| matches!(it.known, Type::Optional(_)))
    }

    fn call_script(&self, file: &str, Calling { call, scope, .. }: &Calling<'_>) -> Option<Call> {
        if let [first, ..] = call.pass {
            let message = "a script declares no inputs, so nothing can be passed to it by name";
            self.reporter.report(&first.span, message, "give its `args` in `with`");
        }
        let (source, _) = self.script(call.uses, file, &Type::ScriptFile);
        let (args, ty) = self.map(call.with, &Type::Any, ("input", &call.uses.span), scope);
        self.check_script(call.uses, &Type::ScriptFile, &ty, Role::Script);
        let with = Template::Map(vec![("source".to_owned(), source), ("args".to_owned(), args)]);
        let callee = Callee::Step(self.loader.registry.get(Script::NAME)?.clone());
        Some(Call { uses: Script::NAME.to_owned(), callee, with })
    }

    fn call_step(&self, step: &Arc<dyn RegisteredStep>, calling: &Calling<'_>) -> Call {
        let (Declaration { name, inputs, one_of, .. }, call) = (step.declaration(), calling.call);
        // A script is code, which no value may become.
        let can_be_passed =
            |it: &&Field| !matches!(it.ty.required(), Type::Script | Type::ScriptFile);
        let taken =
            Vec::from_iter(inputs.fields().iter().filter(can_be_passed).map(|it| &*it.name));
        let in_with = |key: &str| call.with.iter().any(|it| it.key == key);
        let passed = self.choose(&calling.offers, &taken, in_with, calling.fixed_callee());
        let with = Vec::from_iter(call.with);
        let (with, given) = self.arguments(calling, &with, inputs, &passed, Vec::new());
        if !one_of.is_empty() && one_of.iter().filter(|it| given.entry(it).is_some()).count() != 1 {
            let message = format!("`{name}` takes exactly one of `{}`", one_of.join("` and `"));
            self.reporter.report(&call.uses.span, message, "");
        }
        self.check_special_inputs(step.declaration(), call.with, &given);
        Call { uses: (*name).to_owned(), callee: Callee::Step(step.clone()), with }
    }

    /// Checks all that a call gives against what the callee takes.
    pub fn arguments(
        &self,
        calling: &Calling<'_>,
        with: &[&Entry],
        inputs: &Type,
        passed: &[Passed],
        nested: Vec<(String, Template)>,
    ) -> Typed {
        for Passed { key, path, ty, span } in passed {
            if let Some(wanted) = inputs.entry(key).filter(|wanted| !wanted.may_accept(ty)) {
                let (message, help) = wanted.mismatch(ty, &format!("`{}`", path.join(".")));
                self.reporter.report(span, message, help);
            }
        }
        let others = Vec::from_iter(passed.iter().map(Passed::entry).chain(nested));
        let is_served = |it: &Field| others.iter().any(|(key, _)| *key == it.name);
        let left = inputs
            .fields()
            .iter()
            .map(|it| Field { required: it.required && !is_served(it), ..it.clone() });
        let left = (!others.is_empty()).then(|| Type::Record(left.collect()));
        let owner = ("input", &calling.call.uses.span);
        let own =
            self.map(with.iter().copied(), left.as_ref().unwrap_or(inputs), owner, calling.scope);
        let types = passed.iter().map(|it| Field::new(&it.key, it.ty.clone()));
        extended(own, others, types)
    }

    /// Checks the script that a step is given, and notes the hook that it calls or the checks that it lists.
    fn check_special_inputs(&self, step: &Declaration, with: &[Entry], given: &Type) {
        let map = |key: &str| given.entry(key).cloned().unwrap_or(Type::Record(Vec::new()));
        let role = if step.effect == Effect::Changes { Role::Script } else { Role::Gate };
        for Entry { key, value, .. } in with {
            match step.inputs.entry(key).map(Type::required) {
                Some(kind @ (Type::Script | Type::ScriptFile)) => {
                    self.check_script(value, kind, &map("args"), role)
                }
                _ if step.name == Verdict::NAME && key == "checks" => {
                    value.for_each_text(&mut |check| {
                        let is_literal = !check.contains("${{");
                        self.loader.progress().checks.extend(is_literal.then(|| check.to_owned()));
                    });
                }
                _ => {}
            }
        }
        if step.name == Hook::NAME {
            let name = with.iter().find(|it| it.key == "name").and_then(|it| it.value.text());
            let name = name.filter(|name| !name.contains("${{")).map(str::to_owned);
            self.note_hook(&HookCall::new(name, map("context")));
        }
    }
}

/// A checked map, with further entries.
pub(super) fn extended(
    (mut template, mut ty): Typed,
    entries: impl IntoIterator<Item = (String, Template)>,
    types: impl IntoIterator<Item = Field>,
) -> Typed {
    if let (Template::Map(own), Type::Record(fields)) = (&mut template, &mut ty) {
        own.extend(entries);
        fields.extend(types);
    }
    (template, ty)
}
