//! The client against a scripted server, on a paused clock.

mod credentials;
mod errors;
mod operations;
mod reading;
mod retries;
mod server;
mod sign_in;

use std::time::Duration;

use replank_engine::StepError;
use serde_json::{Value, json};
use server::*;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);
const GROUP: &str = "/subscriptions/sub/resourceGroups/rg";
const OPERATION: &str = "https://arm.test/operations/1?api-version=own";

fn disk() -> ResourceId {
    format!("{GROUP}/providers/Microsoft.Compute/disks/disk").as_str().into()
}

fn nic() -> ResourceId {
    format!("{GROUP}/providers/Microsoft.Network/networkInterfaces/nic").as_str().into()
}

fn deployment() -> Deployment {
    Deployment { template: json!({"resources": []}), parameters: json!({"count": {"value": 1}}) }
}

fn empty_list() -> Answer {
    ok(json!({"value": []}))
}

fn state(state: &str) -> Value {
    json!({"properties": {"provisioningState": state}})
}

fn status(status: &str) -> Answer {
    ok(json!({ "status": status }))
}

fn accepted() -> Answer {
    empty(202).header("Azure-AsyncOperation", OPERATION)
}

fn help_of(error: ArmError) -> String {
    StepError::from(error).help.expect("the error has help")
}
