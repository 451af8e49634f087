//! An expression as a small tree, from which `check` works out types.

use rhai::{AST, ASTFlags, ASTNode, Expr, FnCallExpr, FnPtr, Position, Stmt};

use super::{Name, Reference};
use crate::value::Type;

#[derive(Debug)]
pub(crate) enum Term {
    /// `()`, `[]` or `#{}`, which fit beside a value of any type.
    Empty,
    Literal(Type),
    Text(Name),
    Path(Reference),
    List(Vec<Term>),
    Map(Vec<(String, Term)>),
    /// A key of something that is not a path.
    Key(Box<Term>, Name),
    Index(Box<Term>, Box<Term>),
    /// An operator too. A method's receiver is its first argument.
    Call(String, Vec<Term>),
    Closure(Vec<String>, Box<Term>),
    /// One of the `results`: an `if`, a `switch` or a `??`.
    Either {
        conditions: Vec<Term>,
        results: Vec<Term>,
    },
    /// Something of an unknown type, with those of its parts that can be checked.
    Other(Vec<Term>),
}

impl Term {
    pub(super) fn of(ast: &AST) -> Self {
        Lowering(ast).block(ast.statements())
    }

    /// For a message.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.names().join("."),
            Self::Key(owner, key) => format!("{}.{}", owner.name(), key.text),
            Self::Index(owner, _) => format!("{}[…]", owner.name()),
            Self::Call(name, arguments) if name.starts_with(char::is_alphabetic) => {
                format!("{}.{name}(…)", arguments.first().map(Self::name).unwrap_or_default())
            }
            _ => "(…)".to_owned(),
        }
    }

    fn key(self, key: Name) -> Self {
        match self {
            Self::Path(mut path) => {
                path.path.push(key);
                Self::Path(path)
            }
            owner => Self::Key(Box::new(owner), key),
        }
    }
}

/// The tree holds the bodies of the closures.
struct Lowering<'a>(&'a AST);

impl Lowering<'_> {
    /// Statements are left alone, since one may declare a name anew.
    fn block(&self, statements: &[Stmt]) -> Term {
        match statements {
            [] => Term::Empty,
            [Stmt::Expr(only)] | [Stmt::Share(_), Stmt::Expr(only)] => self.term(only),
            [Stmt::FnCall(call, _)] => self.call(None, call),
            [Stmt::Block(block)] => self.block(block.statements()),
            [Stmt::If(flow, _)] => Term::Either {
                conditions: vec![self.term(&flow.expr)],
                results: [&flow.body, &flow.branch].map(|it| self.block(it.statements())).into(),
            },
            [Stmt::Switch(switch, _)] => {
                let cases = &switch.1.expressions;
                Term::Either {
                    conditions: self.all(cases.iter().map(|case| &case.lhs).chain([&switch.0])),
                    results: self.all(cases.iter().map(|case| &case.rhs)),
                }
            }
            _ => Term::Other(Vec::new()),
        }
    }

    fn all<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr>) -> Vec<Term> {
        expressions.into_iter().map(|it| self.term(it)).collect()
    }

    fn term(&self, expression: &Expr) -> Term {
        match expression {
            Expr::Unit(_) => Term::Empty,
            Expr::BoolConstant(..) => Term::Literal(Type::Bool),
            Expr::IntegerConstant(..) => Term::Literal(Type::Int),
            Expr::FloatConstant(..) => Term::Literal(Type::Float),
            Expr::StringConstant(text, at) => Term::Text(name(text, false, *at)),
            Expr::InterpolatedString(parts, _) => Term::Other(self.all(parts.iter())),
            Expr::Array(items, _) if items.is_empty() => Term::Empty,
            Expr::Array(items, _) => Term::List(self.all(items.iter())),
            Expr::Map(map, _) if map.0.is_empty() => Term::Empty,
            Expr::Map(map, _) => Term::Map(
                map.0.iter().map(|(key, it)| (key.name.to_string(), self.term(it))).collect(),
            ),
            Expr::Variable(details, _, at) => {
                Term::Path(Reference { root: name(&details.1, false, *at), path: Vec::new() })
            }
            Expr::DynamicConstant(..) => self.closure(expression, 0),
            Expr::Stmt(block) => self.block(block.statements()),
            Expr::FnCall(call, _) => self.call(None, call),
            Expr::Dot(link, ..) | Expr::Index(link, ..) => {
                self.chain(self.term(&link.lhs), expression)
            }
            Expr::And(parts, _) | Expr::Or(parts, _) => Term::Either {
                conditions: self.all(parts.iter()),
                results: vec![Term::Literal(Type::Bool)],
            },
            Expr::Coalesce(parts, _) => {
                Term::Either { conditions: Vec::new(), results: self.all(parts.iter()) }
            }
            _ => Term::Other(Vec::new()),
        }
    }

    fn call(&self, receiver: Option<Term>, call: &FnCallExpr) -> Term {
        match (&receiver, call.name.as_str(), &call.args[..]) {
            (None, "curry", [closure, captured @ ..]) => self.closure(closure, captured.len()),
            (_, name, arguments) => Term::Call(
                name.to_owned(),
                receiver.into_iter().chain(self.all(arguments)).collect(),
            ),
        }
    }

    /// rhai lists what a closure captures first among its parameters.
    fn closure(&self, constant: &Expr, captured: usize) -> Term {
        let closure = || {
            let Expr::DynamicConstant(constant, _) = constant else { return None };
            let pointer = constant.read_lock::<FnPtr>()?;
            let function = self.0.iter_fn_def().find(|it| it.name == pointer.fn_name())?;
            let parameters = function.params.iter().skip(captured).map(ToString::to_string);
            Some(Term::Closure(
                parameters.collect(),
                Box::new(self.block(&self.body_of(pointer.fn_name()))),
            ))
        };
        closure().unwrap_or(Term::Other(Vec::new()))
    }

    /// rhai shows a function's statements only to a walk.
    fn body_of(&self, function: &str) -> Vec<Stmt> {
        let (mut only, mut body) = (self.0.clone_functions_only(), Vec::new());
        only.retain_functions(|_, _, name, _| name == function);
        only.walk(&mut |nodes: &[ASTNode]| {
            if let [ASTNode::Stmt(outermost)] = nodes {
                body.push(Stmt::clone(outermost));
            }
            true
        });
        body
    }

    /// rhai nests a chain to the right: `a.b[c].d` is `a.(b[(c.d)])`.
    fn chain(&self, mut owner: Term, mut chain: &Expr) -> Term {
        while let Expr::Dot(link, flags, _) | Expr::Index(link, flags, _) = chain {
            let is_index = matches!(chain, Expr::Index(..));
            let ends = is_index && flags.contains(ASTFlags::BREAK);
            let (part, rest) = match &link.rhs {
                Expr::Dot(next, ..) | Expr::Index(next, ..) if !ends => {
                    (&next.lhs, Some(&link.rhs))
                }
                last => (last, None),
            };
            let optional = flags.contains(ASTFlags::NEGATED);
            owner = match part {
                Expr::Property(details, at) => owner.key(name(&details.2, optional, *at)),
                Expr::StringConstant(text, at) => owner.key(name(text, optional, *at)),
                Expr::MethodCall(call, _) => self.call(Some(owner), call),
                index => Term::Index(Box::new(owner), Box::new(self.term(index))),
            };
            let Some(rest) = rest else { break };
            chain = rest;
        }
        owner
    }
}

fn name(text: &str, optional: bool, position: Position) -> Name {
    Name { text: text.to_owned(), optional, position }
}
