//! A server that gives out tokens by itself, and answers all else from a script.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use replank_engine::host::{Clock, Deadline, Host, Http, HttpError};
use serde_json::{Value, json};

use crate::azure::{Arm, ArmSettings, Cloud, Credential, IdentitySystem};

pub const SECRET: &str = "s3cret+/=&word";

#[derive(Clone)]
pub enum Answer {
    Reply(http::Response<Bytes>),
    Failure(HttpError),
    Silence,
}

impl Answer {
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Reply(reply) = &mut self {
            let name: http::HeaderName = name.parse().unwrap();
            reply.headers_mut().insert(name, value.parse().unwrap());
        }
        self
    }
}

pub fn reply(status: u16, body: impl ToString) -> Answer {
    Answer::Reply(http::Response::builder().status(status).body(body.to_string().into()).unwrap())
}

pub fn ok(body: Value) -> Answer {
    reply(200, body)
}

pub fn empty(status: u16) -> Answer {
    reply(status, "")
}

pub fn error(status: u16, code: &str) -> Answer {
    reply(status, json!({"error": {"code": code, "message": "Some words."}}))
}

pub fn broken() -> Answer {
    Answer::Failure(HttpError::Connection("connection reset".into()))
}

#[derive(Clone)]
pub struct Seen {
    pub at: Duration,
    pub method: String,
    pub url: String,
    pub headers: http::HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn token(&self) -> Option<&str> {
        self.headers.get("authorization")?.to_str().unwrap().strip_prefix("Bearer ")
    }
}

#[derive(Default)]
struct Side {
    script: VecDeque<Answer>,
    seen: Vec<Seen>,
}

pub struct Server {
    clock: Clock,
    age: Deadline,
    arm: Mutex<Side>,
    login: Mutex<Side>,
}

impl Server {
    pub fn new(script: impl IntoIterator<Item = Answer>) -> Arc<Self> {
        let clock = Clock::simulated("2030-01-01T00:00:00Z".parse().unwrap());
        let arm = Mutex::new(Side { script: script.into_iter().collect(), seen: Vec::new() });
        Arc::new(Self { clock, age: clock.deadline(Duration::ZERO), arm, login: Mutex::default() })
    }

    /// Answers for the first sign-ins. Later ones get `token-1`, `token-2`, … by their position.
    pub fn script_login(&self, script: impl IntoIterator<Item = Answer>) {
        self.login.lock().unwrap().script.extend(script);
    }

    pub fn host(self: &Arc<Self>) -> Host {
        let mut host = Host::isolated(self.clock);
        host.http = self.clone();
        host
    }

    pub fn client(self: &Arc<Self>) -> Arm {
        Arm::new(&self.host(), settings()).unwrap()
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.arm.lock().unwrap().seen.clone()
    }

    pub fn sign_ins(&self) -> Vec<Seen> {
        self.login.lock().unwrap().seen.clone()
    }

    pub fn methods(&self) -> Vec<String> {
        self.requests().into_iter().map(|seen| seen.method).collect()
    }

    /// The second at which each request came.
    pub fn times(&self) -> Vec<u64> {
        self.requests().iter().map(|seen| seen.at.as_secs()).collect()
    }

    pub fn seconds_passed(&self) -> u64 {
        self.age.elapsed().as_secs()
    }
}

pub fn settings() -> ArmSettings {
    ArmSettings {
        cloud: Cloud::custom(
            "https://arm.test",
            "https://login.test/adfs",
            "https://audience.test",
        )
        .unwrap(),
        on_hub: true,
        identity_system: IdentitySystem::Adfs,
        tenant: None,
        credential: Credential::ClientSecret { client_id: "app".into(), secret: SECRET.into() },
        subscription: "sub".into(),
        resource_group: "rg".into(),
        language: "en-us".into(),
    }
}

#[async_trait]
impl Http for Server {
    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let is_login = request.uri().host() == Some("login.test");
        let answer = {
            let mut side = if is_login { &self.login } else { &self.arm }.lock().unwrap();
            side.seen.push(Seen {
                at: self.age.elapsed(),
                method: request.method().to_string(),
                url: request.uri().to_string(),
                headers: request.headers().clone(),
                body: String::from_utf8(request.body().to_vec()).unwrap(),
            });
            side.script.pop_front().unwrap_or_else(|| {
                assert!(is_login, "unscripted: {} {}", request.method(), request.uri());
                let token = format!("token-{}", side.seen.len());
                ok(json!({"access_token": token, "expires_in": 3600}))
            })
        };
        // Lets concurrent calls interleave, as they do on a network.
        tokio::task::yield_now().await;
        match answer {
            Answer::Reply(reply) => Ok(reply),
            Answer::Failure(error) => Err(error),
            Answer::Silence => std::future::pending().await,
        }
    }
}
