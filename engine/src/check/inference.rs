//! Works out the type of an expression, and checks the keys that it reads on the way.
//!
//! A path that starts at a name of the workflow is checked with its [`Scope`]. This is for the keys
//! that follow an index or a call, and for those of a closure's parameters.

use super::code::Code;
use super::scope::{Scope, follow};
use crate::expr::{Expression, Name, Term};
use crate::value::{Field, Type};

/// `None` is the type of `()`, `[]` and `#{}`, which says nothing of what stands beside them.
type Inferred = Option<Type>;

const UNKNOWN: Inferred = Some(Type::Any);

pub(super) fn type_of(expression: &Expression, code: &Code<'_>, scope: &Scope<'_>) -> Type {
    let mut inference = Inference { expression, code, scope, parameters: Vec::new() };
    inference.term(&expression.tree()).unwrap_or(Type::Any)
}

/// What a value is if it has one of these types.
pub(super) fn either(types: impl IntoIterator<Item = Type>) -> Inferred {
    types.into_iter().reduce(|a, b| a.or(&b))
}

struct Inference<'a> {
    expression: &'a Expression,
    code: &'a Code<'a>,
    scope: &'a Scope<'a>,
    /// Of the closures around the term, the innermost last.
    parameters: Vec<(String, Inferred)>,
}

impl Inference<'_> {
    fn all(&mut self, terms: &[Term]) -> Vec<Inferred> {
        terms.iter().map(|it| self.term(it)).collect()
    }

    fn known(&mut self, term: &Term) -> Type {
        self.term(term).unwrap_or(Type::Any)
    }

    fn term(&mut self, term: &Term) -> Inferred {
        match term {
            Term::Empty => None,
            Term::Literal(ty) => Some(ty.clone()),
            Term::Text(_) => Some(Type::String),
            Term::Path(path) => {
                let Some((_, ty)) = self.parameters.iter().rfind(|it| it.0 == path.root.text)
                else {
                    return self.scope.resolve(path).ok().or(UNKNOWN);
                };
                let names = path.names();
                path.path.iter().enumerate().fold(ty.clone(), |ty, (at, key)| {
                    Some(self.key(&ty.unwrap_or(Type::Any), &names[..=at].join("."), key))
                })
            }
            Term::List(items) => list(either(self.all(items).into_iter().flatten())),
            Term::Map(entries) => {
                let fields = entries.iter().map(|(key, it)| Field::new(key, self.known(it)));
                Some(Type::Record(fields.collect()))
            }
            Term::Key(owner, key) => {
                let ty = self.known(owner);
                Some(self.key(&ty, &owner.name(), key))
            }
            Term::Index(owner, index) => {
                self.term(index);
                item_of(&self.known(owner))
            }
            Term::Call(name, arguments) => self.call(name, arguments),
            Term::Closure(..) => {
                self.applied(term, &[]);
                UNKNOWN
            }
            Term::Either { conditions, results } => {
                self.all(conditions);
                either(self.all(results).into_iter().flatten())
            }
            Term::Other(parts) => {
                self.all(parts);
                UNKNOWN
            }
        }
    }

    fn key(&self, owner: &Type, owner_name: &str, key: &Name) -> Type {
        follow(owner, &[owner_name, &key.text], 1).unwrap_or_else(|bad| {
            if !self.expression.uses.tested.contains(&key.text) {
                self.code.report(key, bad.message, bad.help);
            }
            Type::Any
        })
    }

    /// What a closure gives for these arguments.
    fn applied(&mut self, closure: &Term, arguments: &[Inferred]) -> Inferred {
        let Term::Closure(names, body) = closure else {
            self.term(closure);
            return UNKNOWN;
        };
        let outer = self.parameters.len();
        let arguments = arguments.iter().cloned().chain(std::iter::repeat(UNKNOWN));
        self.parameters.extend(names.iter().cloned().zip(arguments));
        let result = self.term(body);
        self.parameters.truncate(outer);
        result
    }

    fn call(&mut self, name: &str, arguments: &[Term]) -> Inferred {
        let [first, rest @ ..] = arguments else { return UNKNOWN };
        let receiver = self.term(first);
        if let (Some(Type::List(item)), [closure @ Term::Closure(..), more @ ..]) =
            (receiver.as_ref().map(Type::required), rest)
        {
            let more = self.all(more);
            return self.over_items(name, item, closure, more.into_iter().next().flatten());
        }
        let others = self.all(rest);
        match (name, receiver.as_ref().map(Type::required), &others[..]) {
            ("==" | "!=", ty, [other]) => {
                self.check_word(first, ty, &rest[0]);
                self.check_word(&rest[0], other.as_ref(), first);
                Some(Type::Bool)
            }
            ("<" | "<=" | ">" | ">=" | "!" | "contains" | "is_empty", ..) => Some(Type::Bool),
            ("+", None | Some(Type::List(_) | Type::Map(_) | Type::Record(_)), [other]) => {
                either(receiver.iter().chain(other).cloned())
            }
            ("get" | "pop" | "shift", Some(ty @ (Type::List(_) | Type::Map(_))), _) => item_of(ty),
            ("get", Some(record @ Type::Record(_)), _) => match rest {
                [Term::Text(key)] => record.entry(&key.text).cloned().or(UNKNOWN),
                _ => item_of(record),
            },
            ("extract", Some(Type::List(_)), _) => receiver,
            ("values", Some(ty @ (Type::Map(_) | Type::Record(_))), []) => list(item_of(ty)),
            ("keys", _, []) => list(Some(Type::String)),
            ("len", _, []) => Some(Type::Int),
            ("version", _, []) => Some(Type::Version),
            ("duration", _, []) => Some(Type::Duration),
            ("amount", _, []) => Some(Type::Amount),
            _ => UNKNOWN,
        }
    }

    /// A method of lists that takes a closure.
    fn over_items(
        &mut self,
        method: &str,
        item: &Type,
        closure: &Term,
        start: Inferred,
    ) -> Inferred {
        let item = Some(item.clone());
        // A map that is being built up has keys that its start lacks.
        let so_far = if let Some(Type::Record(_)) = start { UNKNOWN } else { start };
        let arguments = match method {
            "map" | "filter" | "find" | "find_map" | "some" | "all" | "index_of" | "retain"
            | "drain" => {
                vec![item.clone()]
            }
            "sort" | "sort_by" | "order" | "order_by" | "dedup" => vec![item.clone(), item.clone()],
            "reduce" | "reduce_rev" => vec![so_far.clone(), item.clone()],
            _ => Vec::new(),
        };
        let result = self.applied(closure, &arguments);
        match method {
            "map" => list(result),
            "filter" | "order" | "order_by" => list(item),
            "find" => item,
            "find_map" => result,
            "some" | "all" => Some(Type::Bool),
            "reduce" | "reduce_rev" => either(so_far.into_iter().chain(result)),
            _ => UNKNOWN,
        }
    }

    fn check_word(&self, term: &Term, ty: Option<&Type>, other: &Term) {
        if let (Some(ty), Term::Text(word)) = (ty, other) {
            self.code.check_word(&term.name(), ty, word);
        }
    }
}

fn list(item: Inferred) -> Inferred {
    Some(Type::List(Box::new(item.unwrap_or(Type::Any))))
}

/// What a computed index finds.
fn item_of(owner: &Type) -> Inferred {
    match owner.required() {
        Type::List(item) | Type::Map(item) => Some(Type::clone(item)),
        Type::Record(fields) => either(fields.iter().map(|it| it.ty.clone())).or(UNKNOWN),
        _ => UNKNOWN,
    }
}
