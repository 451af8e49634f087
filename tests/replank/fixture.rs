//! A rehearsal, with what a test needs to disturb it and to look at it afterwards.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use replank::engine::{Event, EventKind, Outcome, Run, Status};
use replank::rehearsal::Rehearsal;
use replank::rehearsal::twin::{
    Api, Endpoint, Fault, Harm, IdentitySystem, Infrastructure, Machine, Sample, SampleTemplates,
    Twin, samples,
};
use replank_aks_engine::{Azure, Settings};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::samples::SampleParts;

pub const NEW: &str = "1.34.3";
pub const OLD: &str = "1.33.4";
pub const AUTOSCALER: &str = "/apis/apps/v1/namespaces/kube-system/deployments/cluster-autoscaler";
pub type Inputs<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Fixture {
    pub rehearsal: Rehearsal,
    pub sample: Sample,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Fixture {
    pub fn of(sample: &str) -> Self {
        Self::with(sample, |_| {})
    }

    pub fn with(sample: &str, change: impl FnOnce(&mut Sample)) -> Self {
        let mut sample = samples::get(sample).unwrap();
        change(&mut sample);
        Self { rehearsal: Rehearsal::new(sample.clone()).unwrap(), sample, events: Arc::default() }
    }

    /// The same cluster, from a machine that has no journal.
    pub fn elsewhere(&self) -> Self {
        Self {
            rehearsal: self.rehearsal.elsewhere("a colleague").unwrap(),
            events: Arc::default(),
            ..self.clone()
        }
    }

    /// The connection flags of later runs.
    pub fn change_flags(&mut self, change: impl FnOnce(&mut Settings)) {
        let mut settings = replank::rehearsal::aks_engine::settings(&self.sample);
        change(&mut settings);
        self.rehearsal.change_host(move |host| host.with_client(Azure::new(settings.clone())));
    }

    pub fn twin(&self) -> &Twin {
        self.rehearsal.twin()
    }

    /// As `replank rehearse` judges it.
    pub fn harm(&self) -> Vec<Harm> {
        self.rehearsal.judge().harm
    }

    pub fn inject(&self, fault: Fault) -> &Self {
        self.twin().inject(fault);
        self
    }

    /// The full name of `web-0` or `master-1`. A plain machine has no other.
    pub fn vm(&self, short: &str) -> String {
        if self.sample.templates.is_none() {
            return short.to_owned();
        }
        let (pool, index) = short.rsplit_once('-').unwrap();
        let suffix = self.sample.before().template["parameters"]["nameSuffix"]["defaultValue"]
            .as_str()
            .unwrap();
        format!("k8s-{pool}-{suffix}-{index}")
    }

    pub fn machine(&self, short: &str) -> Option<Machine> {
        self.twin().machines().into_iter().find(|machine| machine.name == self.vm(short))
    }

    pub fn pool(&self, pool: &str) -> Vec<Machine> {
        self.twin().machines().into_iter().filter(|it| it.pool.as_deref() == Some(pool)).collect()
    }

    pub fn version_of(&self, short: &str) -> Option<String> {
        self.machine(short)?.version
    }

    pub fn prepare(&self, pipeline: &str, inputs: Inputs<'_>) -> Run {
        let given =
            inputs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let scenario = replank::rehearsal::Play::load(
            pipeline,
            given,
            &self.sample,
            replank::App::new().registry(),
        );
        let events = self.events.clone();
        (self.rehearsal.prepare(&scenario.unwrap_or_else(|problems| panic!("{problems}"))))
            .on_event(move |event| events.lock().unwrap().push(event.clone()))
    }

    pub async fn run(&self, pipeline: &str, inputs: Inputs<'_>) -> Outcome {
        self.prepare(pipeline, inputs).execute().await.unwrap()
    }

    pub async fn upgrade(&self, inputs: Inputs<'_>) -> Outcome {
        self.run("upgrade", inputs).await
    }

    /// Runs steps of the test's own, after one called `templates`.
    pub async fn steps(&self, steps: &str) -> Outcome {
        let mut file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        let load = format!(
            "{{ uses: aks-engine/load-templates, with: {{ dir: after, version: {NEW} }} }}"
        );
        let steps = steps.replace("TEMPLATES", "'${{ steps.templates.outputs }}'");
        write!(file, "steps:\n  templates: {load}\n{steps}").unwrap();
        self.run(file.path().to_str().unwrap(), &[]).await
    }

    /// Returns once `condition` holds, which a run beside it has to bring about.
    pub async fn until(&self, condition: impl Fn(&Self) -> bool) {
        for _ in 0..24 * 3600 {
            if condition(self) {
                return;
            }
            sleep(1).await;
        }
        panic!("it never came about");
    }

    /// Kills an upgrade, with no cleanup, once `condition` holds.
    pub async fn crash_when(&self, inputs: Inputs<'_>, condition: impl Fn(&Self) -> bool) {
        tokio::select! {
            () = self.until(condition) => {}
            outcome = self.upgrade(inputs) => panic!("it ended before the crash: {outcome:?}"),
        }
    }

    /// Whether a step whose path ends so has started.
    pub fn has_started(&self, path: &str) -> bool {
        self.starts(path) > 0
    }

    /// How often steps whose path ends so have started.
    pub fn starts(&self, path: &str) -> usize {
        let started = |event: &&Event| {
            matches!(event.kind, EventKind::StepStarted { .. })
                && event.path.as_str().ends_with(path)
        };
        self.events.lock().unwrap().iter().filter(started).count()
    }

    /// Whether a step logged this, or said that it waited for it.
    pub fn said(&self, words: &str) -> bool {
        self.events.lock().unwrap().iter().any(|event| match &event.kind {
            EventKind::Log { message: text, .. } | EventKind::Waiting { what: text } => {
                text.contains(words)
            }
            _ => false,
        })
    }

    /// What the last `core/verdict` reported, as `blocker [check] object: problem`, with `waived` in front if it was.
    pub fn findings(&self) -> Vec<String> {
        let events = self.events.lock().unwrap();
        let last = events
            .iter()
            .rev()
            .map(Event::to_plain_json)
            .find(|it| it["name"] == "findings")
            .unwrap();
        let line = |it: &Value| {
            let [severity, check, object, problem, remedy] =
                ["severity", "check", "object", "problem", "remedy"]
                    .map(|key| it[key].as_str().unwrap());
            assert!(!object.is_empty() && !remedy.is_empty(), "{it}");
            format!(
                "{}{severity} [{check}] {object}: {problem}",
                if it["waived"] == true { "waived " } else { "" }
            )
        };
        last["value"].as_array().unwrap().iter().map(line).collect()
    }

    pub async fn kube(&self, method: &str, path: &str, body: Value) -> Value {
        let kind =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        send(self.twin().kubernetes(), method, path, &[("content-type", kind)], text_of(&body))
            .await
    }

    pub async fn node(&self, short: &str) -> Value {
        self.kube("GET", &format!("/api/v1/nodes/{}", self.vm(short)), Value::Null).await
    }

    pub async fn autoscaler_replicas(&self) -> Value {
        self.kube("GET", AUTOSCALER, Value::Null).await["spec"]["replicas"].clone()
    }

    /// As an operator. `path` follows the group's `providers/`, unless it begins with a slash.
    pub async fn azure(&self, method: &str, path: &str, body: Value) -> Value {
        let cloud = self.sample.azure();
        let (id, secret, audience) = (&cloud.client_id, &cloud.client_secret, &cloud.audience);
        let (asked, login) = match cloud.identity_system {
            IdentitySystem::Adfs => (format!("resource={audience}"), "adfs/oauth2".to_owned()),
            IdentitySystem::Entra => {
                (format!("scope={audience}/.default"), format!("{}/oauth2/v2.0", cloud.tenant))
            }
        };
        let form =
            format!("grant_type=client_credentials&client_id={id}&client_secret={secret}&{asked}");
        let login = format!("{}/{login}/token", cloud.login_endpoint);
        let grant = send(
            self.twin().cloud(),
            "POST",
            &login,
            &[("content-type", "application/x-www-form-urlencoded")],
            form,
        )
        .await;
        let (arm, subscription, group) =
            (&cloud.arm_endpoint, &cloud.subscription, &cloud.resource_group);
        let within = format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/");
        let within = if path.starts_with('/') { "" } else { &within };
        let query = if path.contains('?') { "" } else { "?api-version=2018-06-01" };
        let url = format!("{arm}{within}{path}{query}");
        let token = format!("Bearer {}", grant["access_token"].as_str().unwrap());
        send(
            self.twin().cloud(),
            method,
            &url,
            &[("content-type", "application/json"), ("authorization", &token)],
            text_of(&body),
        )
        .await
    }

    pub async fn delete_vm(&self, short: &str) {
        self.azure(
            "DELETE",
            &format!("Microsoft.Compute/virtualMachines/{}", self.vm(short)),
            Value::Null,
        )
        .await;
        self.until(|fixture| fixture.machine(short).is_none()).await;
    }

    pub fn file(&self, path: &str) -> Option<Value> {
        Some(serde_json::from_slice(&self.rehearsal.files().read(Path::new(path)).ok()?).unwrap())
    }

    pub fn edit_file(&self, path: &str, edit: impl FnOnce(&mut Value)) {
        let mut json = self.file(path).unwrap();
        edit(&mut json);
        self.rehearsal
            .files()
            .replace(Path::new(path), json.to_string().as_bytes(), Path::new(path))
            .unwrap();
    }

    /// Every changing request so far, apart from the lock's.
    pub fn changes(&self) -> Vec<String> {
        let changing = self
            .twin()
            .requests()
            .into_iter()
            .filter(|it| it.changes() && !it.path.contains("/kube-system/leases"));
        changing.map(|request| format!("{} {}", request.method, request.path)).collect()
    }

    pub fn azure_requests(&self) -> usize {
        self.twin().requests().iter().filter(|request| request.api == Api::Arm).count()
    }

    /// It succeeded, every machine runs the new version, the pools are as large as they were, and no mark is left.
    pub async fn assert_upgraded(&self, outcome: &Outcome) {
        let new = &self.sample.target_version;
        assert_eq!((outcome.status, said(outcome)), (Status::Succeeded, String::new()));
        assert_eq!(self.harm(), []);
        let own: Vec<Machine> =
            self.twin().machines().into_iter().filter(|machine| !machine.foreign).collect();
        let runs_new = |it: &Machine| {
            it.ready
                && [&it.version, &it.api_server_version].into_iter().flatten().all(|it| it == new)
        };
        assert!(own.iter().all(runs_new), "{own:#?}");
        let count = match &self.sample.description.infrastructure {
            Infrastructure::Plain { machines, .. } => machines.len() as u64,
            Infrastructure::Azure(_) => {
                let model = &self.sample.before().apimodel["properties"];
                let pools = model["agentPoolProfiles"].as_array().unwrap().iter();
                pools
                    .chain([&model["masterProfile"]])
                    .map(|pool| pool["count"].as_u64().unwrap())
                    .sum()
            }
        };
        assert_eq!(own.len() as u64, count);
        self.assert_unmarked().await;
    }

    pub async fn assert_unmarked(&self) {
        let nodes = self.kube("GET", "/api/v1/nodes", Value::Null).await.to_string();
        assert!(!nodes.contains("replank/"), "{nodes}");
    }

    /// It ended as `status`, saying all of `words`, with nothing harmed and no cleanup pending.
    pub fn assert_stopped(&self, outcome: &Outcome, status: Status, words: &[&str]) {
        let said = said(outcome);
        assert!(
            outcome.status == status && words.iter().all(|word| said.contains(word)),
            "{}: {said}",
            outcome.status
        );
        assert_eq!((self.harm(), &outcome.owed), (vec![], &vec![]));
    }

    pub fn assert_refused_untouched(&self, outcome: &Outcome, words: &[&str]) {
        self.assert_stopped(outcome, Status::Refused, words);
        assert_eq!(self.changes(), [""; 0]);
    }
}

pub fn aks_engine_samples() -> impl Iterator<Item = &'static str> {
    samples::names().iter().copied().filter(|name| *name != samples::KUBEADM)
}

