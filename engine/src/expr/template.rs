//! A workflow value that may have expressions inside it.

use super::{Expression, Names, Reference};
use crate::value::{Secret, Value};

#[derive(Debug, Clone)]
pub(crate) enum Template {
    Constant(Value),
    /// Alone in a scalar: the result keeps its type.
    Expression(Box<Expression>),
    /// What `pass` names. It gives nothing where a part of the path holds nothing.
    Path(Vec<String>),
    /// Inside text: the results are formatted.
    Text(Vec<Template>),
    List(Vec<Template>),
    Map(Vec<(String, Template)>),
}

impl Template {
    /// Every name that it reads, as `["steps", "id", …]` or `["inputs", …]`.
    pub fn references(&self) -> Vec<Vec<&str>> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Path(names) => vec![names.iter().map(String::as_str).collect()],
            Self::Expression(expression) => {
                expression.uses.references.iter().map(Reference::names).collect()
            }
            Self::Text(parts) | Self::List(parts) => {
                parts.iter().flat_map(Self::references).collect()
            }
            Self::Map(entries) => entries.iter().flat_map(|(_, part)| part.references()).collect(),
        }
    }

    /// Results are data: nothing that comes out of here is looked at for `${{` again.
    pub fn evaluate(&self, names: &dyn Names) -> Result<Value, String> {
        let all = |templates: &[Self]| {
            templates.iter().map(|it| it.evaluate(names)).collect::<Result<Vec<_>, _>>()
        };
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Expression(expression) => expression.evaluate(names),
            Self::Path(path) => Ok(read(path, names).unwrap_or_default()),
            Self::List(items) => all(items).map(Value::List),
            Self::Map(entries) => (entries.iter())
                .map(|(key, template)| Ok((key.clone(), template.evaluate(names)?)))
                .collect::<Result<_, String>>()
                .map(Value::Map),
            Self::Text(pieces) => {
                let values = all(pieces)?;
                if let Some((Self::Expression(empty), _)) =
                    pieces.iter().zip(&values).find(|it| *it.1 == Value::Null)
                {
                    return Err(format!(
                        "`{}` gives nothing to put in the text; add a fallback with `??`",
                        empty.source
                    ));
                }
                Ok(match values.iter().any(|value| matches!(value, Value::Secret(_))) {
                    true => Value::Secret(Secret::join(values)),
                    false => Value::String(values.iter().map(Value::to_string).collect()),
                })
            }
        }
    }
}

fn read(path: &[String], names: &dyn Names) -> Option<Value> {
    let (start, keys) = match path {
        [root, id, keys @ ..] if root == "steps" => (names.step(id)?, keys),
        [root, keys @ ..] => (names.variable(root)?, keys),
        [] => return None,
    };
    keys.iter().try_fold(&*start, |value, key| value.get(key)).cloned()
}

#[derive(Debug, PartialEq)]
pub(crate) enum Fragment<'a> {
    Text(&'a str),
    Code(&'a str),
}

/// Cuts a scalar at its `${{ }}`. `None` means that one is never closed.
pub(crate) fn split(mut text: &str) -> Option<Vec<Fragment<'_>>> {
    let mut fragments = Vec::new();
    while let Some((before, rest)) = text.split_once("${{") {
        let end = end_of_code(rest)?;
        fragments.extend([Fragment::Text(before), Fragment::Code(rest[..end].trim())]);
        text = &rest[end + 2..];
    }
    fragments.push(Fragment::Text(text));
    fragments.retain(|fragment| *fragment != Fragment::Text(""));
    Some(fragments)
}

/// The closing `}}`: the first that is outside the expression's own strings and braces.
fn end_of_code(code: &str) -> Option<usize> {
    let (mut depth, mut quote) = (0_usize, None);
    let mut characters = code.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some('"' | '\''), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'' | '`') => quote = Some(character),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 && code[at..].starts_with("}}") => return Some(at),
            (None, '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    // An unbalanced quote or brace is rhai's to explain.
    code.rfind("}}")
}
