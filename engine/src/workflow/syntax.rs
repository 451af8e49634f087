//! The keys of a workflow file. Values stay as YAML here: their types come from what they are given to.

use super::{Entry, Reporter, Shape, Span, Yaml};
use crate::expr::can_name_a_variable;
use crate::suggestion::suggest;
use crate::value::{Field, Type, Value};

const INPUT_TYPES: [&str; 11] = [
    "string", "int", "bool", "duration", "version", "amount", "path", "secret", "list", "map",
    "workflow",
];

const STEP_KEYS: [&str; 14] = [
    "uses",
    "with",
    "steps",
    "outputs",
    "needs",
    "if",
    "for_each",
    "retry",
    "timeout",
    "defer",
    "undo",
    "commit",
    "uninterruptible",
    "description",
];

pub(crate) struct WorkflowSyntax<'a> {
    pub name: Option<&'a str>,
    pub description: &'a str,
    pub inputs: Vec<InputSyntax>,
    pub body: Body<'a>,
}

pub(crate) struct InputSyntax {
    pub field: Field,
    pub tunable: bool,
}

pub(crate) struct Body<'a> {
    pub steps: Vec<StepSyntax<'a>>,
    pub outputs: &'a [Entry],
}

pub(crate) struct StepSyntax<'a> {
    pub id: &'a str,
    pub description: &'a str,
    pub span: &'a Span,
    /// Missing where a mistake has been reported.
    pub work: Option<Work<'a>>,
    pub needs: Vec<&'a Yaml>,
    pub condition: Option<&'a Yaml>,
    pub for_each: Option<LoopSyntax<'a>>,
    pub attempts: Option<&'a Yaml>,
    pub delay: Option<&'a Yaml>,
    pub timeout: Option<&'a Yaml>,
    pub defer: Option<CleanupSyntax<'a>>,
    pub undo: Option<CleanupSyntax<'a>>,
    pub commit: bool,
    pub uninterruptible: bool,
}

pub(crate) enum Work<'a> {
    Uses { uses: &'a Yaml, with: &'a [Entry] },
    Block(Body<'a>),
}

pub(crate) struct LoopSyntax<'a> {
    pub items: Option<&'a Yaml>,
    pub variable: &'a str,
    pub key: Option<&'a Yaml>,
    pub concurrency: Option<&'a Yaml>,
    pub canary: Option<&'a Yaml>,
    pub tolerate: Option<&'a Yaml>,
}

pub(crate) struct CleanupSyntax<'a> {
    pub uses: &'a Yaml,
    pub with: &'a [Entry],
    pub timeout: Option<&'a Yaml>,
}

/// A map whose keys have been checked.
struct Keys<'a, 'r> {
    entries: &'a [Entry],
    reporter: &'r Reporter,
}

impl<'a, 'r> Keys<'a, 'r> {
    fn of(yaml: &'a Yaml, what: &str, allowed: &[&str], reporter: &'r Reporter) -> Self {
        let entries = entries(yaml, what, reporter);
        for Entry { key, span, .. } in
            entries.iter().filter(|entry| !allowed.contains(&entry.key.as_str()))
        {
            reporter.report(span, format!("unknown key `{key}` in {what}"), suggest(key, allowed));
        }
        Self { entries, reporter }
    }

    fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    fn get(&self, key: &str) -> Option<&'a Yaml> {
        self.entry(key).map(|entry| &entry.value)
    }

    fn require(&self, key: &str, owner: &Span, help: &str) -> Option<&'a Yaml> {
        if self.get(key).is_none() {
            self.reporter.report(owner, format!("`{key}` is missing"), help);
        }
        self.get(key)
    }

    fn map(&self, key: &str) -> &'a [Entry] {
        self.get(key).map_or(&[], |yaml| entries(yaml, &format!("`{key}`"), self.reporter))
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        let yaml = self.get(key)?;
        if yaml.text().is_none() {
            self.reporter.report(&yaml.span, format!("`{key}` must be text"), "");
        }
        yaml.text()
    }

    fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(|yaml| match yaml.literal(&Type::Bool) {
            Ok(flag) => flag == Value::Bool(true),
            Err(_) => {
                self.reporter.report(
                    &yaml.span,
                    format!("`{key}` must be true or false"),
                    "it cannot be computed",
                );
                false
            }
        })
    }
}

