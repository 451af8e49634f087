//! A test bench: steps that only write down that they ran, and a journal that outlives each run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use replank_engine::host::{Clock, Host};
use replank_engine::*;

#[derive(Default)]
pub struct World {
    /// `+name` as a step starts and `name` as it succeeds.
    pub trace: Vec<String>,
    /// How each named step fails, and how many more times.
    pub failing: BTreeMap<String, (ErrorKind, u32)>,
    /// What a named step gives in place of its `value`.
    pub facts: BTreeMap<String, Value>,
    pub received: Vec<String>,
    pub events: Vec<Event>,
}

pub type Shared = Arc<Mutex<World>>;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, Default)]
pub struct ProbeInputs {
    name: String,
    #[serde(default)]
    takes: TimeSpan,
    #[serde(default)]
    value: Value,
    text: Option<String>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct ProbeOutputs {
    value: Value,
    text: Option<String>,
    version: Version,
}

async fn probe(context: &Context, inputs: ProbeInputs) -> Result<ProbeOutputs, StepError> {
    let world = context.host().client::<Shared>().unwrap();
    let ProbeInputs { name, takes, value, text } = inputs;
    {
        let mut world = world.lock().unwrap();
        let announced =
            |event: &Event| event.path == *context.path() && event.attempt == context.attempt();
        assert!(world.events.iter().any(announced), "{name} acts before the journal has its start");
        world.trace.push(format!("+{name}"));
        world.received.extend(text.clone());
    }
    context.waiting(format!("{name} to end"));
    context.clock().sleep(takes.0).await;
    let mut world = world.lock().unwrap();
    if let Some((kind, times @ 1..)) = world.failing.get_mut(&name) {
        *times -= 1;
        return Err(StepError::new(*kind, format!("{name} broke{}", text.unwrap_or_default())));
    }
    world.trace.push(name.clone());
    Ok(ProbeOutputs {
        value: world.facts.get(&name).cloned().unwrap_or(value),
        text,
        version: "1.30".parse().unwrap(),
    })
}

macro_rules! probe_step {
    ($step:ident, $name:literal, $effect:ident, $held:literal, |$context:ident, $inputs:ident| $before:expr) => {
        struct $step;

        impl Step for $step {
            const NAME: &'static str = $name;
            const EFFECT: Effect = Effect::$effect;
            const HELD: bool = $held;
            type Inputs = ProbeInputs;
            type Outputs = ProbeOutputs;

            async fn run(
                &self,
                $context: &Context,
                $inputs: ProbeInputs,
            ) -> Result<ProbeOutputs, StepError> {
                $before;
                probe($context, $inputs).await
            }
        }
    };
}

fn named(name: String) -> ProbeInputs {
    ProbeInputs { name, ..Default::default() }
}

probe_step!(Act, "t/act", Changes, false, |context, inputs| assert_ne!(inputs.name, "bug"));
probe_step!(Trail, "t/trail", Changes, false, |context, inputs| context.leave_window());
probe_step!(Read, "t/read", Reads, false, |context, inputs| {});
probe_step!(Pause, "t/pause", Changes, false, |context, inputs| context.pause("ada", true));
probe_step!(Skip, "t/skip", Changes, false, |context, inputs| {
    if let answer @ Err(_) = context.skip(inputs.text.as_deref().unwrap(), "ada") {
        context.log(format!("{answer:?}"));
    }
});
probe_step!(Switch, "t/switch", Changes, false, |context, inputs| {
    let first = context.recall::<u32>("attempt")?.unwrap_or(context.attempt());
    context.remember("attempt", &first)?;
    context.defer::<Act>(&named(format!("{}-back-{first}", inputs.name)))?
});
probe_step!(Careful, "t/careful", Changes, false, |context, inputs| {
    let tidy = context.defer::<Act>(&named("tidy".to_owned()))?;
    context.dismiss(tidy)
});
probe_step!(Restore, "t/restore", Changes, false, |context, inputs| {
    context.reset_block()?;
    context.restored(format!("{} was brought back.", inputs.name))
});
probe_step!(Hold, "t/hold", Waits, true, |context, inputs| {
    let (held, name) = (context.clone(), inputs.name.clone());
    context.hold(|release| async move {
        let watch = ProbeInputs { takes: TimeSpan::seconds(5), ..named(format!("{name}-watch")) };
        let world = held.host().client::<Shared>().unwrap();
        if world.lock().unwrap().failing.contains_key(&watch.name) {
            probe(&held, watch).await?;
        }
        release.requested().await;
        probe(&held, named(format!("{name}-released"))).await.map(drop)
    })?
});

struct Inspect;

impl Step for Inspect {
    const NAME: &'static str = "t/inspect";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["keys"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["room"];
    type Inputs = ();
    type Outputs = Findings;

