//! Checks a block and its steps.

use std::collections::{BTreeMap, BTreeSet};

use super::call::{NoCall, extended};
use super::checker::Checker;
use super::compiled::{Action, Block, Call, Callee, CleanupCall, Loop, Node};
use super::graph::{Graph, read_by_outputs};
use super::pass::Passed;
use super::scope::{KnownStep, Scope};
use super::values::Typed;
use crate::builtin::PlanAgain;
use crate::event::CleanupKind;
use crate::expr::Template;
use crate::suggestion::suggest;
use crate::value::{Field, TimeSpan, Type, Value};
use crate::workflow::{
    Body, CallSyntax, CleanupSyntax, LoopSyntax, OF_THE_KIND, Shape, StepSyntax, Work, Yaml,
};
use crate::{Effect, Step};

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
        let read_by_outputs = read_by_outputs(body);

        let not_checked_yet = |step: &StepSyntax<'_>| KnownStep {
            outputs: Type::Any,
            skippable: (step.condition.map(|_| "has an `if`"))
                .or(step.call().filter(|call| call.optional).map(|_| "is optional")),
            is_absent: false,
            is_of_the_kind: step.call().is_some_and(|call| {
                call.uses.text().is_some_and(|uses| uses.starts_with(OF_THE_KIND))
            }),
        };
        let mut known: BTreeMap<&str, KnownStep> =
            body.steps.iter().map(|step| (step.id, not_checked_yet(step))).collect();
        let mut nodes = Vec::new();
        for index in order {
            let step = &body.steps[index];
            let (mut node, outputs) = self.node(step, &Scope::Steps { steps: &known, outer });
            known.insert(
                step.id,
                KnownStep { outputs, is_absent: node.is_absent, ..not_checked_yet(step) },
            );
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
        let (outputs, ty) = self.outputs(body, &scope);
        let inner = || nodes.iter().filter_map(Node::block);
        let size = inner().fold(nodes.len(), |size, block| size.saturating_add(block.size));
        let depth = 1 + inner().map(|block| block.depth).max().unwrap_or(0);
        let reach = nodes.iter().map(Node::reach).max().unwrap_or(Effect::Reads);
        (Block { nodes, positions, outputs, size, depth, reach }, ty)
    }

    fn outputs(&self, body: &Body<'_>, scope: &Scope<'_>) -> Typed {
        let is_own = |key: &str| body.outputs.iter().any(|it| it.key == key);
        let taken_in = self.outputs_from(&self.offers(body.outputs_from, scope), is_own);
        let own = self.map(body.outputs, &Type::Any, ("output", &(0..0)), scope);
        let types = taken_in.iter().map(|it| Field::new(&it.key, it.ty.clone()));
        extended(own, taken_in.iter().map(Passed::entry), types)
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
                (
                    message,
                    match cycle.iter().any(|index| steps[*index].follows.is_some()) {
                        true => "in a `sequence`, a step can read only those before it",
                        false => "each arrow is a `needs`, or a read of `steps.ID`; remove one",
                    },
                )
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

        let cleanups = self.cleanups(step, inner);
        let called = match &step.work {
            Some(Work::Call(call)) => self.call(call, inner).map(|call| {
                let outputs = call.callee.outputs().clone();
                (Action::Call(call), outputs)
            }),
            Some(Work::Block(body)) => {
                Ok(self.block(body, inner)).map(|(block, ty)| (Action::Block(block), ty))
            }
            None if step.calls().next().is_none() => Err(NoCall::Unknown),
            None if cleanups.is_empty() => Err(NoCall::Absent),
            None => Ok((Action::Nothing, Type::Record(Vec::new()))),
        };
        let is_absent = matches!(called, Err(NoCall::Absent));
        let (action, outputs) = called.unwrap_or((Action::Nothing, Type::Any));
        let node = Node {
            id: step.id.to_owned(),
            description: step.description.to_owned(),
            needs: 0,
            needed_by: Vec::new(),
            read_by_outputs: false,
            condition: if is_absent {
                Some(Template::Constant(Value::Bool(false)))
            } else {
                condition
            },
            for_each: (step.for_each.as_ref().zip(items.as_ref()))
                .map(|(looping, (items, _))| self.for_each(looping, items.clone(), scope, inner)),
            attempts: self.count(step.attempts, 1, inner),
            delay: self.optional(step.delay, &Type::Duration, inner),
            timeout: self.optional(step.timeout, &Type::Duration, inner),
            cleanups: if is_absent { Vec::new() } else { cleanups },
            on_skip: self.cleanup(CleanupKind::Defer, &step.on_skip, inner),
            turn: self.optional(step.turn, &Type::Duration, inner),
            repeats_on_resume: step.repeats_on_resume,
            is_absent,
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
        let Some(CallSyntax { with, .. }) = step.call() else { return };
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
        if let (Some(yaml), Some(Template::Constant(Value::Int(count)))) = (yaml, &count)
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
            skippable: looping.skippable,
        }
    }

    fn cleanup(
        &self,
        kind: CleanupKind,
        cleanup: &Option<CleanupSyntax<'_>>,
        scope: &Scope<'_>,
    ) -> Option<CleanupCall> {
        let CleanupSyntax { call, timeout } = cleanup.as_ref()?;
        let outside = self.hook_calls.take();
        let (timeout, call) =
            (self.optional(*timeout, &Type::Duration, scope), self.call(call, scope));
        let inside = self.hook_calls.replace(outside);
        inside.into_iter().for_each(|call| self.note_hook(&call.in_cleanup()));
        Some(CleanupCall { kind, call: call.ok()?, timeout })
    }

    fn cleanups(&self, step: &StepSyntax<'_>, scope: &Scope<'_>) -> Vec<CleanupCall> {
        let written = [(CleanupKind::Defer, &step.defer), (CleanupKind::Undo, &step.undo)];
        let written = written.into_iter().filter_map(|(kind, it)| self.cleanup(kind, it, scope));
        let mut cleanups = Vec::from_iter(written);
        // Any undo has that effect already.
        if step.plans_again
            && cleanups.iter().all(|it| it.kind != CleanupKind::Undo)
            && let Some(step) = self.loader.registry.get(PlanAgain::NAME)
        {
            let (uses, callee) = (PlanAgain::NAME.to_owned(), Callee::Step(step.clone()));
            let call = Call { uses, callee, with: Template::Map(Vec::new()) };
            cleanups.push(CleanupCall { kind: CleanupKind::Undo, call, timeout: None });
        }
        cleanups
    }
}