fn entries<'a>(yaml: &'a Yaml, what: &str, reporter: &Reporter) -> &'a [Entry] {
    match &yaml.shape {
        Shape::Map(entries) => return entries,
        Shape::Null => {}
        _ => reporter.report(
            &yaml.span,
            format!("{what} must be a map"),
            "write `key: value` on each line, with no `-`",
        ),
    }
    &[]
}

impl<'a> WorkflowSyntax<'a> {
    pub fn read(yaml: &'a Yaml, reporter: &Reporter) -> Self {
        let keys = Keys::of(
            yaml,
            "a workflow",
            &["name", "description", "inputs", "steps", "outputs"],
            reporter,
        );
        keys.require("steps", &yaml.span, "a workflow needs `steps`: a map from id to step");
        Self {
            name: keys.text("name"),
            description: keys.text("description").unwrap_or_default().trim(),
            inputs: keys
                .map("inputs")
                .iter()
                .map(|entry| InputSyntax::read(entry, reporter))
                .collect(),
            body: Body::read(&keys),
        }
    }
}

impl InputSyntax {
    fn read(entry: &Entry, reporter: &Reporter) -> Self {
        let allowed = ["type", "description", "default", "optional", "tunable"];
        let keys =
            Keys::of(&entry.value, &format!("the input `{}`", entry.key), &allowed, reporter);
        let written =
            keys.require("type", &entry.span, &format!("the types are {}", INPUT_TYPES.join(", ")));
        let ty = match (keys.text("type"), written) {
            (Some("string"), _) => Type::String,
            (Some("int"), _) => Type::Int,
            (Some("bool"), _) => Type::Bool,
            (Some("duration"), _) => Type::Duration,
            (Some("version"), _) => Type::Version,
            (Some("amount"), _) => Type::Amount,
            (Some("path"), _) => Type::Path,
            (Some("secret"), _) => Type::Secret,
            (Some("list"), _) => Type::List(Box::new(Type::Any)),
            (Some("map"), _) => Type::Map(Box::new(Type::Any)),
            (Some("workflow"), _) => Type::Workflow,
            (Some(other), Some(yaml)) => {
                reporter.report(
                    &yaml.span,
                    format!("unknown type `{other}`"),
                    suggest(other, INPUT_TYPES),
                );
                Type::Any
            }
            _ => Type::Any,
        };
        let optional = keys.flag("optional");
        let default = keys.get("default").and_then(|yaml| {
            let default = match (&ty, yaml.text()) {
                (Type::Secret, _) => {
                    Err("a secret cannot have one, since the workflow's text is journaled"
                        .to_owned())
                }
                (_, Some(text)) if text.contains("${{") => Err("it cannot be computed".to_owned()),
                _ => yaml.literal(&ty),
            };
            default
                .map_err(|problem| {
                    reporter.report(&yaml.span, format!("bad default: {problem}"), "")
                })
                .ok()
        });
        let field = Field {
            name: entry.key.clone(),
            ty: if optional { Type::Optional(Box::new(ty)) } else { ty },
            required: !optional && keys.get("default").is_none(),
            default,
            description: keys.text("description").unwrap_or_default().trim().to_owned(),
        };
        Self { field, tunable: keys.flag("tunable") }
    }
}

impl<'a> Body<'a> {
    fn read(keys: &Keys<'a, '_>) -> Self {
        let steps =
            keys.map("steps").iter().map(|entry| StepSyntax::read(entry, keys.reporter)).collect();
        Self { steps, outputs: keys.map("outputs") }
    }
}