    async fn run(&self, _: &Context, (): ()) -> Result<Findings, StepError> {
        Ok(Findings::from_iter([Severity::Blocker.finding("room", "web", "is full", "add a node")]))
    }
}

struct Verify;

impl Step for Verify {
    const NAME: &'static str = "t/verify";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["leaks"];
    type Inputs = ();
    type Outputs = Findings;

    async fn run(&self, _: &Context, (): ()) -> Result<Findings, StepError> {
        Ok(Findings::default())
    }
}

pub fn registry() -> Registry {
    Registry::core()
        .with(Act)
        .with(Read)
        .with(Pause)
        .with(Skip)
        .with(Switch)
        .with(Hold)
        .with(Careful)
        .with(Trail)
        .with(Restore)
        .with(Inspect)
        .with(Verify)
}

pub struct Bench {
    pub world: Shared,
    pub entry: String,
    pub sources: SourceSet,
    pub given: BTreeMap<String, String>,
    pub journal: Journal,
    pub equip: Box<dyn Fn(&mut Host)>,
}

impl Bench {
    pub fn new(workflow: &str) -> Self {
        let (world, sources, given) = Default::default();
        Self {
            world,
            entry: "main.yaml".to_owned(),
            sources,
            given,
            journal: Journal::in_memory().unwrap(),
            equip: Box::new(|_| {}),
        }
        .file("main.yaml", workflow)
    }

    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.sources.files.insert(name.to_owned(), text.to_owned());
        self
    }

    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.given.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn failing(self, name: &str, kind: ErrorKind, times: u32) -> Self {
        self.world.lock().unwrap().failing.insert(name.to_owned(), (kind, times));
        self
    }

    /// Fails once, for good.
    pub fn breaks(self, name: &str) -> Self {
        self.failing(name, ErrorKind::Final, 1)
    }

    pub fn fact(&self, name: &str, value: Value) {
        self.world.lock().unwrap().facts.insert(name.to_owned(), value);
    }

    pub fn load(&self) -> Result<Pipeline, Problems> {
        let pipeline = Pipeline::load(&self.entry, &self.given, &self.sources, &registry())?;
        match self.sources.files.contains_key("hooks.rhai") {
            true => pipeline.with_hooks("hooks.rhai", &Given::default(), &self.sources),
            false => Ok(pipeline),
        }
    }

    /// Every mistake, a line each.
    pub fn problems(&self) -> String {
        self.load().err().map(|problems| problems.to_string()).unwrap_or_default()
    }

    /// What was logged, over all runs.
    pub fn logged(&self) -> Vec<String> {
        let message = |event: Event| {
            if let EventKind::Log { message, .. } = event.kind { Some(message) } else { None }
        };
        self.events().into_iter().filter_map(message).collect()
    }

    /// As in a real run, where time passes while a script computes.
    pub fn on_the_system_clock(self) -> Self {
        Self { equip: Box::new(|host| host.clock = Clock::system()), ..self }
    }

    pub fn prepare(&self) -> Run {
        let pipeline = self.load().unwrap_or_else(|problems| panic!("{problems}"));
        let inputs = pipeline.bind(&self.given).unwrap();
        let mut host = Host::isolated(Clock::simulated(jiff::Timestamp::UNIX_EPOCH))
            .with_client(self.world.clone());
        (self.equip)(&mut host);
        let world = self.world.clone();
        world.lock().unwrap().trace.clear();
        Run::new(pipeline, inputs, host, self.journal.clone())
            .on_event(move |event| world.lock().unwrap().events.push(event.clone()))
    }

    pub async fn run(&self) -> Outcome {
        self.prepare().execute().await.unwrap()
    }

    pub async fn crash_after(&self, seconds: u64) {
        let ended =
            tokio::time::timeout(Duration::from_secs(seconds), self.prepare().execute()).await;
        assert!(ended.is_err(), "it ended before the crash");
    }

    pub async fn stop_after(&self, seconds: u64, stop: fn(&Stopper)) -> Outcome {
        let stopper = Stopper::default();
        let signal = async {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            stop(&stopper);
        };
        tokio::join!(self.prepare().stopper(stopper.clone()).execute(), signal).0.unwrap()
    }

    /// Starts and ends, in the last run.
    pub fn trace(&self) -> String {
        self.world.lock().unwrap().trace.join(" ")
    }

    /// The steps that succeeded in the last run.
    pub fn done(&self) -> String {
        self.trace().split(' ').filter(|it| !it.starts_with('+')).collect::<Vec<_>>().join(" ")
    }

    pub fn events(&self) -> Vec<Event> {
        self.world.lock().unwrap().events.clone()
    }

    /// How long the last run took.
    pub fn seconds(&self) -> i64 {
        self.events().last().unwrap().time.as_second()
    }
}

/// The first failure, as `path: message`.
pub fn failure(outcome: &Outcome) -> String {
    outcome.failures.first().map(|it| format!("{}: {}", it.path, it.error)).unwrap_or_default()
}
