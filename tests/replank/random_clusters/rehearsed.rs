//! What one rehearsal's events say: the plan's word on one side, and the twin's record on the other.

use serde_json::Value;

use crate::workdir::Ran;

pub struct Rehearsed {
    pub code: Option<i32>,
    /// Those before the first drain.
    findings: Vec<Value>,
    forecast: Vec<Value>,
    /// The errors of all steps, also of those that failed after the first.
    pub errors: String,
    /// The event that ends the run, or else what was printed.
    end: Value,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Rehearsed {
    pub fn of(ran: Ran) -> Self {
        let mut events = ran.events();
        let planning = || events.iter().take_while(|event| event["uses"] != "kube/drain");
        let readings = |name: &'static str| planning().filter(move |it| it["name"] == name);
        Self {
            code: ran.code,
            findings: readings("findings").flat_map(|it| items(&it["value"])).cloned().collect(),
            forecast: readings("forecast")
                .flat_map(|it| items(&it["value"]["outages"]))
                .cloned()
                .collect(),
            errors: (events.iter().filter(|it| it["event"] == "step_failed"))
                .map(|it| it["error"]["message"].to_string())
                .collect(),
            end: events.pop().unwrap_or(Value::String(ran.stderr)),
        }
    }

    /// The checks that have a finding of this severity about the app.
    pub fn checks(&self, severity: &str, app: &str) -> Vec<&str> {
        let is_about = |it: &&Value| it["object"].to_string().contains(&format!("/{app}"));
        let findings = self.findings.iter().filter(|it| it["severity"] == severity);
        findings.filter(is_about).filter_map(|it| it["check"].as_str()).collect()
    }

    pub fn warned(&self, app: &str, words: &str) -> bool {
        let has = |it: &Value, key: &str, part: &str| it[key].to_string().contains(part);
        let app = format!("/{app}");
        self.findings.iter().any(|it| has(it, "object", &app) && has(it, "problem", words))
    }

    pub fn named(&self, app: &str) -> bool {
        self.forecast.iter().any(|outage| outage["name"] == app)
    }

    pub fn was_down(&self, app: &str) -> bool {
        items(&self.end["rehearsal"]["outages"]).iter().any(|outage| outage["name"] == app)
    }

    /// Why the run failed, if it did.
    pub fn failure(&self) -> Option<String> {
        let messages =
            items(&self.end["failures"]).iter().map(|it| it["error"]["message"].to_string());
        let said = self.end.as_str().map_or_else(|| messages.collect(), str::to_owned);
        (self.end["status"] != "succeeded").then_some(said)
    }

    /// What the twin recorded as `harm`, or as `accepted` by a waiver.
    pub fn record(&self, part: &str) -> Option<String> {
        let record = &self.end["rehearsal"][part];
        (!items(record).is_empty()).then(|| record.to_string())
    }
}
