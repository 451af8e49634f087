//! The SQLite journal: every run's events, committed before the effects that they announce.

mod approvals;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub use approvals::Approval;
use rusqlite::{Connection, TransactionBehavior, params};

use crate::event::{Event, EventKind, Status};
use crate::workflow::SourceSet;
use crate::{ClusterId, Pipeline, Registry, RunState, Value};

/// The layout of the tables and of the events in them.
pub const FORMAT_VERSION: i64 = 1;

/// How long another process may keep the journal to itself.
const BUSY_LIMIT: Duration = Duration::from_secs(30);

const TABLES: &str = "
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        pipeline TEXT NOT NULL,
        cluster TEXT NOT NULL,
        entry TEXT NOT NULL,
        sources TEXT NOT NULL,
        closed INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE UNIQUE INDEX one_unfinished_run ON runs (pipeline, cluster) WHERE NOT closed;
    CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        event TEXT NOT NULL
    ) STRICT;
    CREATE INDEX events_of_run ON events (run);
";

/// Why the journal cannot be used.
#[derive(Debug, Clone, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum JournalError {
    /// SQLite could not read or write it.
    #[error("the journal cannot be read or written: {0}")]
    #[diagnostic(help(
        "check that the state folder is writable and its disk not full, or name another with --state-dir"
    ))]
    Storage(String),
    /// It holds something that no run wrote.
    #[error("the journal is damaged: {0}")]
    #[diagnostic(help(
        "move it aside, or name another folder with --state-dir; a new run looks at the cluster first"
    ))]
    Damaged(String),
    /// A later release wrote it.
    #[error(
        "the journal has format {0}, and this replank reads only up to format {FORMAT_VERSION}"
    )]
    #[diagnostic(help("use the newer replank that wrote it"))]
    TooNew(i64),
}

