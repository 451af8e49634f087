//! Secrets travel as references. Their text is filled in only as a step receives its inputs.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::Value;
use crate::Redactor;
use crate::redactor::SHORTEST_SECRET;

/// Text that includes secret inputs. It holds their names only, so it is safe to journal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(Vec<Part>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Text(String),
    Input(String),
}

impl Secret {
    pub(crate) fn input(name: &str) -> Self {
        Self(vec![Part::Input(name.to_owned())])
    }

    pub(crate) fn text(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }

    /// The values one after another. Those that are not secrets are formatted.
    pub(crate) fn join(values: impl IntoIterator<Item = Value>) -> Self {
        let parts = values.into_iter().flat_map(|value| match value {
            Value::Secret(Self(parts)) => parts,
            other => vec![Part::Text(other.to_string())],
        });
        Self(parts.collect())
    }
}

/// The text of a run's secret inputs, by name.
#[derive(Debug, Clone, Default)]
pub(crate) struct Secrets(BTreeMap<String, SecretString>);

impl Secrets {
    pub fn insert(&mut self, name: &str, text: String) {
        self.0.insert(name.to_owned(), text.into());
    }

    pub fn teach(&self, redactor: &Redactor) {
        self.0.values().for_each(|secret| redactor.add(secret.expose_secret()));
    }

    pub fn reveal(&self, secret: &Secret) -> Result<String, String> {
        let texts = secret.0.iter().map(|part| match part {
            Part::Text(text) => Ok(text.as_str()),
            Part::Input(name) => (self.0.get(name).map(ExposeSecret::expose_secret))
                .ok_or_else(|| format!("the secret input `{name}` was not given this time")),
        });
        texts.collect()
    }

    /// Makes what a step gave back safe to journal. A secret input that it repeats becomes a
    /// reference again, so later steps still get the whole text; any other known secret is masked.
    pub fn conceal(&self, value: Value, redactor: &Redactor) -> Value {
        match value {
            Value::String(text) => match self.split(&text, redactor).as_mut_slice() {
                [Part::Text(text)] => Value::String(std::mem::take(text)),
                parts => Value::Secret(Secret(parts.to_vec())),
            },
            Value::List(items) => {
                Value::List(items.into_iter().map(|item| self.conceal(item, redactor)).collect())
            }
            Value::Map(map) => {
                let entries = map
                    .into_iter()
                    .map(|(key, item)| (redactor.redact(&key), self.conceal(item, redactor)));
                Value::Map(entries.collect())
            }
            other => other,
        }
    }

    fn split(&self, text: &str, redactor: &Redactor) -> Vec<Part> {
        let longest = (self.0.iter().map(|(name, secret)| (name, secret.expose_secret())))
            .filter(|(_, secret)| secret.len() >= SHORTEST_SECRET && text.contains(secret))
            .max_by_key(|(_, secret)| secret.len());
        let Some((name, secret)) = longest else { return vec![Part::Text(redactor.redact(text))] };
        let mut parts = Vec::new();
        for between in text.split(secret) {
            parts.extend(self.split(between, redactor));
            parts.push(Part::Input(name.clone()));
        }
        parts.pop();
        parts
    }
}
