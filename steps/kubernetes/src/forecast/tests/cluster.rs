//! Builds the clusters that the forecast is tried on.

use k8s_openapi::api::core::v1::Node;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::forecast::*;
use crate::workloads::budget::Budget;

/// Nodes `n0`, `n1` and so on, of two cores each. All objects are in the namespace `shop`.
#[derive(Default)]
pub(crate) struct TestCluster {
    pub objects: Objects,
    pub nodes: Vec<Node>,
    pub quotas: Store<ResourceQuota>,
}

pub(crate) fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub(crate) fn merged(mut base: Value, more: &Value) -> Value {
    json_patch::merge(&mut base, more);
    base
}

pub(crate) fn cpu(amount: &str) -> Value {
    json!({"containers": [{"name": "c", "resources": {"requests": {"cpu": amount}}}]})
}

pub(crate) fn term(kind: &str, app: &str, key: &str) -> Value {
    let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

pub(crate) fn mounting(source: Value) -> Value {
    json!({"volumes": [merged(json!({"name": "data"}), &source)],
        "containers": [{"name": "c", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]})
}

pub(crate) const HOST: &str = "kubernetes.io/hostname";
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";

impl TestCluster {
    pub fn of(count: usize) -> Self {
        Self::in_zones(&vec![1; count])
    }

    pub fn in_zones(zones: &[u8]) -> Self {
        let node = |(at, zone)| {
            typed(
                json!({"metadata": {"name": format!("n{at}"), "labels": {HOST: format!("n{at}"), ZONE: format!("east-{zone}")}},
                "status": {"allocatable": {"cpu": "2", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]}}),
            )
        };
        Self { nodes: zones.iter().enumerate().map(node).collect(), ..Self::default() }
    }

    pub fn pod(&mut self, name: &str, node: usize, metadata: Value, spec: &Value) {
        let pod = json!({"metadata": merged(json!({"name": name, "namespace": "shop"}), &metadata),
            "spec": merged(json!({"nodeName": format!("n{node}"), "containers": []}), spec),
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        self.objects.pods.set("shop", name, Some(typed(pod)), None);
    }

    /// With one pod on each node that is listed.
    pub fn owned(
        mut self,
        api_version: &str,
        kind: &str,
        app: &str,
        on: &[usize],
        spec: Value,
    ) -> Self {
        let name = if kind == "ReplicaSet" { format!("{app}-5d") } else { app.to_owned() };
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": app, "controller": true});
        for (at, node) in on.iter().enumerate() {
            let metadata = json!({"labels": {"app": app, "pod-template-hash": "5d"}, "ownerReferences": [owner]});
            self.pod(&format!("{app}-{at}"), *node, metadata, &spec);
        }
        self
    }

    pub fn deployment_with(mut self, app: &str, on: &[usize], spec: Value, more: Value) -> Self {
        let template = json!({"spec": merged(json!({"containers": []}), &spec)});
        let whole = json!({"metadata": {"name": app, "namespace": "shop"},
            "spec": merged(json!({"replicas": on.len(), "selector": {}, "template": template}), &more)});
        self.objects.deployments.set("shop", app, Some(typed(whole)));
        self.owned("apps/v1", "ReplicaSet", app, on, spec)
    }

    pub fn deployment(self, app: &str, on: &[usize], spec: Value) -> Self {
        self.deployment_with(app, on, spec, json!({}))
    }

    pub fn recreated(self, app: &str, on: &[usize]) -> Self {
        self.deployment_with(app, on, json!({}), json!({"strategy": {"type": "Recreate"}}))
    }

    pub fn budget_with(mut self, app: &str, needs: usize, more: Value) -> Self {
        let pods = self
            .objects
            .pods
            .iter()
            .filter(|it| it.metadata.labels.as_ref().is_some_and(|it| it["app"] == app))
            .count();
        let budget = json!({"metadata": {"name": app, "namespace": "shop", "generation": 1},
            "spec": {"selector": {"matchLabels": {"app": app}}, "minAvailable": needs},
            "status": {"observedGeneration": 1, "expectedPods": pods, "currentHealthy": pods, "desiredHealthy": needs}});
        self.objects.budgets.set("shop", app, Some(Budget::new(merged(budget, &more), true)));
        self
    }

    pub fn budget(self, app: &str, needs: usize) -> Self {
        self.budget_with(app, needs, json!({}))
    }

    /// The claim `data`, and its volume.
    pub fn volume(mut self, key: &str, value: &str, source: Value) -> Self {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        let spec = json!({"claimRef": {"namespace": "shop", "name": "data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}});
        self.objects.volumes.set(
            "",
            "pv",
            Some(typed(json!({"metadata": {"name": "pv"}, "spec": merged(spec, &source)}))),
        );
        let claim = json!({"metadata": {"name": "data", "namespace": "shop"}, "spec": {"volumeName": "pv", "accessModes": ["ReadWriteOnce"]}});
        self.objects.claims.set("shop", "data", Some(typed(claim)));
        self
    }

    pub fn daemon_set(mut self, app: &str) -> Self {
        self.objects.daemon_sets.set("shop", app, Some(Default::default()));
        self
    }

    pub fn quota(mut self, hard: &str, used: &str) -> Self {
        let quota = json!({"metadata": {"name": "q"}, "spec": {"hard": {"pods": hard}}, "status": {"used": {"pods": used}}});
        self.quotas.set("shop", "q", Some(typed(quota)));
        self
    }

    /// The pods of `app` serve it, and it admits every new pod.
    pub fn webhook(mut self, app: &str) -> Self {
        let service = json!({"metadata": {"name": app, "namespace": "shop"}, "spec": {"selector": {"app": app}}});
        self.objects.services.set("shop", app, Some(typed(service)));
        let webhook = json!({"name": "policy.example", "clientConfig": {"service": {"namespace": "shop", "name": app}},
            "rules": [{"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}]});
        self.objects.validating_webhooks.set(
            "",
            app,
            Some(typed(json!({"metadata": {}, "webhooks": [webhook]}))),
        );
        self
    }

    pub fn foresee(&self, group: Group) -> (Vec<Finding>, Forecast) {
        let (Self { objects, nodes, quotas }, stages) = (self, &[vec![group]]);
        foresee(&BeforeRun {
            objects,
            nodes,
            quotas,
            stages,
            is_planned: true,
            consent: Consent::default(),
            waivers: &Waivers::default(),
            now: Timestamp::UNIX_EPOCH,
        })
    }

    pub fn all(&self, way: Way, window: u32) -> Group {
        Group {
            nodes: (0..self.nodes.len()).map(|at| Departure::new(&format!("n{at}"), way)).collect(),
            window,
            canary: false,
        }
    }

    /// Each finding, as `Severity [check] object: problem`, begins with the words that are expected of it.
    #[track_caller]
    pub fn assert_in(&self, group: Group, expected: &[&str]) {
        let found = Vec::from_iter(
            self.foresee(group).0.iter().map(|it| format!("{:?} {it}", it.severity)),
        );
        let fits = found.len() == expected.len()
            && found.iter().zip(expected).all(|(it, words)| it.starts_with(words));
        assert!(fits, "{found:#?}");
    }

    #[track_caller]
    pub fn assert(&self, way: Way, expected: &[&str]) -> &Self {
        self.assert_in(self.all(way, 1), expected);
        self
    }
}
