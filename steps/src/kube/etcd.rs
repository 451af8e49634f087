//! Asks an etcd member over SSH, where it has no port that the API server could proxy to.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, StepError};
use serde_json::Value;

use crate::clients::Remote;
use crate::decide::quorum::voters;

/// What curl exits with if it cannot read the certificates, or the server speaks no TLS.
const NO_TLS: [i32; 3] = [35, 58, 77];

/// Paths, and curl's options. Before 3.4 etcd lacks the first, and from then on the second is off.
const MEMBER_LISTS: [(&str, &[&str]); 2] =
    [("/v3/cluster/member/list", &["--data", "{}"]), ("/v2/members", &[])];

/// How a master's own programs reach its member.
pub(crate) struct Access {
    pub url: &'static str,
    pub authority: &'static str,
    pub certificate: &'static str,
    pub key: &'static str,
}

pub(crate) const KUBEADM: Access = Access {
    url: "https://localhost:2379",
    authority: "/etc/kubernetes/pki/etcd/ca.crt",
    certificate: "/etc/kubernetes/pki/etcd/healthcheck-client.crt",
    key: "/etc/kubernetes/pki/etcd/healthcheck-client.key",
};

pub(super) const ACS_ENGINE: Access = Access {
    url: "https://127.0.0.1:2379",
    authority: "/etc/kubernetes/certs/ca.crt",
    certificate: "/etc/kubernetes/certs/etcdclient.crt",
    key: "/etc/kubernetes/certs/etcdclient.key",
};

impl Access {
    /// The body of `/health`.
    pub(super) async fn health(&self, context: &Context, node: &Node) -> Result<Value, StepError> {
        self.ask(context, node, "/health", &[]).await
    }

    /// The names of the members that count towards quorum.
    pub(super) async fn voters(
        &self,
        context: &Context,
        node: &Node,
    ) -> Result<Vec<String>, StepError> {
        for (path, options) in MEMBER_LISTS {
            if let Some(voters) = voters(&self.ask(context, node, path, options).await?) {
                return Ok(voters);
            }
        }
        Err(StepError::failed("etcd's answer lists no members"))
    }

    async fn ask(
        &self,
        context: &Context,
        node: &Node,
        path: &str,
        options: &[&str],
    ) -> Result<Value, StepError> {
        let remote = Remote::of_node(context, node)?.retrying_for(Duration::ZERO);
        let curl = ["curl", "--silent", "--show-error", "--max-time", "10", "--noproxy", "*"];
        let tls = ["--cacert", self.authority, "--cert", self.certificate, "--key", self.key];
        let url = format!("{}{path}", self.url);
        let mut output = remote.ask(true, &[&curl[..], options, &tls, &[&url]].concat()).await?;
        // The first acs-engine clusters have no TLS.
        if NO_TLS.contains(&output.code) {
            let url = url.replacen("https", "http", 1);
            let plain = remote.ask(true, &[&curl[..], options, &[&url]].concat()).await?;
            output = if plain.code == 0 && plain.stdout.contains('{') { plain } else { output };
        }
        if output.code != 0 {
            return Err(remote.complaint("curl", &output));
        }
        // A login script may have printed something first.
        let body = output.stdout.find('{').map_or("", |start| &output.stdout[start..]);
        Ok(serde_json::from_str(body).unwrap_or_default())
    }
}
