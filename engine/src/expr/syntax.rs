//! What a piece of rhai reads and calls. Only this file, `tree` and `keys` use rhai's `internals`.

use std::collections::{BTreeMap, BTreeSet};

use rhai::{AST, ASTFlags, ASTNode, Engine, Expr, FnAccess, FnCallExpr, FnPtr, Position, Stmt};

use crate::value::Type;

/// The call that rhai writes around a closure, to hand it the variables that it uses.
const CAPTURE: &str = "curry";
const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

/// A variable, and the literal names that follow it up to the first computed part.
#[derive(Debug, Clone)]
pub(crate) struct Reference {
    pub root: Name,
    pub path: Vec<Name>,
}

#[derive(Debug, Clone)]
pub(crate) struct Name {
    /// With its module, as in `kube::get`.
    pub text: String,
    /// Reached by `?.`.
    pub optional: bool,
    pub position: Position,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub name: Name,
    pub is_method: bool,
    /// Without the receiver of a method.
    pub arguments: Vec<Argument>,
}

/// What can be told of an argument without running it.
#[derive(Debug, Clone)]
pub(crate) enum Argument {
    Text(Name),
    Map { entries: Vec<(Name, Argument)> },
    Literal(Type),
    Path(Reference),
    Computed,
}

/// What some statements read and call, with the closures in them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Uses {
    pub references: Vec<Reference>,
    pub calls: Vec<Call>,
    pub comparisons: Vec<Call>,
    /// By `let`, `const`, `for` or `catch`.
    pub declared: BTreeSet<String>,
    pub constants: BTreeSet<String>,
    pub assigned: BTreeSet<String>,
    /// Each `false` that looks like a verdict, but is not returned.
    pub dropped: Vec<Position>,
    /// Those that are returned only if no statement follows.
    maybe_dropped: Vec<Position>,
    /// The keys of map literals, which may hold functions.
    pub keys: BTreeSet<String>,
    /// The keys that are tested for, as in `"key" in map`.
    pub tested: BTreeSet<String>,
}

/// A function that a script defines.
#[derive(Debug, Clone)]
pub(crate) struct Definition {
    pub name: String,
    pub parameters: Vec<String>,
    pub private: bool,
    pub uses: Uses,
}

impl Reference {
    pub fn names(&self) -> Vec<&str> {
        std::iter::once(&self.root).chain(&self.path).map(|name| name.text.as_str()).collect()
    }

    /// Its names are counted from 0.
    pub fn name(&self, at: usize) -> &Name {
        at.checked_sub(1).and_then(|index| self.path.get(index)).unwrap_or(&self.root)
    }
}

impl Name {
    fn new(text: &str, optional: bool, position: Position) -> Self {
        Self { text: text.to_owned(), optional, position }
    }

    fn within(module: impl ToString, name: &str, position: Position) -> Self {
        match module.to_string().trim_end_matches(':') {
            "" => Self::new(name, false, position),
            module => Self::new(&format!("{module}::{name}"), false, position),
        }
    }
}

impl Call {
    /// The receiver of a method counts.
    pub fn arity(&self) -> usize {
        self.arguments.len() + usize::from(self.is_method)
    }
}

impl Uses {
    /// Of what is outside every function.
    pub fn of(ast: &AST) -> Self {
        Self::of_part(&ast.clone_statements_only(), ast)
    }

    fn of_function(name: &str, arity: usize, ast: &AST) -> Self {
        // `clone_functions_only_filtered` would be shorter, but ignores its filter.
        let mut part = ast.clone_functions_only();
        part.retain_functions(|_, _, other, count| (other, count) == (name, arity));
        Self::of_part(&part, ast)
    }

    fn of_part(part: &AST, whole: &AST) -> Self {
        let mut uses = Self::default();
        part.walk(&mut |nodes: &[ASTNode]| {
            uses.visit(nodes, whole);
            true
        });
        uses
    }

