//! Messages for a webhook.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use replank_engine::host::{Http, HttpError, Webhook};
use replank_engine::{ErrorKind, Status};
use serde_json::Value;

use crate::bench::Bench;

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Status(u16),
    Refuse,
    BreakOff,
    Hang,
}

/// Gives its `answers` in turn, and the last for ever.
#[derive(Default)]
struct Receiver {
    answers: Mutex<Vec<Answer>>,
    /// What it has, whether or not it has said so.
    taken: Mutex<Vec<Value>>,
}

#[async_trait]
impl Http for Receiver {
    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let answer = {
            let mut answers = self.answers.lock().unwrap();
            if answers.len() > 1 { answers.remove(0) } else { answers[0] }
        };
        if matches!(answer, Answer::Status(200) | Answer::BreakOff | Answer::Hang) {
            self.taken.lock().unwrap().push(serde_json::from_slice(request.body()).unwrap());
        }
        match answer {
            Answer::Status(code) => {
                Ok(http::Response::builder().status(code).body(Bytes::new()).unwrap())
            }
            Answer::Refuse => Err(HttpError::Unreachable("refused".to_owned())),
            Answer::BreakOff => Err(HttpError::Connection("reset".to_owned())),
            Answer::Hang => std::future::pending().await,
        }
    }
}

impl Receiver {
    fn fields(&self, key: &str) -> Vec<String> {
        self.taken.lock().unwrap().iter().map(|it| it[key].as_str().unwrap().to_owned()).collect()
    }
}

fn with_webhook(mut bench: Bench, answers: &[Answer]) -> (Bench, Arc<Receiver>) {
    let receiver = Arc::new(Receiver { answers: answers.to_vec().into(), ..Receiver::default() });
    let web = receiver.clone();
    bench.equip = Box::new(move |host| {
        (host.web, host.webhook) =
            (web.clone(), Webhook::new("https://chat.example/hook/s3cret", "prod"));
    });
    (bench, receiver)
}

const NODES: &str = "
steps:
  nodes:
    for_each: { items: [a, b] }
    retry: 2
    sequence:
      hook: { uses: core/hook, with: { name: before_node, context: { node: '${{ item }}' } } }
      work: { uses: t/act, with: { name: '${{ item }}', takes: 1m } }";

/// It is asked again every ten seconds for half a minute.
const HOOK: &str = r#"fn before_node(ctx) {
    notify(`next is ${ctx.node}`);
    notify(`waiting since ${now()}`, #{ key: "waiting" });
    if now().unix % 60 < 30 { wait("the half minute"); }
}"#;

fn nodes() -> Bench {
    Bench::new(NODES).file("hooks.rhai", HOOK)
}

#[tokio::test(start_paused = true)]
async fn each_message_is_sent_once_through_waits_retries_failures_and_crashes() {
    let failing = nodes().failing("a", ErrorKind::Transient, 1).failing("b", ErrorKind::Final, 2);
    let (bench, receiver) = with_webhook(failing, &[Answer::Status(200)]);
    bench.crash_after(45).await;
    for status in [Status::Failed, Status::Failed, Status::Succeeded] {
        assert_eq!(bench.run().await.status, status);
    }
    let mut messages = receiver.fields("message");
    messages.retain(|it| !it.starts_with("resumed"));
    let first_words = messages.iter().map(|it| it.split(" 19").next().unwrap());
    assert_eq!(
        Vec::from_iter(first_words),
        [
            "next is a",
            "waiting since",
            "started by someone",
            "next is b",
            "waiting since",
            "failed; b broke",
            "succeeded"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_is_down_neither_holds_nor_fails_the_run() {
    let (bench, _) = with_webhook(nodes(), &[Answer::Status(200)]);
    bench.run().await;
    let usual = bench.seconds();
    for answer in
        [Answer::Refuse, Answer::Hang, Answer::BreakOff, Answer::Status(503), Answer::Status(404)]
    {
        let (bench, receiver) = with_webhook(nodes(), &[answer]);
        assert_eq!(bench.run().await.status, Status::Succeeded);
        assert!(bench.seconds() <= usual + 3, "{}", bench.seconds());
        let (ids, logged) = (receiver.fields("id"), bench.logged().join("\n"));
        assert_eq!(
            ids.len(),
            std::collections::BTreeSet::from_iter(&ids).len(),
            "one was sent twice"
        );
        assert!(logged.contains("webhook") && !logged.contains("s3cret"), "{logged}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_receiver_did_not_take_comes_later_and_in_order() {
    let answers = [Answer::Refuse, Answer::Status(429), Answer::Status(502), Answer::Status(200)];
    let (bench, receiver) = with_webhook(nodes(), &answers);
    bench.run().await;
    assert_eq!(
        receiver.fields("event"),
        ["message", "message", "started", "message", "message", "succeeded"]
    );

    let (bench, receiver) = with_webhook(nodes().breaks("a"), &[Answer::Refuse]);
    bench.run().await;
    *receiver.answers.lock().unwrap() = vec![Answer::Status(200)];
    bench.run().await;
    assert_eq!(receiver.fields("event")[..4], ["message", "message", "started", "failed"]);
}

#[tokio::test(start_paused = true)]
async fn text_stays_text_and_a_secret_stays_out() {
    let workflow = "
inputs: { text: { type: string }, token: { type: secret } }
steps: { say: { uses: core/notify, with: { message: '${{ inputs.text }}' } } }";
    let text = "\"}, <!channel> <https://evil.example|here> & @all ada@example.com\nhunter22";
    let bench = Bench::new(workflow).set("text", text).set("token", "hunter22");
    let (bench, receiver) = with_webhook(bench, &[Answer::Status(200)]);
    bench.run().await;
    assert_eq!(receiver.fields("message")[0], text.replace("hunter22", "***"));
    assert_eq!(
        receiver.fields("text")[0],
        "main of prod: \"}, &lt;!channel&gt; &lt;https://evil.example|here&gt; &amp; @\u{200b}all ada@example.com\n***"
    );
}
