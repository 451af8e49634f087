//! What a workflow file takes: its own inputs and those of its groups, each with its type.

use indexmap::IndexMap;

use super::loader::{Bindings, Loader, Unplaced};
use super::locate::{Origin, is_yaml};
use crate::suggestion::suggest;
use crate::value::{Field, Type, Value};
use crate::workflow::{
    Declares, Header, InputEntry, InputSyntax, OF_THE_KIND, Reporter, TypeSyntax, Word, Yaml,
};

/// A file, apart from its steps.
#[derive(Clone, Default)]
pub(super) struct Signature {
    pub name: String,
    pub description: String,
    /// Where its steps are, and the kind that they are loaded for.
    pub body: Origin,
    pub inputs: IndexMap<String, Input>,
    /// The inputs of each group.
    pub groups: IndexMap<String, Vec<String>>,
}

#[derive(Clone)]
pub(super) struct Input {
    /// What a value must be when the workflow runs.
    pub field: Field,
    /// What `check` knows. It is more where the type is that of a workflow's outputs, which is only inferred.
    pub known: Type,
    pub tunable: bool,
    /// The file of a `workflow`'s default.
    pub default_file: Option<String>,
}

impl Signature {
    /// The inputs as `check` knows them.
    pub fn known(&self) -> impl Iterator<Item = Field> {
        self.inputs.values().map(Input::known)
    }

    /// What expressions see as `inputs`.
    pub fn scope(&self) -> Type {
        let group = |(name, members): (&String, &Vec<String>)| {
            let fields = members.iter().filter_map(|it| self.inputs.get(it)).map(Input::known);
            Field::new(name, Type::Record(fields.collect()))
        };
        Type::Record(self.known().chain(self.groups.iter().map(group)).collect())
    }

    pub fn is_workflow(&self, input: &str) -> bool {
        self.inputs.get(input).is_some_and(|it| *it.field.ty.required() == Type::Workflow)
    }
}

impl Input {
    fn known(&self) -> Field {
        Field { ty: self.known.clone(), ..self.field.clone() }
    }
}

impl Loader<'_> {
    /// `None` if the file that it is the same as has mistakes.
    pub fn read_signature(
        &self,
        yaml: &Yaml,
        origin: &Origin,
        reporter: &Reporter,
    ) -> Option<Signature> {
        let header = Header::read(yaml, reporter);
        let mut origin = origin.clone();
        if let Some(Word { text: kind, span }) = header.kind {
            let kinds = self.sources.kinds();
            if !kinds.is_empty() && kinds.iter().all(|it| it != kind) {
                reporter.report(span, format!("unknown kind `{kind}`"), suggest(kind, kinds));
            }
            self.note_kind(kind);
            origin.kind = Some(kind.to_owned());
        }
        let file_name = reporter.file.rsplit('/').next().unwrap_or_default();
        let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
        let (name, description) = (header.name.unwrap_or(stem).into(), header.description.into());
        let reading = Reading { loader: self, origin: &origin, reporter };
        let rest = match header.same_as {
            Some(other) => reading.signature_of(other, false)?,
            None => reading.inputs(&header.inputs),
        };
        Some(Signature { name, description, ..rest })
    }
}

struct Reading<'a> {
    loader: &'a Loader<'a>,
    origin: &'a Origin,
    reporter: &'a Reporter,
}

