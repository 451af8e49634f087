//! Checks a value against the type that it is given to.

use super::loader::Checker;
use super::scope::Scope;
use crate::expr::{Expression, Fragment, Name, Template, known_arities, split};
use crate::suggestion::suggest;
use crate::value::{Field, Type, Value};
use crate::workflow::{Entry, Shape, Span, Yaml, relative_to};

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
            (Shape::Scalar { text, .. }, Type::Script | Type::ScriptFile) => {
                self.script(yaml, text, wanted.required())
            }
            (Shape::Scalar { text, .. }, _) if text.contains("${{") => {
                let (template, ty) = self.scalar_with_code(yaml, text, scope);
                if wanted.may_accept(&ty) {
                    (template, ty)
                } else {
                    mismatch(&ty.with_article(), "")
                }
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
                let items = items.iter().map(|item| self.value(item, wanted.element(), scope).0);
                (Template::List(items.collect()), Type::List(Box::new(Type::Any)))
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
    pub fn map(
        &self,
        entries: &[Entry],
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
        for Field { name, ty, description, .. } in
            wanted.fields().iter().filter(|field| field.required)
        {
            let misspelt = advised.contains(&suggest(name, [name]));
            if !misspelt && entries.iter().all(|entry| entry.key != *name) {
                let help = format!("give it {}. {description}", ty.with_article());
                self.reporter.report(
                    owner,
                    format!("the {noun} `{name}` is missing"),
                    help.trim_end(),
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
            Type::ScriptFile => self.loader.read(&relative_to(&self.reporter.file, text)),
            _ => Ok(text.to_owned()),
        };
        let checked = source.and_then(|source| match crate::script::check(&source) {
            Ok(()) => Ok(source),
            Err(problem) => Err((format!("invalid script: {problem}"), String::new())),
        });
        checked
            .map(|source| (Template::Constant(Value::String(source)), Type::String))
            .unwrap_or_else(|(message, help)| {
                self.reporter.report(&yaml.span, message, help);
                unknown()
            })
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
            Fragment::Code(code) => self.expression(code, &yaml.span, scope).0,
        });
        (Template::Text(pieces.collect()), Type::String)
    }

    fn expression(&self, code: &str, scalar: &Span, scope: &Scope<'_>) -> Typed {
        // Escapes and folded lines can make the code differ from the file; then the whole scalar is marked.
        let written = self.reporter.text.get(scalar.clone()).unwrap_or_default();
        let start = written.find(code).map(|offset| scalar.start + offset);
        let whole = start.map_or(scalar.clone(), |start| start..start + code.len());
        let place = |name: &Name| {
            let from =
                name.column.and_then(|column| code.char_indices().nth(column)).map(|(at, _)| at);
            let at = start
                .zip(from)
                .and_then(|(start, from)| Some(start + from + code[from..].find(&name.text)?));
            at.map_or(whole.clone(), |at| at..at + name.text.len())
        };
        let expression = match Expression::compile(code) {
            Ok(expression) => expression,
            Err(problem) => {
                let help = if problem.contains("keyword") {
                    "reach a name that rhai reserves as `x[\"name\"]`"
                } else {
                    ""
                };
                self.reporter.report(&whole, format!("invalid expression: {problem}"), help);
                return unknown();
            }
        };
        let mut ty = Type::Any;
        for reference in &expression.references {
            match scope.resolve(reference) {
                Ok(found) if expression.is_path => ty = found,
                Ok(_) => {}
                Err(bad) => {
                    let name = bad
                        .at
                        .checked_sub(1)
                        .map_or(&reference.root, |index| &reference.path[index]);
                    self.reporter.report(&place(name), bad.message, &bad.help);
                    // What follows the hyphen is not a second mistake.
                    if bad.help.starts_with("`-`") {
                        break;
                    }
                }
            }
        }
        for call in &expression.calls {
            let name = &call.name.text;
            match known_arities().get(name) {
                Some(arities) if arities.contains(&call.arity) => {}
                Some(arities) => {
                    let counts =
                        arities.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ");
                    let noun = if counts == "1" { "argument" } else { "arguments" };
                    let message = format!("`{name}` takes {counts} {noun}, not {}", call.arity);
                    self.reporter.report(
                        &place(&call.name),
                        message,
                        "in `x.f(y)`, `x` counts as one",
                    );
                }
                None => {
                    let help = suggest(
                        name,
                        known_arities().keys().filter(|it| it.starts_with(char::is_alphabetic)),
                    );
                    self.reporter.report(
                        &place(&call.name),
                        format!("unknown function `{name}`"),
                        help,
                    );
                }
            }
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
