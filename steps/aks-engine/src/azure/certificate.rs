//! Signing in with a certificate, by a signed assertion that stands in for a password (RFC 7523).

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use replank_engine::host::Files;
use replank_engine::{StepError, decode_text};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use ring::rand::{SecureRandom, SystemRandom};
use ring::rsa::KeyPair;
use ring::signature::RSA_PKCS1_SHA256;
use secrecy::SecretString;
use serde_json::json;
use url::Url;

use super::ArmError;
use crate::apimodel::keys::{certificates, rsa_key};

const LIFETIME_SECONDS: i64 = 600;

/// A certificate, and the RSA key that belongs to it.
#[derive(Clone)]
pub struct ClientCertificate {
    thumbprint: String,
    key: Arc<KeyPair>,
}

impl ClientCertificate {
    /// Reads two PEM files, which may be the same one. The first may hold a whole chain.
    pub fn read(files: &dyn Files, certificate: &Path, key: &Path) -> Result<Self, StepError> {
        let problem = |flag: &str, path: &Path, reason: &str| {
            StepError::refused(format!("cannot use {flag} {}: {reason}", path.display())).help(
                "`openssl pkcs12 -in FILE.pfx -nodes` writes the certificate and its key as PEM",
            )
        };
        let read = |flag, path| {
            let bytes =
                files.read(path).map_err(|error| problem(flag, path, &error.to_string()))?;
            decode_text(&bytes).map_err(|_| problem(flag, path, "it is not a PEM file"))
        };
        let chain = certificates(&read("--certificate-path", certificate)?);
        let pair = rsa_key(&read("--private-key-path", key)?).ok_or_else(|| {
            problem(
                "--private-key-path",
                key,
                "it holds no unencrypted RSA key of 2048 to 4096 bits, in PEM",
            )
        })?;
        // A certificate holds its public key as these very bytes.
        let public = pair.public().as_ref();
        let own = chain.iter().find(|der| der.windows(public.len()).any(|part| part == public));
        let own = own.ok_or_else(|| {
            problem(
                "--certificate-path",
                certificate,
                "it holds no PEM certificate for the key in --private-key-path",
            )
        })?;
        let thumbprint = URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, own));
        Ok(Self { thumbprint, key: Arc::new(pair) })
    }

    /// A JSON Web Token for one sign-in at `token_url`.
    pub(super) fn assertion(
        &self,
        client_id: &str,
        token_url: &Url,
        now: Timestamp,
    ) -> Result<SecretString, ArmError> {
        let unsigned = |_| ArmError::invalid("cannot sign with the certificate's key");
        let (random, mut id) = (SystemRandom::new(), [0; 16]);
        random.fill(&mut id).map_err(unsigned)?;
        let header = json!({"typ": "JWT", "alg": "RS256", "x5t": self.thumbprint});
        let claims = json!({
            "aud": token_url.as_str(), "iss": client_id, "sub": client_id,
            "jti": uuid::Builder::from_random_bytes(id).into_uuid().to_string(),
            "nbf": now.as_second(), "exp": now.as_second() + LIFETIME_SECONDS,
        });
        let signed =
            [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &random, signed.as_bytes(), &mut signature)
            .map_err(unsigned)?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)).into())
    }
}

impl fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCertificate")
            .field("thumbprint", &self.thumbprint)
            .finish_non_exhaustive()
    }
}
