//! Checks what a piece of rhai calls and compares, and finds the place of a mistake in its file.

use rhai::Position;

use super::scope::BadName;
use crate::expr::{Argument, Arities, Call, Name, Reference, objection_to_text};
use crate::suggestion::{OTHER_FUNCTIONS, suggest, suggest_or};
use crate::value::Type;
use crate::workflow::{Reporter, Span};

/// An expression or a script, somewhere in the reporter's file.
pub(super) struct Code<'a> {
    pub reporter: &'a Reporter,
    pub text: &'a str,
    /// The scalar that holds it, or the whole file.
    pub within: Span,
}

impl Code<'_> {
    /// Escapes and folded lines can make the code differ from the file; then all of it is marked.
    pub fn whole(&self) -> Span {
        self.written().find(self.text).map_or(self.within.clone(), |at| self.span(at, self.text))
    }

    /// Where `word` stands closest to `position`.
    pub fn place(&self, position: Position, word: &str) -> Span {
        let found = || {
            let (mut start, mut line) = (0, "");
            for next in self.text.lines().take(position.line()?) {
                start += line.len();
                start += self.written()[start..].find(next)?;
                line = next;
            }
            let column =
                line.char_indices().nth(position.position()? - 1).map_or(line.len(), |it| it.0);
            let matches = line.match_indices(word).map(|(at, _)| at);
            let at = matches.min_by_key(|at| at.abs_diff(column))?;
            Some(self.span(start + at, word))
        };
        found().unwrap_or_else(|| self.whole())
    }

    pub fn report(&self, name: &Name, message: impl Into<String>, help: impl Into<String>) {
        self.reporter.report(&self.place(name.position, &name.text), message, help);
    }

    pub fn report_bad(&self, reference: &Reference, bad: BadName) {
        self.report(reference.name(bad.at), bad.message, bad.help);
    }

    pub fn check_call(&self, call: &Call, functions: &Arities) {
        let (name, arity) = (&call.name.text, call.arity());
        match functions.get(name) {
            Some(arities) if arities.contains(&arity) => {
                for argument in &call.arguments {
                    if let Argument::Text(text) = argument
                        && let Some(problem) = objection_to_text(name, &text.text)
                    {
                        self.report(text, problem, "");
                    }
                }
            }
            Some(arities) => {
                let counts = arities.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ");
                let noun = if counts == "1" { "argument" } else { "arguments" };
                let help = if call.is_method { "in `x.f(y)`, `x` counts as one" } else { "" };
                self.report(
                    &call.name,
                    format!("`{name}` takes {counts} {noun}, not {arity}"),
                    help,
                );
            }
            None if self.reporter.is_full() => {}
            None => self.report(
                &call.name,
                format!("unknown function `{name}`"),
                suggest_or(name, functions.keys(), OTHER_FUNCTIONS),
            ),
        }
    }

    /// Comparing unlike types is an error at run time, so where both are known it is one now.
    pub fn check_comparison(
        &self,
        comparison: &Call,
        type_of: impl Fn(&Reference) -> Option<Type>,
    ) {
        if let [Argument::Path(path), Argument::Text(word)]
        | [Argument::Text(word), Argument::Path(path)] = &comparison.arguments[..]
            && let Some(ty) = type_of(path)
        {
            self.check_word(&path.names().join("."), &ty, word);
        }
        let kind = |argument: &Argument| {
            let ty = match argument {
                Argument::Text(_) => Type::String,
                Argument::Literal(ty) => ty.clone(),
                Argument::Path(reference) => type_of(reference)?,
                Argument::Map { .. } | Argument::Computed => return None,
            };
            match ty.required() {
                Type::Int | Type::Float => Some(Type::Float),
                Type::String | Type::Path | Type::Choice(_) => Some(Type::String),
                exact @ (Type::Bool | Type::Version | Type::Duration | Type::Amount) => {
                    Some(exact.clone())
                }
                _ => None,
            }
        };
        let [Some(a), Some(b)] = &Vec::from_iter(comparison.arguments.iter().map(kind))[..] else {
            return;
        };
        let help = match (a, b) {
            _ if a == b => return,
            (Type::Version, _) | (_, Type::Version) => "make a version with version(\"1.30\")",
            (Type::Duration, _) | (_, Type::Duration) => "make a duration with duration(\"5m\")",
            (Type::Amount, _) | (_, Type::Amount) => {
                "make an amount with amount(\"33%\"), or a count with `.of(total)`"
            }
            (Type::Bool, _) | (_, Type::Bool) => "write true and false without quotes",
            _ => "read a number from text with `parse_int` or `parse_float`",
        };
        self.report(
            &comparison.name,
            format!("cannot compare {} with {}", a.with_article(), b.with_article()),
            help,
        );
    }

    /// What is one of a few words is never equal to another.
    pub fn check_word(&self, what: &str, ty: &Type, word: &Name) {
        if let Type::Choice(words) = ty.required()
            && !words.contains(&word.text)
        {
            let message = format!("`{what}` is never \"{}\"", word.text);
            self.report(word, message, suggest(&word.text, words));
        }
    }

    fn written(&self) -> &str {
        self.reporter.text.get(self.within.clone()).unwrap_or_default()
    }

    fn span(&self, at: usize, word: &str) -> Span {
        self.within.start + at..self.within.start + at + word.len()
    }
}

pub(super) fn syntax_advice(problem: &str) -> &'static str {
    match problem {
        _ if problem.contains("'import'") || problem.contains("'eval'") => {
            "a script reads no files and runs no text as code; pass values in `args`"
        }
        _ if problem.starts_with("Invalid character") => {
            "text goes in double quotes; single ones hold one character"
        }
        _ if problem.contains("keyword") => {
            "rhai reserves this word; give a variable another name, and put a key of `#{ }` in quotes"
        }
        _ if problem.contains(['“', '”', '‘', '’']) => {
            "this is a typographic quote; write `\"`"
        }
        _ => "",
    }
}
