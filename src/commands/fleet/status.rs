//! `replank fleet status`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use k8s_openapi::api::core::v1::Node;
use replank_engine::host::Clock;
use replank_engine::{StepError, TimeSpan, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::state::kubelet_version;
use replank_kubernetes::route::facts::Facts;
use replank_kubernetes::steering::{self, Liveness, Sighting};
use serde::Serialize;
use serde_json::json;

use crate::App;
use crate::cli::{FleetArgs, Global, Output};
use crate::commands::runtime;
use crate::commands::single_step::ask_quietly;
use crate::commands::status::sighting_json;
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::fleet::{FleetFile, Local, Member, on_its_own_thread};
use crate::progress::{how_far, print, printable, table};

const AT_ONCE: usize = 32;
/// One cluster that is down must not hold up the table.
const PATIENCE: Duration = Duration::from_secs(5);
const ANSWER_LIMIT: TimeSpan = TimeSpan::seconds(20);
const CHECK_LIMIT: TimeSpan = TimeSpan::minutes(3);

#[derive(Default, Serialize)]
struct Row {
    name: String,
    /// Why nothing more is known.
    unreachable: Option<String>,
    kind: Option<&'static str>,
    control_plane: Option<Version>,
    kubelets: BTreeSet<Version>,
    /// That of the oldest version that it runs.
    support_ends: Option<Date>,
    #[serde(skip)]
    run: Option<Sighting>,
    /// Whether the pipeline's dry run was done, so that no `blocker` means none.
    is_checked: bool,
    blocker: Option<String>,
}

pub(super) fn status(args: &FleetArgs, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let (fleet, app) = (FleetFile::read(args)?, app.sharing_pipelines());
    let rows = stream::iter(&fleet.clusters).map(|it| row(it, &fleet.pipeline, global, &app));
    let rows: Vec<Row> = runtime()?.block_on(rows.buffered(AT_ONCE).collect());
    if global.output == Output::Json {
        for row in &rows {
            let mut cluster = json!(row);
            cluster["run"] = json!(row.run.as_ref().map(sighting_json));
            print(json!({ "cluster": cluster }));
        }
        return Ok(Exit::Done);
    }
    let today = Clock::system().now().to_zoned(TimeZone::UTC).date();
    let head = ["CLUSTER", "KIND", "CONTROL PLANE", "KUBELETS", "SUPPORT ENDS", "RUN", "BLOCKERS"];
    let cells =
        [head.map(str::to_owned).to_vec()].into_iter().chain(rows.iter().map(|it| it.cells(today)));
    table(cells).into_iter().for_each(print);
    for Row { name, unreachable, blocker, .. } in &rows {
        let reasons = unreachable.iter().chain(blocker);
        reasons.for_each(|reason| print(printable(&format!("\n{name}: {reason}"))));
    }
    Ok(Exit::Done)
}

async fn row(member: &Member, pipeline: &str, fleet: &Global, app: &App) -> Row {
    let looked = async {
        let global = Arc::new(member.global(fleet, app).map_err(Fatal::into_error)?);
        let (own, own_app) = (global.clone(), app.clone());
        let row = within(ANSWER_LIMIT, move || look(&own, &own_app)).await?;
        Ok::<_, StepError>((row, global))
    };
    let (mut row, global) = match looked.await {
        Ok(found) => found,
        Err(error) => {
            return Row {
                name: member.name.clone(),
                unreachable: Some(error.message),
                ..Row::default()
            };
        }
    };
    row.name.clone_from(&member.name);
    // A run at work has checked for itself, and leaves much that looks like a blocker.
    if row.run.as_ref().is_none_or(|it| it.liveness != Liveness::Running) {
        let (pipeline, app) = (pipeline.to_owned(), app.clone());
        match within(CHECK_LIMIT, move || Local::check_now(&pipeline, &global, &app)).await {
            Ok(checked) => (row.is_checked, row.blocker) = (true, checked.blocker),
            Err(error) => row.blocker = Some(format!("it was not checked: {error}")),
        }
    }
    row
}

async fn within<T: Send + 'static>(
    limit: TimeSpan,
    work: impl FnOnce() -> Result<T, Fatal> + Send + 'static,
) -> Result<T, StepError> {
    let answer = Clock::system().timeout(limit.0, on_its_own_thread(work)).await;
    answer.unwrap_or_else(|_| Err(StepError::transient(format!("no answer came in {limit}"))))
}

fn look(global: &Global, app: &App) -> Result<Row, Fatal> {
    let connection = Connection::open(global, app)?;
    let (mut kind, kinds) =
        (connection.kind.as_ref().map(|it| it.name()), app.cluster_settings().kinds);
    let row = ask_quietly(connection.host(), move |context| async move {
        let kube = Kube::of(&context).await?.retrying_for(PATIENCE);
        let control_plane = kube.server_version().await?;
        let nodes = kube.list::<Node>(None, &[]).await?;
        let kubelets = BTreeSet::from_iter(nodes.iter().filter_map(kubelet_version));
        for it in kinds {
            if kind.is_none() && it.recognises(&kube).await? {
                kind = Some(it.name());
            }
        }
        let oldest = kubelets.iter().chain(&control_plane).min();
        let support_ends = oldest.and_then(|it| Facts::shipped().end_of_support(it));
        let run = steering::look(&kube).await?;
        Ok(Row { kind, control_plane, kubelets, support_ends, run, ..Row::default() })
    });
    Ok(row??)
}

impl Row {
    fn cells(&self, today: Date) -> Vec<String> {
        if self.unreachable.is_some() {
            return vec![self.name.clone(), "unreachable".to_owned()];
        }
        let or_unknown = |text: Option<String>| text.unwrap_or_else(|| "unknown".to_owned());
        let kubelets = Vec::from_iter(self.kubelets.iter().map(Version::to_string)).join(", ");
        let support = self
            .support_ends
            .map(|end| format!("{end}{}", if end < today { " (ended)" } else { "" }));
        let run = self.run.as_ref().map_or("none".to_owned(), |it| match &it.record {
            Some(run) => {
                let far = how_far(&run.progress).filter(|_| run.is_unfinished());
                format!(
                    "{} {}{}",
                    run.pipeline,
                    it.status(),
                    far.map(|it| format!(", {it}")).unwrap_or_default()
                )
            }
            None => it.status(),
        });
        let blockers = match &self.blocker {
            _ if !self.is_checked => "not checked",
            None => "none",
            Some(text) => text.split_once(":\n").map_or("see below", |(count, _)| count),
        };
        vec![
            self.name.clone(),
            or_unknown(self.kind.map(str::to_owned)),
            or_unknown(self.control_plane.as_ref().map(Version::to_string)),
            if kubelets.is_empty() { "none".to_owned() } else { kubelets },
            or_unknown(support),
            run,
            blockers.to_owned(),
        ]
    }
}
