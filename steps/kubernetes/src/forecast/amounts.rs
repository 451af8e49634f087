//! What a pod takes of a node, as the scheduler counts it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// Amounts are in thousandths.
pub(crate) const ONE: i128 = 1000;
pub(super) const PODS: &str = "pods";
const HOST_PORT: &str = "host port";

/// By resource. A host port is a resource of which each node has one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Amounts(BTreeMap<String, i128>);

type Quantities = Option<BTreeMap<String, Quantity>>;

impl Amounts {
    pub fn of(quantities: &Quantities) -> Self {
        let all = quantities.iter().flatten();
        Self(all.filter_map(|(name, it)| Some((name.clone(), parse(&it.0)?))).collect())
    }

    /// A request that is left out is as large as the limit.
    pub fn requested(pod: &PodSpec) -> Self {
        let mut all = total(pod, |it| {
            let mut requests = Self::of(&it.limits);
            requests.0.extend(Self::of(&it.requests).0);
            requests
        });
        all.0.insert(PODS.to_owned(), ONE);
        let sidecars = pod.init_containers.iter().flatten().filter(|it| is_sidecar(it));
        for port in pod.containers.iter().chain(sidecars).flat_map(|it| it.ports.iter().flatten()) {
            let own = (pod.host_network == Some(true)).then_some(port.container_port);
            let Some(number) = port.host_port.filter(|it| *it > 0).or(own) else { continue };
            let address =
                port.host_ip.as_deref().filter(|it| !matches!(*it, "" | "0.0.0.0" | "::"));
            let address = address.map(|it| format!("{it}:")).unwrap_or_default();
            let protocol = port.protocol.as_deref().unwrap_or("TCP");
            all.0.insert(format!("{HOST_PORT} {address}{number}/{protocol}"), ONE);
        }
        all
    }

    pub fn limited(pod: &PodSpec) -> Self {
        total(pod, |it| Self::of(&it.limits))
    }

    pub fn get(&self, resource: &str) -> i128 {
        self.0.get(resource).copied().unwrap_or(0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i128)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|name, amount| *amount > 0 && is_kept(name));
    }

    pub fn add(&mut self, other: &Self) {
        self.merge(other, i128::saturating_add);
    }

    fn merge(&mut self, other: &Self, join: fn(i128, i128) -> i128) {
        for (name, amount) in &other.0 {
            match self.0.get_mut(name) {
                Some(own) => *own = join(*own, *amount),
                None => _ = self.0.insert(name.clone(), *amount),
            }
        }
    }
}

pub(crate) fn is_host_port(resource: &str) -> bool {
    resource.starts_with(HOST_PORT)
}

fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

/// An init container runs alone, apart from the sidecars that have started before it.
fn total(pod: &PodSpec, read: impl Fn(&ResourceRequirements) -> Amounts) -> Amounts {
    let of = |container: &Container| container.resources.as_ref().map(&read).unwrap_or_default();
    let (mut running, mut peak) = (Amounts::default(), Amounts::default());
    for container in pod.init_containers.iter().flatten() {
        let mut now = of(container);
        now.add(&running);
        peak.merge(&now, i128::max);
        if is_sidecar(container) {
            running = now;
        }
    }
    pod.containers.iter().for_each(|container| running.add(&of(container)));
    running.merge(&peak, i128::max);
    running.0.extend(pod.resources.iter().flat_map(|whole| read(whole).0));
    running.add(&Amounts::of(&pod.overhead));
    running
}

/// Kubernetes caps a quantity at 2⁶³ − 1, so no sum of them overflows.
fn parse(text: &str) -> Option<i128> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |letter| "kMGTPE".find(letter).and_then(|at| i32::try_from(at + 1).ok());
    let unit = match &text[number.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        "u" => 1e-6,
        "n" => 1e-9,
        "Ki" => 1024.0,
        suffix => match suffix.strip_suffix('i') {
            Some(letter) => 1024_f64.powi(power(letter)?),
            None => 1000_f64.powi(power(suffix)?),
        },
    };
    let amount = (number.parse::<f64>().ok()? * unit).clamp(0.0, i64::MAX as f64);
    Some((amount * ONE as f64).round() as i128)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_read_in_every_notation() {
        let texts = ["100m", "0.1", "2", "1e3", "1k", "1Ki", "1.5Gi", "2M", "lots"];
        let expected =
            [100, 100, 2000, 1_000_000, 1_000_000, 1_024_000, 1_610_612_736_000, 2_000_000_000];
        assert_eq!(Vec::from_iter(texts.into_iter().filter_map(parse)), expected);
    }

    #[test]
    fn sidecars_add_up_and_other_init_containers_run_alone() {
        let container = |cpu, policy: Option<&str>| json!({"name": "c", "restartPolicy": policy, "resources": {"requests": {"cpu": cpu}}});
        for (init, total) in [("1", 1500), ("3", 3500)] {
            let pod = json!({"containers": [{"name": "c", "resources": {"limits": {"cpu": "1"}}}],
                "initContainers": [container("500m", Some("Always")), container(init, None)]});
            assert_eq!(Amounts::requested(&serde_json::from_value(pod).unwrap()).get("cpu"), total);
        }
    }
}