impl From<rusqlite::Error> for JournalError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Storage(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for JournalError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// A run that can be resumed, with the workflow text that it pinned.
pub(crate) struct UnfinishedRun {
    pub id: i64,
    pub entry: String,
    pub sources: SourceSet,
}

/// The record of runs. Clones share one connection.
#[derive(Clone)]
pub struct Journal {
    connection: Arc<Mutex<Connection>>,
    fails: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Journal {
    /// Opens the file, or creates it. Every commit is synced to disk.
    pub fn open(path: &Path) -> Result<Self, JournalError> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_LIMIT)?;
        switch_to_wal(&connection)?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        connection.pragma_update(None, "fullfsync", "ON")?;
        Self::prepare(connection)
    }

    /// A journal that lasts as long as its clones do.
    pub fn in_memory() -> Result<Self, JournalError> {
        Self::prepare(Connection::open_in_memory()?)
    }

    fn prepare(mut connection: Connection) -> Result<Self, JournalError> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        match transaction.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => {
                transaction.execute_batch(TABLES)?;
                transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
            }
            FORMAT_VERSION => {}
            other => return Err(JournalError::TooNew(other)),
        }
        transaction.commit()?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), fails: None })
    }

    /// A handle on the same journal that asks `fails` before each commit. A rehearsal crashes a run with it.
    pub fn failing_when(&self, fails: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { connection: self.connection.clone(), fails: Some(Arc::new(fails)) }
    }

    /// The number of every run, oldest first.
    pub fn runs(&self) -> Result<Vec<i64>, JournalError> {
        self.numbers("SELECT id FROM runs ORDER BY id")
    }

    /// The same, of those of one pipeline.
    pub fn runs_of(&self, pipeline: &str) -> Result<Vec<i64>, JournalError> {
        let connection = self.lock();
        let mut query =
            connection.prepare("SELECT id FROM runs WHERE pipeline = ?1 ORDER BY id")?;
        Ok(query.query_map([pipeline], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    fn numbers(&self, query: &str) -> Result<Vec<i64>, JournalError> {
        let connection = self.lock();
        let mut query = connection.prepare(query)?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// The events of one run, oldest first.
    pub fn events(&self, run: i64) -> Result<Vec<Event>, JournalError> {
        let connection = self.lock();
        let mut query =
            connection.prepare("SELECT event FROM events WHERE run = ?1 ORDER BY id")?;
        let rows = query.query_map([run], |row| row.get::<_, String>(0))?;
        rows.map(|text| Ok(read_event(&text?)?)).collect()
    }

    /// What follows from the events of one run.
    pub fn state(&self, run: i64) -> Result<RunState, JournalError> {
        Ok(RunState::of(&self.events(run)?))
    }

    /// The pipeline of a run, as the run pinned it. `None` if that no longer loads with these steps.
    pub fn pipeline(
        &self,
        run: i64,
        registry: &Registry,
    ) -> Result<Option<Pipeline>, JournalError> {
        let query = "SELECT entry, sources,
            (SELECT event FROM events WHERE run = ?1 ORDER BY id LIMIT 1) FROM runs WHERE id = ?1";
        let (entry, sources, first): (String, String, Option<String>) =
            self.lock().query_row(query, [run], |row| row.try_into())?;
        let first = first.map(|text| read_event(&text)).transpose()?;
        let inputs = match first.map(|event| event.kind) {
            Some(EventKind::RunStarted { inputs, .. }) => inputs,
            _ => Value::Null,
        };
        Ok(Pipeline::pinned(&entry, &inputs, &serde_json::from_str(&sources)?, registry))
    }

    /// The number and the cluster of each unfinished run of `pipeline`, oldest first.
    pub(crate) fn unfinished(&self, pipeline: &str) -> Result<Vec<(i64, String)>, JournalError> {
        let connection = self.lock();
        let mut query = connection.prepare(
            "SELECT id, cluster FROM runs WHERE pipeline = ?1 AND NOT closed ORDER BY id",
        )?;
        Ok(query.query_map([pipeline], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// The kind of this cluster, if an unfinished run has changed it as one of that kind.
    pub fn pinned_kind(&self, cluster: &ClusterId) -> Result<Option<String>, JournalError> {
        let key = cluster.journal_key(None);
        for run in self.numbers("SELECT id FROM runs WHERE NOT closed ORDER BY id DESC")? {
            let query = "SELECT cluster, sources ->> 'kind' FROM runs WHERE id = ?1";
            let (own_key, kind): (String, Option<String>) =
                self.lock().query_row(query, [run], |row| row.try_into())?;
            let is_own = own_key == key || own_key.starts_with(&format!("{key}\n"));
            if is_own && kind.is_some() && self.state(run)?.has_changed_something {
                return Ok(kind);
            }
        }
        Ok(None)
    }

    pub(crate) fn pinned(&self, id: i64) -> Result<UnfinishedRun, JournalError> {
        let query = "SELECT entry, sources FROM runs WHERE id = ?1";
        let (entry, sources): (String, String) =
            self.lock().query_row(query, [id], |row| row.try_into())?;
        Ok(UnfinishedRun { id, entry, sources: serde_json::from_str(&sources)? })
    }

    pub(crate) fn begin(
        &self,
        pipeline: &str,
        cluster: &str,
        entry: &str,
        sources: &SourceSet,
    ) -> Result<i64, JournalError> {
        let connection = self.lock();
        let insert = "INSERT INTO runs (pipeline, cluster, entry, sources) VALUES (?1, ?2, ?3, ?4)";
        connection.execute(insert, [pipeline, cluster, entry, &serde_json::to_string(sources)?])?;
        Ok(connection.last_insert_rowid())
    }

    /// Stores all of `events` or none.
    pub(crate) fn append(&self, run: i64, events: &[Event]) -> Result<(), JournalError> {
        if self.fails.as_ref().is_some_and(|fails| fails()) {
            return Err(JournalError::Storage("a simulated crash".to_owned()));
        }
        let mut connection = self.lock();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for event in events {
            let mut insert =
                transaction.prepare_cached("INSERT INTO events (run, event) VALUES (?1, ?2)")?;
            insert.execute(params![run, serde_json::to_string(event)?])?;
            if closes_the_run(event) {
                transaction.execute("UPDATE runs SET closed = 1 WHERE id = ?1", [run])?;
            }
        }
        Ok(transaction.commit()?)
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Where WAL is not to be had SQLite keeps its rollback journal, which is slower but as safe.
///
/// Of two processes that switch a new file together, one is told "busy" at once, whatever its timeout.
#[expect(clippy::disallowed_methods, reason = "it waits for another process, before any run")]
fn switch_to_wal(connection: &Connection) -> rusqlite::Result<()> {
    let started = std::time::Instant::now();
    loop {
        match connection.pragma_update_and_check(None, "journal_mode", "WAL", |_| Ok(())) {
            Err(error)
                if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_LIMIT =>
            {
                std::thread::sleep(Duration::from_millis(10))
            }
            result => return result,
        }
    }
}

fn closes_the_run(event: &Event) -> bool {
    match &event.kind {
        EventKind::RunFinished(outcome) => outcome.status == Status::Succeeded,
        kind => matches!(kind, EventKind::RunAbandoned { .. }),
    }
}

/// With no limit on depth, since the first release stored values that are deeper than the parser's own.
fn read_event(text: &str) -> serde_json::Result<Event> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let event = serde::Deserialize::deserialize(&mut parser)?;
    parser.end().map(|()| event)
}
