//! A master's etcd member, as its own host reaches it.

use serde_json::json;

use super::kubeadm::ETCD_DATA;
use super::{Outcome, Session};

impl Session<'_> {
    pub(super) fn etcd_command(&mut self, words: &[&str]) -> Option<Outcome> {
        let is_up = self.world.cloud.vms.get(self.key)?.runs_etcd();
        match *words {
            ["curl", .., url] => {
                let (_, path) = url.strip_prefix("https://")?.split_once(":2379")?;
                let has_kubeadm = self.world.description.kubeadm.is_some();
                let own = if has_kubeadm {
                    "/etc/kubernetes/pki/etcd/"
                } else {
                    "/etc/kubernetes/certs/"
                };
                let key = words.iter().skip_while(|word| **word != "--key").nth(1);
                let health = json!({ "health": self.world.has_quorum().to_string() });
                let has_v3 = self.world.etcd_cluster_version >= (3, 4) || has_kubeadm;
                let members = self.world.etcd_members().map(|(id, name)| match name {
                    _ if !has_v3 => json!({ "id": format!("{id:x}"), "name": name.unwrap_or("") }),
                    Some(name) => json!({ "ID": id.to_string(), "name": name }),
                    None => json!({ "ID": id.to_string() }),
                });
                let members = json!({ "members": Vec::from_iter(members) });
                Some(match path {
                    _ if !is_up => Err((7, "curl: (7) Failed to connect to port 2379".to_owned())),
                    _ if !self.as_root || !key.is_some_and(|key| key.starts_with(own)) => {
                        Err((56, "curl: (56) tlsv13 alert certificate required".to_owned()))
                    }
                    "/health" => Ok(health.to_string()),
                    "/v3/cluster/member/list" if has_v3 => Ok(members.to_string()),
                    "/v2/members" if !has_v3 => Ok(members.to_string()),
                    "/v3/cluster/member/list" | "/v2/members" => Ok("404 page not found".into()),
                    _ => return None,
                })
            }
            [
                "kubectl",
                _,
                "--namespace=kube-system",
                "exec",
                pod,
                "--",
                "etcdctl",
                ..,
                "snapshot",
                "save",
                path,
            ] => {
                Some(if pod != format!("etcd-{}", self.key) || !is_up || !self.world.api_works() {
                    Err((1, format!("error: unable to exec in pod {pod}")))
                } else if !path.starts_with(ETCD_DATA) {
                    // It lands inside the container, where the host never sees it.
                    Ok(String::new())
                } else {
                    self.write(path, "a snapshot of etcd".to_owned()).map(|()| String::new())
                })
            }
            _ => None,
        }
    }
}
