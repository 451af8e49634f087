//! The node proxy, which reaches etcd's metrics port and the API server on each master.

use serde_json::json;

use super::{Answer, Status};
use crate::exchange::Reply;
use crate::json::Lookup;
use crate::world::{Key, Kind, World};

/// `target` is `[scheme:]NAME[:PORT]`.
pub(super) fn dial(world: &World, target: &str, path: &[&str]) -> Answer {
    let (scheme, name, port) = match target.split(':').collect::<Vec<_>>()[..] {
        [name] => ("https", name, "10250"),
        [name, port] => ("http", name, port),
        [scheme, name, port] => (scheme, name, port),
        _ => return Err(Status::bad_request(format!("invalid node request {target:?}"))),
    };
    let node = world.store.get(Kind::Node, &Key::global(name));
    let node = node.ok_or_else(|| Status::not_found(Kind::Node, name))?;
    let vm = world.cloud.vms.get(name);
    let has_kubeadm = world.description.kubeadm.is_some();
    match (scheme, port, path) {
        ("http", "2480", _) if has_kubeadm || !world.description.etcd_metrics_port => {}
        ("https", "443" | "6443", _) if has_kubeadm != (port == "6443") => {}
        ("http", "2480", ["health"]) => {
            if vm.is_some_and(|vm| vm.runs_etcd()) {
                // Without quorum no request gets as far as this proxy.
                return Ok(Reply::json(200, &json!({ "health": "true" })));
            }
        }
        ("http", "2480", ["metrics"]) => {
            if let Some(metrics) = world.etcd_metrics(name) {
                return Ok(Reply::text(200, &metrics));
            }
        }
        ("https", "443" | "6443", ["version" | "readyz" | "healthz"]) => {
            if vm.is_some_and(|vm| vm.api_server().is_some()) {
                // Anonymous requests are turned off, and the proxy forwards no credentials.
                return Err(Status::new(401, "Unauthorized", "Unauthorized"));
            }
        }
        _ => return Err(Status::not_modelled(format!("proxying to {target}/{}", path.join("/")))),
    }
    let address = node["status"]["addresses"][0]["address"].text();
    let cause =
        if vm.is_some_and(|vm| vm.running) { "connection refused" } else { "no route to host" };
    let message =
        format!("error trying to reach service: dial tcp {address}:{port}: connect: {cause}");
    Err(Status::new(503, "ServiceUnavailable", message))
}
