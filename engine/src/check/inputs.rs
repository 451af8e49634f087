//! A run's inputs.

use super::Pipeline;
use super::given::{Given, Source, Written};
use crate::redactor::SHORTEST_SECRET;
use crate::suggestion::suggest_or;
use crate::value::{Field, Map, Secret, Secrets, Type, Value};
use crate::workflow::{Problem, Problems, Reporter, Yaml};

/// Values for every input of a pipeline, of the right types and with the defaults filled in.
#[derive(Debug, Clone)]
pub struct Inputs {
    pub(crate) values: Map,
    pub(crate) hook_args: Map,
    pub(crate) secrets: Secrets,
}

impl Inputs {
    /// Each input's name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.values.iter()
    }
}

impl Pipeline {
    /// Reads what was given as the types that the workflow declares.
    pub fn bind(&self, given: impl Into<Given>) -> Result<Inputs, Problems> {
        let (inputs, mut problems) = self.read_inputs(&given.into());
        for field in self.inputs().iter().filter(|field| !inputs.values.contains_key(&field.name)) {
            problems.push(Problem::unplaced(
                format!("the input `{}` is missing", field.name),
                how_to_set(field),
            ));
        }
        Problems::check(problems).map(|()| inputs)
    }

    /// [`Pipeline::bind`], where an input that is not given is no mistake.
    pub fn check_inputs(&self, given: &Given) -> Result<(), Problems> {
        Problems::check(self.read_inputs(given).1)
    }

    fn read_inputs(&self, given: &Given) -> (Inputs, Vec<Problem>) {
        let declared = || self.inputs().iter().map(|field| &field.name);
        let unknown =
            given.inputs.iter().filter(|(name, _)| declared().all(|known| known != *name));
        let mut problems = Vec::from_iter(unknown.map(|(name, source)| {
            source.problem(
                format!("`{}` has no input `{name}`", self.name()),
                suggest_or(
                    name,
                    declared(),
                    &format!("`replank show {}` lists its inputs", self.name()),
                ),
            )
        }));
        let mut inputs =
            Inputs { values: Map::new(), hook_args: Map::new(), secrets: Secrets::default() };
        let mut or_report = |value: Result<Value, Problem>| {
            value.map_err(|it| problems.push(it)).unwrap_or_default()
        };
        for field in self.inputs() {
            let value = match given.inputs.get(&field.name) {
                Some(source) => or_report(source.read(field, &mut inputs.secrets)),
                None if field.required => continue,
                None => field.default.clone().unwrap_or_default(),
            };
            inputs.values.insert(field.name.clone(), value);
        }
        for (name, written) in &given.hook_args {
            let ty = if written.elsewhere.is_some() { Type::Secret } else { Type::Any };
            let (source, field) = (
                Source::File(Box::new(written.clone())),
                Field::new(&format!("hook_args.{name}"), ty),
            );
            inputs
                .hook_args
                .insert(name.clone(), or_report(source.read(&field, &mut inputs.secrets)));
        }
        (inputs, problems)
    }
}

impl Source {
    fn problem(&self, message: String, help: String) -> Problem {
        match self {
            Self::Text(_) => Problem::unplaced(message, help),
            Self::File(written) => written.setting.problem(message, help),
        }
    }

    fn read(&self, field: &Field, secrets: &mut Secrets) -> Result<Value, Problem> {
        let Field { name, ty, .. } = field;
        let mut from_text = |text: &str| match ty.required() {
            Type::Secret if (1..SHORTEST_SECRET).contains(&text.trim().len()) => Err(format!(
                "it is a secret of fewer than {SHORTEST_SECRET} characters, which could not be masked"
            )),
            Type::Secret => {
                secrets.insert(name, text.to_owned());
                Ok(Value::Secret(Secret::input(name)))
            }
            _ => parse(text, ty),
        };
        let value = match self {
            Self::Text(text) => from_text(text),
            Self::File(written) => {
                match (ty.required(), &written.elsewhere, written.setting.written()) {
                    (Type::Map(_) | Type::Record(_), ..) => written.setting.literal(ty),
                    (_, Some(text), _) => from_text(&text.clone()?),
                    // A list whose items were all taken out must not pass for one that was left out.
                    (list @ Type::List(_), ..) => written.setting.literal(list),
                    (Type::Secret, _, Some(text)) => from_text(text),
                    (Type::Path, _, Some(path)) => from_text(&written.setting.locate(path)),
                    (Type::Workflow, _, Some(reference)) => {
                        from_text(&Written::workflow(written, reference))
                    }
                    _ => written.setting.literal(ty),
                }
            }
        };
        let help = if let Self::Text(_) = self { how_to_set(field) } else { field.advice() };
        value.and_then(Value::storable).map_err(|problem| {
            self.problem(format!("bad value for the input `{name}`: {problem}"), help)
        })
    }
}

fn how_to_set(Field { name, ty, description, .. }: &Field) -> String {
    format!("give it {} with `--set {name}=…`. {description}", ty.with_article())
        .trim_end()
        .to_owned()
}

fn parse(text: &str, ty: &Type) -> Result<Value, String> {
    let yaml = match ty.required() {
        Type::List(_) if !text.trim_start().starts_with('[') => format!("[{text}]"),
        Type::List(_) | Type::Map(_) | Type::Record(_) => text.to_owned(),
        _ => return ty.parse(text),
    };
    let reporter = Reporter::new("", yaml);
    Yaml::parse(&reporter)
        .filter(|_| reporter.count() == 0)
        .ok_or_else(|| format!("`{text}` is not {}", ty.with_article()))?
        .literal(ty)
}
