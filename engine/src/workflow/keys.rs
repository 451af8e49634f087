//! A YAML map whose keys have been checked.

use super::{Entry, Reporter, Shape, Span, Yaml};
use crate::suggestion::suggest;
use crate::value::{Type, Value};

pub(super) struct Keys<'a, 'r> {
    entries: &'a [Entry],
    pub reporter: &'r Reporter,
}

impl<'a, 'r> Keys<'a, 'r> {
    pub fn of(yaml: &'a Yaml, what: &str, allowed: &[&str], reporter: &'r Reporter) -> Self {
        let entries = entries(yaml, what, reporter);
        for Entry { key, span, .. } in
            entries.iter().filter(|entry| !allowed.contains(&entry.key.as_str()))
        {
            reporter.report(span, format!("unknown key `{key}` in {what}"), suggest(key, allowed));
        }
        Self { entries, reporter }
    }

    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&'a Yaml> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn require(&self, key: &str, owner: &Span, help: &str) -> Option<&'a Yaml> {
        if self.get(key).is_none() {
            self.reporter.report(owner, format!("`{key}` is missing"), help);
        }
        self.get(key)
    }

    /// Reports each of `keys` that is there. `owner` is what cannot have it.
    pub fn forbid(&self, keys: &[&str], owner: &str, help: &str) {
        for Entry { key, span, .. } in keys.iter().filter_map(|key| self.entry(key)) {
            self.reporter.report(span, format!("{owner} cannot have `{key}`"), help);
        }
    }

    pub fn map(&self, key: &str) -> &'a [Entry] {
        self.get(key).map_or(&[], |yaml| entries(yaml, &format!("`{key}`"), self.reporter))
    }

    /// One item needs no brackets.
    pub fn list(&self, key: &str) -> &'a [Yaml] {
        match self.get(key) {
            Some(Yaml { shape: Shape::List(items), .. }) => items,
            Some(Yaml { shape: Shape::Null, .. }) | None => &[],
            Some(item) => std::slice::from_ref(item),
        }
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.word(key).map(|word| word.text)
    }

    pub fn word(&self, key: &str) -> Option<Word<'a>> {
        let yaml = self.get(key)?;
        if yaml.text().is_none() {
            self.reporter.report(&yaml.span, format!("`{key}` must be text"), "");
        }
        Some(Word { text: yaml.text()?, span: &yaml.span })
    }

    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(|yaml| match yaml.literal(&Type::Bool) {
            Ok(flag) => flag == Value::Bool(true),
            Err(_) => {
                let message = format!("`{key}` must be true or false");
                self.reporter.report(&yaml.span, message, "it cannot be computed");
                false
            }
        })
    }

    /// Whether a key that has one possible value is there.
    pub fn says(&self, key: &str, only: &str) -> bool {
        self.word(key).is_some_and(|Word { text, span }| {
            if text != only {
                let message = format!("`{key}` cannot be `{text}`");
                self.reporter.report(
                    span,
                    message,
                    format!("write `{key}: {only}`, or leave it out"),
                );
            }
            text == only
        })
    }

    /// `optional: true` beside a name that starts with `kind:`.
    pub fn kind_may_lack(&self, name: Option<&str>) -> bool {
        let optional = self.flag("optional");
        if optional && !name.is_some_and(|name| name.starts_with(super::OF_THE_KIND)) {
            let help = "it says that a kind of cluster may lack what `kind:NAME` names; use `if` to skip a step";
            self.forbid(&["optional"], "what is not the kind's", help);
        }
        optional
    }
}

/// Text, and where it is written.
#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    pub text: &'a str,
    pub span: &'a Span,
}

fn entries<'a>(yaml: &'a Yaml, what: &str, reporter: &Reporter) -> &'a [Entry] {
    match &yaml.shape {
        Shape::Map(entries) => return entries,
        Shape::Null => {}
        _ => reporter.report(
            &yaml.span,
            format!("{what} must be a map"),
            "write `key: value` on each line, with no `-`",
        ),
    }
    &[]
}