    fn visit(&mut self, nodes: &[ASTNode], ast: &AST) {
        let Some((node, ancestors)) = nodes.split_last() else { return };
        if ancestors.is_empty() {
            self.dropped.append(&mut self.maybe_dropped);
        }
        let captures =
            match ancestors.last() {
                Some(
                    ASTNode::Expr(Expr::FnCall(call, _)) | ASTNode::Stmt(Stmt::FnCall(call, _)),
                ) if call.name == CAPTURE => call.args.len().saturating_sub(1),
                _ => 0,
            };
        match node {
            // What a closure captures is read again, by its whole path, in the closure's body.
            ASTNode::Expr(Expr::Variable(..)) if captures > 0 => {}
            ASTNode::Expr(variable @ Expr::Variable(..)) => {
                self.references.extend(reference(variable, chain_from(variable, ancestors)));
            }
            ASTNode::Expr(Expr::DynamicConstant(constant, _)) => {
                if let Some(closure) = constant.read_lock::<FnPtr>() {
                    self.enter(closure.fn_name(), captures, ast);
                }
            }
            ASTNode::Expr(Expr::FnCall(call, position))
            | ASTNode::Stmt(Stmt::FnCall(call, position)) => self.call(call, false, *position),
            ASTNode::Expr(Expr::MethodCall(call, position)) => self.call(call, true, *position),
            ASTNode::Expr(Expr::Map(map, _)) => {
                self.keys.extend(map.0.iter().map(|(key, _)| key.name.to_string()));
            }
            ASTNode::Stmt(Stmt::Expr(value)) if matches!(**value, Expr::BoolConstant(false, _)) => {
                match is_dropped(nodes) {
                    Some(true) => self.dropped.push(value.position()),
                    None => self.maybe_dropped.push(value.position()),
                    Some(false) => {}
                }
            }
            ASTNode::Stmt(Stmt::Var(variable, flags, _)) => {
                let name = variable.0.name.to_string();
                self.constants.extend(flags.contains(ASTFlags::CONSTANT).then(|| name.clone()));
                self.declared.insert(name);
            }
            ASTNode::Stmt(Stmt::For(looping, _)) => {
                let names = [Some(&looping.0), looping.1.as_ref()].into_iter().flatten();
                self.declared.extend(names.map(|it| it.name.to_string()));
            }
            ASTNode::Stmt(Stmt::TryCatch(flow, _)) => {
                self.declared.extend(reference(&flow.expr, None).map(|it| it.root.text));
            }
            ASTNode::Stmt(Stmt::Assignment(assignment)) => {
                let target = match &assignment.1.lhs {
                    Expr::Dot(link, ..) | Expr::Index(link, ..) => &link.lhs,
                    variable => variable,
                };
                self.assigned.extend(reference(target, None).map(|it| it.root.text));
            }
            _ => {}
        }
    }

    /// rhai lists a closure's captures first among its parameters.
    fn enter(&mut self, closure: &str, captures: usize, ast: &AST) {
        let Some(closure) = ast.iter_fn_def().find(|it| it.name == closure) else { return };
        let inner = Self::of_function(&closure.name, closure.params.len(), ast);
        let is_outer = |it: &Reference| {
            closure.params.iter().skip(captures).all(|own| *own != it.root.text)
                && !inner.declared.contains(&it.root.text)
        };
        let is_of_outer = |comparison: &&Call| {
            comparison.arguments.iter().all(|it| !matches!(it, Argument::Path(it) if !is_outer(it)))
        };
        self.references.extend(inner.references.iter().filter(|it| is_outer(it)).cloned());
        self.comparisons.extend(inner.comparisons.iter().filter(is_of_outer).cloned());
        self.calls.extend(inner.calls);
        self.dropped.extend(inner.dropped);
        self.assigned.extend(inner.assigned);
        self.keys.extend(inner.keys);
        self.tested.extend(inner.tested);
    }

    fn call(&mut self, call: &FnCallExpr, is_method: bool, position: Position) {
        if let ("contains", [.., Expr::StringConstant(key, _)]) =
            (call.name.as_str(), &call.args[..])
        {
            self.tested.insert(key.to_string());
        }
        let is_named = call.name.starts_with(|first: char| first.is_alphabetic() || first == '_');
        let list = match call.name.as_str() {
            operator if COMPARISONS.contains(&operator) => &mut self.comparisons,
            name if is_named && name != CAPTURE && !call.is_operator_call() => &mut self.calls,
            _ => return,
        };
        list.push(Call {
            name: Name::within(&call.namespace, &call.name, position),
            is_method,
            arguments: call.args.iter().map(argument).collect(),
        });
    }
}

