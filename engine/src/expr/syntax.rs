//! What a piece of rhai reads and calls. This is the only file that uses rhai's `internals`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use rhai::{AST, ASTFlags, ASTNode, Expr, FnCallExpr, Position, Stmt};

/// A variable, and the literal names that follow it up to the first computed part.
#[derive(Debug, Clone)]
pub(crate) struct Reference {
    pub root: Name,
    pub path: Vec<Name>,
}

#[derive(Debug, Clone)]
pub(crate) struct Name {
    pub text: String,
    /// Reached by `?.`.
    pub optional: bool,
    /// Characters from the start of the expression, if it is on the first line.
    pub column: Option<usize>,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub name: Name,
    /// The receiver of a method counts.
    pub arity: usize,
}

impl Reference {
    pub fn names(&self) -> Vec<&str> {
        std::iter::once(&self.root).chain(&self.path).map(|name| name.text.as_str()).collect()
    }
}

impl Name {
    fn new(text: &str, optional: bool, position: Position) -> Self {
        let column =
            position.position().filter(|_| position.line() == Some(1)).map(|column| column - 1);
        Self { text: text.to_owned(), optional, column }
    }
}

pub(super) fn uses(ast: &AST) -> (Vec<Reference>, Vec<Call>) {
    let (mut references, mut calls) = (Vec::new(), Vec::new());
    let mut call = |call: &FnCallExpr, receivers: usize, position: Position| {
        if !call.is_operator_call()
            && call.name != CAPTURE
            && call.name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        {
            calls.push(Call {
                name: Name::new(&call.name, false, position),
                arity: call.args.len() + receivers,
            });
        }
    };
    let parameters = closure_parameters(ast);
    ast.walk(&mut |nodes: &[ASTNode]| {
        match nodes {
            // What a closure captures is read again, by its whole path, in the closure's body.
            _ if captured(nodes).is_some() => {}
            [.., ASTNode::Expr(Expr::Variable(details, ..))]
                if parameters.contains(details.1.as_str()) => {}
            [ancestors @ .., ASTNode::Expr(variable @ Expr::Variable(details, _, position))] => {
                let path = chain_from(variable, ancestors)
                    .map(|chain| literal_path(chain).0)
                    .unwrap_or_default();
                references.push(Reference { root: Name::new(&details.1, false, *position), path });
            }
            [
                ..,
                ASTNode::Expr(Expr::FnCall(details, position))
                | ASTNode::Stmt(Stmt::FnCall(details, position)),
            ] => {
                call(details, 0, *position);
            }
            [.., ASTNode::Expr(Expr::MethodCall(details, position))] => call(details, 1, *position),
            _ => {}
        }
        true
    });
    (references, calls)
}

/// The call that rhai writes around a closure, to hand it the variables that it uses.
const CAPTURE: &str = "curry";

fn captured<'a>(nodes: &[ASTNode<'a>]) -> Option<&'a str> {
    match nodes {
        [
            ..,
            ASTNode::Expr(Expr::FnCall(call, _)) | ASTNode::Stmt(Stmt::FnCall(call, _)),
            ASTNode::Expr(Expr::Variable(details, ..)),
        ] if call.name == CAPTURE => Some(details.1.as_str()),
        _ => None,
    }
}

/// rhai lists a closure's captures among its parameters, so those from outside every closure are taken out.
fn closure_parameters(ast: &AST) -> BTreeSet<String> {
    let mut names: BTreeSet<String> =
        ast.iter_fn_def().flat_map(|it| &it.params).map(ToString::to_string).collect();
    for statement in ast.statements() {
        statement.walk(&mut Vec::new(), &mut |nodes: &[ASTNode]| {
            captured(nodes).map(|name| names.remove(name));
            true
        });
    }
    names
}

pub(super) fn is_path(ast: &AST) -> bool {
    let [Stmt::Expr(only)] = ast.statements() else { return false };
    match &**only {
        Expr::Variable(..) => true,
        Expr::Dot(link, ..) | Expr::Index(link, ..) => {
            matches!(link.lhs, Expr::Variable(..)) && literal_path(only).1
        }
        _ => false,
    }
}

/// The chain that starts at `variable`. rhai nests chains to the right, so in `list[i].name` the
/// variable `i` is also on the left of a dot, but that dot continues the chain of `list`.
fn chain_from<'a>(variable: &Expr, ancestors: &[ASTNode<'a>]) -> Option<&'a Expr> {
    let [earlier @ .., ASTNode::Expr(parent @ (Expr::Dot(link, ..) | Expr::Index(link, ..)))] =
        ancestors
    else {
        return None;
    };
    let continues = match earlier.last() {
        Some(ASTNode::Expr(Expr::Index(outer, flags, _))) => {
            std::ptr::eq(&outer.rhs, *parent) && !flags.contains(ASTFlags::BREAK)
        }
        _ => false,
    };
    (std::ptr::eq(&link.lhs, variable) && !continues).then_some(parent)
}

/// The leading literal names of a chain, and whether they are all of it.
fn literal_path(mut chain: &Expr) -> (Vec<Name>, bool) {
    let mut path = Vec::new();
    while let Expr::Dot(link, flags, _) | Expr::Index(link, flags, _) = chain {
        let ends = matches!(chain, Expr::Index(..)) && flags.contains(ASTFlags::BREAK);
        let (part, rest) = match &link.rhs {
            Expr::Dot(next, ..) | Expr::Index(next, ..) if !ends => (&next.lhs, Some(&link.rhs)),
            last => (last, None),
        };
        let optional = flags.contains(ASTFlags::NEGATED);
        match part {
            Expr::Property(details, position) => {
                path.push(Name::new(&details.2, optional, *position))
            }
            Expr::StringConstant(text, position) => path.push(Name::new(text, optional, *position)),
            _ => return (path, false),
        }
        let Some(rest) = rest else { break };
        chain = rest;
    }
    (path, true)
}

/// Every function that an expression can call, with the numbers of arguments that it takes.
pub(crate) fn known_arities() -> &'static BTreeMap<String, BTreeSet<usize>> {
    static ARITIES: LazyLock<BTreeMap<String, BTreeSet<usize>>> = LazyLock::new(|| {
        let registered = super::ENGINE.collect_fn_metadata(
            None,
            |function| Some((function.metadata.name.to_string(), function.metadata.num_params)),
            true,
        );
        // These are part of the interpreter, not of any package.
        let built_in =
            [("type_of", 1), ("contains", 2)].map(|(name, arity)| (name.to_owned(), arity));
        let mut arities = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, arity) in
            registered.into_iter().chain(built_in).filter(|(name, _)| name != "sleep")
        {
            arities.entry(name).or_default().insert(arity);
        }
        arities
    });
    &ARITIES
}
