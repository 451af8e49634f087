//! Label selectors, from a query string or from an object.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::Lookup;

#[derive(Clone)]
pub(crate) struct Selector(Vec<Requirement>);

#[derive(Clone)]
struct Requirement {
    key: String,
    /// The values that match; none for any value.
    values: Option<BTreeSet<String>>,
    negated: bool,
}

impl Selector {
    /// Reads `a=b,c!=d,e in (f,g),h,!i`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut in_parentheses = false;
        let terms = text.split(|c| {
            in_parentheses = c == '(' || (in_parentheses && c != ')');
            c == ',' && !in_parentheses
        });
        let terms = terms.map(str::trim).filter(|term| !term.is_empty());
        terms.map(Requirement::parse).collect::<Option<_>>().map(Self)
    }

    /// Reads `matchLabels` and `matchExpressions`. None for a missing or malformed selector.
    pub fn from_object(selector: &Value) -> Option<Self> {
        selector.as_object()?;
        let mut requirements = Self::from_labels(&selector["matchLabels"]).0;
        for expression in selector["matchExpressions"].items() {
            let values = || expression["values"].items().iter().map(|v| v.text().into()).collect();
            let (values, negated) = match expression["operator"].text() {
                "In" => (Some(values()), false),
                "NotIn" => (Some(values()), true),
                "Exists" => (None, false),
                "DoesNotExist" => (None, true),
                _ => return None,
            };
            requirements.push(Requirement {
                key: expression["key"].text().into(),
                values,
                negated,
            });
        }
        Some(Self(requirements))
    }

    pub fn from_labels(labels: &Value) -> Self {
        let requirement = |(key, value): (&String, &Value)| Requirement {
            key: key.clone(),
            values: Some([value.text().to_owned()].into()),
            negated: false,
        };
        Self(labels.members().map(requirement).collect())
    }

    /// The values of which it requires this label to have one.
    pub fn required(&self, label: &str) -> Option<&BTreeSet<String>> {
        self.required_labels().find(|(key, _)| *key == label).map(|(_, values)| values)
    }

    /// Each label that must have one of some values.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &BTreeSet<String>)> {
        self.0
            .iter()
            .filter(|it| !it.negated)
            .filter_map(|it| Some((&*it.key, it.values.as_ref()?)))
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, object: &Value) -> bool {
        let labels = &object["metadata"]["labels"];
        self.0.iter().all(|Requirement { key, values, negated }| {
            let listed = |value: &str| values.as_ref().is_none_or(|all| all.contains(value));
            labels[key].as_str().is_some_and(listed) != *negated
        })
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let one = |value: &str| Some([value.trim().to_owned()].into());
        let (key, values, negated) = if let Some((head, list)) = term.split_once('(') {
            let (key, operator) = head.trim().rsplit_once(' ')?;
            let values = list.strip_suffix(')')?.split(',').map(|value| value.trim().to_owned());
            ["in", "notin"].contains(&operator).then_some(())?;
            (key, Some(values.collect()), operator == "notin")
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, one(value), true)
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, one(value), false)
        } else {
            (term.trim_start_matches('!'), None, term.starts_with('!'))
        };
        let key = key.trim().to_owned();
        let valid = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        (!key.is_empty() && key.chars().all(valid)).then_some(Self { key, values, negated })
    }
}
