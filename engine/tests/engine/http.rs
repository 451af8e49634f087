use std::sync::{Arc, Mutex};

use bytes::Bytes;
use replank_engine::Status;
use replank_engine::host::{Http, HttpError};

use crate::bench::{Bench, failure};

/// Gives each status in turn, where 0 is no answer, and describes each request.
#[derive(Default)]
struct Server(Mutex<(Vec<u16>, Vec<String>)>);

#[async_trait::async_trait]
impl Http for Server {
    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let (statuses, seen) = &mut *self.0.lock().unwrap();
        let body = String::from_utf8_lossy(request.body());
        seen.push(format!("{} {} {:?} {body}", request.method(), request.uri(), request.headers()));
        match statuses.remove(0) {
            0 => Err(HttpError::Connection("reset".to_owned())),
            status => {
                Ok(http::Response::builder().status(status).body(r#"{"ok": true}"#.into()).unwrap())
            }
        }
    }
}

fn gate(source: &str, statuses: &[u16]) -> (Bench, Arc<Server>) {
    let workflow = "inputs: { token: { type: secret } }\nsteps: { g: { uses: core/gate, with: { file: g.rhai, args: { token: '${{ inputs.token }}' } } } }";
    let server = Arc::new(Server(Mutex::new((statuses.to_vec(), Vec::new()))));
    let (mut bench, web) =
        (Bench::new(workflow).file("g.rhai", source).set("token", "hunter2"), server.clone());
    bench.equip = Box::new(move |host| host.web = web.clone());
    (bench, server)
}

#[tokio::test(start_paused = true)]
async fn text_stays_text_in_a_request_and_a_secret_reaches_only_the_server() {
    let source = r#"http::request("post", "https://chat.example/hook?a=1", #{
        query: #{ q: "x&y=z #" }, headers: #{ authorization: "Bearer " + args.token }, json: #{ text: "\"hi\"", key: args.token }
    }).json.ok"#;
    let (bench, server) = gate(source, &[200]);
    assert_eq!(bench.run().await.status, Status::Succeeded);
    let expected = r#"POST https://chat.example/hook?a=1&q=x%26y%3Dz+%23 {"authorization": "Bearer hunter2", "content-type": "application/json"} {"key":"hunter2","text":"\"hi\""}"#;
    assert_eq!(server.0.lock().unwrap().1, [expected]);
    assert!(!format!("{:?}", bench.events()).contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn only_a_passing_fault_means_not_yet() {
    let source = r#"http::get("https://metrics.example/private/path").json.ok"#;
    let (bench, _) = gate(source, &[503, 0, 429, 200]);
    assert_eq!((bench.run().await.status, bench.seconds()), (Status::Succeeded, 30));
    let (bench, _) = gate(source, &[404]);
    let expected =
        r#"g: https://metrics.example answered 404 Not Found to a GET: {"ok": true} (line 1)"#;
    assert_eq!(failure(&bench.run().await), expected);
    let (bench, _) =
        gate(r#"http::get("http://a.example", #{ allow: [404] }).status == 404"#, &[404]);
    assert_eq!(bench.run().await.status, Status::Succeeded);
    let (bench, _) = gate(r#"http::get("file:///etc/passwd"); true"#, &[]);
    assert!(failure(&bench.run().await).contains("not an http or https URL"));
}

#[test]
fn a_secret_is_masked_as_a_request_spells_it() {
    let redactor = replank_engine::Redactor::default();
    redactor.add("a/b+\"c=");
    assert_eq!(
        redactor.redact(r#"?key=a%2Fb%2B%22c%3D {"key":"a/b+\"c="}"#),
        r#"?key=*** {"key":"***"}"#
    );
}
