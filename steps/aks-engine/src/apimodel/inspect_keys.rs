//! `aks-engine/inspect-keys`.

use http::{Method, StatusCode};
use k8s_openapi::api::core::v1::ConfigMap;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError};
use replank_kubernetes::{Kube, KubeError};
use rustls_pki_types::CertificateDer;
use serde_json::Value;

use super::keys::{certificates, inspect_expiry, is_in_key_set, rsa_key};
use crate::ApiModel;

const CHECK: &str = "keys";
const CA: &str = "caCertificate";
/// aks-engine signs service accounts' tokens with the API server's own key.
const TOKEN_KEY: &str = "apiServerPrivateKey";

/// The checks `keys`, that the apimodel's CA and service account key are the running API server's, and `certificates`, that none is about to expire.
///
/// A key that the apimodel only refers to, or that an old API server does not publish, is reported as not compared.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {}

pub(super) struct InspectKeys;

impl Step for InspectKeys {
    const NAME: &'static str = "aks-engine/inspect-keys";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["keys"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["certificates"];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, _: Inputs) -> Result<Findings, StepError> {
        let (model, kube) = (ApiModel::of(context)?, Kube::of(context).await?);
        let pem =
            |field| model.property(&["certificateProfile", field]).as_str().unwrap_or_default();
        let mut findings = inspect_expiry(&model, context.clock().now());
        match certificates(pem(CA)).first() {
            Some(own) => {
                let is_same = client_cas(&kube).await.map(|live| Some(live?.contains(own)));
                findings.extend(judge(CA, is_same, "new nodes could not join"));
            }
            None => context.log(format!("`{CA}` is not in PEM, so it is not compared")),
        }
        match rsa_key(pem(TOKEN_KEY)) {
            Some(own) => {
                let is_same = token_keys(&kube).await.map(|live| is_in_key_set(&own, &live?));
                findings.extend(judge(
                    TOKEN_KEY,
                    is_same,
                    "new control-plane nodes would reject every service account's token",
                ));
            }
            None => context
                .log(format!("`{TOKEN_KEY}` is not an RSA key in PEM, so it is not compared")),
        }
        Ok(Findings::from_iter(findings))
    }
}

fn judge(field: &str, is_same: Result<Option<bool>, KubeError>, harm: &str) -> Option<Finding> {
    let (object, fix) = (
        "the apimodel",
        "pass the apimodel.json that this cluster was deployed from, or that `rotate-certs` last wrote",
    );
    Some(match is_same {
        Ok(Some(true)) => return None,
        Ok(Some(false)) => Blocker.finding(
            CHECK,
            object,
            format!("`certificateProfile.{field}` is not the running cluster's, so {harm}"),
            fix,
        ),
        Ok(None) => Warning.finding(
            CHECK,
            object,
            format!("`{field}` is not compared, since the cluster does not publish its own"),
            fix,
        ),
        Err(error) => Blocker.unless_refused(CHECK, object, error.into()),
    })
}

/// The API server publishes them for the sake of aggregated APIs.
async fn client_cas(kube: &Kube) -> Result<Option<Vec<CertificateDer<'static>>>, KubeError> {
    let published =
        kube.get::<ConfigMap>(Some("kube-system"), "extension-apiserver-authentication").await?;
    Ok(published.and_then(|it| Some(certificates(it.data?.get("client-ca-file")?))))
}

async fn token_keys(kube: &Kube) -> Result<Option<Value>, KubeError> {
    match kube.call(Method::GET, "/openid/v1/jwks", None).await {
        // Before Kubernetes 1.20, or with an issuer that is not a URL, there is no such page.
        Err(error) if error.is(StatusCode::NOT_FOUND) || error.is(StatusCode::NOT_IMPLEMENTED) => {
            Ok(None)
        }
        answer => answer.map(Some),
    }
}
