//! Checks a block and its steps.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::graph::{Graph, read_by_outputs};
use super::hooks::HookCall;
use super::loader::Checker;
use super::passed_on::{left_to_give, passed_input};
use super::pipeline::{Action, Block, Call, Callee, CleanupCall, Loop, Node};
use super::scope::{KnownStep, Scope};
use crate::builtin::{Hook, Script};
use crate::event::CleanupKind;
use crate::expr::Template;
use crate::script::Role;
use crate::suggestion::{OTHER_STEPS, suggest, suggest_or};
use crate::value::{Field, TimeSpan, Type};
use crate::workflow::{Body, CleanupSyntax, Entry, LoopSyntax, Shape, StepSyntax, Work, Yaml};
use crate::{Declaration, Effect, Step};

/// Each key holds a copy of the item's type.
const KEYS_CHECKED: usize = 32;

impl Checker<'_> {
    /// The block, and the type of its outputs.
    pub fn block(&self, body: &Body<'_>, outer: &Scope<'_>) -> (Block, Type) {
        let graph = Graph::of(&body.steps);
        graph.cycles().iter().for_each(|cycle| self.report_cycle(cycle, &body.steps));
        let order = graph.order();
        let positions: BTreeMap<String, usize> = order
            .iter()
            .enumerate()
            .map(|(position, index)| (body.steps[*index].id.to_owned(), position))
            .collect();
        let read_by_outputs = read_by_outputs(body.outputs);

        let not_checked_yet = |step: &StepSyntax<'_>| KnownStep {
            outputs: Type::Any,
            skippable: step.condition.is_some(),
        };
        let mut known: BTreeMap<&str, KnownStep> =
            body.steps.iter().map(|step| (step.id, not_checked_yet(step))).collect();
        let mut nodes = Vec::new();
        for index in order {
            let step = &body.steps[index];
            let (mut node, outputs) = self.node(step, &Scope::Steps { steps: &known, outer });
            known.insert(step.id, KnownStep { outputs, skippable: step.condition.is_some() });
            node.needs = graph.needs(index);
            node.needed_by = graph
                .needed_by(index)
                .into_iter()
                .map(|next| positions[body.steps[next].id])
                .collect();
            node.read_by_outputs = read_by_outputs.contains(step.id);
            nodes.push(node);
        }
        let scope = Scope::Steps { steps: &known, outer };
        let (outputs, ty) = self.map(body.outputs, &Type::Any, ("output", &(0..0)), &scope);
        let inner = || nodes.iter().filter_map(Node::block);
        let size = inner().fold(nodes.len(), |size, block| size.saturating_add(block.size));
        let depth = 1 + inner().map(|block| block.depth).max().unwrap_or(0);
        let reach = nodes.iter().map(Node::reach).max().unwrap_or(Effect::Reads);
        (Block { nodes, positions, outputs, size, depth, reach }, ty)
    }

    fn report_cycle(&self, cycle: &[usize], steps: &[StepSyntax<'_>]) {
        let first = &steps[cycle[0]];
        let (message, help) = match cycle {
            [_] if first.defer.is_some() || first.undo.is_some() => (
                format!("the step `{}` needs itself", first.id),
                "a cleanup is recorded before its step runs, so it cannot read that step's outputs",
            ),
            [_] => (
                format!("the step `{}` needs itself", first.id),
                "a step cannot read its own outputs",
            ),
            _ => {
                let ids: Vec<&str> =
                    cycle.iter().map(|index| steps[*index].id).chain([first.id]).collect();
                let message = format!("steps need each other in a cycle: {}", ids.join(" → "));
                (message, "each arrow is a `needs`, or a read of `steps.ID`; remove one")
            }
        };
        self.reporter.report(first.span, message, help);
    }

    /// The step without its edges, and the type of its outputs.
    fn node(&self, step: &StepSyntax<'_>, scope: &Scope<'_>) -> (Node, Type) {
        for need in step.needs.iter().take_while(|_| !self.reporter.is_full()) {
            match need.text() {
                Some(id) if scope.step(id).is_some() => {}
                Some(id) => self.reporter.report(
                    &need.span,
                    format!("unknown step `{id}`"),
                    suggest(id, scope.step_ids()),
                ),
                None => self.reporter.report(
                    &need.span,
                    "`needs` is a list of step ids",
                    "write `needs: [a, b]`",
                ),
            }
        }
        let condition = step.condition.map(|yaml| self.condition(yaml, scope));
        let items = step.for_each.as_ref().and_then(|looping| looping.items);
        let items = items.map(|yaml| self.value(yaml, &Type::List(Box::new(Type::Any)), scope));
        let item = step.for_each.as_ref().map(|looping| Scope::Item {
            name: looping.variable,
            ty: items.as_ref().map_or(&Type::Any, |(_, ty)| ty.element()),
            outer: scope,
        });
        let inner = item.as_ref().unwrap_or(scope);

        let called = match &step.work {
            Some(Work::Uses { uses, with }) => self.call(uses, with, inner).map(|call| {
                let outputs = call.callee.outputs().clone();
                (Action::Call(call), outputs)
            }),
            Some(Work::Block(body)) => {
                Some(self.block(body, inner)).map(|(block, ty)| (Action::Block(block), ty))
            }
            None => None,
        };
        // What stands in for an unknown step never runs: it has a mistake, or lacks a required input.
        let stand_in =
            || Action::Block(self.block(&Body { steps: Vec::new(), outputs: &[] }, scope).0);
        let (action, outputs) = called.unwrap_or_else(|| (stand_in(), Type::Any));
        let cleanups = [(CleanupKind::Defer, &step.defer), (CleanupKind::Undo, &step.undo)];
        let node = Node {
            id: step.id.to_owned(),
            description: step.description.to_owned(),
            needs: 0,
            needed_by: Vec::new(),
            read_by_outputs: false,
            condition,
            for_each: (step.for_each.as_ref().zip(items.as_ref()))
                .map(|(looping, (items, _))| self.for_each(looping, items.clone(), scope, inner)),
            attempts: self.count(step.attempts, 1, inner),
            delay: self.optional(step.delay, &Type::Duration, inner),
            timeout: self.optional(step.timeout, &Type::Duration, inner),
            cleanups: cleanups
                .iter()
                .filter_map(|(kind, it)| self.cleanup(*kind, it.as_ref()?, inner))
                .collect(),
            commit: step.commit,
            uninterruptible: step.uninterruptible,
            action,
        };
        self.check_hold(step, &node);
        let outputs = match step.for_each.as_ref().map(|looping| self.literal_keys(looping)) {
            None => outputs,
            Some(None) => Type::Map(Box::new(outputs)),
            Some(Some(keys)) => {
                Type::Record(keys.iter().map(|key| Field::new(key, outputs.clone())).collect())
            }
        };
        (node, outputs)
    }

    /// The keys of a loop over a short list that is written out.
    fn literal_keys(&self, looping: &LoopSyntax<'_>) -> Option<BTreeSet<String>> {
        let Some(Yaml { shape: Shape::List(items), .. }) =
            looping.items.filter(|_| looping.key.is_none())
        else {
            return None;
        };
        let mut keys = BTreeSet::new();
        for item in items {
            let (message, help) = match &item.shape {
                Shape::Scalar { text, .. } if text.contains("${{") => return None,
                Shape::Scalar { guess, .. } if keys.insert(guess.to_string()) => continue,
                Shape::Scalar { guess, .. } => {
                    (format!("two items have the key `{guess}`"), "list it once")
                }
                _ => (
                    "this cannot identify an item".to_owned(),
                    "set `key` to its name, as in `key: ${{ item.name }}`",
                ),
            };
            self.reporter.report(&item.span, message, help);
            return None;
        }
        (keys.len() <= KEYS_CHECKED).then_some(keys)
    }

    /// A step that has to hold for longer than it may take can never pass.
    fn check_hold(&self, step: &StepSyntax<'_>, node: &Node) {
        let duration = |yaml: &Yaml| yaml.text()?.parse::<TimeSpan>().ok();
        let Some(Work::Uses { with, .. }) = &step.work else { return };
        let limit = step.timeout.map_or_else(|| node.step()?.declaration().timeout, duration);
        if let Some((hold, limit)) =
            with.iter().find(|entry| entry.key == "hold" && node.step().is_some()).zip(limit)
            && duration(&hold.value).is_some_and(|hold| hold >= limit)
        {
            self.reporter.report(
                &hold.value.span,
                format!("the step times out after {limit}, before this is over"),
                "give it a longer `timeout`",
            );
        }
    }

    fn condition(&self, yaml: &Yaml, scope: &Scope<'_>) -> Template {
        match yaml.text() {
            Some(text) if !text.contains("${{") && Type::Bool.parse(text).is_err() => {
                self.reporter.report(
                    &yaml.span,
                    "`if` must give a bool, but this is text",
                    format!("write `${{{{ {text} }}}}`"),
                );
                Template::Constant(text.into())
            }
            _ => self.value(yaml, &Type::Bool, scope).0,
        }
    }

    fn optional(&self, yaml: Option<&Yaml>, wanted: &Type, scope: &Scope<'_>) -> Option<Template> {
        yaml.map(|yaml| self.value(yaml, wanted, scope).0)
    }

    fn count(&self, yaml: Option<&Yaml>, least: i64, scope: &Scope<'_>) -> Option<Template> {
        let count = self.optional(yaml, &Type::Int, scope);
        if let (Some(yaml), Some(Template::Constant(crate::Value::Int(count)))) = (yaml, &count)
            && *count < least
        {
            self.reporter.report(&yaml.span, format!("this must be at least {least}"), "");
        }
        count
    }

    fn for_each(
        &self,
        looping: &LoopSyntax<'_>,
        items: Template,
        outer: &Scope<'_>,
        inner: &Scope<'_>,
    ) -> Loop {
        Loop {
            items,
            variable: looping.variable.to_owned(),
            key: self.optional(looping.key, &Type::String, inner),
            concurrency: self.count(looping.concurrency, 1, outer),
            canary: self.count(looping.canary, 0, outer),
            tolerate: self.count(looping.tolerate, 0, outer),
        }
    }

    fn cleanup(
        &self,
        kind: CleanupKind,
        cleanup: &CleanupSyntax<'_>,
        scope: &Scope<'_>,
    ) -> Option<CleanupCall> {
        let timeout = self.optional(cleanup.timeout, &Type::Duration, scope);
        Some(CleanupCall { kind, call: self.call(cleanup.uses, cleanup.with, scope)?, timeout })
    }

    fn call(&self, uses: &Yaml, with: &[Entry], scope: &Scope<'_>) -> Option<Call> {
        let owner = ("input", &uses.span);
        if let Some(file) = uses.text().filter(|text| text.ends_with(".rhai")) {
            let (source, _) = self.script(uses, file, &Type::ScriptFile);
            let (args, ty) = self.map(with, &Type::Any, owner, scope);
            self.check_script(uses, &Type::ScriptFile, &ty, Role::Script);
            let with =
                Template::Map(vec![("source".to_owned(), source), ("args".to_owned(), args)]);
            let callee = Callee::Step(self.loader.registry.get(Script::NAME)?.clone());
            return Some(Call { uses: Script::NAME.to_owned(), callee, with });
        }
        let Some((name, callee)) = self.callee(uses, with, scope) else {
            self.map(with, &Type::Any, owner, scope);
            return None;
        };
        if let Callee::Step(step) = &callee
            && let one_of @ [_, ..] = step.declaration().one_of
            && with.iter().filter(|entry| one_of.contains(&entry.key.as_str())).count() != 1
        {
            self.reporter.report(
                &uses.span,
                format!("`{name}` takes exactly one of `{}`", one_of.join("` and `")),
                "",
            );
        }
        for entry in with.iter().filter(|it| {
            callee.inputs().entry(&it.key).map(Type::required) == Some(&Type::Workflow)
        }) {
            self.check_workflow_given(&entry.value);
        }
        let is_taken = |entry: &&Entry| match &callee {
            Callee::Workflow(workflow) => !self.is_declined(&entry.key, uses, workflow),
            Callee::Step(_) => true,
        };
        let passed_on = match &callee {
            Callee::Workflow(workflow) => self.pass_on(uses, with, workflow),
            Callee::Step(_) => Vec::new(),
        };
        let wanted = match passed_on.is_empty() {
            true => Cow::Borrowed(callee.inputs()),
            false => Cow::Owned(left_to_give(callee.inputs(), &passed_on)),
        };
        let (mut template, given) = self.map(with.iter().filter(is_taken), &wanted, owner, scope);
        match (&callee, &mut template) {
            (Callee::Step(step), _) => self.check_code(step.declaration(), with, &given),
            (Callee::Workflow(_), Template::Map(entries)) => entries.extend(passed_on),
            (Callee::Workflow(_), _) => {}
        }
        Some(Call { uses: name, callee, with: template })
    }

    /// Checks the script that a step is given, or notes the hook that it calls.
    fn check_code(&self, step: &Declaration, with: &[Entry], given: &Type) {
        let map = |key: &str| given.entry(key).cloned().unwrap_or(Type::Record(Vec::new()));
        let role = if step.effect == Effect::Changes { Role::Script } else { Role::Gate };
        for Entry { key, value, .. } in with {
            match step.inputs.entry(key).map(Type::required) {
                Some(kind @ (Type::Script | Type::ScriptFile)) => {
                    self.check_script(value, kind, &map("args"), role)
                }
                _ if step.name == Hook::NAME && key == "name" => {
                    let name = value.text().filter(|name| !name.contains("${{")).map(str::to_owned);
                    self.loader.note_hook(HookCall { name, map: map("context") });
                }
                _ => {}
            }
        }
    }

    fn callee(&self, uses: &Yaml, with: &[Entry], scope: &Scope<'_>) -> Option<(String, Callee)> {
        let report =
            |message: String, help: String| self.reporter.report(&uses.span, message, help);
        let Some(text) = uses.text() else {
            report("`uses` must be text".to_owned(), "name a step, such as `core/exec`".to_owned());
            return None;
        };
        if let Some(step) = self.loader.registry.get(text) {
            return Some((text.to_owned(), Callee::Step(step.clone())));
        }
        if text.contains("${{") {
            let (_, ty) = self.value(uses, &Type::Any, scope);
            if passed_input(text).is_none() || !matches!(ty.required(), Type::Workflow | Type::Any)
            {
                self.report_computed(uses);
            }
        } else if !(text.ends_with(".yaml")
            || text.ends_with(".yml")
            || self.loader.pipeline_names().any(|it| it == text))
        {
            let known: Vec<&str> = self.loader.registry.names().collect();
            report(
                format!("unknown step `{text}`"),
                suggest_or(
                    text,
                    known.into_iter().chain(self.loader.pipeline_names()),
                    OTHER_STEPS,
                ),
            );
            return None;
        }
        let file = self.workflow_file(text)?;
        // Which inputs are workflows is known only once the file is read, so offer all that could be.
        let could_be = |text: &&str| text.contains("${{") || self.names_a_workflow(text);
        let mut bindings = self.bindings_passed_on(uses, with);
        bindings.extend(with.iter().filter_map(|entry| {
            Some((entry.key.clone(), self.workflow_file(entry.value.text().filter(could_be)?)?))
        }));
        let workflow = self
            .loader
            .workflow(&file, bindings)
            .map_err(|(message, help)| report(message, help))
            .ok()??;
        Some((file, Callee::Workflow(workflow)))
    }

    fn names_a_workflow(&self, text: &str) -> bool {
        text.contains(".y") || self.loader.pipeline_names().any(|it| it == text)
    }

    /// What cannot be loaded now would leave the callee with its default, or with nothing to run.
    fn check_workflow_given(&self, yaml: &Yaml) {
        let Some(text) = yaml.text() else { return };
        let is_workflow = |name: String| {
            self.inputs.entry(&name).is_none_or(|ty| *ty.required() == Type::Workflow)
        };
        if text.contains("${{") {
            if !passed_input(text).is_some_and(is_workflow) {
                self.report_computed(yaml);
            }
        } else if !self.names_a_workflow(text) {
            let pipelines = suggest(text, self.loader.pipeline_names());
            let help = format!("give a .yaml file, or a named pipeline: {pipelines}");
            self.reporter.report(&yaml.span, format!("unknown workflow `{text}`"), help);
        }
    }

    fn workflow_file(&self, text: &str) -> Option<String> {
        match text.contains("${{") {
            true => self.bindings.get(&passed_input(text)?).cloned(),
            false => Some(self.loader.locate(&self.reporter.file, text)),
        }
    }

    fn report_computed(&self, yaml: &Yaml) {
        let help = "workflows are loaded before the run: use `${{ inputs.NAME }}`, with an input of type `workflow`";
        self.reporter.report(&yaml.span, "a workflow cannot be computed this way", help);
    }
}
