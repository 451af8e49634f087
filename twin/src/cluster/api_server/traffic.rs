//! Reaching containers: their logs, the proxies to pods and Services, and load balancers.

use super::status::Status;
use super::{Answer, Request};
use crate::ConnectionError;
use crate::cluster::controllers::services::Unanswered;
use crate::cluster::{Cluster, Key, Kind};
use crate::exchange::{Call, Reply};
use crate::json::Lookup;

impl Request<'_> {
    pub(super) fn log(&self, key: &Key) -> Answer {
        let containers = self.find(Kind::Pod, key)?["spec"]["containers"].items();
        let container = match (self.call.query("container"), containers) {
            (Some(named), _) => named,
            (None, [only]) => only["name"].text(),
            (None, _) => {
                let why = format!("a container name must be specified for pod {}", key.name);
                return Err(Status::bad_request(why));
            }
        };
        let previous = self.call.query("previous") == Some("true");
        let log = self.cluster.log_of(key, container, previous).map_err(Status::bad_request)?;
        let log = log.ok_or_else(|| Status::not_modelled("what this container prints"))?;
        let lines = Vec::from_iter(log.split_inclusive('\n'));
        let tail =
            self.call.query("tailLines").and_then(|it| it.parse().ok()).unwrap_or(usize::MAX);
        Ok(Reply::text(200, &lines[lines.len().saturating_sub(tail)..].concat()))
    }

    /// `target` is `[http:]NAME[:PORT]`, of a pod or a Service.
    pub(super) fn proxy(&self, kind: Kind, namespace: &str, target: &str, path: &[&str]) -> Answer {
        let (name, port) = match target.split(':').collect::<Vec<_>>()[..] {
            [name] => (name, ""),
            [name, port] | ["http", name, port] => (name, port),
            _ => return Err(self.not_modelled()),
        };
        let object = self.find(kind, &Key::new(namespace, name))?;
        let path = format!("/{}", path.join("/"));
        let answer = match kind {
            Kind::Pod => self.cluster.ask_pod(object, port.parse().unwrap_or(80), &path),
            _ => self.cluster.ask_service(object, port, &path),
        };
        let unavailable = |message: String| Status::new(503, "ServiceUnavailable", message);
        answer.map_err(|why| match why {
            Unanswered::NoEndpoints => {
                unavailable(format!("no endpoints available for service {target:?}"))
            }
            Unanswered::Down(why) => unavailable(format!("error trying to reach service: {why}")),
            Unanswered::NotModelled => Status::not_modelled("what this container serves"),
        })
    }
}

/// A request to the address of a Service's load balancer. It needs no API server.
pub(crate) fn through_load_balancer(
    cluster: &Cluster,
    call: &Call,
) -> Result<Reply, ConnectionError> {
    let url = url::Url::parse(&call.origin).map_err(|_| ConnectionError::NoBackend)?;
    let service = url.host_str().and_then(|address| cluster.service_at(address));
    let service = service.filter(|_| cluster.has_backend_node());
    let service = service.ok_or(ConnectionError::NoBackend)?;
    let port = url.port_or_known_default().unwrap_or_default().to_string();
    match cluster.ask_service(service, &port, &call.path) {
        Ok(reply) if call.method == "GET" && url.scheme() == "http" => Ok(reply),
        Ok(_) | Err(Unanswered::NotModelled) => {
            Ok(Status::not_modelled("what this container serves").into())
        }
        Err(_) => Err(ConnectionError::NoBackend),
    }
}
