//! Whether two apimodels, or an apimodel and a running cluster, have the same keys.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use replank_engine::Finding;
use replank_engine::Severity::{Blocker, Warning};
use ring::rsa::{KeyPair, PublicKeyComponents};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;

use super::ApiModel;
use crate::json::{at, text};

const PAIRS: [&str; 6] = ["ca", "apiServer", "client", "kubeConfig", "etcdServer", "etcdClient"];
const PEER_LISTS: [&str; 2] = ["etcdPeerCertificates", "etcdPeerPrivateKeys"];

const NOTICE_HOURS: i64 = 30 * 24;

fn single_fields() -> impl Iterator<Item = String> {
    PAIRS
        .into_iter()
        .flat_map(|pair| ["Certificate", "PrivateKey"].map(|part| format!("{pair}{part}")))
}

/// The first key or certificate that the generator would have to make up.
pub(crate) fn first_missing(model: &ApiModel) -> Option<String> {
    let profile = model.property(&["certificateProfile"]);
    let peers = |list: &&str| at(profile, &[list]).as_array().map_or(0, Vec::len);
    let missing = single_fields().find(|field| text(profile, &[field]).is_none()).or_else(|| {
        PEER_LISTS.into_iter().find(|list| peers(list) < model.masters as usize).map(str::to_owned)
    });
    missing.map(|field| format!("certificateProfile.{field}"))
}

/// A master built with any of these changed could not rejoin. Only what `current` has is compared.
pub(crate) fn first_difference(current: &ApiModel, generated: &ApiModel) -> Option<String> {
    let masters = ["dnsPrefix", "count", "firstConsecutiveStaticIP"]
        .map(|key| format!("masterProfile.{key}"));
    let keys = single_fields().chain(PEER_LISTS.map(str::to_owned));
    let keys = keys.map(|field| format!("certificateProfile.{field}"));
    let encryption = "orchestratorProfile.kubernetesConfig.etcdEncryptionKey".to_owned();
    masters.into_iter().chain(keys).chain([encryption]).find(|path| {
        let path: Vec<&str> = path.split('.').collect();
        let own = current.property(&path);
        !own.is_null() && own != generated.property(&path)
    })
}

/// Every text in the apimodel that a message must not quote.
pub(crate) fn secrets(value: &Value, is_secret: bool, found: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) if is_secret => found(text),
        Value::Array(items) => items.iter().for_each(|item| secrets(item, is_secret, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, value)| {
            let ends = ["key", "keys", "secret", "password"];
            secrets(value, ends.iter().any(|end| key.to_lowercase().ends_with(end)), found)
        }),
        _ => {}
    }
}

/// The certificates of a PEM text. A reference to a key vault has none.
pub(crate) fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok).collect()
}

/// New machines get the apimodel's certificates as they are.
pub(crate) fn inspect_expiry(model: &ApiModel, now: Timestamp) -> Vec<Finding> {
    let profile = model.property(&["certificateProfile"]);
    let single =
        PAIRS.map(|pair| format!("{pair}Certificate")).map(|field| (at(profile, &[&field]), field));
    let peers = at(profile, &[PEER_LISTS[0]]).as_array().into_iter().flatten().enumerate();
    let peers = peers.map(|(index, pem)| (pem, format!("{}[{index}]", PEER_LISTS[0])));
    let finding = |(pem, field): (&Value, String)| {
        let (der, object) = (
            certificates(pem.as_str()?).into_iter().next()?,
            format!("certificateProfile.{field}"),
        );
        let end = x509_parser::parse_x509_certificate(&der)
            .ok()
            .and_then(|(_, it)| Timestamp::from_second(it.validity().not_after.timestamp()).ok());
        let (severity, problem) = match end.map(|end| (now.duration_until(end).as_hours(), end)) {
            Some((_, end)) if end < now => (Blocker, format!("it expired at {end}")),
            Some((..24, end)) => {
                (Blocker, format!("it expires at {end}, which may be during the run"))
            }
            Some((..NOTICE_HOURS, end)) => (Warning, format!("it expires at {end}")),
            Some(_) => return None,
            None => (
                Warning,
                "the check could not run: it is not a certificate that replank can read".to_owned(),
            ),
        };
        Some(severity.finding(
            "certificates",
            object,
            problem,
            "renew them with aks-engine's `rotate-certs`",
        ))
    };
    single.into_iter().chain(peers).filter_map(finding).collect()
}

/// An unencrypted RSA key in PEM, as PKCS#1 or PKCS#8.
pub(crate) fn rsa_key(pem: &str) -> Option<KeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(der) => KeyPair::from_der(der.secret_pkcs1_der()).ok(),
        PrivateKeyDer::Pkcs8(der) => KeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
        _ => None,
    }
}

/// Whether a JSON Web Key Set holds the public half of `key`. `None` if it holds no key at all.
pub(crate) fn is_in_key_set(key: &KeyPair, set: &Value) -> Option<bool> {
    let modulus = URL_SAFE_NO_PAD.encode(PublicKeyComponents::<Vec<u8>>::from(key.public()).n);
    let keys = set["keys"].as_array().filter(|keys| !keys.is_empty())?;
    Some(keys.iter().any(|key| key["n"] == *modulus))
}