impl Reading<'_> {
    fn or_report<T>(&self, at: Word<'_>, result: Result<T, Unplaced>) -> Option<T> {
        result.map_err(|(message, help)| self.reporter.report(at.span, message, help)).ok()
    }

    fn signature_of(&self, file: Word<'_>, optional: bool) -> Option<Signature> {
        let found = self.loader.locate_optional(self.origin, file.text, optional);
        let origin = self.origin.leads_to(self.or_report(file, found)??);
        Some(Signature::clone(&*self.or_report(file, self.loader.signature(&origin))??))
    }

    fn inputs(&self, entries: &[InputEntry<'_>]) -> Signature {
        let mut all = Signature { body: self.origin.clone(), ..Signature::default() };
        let is_own = |name: &str| {
            entries.iter().any(|it| it.name == name && matches!(it.declares, Declares::Input(_)))
        };
        for entry @ InputEntry { name, declares, .. } in entries {
            match declares {
                Declares::Input(input) => {
                    self.declare(&mut all, entry, self.input(name, input), true)
                }
                Declares::Group { file, optional } => {
                    let group = file.and_then(|file| self.signature_of(file, *optional));
                    let Signature { inputs, groups, .. } = group.unwrap_or_default();
                    all.groups.extend(
                        groups
                            .into_iter()
                            .filter(|(inner, _)| entries.iter().all(|it| it.name != inner)),
                    );
                    all.groups.insert((*name).to_owned(), inputs.keys().cloned().collect());
                    for (member, input) in inputs {
                        self.declare(&mut all, entry, input, !is_own(&member));
                    }
                }
            }
        }
        for InputEntry { name, span, declares } in entries {
            if matches!(declares, Declares::Group { .. }) && all.inputs.contains_key(*name) {
                let message = format!("`{name}` is both a group and an input");
                self.reporter.report(span, message, "give the group another name");
            }
        }
        all.groups.retain(|name, _| !all.inputs.contains_key(name));
        all
    }

    fn declare(&self, all: &mut Signature, entry: &InputEntry<'_>, input: Input, outranks: bool) {
        let name = input.field.name.clone();
        let earlier = all.inputs.get(&name).map(|it| it.field.ty.required());
        if let Some(earlier) = earlier.filter(|it| *it != input.field.ty.required()) {
            let (now, earlier) = (input.field.ty.with_article(), earlier.with_article());
            let message =
                format!("`{name}` is {now} here, and {earlier} in an earlier declaration");
            self.reporter.report(entry.span, message, "give both one type, or rename one");
        }
        if outranks || earlier.is_none() {
            all.inputs.insert(name, input);
        }
    }

    fn input(&self, name: &str, input: &InputSyntax<'_>) -> Input {
        let (ty, known) = match &input.ty {
            TypeSyntax::Plain(ty) => (ty.clone(), ty.clone()),
            TypeSyntax::Outputs { of, at } => {
                self.outputs(*of, *at).unwrap_or((Type::Any, Type::Any))
            }
        };
        let default = input.default.and_then(|yaml| self.default(yaml, &ty));
        let default_file = input.default.filter(|_| ty == Type::Workflow).and_then(|yaml| {
            let reference = Word { text: yaml.text()?, span: &yaml.span };
            self.or_report(reference, self.loader.locate(self.origin, reference.text))
        });
        // A run pins which workflows it uses, as it pins their text.
        let tunable = input.tunable && ty != Type::Workflow;
        let [ty, known] =
            [ty, known].map(|ty| if input.optional { Type::Optional(Box::new(ty)) } else { ty });
        let field = Field {
            name: name.to_owned(),
            ty,
            required: !input.optional && input.default.is_none(),
            default,
            description: input.description.to_owned(),
        };
        Input { field, known, tunable, default_file }
    }

    fn default(&self, yaml: &Yaml, ty: &Type) -> Option<Value> {
        let default = match (ty, yaml.text()) {
            (Type::Secret, _) => {
                Err("a secret cannot have one, since the workflow's text is journaled".to_owned())
            }
            (_, Some(text)) if text.contains("${{") => Err("it cannot be computed".to_owned()),
            _ => yaml.literal(ty),
        };
        let report =
            |problem| self.reporter.report(&yaml.span, format!("bad default: {problem}"), "");
        default.map_err(report).ok()
    }

    /// The type of `type: outputs`: for the run, and for `check`.
    fn outputs(&self, of: Word<'_>, at: Option<Word<'_>>) -> Option<(Type, Type)> {
        let Self { loader, origin, .. } = self;
        let part = |whole: &Type| match at {
            Some(at) => self.or_report(at, part_of(whole, of.text, at.text)),
            None => Some(whole.clone()),
        };
        if is_yaml(of.text) || loader.named.contains_key(of.text) {
            let file = origin.leads_to(self.or_report(of, loader.locate(origin, of.text))?);
            let known =
                part(&self.or_report(of, loader.workflow(&file, Bindings::new()))??.outputs)?;
            let ty = match known {
                Type::Record(_) | Type::Map(_) => Type::Map(Box::new(Type::Any)),
                Type::List(_) => Type::List(Box::new(Type::Any)),
                _ => Type::Any,
            };
            return Some((ty, known));
        }
        let name = match of.text.strip_prefix(OF_THE_KIND) {
            Some(name) => self.or_report(of, loader.step_of_kind(origin, name, false))??,
            None => of.text.to_owned(),
        };
        let step = loader.registry.get(&name).ok_or_else(|| loader.unknown_step(&name));
        part(&self.or_report(of, step)?.declaration().outputs).map(|ty| (ty.clone(), ty))
    }
}

/// `at` is keys with dots between them, where `[]` stands for an item of a list or a value of a map.
fn part_of(mut ty: &Type, of: &str, at: &str) -> Result<Type, Unplaced> {
    let mut owner = of;
    for part in at.split('.') {
        let key = part.trim_end_matches("[]");
        if !key.is_empty() {
            let keys = ty.fields().iter().map(|field| &field.name);
            let help = || match ty.required() {
                Type::Record(_) => suggest(key, keys),
                Type::List(_) | Type::Map(_) => format!("write `{owner}[].{key}` for its items"),
                other => format!("it is {}", other.with_article()),
            };
            let field = ty.fields().iter().find(|field| field.name == key);
            ty = &field.ok_or_else(|| (format!("`{owner}` has no `{key}`"), help()))?.ty;
            owner = key;
        }
        for _ in part[key.len()..].matches("[]") {
            let (Type::List(item) | Type::Map(item)) = ty.required() else {
                let help = format!("it is {}; leave out the `[]`", ty.with_article());
                return Err((format!("`{owner}` has no items"), help));
            };
            ty = item;
        }
    }
    Ok(ty.required().clone())
}
