//! Services: their addresses, their Endpoints and their load balancers.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::cluster::kubelets::pods::{is_terminating, node_of};
use crate::cluster::store::is_ready;
use crate::cluster::store::workload_index::pod_selector;
use crate::cluster::{Cluster, Key, Kind, is_healthy};
use crate::exchange::Reply;
use crate::json::{Lookup, without_nulls};

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// Why a request to a pod or a Service got no answer.
pub(crate) enum Unanswered {
    NoEndpoints,
    /// With the network's word for it.
    Down(&'static str),
    /// No model knows what the container would say.
    NotModelled,
}

fn public_address(service: &Value) -> Option<&str> {
    service["status"]["loadBalancer"]["ingress"][0]["ip"].filled()
}

/// The number of a pod's port that a Service's port leads to.
fn target_port(port: &Value, pod: &Value) -> Option<u64> {
    let Some(name) = port["targetPort"].filled() else {
        return port["targetPort"].as_u64().or(port["port"].as_u64());
    };
    let mut ports = pod["spec"]["containers"].items().iter().flat_map(|it| it["ports"].items());
    ports.find(|it| it["name"] == name)?["containerPort"].as_u64()
}

impl Cluster {
    pub fn admit_service(&self, service: &mut Value) {
        service.put(&["status"], json!({ "loadBalancer": {} }));
        if service["spec"]["clusterIP"].filled().is_none()
            && service["spec"]["type"] != "ExternalName"
        {
            let address = self.free_address([10, 0, 0, 10], |it| it["spec"]["clusterIP"].filled());
            service.put(&["spec", "clusterIP"], json!(address));
        }
    }

    fn free_address(&self, first: [u8; 4], held: fn(&Value) -> Option<&str>) -> String {
        let taken = Vec::from_iter(self.store.all(Kind::Service).filter_map(|(_, it)| held(it)));
        let mut addresses = (u32::from_be_bytes(first)..).map(|it| Ipv4Addr::from(it).to_string());
        addresses.find(|address| !taken.contains(&address.as_str())).unwrap_or_default()
    }

    /// The pods that a Service selects. None if it has no selector.
    pub fn backends<'a>(&'a self, service: &'a Value) -> Option<Vec<&'a Value>> {
        let selector = pod_selector(Kind::Service, service)?;
        let pods = self.store.pods_matching(service["metadata"]["namespace"].text(), selector);
        Some(pods.map(|(_, pod)| pod).filter(|pod| !is_terminating(pod)).collect())
    }

    pub fn keep_services(&mut self) {
        let mut keys = self.affected(Kind::Service);
        keys.extend(self.memory.balancers.keys().cloned());
        for key in keys {
            self.list_endpoints(&key);
            self.provide_load_balancer(&key);
        }
    }

    fn list_endpoints(&mut self, key: &Key) {
        let Some(service) = self.store.get(Kind::Service, key) else { return };
        let Some(mut pods) = self.backends(service) else { return };
        pods.retain(|pod| pod["status"]["phase"] == "Running");
        let addresses = |ready: bool| {
            let addresses = pods.iter().filter(|pod| is_ready(pod) == ready).map(|pod| {
                let metadata = &pod["metadata"];
                let host = u16::from_str_radix(&format!("{:.4}", metadata["uid"].text()), 16);
                let [high, low] = host.unwrap_or_default().to_be_bytes();
                json!({
                    "ip": format!("10.244.{high}.{low}"), "nodeName": node_of(pod),
                    "targetRef": { "kind": "Pod", "name": metadata["name"], "namespace": key.namespace },
                })
            });
            Some(Vec::from_iter(addresses)).filter(|all| !all.is_empty())
        };
        let subsets = pods.first().map(|pod| {
            let ports = service["spec"]["ports"].items().iter();
            let ports = ports.map(|it| json!({ "name": it["name"], "port": target_port(it, pod) }));
            without_nulls(json!([{
                "addresses": addresses(true),
                "notReadyAddresses": addresses(false),
                "ports": Vec::from_iter(ports),
            }]))
        });
        if self.store.get(Kind::Endpoints, key).is_none() {
            let metadata = json!({ "name": key.name, "namespace": key.namespace });
            self.create(Kind::Endpoints, json!({ "metadata": metadata }));
        }
        self.store.set(Kind::Endpoints, key, &["subsets"], json!(subsets));
    }

    fn provide_load_balancer(&mut self, key: &Key) {
        let Some(service) = self.store.get(Kind::Service, key) else { return };
        let balancer = match (service["spec"]["type"] == "LoadBalancer", public_address(service)) {
            (true, Some(_)) => return,
            (true, None) => {
                let since = *self.memory.balancers.entry(key.clone()).or_insert(self.clock.now);
                if !self.clock.passed(since, self.settings.delays.load_balancer) {
                    return;
                }
                json!({ "ingress": [{ "ip": self.free_address([203, 0, 113, 10], public_address) }] })
            }
            (false, _) => json!({}),
        };
        self.memory.balancers.remove(key);
        self.store.set(Kind::Service, key, &["status", "loadBalancer"], balancer);
    }

    /// A GET at a Service's port, given by its name or number, or by nothing if it has no name.
    ///
    /// The second picks the pod. One on a dead machine gets its turn for as long as it reads Ready.
    pub fn ask_service(
        &self,
        service: &Value,
        port: &str,
        path: &str,
    ) -> Result<Reply, Unanswered> {
        let is_asked = |it: &&Value| {
            it["name"].text() == port || port.parse().is_ok_and(|number: u64| it["port"] == number)
        };
        let port = service["spec"]["ports"].items().iter().find(is_asked);
        let mut pods = self.backends(service).ok_or(Unanswered::NotModelled)?;
        pods.retain(|pod| is_healthy(pod));
        let turn = (self.clock.now.as_secs() as usize).checked_rem(pods.len());
        let (pod, port) = turn.map(|turn| pods[turn]).zip(port).ok_or(Unanswered::NoEndpoints)?;
        self.ask_pod(pod, target_port(port, pod).ok_or(Unanswered::NoEndpoints)?, path)
    }

    pub fn service_at(&self, address: &str) -> Option<&Value> {
        let mut services = self.store.all(Kind::Service).map(|(_, service)| service);
        services.find(|service| public_address(service) == Some(address))
    }

    /// Whether a load balancer has a node to send its traffic through.
    pub fn has_backend_node(&self) -> bool {
        self.store.all(Kind::Node).any(|(key, node)| {
            node["metadata"]["labels"][EXCLUDED].is_null()
                && is_ready(node)
                && self.kubelet_of(&key.name).is_some()
        })
    }
}
