//! The keys of a workflow's steps. Values stay as YAML here: their types come from what they are given to.

use super::header::WORKFLOW_KEYS;
use super::keys::Keys;
use super::{Entry, Reporter, Shape, Span, Yaml};
use crate::expr::can_name_a_variable;

const STEP_KEYS: [&str; 22] = [
    "uses",
    "with",
    "pass",
    "optional",
    "steps",
    "sequence",
    "outputs",
    "outputs_from",
    "needs",
    "if",
    "for_each",
    "retry",
    "timeout",
    "defer",
    "undo",
    "on_skip",
    "on_resume",
    "on_failure",
    "commit",
    "uninterruptible",
    "turn",
    "description",
];
const CALL_KEYS: [&str; 3] = ["with", "pass", "optional"];
const OUTPUT_KEYS: [&str; 2] = ["outputs", "outputs_from"];

#[derive(Default)]
pub(crate) struct Body<'a> {
    pub steps: Vec<StepSyntax<'a>>,
    pub outputs: &'a [Entry],
    pub outputs_from: &'a [Yaml],
}

pub(crate) struct StepSyntax<'a> {
    pub id: &'a str,
    pub description: &'a str,
    pub span: &'a Span,
    /// Missing where it has only a cleanup, or a mistake has been reported.
    pub work: Option<Work<'a>>,
    pub needs: &'a [Yaml],
    /// The step before it in a `sequence`, unless it has `needs`.
    pub follows: Option<&'a str>,
    pub condition: Option<&'a Yaml>,
    pub for_each: Option<LoopSyntax<'a>>,
    pub attempts: Option<&'a Yaml>,
    pub delay: Option<&'a Yaml>,
    pub timeout: Option<&'a Yaml>,
    pub defer: Option<CleanupSyntax<'a>>,
    pub undo: Option<CleanupSyntax<'a>>,
    pub on_skip: Option<CleanupSyntax<'a>>,
    pub turn: Option<&'a Yaml>,
    pub repeats_on_resume: bool,
    pub plans_again: bool,
    pub commit: bool,
    pub uninterruptible: bool,
}

pub(crate) enum Work<'a> {
    Call(CallSyntax<'a>),
    Block(Body<'a>),
}

pub(crate) struct CallSyntax<'a> {
    pub uses: &'a Yaml,
    pub with: &'a [Entry],
    pub pass: &'a [Yaml],
    /// Whether the kind may lack what it uses.
    pub optional: bool,
}

pub(crate) struct LoopSyntax<'a> {
    pub items: Option<&'a Yaml>,
    pub variable: &'a str,
    pub key: Option<&'a Yaml>,
    pub concurrency: Option<&'a Yaml>,
    pub canary: Option<&'a Yaml>,
    pub tolerate: Option<&'a Yaml>,
    pub skippable: bool,
}

pub(crate) struct CleanupSyntax<'a> {
    pub call: CallSyntax<'a>,
    pub timeout: Option<&'a Yaml>,
}

impl<'a> Body<'a> {
    /// That of a whole file.
    pub fn of_workflow(yaml: &'a Yaml, reporter: &Reporter) -> Self {
        let keys = Keys::of(yaml, "a workflow", &WORKFLOW_KEYS, reporter);
        if keys.get("sequence").is_none() {
            let help = "a workflow needs `steps` or `sequence`: a map from id to step";
            keys.require("steps", &yaml.span, help);
        }
        Self::read(&keys)
    }

    fn read(keys: &Keys<'a, '_>) -> Self {
        let in_sequence = keys.get("sequence").is_some();
        if in_sequence {
            keys.forbid(
                &["steps"],
                "a `sequence`",
                "in a sequence, `needs: []` starts a step at once",
            );
        }
        let entries = keys.map(if in_sequence { "sequence" } else { "steps" });
        let step = |(index, entry): (usize, &'a Entry)| {
            let before = index.checked_sub(1).filter(|_| in_sequence);
            StepSyntax::read(entry, before.map(|index| &*entries[index].key), keys.reporter)
        };
        Self {
            steps: entries.iter().enumerate().map(step).collect(),
            outputs: keys.map("outputs"),
            outputs_from: keys.list("outputs_from"),
        }
    }
}

