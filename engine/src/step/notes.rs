//! What a step finds again after a retry or a crash.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Context;
use super::context::to_json;
use crate::event::EventKind;
use crate::value::{Type, Value};
use crate::{StepError, StepPath};

impl Context {
    /// Journals a note that this step finds again after a retry or a crash. Make it before acting.
    pub fn remember(&self, key: &str, note: &impl Serialize) -> Result<(), StepError> {
        self.write_note(&self.path, key, note)
    }

    /// What an earlier attempt remembered. Notes are lost with the journal, and when an undo runs.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StepError> {
        self.read_note(&self.path, key)
    }

    /// [`Context::remember`], for every step of the run to find.
    pub fn remember_for_run(&self, key: &str, note: &impl Serialize) -> Result<(), StepError> {
        self.write_note(&StepPath::default(), key, note)
    }

    /// What any step remembered for the run.
    pub fn recall_for_run<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StepError> {
        self.read_note(&StepPath::default(), key)
    }

    fn write_note(
        &self,
        owner: &StepPath,
        key: &str,
        note: &impl Serialize,
    ) -> Result<(), StepError> {
        let value = self.storable(Value::from_json(to_json(note)?, &Type::Json))?;
        self.session.recorder.record(owner, EventKind::Remembered { key: key.to_owned(), value });
        self.session.recorder.commit()
    }

    fn read_note<T: DeserializeOwned>(
        &self,
        owner: &StepPath,
        key: &str,
    ) -> Result<Option<T>, StepError> {
        let Some(note) = self.session.recorder.read(|state| state.note(owner, key).cloned()) else {
            return Ok(None);
        };
        (note.to_step_json(&Type::Json, &self.session.secrets))
            .and_then(|json| serde_json::from_value(json).map_err(|error| error.to_string()))
            .map_err(|problem| {
                StepError::failed(format!("the journal's note `{key}` cannot be read: {problem}"))
            })
    }
}
