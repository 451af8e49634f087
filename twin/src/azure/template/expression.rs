//! The syntax of what stands between `[` and `]`.

/// Deeper nesting than any real template has; it keeps bad input from exhausting the stack.
const MAX_DEPTH: usize = 64;

pub(super) enum Expression<'a> {
    /// The text between the quotes, with its quotes still doubled.
    Text(&'a str),
    Integer(i64),
    Call(&'a str, Vec<Expression<'a>>),
    /// `value[index]`, or `value.name` with the name as text.
    Index(Box<Expression<'a>>, Box<Expression<'a>>),
}

pub(super) fn parse(source: &str) -> Result<Expression<'_>, String> {
    let mut parser = Parser { rest: source };
    let expression = parser.expression(0)?;
    if parser.rest.trim().is_empty() { Ok(expression) } else { Err(parser.expected("the end")) }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expression(&mut self, mut depth: usize) -> Result<Expression<'a>, String> {
        let mut value = self.primary(depth)?;
        loop {
            depth += 1;
            let index = if self.eat('.') {
                Expression::Text(self.word()?)
            } else if self.eat('[') {
                let index = self.expression(depth)?;
                self.expect(']')?;
                index
            } else {
                return Ok(value);
            };
            check_depth(depth)?;
            value = Expression::Index(Box::new(value), Box::new(index));
        }
    }

    fn primary(&mut self, depth: usize) -> Result<Expression<'a>, String> {
        check_depth(depth)?;
        if self.eat('\'') {
            return self.text();
        }
        let word = self.word()?;
        if let Ok(integer) = word.parse() {
            return Ok(Expression::Integer(integer));
        }
        self.expect('(')?;
        let mut arguments = Vec::new();
        while !self.eat(')') {
            if !arguments.is_empty() {
                self.expect(',')?;
            }
            arguments.push(self.expression(depth + 1)?);
        }
        Ok(Expression::Call(word, arguments))
    }

    fn text(&mut self) -> Result<Expression<'a>, String> {
        let mut end = 0;
        loop {
            end += self.rest[end..].find('\'').ok_or_else(|| self.expected("a closing quote"))?;
            if !self.rest[end + 1..].starts_with('\'') {
                let text = &self.rest[..end];
                self.rest = &self.rest[end + 1..];
                return Ok(Expression::Text(text));
            }
            end += 2;
        }
    }

    fn word(&mut self) -> Result<&'a str, String> {
        let rest = self.rest.trim_start();
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
        let (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        self.rest = rest;
        if word.is_empty() { Err(self.expected("a name or a number")) } else { Ok(word) }
    }

    fn eat(&mut self, token: char) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: char) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    fn expected(&self, what: &str) -> String {
        let left = self.rest.len();
        format!("Unable to parse language expression: expected {what}, {left} bytes from its end.")
    }
}

fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH { Err("The expression is nested too deeply.".to_owned()) } else { Ok(()) }
}