impl<'a> StepSyntax<'a> {
    fn read(entry: &'a Entry, before: Option<&'a str>, reporter: &Reporter) -> Self {
        let Entry { key: id, span, value } = entry;
        let is_allowed =
            |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
        if id.is_empty() || !id.chars().all(is_allowed) {
            let message = format!("`{id}` cannot be a step's id");
            reporter.report(span, message, "use letters, digits, `_` and `-`");
        }
        let keys = Keys::of(value, &format!("the step `{id}`"), &STEP_KEYS, reporter);
        let (attempts, delay) = match keys.entry("retry") {
            Some(Entry { value: retry @ Yaml { shape: Shape::Map(_), .. }, span, .. }) => {
                let retry = Keys::of(retry, "`retry`", &["attempts", "delay"], reporter);
                (
                    retry.require("attempts", span, "write `retry: { attempts: 3, delay: 10s }`"),
                    retry.get("delay"),
                )
            }
            _ => (keys.get("retry"), None),
        };
        let for_each = keys.entry("for_each").map(|entry| LoopSyntax::read(entry, reporter));
        if !for_each.as_ref().is_some_and(|it| it.skippable) {
            let help =
                "it runs for a skipped item, so give the step a `for_each` with `skippable: true`";
            keys.forbid(&["on_skip"], &format!("the step `{id}`"), help);
        }
        Self {
            id,
            span,
            work: Work::read(&keys, id, span),
            needs: keys.list("needs"),
            follows: before.filter(|_| keys.get("needs").is_none()),
            condition: keys.get("if"),
            for_each,
            attempts,
            delay,
            timeout: keys.get("timeout"),
            defer: keys.entry("defer").and_then(|entry| CleanupSyntax::read(entry, reporter)),
            undo: keys.entry("undo").and_then(|entry| CleanupSyntax::read(entry, reporter)),
            on_skip: keys.entry("on_skip").and_then(|entry| CleanupSyntax::read(entry, reporter)),
            turn: keys.get("turn"),
            repeats_on_resume: keys.says("on_resume", "repeat"),
            plans_again: keys.says("on_failure", "plan_again"),
            commit: keys.flag("commit"),
            uninterruptible: keys.flag("uninterruptible"),
            description: keys.text("description").unwrap_or_default().trim(),
        }
    }

    /// What it uses, and what its cleanups use.
    pub fn calls(&self) -> impl Iterator<Item = &CallSyntax<'a>> {
        self.call().into_iter().chain(self.cleanups().map(|cleanup| &cleanup.call))
    }

    pub fn call(&self) -> Option<&CallSyntax<'a>> {
        if let Some(Work::Call(call)) = &self.work { Some(call) } else { None }
    }

    fn cleanups(&self) -> impl Iterator<Item = &CleanupSyntax<'a>> {
        self.defer.iter().chain(&self.undo).chain(&self.on_skip)
    }

    /// Every value of the step that may hold expressions, leaving out a block's own steps and outputs.
    pub fn values(&self) -> impl Iterator<Item = &'a Yaml> {
        let of_loop = (self.for_each.iter())
            .flat_map(|it| [it.items, it.key, it.concurrency, it.canary, it.tolerate]);
        let own = [self.condition, self.attempts, self.delay, self.timeout, self.turn].into_iter();
        let with = self.calls().flat_map(|call| call.with).map(|entry| &entry.value);
        own.chain(of_loop).chain(self.cleanups().map(|it| it.timeout)).flatten().chain(with)
    }
}

impl<'a> Work<'a> {
    fn read(keys: &Keys<'a, '_>, id: &str, span: &Span) -> Option<Self> {
        let (step, has) = (format!("the step `{id}`"), |key| keys.get(key).is_some());
        if let Some(uses) = keys.get("uses") {
            keys.forbid(&["steps", "sequence"], &step, "a step has either `uses` or `steps`");
            keys.forbid(&OUTPUT_KEYS, &step, "only a block, with `steps`, declares outputs");
            return Some(Self::Call(CallSyntax::read(uses, keys)));
        }
        if has("steps") || has("sequence") {
            keys.forbid(&CALL_KEYS, &step, "a block's steps read what is around them directly");
            return Some(Self::Block(Body::read(keys)));
        }
        if has("defer") || has("undo") {
            let help = "it has only a cleanup; move this into the cleanup, or give the step `uses`";
            keys.forbid(
                &[&CALL_KEYS[..], &OUTPUT_KEYS, &["timeout", "retry"]].concat(),
                &step,
                help,
            );
        } else {
            keys.reporter.report(span, format!("{step} does nothing"), "give it `uses` or `steps`");
        }
        None
    }
}

impl<'a> CallSyntax<'a> {
    fn read(uses: &'a Yaml, keys: &Keys<'a, '_>) -> Self {
        let optional = keys.kind_may_lack(uses.text());
        Self { uses, with: keys.map("with"), pass: keys.list("pass"), optional }
    }
}

impl<'a> LoopSyntax<'a> {
    fn read(entry: &'a Entry, reporter: &Reporter) -> Self {
        let allowed = ["items", "as", "key", "concurrency", "canary", "tolerate", "skippable"];
        let keys = Keys::of(&entry.value, "`for_each`", &allowed, reporter);
        let variable = keys.text("as").unwrap_or("item");
        if let Some(yaml) = keys.get("as").filter(|_| !can_name_a_variable(variable)) {
            let help = "use letters, digits and `_`, but not `inputs`, `steps` or a word of rhai's";
            reporter.report(&yaml.span, format!("`{variable}` cannot name a loop's item"), help);
        }
        Self {
            items: keys.require("items", &entry.span, "give the list to go through as `items`"),
            variable,
            key: keys.get("key"),
            concurrency: keys.get("concurrency"),
            canary: keys.get("canary"),
            tolerate: keys.get("tolerate"),
            skippable: keys.flag("skippable"),
        }
    }
}

impl<'a> CleanupSyntax<'a> {
    fn read(entry: &'a Entry, reporter: &Reporter) -> Option<Self> {
        let allowed = ["uses", "with", "pass", "optional", "timeout"];
        let keys = Keys::of(&entry.value, &format!("`{}`", entry.key), &allowed, reporter);
        let help = "a cleanup is one step; for several, use a sub-workflow";
        let uses = keys.require("uses", &entry.span, help)?;
        Some(Self { call: CallSyntax::read(uses, &keys), timeout: keys.get("timeout") })
    }
}