/// Every failure, with its advice.
pub fn said(outcome: &Outcome) -> String {
    let failure = |it: &replank::engine::Failure| {
        format!("{}: {} ({})\n", it.path, it.error, it.error.help.clone().unwrap_or_default())
    };
    outcome.failures.iter().map(failure).collect()
}

pub async fn sleep(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Gives both generator outputs a pool of this size.
pub fn resize(sample: &mut Sample, pool: &str, count: u32) {
    let SampleTemplates { before, after } = sample.templates.as_mut().unwrap();
    for output in [before, after, &mut sample.description.azure_mut().unwrap().generated] {
        output.parameters["parameters"][format!("{pool}Count")]["value"] = json!(count);
        let profiles = output.apimodel["properties"]["agentPoolProfiles"].as_array_mut().unwrap();
        profiles.iter_mut().find(|profile| profile["name"] == pool).unwrap()["count"] =
            json!(count);
    }
}

fn text_of(body: &Value) -> String {
    if body.is_null() { String::new() } else { body.to_string() }
}

async fn send(
    endpoint: Endpoint,
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: String,
) -> Value {
    let request = headers
        .iter()
        .fold(http::Request::builder().method(method).uri(url), |it, (name, value)| {
            it.header(*name, *value)
        });
    let reply =
        endpoint.oneshot(request.body(Full::new(Bytes::from(body))).unwrap()).await.unwrap();
    let (status, body) = (reply.status(), reply.into_body().collect().await.unwrap().to_bytes());
    assert!(status.is_success(), "{method} {url}: {status} {}", String::from_utf8_lossy(&body));
    serde_json::from_slice(&body).unwrap_or_default()
}
