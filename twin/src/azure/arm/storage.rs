//! A storage account's keys, and its blob service, which takes a signature and no token.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use serde_json::json;

use super::{Answer, Request};
use crate::azure::Azure;
use crate::azure::error::CloudError;
use crate::azure::resources::blobs::{STORAGE_ACCOUNT, account_key};
use crate::exchange::{Call, Reply};

/// In the order in which they are signed.
const SIGNED_HEADERS: [&str; 3] = ["x-ms-date", "x-ms-delete-snapshots", "x-ms-version"];

impl Request<'_> {
    pub(super) fn storage_accounts(&self, path: &[&str]) -> Answer {
        match (&*self.call.method, path) {
            ("POST", [name, "listkeys"]) if self.azure.has_storage_account(name) => {
                Ok(Reply::json(
                    200,
                    &json!({ "keys": [{ "keyName": "key1", "value": account_key(name) }] }),
                ))
            }
            ("POST", [name, "listkeys"]) => Err(CloudError::not_found(STORAGE_ACCOUNT, name)),
            _ => Err(self.not_modelled()),
        }
    }
}

/// The account, if the call is to a blob service.
pub(super) fn account_of(call: &Call) -> Option<&str> {
    Some(call.origin.split_once("://")?.1.split_once(".blob.")?.0)
}

pub(super) fn answer(azure: &mut Azure, call: &Call, account: &str) -> Reply {
    let result = if call.method != "DELETE" {
        Err(CloudError::not_modelled(format!("{} of a blob", call.method)))
    } else if call.header("x-ms-date").is_none()
        || call.header("authorization") != Some(&signature(call, account))
    {
        Err(CloudError::new(403, "AuthenticationFailed", "The signature is not the computed one."))
    } else {
        azure.delete_blob(&format!("{}{}", call.origin, call.path))
    };
    result.map_or_else(
        |error| Reply::empty(error.status).header("x-ms-error-code", error.code),
        |()| Reply::empty(202),
    )
}

fn signature(call: &Call, account: &str) -> String {
    let headers =
        SIGNED_HEADERS.map(|name| call.header(name).map(|value| format!("{name}:{value}\n")));
    let standard = [
        "content-encoding",
        "content-language",
        "",
        "content-md5",
        "content-type",
        "date",
        "if-modified-since",
        "if-match",
        "if-none-match",
        "if-unmodified-since",
        "range",
    ];
    let standard = standard.map(|name| call.header(name).unwrap_or_default()).join("\n");
    let text = format!(
        "{}\n{standard}\n{}/{account}{}",
        call.method,
        String::from_iter(headers.into_iter().flatten()),
        call.path
    );
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &BASE64_STANDARD.decode(account_key(account)).unwrap_or_default(),
    );
    format!("SharedKey {account}:{}", BASE64_STANDARD.encode(hmac::sign(&key, text.as_bytes())))
}
