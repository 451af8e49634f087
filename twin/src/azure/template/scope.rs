//! Evaluating a template's values against its parameters and variables.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::expression::{Expression, parse};
use super::{PRINCIPAL_OF, TemplateError, functions, parameters, typed_path};
use crate::azure::AzureDescription;
use crate::json::Lookup;

/// Longer than any real chain of variables; a circle reaches it at once.
const MAX_CHAIN: usize = 32;

pub(super) struct Scope<'a> {
    target: &'a AzureDescription,
    template: &'a Value,
    given: &'a Value,
    known: BTreeMap<(Section, String), Value>,
    chain: usize,
    /// The name and round of the copy loop being expanded.
    pub copy: Option<(String, i64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Parameters,
    Variables,
}

impl<'a> Scope<'a> {
    pub fn new(target: &'a AzureDescription, template: &'a Value, given: &'a Value) -> Self {
        Self { target, template, given, known: BTreeMap::new(), chain: 0, copy: None }
    }

    /// The value with every expression in it evaluated.
    pub fn resolve(&mut self, value: &Value) -> Result<Value, TemplateError> {
        match value {
            Value::String(text) => self.resolve_text(text),
            Value::Array(items) => items.iter().map(|item| self.resolve(item)).collect(),
            Value::Object(members) if members.get("copy").is_some_and(Value::is_array) => {
                Err(TemplateError::NotModelled("copy loops over properties".to_owned()))
            }
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| {
                    Ok((self.resolve_text(key)?.text().to_owned(), self.resolve(member)?))
                })
                .collect(),
            other => Ok(other.clone()),
        }
    }

    pub fn named(&mut self, section: Section, name: &str) -> Result<Value, TemplateError> {
        let key = (section, name.to_lowercase());
        if let Some(value) = self.known.get(&key) {
            return Ok(value.clone());
        }
        if self.chain == MAX_CHAIN {
            return Err(format!("The value '{name}' is part of a circular reference.").into());
        }
        self.chain += 1;
        // A loop's index means nothing inside a variable.
        let copy = self.copy.take();
        let value = match section {
            Section::Parameters => self.parameter(name),
            Section::Variables => match self.template.field("variables").field(name) {
                Value::Null => Err(format!("The template variable '{name}' is not found.").into()),
                definition => self.resolve(definition),
            },
        };
        self.copy = copy;
        self.chain -= 1;
        let value = value?;
        self.known.insert(key, value.clone());
        Ok(value)
    }

    fn parameter(&mut self, name: &str) -> Result<Value, TemplateError> {
        let declaration = self.template.field("parameters").field(name);
        if declaration.is_null() {
            return Err(format!("The template parameter '{name}' is not found.").into());
        }
        let entry = self.given.field(name);
        let secret = parameters::from_key_vault(entry);
        let given = secret.as_ref().unwrap_or(entry.field("value"));
        let value = match (given, declaration.field("defaultValue")) {
            (Value::Null, Value::Null) => {
                let message =
                    format!("The value for the template parameter '{name}' is not provided.");
                return Err(message.into());
            }
            (Value::Null, default) => self.resolve(default)?,
            (given, _) => given.clone(),
        };
        parameters::check_value(name, declaration, &value)?;
        Ok(value)
    }

    fn resolve_text(&mut self, text: &str) -> Result<Value, TemplateError> {
        match text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
            Some(escaped) if escaped.starts_with('[') => Ok(json!(text[1..])),
            Some(source) => self.evaluate(&parse(source)?),
            None => Ok(json!(text)),
        }
    }

    fn evaluate(&mut self, expression: &Expression<'_>) -> Result<Value, TemplateError> {
        match expression {
            Expression::Text(text) => Ok(Value::String(text.replace("''", "'"))),
            Expression::Integer(integer) => Ok(json!(integer)),
            Expression::Index(value, at) => index(&self.evaluate(value)?, &self.evaluate(at)?),
            Expression::Call(name, arguments) => match (&*name.to_lowercase(), &arguments[..]) {
                ("if", [condition, then, otherwise]) => match self.evaluate(condition)? {
                    Value::Bool(holds) => self.evaluate(if holds { then } else { otherwise }),
                    _ => Err("The condition of 'if' must be a boolean.".to_owned().into()),
                },
                (name, _) => {
                    let arguments = arguments.iter().map(|argument| self.evaluate(argument));
                    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
                    self.call(name, &arguments)
                }
            },
        }
    }

    fn call(&mut self, name: &str, arguments: &[Value]) -> Result<Value, TemplateError> {
        let target = self.target;
        match (name, arguments) {
            ("parameters", [Value::String(name)]) => self.named(Section::Parameters, name),
            ("variables", [Value::String(name)]) => self.named(Section::Variables, name),
            ("copyindex", _) => self.copy_index(arguments),
            ("resourceid", _) => self.resource_id(arguments),
            ("resourcegroup", []) => Ok(json!({
                "id": target.group_id(), "name": target.resource_group, "location": target.location,
            })),
            ("subscription", []) => Ok(json!({
                "id": format!("/subscriptions/{}", target.subscription),
                "subscriptionId": target.subscription,
                "tenantId": target.tenant,
            })),
            ("reference", [Value::String(resource), version @ ..]) => {
                let later = || TemplateError::RunTimeValue {
                    resource: resource.clone(),
                    outside: !version.is_empty(),
                };
                run_time_state(resource, version).ok_or_else(later)
            }
            _ => functions::call(name, arguments),
        }
    }

    fn copy_index(&self, arguments: &[Value]) -> Result<Value, TemplateError> {
        let index = self.copy.as_ref().and_then(|(name, round)| {
            let offset = match arguments {
                [Value::String(asked), rest @ ..] if asked.eq_ignore_ascii_case(name) => rest,
                all => all,
            };
            match offset {
                [] => Some(*round),
                [offset] => round.checked_add(offset.as_i64()?),
                _ => None,
            }
        });
        let misuse = "The function 'copyIndex' needs a copy loop, and an integer as its offset.";
        index.map(Value::from).ok_or_else(|| misuse.to_owned().into())
    }

    fn resource_id(&self, arguments: &[Value]) -> Result<Value, TemplateError> {
        let invalid = || "The arguments of the function 'resourceId' are not valid.".to_owned();
        let texts: Vec<&str> =
            arguments.iter().map(Value::as_str).collect::<Option<_>>().ok_or_else(invalid)?;
        let type_at = texts.iter().position(|text| text.contains('/')).ok_or_else(invalid)?;
        let (subscription, group) = match texts[..type_at] {
            [] => (&*self.target.subscription, &*self.target.resource_group),
            [group] => (&*self.target.subscription, group),
            [subscription, group] => (subscription, group),
            _ => return Err(invalid().into()),
        };
        let path =
            typed_path(texts[type_at], &texts[type_at + 1..].join("/")).ok_or_else(invalid)?;
        Ok(json!(format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/{path}")))
    }
}

fn index(value: &Value, at: &Value) -> Result<Value, TemplateError> {
    let found = match (value, at) {
        (Value::Array(items), Value::Number(position)) => {
            position.as_u64().and_then(|position| items.get(usize::try_from(position).ok()?))
        }
        (Value::Object(_), Value::String(name)) => Some(value.field(name)).filter(|v| !v.is_null()),
        _ => None,
    };
    let missing = || format!("The language expression property or array index {at} doesn't exist.");
    found.cloned().ok_or_else(|| missing().into())
}

/// What `reference()` gives, for the identities and storage accounts that aks-engine asks about.
fn run_time_state(resource: &str, arguments: &[Value]) -> Option<Value> {
    let (path, name) = resource.rsplit_once('/')?;
    let identity = json!({ "principalId": format!("{PRINCIPAL_OF}{resource}"), "clientId": name });
    match (&*path.rsplit('/').next()?.to_lowercase(), arguments) {
        ("storageaccounts", [_, ..]) => Some(
            json!({ "primaryEndpoints": { "blob": format!("https://{name}.blob.storage.example/") } }),
        ),
        ("userassignedidentities", [_, ..]) => Some(identity),
        ("virtualmachines" | "virtualmachinescalesets", [_, _]) => {
            Some(json!({ "identity": identity }))
        }
        _ => None,
    }
}
