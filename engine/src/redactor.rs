//! The last line of defence for secrets: removing them from text on its way out.

use std::sync::{Arc, PoisonError, RwLock};

use secrecy::{ExposeSecret, SecretString};

/// What stands in for a secret.
pub(crate) const MASK: &str = "***";

/// Masking anything shorter would garble ordinary words, and so give the secret away.
pub(crate) const SHORTEST_SECRET: usize = 4;

/// Replaces known secrets in text. Clones share one list, which only grows.
#[derive(Debug, Clone, Default)]
pub struct Redactor {
    secrets: Arc<RwLock<Vec<SecretString>>>,
}

impl Redactor {
    /// Hides `secret` from now on.
    pub fn add(&self, secret: &str) {
        // A program may wrap or join the lines of a key.
        secret.lines().filter(|line| line.len() < secret.len()).for_each(|line| self.add(line));
        let secret = secret.trim();
        // A server may quote a request back, as replank encoded it.
        self.add_form(
            &url::form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>(),
            secret,
        );
        let quoted = serde_json::Value::from(secret).to_string();
        self.add_form(&quoted[1..quoted.len() - 1], secret);
        self.add_form(secret, secret);
    }

    fn add_form(&self, form: &str, secret: &str) {
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= SHORTEST_SECRET
            && secrets.iter().all(|known| known.expose_secret() != form)
        {
            secrets.push(form.into());
            // Longest first, so that a secret inside another cannot leave the rest showing.
            secrets.sort_by_key(|known| std::cmp::Reverse(known.expose_secret().len()));
        }
    }

    /// `text` with every secret replaced by `***`.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.secrets.read().unwrap_or_else(PoisonError::into_inner).iter() {
            if text.contains(secret.expose_secret()) {
                text = text.replace(secret.expose_secret(), MASK);
            }
        }
        text
    }
}
