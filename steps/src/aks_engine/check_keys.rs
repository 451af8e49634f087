//! `aks-engine/check-keys`.

use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use replank_engine::{Context, Effect, Step, StepError};
use serde_json::Value;

use crate::Connection;
use crate::clients::{Kube, KubeError};
use crate::decide::keys::{certificates, is_in_key_set, rsa_key};

/// Refuses unless the apimodel's CA and service account key are the ones that the running API server uses.
///
/// A key that the apimodel only refers to, or that an old API server does not publish, is reported as not compared.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {}

pub(super) struct CheckKeys;

impl Step for CheckKeys {
    const NAME: &'static str = "aks-engine/check-keys";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, _: Inputs) -> Result<(), StepError> {
        let (model, kube) = (Connection::api_model(context)?, Connection::kube(context).await?);
        let pem =
            |field| model.property(&["certificateProfile", field]).as_str().unwrap_or_default();
        for (field, harm, is_same) in [
            (
                "caCertificate",
                "new nodes could not join",
                is_the_ca(&kube, pem("caCertificate")).await?,
            ),
            (
                "apiServerPrivateKey",
                "new masters would reject every service account's token",
                signs_tokens(&kube, pem("apiServerPrivateKey")).await?,
            ),
        ] {
            match is_same {
                Some(true) => {}
                Some(false) => {
                    return Err(StepError::refused(format!(
                        "the apimodel's `certificateProfile.{field}` is not the running cluster's, so {harm}"
                    ))
                    .help("pass the apimodel.json that this cluster was deployed from, or that `rotate-certs` last wrote"));
                }
                None => {
                    context.log(format!("`{field}` cannot be compared with the running cluster's"))
                }
            }
        }
        Ok(())
    }
}

/// The API server publishes the CA of its clients for the sake of aggregated APIs.
async fn is_the_ca(kube: &Kube, pem: &str) -> Result<Option<bool>, KubeError> {
    let Some(own) = certificates(pem).into_iter().next() else { return Ok(None) };
    let published =
        kube.get::<ConfigMap>(Some("kube-system"), "extension-apiserver-authentication").await?;
    let bundle = published.and_then(|it| it.data?.remove("client-ca-file"));
    Ok(bundle.map(|bundle| certificates(&bundle).contains(&own)))
}

/// aks-engine signs service accounts' tokens with the API server's own key.
async fn signs_tokens(kube: &Kube, pem: &str) -> Result<Option<bool>, KubeError> {
    let Some(key) = rsa_key(pem) else { return Ok(None) };
    match kube.call::<Value>(Method::GET, "/openid/v1/jwks", None).await {
        Ok(set) => Ok(is_in_key_set(&key, &set)),
        // Before Kubernetes 1.20, or with an issuer that is not a URL, there is no such page.
        Err(error) if error.is(http::StatusCode::NOT_FOUND) => Ok(None),
        Err(error) => Err(error),
    }
}
