//! Calls on key vaults, which are only stored. Names arrive in lower case.

use serde_json::Value;

use super::{Answer, Request, views};
use crate::exchange::Reply;
use crate::json::Lookup;

const KEY_VAULT: &str = "Microsoft.KeyVault/vaults";

impl Request<'_> {
    pub(super) fn key_vaults(&mut self, path: &[&str]) -> Answer {
        match (&*self.call.method, path) {
            ("GET", []) => Ok(self.page(&self.azure.cloud.key_vaults, Value::clone)),
            ("PUT", [name]) => {
                let body = self.body()?;
                let properties = body.field("properties").clone();
                let vault =
                    views::envelope(&self.azure, KEY_VAULT, name, body.field("tags"), properties);
                let reply = Reply::json(200, &vault);
                self.azure.cloud.key_vaults.insert((*name).to_owned(), vault);
                Ok(reply)
            }
            _ => Err(self.not_modelled()),
        }
    }
}
