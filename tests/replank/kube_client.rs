//! The `kube::Api` that a step of a user's own gets, on a server that gives the answers of a script.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::WatchParams;
use replank::engine::host::{Clock, Host};
use replank::engine::{
    Context, Effect, Given, Journal, Pipeline, Run, SourceSet, Status, Step, StepError,
};
use replank::steps::Connection;
use replank::steps::kubernetes::{Cluster, ClusterSettings, Kube, KubeError};
use serde_json::{Value, json};

/// An answer: its status, its `Retry-After`, and the parts of its body, each after a pause in seconds.
struct Answer(u16, Option<u32>, Vec<(u64, io::Result<String>)>);

fn answer(status: u16, body: Value) -> Answer {
    Answer(status, None, vec![(0, Ok(body.to_string()))])
}

fn node(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

type Work = fn(Kube) -> BoxFuture<'static, Result<String, KubeError>>;

struct Ask(Work, Arc<Mutex<String>>);

impl Step for Ask {
    const NAME: &'static str = "acme/ask";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = ();
    type Outputs = ();

    async fn run(&self, context: &Context, (): ()) -> Result<(), StepError> {
        let result = self.0(Connection::kube(context).await?).await;
        *self.1.lock().unwrap() = result.unwrap_or_else(|error| error.to_string());
        Ok(())
    }
}

/// Gives the result of `work` or its error, and the second at which each request came.
async fn ask(answers: impl Into<VecDeque<Answer>>, work: Work) -> (String, Vec<f32>) {
    let clock = Clock::simulated(jiff::Timestamp::UNIX_EPOCH);
    let (start, times) = (clock.deadline(Duration::MAX), Arc::new(Mutex::new(Vec::new())));
    let (answers, noted) = (Arc::new(Mutex::new(answers.into())), times.clone());
    let server = tower::service_fn(move |_: Request<kube::client::Body>| {
        noted.lock().unwrap().push(start.elapsed().as_secs_f32());
        let Answer(status, retry_after, parts) = answers.lock().unwrap().pop_front().unwrap();
        let body = stream::iter(parts).then(move |(pause, part)| async move {
            if pause > 0 {
                clock.sleep(Duration::from_secs(pause)).await;
            }
            part.map(|text| Frame::data(Bytes::from(text)))
        });
        let head = Response::builder().status(status);
        let head = retry_after.into_iter().fold(head, |head, it| head.header("retry-after", it));
        std::future::ready(head.body(StreamBody::new(body)))
    });
    let open = move || std::future::ready(Ok(kube::Client::new(server.clone(), "default")));
    let host = Host::isolated(clock).with_client(Cluster::new(ClusterSettings::default(), open));

    let result = Arc::<Mutex<String>>::default();
    let app = replank::App::new().step(Ask(work, result.clone()));
    let files = [("w.yaml".to_owned(), "steps: { ask: { uses: acme/ask } }".to_owned())].into();
    let sources = SourceSet { files, ..SourceSet::default() };
    let pipeline = Pipeline::load("w.yaml", Given::default(), &sources, app.registry()).unwrap();
    let inputs = pipeline.bind(Given::default()).unwrap();
    let run = Run::new(pipeline, inputs, host, Journal::in_memory().unwrap());
    assert_eq!(run.execute().await.unwrap().status, Status::Succeeded);
    (result.lock().unwrap().clone(), times.lock().unwrap().clone())
}

const GET: Work = |kube| {
    Box::pin(async move {
        Ok(format!("{:?}", kube.api::<Node>(None).get_opt("a").await?.map(|it| it.name_any())))
    })
};

#[tokio::test(start_paused = true)]
async fn a_request_is_tried_again_on_the_runs_clock() {
    let (down, hangs) = (|| answer(503, json!("down")), vec![(3600, Ok(String::new()))]);
    let throttled = Answer(429, Some(7), Vec::new());
    let answers = [down(), down(), throttled, Answer(200, None, hangs), answer(200, node("a"))];
    let (result, times) = ask(answers, GET).await;
    assert_eq!((&*result, &*times), (r#"Some("a")"#, &[0.0, 0.25, 0.75, 7.75, 24.75][..]));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_kubes_own_error_and_names_its_request() {
    let absent = json!({"kind": "Status", "code": 404, "reason": "NotFound"});
    assert_eq!(ask([answer(404, absent)], GET).await.0, "None");
    // kube by itself reads such JSON as a status with the code 0.
    let (result, _) = ask([answer(403, json!({"denied": true}))], GET).await;
    assert_eq!(result, r#"Kubernetes answered 403 to GET /api/v1/nodes/a: {"denied":true}"#);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_would_address_something_else_is_not_sent() {
    let get: Work =
        |kube| Box::pin(async move { kube.get::<Node>(None, "a/proxy").await.map(|_| "".into()) });
    let (result, times) = ask([], get).await;
    assert!(result.contains("Name may not contain '/'") && times.is_empty(), "{result}");
}

#[tokio::test(start_paused = true)]
async fn a_list_starts_anew_when_its_next_page_has_expired() {
    let page =
        |name, next| answer(200, json!({"metadata": {"continue": next}, "items": [node(name)]}));
    let answers = [page("old", "1"), answer(410, json!("gone")), page("a", "2"), page("b", "")];
    let list: Work = |kube| {
        Box::pin(async move {
            Ok(kube.list::<Node>(None, &[]).await?.iter().map(Node::name_any).collect())
        })
    };
    assert_eq!(ask(answers, list).await.0, "ab");
}

#[tokio::test(start_paused = true)]
async fn a_watch_outlasts_the_deadline_and_a_cut_is_not_its_end() {
    let event = format!("{}\n", json!({"type": "ADDED", "object": node("a")}));
    let watch: Work = |kube| {
        Box::pin(async move {
            let events = kube.api::<Node>(None).watch(&WatchParams::default(), "1").await?;
            Ok(format!("{:?}", events.map(|it| it.is_ok()).collect::<Vec<_>>().await))
        })
    };
    for (rest, read) in [
        (Ok(String::new()), "[true]"),
        (Err(io::ErrorKind::UnexpectedEof.into()), "[true, false]"),
        (Ok(event[..20].to_owned()), "[true, false]"),
    ] {
        let parts = vec![(60, Ok(event.clone())), (0, rest)];
        assert_eq!(ask([Answer(200, None, parts)], watch).await.0, read);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_not_kubernetes_own_names_its_request() {
    let work: [(Work, &str); 3] = [
        (
            |kube| Box::pin(async move { kube.get::<Node>(None, "a").await.map(|_| "".into()) }),
            "/api/v1/nodes/a",
        ),
        (
            |kube| Box::pin(async move { kube.list::<Node>(None, &[]).await.map(|_| "".into()) }),
            "/api/v1/nodes",
        ),
        (
            |kube| Box::pin(async move { kube.call(http::Method::GET, "/version", None).await }),
            "/version",
        ),
    ];
    for (work, path) in work {
        let login_page = Answer(200, None, vec![(0, Ok("<html>".to_owned()))]);
        let (result, _) = ask([login_page], work).await;
        assert!(result.starts_with(&format!("cannot GET {path}: the answer is not")), "{result}");
    }
}
