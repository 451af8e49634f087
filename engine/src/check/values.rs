//! Checks a value against the type that it is given to.

use sha2::Digest;

use super::checker::Checker;
use super::code::{Code, syntax_advice};
use super::inference::{either, type_of};
use super::scope::Scope;
use super::script::ScriptChecker;
use crate::expr::{Argument, Expression, FUNCTIONS, Fragment, Template, split};
use crate::script::Role;
use crate::suggestion::suggest;
use crate::value::{Field, Type, Value};
use crate::workflow::{Entry, Reporter, Shape, Span, Yaml};

/// A template, and what is known of the type of its result.
pub(super) type Typed = (Template, Type);

fn unknown() -> Typed {
    (Template::Constant(Value::Null), Type::Any)
}

impl Checker<'_> {
    pub fn value(&self, yaml: &Yaml, wanted: &Type, scope: &Scope<'_>) -> Typed {
        let mismatch = |found: &str, help: &str| {
            self.reporter.report(
                &yaml.span,
                format!("expected {}, but this is {found}", wanted.with_article()),
                help,
            );
            unknown()
        };
        match (&yaml.shape, wanted.required()) {
            _ if self.reporter.is_full() => unknown(),
            (Shape::Scalar { text, .. }, Type::Script | Type::ScriptFile) => {
                self.script(yaml, text, wanted.required())
            }
            (Shape::Scalar { text, .. }, _) if text.contains("${{") => {
                let (template, ty) = self.scalar_with_code(yaml, text, scope);
                if wanted.may_accept(&ty) {
                    return (template, ty);
                }
                self.or_report(&yaml.span, Err(wanted.mismatch(&ty, "this")))
                    .unwrap_or_else(unknown)
            }
            (Shape::Scalar { .. }, Type::List(_)) => {
                mismatch("one value", "write a list as `[a, b]`")
            }
            (Shape::Scalar { .. } | Shape::Null, _) => match yaml.literal(wanted) {
                Ok(value) => {
                    let ty = if wanted.is_open() { type_of_guess(&value) } else { wanted.clone() };
                    (Template::Constant(value), ty)
                }
                Err(problem) => {
                    self.reporter.report(&yaml.span, problem, "");
                    unknown()
                }
            },
            (Shape::List(items), Type::List(_) | Type::Any | Type::Json) => {
                let (items, types): (Vec<_>, Vec<_>) =
                    items.iter().map(|item| self.value(item, wanted.element(), scope)).unzip();
                // The type of a scalar in a list is only a guess.
                let item = either(types).filter(|it| matches!(it, Type::Record(_)));
                (Template::List(items), Type::List(Box::new(item.unwrap_or(Type::Any))))
            }
            (Shape::Map(entries), Type::Map(_) | Type::Record(_) | Type::Any | Type::Json) => {
                self.map(entries, wanted, ("key", &yaml.span), scope)
            }
            (Shape::List(_), _) => mismatch("a list", ""),
            (Shape::Map(_), _) => {
                mismatch("a map", "if it is text with `: ` or `{` in it, put it in quotes")
            }
        }
    }

    /// `noun` is what the keys are called, and `owner` is where a missing one is reported.
    pub fn map<'e>(
        &self,
        entries: impl IntoIterator<Item = &'e Entry>,
        wanted: &Type,
        (noun, owner): (&str, &Span),
        scope: &Scope<'_>,
    ) -> Typed {
        let (mut templates, mut fields) = (Vec::new(), Vec::new());
        let mut advised = Vec::new();
        for Entry { key, span, value } in entries {
            if wanted.entry(key).is_none() {
                let help = suggest(key, wanted.fields().iter().map(|field| &field.name));
                self.reporter.report(span, format!("unknown {noun} `{key}`"), &help);
                advised.push(help);
            } else if key.contains("${{") {
                self.reporter.report(
                    span,
                    "a key cannot be computed",
                    "build the whole map in one expression",
                );
            }
            let (template, ty) = self.value(value, wanted.entry(key).unwrap_or(&Type::Any), scope);
            templates.push((key.clone(), template));
            fields.push(Field::new(key, ty));
        }
        for field @ Field { name, .. } in wanted.fields().iter().filter(|field| field.required) {
            let misspelt = advised.contains(&suggest(name, [name]));
            if !misspelt && fields.iter().all(|given| given.name != *name) {
                self.reporter.report(
                    owner,
                    format!("the {noun} `{name}` is missing"),
                    field.advice(),
                );
            }
        }
        (Template::Map(templates), Type::Record(fields))
    }

    /// A script is code, so no result may be pasted into it.
    pub fn script(&self, yaml: &Yaml, text: &str, kind: &Type) -> Typed {
        let source = match kind {
            _ if text.contains("${{") => Err((
                "a script cannot be computed".to_owned(),
                "pass values in `args`, and read `args.NAME`".to_owned(),
            )),
            Type::ScriptFile => self.locate(text).and_then(|file| self.loader.read(&file)),
            _ => Ok(text.to_owned()),
        };
        source
            .inspect(|source| self.text_digest.borrow_mut().update(source))
            .map(|source| (Template::Constant(Value::String(source)), Type::String))
            .unwrap_or_else(|(message, help)| {
                self.reporter.report(&yaml.span, message, help);
                unknown()
            })
    }

    /// Checks what [`Checker::script`] has read, now that the type of its `args` is known.
    pub fn check_script(&self, yaml: &Yaml, kind: &Type, args: &Type, role: Role) {
        let Some(text) = yaml.text().filter(|text| !text.contains("${{")) else { return };
        let check = |reporter: &Reporter, text: &str, within: Span| {
            let code = Code { reporter, text, within: within.clone() };
            if let Some(script) = ScriptChecker::parse(code, role, self.loader.registry) {
                if role == Role::Gate && crate::expr::first_statement(&script.ast).is_none() {
                    let help = "end the script with its condition, outside of any function";
                    reporter.report(&within, "this gate has no condition", help);
                }
                script.check(Some(("args", std::slice::from_ref(args))), |_| Vec::new());
            }
        };
        match kind {
            Type::ScriptFile => {
                let Ok(file) = self.locate(text) else { return };
                self.loader
                    .in_file(&file, |reporter| {
                        check(reporter, &reporter.text, 0..reporter.text.len())
                    })
                    .ok();
            }
            _ => check(self.reporter, text, yaml.span.clone()),
        }
    }

    fn scalar_with_code(&self, yaml: &Yaml, text: &str, scope: &Scope<'_>) -> Typed {
        let Some(fragments) = split(text) else {
            self.reporter.report(
                &yaml.span,
                "`${{` is never closed",
                "end it with `}}`; if it has ` #`, quote the value",
            );
            return unknown();
        };
        // A block scalar ends in a newline, which should not turn its one expression into text.
        if let [Fragment::Code(code)] | [Fragment::Code(code), Fragment::Text("\n")] = fragments[..]
        {
            return self.expression(code, &yaml.span, scope);
        }
        let pieces = fragments.into_iter().map(|fragment| match fragment {
            Fragment::Text(text) => Template::Constant(text.into()),
            Fragment::Code(text) => {
                let (template, _) = self.expression(text, &yaml.span, scope);
                if matches!(&template, Template::Expression(it) if matches!(&it.whole, Argument::Path(path) if scope.may_be_skipped(path))) {
                    let code = Code { reporter: self.reporter, text, within: yaml.span.clone() };
                    self.reporter.report(&code.whole(), "if that step is skipped, there is nothing to put in the text", "add a fallback with `??`");
                }
                template
            }
        });
        (Template::Text(pieces.collect()), Type::String)
    }

    fn expression(&self, text: &str, scalar: &Span, scope: &Scope<'_>) -> Typed {
        let mut code = Code { reporter: self.reporter, text, within: scalar.clone() };
        code.within = code.whole();
        let expression = match Expression::compile(text) {
            Ok(expression) => expression,
            Err(problem) => {
                let help = syntax_advice(&problem);
                self.reporter.report(&code.within, format!("invalid expression: {problem}"), help);
                return unknown();
            }
        };
        for reference in expression.uses.references.iter().take_while(|_| !self.reporter.is_full())
        {
            if let Err(bad) = scope.resolve(reference) {
                let is_hyphenated = bad.help.starts_with("`-`");
                code.report_bad(reference, bad);
                // What follows the hyphen is not a second mistake.
                if is_hyphenated {
                    break;
                }
            }
        }
        let ty = type_of(&expression, &code, scope);
        expression.uses.calls.iter().for_each(|call| code.check_call(call, &FUNCTIONS));
        for comparison in &expression.uses.comparisons {
            code.check_comparison(comparison, |reference| scope.resolve(reference).ok());
        }
        (Template::Expression(Box::new(expression)), ty)
    }
}

fn type_of_guess(value: &Value) -> Type {
    match value {
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int,
        Value::Float(_) => Type::Float,
        Value::String(_) => Type::String,
        _ => Type::Any,
    }
}