/// In the order of their names.
pub(crate) fn definitions(ast: &AST) -> Vec<Definition> {
    let named = ast.iter_fn_def().filter(|it| !it.name.contains('$'));
    let mut definitions = Vec::from_iter(named.map(|it| Definition {
        name: it.name.to_string(),
        parameters: it.params.iter().map(ToString::to_string).collect(),
        private: it.access == FnAccess::Private,
        uses: Uses::of_function(&it.name, it.params.len(), ast),
    }));
    definitions.sort_by(|a, b| a.name.cmp(&b.name));
    definitions
}

/// Where it first does more than define functions and variables.
pub(crate) fn first_statement(ast: &AST) -> Option<Position> {
    let mut statements = ast.statements().iter();
    statements
        .find(|statement| !matches!(statement, Stmt::Var(..) | Stmt::Noop(_)))
        .map(Stmt::position)
}

fn reference(variable: &Expr, chain: Option<&Expr>) -> Option<Reference> {
    let Expr::Variable(details, _, position) = variable else { return None };
    let path = chain.map(|chain| literal_path(chain).0).unwrap_or_default();
    Some(Reference { root: Name::within(&details.2, &details.1, *position), path })
}

fn argument(expression: &Expr) -> Argument {
    let path = match expression {
        Expr::StringConstant(text, position) => {
            return Argument::Text(Name::new(text, false, *position));
        }
        Expr::Map(map, _) => {
            let entries = map
                .0
                .iter()
                .map(|(key, value)| (Name::new(&key.name, false, key.pos), argument(value)));
            return Argument::Map { entries: entries.collect() };
        }
        Expr::BoolConstant(..) => return Argument::Literal(Type::Bool),
        Expr::IntegerConstant(..) => return Argument::Literal(Type::Int),
        Expr::FloatConstant(..) => return Argument::Literal(Type::Float),
        Expr::Dot(link, ..) | Expr::Index(link, ..) if literal_path(expression).1 => {
            reference(&link.lhs, Some(expression))
        }
        other => reference(other, None),
    };
    path.map_or(Argument::Computed, Argument::Path)
}

pub(super) fn whole(ast: &AST) -> Argument {
    if let [Stmt::Expr(only)] = ast.statements() { argument(only) } else { Argument::Computed }
}

/// Whether the value of the last of `nodes` goes nowhere, judging by the statements around it.
fn is_dropped(nodes: &[ASTNode]) -> Option<bool> {
    let [.., ASTNode::Stmt(parent), ASTNode::Stmt(child)] = nodes else {
        // At the top, it depends on what follows.
        return (nodes.len() > 1).then_some(false);
    };
    let ends = |block: &[Stmt]| block.last().is_some_and(|last| std::ptr::eq(last, *child));
    let is_passed_up = match parent {
        Stmt::If(flow, _) | Stmt::TryCatch(flow, _) => {
            ends(flow.body.statements()) || ends(flow.branch.statements())
        }
        Stmt::Block(block) => ends(block.statements()),
        _ => false,
    };
    if is_passed_up { is_dropped(&nodes[..nodes.len() - 1]) } else { Some(true) }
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

/// For each function, the numbers of arguments that it takes.
pub(crate) type Arities = BTreeMap<String, BTreeSet<usize>>;

pub(crate) fn arities_of(engine: &Engine) -> Arities {
    let registered = engine.collect_fn_metadata(
        None,
        |function| Some((function.metadata.name.to_string(), function.metadata.num_params)),
        true,
    );
    // These are part of the interpreter, not of any package.
    let built_in =
        [("type_of", 1), ("contains", 2), ("Fn", 1), ("is_def_var", 1), ("is_def_fn", 2)];
    let built_in = built_in.into_iter().chain((1..=8).map(|arity| ("call", arity)));
    let mut arities = Arities::new();
    for (name, arity) in
        registered.into_iter().chain(built_in.map(|(name, n)| (name.to_owned(), n)))
    {
        arities.entry(name).or_default().insert(arity);
    }
    arities.retain(|name, _| name.starts_with(char::is_alphabetic) && !name.contains('$'));
    arities
}
