//! Tokens from the Azure CLI's login.

use std::fmt;
use std::time::Duration;

use replank_engine::host::{Command, Host};
use serde_json::Value;

use super::ArmError;
use super::message::{number, text};
use super::token::Grant;
use super::transport::spoken;

const LIMIT: Duration = Duration::from_secs(60);

/// The `az` on the `PATH`.
#[derive(Clone)]
pub(crate) struct AzureCli(Host);

impl AzureCli {
    /// It runs through the host's processes.
    pub fn new(host: &Host) -> Self {
        let mut own = Host::isolated(host.clock);
        own.processes = host.processes.clone();
        Self(own)
    }

    pub(super) async fn grant(
        &self,
        audience: &str,
        subscription: &str,
    ) -> Result<Grant, ArmError> {
        let (resource, subscription) =
            (format!("--resource={audience}"), format!("--subscription={subscription}"));
        let args = ["account", "get-access-token", "--output=json", &resource, &subscription];
        let command = Command {
            program: "az".to_owned(),
            args: args.map(str::to_owned).into(),
            ..Command::default()
        };
        let Host { clock, processes, .. } = &self.0;
        let output = (clock.timeout(LIMIT, processes.run(command)).await)
            .map_err(|_| ArmError::transient(format!("`az` gave no token in {}", spoken(LIMIT))))?
            .map_err(|error| ArmError::invalid(format!("cannot run `az`: {error}")))?;
        if output.code != 0 {
            let said = output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
            return Err(ArmError::invalid(format!(
                "`az` ended with exit status {}: {said}",
                output.code
            )));
        }
        let reply: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        let token = text(&reply, "/accessToken")
            .ok_or_else(|| ArmError::invalid("`az` printed no token"))?;
        // Releases before 2.54 give only a local time with no zone, which is not worth the guess.
        let left = number(&reply, "/expires_on")
            .and_then(|end| end.checked_sub(clock.now().as_second().try_into().ok()?));
        Ok(Grant { secret: token.into(), lifetime: left.map(Duration::from_secs) })
    }
}

impl fmt::Debug for AzureCli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AzureCli").finish_non_exhaustive()
    }
}
