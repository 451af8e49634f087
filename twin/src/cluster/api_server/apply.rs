//! Server-side apply.

use serde_json::{Value, json};

use super::defaults::fill_defaults;
use super::managed_fields::{
    Manager, Path, WriteKind, disown, fields_of, managers_of, remove_field, set_managers,
};
use super::patch::{Merging, merge};
use super::status::Status;
use super::{Answer, Request, unsupported_media_type};
use crate::cluster::{Key, Kind};
use crate::json::{Lookup, without_nulls};

pub(super) const APPLY: &str = "application/apply-patch+yaml";
const FIRST_WITH_APPLY: u32 = 16;

impl Request<'_> {
    pub(super) fn apply(&mut self, kind: Kind, key: &Key) -> Answer {
        let config = self.configuration(kind, key)?;
        let live = self.cluster.store.get(kind, key).map(|it| self.as_served(it).into_owned());
        let mut object = live.clone().unwrap_or_else(|| json!({}));
        let mut applier = self.writer(WriteKind::Apply);
        let mut others = managers_of(&object);
        let (before, wanted) = (live.clone().unwrap_or_default(), fields_of(kind, &config));
        let before = fields_of(kind, &before);
        if others.is_empty() && !before.is_empty() {
            let (name, fields) =
                ("before-first-apply".to_owned(), before.keys().cloned().collect());
            others.push(Manager { name, fields, ..self.writer(WriteKind::Update) });
        }
        let is_applier = |it: &Manager| it.name == applier.name && it.operation == WriteKind::Apply;
        let earlier = others.iter().position(is_applier).map(|at| others.remove(at));

        let changes = |path: &Path| wanted.get(path).is_some_and(|it| before.get(path) != Some(it));
        let contested =
            others.iter().find_map(|it| Some((it, it.fields.iter().find(|it| changes(it))?)));
        if let Some((owner, path)) = contested.filter(|_| self.call.query("force") != Some("true"))
        {
            return Err(conflict(owner, path));
        }
        disown(&mut others, changes);
        let is_kept = |path: &&Path| {
            wanted.contains_key(*path) || others.iter().any(|it| it.fields.contains(*path))
        };
        for dropped in earlier.iter().flat_map(|it| &it.fields).filter(|path| !is_kept(path)) {
            remove_field(&mut object, dropped);
        }
        if kind.is_custom() {
            json_patch::merge(&mut object, &config);
        } else {
            merge(&mut object, &config, Merging::Apply)?;
        }

        applier.fields = wanted.into_keys().collect();
        let mut compared = object.clone();
        fill_defaults(kind, &self.api_version, &mut compared);
        let is_idle = earlier.is_some_and(|it| {
            (it.fields, it.api_version) == (applier.fields.clone(), applier.api_version.clone())
        });
        if is_idle && live.as_ref() == Some(&compared) {
            return self.show(200, kind, key);
        }
        others.push(applier);
        set_managers(&mut object, &others);
        match live {
            Some(_) => self.update(kind, key, object),
            None => self.create(kind, &key.namespace, object),
        }
    }

    fn configuration(&self, kind: Kind, key: &Key) -> Result<Value, Status> {
        if self.minor < FIRST_WITH_APPLY {
            return Err(unsupported_media_type(APPLY));
        }
        if self.call.query("fieldManager").is_none_or(str::is_empty) {
            let why = "fieldManager: Required value: is required for apply patch";
            return Err(Status::new(
                422,
                "Invalid",
                format!("PatchOptions \"\" is invalid: {why}"),
            ));
        }
        let config = self.call.json().map_err(|_| Status::not_modelled("a body in YAML"))?;
        if config["apiVersion"].is_null() || config["kind"].is_null() {
            return Err(Status::bad_request("an applied object needs its apiVersion and kind"));
        }
        if !config["metadata"]["managedFields"].is_null() {
            return Err(Status::bad_request("metadata.managedFields must be nil"));
        }
        self.check_identity(kind, key, &config)?;
        if let Some((field, _)) = config.members().find(|(field, _)| !kind.declares(field)) {
            let why = format!(".{field}: field not declared in schema");
            return Err(Status::new(
                500,
                "",
                format!("failed to create typed patch object: {why}"),
            ));
        }
        Ok(without_nulls(config))
    }
}

fn conflict(owner: &Manager, path: &Path) -> Status {
    let field: String = (path.iter())
        .map(|step| step.strip_prefix("f:").map_or(format!("[{step}]"), |name| format!(".{name}")))
        .collect();
    let with = format!("conflict with {:?} using {}", owner.name, owner.api_version);
    let cause = json!({ "reason": "FieldManagerConflict", "message": with, "field": field });
    Status::new(409, "Conflict", format!("Apply failed with 1 conflict: {with}: {field}"))
        .with_details(json!({ "causes": [cause] }))
}