impl<'a> StepSyntax<'a> {
    fn read(Entry { key: id, span, value }: &'a Entry, reporter: &Reporter) -> Self {
        if id.is_empty()
            || !id
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'))
        {
            reporter.report(
                span,
                format!("`{id}` cannot be a step's id"),
                "use letters, digits, `_` and `-`",
            );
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
        Self {
            id,
            span,
            work: Work::read(&keys, id, span),
            needs: match keys.get("needs") {
                Some(Yaml { shape: Shape::List(ids), .. }) => ids.iter().collect(),
                Some(Yaml { shape: Shape::Null, .. }) | None => Vec::new(),
                Some(id) => vec![id],
            },
            condition: keys.get("if"),
            for_each: keys.entry("for_each").map(|entry| LoopSyntax::read(entry, reporter)),
            attempts,
            delay,
            timeout: keys.get("timeout"),
            defer: keys.entry("defer").and_then(|entry| CleanupSyntax::read(entry, reporter)),
            undo: keys.entry("undo").and_then(|entry| CleanupSyntax::read(entry, reporter)),
            commit: keys.flag("commit"),
            uninterruptible: keys.flag("uninterruptible"),
            description: keys.text("description").unwrap_or_default().trim(),
        }
    }

    /// Every value of the step that may hold expressions, leaving out a block's own steps and outputs.
    pub fn values(&self) -> Vec<&'a Yaml> {
        let mut values = vec![self.condition, self.attempts, self.delay, self.timeout];
        let all = |with: &'a [Entry]| with.iter().map(|entry| Some(&entry.value));
        if let Some(looping) = &self.for_each {
            values.extend([
                looping.items,
                looping.key,
                looping.concurrency,
                looping.canary,
                looping.tolerate,
            ]);
        }
        for cleanup in self.defer.iter().chain(&self.undo) {
            values.extend(all(cleanup.with).chain([cleanup.timeout]));
        }
        if let Some(Work::Uses { with, .. }) = &self.work {
            values.extend(all(with));
        }
        values.into_iter().flatten().collect()
    }
}

impl<'a> Work<'a> {
    fn read(keys: &Keys<'a, '_>, id: &str, span: &Span) -> Option<Self> {
        let forbid = |key: &str, help: &str| {
            if let Some(entry) = keys.entry(key) {
                keys.reporter.report(
                    &entry.span,
                    format!("the step `{id}` cannot have `{key}`"),
                    help,
                );
            }
        };
        match (keys.get("uses"), keys.get("steps")) {
            (Some(uses), _) => {
                forbid("steps", "a step has either `uses` or `steps`");
                forbid("outputs", "only a block, with `steps`, declares outputs");
                Some(Self::Uses { uses, with: keys.map("with") })
            }
            (None, Some(_)) => {
                forbid("with", "a block's steps read what is around them directly");
                Some(Self::Block(Body::read(keys)))
            }
            (None, None) => {
                keys.reporter.report(
                    span,
                    format!("the step `{id}` does nothing"),
                    "give it `uses` or `steps`",
                );
                None
            }
        }
    }
}

impl<'a> LoopSyntax<'a> {
    fn read(entry: &'a Entry, reporter: &Reporter) -> Self {
        let allowed = ["items", "as", "key", "concurrency", "canary", "tolerate"];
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
        }
    }
}

impl<'a> CleanupSyntax<'a> {
    fn read(entry: &'a Entry, reporter: &Reporter) -> Option<Self> {
        let keys = Keys::of(
            &entry.value,
            &format!("`{}`", entry.key),
            &["uses", "with", "timeout"],
            reporter,
        );
        let uses = keys.require(
            "uses",
            &entry.span,
            "a cleanup is one step; for several, use a sub-workflow",
        )?;
        Some(Self { uses, with: keys.map("with"), timeout: keys.get("timeout") })
    }
}
