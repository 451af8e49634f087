//! What scripts read that neither the twin nor a control plane without kubelets can answer.

use bytes::Bytes;
use http_body_util::Full;
use replank::engine::host::{Clock, Host};
use replank::engine::{Given, Journal, Pipeline, Run, SourceSet};
use replank_kubernetes::{Cluster, ClusterSettings};
use serde_json::json;

fn answer(path: &str) -> (u16, String) {
    let group = |name: &str| json!({"name": name, "versions": [{"groupVersion": format!("{name}/v1"), "version": "v1"}]});
    let unserved = json!({"kind": "Status", "code": 404, "reason": "NotFound", "message": "no such resource", "details": {}});
    let certificates = json!({"name": "certificates", "singularName": "", "kind": "Certificate", "namespaced": true, "verbs": []});
    let found = match path {
        "/api/v1/namespaces/a%2Fb/pods/p/log?&container=c%26d&limitBytes=16777217&tailLines=2" => {
            return (200, "one\ntwo\n".to_owned());
        }
        "/apis/metrics.example/v1" => return (503, "down".to_owned()),
        "/apis" => json!({"groups": [group("metrics.example"), group("acme.example")]}),
        "/api/v1" => json!({"groupVersion": "v1", "resources": []}),
        "/apis/acme.example/v1" => {
            json!({"groupVersion": "acme.example/v1", "resources": [certificates]})
        }
        "/apis/acme.example/v1/certificates?&limit=500" => {
            json!({"metadata": {}, "items": [{"metadata": {"name": "site"}}]})
        }
        "/api/v1/namespaces/default/secrets/s" => {
            json!({"metadata": {"annotations": {"applied": "aHVudGVyMg=="}}, "data": {"key": "aHVudGVyMg=="}})
        }
        _ => return (404, unserved.to_string()),
    };
    (200, found.to_string())
}

async fn evaluate(source: &str) -> String {
    let open = async || {
        let server = tower::service_fn(async |request: http::Request<kube::client::Body>| {
            let (status, body) = answer(&request.uri().to_string());
            http::Response::builder().status(status).body(Full::new(Bytes::from(body)))
        });
        Ok(kube::Client::new(server, "default"))
    };
    let workflow =
        "steps: { s: { uses: ./s.rhai } }\noutputs: { it: '${{ steps.s.outputs.value }}' }";
    let files = [("w.yaml", workflow), ("s.rhai", source)]
        .map(|(name, text)| (name.to_owned(), text.to_owned()));
    let sources = SourceSet { files: files.into(), ..SourceSet::default() };
    let pipeline =
        Pipeline::load("w.yaml", Given::default(), &sources, replank::App::new().registry())
            .unwrap();
    let host = Host::isolated(Clock::simulated(jiff::Timestamp::UNIX_EPOCH))
        .with_client(Cluster::new(ClusterSettings::default(), open));
    let inputs = pipeline.bind(Given::default()).unwrap();
    let outcome =
        Run::new(pipeline, inputs, host, Journal::in_memory().unwrap()).execute().await.unwrap();
    outcome.outputs.get("it").map_or_else(|| crate::fixture::said(&outcome), ToString::to_string)
}

#[tokio::test(start_paused = true)]
async fn logs_secrets_and_custom_kinds_are_read() {
    for (source, expected) in [
        (r#"kube::logs("p", #{ namespace: "a/b", container: "c&d", tail: 2 })"#, "one\ntwo\n"),
        (
            r#"let s = kube::get("Secret", "s"); [s.data, s.metadata]"#,
            r#"[{"key":"***"},{"annotations":{"applied":"***"}}]"#,
        ),
        (
            r#"kube::list("Certificate")"#,
            r#"[{"apiVersion":"acme.example/v1","kind":"Certificate","metadata":{"name":"site"}}]"#,
        ),
        (
            r#"kube::list("PodMetrics")"#,
            "s: cannot find the kind `PodMetrics`: Kubernetes answered 503",
        ),
        (r#"kube::get("Job", "j") == ()"#, "s: Kubernetes answered 404"),
    ] {
        let said = evaluate(source).await;
        assert!(said.starts_with(expected), "{source}: {said}");
    }
}
