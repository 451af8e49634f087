//! `status` of the run that a cluster shows, and `status --watch`.

use std::time::Duration;

use console::Term;
use replank_engine::host::Clock;
use replank_engine::{Journal, RunState};
use replank_fleet::Standing;
use replank_kubernetes::steering::{self, Liveness, Sighting};
use serde_json::{Value, json};

use crate::cli::Output;
use crate::commands::runtime;
use crate::commands::steer::through;
use crate::connect::Connection;
use crate::exit::Fatal;
use crate::progress::{Overview, print, printable, progress_lines, sighting_lines, standing_table};
use crate::state::StateDir;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Longer than it takes to rebuild a cluster's only control-plane node.
const OUTAGE_LIMIT: Duration = Duration::from_secs(3600);

/// With `watches`, until the run is no longer at work.
pub(super) fn in_cluster(
    connection: &Connection,
    watches: bool,
    output: Output,
) -> Result<(), Fatal> {
    through(connection, async move |mut kube| {
        let (clock, mut display) = (kube.context().clock(), Display::new(output));
        loop {
            let sighting = steering::look(&kube).await?;
            let lines = match &sighting {
                Some(it) => sighting_lines(it, clock.now()),
                None => vec!["No run has locked this cluster.".to_owned()],
            };
            display.show(json!({"in_cluster": sighting.as_ref().map(to_json)}), &lines);
            if !watches || sighting.is_none_or(|it| it.liveness != Liveness::Running) {
                return Ok(());
            }
            kube = kube.retrying_for(OUTAGE_LIMIT);
            clock.sleep(LOOK_EVERY).await;
        }
    })
}

pub(crate) fn to_json(sighting: &Sighting) -> Value {
    let Sighting { holder, record, requests, .. } = sighting;
    let mut json = record.as_ref().map_or_else(|| json!({"name": holder}), |it| json!(it));
    json.as_object_mut().map(|fields| fields.shift_remove("sent"));
    (json["status"], json["requests"]) = (json!(sighting.status()), json!(requests));
    json
}

/// Follows a run of this machine until its process ends.
pub(super) fn in_journal(
    id: i64,
    journal: &Journal,
    state: &StateDir,
    output: Output,
) -> Result<(), Fatal> {
    let (clock, mut display) = (Clock::system(), Display::new(output));
    runtime()?.block_on(async {
        loop {
            let run: RunState = journal.state(id)?;
            if !state.is_running(&run) {
                return Ok(());
            }
            let progress = Overview::progress(&run, clock.now());
            let head = format!("run {id} of {}, by {}: running", run.pipeline, run.operator);
            let (json, lines) = match Standing::of(&run) {
                Some(fleet) => (
                    json!({"clusters": fleet.clusters, "waits": fleet.waits}),
                    standing_table(&fleet),
                ),
                None => (json!({"progress": progress}), progress_lines(&progress, clock.now())),
            };
            display.show(json, &[vec![head], lines].concat());
            clock.sleep(LOOK_EVERY).await;
        }
    })
}

/// At a terminal it draws over itself. Otherwise it prints only what is news.
struct Display {
    output: Output,
    last: Option<Value>,
    rows: usize,
}

impl Display {
    fn new(output: Output) -> Self {
        Self { output, last: None, rows: 0 }
    }

    fn show(&mut self, json: Value, lines: &[String]) {
        let (terminal, text) = (Term::stdout(), printable(&lines.join("\n")));
        let is_news = self.last.replace(without_clocks(&json)) != self.last;
        match self.output {
            Output::Human if terminal.is_term() && !console::is_dumb() => {
                terminal.clear_last_lines(self.rows).ok();
                let columns = usize::from(terminal.size().1).max(1);
                let rows = |line| console::measure_text_width(line).div_ceil(columns).max(1);
                self.rows = text.lines().map(rows).sum();
                print(text);
            }
            Output::Human if is_news => print(text),
            Output::Json if is_news => print(json),
            _ => {}
        }
    }
}

fn without_clocks(json: &Value) -> Value {
    let Value::Object(fields) = json else { return json.clone() };
    let lasting =
        fields.iter().filter(|(key, _)| !["updated", "seconds_left"].contains(&key.as_str()));
    lasting.map(|(key, value)| (key.clone(), without_clocks(value))).collect()
}
