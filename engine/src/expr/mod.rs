//! `${{ }}`: rhai expressions inside workflow files.

mod convert;
mod joining;
mod keys;
mod language;
pub(crate) mod memory;
mod oversize;
mod sorting;
mod syntax;
mod template;
mod time;
mod tree;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

pub(crate) use convert::{from_dynamic, to_dynamic};
pub(crate) use language::{parser, sandboxed_engine};
pub(crate) use syntax::{
    Argument, Arities, Call, Definition, Name, Reference, Uses, arities_of, definitions,
    first_statement,
};
pub(crate) use template::{Fragment, Template, split};

pub(crate) use time::{Time, time_zone};
pub(crate) use tree::Term;

use crate::Value;

/// Expressions run on the runner's own task, so they get a small budget.
const MAX_OPERATIONS: u64 = 1_000_000;

static ENGINE: LazyLock<rhai::Engine> = LazyLock::new(|| {
    let mut engine = sandboxed_engine(MAX_OPERATIONS);
    engine.on_progress(memory::excess);
    // A name that a closure reads is locked while a method runs on it, which would fail
    // `steps.a.outputs.list.filter(|it| it in steps.b.outputs.list)`. So each read gets a copy.
    #[expect(deprecated, reason = "rhai marks it as volatile, and its version is pinned")]
    engine.on_var(|name, _, context| {
        Ok(context
            .scope()
            .get(name)
            .filter(|value| value.is_shared())
            .map(rhai::Dynamic::flatten_clone))
    });
    engine
});

/// Every function that an expression can call.
pub(crate) static FUNCTIONS: LazyLock<Arities> =
    LazyLock::new(|| arities_of(&ENGINE).into_iter().filter(|(name, _)| name != "sleep").collect());

/// The names that an expression can read.
pub(crate) trait Names {
    /// `inputs`, or a loop's variable.
    fn variable(&self, name: &str) -> Option<Arc<Value>>;

    /// What `steps.ID` holds.
    fn step(&self, id: &str) -> Option<Arc<Value>>;
}

#[derive(Debug, Clone)]
pub(crate) struct Expression {
    source: String,
    ast: rhai::AST,
    pub uses: Uses,
    /// What all of it is: one path, one literal, or more.
    pub whole: Argument,
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.is_empty() {
            return Err("the expression is empty".to_owned());
        }
        let ast =
            parser().compile_expression(source).map_err(|error| error.err_type().to_string())?;
        let (uses, whole) = (Uses::of(&ast), syntax::whole(&ast));
        Ok(Self { source: source.to_owned(), ast, uses, whole })
    }

    pub fn tree(&self) -> Term {
        Term::of(&self.ast)
    }

    pub fn evaluate(&self, names: &dyn Names) -> Result<Value, String> {
        let mut scope = self.scope(names);
        memory::start();
        let result = ENGINE.eval_ast_with_scope(&mut scope, &self.ast).map_err(|mut error| {
            error.clear_position();
            describe_error(&error)
        });
        result.and_then(from_dynamic).map_err(|problem| format!("in `{}`: {problem}", self.source))
    }

    /// A skipped step is itself nothing where it is only read as `steps.ID?.outputs`.
    fn step(&self, id: &str, step: &Value, paths: Vec<Path<'_>>) -> rhai::Dynamic {
        let mut reads = self
            .uses
            .references
            .iter()
            .filter(|reference| reference.names().starts_with(&["steps", id]));
        let is_guarded = |it: &Reference| {
            it.path.get(1).is_some_and(|name| name.optional && name.text == "outputs")
        };
        match step.get("outputs") {
            Some(Value::Null) if reads.all(is_guarded) => rhai::Dynamic::UNIT,
            _ => parts_of(step, paths),
        }
    }

    /// Converts only what the expression reads: a plan of a thousand nodes is read once per node.
    fn scope(&self, names: &dyn Names) -> rhai::Scope<'static> {
        let paths: Vec<Vec<&str>> = self.uses.references.iter().map(Reference::names).collect();
        let mut scope = rhai::Scope::new();
        for (root, paths) in by_first_name(paths.iter().map(Vec::as_slice)) {
            if root == "steps" {
                let steps = (by_first_name(paths).into_iter()).filter_map(|(id, paths)| {
                    Some((id.into(), self.step(id, &*names.step(id)?, paths)))
                });
                scope.push(root, steps.collect::<rhai::Map>());
            } else if let Some(value) = names.variable(root) {
                scope.push(root, parts_of(&value, paths));
            }
        }
        scope
    }
}

type Path<'a> = &'a [&'a str];

fn by_first_name<'a>(
    paths: impl IntoIterator<Item = Path<'a>>,
) -> BTreeMap<&'a str, Vec<Path<'a>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (first, rest) in paths.into_iter().filter_map(<[_]>::split_first) {
        groups.entry(*first).or_default().push(rest);
    }
    groups
}

fn parts_of(value: &Value, paths: Vec<Path<'_>>) -> rhai::Dynamic {
    match value {
        Value::Map(map) if paths.iter().all(|path| !path.is_empty()) => {
            let parts = by_first_name(paths).into_iter();
            let parts =
                parts.filter_map(|(key, paths)| Some((key.into(), parts_of(map.get(key)?, paths))));
            parts.collect::<rhai::Map>().into()
        }
        whole => to_dynamic(whole),
    }
}

/// rhai's error in the user's terms.
pub(crate) fn describe_error(error: &rhai::EvalAltResult) -> String {
    use rhai::EvalAltResult::{ErrorDotExpr, ErrorPropertyNotFound, ErrorRuntime, ErrorTerminated};
    let inner = error.unwrap_inner();
    let message = match inner {
        ErrorRuntime(thrown, _) => {
            from_dynamic(thrown.clone()).map_or_else(|problem| problem, |it| it.to_string())
        }
        ErrorTerminated(reason, _) if reason.is_string() => reason.to_string(),
        ErrorPropertyNotFound(name, _) => format!("there is no `{name}`"),
        ErrorDotExpr(message, _) if message.ends_with("'()'") => {
            "a part of the path holds nothing; give it a fallback with `?.` and `??`".to_owned()
        }
        other => return other.to_string(),
    };
    match inner.position().line() {
        Some(line) => format!("{message} (line {line})"),
        None => message,
    }
}

/// What is wrong with the literal text that a function is given, if it is one that only reads text.
pub(crate) fn objection_to_text(function: &str, text: &str) -> Option<String> {
    let probe = match function {
        "version" | "duration" | "amount" | "time" => format!("{function}(text)"),
        "sleep" => "duration(text)".to_owned(),
        "now" | "in_zone" => r#"time("2000-01-01T00:00:00Z").in_zone(text)"#.to_owned(),
        "is_between" => r#"time("2000-01-01T00:00:00Z").is_between(text, text)"#.to_owned(),
        _ => return None,
    };
    let mut scope = rhai::Scope::new();
    memory::start();
    let mut error = ENGINE
        .eval_expression_with_scope::<rhai::Dynamic>(scope.push("text", text.to_owned()), &probe)
        .err()?;
    Some(describe_error(error.clear_position()))
}

/// Whether a loop may call its item `name`.
pub(crate) fn can_name_a_variable(name: &str) -> bool {
    let reads_itself =
        |expression: Expression| expression.uses.references.iter().any(|it| it.names() == [name]);
    !matches!(name, "inputs" | "steps") && Expression::compile(name).is_ok_and(reads_itself)
}
